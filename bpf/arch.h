// Everything that the walker knows about the processor. Shared by the BPF programs and C++.
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)

// Registers have their DWARF numbers.
enum {
  HL_REG_RESULT = 0,  // Of a system call.
  HL_REG_BX = 3,
  HL_REG_FP = 6,
  HL_REG_SP = 7,
  HL_REG_PC = 16,
  HL_REG_COUNT = 17,
};

// Calls X for each register with its DWARF number, its member of pt_regs, its number in
// perf_event_open, and its word in the ucontext of a signal frame.
#define HL_FOR_EACH_REGISTER(X) \
  X(0, rax, 0, 18)              \
  X(1, rdx, 3, 17)              \
  X(2, rcx, 2, 19)              \
  X(3, rbx, 1, 16)              \
  X(4, rsi, 4, 14)              \
  X(5, rdi, 5, 13)              \
  X(6, rbp, 6, 15)              \
  X(7, rsp, 7, 20)              \
  X(8, r8, 16, 5)               \
  X(9, r9, 17, 6)               \
  X(10, r10, 18, 7)             \
  X(11, r11, 19, 8)             \
  X(12, r12, 20, 9)             \
  X(13, r13, 21, 10)            \
  X(14, r14, 22, 11)            \
  X(15, r15, 23, 12)            \
  X(16, rip, 8, 21)

// A bit for each register that the ABI lets a call overwrite.
enum { HL_SCRATCH_REGISTERS = 0xf37 };

// A function that calls no other may keep data this far below the stack pointer.
enum { HL_RED_ZONE = 128 };

// The system call instruction keeps its return address in rcx. This takes an hl_frame.
#define HL_IN_SYSTEM_CALL(frame) ((frame)->regs[2] == (frame)->regs[HL_REG_PC])

// These take a pt_regs.
#define HL_IN_USER_MODE(regs) (((regs)->cs & 3) != 0)
#define HL_IS_32_BIT(regs) (((regs)->cs & 0xffff) == 0x23)

#else
#error "Hotline supports x86-64 only"
#endif
