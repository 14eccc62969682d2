// Fetches debug files from the servers in $DEBUGINFOD_URLS. Never for use in the symbol worker.
#pragma once

#include <cstdint>

#include "lib/base/clock.h"
#include "lib/base/status.h"
#include "lib/symbols/file_opener.h"

namespace hotline {

inline constexpr int64_t kDefaultDebuginfodTimeout = kMinute;

// Like OpenDirectly, and it also answers PathRoot::kDebuginfod. Its downloads together get
// `timeout_ns`, give or take a second. Fails if there is no server to ask, or no libdebuginfod.
absl::StatusOr<FileOpener> DebuginfodOpener(int64_t timeout_ns);

}  // namespace hotline
