// Functions that are nearly all prologue and epilogue: each instruction has its own unwind rule.
#include "tests/programs/work.h"

#define SAVE_REGISTERS() __asm__ volatile("" : : : "rbx", "r12", "r13", "r14", "r15")

FRAME void inner(void) {
  char frame[200];
  USE(&frame[0]);
  SAVE_REGISTERS();
}

FRAME void outer(void) {
  SAVE_REGISTERS();
  inner();  // sampled
}

FRAME void drive(void) {
  FOR_CPU_TIME(400) REPEAT(10000) outer();  // sampled
}

int main(void) {
  drive();  // sampled
}
