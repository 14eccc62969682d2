#include "lib/symbols/frame_inference.h"

#include <gmock/gmock.h>

#include <random>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "lib/symbols/bytes.h"
#include "lib/symbols/elf_program.h"
#include "lib/symbols/stack_effect.h"
#include "tests/unit/symbols/test_modules.h"
#include "tests/unit/unwind/rule_text.h"

namespace hotline {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr uint64_t kStart = 0x1000;

// Spaces part the instructions. Calls go to 0x10000000 bytes further on, outside the code.
std::vector<std::string> Infer(absl::string_view hex, const std::vector<uint64_t>& entries = {}) {
  const std::string code =
      absl::HexStringToBytes(absl::StrReplaceAll(hex, {{" ", ""}, {"call", "e800000010"}}));
  const std::vector<Section> gaps = {AsSection(code, kStart)};
  return RowTexts(InferRules(gaps, {}, entries));
}

TEST(FrameInferenceTest, FollowsPushesAndPopsToTheReturn) {
  // push rbx; sub rsp, 16; xor ebx, ebx; call; add rsp, 16; pop rbx; ret
  EXPECT_THAT(Infer("53 4883ec10 31db call 4883c410 5b c3"),
              ElementsAre("0: sp+8", "1: sp+16 bx=[cfa-16]", "5: sp+32 bx=[cfa-16]",
                          "16: sp+16 bx=[cfa-16]", "17: sp+8", "18: unknown"));
}

TEST(FrameInferenceTest, UsesTheFramePointerAcrossAlloca) {
  // push rbp; mov rbp, rsp; sub rsp, rdi; call; leave; ret
  EXPECT_THAT(Infer("55 4889e5 4829fc call c9 c3"),
              ElementsAre("0: sp+8", "1: sp+16 fp=[cfa-16]", "4: fp+16 fp=[cfa-16]", "13: sp+8",
                          "14: unknown"));
}

TEST(FrameInferenceTest, SaysThatAnUnsavedRegisterIsLost) {
  // xor ebp, ebp; ret
  EXPECT_THAT(Infer("31ed c3"), ElementsAre("0: sp+8", "2: sp+8 fp=lost", "3: unknown"));
}

TEST(FrameInferenceTest, GivesUpOnWhatItCannotFollow) {
  EXPECT_THAT(Infer("4889fc c3"), IsEmpty());             // mov rsp, rdi; ret
  EXPECT_THAT(Infer("50 c3"), IsEmpty());                 // push rax; ret
  EXPECT_THAT(Infer("48890424 c3"), IsEmpty());           // mov [rsp], rax; ret
  EXPECT_THAT(Infer("7401 50 c3", {kStart}), IsEmpty());  // jz +1; push rax; ret
}

TEST(FrameInferenceTest, CodeThatNeverReturnsNeedsAKnownEntry) {
  // push rax; again: call; jmp again
  EXPECT_THAT(Infer("50 call ebf9"), IsEmpty());
  EXPECT_THAT(Infer("50 call ebf9", {kStart}), ElementsAre("0: sp+8", "1: sp+16", "8: unknown"));
}

TEST(FrameInferenceTest, ACallThatNeverReturnsDoesNotSpoilTheNextFunction) {
  // push rax; call abort. Then another function: push rbx; call; pop rbx; ret
  EXPECT_THAT(Infer("50 call 53 call 5b c3", {kStart}),
              ElementsAre("0: sp+8", "1: sp+16", "6: sp+8", "7: sp+16 bx=[cfa-16]", "13: sp+8",
                          "14: unknown"));
}

TEST(FrameInferenceTest, GoesOnAfterACallOnlyIfTheCalleeReturns) {
  // push rax; call work; call exit
  EXPECT_THAT(Infer("50 call call", {kStart}), ElementsAre("0: sp+8", "1: sp+16", "11: unknown"));
  // push rax; call exit. The cold part of some other function: call. Then: push rax; call exit
  EXPECT_THAT(
      Infer("50 e80b000010 call 50 call", {kStart, kStart + 11}),
      ElementsAre("0: sp+8", "1: sp+16", "6: unknown", "11: sp+8", "12: sp+16", "17: unknown"));
}

TEST(FrameInferenceTest, TheCasesOfASwitchGetItsFrame) {
  // push rax; jmp rdi. A case: inc eax; pop rcx; ret
  EXPECT_THAT(Infer("50 ffe7 ffc0 59 c3", {kStart}),
              ElementsAre("0: sp+8", "1: sp+16", "6: sp+8", "7: unknown"));
}

TEST(FrameInferenceTest, RandomBytesLeaveAWellFormedTableWithinTheGap) {
  std::mt19937 random(1);
  std::vector<uint8_t> code(300);
  for (int round = 0; round < 300; ++round) {
    std::ranges::generate(code, std::ref(random));
    const std::vector<Section> gaps = {{code, kStart}};
    const UnwindTable table = InferRules(gaps, {}, std::vector{kStart});
    ASSERT_TRUE(IsWellFormed(table));
    ASSERT_EQ(RuleText(table, kStart - 1), "unknown");
    ASSERT_EQ(RuleText(table, kStart + code.size()), "unknown");
  }
}

// Compilers note a save late and a restore never, so either side may say "same" for the other's
// slot.
bool Contradicts(const hl_location& inferred, const hl_location& real) {
  return inferred.how == HL_SAVED_AT && real.how == HL_SAVED_AT && inferred != real;
}

struct Score {
  int64_t instructions = 0;
  int64_t inferred = 0;
  std::vector<std::string> wrong;

  void Add(uint64_t address, const hl_rule& ours, const hl_rule& real) {
    if (real.kind != HL_RULE_CALL) return;
    ++instructions;
    if (ours.kind == HL_RULE_UNKNOWN) return;
    ++inferred;
    // Right after "mov rbp, rsp" the stack pointer and the frame pointer serve equally.
    const bool same_cfa = ours.cfa == real.cfa || (ours.cfa == kFramedCfa && real.fp == kFramedFp &&
                                                   real.cfa.base == HL_REG_SP);
    if (same_cfa && !Contradicts(ours.fp, real.fp) && !Contradicts(ours.bx, real.bx)) return;
    wrong.push_back(absl::StrFormat("%x: %s, not %s", address, RuleText(ours), RuleText(real)));
  }
};

// Withholds the library's tables, and compares at every instruction.
Score ScoreInference(absl::string_view library) {
  const std::unique_ptr<ElfImage> image = OpenImage(SystemLibrary(library));
  const FrameSections sections = FindFrameSections(*image);
  const UnwindTable real = BuildUnwindTable(sections);
  const std::vector<Section> code = ReadElfProgram(*image).code;
  const std::vector<AddressRange> functions = FunctionBounds(sections);
  const UnwindTable inferred = InferRules(code, {}, FunctionEntries(*image, functions));
  Score score;
  for (const AddressRange& function : functions) {
    for (uint64_t at = function.start; at < function.end;) {
      const Section rest = FindBytes(code, at);
      const std::optional<Effect> effect = DecodeEffect(rest, {});
      if (!effect) break;
      if (PaddingSize(rest) == 0) score.Add(at, RuleAt(inferred, at), RuleAt(real, at));
      at += effect->size;
    }
  }
  std::cout << library << ": " << score.instructions << " instructions, " << score.inferred
            << " with a rule, " << score.wrong.size() << " wrong\n";
  return score;
}

TEST(FrameInferenceTest, AgreesWithTheCompilerOnLibrariesInC) {
  for (const char* library :
       {"libz.so.1", "libelf.so.1", "libdw.so.1", "libzstd.so.1", "libsqlite3.so.0"}) {
    const Score score = ScoreInference(library);
    EXPECT_THAT(score.wrong, IsEmpty()) << library;
    EXPECT_GT(score.inferred, score.instructions * 95 / 100) << library;
  }
}

// Landing pads are reached by no jump, and lie among the cold parts of other functions.
TEST(FrameInferenceTest, AlmostAlwaysAgreesOnCodeWithExceptions) {
  const Score score = ScoreInference("libstdc++.so.6");
  EXPECT_LT(score.wrong.size(), score.inferred / 5000) << testing::PrintToString(score.wrong);
  EXPECT_GT(score.inferred, score.instructions * 90 / 100);
}

}  // namespace
}  // namespace hotline
