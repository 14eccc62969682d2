// Spends a tenth of a second in one inlined function.
#include <time.h>

static volatile int sink;

static inline __attribute__((always_inline)) void spin(void) {
  for (int i = 0; i < 1000000; ++i) sink = i;  // spin works
}

static __attribute__((noinline)) void work(void) { spin(); }

int main(void) {
  while (clock() < CLOCKS_PER_SEC / 10) work();
}
