// The walker's user-space half: the same step as in the kernel, on a copy of the stack.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "bpf/frame.h"
#include "bpf/rule.h"

namespace hotline {

// Parts of a thread's stack at one moment. There may be holes.
class StackCopy {
 public:
  void Add(uint64_t address, std::span<const char> bytes);
  void Clear();

  std::optional<uint64_t> Word(uint64_t address) const;
  size_t size() const { return bytes_.size(); }

 private:
  struct Part {
    uint64_t address;
    size_t offset;
    size_t size;
  };
  std::vector<Part> parts_;
  std::vector<char> bytes_;
};

enum class Step : uint8_t { kCaller, kRoot, kCut };

// Turns `frame` into its caller's, if there is one.
Step StepToCaller(hl_frame& frame, const hl_rule& rule, const StackCopy& stack);

}  // namespace hotline
