#include "lib/base/text.h"

#include <gtest/gtest.h>

namespace hotline {
namespace {

TEST(Text, ControlCharactersAreSpelledOut) {
  EXPECT_EQ(Printable("a\x1b[2J\n\xc2\x9b é"), "a\\x1b[2J\\x0a\\x9b é");
}

TEST(Text, SuggestsOnlyANearName) {
  EXPECT_EQ(SuggestNearest("intervall", {"events", "interval"}), " (did you mean interval?)");
  EXPECT_EQ(SuggestNearest("colour", {"events", "interval"}), "");
}

}  // namespace
}  // namespace hotline
