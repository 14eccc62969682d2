// What one x86-64 instruction does to the stack frame, and where control goes after it.
#pragma once

#include <cstdint>
#include <optional>

#include "lib/unwind/rules.h"
#include "lib/unwind/section.h"

namespace hotline {

// Places in a frame are distances below the CFA: the return address is at 8.
struct StackState {
  static constexpr int32_t kUnknown = 0;

  struct CalleeSaved {
    int32_t slot = kUnknown;  // Where the caller's value was saved.
    bool intact = true;       // Whether the register itself still holds it.
  };

  int32_t depth = kWordSize;  // Of the stack pointer. It may be unknown only if `framed`.
  bool framed = false;        // After "push rbp; mov rbp, rsp".
  CalleeSaved fp;
  CalleeSaved bx;

  hl_rule Rule() const;
};

enum class Flow : uint8_t {
  kNext,
  kBranch,  // To `target`, or the next instruction.
  kJump,    // To `target`.
  kCall,    // Of `target`, or of something unknown if that is 0.
  kReturn,
  kJumpToImport,  // Through a pointer at a fixed address, as in a PLT.
  kComputedJump,  // A switch, or a tail call.
  kTrap,
};

struct Effect {
  uint8_t size = 0;
  Flow flow = Flow::kNext;
  uint64_t target = 0;
  std::optional<StackState> after;  // Empty where the frame cannot be followed any further.
};

// Of the instruction that `code` starts with. Empty if that is no instruction of a user program.
std::optional<Effect> DecodeEffect(const Section& code, const StackState& before);

// How many bytes at the start of `code` are what assemblers and linkers put between functions.
size_t PaddingSize(const Section& code);

}  // namespace hotline
