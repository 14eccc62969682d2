#include "lib/base/units.h"

#include <gmock/gmock.h>

#include <random>

#include "lib/base/clock.h"

namespace hotline {
namespace {

TEST(Units, DurationsAsPeopleTypeThem) {
  EXPECT_EQ(*ParseDuration("10.1ms"), 10'100'000);
  EXPECT_EQ(*ParseDuration(" 10 MS "), 10 * kMillisecond);
  EXPECT_EQ(*ParseDuration("1h 30min"), 90 * kMinute);
  EXPECT_EQ(*ParseDuration("250µs"), 250 * kMicrosecond);
  EXPECT_EQ(*ParseDuration("14d"), 14 * kDay);
  EXPECT_EQ(*ParseDuration("0"), 0);
}

TEST(Units, AmbiguousDurationsAreRefused) {
  for (const char* text : {"", "10", "1,5s", "-1s", "ms", "1.2.3s", "5 months", "999999999d"}) {
    EXPECT_FALSE(ParseDuration(text).ok()) << text;
  }
}

TEST(Units, Sizes) {
  EXPECT_EQ(*ParseSize("4M"), 4 * kMiB);
  EXPECT_EQ(*ParseSize("512 kib"), 512 * kKiB);
  EXPECT_EQ(*ParseSize("2GB"), 2'000'000'000);
  EXPECT_EQ(*ParseSize("4096"), 4096);
  for (const char* text : {"", "4,096", "4M4", "lots"}) EXPECT_FALSE(ParseSize(text).ok()) << text;
}

TEST(Units, WhatIsPrintedReadsBack) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const auto value = static_cast<int64_t>(random() >> (8 + random() % 55));
    EXPECT_LE(std::abs(*ParseDuration(FormatDuration(value)) - value), value / 190) << value;
    EXPECT_LE(std::abs(*ParseSize(FormatSize(value)) - value), value / 190) << value;
  }
}

}  // namespace
}  // namespace hotline
