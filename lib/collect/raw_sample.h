// A sample on its way from a ring to a row.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "bpf/frame.h"
#include "lib/unwind/walker.h"

namespace hotline {

struct RawSample {
  enum class Ending : uint8_t {
    kWhole,  // Also where there is no user stack to give.
    kCut,
    kUnfinished,     // The walk goes on from `resume`, in `stack`.
    kFramePointers,  // Whole only if the last frame turns out to be a root.
  };

  int64_t time_ns = 0;
  uint64_t period = 0;
  uint64_t data_address = 0;  // 0 if the event gives none.
  pid_t pid = 0;
  pid_t tid = 0;
  uint16_t cpu = 0;
  uint16_t event = 0;
  // As in hl_sample; 0 without BPF.
  uint32_t kernel_tgid = 0;
  uint64_t image = 0;

  // Innermost first. Kernel callers are return addresses. User callers are the byte before, and
  // carry tags where the walk relied on a mapping.
  std::vector<uint64_t> kernel_frames;
  std::vector<uint64_t> user_frames;
  Ending ending = Ending::kWhole;
  hl_frame resume{};
  StackCopy stack;

  bool has_user_stack() const { return !user_frames.empty() || ending == Ending::kUnfinished; }
};

}  // namespace hotline
