// brief_processes COUNT COMMAND...: runs COMMAND that often, two at a time, and prints to standard
// error the nanoseconds of CPU time that the runs took.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/work.h"

int main(int argc, char** argv) {
  REQUIRE(argc > 2);
  REPEAT(atoi(argv[1])) {
    if (turn >= 2) wait(NULL);
    const pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) REQUIRE(execv(argv[2], argv + 2) == 0);
  }
  while (wait(NULL) > 0) continue;
  struct rusage usage;
  getrusage(RUSAGE_CHILDREN, &usage);
  fprintf(stderr, "cpu_ns %ld\n",
          (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 * MILLISECOND +
              (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000);
}
