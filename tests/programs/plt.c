// Calls a library function so short that much of the time goes to its PLT stub.
// Build it with -fno-builtin.
#include "tests/programs/work.h"

FRAME void call_library(void) {
  FOR_CPU_TIME(300) REPEAT(10000) USE(labs(turn));  // sampled
}

int main(void) {
  call_library();  // sampled
}
