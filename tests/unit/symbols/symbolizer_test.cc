#include "lib/symbols/symbolizer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "lib/symbols/elf_image.h"
#include "lib/symbols/late_names.h"

namespace hotline {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

Fd FileWith(absl::string_view bytes) {
  Fd file(memfd_create("module", 0));
  EXPECT_TRUE(WriteAll(file.get(), bytes).ok());
  return file;
}

Fd NoFiles(const std::string&, PathRoot) { return {}; }

// "function:line function:line ... start", for each address.
std::vector<std::string> Spell(const Names& names) {
  std::vector<std::string> chains;
  for (const AddressName& name : names.addresses) {
    std::string& chain = chains.emplace_back();
    for (LineId id = name.line; id != 0; id = names.lines.at(id).inlined_into) {
      const SourceLine& line = names.lines.at(id);
      EXPECT_LT(line.inlined_into, id);
      absl::StrAppend(&chain, names.strings.at(line.function), ":", line.line, " ");
    }
    absl::StrAppend(&chain, name.function_start.value);
  }
  return chains;
}

class SymbolizerTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(image_->FindSection(".debug_info")->compression, ElfSection::Compression::kNone);
    const ElfSection& text = *image_->FindSection(".text");
    for (uint64_t i = 0; i < text.size; ++i) addresses_.push_back(text.address + i);
    expected_ = Spell(Open(FileWith(bytes_))->Lookup(addresses_));
    ASSERT_THAT(expected_, Contains(HasSubstr("::Say:8 sample::SayAll:13 ")));
  }

  static std::unique_ptr<Symbolizer> Open(const Fd& file, Fd cache = {},
                                          FileOpener opener = NoFiles) {
    return *Symbolizer::Open(file.get(), "/opt/sample.so", {.debug_dirs = {"/debug"}},
                             std::move(cache), std::move(opener));
  }

  // As if it had no DWARF.
  std::string Stripped() const {
    std::string bytes = bytes_;
    return bytes.replace(bytes.rfind(".debug_info"), 6, ".other");
  }

  std::string DebugFilePath() const {
    const std::string& id = image_->build_id();
    return absl::StrCat("/debug/.build-id/", id.substr(0, 2), "/", id.substr(2), ".debug");
  }

  const std::string bytes_ = *ReadFile(NAMED_LIBRARY);
  const std::unique_ptr<ElfImage> image_ = *ElfImage::FromBytes(bytes_);
  std::vector<LinkAddress> addresses_;
  std::vector<std::string> expected_;
};

TEST_F(SymbolizerTest, AnswersDoNotDependOnBatchesOrOnTheCache) {
  const Fd file = FileWith(bytes_);
  const Fd cache = FileWith("");
  std::mt19937 random(1);
  for (int round = 0; round < 10; ++round) {
    const std::unique_ptr<Symbolizer> symbolizer = Open(file, round < 5 ? Fd() : cache.Duplicate());
    for (int batch = 0; batch < 30; ++batch) {
      std::vector<LinkAddress> addresses;
      std::vector<std::string> expected;
      for (size_t count = random() % 20; count > 0; --count) {
        const size_t index = random() % addresses_.size();
        addresses.push_back(addresses_[index]);
        expected.push_back(expected_[index]);
      }
      ASSERT_EQ(Spell(symbolizer->Lookup(addresses)), expected);
    }
  }
  EXPECT_GT(lseek(cache.get(), 0, SEEK_END), 0);
}

TEST_F(SymbolizerTest, AFileThatWasRewrittenGetsNoNames) {
  const Fd file = FileWith(bytes_);
  const std::unique_ptr<Symbolizer> symbolizer = Open(file);
  symbolizer->Lookup({addresses_[0]});
  ASSERT_EQ(ftruncate(file.get(), 100), 0);
  const Names names = symbolizer->Lookup(addresses_);
  EXPECT_EQ(Spell(names), std::vector<std::string>(addresses_.size(), "0"));
  EXPECT_THAT(names.problem, HasSubstr("rewritten"));
}

TEST_F(SymbolizerTest, TheDebugFileComesThroughTheOpener) {
  const auto opener = [&](const std::string& path, PathRoot root) {
    return root == PathRoot::kHost && path == DebugFilePath() ? FileWith(bytes_) : Fd();
  };
  const Names names = Open(FileWith(Stripped()), {}, opener)->Lookup(addresses_);
  EXPECT_EQ(Spell(names), expected_);
  EXPECT_THAT(names.problem, IsEmpty());
}

TEST_F(SymbolizerTest, AModulesPathCannotLeadOutOfTheHostsDebugFolders) {
  int asked = 0;
  const auto opener = [&](const std::string& path, PathRoot root) {
    EXPECT_FALSE(root == PathRoot::kHost && absl::StrContains(path + "/", "/../")) << path;
    ++asked;
    return Fd();
  };
  (*Symbolizer::Open(FileWith(Stripped()).get(), "/../..", {.debug_dirs = {"/debug"}}, {}, opener))
      ->Lookup(addresses_);
  EXPECT_GT(asked, 0);
}

TEST_F(SymbolizerTest, DamagedFilesGiveWellFormedAnswers) {
  std::mt19937 random(1);
  int opened = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string bytes = bytes_;
    // Section 0 is empty, and stands for the headers at the end of the file.
    const ElfSection& section = image_->sections()[random() % image_->sections().size()];
    const absl::string_view part =
        section.stored.empty() ? image_->bytes().substr(bytes.size() - 2048) : section.stored;
    for (int i = 0; i <= round % 16; ++i) {
      bytes[part.data() - image_->bytes().data() + (random() % part.size())] =
          static_cast<char>(random());
    }
    if (round % 50 == 0) bytes.resize(random() % bytes.size());
    const auto symbolizer = Symbolizer::Open(FileWith(bytes).get(), "sample.so", {}, {}, NoFiles);
    if (!symbolizer.ok()) continue;
    ++opened;
    ASSERT_EQ(Spell((*symbolizer)->Lookup(addresses_)).size(), addresses_.size());
  }
  EXPECT_GT(opened, 900);
}

class LateNamesTest : public SymbolizerTest {
 protected:
  FrameId AddFrame(const std::string& build_id, absl::string_view problem, LineId line = 0) {
    const auto chain = std::ranges::find_if(
        expected_, [](const std::string& text) { return absl::StrContains(text, "::Say:8 "); });
    StringTable& strings = dictionary_.strings;
    const ModuleId module =
        dictionary_.modules.Append({ModuleKind::kFile, strings.Intern("/opt/sample.so"),
                                    strings.Intern(build_id), strings.Intern(problem)});
    return dictionary_.frames.Append({module, line, addresses_[chain - expected_.begin()], {16}});
  }

  void Fill() {
    FillMissingNames(dictionary_, {.debug_dirs = {"/debug"}}, [&](const std::string& path, auto) {
      ++opens_;
      return absl::StartsWith(path, "/debug/.build-id/") ? FileWith(bytes_) : Fd();
    });
  }

  Dictionary dictionary_;
  int opens_ = 0;
};

TEST_F(LateNamesTest, NamesTheFramesOfTheSameBuildOnly) {
  const FrameId same = AddFrame(image_->build_id(), "stripped");
  const FrameId other = AddFrame("0123456789", "stripped");
  Fill();
  const Frame& frame = dictionary_.frames[same];
  LineId outermost = frame.line;
  while (dictionary_.lines[outermost].inlined_into != 0) {
    outermost = dictionary_.lines[outermost].inlined_into;
  }
  EXPECT_EQ(dictionary_.FunctionName(frame, outermost), "sample::SayAll");
  EXPECT_EQ(dictionary_.lines[outermost].line, 13U);
  EXPECT_EQ(frame.function_start.value, 0U);
  EXPECT_EQ(dictionary_.modules[frame.module].problem, 0U);
  EXPECT_EQ(dictionary_.FunctionName(dictionary_.frames[other], dictionary_.frames[other].line),
            "sample.so+0x10");
}

TEST_F(LateNamesTest, OpensNothingForAModuleThatHasItsLines) {
  const StringId text = dictionary_.strings.Intern("text");
  AddFrame(image_->build_id(), "", dictionary_.lines.Intern({text, text, 1}));
  Fill();
  EXPECT_EQ(opens_, 0);
}

}  // namespace
}  // namespace hotline
