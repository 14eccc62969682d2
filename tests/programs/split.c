// split MILLISECONDS: three lines in two functions share that time as 50, 20 and 30 per cent.
#include "tests/programs/work.h"

FRAME void major(void) {
  BURN(5);  // half
  BURN(2);  // a fifth
}

FRAME void minor(void) {
  BURN(3);  // the rest
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  announce_ready();
  FOR_CPU_TIME(atoi(argv[1])) {
    major();
    minor();
  }
}
