// large_frames MILLISECONDS: works below two frames of FRAME_KIB each, whose pages are mostly
// never touched.
#include "tests/programs/work.h"

#ifndef FRAME_KIB
#define FRAME_KIB 300
#endif

FRAME void small(int milliseconds) {
  burn(milliseconds);  // sampled
}

FRAME void large_inner(int milliseconds) {
  char frame[FRAME_KIB * 1024];
  USE(&frame[0]);
  small(milliseconds);  // sampled
}

FRAME void large_outer(int milliseconds) {
  char frame[FRAME_KIB * 1024];
  USE(&frame[0]);
  large_inner(milliseconds);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  large_outer(atoi(argv[1]));
}
