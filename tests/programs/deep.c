// deep DEPTH MILLISECONDS: works below that many frames.
#include "tests/programs/work.h"

FRAME void descend(int depth, int milliseconds) {
  if (depth > 1) {
    descend(depth - 1, milliseconds);  // sampled
  } else {
    burn(milliseconds);  // sampled
  }
  USE(depth);
}

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  descend(atoi(argv[1]), atoi(argv[2]));  // sampled
}
