#include "lib/collect/live_process.h"

#include "lib/kernel/procfs.h"

namespace hotline {

pid_t LiveProcess::RunningThread() const {
  if (const auto main = threads.find(pid); main != threads.end() && main->second.exit_ns == 0) {
    return pid;
  }
  for (const auto& [tid, thread] : threads) {
    if (thread.exit_ns == 0) return tid;
  }
  return pid;
}

bool LiveProcess::HasExited() const {
  const auto thread = threads.find(RunningThread());
  return is_replaced || thread == threads.end() || thread->second.exit_ns != 0;
}

JitCode& LiveProcess::Jit(Lane* tables) {
  if (jit == nullptr) {
    const pid_t tid = RunningThread();
    const TaskStatus status =
        ReadTaskStatus(tid).value_or(TaskStatus{.namespace_pid = pid, .uid = details.uid});
    jit = std::make_shared<JitCode>(tables, OpenRootOf({tid, parent_pid}),
                                    JitProcess{status.namespace_pid, status.uid, start_wall_ns});
  }
  return *jit;
}

}  // namespace hotline
