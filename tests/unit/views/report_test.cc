#include "lib/views/report.h"

#include <gmock/gmock.h>

#include "lib/render/render.h"
#include "tests/unit/model/sketch.h"
#include "tests/unit/query/gather.h"

namespace hotline {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class ReportTest : public testing::Test {
 protected:
  ReportTest() {
    sketch_.Add({"main:1", "parse:10+next:20"}, 6);
    sketch_.Add({"main:1", "parse:11", "parse:12"}, 3);
    sketch_.Add({"libc.so.6!memcpy"}, 1, kCutStack);
  }

  Table Run(absl::string_view keys, const CodeFilter& filter = {}) {
    options_.keys = ParseKeys(keys).value();
    Profile profile =
        Gather(sketch_.dictionary, sketch_.batch, DetailFor(options_.keys), selection_);
    profile.losses = losses_;
    return Report(profile, CodeIndex(profile.dictionary, filter), options_);
  }

  // Each row's cells in the named columns, as in CSV.
  static std::vector<std::string> Rows(Table table, const std::vector<std::string>& names) {
    for (TableColumn& column : table.columns) {
      if (std::ranges::count(names, column.name) == 0) column.audience = Audience::kPeople;
    }
    std::vector<std::string> lines = absl::StrSplit(RenderCsv(table), '\n', absl::SkipEmpty());
    lines.erase(lines.begin());
    return lines;
  }

  Sketch sketch_;
  Selection selection_;
  ReportOptions options_;
  std::array<int64_t, kLossColumns> losses_ = {};
};

TEST_F(ReportTest, InlinedFunctionsAreTheirOwnAndRecursionCountsOnce) {
  const Table table = Run("function");
  EXPECT_EQ(RenderCsv(table),
            "function,samples,self,total,total_samples,self_percent,total_percent,module,modules\n"
            "next,6,6000000,6000000,6,60,60,app,1\n"
            "parse,3,3000000,9000000,9,30,90,app,1\n"
            "memcpy,1,1000000,1000000,1,10,10,libc.so.6,1\n"
            "main,0,0,9000000,9,0,90,app,1\n");
  EXPECT_THAT(table.meta, Contains(Pair("samples", Cell(10))));
  EXPECT_THAT(table.meta, Contains(Pair("truncated", Cell(1))));
}

TEST_F(ReportTest, PeopleGetTheLongestColumnLastAndAreToldOfTheLimit) {
  options_ = {.limit = 3, .audience = Audience::kPeople};
  Table table = Run("line");
  EXPECT_EQ(table.summary.back(),
            "10 samples of cpu-clock (10ms); none lost, 1 stack cut (10.00%)");
  table.summary.clear();
  EXPECT_EQ(RenderText(table, {}),
            "self%  total%  self  samples  module     line        function\n"
            "60.0%   60.0%   6ms        6  app        next.c:20   next\n"
            "30.0%   30.0%   3ms        3  app        parse.c:12  parse\n"
            "10.0%   10.0%   1ms        1  libc.so.6              memcpy\n"
            "\n"
            "These are 3 of 6 rows; --limit 0 shows all.\n");
  EXPECT_THAT(RenderText(table, {.width = 50}),
              HasSubstr("\n30.0%   30.0%        3  parse.c:12  parse\n"));
}

TEST_F(ReportTest, OneNameInTwoModulesIsOneRowThatSaysSo) {
  sketch_.Add({"ld.so!memcpy"}, 20);
  options_.limit = 1;
  const std::vector<std::string> columns = {"function", "samples", "module", "modules"};
  EXPECT_THAT(Rows(Run("function"), columns), ElementsAre("memcpy,21,ld.so,2"));
  EXPECT_THAT(Rows(Run("function,module"), columns), ElementsAre("memcpy,ld.so,20,1"));
  options_.audience = Audience::kPeople;
  EXPECT_THAT(Rows(Run("function"), {"module"}), ElementsAre("ld.so +1 more"));
}

TEST_F(ReportTest, AnAddressIsNamedByItsInnermostFunction) {
  options_.limit = 1;
  EXPECT_THAT(Rows(Run("address"), {"address", "total_samples", "function", "line"}),
              ElementsAre("0x1003,6,next,20"));
}

TEST_F(ReportTest, AFilterOnCodeLeavesSharesAsTheyWere) {
  const Table table = Run("function", CodeFilter::Create({}, "^par").value());
  EXPECT_THAT(Rows(table, {"function", "self_percent", "total_percent"}),
              ElementsAre("parse,30,90"));
  EXPECT_THAT(table.meta, Contains(Pair("samples", Cell(9))));
  EXPECT_THAT(table.meta, Contains(Pair("truncated", Cell(0))));
}

TEST_F(ReportTest, APidThatIsUsedAgainIsAnotherProcess) {
  for (size_t i = 0; i < 3; ++i) {
    const Process process{.pid = 7, .start_ns = i == 0 ? 1 : 2, .comm = sketch_.Text("sh")};
    sketch_.batch.rows[i].thread =
        sketch_.dictionary.threads.Intern({sketch_.dictionary.processes.Intern(process), 7});
  }
  EXPECT_THAT(Rows(Run("pid"), {"pid", "samples"}), ElementsAre("7,6", "7,4"));
  EXPECT_THAT(Rows(Run("comm"), {"comm", "samples"}), ElementsAre("sh,10"));
  selection_.threads.comms = {"bash"};
  EXPECT_THAT(Run("pid").notes, ElementsAre(HasSubstr("These have samples: --comm sh.")));
}

TEST_F(ReportTest, TimeRunsForwardAndDataComesFromLabels) {
  sketch_.batch.rows[0].time_ns = 5 * kMillisecond;
  EXPECT_THAT(Rows(Run("time"), {"time", "samples"}), ElementsAre("0,4", "5000000,6"));
  EXPECT_THAT(Run("data").notes, ElementsAre(HasSubstr("no data addresses")));
  sketch_.batch.rows[0].labels = sketch_.dictionary.labels.Intern({0, LabelKind::kAddress, 0xbeef});
  EXPECT_THAT(Rows(Run("data"), {"data", "samples"}), ElementsAre("0xbeef,6", ",4"));
}

TEST_F(ReportTest, EveryDoubtHasANote) {
  losses_ = {1200, 2, 3, kSecond};
  sketch_.dictionary.modules.Change(2).problem = sketch_.Text("it has no symbols");
  sketch_.dictionary.streams.Intern(SampleStream("page-faults", Unit::kCount, 1));
  EXPECT_THAT(Run("function").notes,
              ElementsAre(HasSubstr("lost 1,200 samples"), HasSubstr("shortened 2 stacks"),
                          HasSubstr("lost 3 records"), HasSubstr("for 1s"),
                          "10% is in libc.so.6: it has no symbols.",
                          HasSubstr("Also recorded: page-faults")));
}

TEST_F(ReportTest, NothingToShowSaysWhatThereIs) {
  EXPECT_THAT(Run("function", CodeFilter::Create({"libm"}, "").value()).notes,
              ElementsAre(HasSubstr("include app, libc.so.6")));
  selection_.window = {kHour, kDay};
  EXPECT_THAT(Run("function").notes, ElementsAre(HasSubstr("The data runs from")));
}

}  // namespace
}  // namespace hotline
