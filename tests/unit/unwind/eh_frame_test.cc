#include "lib/unwind/eh_frame.h"

#include <gmock/gmock.h>

#include <random>

#include "tests/unit/unwind/frame_writer.h"
#include "tests/unit/unwind/rule_text.h"

namespace hotline {
namespace {

using Bytes = FrameWriter::Bytes;
using Dialect = FrameWriter::Dialect;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr AddressRange kFunction = {0x1000, 0x1020};

enum : uint8_t {
  kUndefined = 0x07,
  kRegister = 0x09,
  kRemember = 0x0a,
  kRecall = 0x0b,
  kCfa = 0x0c,
  kCfaRegister = 0x0d,
  kCfaOffset = 0x0e,
  kCfaExpression = 0x0f,
  kExpression = 0x10,
};
constexpr uint8_t Advance(int bytes) { return 0x40 | bytes; }
constexpr uint8_t Saved(int number) { return 0x80 | number; }  // Then the distance in words.

std::vector<std::string> Rows(const Bytes& instructions) {
  return RowTexts(BuildUnwindTable(FrameWriter().AddFunction(kFunction, instructions).sections()));
}

TEST(EhFrameTest, FollowsAFrameWithAFramePointer) {
  EXPECT_THAT(Rows({Advance(1), kCfaOffset, 16, Saved(6), 2, Advance(3), kCfaRegister, 6,
                    Advance(27), kCfa, 7, 8}),
              ElementsAre("0: sp+8", "1: sp+16 fp=[cfa-16]", "4: fp+16 fp=[cfa-16]", "31: sp+8",
                          "32: unknown"));
}

TEST(EhFrameTest, GoesOnAfterAnEpilogueInTheMiddle) {
  EXPECT_THAT(Rows({Advance(1), kCfaOffset, 16, Saved(3), 2, Advance(9), kRemember, kCfaOffset, 8,
                    Advance(1), kRecall}),
              ElementsAre("0: sp+8", "1: sp+16 bx=[cfa-16]", "10: sp+8", "11: sp+16 bx=[cfa-16]",
                          "32: unknown"));
}

TEST(EhFrameTest, KeepsARegisterThatIsSavedInTheRedZone) {
  EXPECT_THAT(Rows({Advance(5), Saved(3), 2}),
              ElementsAre("0: sp+8", "5: sp+8 bx=[cfa-16]", "32: unknown"));
}

TEST(EhFrameTest, AnUndefinedReturnAddressIsARoot) {
  EXPECT_THAT(Rows({kUndefined, 16}), ElementsAre("0: root", "32: unknown"));
}

TEST(EhFrameTest, TheProgramsEntryIsARootWhateverItSays) {
  FrameWriter writer;
  writer.AddFunction(kFunction, {});
  EXPECT_EQ(RuleText(BuildUnwindTable(writer.sections(), kFunction.start), 0x101f), "root");
}

TEST(EhFrameTest, VforkKeepsItsReturnAddressInARegister) {
  EXPECT_EQ(Rows({kCfaOffset, 0, kRegister, 16, 5})[0], "0: sp+0 pc=di+0");
}

TEST(EhFrameTest, LongjmpGivesTheStackPointerApartFromTheCfa) {
  EXPECT_EQ(Rows({kCfa, 5, 0, kRegister, 7, 8, kRegister, 6, 9, kRegister, 16, 1, Saved(3), 0})[0],
            "0: r8+0 pc=dx+0 fp=r9+0 bx=[di+0]");
}

TEST(EhFrameTest, RecognizesThePltExpression) {
  EXPECT_EQ(
      Rows({kCfaExpression, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22})[0],
      "0: plt sp+8 from 11");
}

TEST(EhFrameTest, FollowsAnOverAlignedFrame) {
  EXPECT_THAT(Rows({Advance(5), kCfa, 10,         0,    Advance(5),  kExpression,
                    6,          2,    0x76,       0,    Advance(2),  kCfaExpression,
                    3,          0x76, 0x78,       0x06, Advance(10), kCfa,
                    10,         0,    Advance(9), kCfa, 7,           8}),
              ElementsAre("0: sp+8", "5: r10+0", "10: r10+0 fp=[fp+0]", "12: [fp-8] fp=[fp+0]",
                          "22: r10+0 fp=lost", "31: sp+8", "32: unknown"));
}

TEST(EhFrameTest, ReducesOpenSslsExpressions) {
  EXPECT_EQ(Rows({kCfaExpression, 5, 0x77, 40, 0x06, 0x23, 8})[0], "0: [sp+40]+8");
  EXPECT_EQ(Rows({kCfaExpression, 10, 0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22, 0x06, 0x23, 8})[0],
            "0: [sp+r9*8+8]+8");
}

TEST(EhFrameTest, WhatNoRuleCanSayIsUnknownOrLost) {
  EXPECT_THAT(Rows({kCfaExpression, 4, 0x77, 8, 0x06, 0x06}), IsEmpty());
  EXPECT_THAT(Rows({kCfa, HL_REG_CFA, 8}), IsEmpty());
  EXPECT_EQ(Rows({kExpression, 3, 2, 0x38, 0x1a})[0], "0: sp+8 bx=lost");
}

TEST(EhFrameTest, OnlyTheKernelsFrameIsASignalFrame) {
  FrameWriter writer(Dialect::kEhFrame, /*is_signal_frame=*/true);
  writer.AddFunction({0x0fff, 0x1009}, {kCfaExpression, 4, 0x77, 0xa0, 0x01, 0x06});
  writer.AddFunction({0x2000, 0x2010}, {});
  const UnwindTable table = BuildUnwindTable(writer.sections());
  EXPECT_EQ(RuleText(table, 0x0fff), "signal");
  EXPECT_EQ(RuleText(table, 0x1009), "signal");
  EXPECT_EQ(RuleText(table, 0x2000), "sp+8");
}

TEST(EhFrameTest, ADamagedEntryCostsOnlyWhatFollowsTheDamage) {
  FrameWriter writer;
  writer.AddFunction(kFunction, {Advance(4), kRecall}).AddFunction({0x1040, 0x1050}, {});
  EXPECT_THAT(RowTexts(BuildUnwindTable(writer.sections())),
              ElementsAre("0: sp+8", "4: unknown", "64: sp+8", "80: unknown"));
}

TEST(EhFrameTest, RefusesStatesNestedPastTheLimit) {
  EXPECT_THAT(Rows(Bytes(64, kRemember)), ElementsAre("0: sp+8", "32: unknown"));
  EXPECT_THAT(Rows(Bytes(65, kRemember)), IsEmpty());
}

TEST(EhFrameTest, DebugFrameFillsInWhatEhFrameLacks) {
  FrameWriter eh;
  eh.AddFunction(kFunction, {});
  FrameWriter debug(Dialect::kDebugFrame);
  debug.AddFunction({0, 0x5000}, {kCfaOffset, 64});  // Discarded by the linker.
  debug.AddFunction(kFunction, {kCfaOffset, 32}).AddFunction({0x1020, 0x1030}, {kCfaOffset, 16});
  EXPECT_THAT(RowTexts(BuildUnwindTable({eh.sections().eh_frame, debug.sections().debug_frame})),
              ElementsAre("0: sp+8", "32: sp+16", "48: unknown"));
}

TEST(EhFrameTest, BoundsRiseAndDoNotOverlap) {
  FrameWriter writer;
  writer.AddFunction({0x3000, 0x3010}, {}).AddFunction({0x1000, 0x2008}, {});
  writer.AddFunction({0x2000, 0x2010}, {}).AddFunction({0x3000, 0x3010}, {});
  EXPECT_THAT(FunctionBounds(writer.sections()),
              ElementsAre(AddressRange{0x1000, 0x2000}, AddressRange{0x2000, 0x2010},
                          AddressRange{0x3000, 0x3010}));
}

TEST(EhFrameTest, FindsTheSectionThroughItsHeader) {
  const Bytes header = {1, 0x1b, 0x03, 0x3b, 0xfc, 0xfe, 0xff, 0xff};
  EXPECT_EQ(EhFrameAddress({header, 0x5000}), 0x4f00);
  EXPECT_EQ(EhFrameAddress({std::span(header).first(6), 0x5000}), std::nullopt);
}

TEST(EhFrameTest, AnyDamageLeavesAWellFormedTable) {
  FrameWriter writer;
  for (uint64_t start = 0x1000; start < 0x1100; start += 0x20) {
    writer.AddFunction({start, start + 0x18}, {Advance(1), kCfaOffset, 16, Saved(6), 2, Advance(3),
                                               kCfaExpression, 3, 0x76, 0x78, 0x06});
  }
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    Bytes bytes = writer.bytes();
    for (int i = 0; i < 4; ++i) bytes[random() % bytes.size()] = random();
    bytes.resize(bytes.size() - (random() % 16));
    ASSERT_TRUE(IsWellFormed(BuildUnwindTable({{bytes, FrameWriter::kEhFrameAddress}}))) << round;
  }
}

}  // namespace
}  // namespace hotline
