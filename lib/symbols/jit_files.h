// Finds the files in which a process names the code that it generates.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "lib/base/fd.h"
#include "lib/symbols/module_source.h"

namespace hotline {

enum class JitFormat : uint8_t {
  kPerfMap,  // Lines of "START SIZE NAME" in /tmp/perf-PID.map.
  kJitDump,  // Timed records in a jit-PID.dump, which the process maps to announce it.
};

inline constexpr uint64_t kMaxJitFunctionBytes = uint64_t{1} << 30;
inline constexpr size_t kMaxJitNameBytes = 1024;  // Longer names are cut.

// Whether the symbol is within these limits, and covers at least one address.
bool IsPlausible(const JitSymbol& symbol);

struct JitProcess {
  pid_t namespace_pid = 0;  // The PID as the process itself sees it.
  uid_t uid = 0;
  int64_t start_wall_ns = 0;  // When it started, since the Unix epoch.
};

// `root` is the process's root directory; if it is invalid, ours stands for it. NotFound where
// there is no map, or only one that an earlier process with this PID left: both can change, so ask
// again later. PermissionDenied for a map that somebody else could have planted.
absl::StatusOr<Fd> OpenPerfMap(const Fd& root, const JitProcess& process);

// Whether a mapping of this path announces a jitdump file rather than code.
bool IsJitDumpPath(absl::string_view path);

}  // namespace hotline
