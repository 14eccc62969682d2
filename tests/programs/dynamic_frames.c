// Frames whose size is known only at run time. gcc describes the one that is both over-aligned
// and dynamic with DWARF expressions.
#include <alloca.h>
#include <string.h>

#include "tests/programs/work.h"

FRAME void with_alloca(size_t size) {
  USE(memset(alloca(size), 1, size));
  burn(100);  // sampled
}

FRAME void over_aligned(size_t size) {
  _Alignas(256) char block[256] = {0};
  USE(&block[0]);
  with_alloca(size);  // sampled
}

FRAME void over_aligned_with_alloca(size_t size) {
  _Alignas(64) char block[64] = {0};
  USE(&block[0]);
  USE(memset(alloca(size), 1, size));
  over_aligned(size);  // sampled
}

int main(void) {
  over_aligned_with_alloca(3000);  // sampled
}
