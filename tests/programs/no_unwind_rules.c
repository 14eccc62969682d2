// no_unwind_rules fixed|hidden zero|data: works below assembly that has no unwind rules and no
// frame pointer. The size of the fixed frame can be read from its code; that of the hidden one is
// known only to a global variable. Both are full of what looks like return addresses, and rbp is
// zero or points to other data.
#include <string.h>

#include "tests/programs/work.h"

FRAME void decoy(void) { burn(1); }

FRAME void called_back(void) {
  burn(100);  // sampled
}

void fixed_frame(const void* rbp, long unused);
void hidden_frame(const void* rbp, long more_bytes);
__asm__(
    ".macro call_from_decoys\n"
    "  mov %rdi, %rbp\n"
    "  lea decoy+8(%rip), %rax\n"
    "  .rept 8\n"
    "  push %rax\n"
    "  .endr\n"
    "  call called_back\n"
    ".endm\n"
    ".pushsection .text\n"

    ".type fixed_frame, @function\n"
    "fixed_frame:\n"
    "  push %rbp\n"
    "  call_from_decoys\n"
    "  add $64, %rsp\n"
    "  pop %rbp\n"
    "  ret\n"
    ".size fixed_frame, . - fixed_frame\n"

    ".lcomm saved_rsp, 8\n"
    ".type hidden_frame, @function\n"
    "hidden_frame:\n"
    "  push %rbp\n"
    "  mov %rsp, saved_rsp(%rip)\n"
    "  sub %rsi, %rsp\n"
    "  call_from_decoys\n"
    "  mov saved_rsp(%rip), %rsp\n"
    "  pop %rbp\n"
    "  ret\n"
    ".size hidden_frame, . - hidden_frame\n"
    ".popsection\n");

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  const uint64_t data[] = {0, 123456789};
  const void* rbp = strcmp(argv[2], "zero") == 0 ? NULL : data;
  (strcmp(argv[1], "fixed") == 0 ? fixed_frame : hidden_frame)(rbp, 256);
}
