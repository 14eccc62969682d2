// Works in a coroutine, on a stack of its own.
#include <ucontext.h>

#include "tests/programs/work.h"

FRAME void in_coroutine(void) {
  burn(100);  // sampled
}

int main(void) {
  static char stack[1 << 16];
  ucontext_t caller;
  ucontext_t coroutine;
  REQUIRE(getcontext(&coroutine) == 0);
  coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  coroutine.uc_link = &caller;
  makecontext(&coroutine, in_coroutine, 0);
  REQUIRE(swapcontext(&caller, &coroutine) == 0);
}
