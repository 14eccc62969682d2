// clock_gaps MILLISECONDS: reads the clock in a loop, 30 frames deep, and so sees each interrupt
// as a gap. It prints the nanoseconds in gaps, and those of its CPU time.
#include "tests/programs/work.h"

// Shorter pauses are cache misses, and longer ones mean that another process had the CPU.
enum { kShortestGap = 1500, kLongestGap = 500000 };

FRAME void watch_clock(int milliseconds) {
  int64_t gap_ns = 0;
  int64_t last = read_clock(CLOCK_MONOTONIC);
  for (const int64_t end = last + milliseconds * MILLISECOND; last < end;) {
    const int64_t now = read_clock(CLOCK_MONOTONIC);
    if (now - last >= kShortestGap && now - last <= kLongestGap) gap_ns += now - last;
    last = now;
  }
  printf("%ld %ld\n", gap_ns, read_clock(CLOCK_PROCESS_CPUTIME_ID));
}

FRAME void descend(int depth, int milliseconds) {
  if (depth > 1) {
    descend(depth - 1, milliseconds);
  } else {
    watch_clock(milliseconds);
  }
  USE(depth);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  descend(30, atoi(argv[1]));
}
