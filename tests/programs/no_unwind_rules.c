// no_unwind_rules zero|data: works below assembly that has no unwind rules and no frame pointer.
// Its frame is full of what looks like return addresses, and rbp is zero or points to other data.
#include <string.h>

#include "tests/programs/work.h"

FRAME void decoy(void) { burn(1); }

FRAME void called_back(void) {
  burn(100);  // sampled
}

void bare(const void* frame_pointer);
__asm__(
    ".pushsection .text\n"
    ".type bare, @function\n"
    "bare:\n"
    "  push %rbp\n"
    "  mov %rdi, %rbp\n"
    "  lea decoy+8(%rip), %rax\n"
    "  .rept 8\n"
    "  push %rax\n"
    "  .endr\n"
    "  call called_back\n"
    "  add $64, %rsp\n"
    "  pop %rbp\n"
    "  ret\n"
    ".size bare, . - bare\n"
    ".popsection\n");

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  const uint64_t data[] = {0, 123456789};
  bare(strcmp(argv[1], "zero") == 0 ? NULL : data);
}
