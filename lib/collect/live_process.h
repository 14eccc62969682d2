// What a recording knows of one program in one process. An exec begins a new one.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "lib/collect/address_space.h"
#include "lib/collect/jit_code.h"
#include "lib/model/dictionary.h"

namespace hotline {

// A thread's last user stack, outermost frame first. Its next one most likely begins the same.
struct LastStack {
  uint64_t stretch = 0;  // The serial of the stretch that the ids belong to.
  uint64_t code_version = 0;
  StackId root = kEmptyStack;
  std::vector<uint64_t> addresses;
  std::vector<StackId> stacks;  // Up to and with each address.
};

struct LiveThread {
  std::string name;
  int64_t exit_ns = 0;  // 0 while it runs.
  LastStack last_stack;
  // `id` holds in this stretch and for this version of the process's details.
  uint64_t stretch = 0;
  uint64_t details_version = 0;
  ThreadId id = 0;
};

// What may change without an exec.
struct ProcessDetails {
  std::string name;
  std::string command_line;
  std::string cgroup;
  uid_t uid = 0;

  bool operator==(const ProcessDetails&) const = default;
};

struct LiveProcess : std::enable_shared_from_this<LiveProcess> {
  pid_t pid = 0;
  pid_t parent_pid = 0;
  int64_t start_wall_ns = 0;
  uint32_t exec_count = 0;
  bool is_target = false;  // The user named it.
  // It is the tool's own child, about to exec the user's command, and none of the user's concern.
  bool is_launcher = false;
  // From an exec until the first sample in the new program, the registers may be the old one's.
  bool is_starting = false;
  bool is_replaced = false;

  ProcessDetails details;
  uint64_t details_version = 1;
  int64_t details_read_ns = 0;

  // How the kernel side knows it, as in hl_sample. 0 until a sample has said.
  uint32_t kernel_tgid = 0;
  uint64_t image = 0;

  AddressSpace space;
  int64_t space_read_ns = 0;    // When /proc was last asked.
  size_t space_size_read = 0;   // How many ranges there were then.
  bool space_is_stale = false;  // Records were lost,
  int64_t space_stale_ns = 0;   // from this time.
  std::shared_ptr<JitCode> jit;
  // Some samples wait for tables, and will need the mappings of their time.
  bool has_waiting_samples = false;

  absl::node_hash_map<pid_t, LiveThread> threads;

  // One through which /proc can be asked. The main thread may have exited before the others.
  pid_t RunningThread() const;
  // Its last thread has exited, or another program has taken its place.
  bool HasExited() const;
  // Makes `jit` if there is none yet.
  JitCode& Jit(Lane* tables);
};

}  // namespace hotline
