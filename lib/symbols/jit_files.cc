#include "lib/symbols/jit_files.h"

#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

namespace hotline {
namespace {

// File times follow a coarse clock, and procfs gives a process's start in hundredths of a second.
constexpr int64_t kClockSlackNs = 20 * kMillisecond;

}  // namespace

bool IsPlausible(const JitSymbol& symbol) {
  return symbol.size > 0 && symbol.size <= kMaxJitFunctionBytes &&
         symbol.size <= UINT64_MAX - symbol.start.value && symbol.time_ns >= 0 &&
         symbol.name.size() <= kMaxJitNameBytes;
}

absl::StatusOr<Fd> OpenPerfMap(const Fd& root, const JitProcess& process) {
  const std::string path = absl::StrCat("/tmp/perf-", process.namespace_pid, ".map");
  ASSIGN_OR_RETURN(Fd file, OpenRegularFile(path, root.get()));
  struct stat info{};
  struct stat entry{};
  if (fstat(file.get(), &info) != 0 ||
      fstatat(root.valid() ? root.get() : AT_FDCWD, path.c_str() + (root.valid() ? 1 : 0), &entry,
              AT_SYMLINK_NOFOLLOW) != 0) {
    return ErrnoError(absl::StrCat("cannot read ", path));
  }
  // A link could lead to a file of root's that the process may not read.
  if (entry.st_dev != info.st_dev || entry.st_ino != info.st_ino || info.st_nlink > 1) {
    return absl::PermissionDeniedError(absl::StrCat(path, " is a link, so it is ignored"));
  }
  if (info.st_uid != process.uid && info.st_uid != 0) {
    return absl::PermissionDeniedError(absl::StrCat(path, " belongs to user ", info.st_uid,
                                                    " and not to the process's, so it is ignored"));
  }
  if (absl::TimeFromTimespec(info.st_mtim) <
      absl::FromUnixNanos(process.start_wall_ns - kClockSlackNs)) {
    return absl::NotFoundError(absl::StrCat(path, " was left by an earlier process"));
  }
  return file;
}

bool IsJitDumpPath(absl::string_view path) {
  absl::string_view name = BaseName(absl::StripSuffix(path, " (deleted)"));
  return absl::ConsumePrefix(&name, "jit-") && absl::ConsumeSuffix(&name, ".dump") &&
         !name.empty() && std::ranges::all_of(name, absl::ascii_isdigit);
}

}  // namespace hotline
