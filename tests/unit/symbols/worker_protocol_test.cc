#include "lib/symbols/worker_protocol.h"

#include <gmock/gmock.h>

#include <functional>

#include "lib/unwind/table_builder.h"

namespace hotline {
namespace {

ModuleLayout SoundLayout() {
  TableBuilder builder;
  builder.Add({0x1000, 0x1010}, kEntryRule);
  builder.Add({0x1010, 0x1020}, kRootRule);
  return {"ab12", {{{0}, 0x2000, {0}}}, {0}, std::move(builder).Finish()};
}

Names SoundNames() {
  return {.strings = {"", "outer", "inner"},
          .lines = {{}, {.function = 1}, {.function = 2, .inlined_into = 1}},
          .addresses = {{.line = 2}}};
}

TEST(WorkerProtocolTest, ARequestArrivesWhole) {
  const WorkerRequest sent{WorkerRequest::Kind::kSymbolize, 7, "/bin/a", {"/x", "/y"}, {{1}, {2}}};
  const WorkerRequest received = DecodeRequest(Encode(sent)).value();
  EXPECT_EQ(received.debug_dirs, sent.debug_dirs);
  EXPECT_EQ(received.addresses, sent.addresses);
  EXPECT_EQ(Encode(received), Encode(sent));
}

TEST(WorkerProtocolTest, AReplyOfAnyOtherLengthIsRefused) {
  const std::string bytes = Encode(SoundLayout());
  ASSERT_TRUE(DecodeLayout(bytes).ok());
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_TRUE(absl::IsInternal(DecodeLayout(bytes.substr(0, size)).status())) << size;
  }
  EXPECT_FALSE(DecodeLayout(bytes + '\0').ok());
}

TEST(WorkerProtocolTest, ALayoutThatBreaksAPromiseIsRefused) {
  const std::vector<std::function<void(ModuleLayout&)>> faults = {
      [](ModuleLayout& layout) { layout.build_id = "../x"; },
      [](ModuleLayout& layout) { layout.segments[0].address = {UINT64_MAX}; },
      [](ModuleLayout& layout) { layout.table.base = UINT64_MAX; },
      [](ModuleLayout& layout) { layout.table.rows[0].rule = 3; },
      [](ModuleLayout& layout) { layout.table.rows[1].address = 0; },
      [](ModuleLayout& layout) { layout.table.rows.pop_back(); },
      [](ModuleLayout& layout) { layout.table.rules[1].kind = 99; },
      [](ModuleLayout& layout) { layout.table.rules[1].fp.base = HL_REG_COUNT; },
      [](ModuleLayout& layout) { layout.table.rules[1].cfa.base = HL_REG_CFA; }};
  for (size_t i = 0; i < faults.size(); ++i) {
    ModuleLayout layout = SoundLayout();
    faults[i](layout);
    EXPECT_TRUE(absl::IsInternal(DecodeLayout(Encode(layout)).status())) << i;
  }
}

TEST(WorkerProtocolTest, NamesThatBreakAPromiseAreRefused) {
  const std::vector<LinkAddress> asked = {{0x10}};
  ASSERT_TRUE(DecodeNames(Encode(SoundNames()), asked).ok());
  const std::vector<std::function<void(Names&)>> faults = {
      [](Names& names) { names.strings[0] = "none"; },
      [](Names& names) { names.lines.clear(); },
      [](Names& names) { names.lines[1].file = 3; },
      [](Names& names) { names.lines[1].inlined_into = 1; },
      [](Names& names) { names.addresses[0].line = 3; },
      [](Names& names) { names.addresses[0].function_start = {0x11}; },
      [](Names& names) { names.addresses.clear(); },
      [](Names& names) {
        for (LineId i = 2; i <= kMaxReplyInlineDepth; ++i)
          names.lines.push_back({.inlined_into = i});
      }};
  for (size_t i = 0; i < faults.size(); ++i) {
    Names names = SoundNames();
    faults[i](names);
    EXPECT_TRUE(absl::IsInternal(DecodeNames(Encode(names), asked).status())) << i;
  }
}

TEST(WorkerProtocolTest, AnErrorArrivesAsOneHarmlessLine) {
  EXPECT_EQ(DecodeJitBatch(Encode(absl::NotFoundError("a\x1b"))).status(),
            absl::NotFoundError("a\\x1b"));
  EXPECT_TRUE(absl::IsInternal(DecodeJitBatch(Encode(absl::OkStatus())).status()));
  EXPECT_TRUE(absl::IsInternal(DecodeJitBatch(Encode(absl::CancelledError(""))).status()));
}

}  // namespace
}  // namespace hotline
