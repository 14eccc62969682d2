#include "lib/symbols/range_map.h"

#include <gtest/gtest.h>

#include <random>

namespace hotline {
namespace {

using Range = RangeMap<int>::Range;

int FindSlowly(const std::vector<Range>& ranges, uint64_t address) {
  const Range* best = nullptr;
  for (const Range& range : ranges) {
    if (address < range.start || address >= range.end) continue;
    if (best == nullptr || range.start > best->start ||
        (range.start == best->start && range.end < best->end)) {
      best = &range;
    }
  }
  return best == nullptr ? -1 : best->value;
}

TEST(RangeMap, AgreesWithASearchOfAllRanges) {
  constexpr uint64_t kSpace = 24;
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::vector<Range> ranges(round % 12);
    for (int value = 0; Range & range : ranges)
      range = {random() % kSpace, random() % kSpace, value++};
    const RangeMap<int> map(ranges);
    for (uint64_t address = 0; address <= kSpace; ++address) {
      const int* found = map.Find(address);
      ASSERT_EQ(found == nullptr ? -1 : *found, FindSlowly(ranges, address)) << "round " << round;
    }
  }
}

}  // namespace
}  // namespace hotline
