// Finds the file that caches a module's names. Nothing here parses a module.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "lib/base/fd.h"
#include "lib/base/units.h"

namespace hotline {

inline constexpr int64_t kMaxCacheBytes = 512 * kMiB;
inline constexpr int64_t kMaxCacheFileBytes = 128 * kMiB;

// $XDG_CACHE_HOME/hotline, or ~/.cache/hotline; empty if neither variable is set.
std::string DefaultCacheDir();

// The cache for the open file `module` as the user `owner` runs it, to hand to Symbolizer::Open.
// It is invalid if `cache_dir` is empty or cannot be used, which costs only time. Making a new file
// removes the least recently used ones past `max_bytes`.
Fd OpenNameCache(const std::string& cache_dir, int module, uid_t owner,
                 int64_t max_bytes = kMaxCacheBytes);

}  // namespace hotline
