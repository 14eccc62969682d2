// reuse_pid FIRST SECOND ARGUMENT: runs two programs, one after the other, with the same PID.
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/work.h"

// A `pid` of 0 leaves the choice to the kernel.
static pid_t run_with_pid(pid_t pid, const char* program, const char* argument) {
  struct clone_args how = {.exit_signal = SIGCHLD};
  if (pid != 0) {
    how.set_tid = (uintptr_t)&pid;
    how.set_tid_size = 1;
  }
  const pid_t child = syscall(SYS_clone3, &how, sizeof how);
  REQUIRE(child >= 0);
  if (child == 0) REQUIRE(execl(program, program, argument, NULL) == 0);
  REQUIRE(waitpid(child, NULL, 0) == child);
  return child;
}

int main(int argc, char** argv) {
  REQUIRE(argc == 4);
  run_with_pid(run_with_pid(0, argv[1], argv[3]), argv[2], argv[3]);
}
