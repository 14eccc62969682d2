#include "lib/symbols/name_cache.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include "absl/strings/str_cat.h"
#include "lib/symbols/cache_file.h"

namespace hotline {
namespace {

class NameCacheTest : public testing::Test {
 protected:
  // Each address is "inner ADDRESS", inlined into "outer".
  static void Append(NameCache& cache, uint64_t address) {
    cache.Append({{address}}, {.strings = {"", "outer", absl::StrCat("inner ", address)},
                               .lines = {{}, {1, 0, 10, 0}, {2, 0, 20, 1}},
                               .addresses = {{2}}});
  }

  NameCache Open(absl::string_view sources = "a") const { return {file_.Duplicate(), sources}; }

  // Which of the addresses 1 to 9 the file knows. Their names must be right.
  std::string Known(absl::string_view sources = "a") const {
    NameTable table;
    Open(sources).LoadInto(table);
    std::string known;
    for (uint64_t address = 1; address <= 9; ++address) {
      if (!table.Unknown({{address}}).empty()) continue;
      absl::StrAppend(&known, address);
      const Names names = table.Extract({{address}});
      const SourceLine& inner = names.lines[names.addresses[0].line];
      EXPECT_EQ(names.strings[inner.function], absl::StrCat("inner ", address));
      EXPECT_EQ(names.strings[names.lines[inner.inlined_into].function], "outer");
      EXPECT_EQ(inner.line, 20U);
    }
    return known;
  }

  off_t Size() const { return lseek(file_.get(), 0, SEEK_END); }

  Fd file_{memfd_create("cache", 0)};
};

TEST_F(NameCacheTest, WritersKeepEachOthersBlocks) {
  NameCache one = Open();
  NameCache other = Open();
  Append(one, 1);
  Append(other, 2);
  Append(one, 3);
  EXPECT_EQ(Known(), "123");
}

TEST_F(NameCacheTest, NamesFromOtherFilesAreIgnoredAndReplaced) {
  NameCache before = Open("a");
  Append(before, 1);
  EXPECT_EQ(Known("b"), "");
  NameCache after = Open("b");
  Append(after, 2);
  EXPECT_EQ(Known("b"), "2");
  EXPECT_EQ(Known("a"), "");
}

TEST_F(NameCacheTest, ATornTailCostsOnlyItself) {
  NameCache cache = Open();
  Append(cache, 1);
  const off_t whole = Size();
  Append(cache, 2);
  for (off_t size = Size() - 1; size > whole; --size) {
    ASSERT_EQ(ftruncate(file_.get(), size), 0);
    ASSERT_EQ(Known(), "1");
  }
  Append(cache, 3);
  EXPECT_EQ(Known(), "13");
}

TEST_F(NameCacheTest, NoChangedByteGoesUnnoticed) {
  NameCache cache = Open();
  Append(cache, 1);
  std::mt19937 random(1);
  for (off_t offset = 0; offset < Size(); ++offset) {
    char byte = 0;
    ASSERT_EQ(pread(file_.get(), &byte, 1, offset), 1);
    const char changed = static_cast<char>(byte ^ (1 + (random() % 255)));
    ASSERT_EQ(pwrite(file_.get(), &changed, 1, offset), 1);
    EXPECT_EQ(Known(), "") << offset;
    ASSERT_EQ(pwrite(file_.get(), &byte, 1, offset), 1);
  }
  EXPECT_EQ(Known(), "1");
}

class CacheFileTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  Fd Module(int number) const {
    return *hotline::Open(absl::StrCat(folder_, "/", number), O_RDWR | O_CREAT, 0600);
  }
  std::string Content(const Fd& module, uid_t owner) const {
    return *ReadToEnd(OpenNameCache(folder_, module.get(), owner).get());
  }

  std::string folder_ = testing::TempDir() + "cacheXXXXXX";
};

TEST_F(CacheFileTest, BelongsToOneOwnerAndOneStateOfOneFile) {
  const Fd module = Module(1);
  ASSERT_TRUE(WriteAll(OpenNameCache(folder_, module.get(), 1000).get(), "names").ok());
  EXPECT_EQ(Content(module, 1000), "names");
  EXPECT_EQ(Content(module, 1001), "");
  EXPECT_EQ(Content(Module(2), 1000), "");
  ASSERT_TRUE(WriteAll(module.get(), "more code").ok());
  EXPECT_EQ(Content(module, 1000), "");
}

TEST_F(CacheFileTest, TheFolderStaysWithinItsLimit) {
  constexpr int64_t kLimit = 4 * kMiB;
  for (int i = 0; i < 20; ++i) {
    ASSERT_EQ(ftruncate(OpenNameCache(folder_, Module(i).get(), 0, kLimit).get(), kMiB), 0);
  }
  int64_t total = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder_ + "/names")) {
    total += static_cast<int64_t>(entry.file_size());
  }
  EXPECT_EQ(total, kLimit);
}

TEST_F(CacheFileTest, AnUnusableFolderGivesNoCache) {
  EXPECT_FALSE(OpenNameCache("", Module(1).get(), 0).valid());
  EXPECT_FALSE(OpenNameCache(folder_ + "/1", Module(1).get(), 0).valid());
}

}  // namespace
}  // namespace hotline
