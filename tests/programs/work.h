// Known amounts of work for the programs that tests profile. Work is measured in CPU time, so a
// busy machine changes neither the number of samples nor their shares.
//
// Tests look for the lines that end in the comment "sampled", and expect them on the stacks.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// A function that keeps its own frame, name and code.
#if __has_attribute(noipa)
#define FRAME __attribute__((noipa, unused))
#else
#define FRAME __attribute__((noinline, unused))
#endif

#define REQUIRE(condition) \
  do {                     \
    if (!(condition)) {    \
      perror(#condition);  \
      exit(1);             \
    }                      \
  } while (0)

// Makes the compiler believe that a value, and the memory that it points to, is used.
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

#define MILLISECOND INT64_C(1000000)

FRAME static int64_t read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

// Macros, so that their time belongs to the function and the line that use them.
#define FOR_CPU_TIME(milliseconds)                                                       \
  for (int64_t end = read_clock(CLOCK_THREAD_CPUTIME_ID) + (milliseconds) * MILLISECOND; \
       read_clock(CLOCK_THREAD_CPUTIME_ID) < end;)
#define REPEAT(times) for (int turn = 0; turn < (times); ++turn)
#define BURN(milliseconds) FOR_CPU_TIME(milliseconds) REPEAT(200000) __asm__ volatile("")

FRAME static void burn(int milliseconds) {
  BURN(milliseconds);  // sampled
}

// Tells the test that the program is in the state that it wants to attach to.
static inline void announce_ready(void) {
  puts("ready");
  fflush(stdout);
}
