// Ordinary calls, one of them inlined.
#include "tests/programs/work.h"

FRAME void inner(void) {
  burn(100);  // sampled
}

static inline __attribute__((always_inline)) void inlined(void) {
  inner();  // sampled
}

FRAME void outer(void) {
  inlined();  // sampled
}

int main(void) {
  outer();  // sampled
}
