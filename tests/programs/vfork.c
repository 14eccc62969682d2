// A child works on its parent's stack. Then the parent spends its time inside vfork, which keeps
// its return address in a register.
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/work.h"

FRAME void spawn(int milliseconds) {
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions): it is the subject.
  if (child == 0) {
    if (milliseconds > 0) burn(milliseconds);  // sampled
    _exit(0);
  }
  REQUIRE(waitpid(child, NULL, 0) == child);
}

int main(void) {
  spawn(100);  // sampled
  FOR_CPU_TIME(100) spawn(0);
}
