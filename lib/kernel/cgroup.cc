#include "lib/kernel/cgroup.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "lib/kernel/procfs.h"

namespace hotline {

absl::StatusOr<Fd> OpenCgroup(const std::string& path) {
  // The last is where systemd mounts the hierarchy beside the old ones.
  for (const char* mount : {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/"}) {
    absl::StatusOr<Fd> folder = Open(mount + path, O_RDONLY | O_DIRECTORY);
    struct statfs info{};
    if (folder.ok() && fstatfs(folder->get(), &info) == 0 && info.f_type == CGROUP2_SUPER_MAGIC) {
      return folder;
    }
  }
  return absl::NotFoundError(
      absl::StrCat("there is no cgroup ", path, "; give its path as /proc/PID/cgroup shows it"));
}

bool IsRemoved(const Fd& cgroup) {
  return faccessat(cgroup.get(), "cgroup.procs", F_OK, 0) != 0 && errno == ENOENT;
}

std::vector<pid_t> ListCgroupProcesses(const Fd& cgroup) {
  std::vector<pid_t> pids;
  std::error_code error;
  const std::string folder = absl::StrCat("/proc/thread-self/fd/", cgroup.get());
  for (std::filesystem::recursive_directory_iterator entry(folder, error), end;
       !error && entry != end; entry.increment(error)) {
    if (entry->path().filename() != "cgroup.procs") continue;
    const std::string list = ReadFile(entry->path()).value_or("");
    for (const absl::string_view line : absl::StrSplit(list, '\n')) {
      if (pid_t pid = 0; absl::SimpleAtoi(line, &pid) && pid != 0) pids.push_back(pid);
    }
  }
  return pids;
}

std::string ReadCgroupOf(pid_t tid) {
  const std::string text = ReadFile(ProcPath(tid, "cgroup")).value_or("");
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    if (absl::ConsumePrefix(&line, "0::")) return std::string(line);
  }
  return "";
}

absl::string_view UnitOf(absl::string_view cgroup) {
  absl::string_view unit;
  for (const absl::string_view part : absl::StrSplit(cgroup, '/')) {
    if (absl::EndsWith(part, ".service") || absl::EndsWith(part, ".scope")) unit = part;
  }
  return unit;
}

}  // namespace hotline
