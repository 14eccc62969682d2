// Works in a static function that follows an exported one. Build it with -rdynamic and
// -fno-toplevel-reorder, and strip it: the nearest symbol is then the wrong one.
#include "tests/programs/work.h"

FRAME void exported_neighbour(void) { burn(1); }

FRAME static void hidden(void) {
  BURN(60);  // sampled
  BURN(60);  // sampled
}

int main(void) {
  hidden();  // sampled
}
