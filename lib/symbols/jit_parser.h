// Parses perf map and jitdump files, which their process may still be writing. They are not
// trusted.
#pragma once

#include <cstdint>

#include "lib/base/status.h"
#include "lib/base/units.h"
#include "lib/symbols/jit_files.h"
#include "lib/symbols/module_source.h"

namespace hotline {

// One call goes through about this much of a file. It is also the longest line of a perf map.
inline constexpr uint64_t kJitBatchBytes = 4 * kMiB;

// `file` is all that has been written so far, and `offset` is 0 or an earlier `next_offset`. Lines
// that make no sense are skipped. Code that was moved after an earlier batch named it gets an empty
// name, which at least ends the claim of whatever was there before.
absl::StatusOr<JitBatch> ParseJitFile(absl::string_view file, JitFormat format, uint64_t offset);

}  // namespace hotline
