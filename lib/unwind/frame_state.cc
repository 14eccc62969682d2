#include "lib/unwind/frame_state.h"

namespace hotline {
namespace {

// Where the kernel's ucontext holds the interrupted stack pointer.
constexpr hl_location kSignalCfa = SavedAt(HL_REG_SP, 160);

// gcc does not say when an epilogue restores a register, so its tables go on pointing at the slot.
hl_location CalleeSaved(const FrameState& state, const RegisterState& saved) {
  // The slot has been popped, and a copy of the stack no longer holds it.
  if (saved.pushed && state.IsBelowStackPointer(saved.location)) return kSame;
  // The slot is given from the frame pointer, which by now may be the caller's.
  if (state.leaving_aligned_frame && saved.location.base == HL_REG_FP) {
    return state.cfa.location == ValueOf(HL_REG_SP, kWordSize) ? kSame : kLost;
  }
  return saved.location;
}

// A rule's CFA is the caller's stack pointer. Where the tables tell the two apart, what they give
// from their CFA is restated from its register.
hl_rule WithStackPointer(hl_rule rule, hl_location sp) {
  if (rule.cfa.how != HL_VALUE || rule.cfa_scale != 0) return kUnknownRule;
  for (hl_location* location : {&sp, &rule.return_address, &rule.fp, &rule.bx}) {
    if (location->base != HL_REG_CFA) continue;
    *location = Locate(static_cast<hl_how>(location->how), rule.cfa.base,
                       int64_t{rule.cfa.offset} + location->offset);
  }
  rule.cfa = sp;
  return rule;
}

}  // namespace

hl_rule ToRule(const FrameState& state, bool is_signal_frame) {
  if (state.return_address.undefined) return kRootRule;
  if (is_signal_frame && state.cfa.location == kSignalCfa) return kSignalRule;
  hl_rule rule = {
      .cfa = state.cfa.location,
      .return_address = state.return_address.location,
      .fp = CalleeSaved(state, state.fp),
      .bx = CalleeSaved(state, state.bx),
      .cfa_addend = state.cfa.addend,
      .cfa_index = state.cfa.index,
      .cfa_scale = state.cfa.scale,
      .kind = static_cast<uint8_t>(state.cfa.plt_threshold != 0 ? HL_RULE_PLT : HL_RULE_CALL),
      .plt_threshold = state.cfa.plt_threshold};
  if (state.result.location.how == HL_SAVED_AT) rule.kind = HL_RULE_EXCEPTION_RETURN;
  if (state.sp.location != kSame) rule = WithStackPointer(rule, state.sp.location);
  const bool usable = rule.cfa != kLost && rule.cfa.base != HL_REG_CFA &&
                      rule.return_address != kLost && rule.return_address != kSame;
  return usable ? rule : kUnknownRule;
}

}  // namespace hotline
