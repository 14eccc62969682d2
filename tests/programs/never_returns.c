// Functions that end in a call, so that the return address lies beyond them.
#include "tests/programs/work.h"

FRAME __attribute__((noreturn)) void finish(void) {
  burn(100);  // sampled
  exit(0);
}

FRAME __attribute__((noreturn)) void ends_in_call(void) {
  finish();  // sampled
}

// Without padding between functions, the return address is this one's first byte.
FRAME void never_called(void) { burn(1); }

int main(void) {
  ends_in_call();  // sampled
}
