// MARK("label") prints the label and the link-time address of its own call instruction.
#pragma once

#include <link.h>
#include <stdint.h>
#include <stdio.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))

// The empty statement keeps the call from becoming a jump.
#define MARK(label)         \
  do {                      \
    print_mark(label);      \
    __asm__ volatile("" :); \
  } while (0)

static int keep_first_bias(struct dl_phdr_info* module, size_t size, void* bias) {
  *(uintptr_t*)bias = module->dlpi_addr;
  return size != 0;
}

static NEVER_INLINE void print_mark(const char* label) {
  uintptr_t bias = 0;
  dl_iterate_phdr(keep_first_bias, &bias);
  printf("%s %#lx\n", label, (uintptr_t)__builtin_return_address(0) - 1 - bias);
}
