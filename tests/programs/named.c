// named MILLISECONDS [COMMAND...]: works in a function called NAME, then becomes COMMAND.
// As a library it offers `enter`.
//
// Builds with another NAME and FRAME_BYTES have their code at the same offsets, so that a profiler
// that confuses two of them shows the wrong name, and walks with the wrong frame size.
#include <unistd.h>

#include "tests/programs/work.h"

#ifndef NAME
#define NAME work
#define FRAME_BYTES 256
#endif

FRAME static void NAME(int milliseconds) {
  char frame[FRAME_BYTES];
  USE(&frame[0]);
  BURN(milliseconds);  // sampled
}

FRAME void enter(int milliseconds) { NAME(milliseconds); }

int main(int argc, char** argv) {
  REQUIRE(argc > 1);
  announce_ready();
  enter(atoi(argv[1]));
  if (argc > 2) REQUIRE(execv(argv[2], argv + 2) == 0);
}
