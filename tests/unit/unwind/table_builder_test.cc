#include "lib/unwind/table_builder.h"

#include <gmock/gmock.h>

#include <random>

#include "tests/unit/unwind/rule_text.h"

namespace hotline {
namespace {

using testing::ElementsAre;

hl_rule Depth(int64_t bytes) { return CallRule(ValueOf(HL_REG_SP, bytes)); }

UnwindTable RandomTable(std::mt19937& random) {
  TableBuilder builder;
  for (uint64_t at = random() % 50; at < 200; at += random() % 3) {
    const uint64_t start = std::exchange(at, at + (random() % 9));
    builder.Add({start, at}, random() % 4 == 0 ? kUnknownRule : Depth(8 + (8 * (random() % 3))));
  }
  return std::move(builder).Finish();
}

TEST(TableBuilderTest, MergesNeighboursAndMarksHoles) {
  TableBuilder builder;
  builder.Add({100, 104}, Depth(8));
  builder.Add({104, 110}, Depth(8));
  builder.Add({108, 112}, Depth(16));
  builder.Add({120, 121}, Depth(16));
  const UnwindTable table = std::move(builder).Finish();
  EXPECT_EQ(table.base, 100);
  EXPECT_THAT(RowTexts(table),
              ElementsAre("0: sp+8", "10: sp+16", "12: unknown", "20: sp+16", "21: unknown"));
  EXPECT_EQ(RuleText(table, 99), "unknown");
  EXPECT_EQ(RuleText(table, 100 + (uint64_t{1} << 32)), "unknown");
}

TEST(TableBuilderTest, CodePastTheLimitsGetsNoRules) {
  TableBuilder builder;
  for (uint64_t i = 1; i <= kMaxTableRules; ++i) builder.Add({i, i + 1}, Depth(i));
  builder.Add({uint64_t{1} << 33, (uint64_t{1} << 33) + 1}, Depth(1));
  const UnwindTable table = std::move(builder).Finish();
  EXPECT_TRUE(IsWellFormed(table));
  EXPECT_EQ(RuleAt(table, kMaxTableRules - 1), Depth(kMaxTableRules - 1));
  EXPECT_EQ(RuleText(table, kMaxTableRules), "unknown");
  EXPECT_EQ(RuleText(table, uint64_t{1} << 33), "unknown");
}

TEST(TableBuilderTest, OverlayPrefersTheTopAtEveryAddress) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    const UnwindTable top = RandomTable(random);
    const UnwindTable bottom = RandomTable(random);
    const UnwindTable both = Overlay(top, bottom);
    ASSERT_TRUE(IsWellFormed(both));
    for (uint64_t at = 0; at < 220; ++at) {
      const UnwindTable& source = RuleAt(top, at) == kUnknownRule ? bottom : top;
      ASSERT_EQ(RuleAt(both, at), RuleAt(source, at)) << "round " << round << " at " << at;
    }
  }
}

}  // namespace
}  // namespace hotline
