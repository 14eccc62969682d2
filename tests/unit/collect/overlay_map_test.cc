#include "lib/collect/overlay_map.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace hotline {
namespace {

TEST(OverlayMap, AgreesWithAnArray) {
  std::mt19937 random(3);
  OverlayMap<int> map;
  std::array<int, 256> model{};
  for (int value = 1; value < 1000; ++value) {
    const uint64_t start = random() % model.size();
    const uint64_t end = std::min<uint64_t>(model.size(), start + (random() % 40));
    std::array<int, 256> reported{};
    map.Assign({{start}, {end}, value}, [&](const OverlayMap<int>::Range& covered) {
      for (uint64_t i = covered.start.value; i < covered.end.value; ++i) {
        reported[i] += covered.value;
      }
    });
    for (uint64_t i = 0; i < model.size(); ++i) {
      ASSERT_EQ(reported[i], start <= i && i < end ? std::exchange(model[i], value) : 0);
      const auto* found = map.Find({i});
      ASSERT_EQ(found == nullptr ? 0 : found->value, model[i]);
    }
  }
}

}  // namespace
}  // namespace hotline
