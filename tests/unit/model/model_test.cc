#include <gmock/gmock.h>

#include "lib/model/time_range.h"
#include "lib/model/translator.h"
#include "tests/unit/model/random_profile.h"

namespace hotline {
namespace {

TEST(Translator, KeepsTheMeaningOfEveryEntry) {
  Dictionary merged;
  Translator translator(&merged);
  for (uint64_t seed = 0; seed < 10; ++seed) {
    RandomProfile source(seed);
    const RowBatch batch = source.NewRows(source.samples, 100);
    const Dictionary& from = source.dictionary;
    translator.SetSource(&from);
    for (const Row& row : batch.rows) {
      EXPECT_EQ(SpellStack(merged, translator.StackOf(row.stack)), SpellStack(from, row.stack));
      EXPECT_EQ(SpellThread(merged, translator.ThreadOf(row.thread)),
                SpellThread(from, row.thread));
      EXPECT_EQ(SpellLabels(merged, translator.LabelsOf(row.labels)),
                SpellLabels(from, row.labels));
    }
  }
}

TEST(Translator, MakesEqualEntriesOne) {
  Dictionary from;
  const Frame frame{.address = {0x10}};
  const StackId one = from.stacks.Intern({kCutStack, from.frames.Append(frame)});
  const StackId other = from.stacks.Intern({kCutStack, from.frames.Append(frame)});
  Dictionary merged;
  Translator translator(&merged);
  translator.SetSource(&from);
  const StackId translated = translator.StackOf(one);
  translator.SetSource(&from);
  EXPECT_EQ(translator.StackOf(other), translated);
  EXPECT_EQ(merged.frames.size(), 2);
}

TEST(Stream, MergesEachColumnByItsRule) {
  const RandomProfile profile(0);
  const Stream& stream = profile.dictionary.streams[profile.waits];
  std::vector<int64_t> into(stream.width(), 5);
  stream.Merge(std::vector<int64_t>(stream.width(), 2), absl::MakeSpan(into));
  EXPECT_THAT(absl::MakeSpan(into).first(4), testing::ElementsAre(7, 2, 5, 7));
  EXPECT_EQ(into.back(), 7);
}

TEST(TimeRange, AnEmptyOneOverlapsNothing) {
  EXPECT_FALSE(TimeRange{}.Overlaps(kAllTime));
  EXPECT_TRUE((TimeRange{1, 5}.Overlaps({5, 9})));
  EXPECT_FALSE((TimeRange{1, 4}.Overlaps({5, 9})));
}

TEST(TimeRange, StepsRoundDown) {
  EXPECT_EQ(WholeSteps(1999, 1000), 1);
  EXPECT_EQ(WholeSteps(-1, 1000), -1);
  EXPECT_EQ(WholeSteps(-1000, 1000), -1);
}

}  // namespace
}  // namespace hotline
