// Control groups of the unified hierarchy.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "lib/base/fd.h"

namespace hotline {

// `path` is the cgroup's folder, or its path within the hierarchy, as /proc/PID/cgroup shows it.
absl::StatusOr<Fd> OpenCgroup(const std::string& path);

// One that is made again under the same name is another.
bool IsRemoved(const Fd& cgroup);

// Those in the cgroups below it too.
std::vector<pid_t> ListCgroupProcesses(const Fd& cgroup);

// The path within the hierarchy; empty if the task is gone.
std::string ReadCgroupOf(pid_t tid);

// The innermost systemd service or scope on a cgroup's path, or nothing.
absl::string_view UnitOf(absl::string_view cgroup);

}  // namespace hotline
