// periodic ROUNDS busy|idle: works for the first millisecond of every ten on the wall clock, and
// spins or sleeps for the other nine. It prints the nanoseconds of CPU time in the first part.
#include <string.h>

#include "tests/programs/work.h"

#define SPIN_UNTIL(time) \
  while (read_clock(CLOCK_MONOTONIC) < (time)) REPEAT(5000) __asm__ volatile("")

FRAME void on_duty(int64_t until) { SPIN_UNTIL(until); }

FRAME void off_duty(int64_t until) { SPIN_UNTIL(until); }

static void sleep_until(int64_t until) {
  const struct timespec when = {until / (1000 * MILLISECOND), until % (1000 * MILLISECOND)};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &when, NULL);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  void (*pass_time)(int64_t) = strcmp(argv[2], "busy") == 0 ? off_duty : sleep_until;
  const int64_t period = 10 * MILLISECOND;
  int64_t duty_ns = 0;
  REPEAT(atoi(argv[1])) {
    pass_time((read_clock(CLOCK_MONOTONIC) / period + 1) * period);
    duty_ns -= read_clock(CLOCK_THREAD_CPUTIME_ID);
    on_duty(read_clock(CLOCK_MONOTONIC) + MILLISECOND);
    duty_ns += read_clock(CLOCK_THREAD_CPUTIME_ID);
  }
  printf("%ld\n", duty_ns);
}
