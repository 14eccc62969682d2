// Does nothing but throw through two frames, so that samples fall inside the C++ runtime's
// unwinder.
#include "tests/programs/work.h"

FRAME void thrower() { throw 1; }

FRAME void passes_on() { thrower(); }

FRAME void catcher() {
  try {
    passes_on();
  } catch (int number) {
    USE(number);
  }
}

int main() { FOR_CPU_TIME(400) REPEAT(100) catcher(); }
