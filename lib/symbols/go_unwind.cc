#include "lib/symbols/go_unwind.h"

#include <utility>

#include "absl/strings/match.h"
#include "lib/symbols/bytes.h"
#include "lib/symbols/stack_effect.h"
#include "lib/unwind/table_builder.h"

namespace hotline {
namespace {

// Go has no callee-saved registers, but every frame begins by saving the frame pointer.
hl_rule FrameRule(int32_t frame_size, bool has_saved_fp) {
  return CallRule(ValueOf(HL_REG_SP, int64_t{frame_size} + kWordSize),
                  has_saved_fp ? kFramedFp : kSame, kLost);
}

bool IsRoot(const GoFunction& function) {
  // The runtime's tracebacks stop at the signal handler, but ours can go on through the ucontext.
  if (function.name == "runtime.sigtramp") return false;
  // mcall parks its goroutine and starts the scheduler's stack afresh: nothing returns through it.
  return function.is_outermost || function.name == "runtime.mcall" ||
         absl::StartsWith(function.name, "_rt0_");
}

void AddOrdinaryFunction(const GoTable& table, const GoFunction& function, TableBuilder& builder) {
  bool in_prologue = true;
  table.ForEachValue(function, function.frame_sizes, [&](AddressRange range, int32_t size) {
    if (size < 0) return false;
    // Before Go 1.21 the frame is made first, and the next instruction saves the frame pointer.
    if (size > 0 && std::exchange(in_prologue, false)) {
      builder.Add({range.start, range.start + 1}, FrameRule(size, false));
    }
    builder.Add(range, FrameRule(size, size > 0));
    return true;
  });
}

bool SetsFramePointer(const Section& code) {
  const absl::string_view bytes = AsText(code.bytes);
  return absl::StartsWith(bytes, "\x48\x89\xe5") ||      // mov rbp, rsp
         absl::StartsWith(bytes, "\x48\x8d\x6c\x24") ||  // lea rbp, [rsp + n]
         absl::StartsWith(bytes, "\x48\x8d\x2c\x24");    // lea rbp, [rsp]
}

// In the runtime, a function that switches stacks and has a frame leaves the frame pointer on it
// throughout.
void AddStackSwitch(const GoTable& table, const GoFunction& function, std::span<const Section> code,
                    TableBuilder& builder) {
  if (!absl::StartsWith(function.name, "runtime.") && function.name != "time.now") return;
  bool framed = false;
  table.ForEachValue(function, function.frame_sizes, [&](AddressRange range, int32_t size) {
    if (size < 0) return false;
    for (uint64_t at = range.start; at < range.end;) {
      const Section rest = FindBytes(code, at);
      const std::optional<Effect> effect = DecodeEffect(rest, {});
      if (!effect) return false;
      const AddressRange instruction{at, at + effect->size};
      // An epilogue has restored the stack pointer, and perhaps the frame pointer too.
      const bool ends_frame = instruction.end == range.end && range.end < function.code.end &&
                              absl::StartsWith(AsText(rest.bytes), "\x48\x83\xc4");  // add rsp, n
      if (size > 0 && (ends_frame || (!framed && SetsFramePointer(rest)))) {
        builder.Add(instruction, FrameRule(size, true));
      } else if (size > 0 && framed) {
        builder.Add(instruction, CallRule(kFramedCfa, kFramedFp, kLost));
      } else if (at == function.code.start || effect->flow == Flow::kReturn) {
        builder.Add(instruction, FrameRule(0, false));
      }
      framed = framed || SetsFramePointer(rest);
      at = instruction.end;
    }
    return true;
  });
}

// The runtime's own return from a signal handler, which older releases name more briefly.
bool IsSignalReturn(const GoFunction& function) {
  return function.name == "runtime.sigreturn" || function.name == "runtime.sigreturn__sigaction";
}

}  // namespace

UnwindTable BuildGoUnwindTable(const GoTable& table, std::span<const Section> code) {
  TableBuilder builder;
  TableBuilder signal_returns;
  uint64_t end = 0;
  for (size_t i = 0; i < table.function_count(); ++i) {
    const GoFunction function = table.Function(i);
    // Functions that overlapped could make the work quadratic.
    if (function.code.start < end || function.code.end <= function.code.start) continue;
    end = function.code.end;
    if (IsSignalReturn(function)) {
      signal_returns.Add({function.code.start - 1, function.code.end}, kSignalRule);
    } else if (IsRoot(function)) {
      builder.Add(function.code, kRootRule);
    } else if (function.switches_stacks) {
      AddStackSwitch(table, function, code, builder);
    } else if (function.name != "runtime.asyncPreempt") {
      // That one's return address follows no call, so the rule a byte before it may be another.
      AddOrdinaryFunction(table, function, builder);
    }
  }
  return Overlay(std::move(signal_returns).Finish(), std::move(builder).Finish());
}

}  // namespace hotline
