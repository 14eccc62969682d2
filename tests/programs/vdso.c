// Spends its time in the vDSO.
#include "tests/programs/work.h"

FRAME void ask_the_time(void) {
  struct timespec now;
  FOR_CPU_TIME(150) REPEAT(1000) clock_gettime(CLOCK_MONOTONIC, &now);  // sampled
}

int main(void) {
  ask_the_time();  // sampled
}
