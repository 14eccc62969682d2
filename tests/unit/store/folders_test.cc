#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "lib/model/time_range.h"
#include "lib/store/data_folder.h"
#include "lib/store/folder_sink.h"
#include "lib/store/recording.h"

namespace hotline {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

// Each test runs in an empty folder.
class Folders : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(scratch_.data()), nullptr);
    fs::current_path(scratch_);
  }
  void TearDown() override {
    fs::current_path(home_);
    fs::remove_all(scratch_);
  }

  std::string home_ = fs::current_path();
  std::string scratch_ = testing::TempDir() + "store.XXXXXX";
};

TEST_F(Folders, ASinkAppendsToPrivateFiles) {
  const auto sink = FolderSink::Create("data").value();
  ASSERT_TRUE(sink->Append("hour/file", "one ").ok());
  ASSERT_TRUE(sink->Append("hour/file", "two").ok());
  EXPECT_EQ(ReadFile("data/hour/file").value(), "one two");
  EXPECT_EQ(fs::status("data").permissions(), fs::perms(0700));
  EXPECT_EQ(fs::status("data/hour").permissions(), fs::perms(0700));
  EXPECT_EQ(fs::status("data/hour/file").permissions(), fs::perms(0600));
}

TEST_F(Folders, ASinkStaysInItsFolder) {
  const auto sink = FolderSink::Create("data").value();
  for (const std::string& name : {std::string(), std::string("../out"), scratch_ + "/out"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(sink->Append(name, "x"))) << name;
  }
  fs::create_directory_symlink("..", "data/up");
  EXPECT_FALSE(sink->Append("up/out", "x").ok());
  EXPECT_FALSE(fs::exists("out"));
}

class SmallDisk : public Folders {
 protected:
  void SetUp() override {
    Folders::SetUp();
    fs::create_directory("disk");
    if (unshare(CLONE_NEWNS) != 0 || mount("", "/", "", MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("tmpfs", "disk", "tmpfs", 0, "size=256k") != 0) {
      GTEST_SKIP() << "mounting a small tmpfs needs CAP_SYS_ADMIN";
    }
    std::ofstream("disk/ballast") << std::string(192 * kKiB, 'x');
  }
  void TearDown() override {
    umount2("disk", MNT_DETACH);
    Folders::TearDown();
  }

  const std::string too_much_ = std::string(100 * kKiB, 'b');
};

TEST_F(SmallDisk, ChunksWaitInOrderUntilThereIsRoom) {
  const auto sink = FolderSink::Create("disk").value();
  ASSERT_TRUE(sink->Append("file", "a").ok());
  const absl::Status full = sink->Append("file", too_much_);
  EXPECT_TRUE(absl::IsResourceExhausted(full));
  EXPECT_THAT(full.ToString(), HasSubstr("disk/file: No space left on device; free some space"));
  EXPECT_TRUE(absl::IsResourceExhausted(sink->Append("file", "c")));
  EXPECT_EQ(ReadFile("disk/file").value(), "a");
  EXPECT_FALSE(sink->Retry().ok());

  fs::remove("disk/ballast");
  EXPECT_TRUE(sink->Retry().ok());
  EXPECT_EQ(sink->pending_bytes(), 0);
  EXPECT_EQ(ReadFile("disk/file").value(), absl::StrCat("a", too_much_, "c"));
}

TEST_F(SmallDisk, AFileThatLostAChunkGetsNoLaterOne) {
  const auto sink = FolderSink::Create("disk", 150 * kKiB).value();
  EXPECT_TRUE(absl::IsResourceExhausted(sink->Append("file", too_much_)));
  EXPECT_TRUE(absl::IsDataLoss(sink->Append("file", too_much_)));

  fs::remove("disk/ballast");
  EXPECT_TRUE(absl::IsDataLoss(sink->Append("file", "late")));
  EXPECT_TRUE(sink->Append("new", "fresh").ok());
  EXPECT_EQ(ReadFile("disk/file").value(), too_much_);
}

TEST_F(SmallDisk, TheEarlierDescriptionStays) {
  ASSERT_TRUE(WriteDescription("disk", {.host = "first"}).ok());
  EXPECT_FALSE(WriteDescription("disk", {.notes = {too_much_}}).ok());
  EXPECT_EQ(ReadDescription("disk").value().host, "first");
}

TEST_F(Folders, ADescriptionRoundTrips) {
  EXPECT_TRUE(absl::IsNotFound(ReadDescription(".").status()));
  const RecordingDescription description{
      {"echo", "\"é\"\n"}, {"cpu-clock"}, "host", "6.1", 1798862400000000001, 2, "fp", {"note"}};
  ASSERT_TRUE(WriteDescription(".", description).ok());
  EXPECT_EQ(ReadDescription(".").value(), description);
  EXPECT_TRUE(WriteDescription(".", {.command = {"\xff"}}).ok());
  std::ofstream("recording.json") << "{\"host\": 1}";
  EXPECT_TRUE(absl::IsDataLoss(ReadDescription(".").status()));
}

TEST_F(Folders, NoRecordingIsOverwritten) {
  for (const char* host : {"first", "second", "third"}) {
    ASSERT_TRUE(WriteDescription(CreateRecordingFolder("").value(), {.host = host}).ok());
  }
  EXPECT_EQ(ReadDescription("hotline.data.1").value().host, "first");
  EXPECT_EQ(ReadDescription("hotline.data.2").value().host, "second");
  EXPECT_EQ(ReadDescription("hotline.data").value().host, "third");
  EXPECT_TRUE(absl::IsAlreadyExists(CreateRecordingFolder("hotline.data").status()));
  fs::create_directory("empty");
  EXPECT_EQ(CreateRecordingFolder("empty").value(), "empty");
}

// Stretches of about 100 KiB, one a day.
class History : public Folders {
 protected:
  static constexpr int64_t kStart = 20000 * kDay;

  void SetUp() override {
    Folders::SetUp();
    const auto sink = FolderSink::Create(".").value();
    for (int day = 0; day < 4; ++day) {
      prefixes_.push_back(NewStretchPrefix(kStart + (day * kDay)));
      ASSERT_TRUE(sink->Append(prefixes_.back() + "a.hotline", std::string(100 * kKiB, 'x')).ok());
    }
    ASSERT_TRUE(sink->Append("foreign/b.hotline", "x").ok());
  }

  std::vector<int> Days(TimeRange window = kAllTime) const {
    std::vector<int> days;
    const auto paths = ListProfileFiles(".", window.first_ns, window.last_ns).value();
    for (const std::string& path : paths) {
      const std::string prefix = fs::path(path).parent_path().filename().string() + "/";
      days.push_back(std::ranges::find(prefixes_, prefix) - prefixes_.begin());
    }
    return days;
  }

  std::vector<std::string> prefixes_;
};

TEST_F(History, AWindowListsOnlyItsStretches) {
  EXPECT_THAT(Days(), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(Days({kStart + kDay + (59 * kMinute), kStart + (2 * kDay)}), ElementsAre(1, 2));
  EXPECT_THAT(Days({kStart + (2 * kHour), kStart + (3 * kHour)}), ElementsAre());
  EXPECT_NE(NewStretchPrefix(kStart), NewStretchPrefix(kStart));
}

TEST_F(History, TheOldestGoFirstAndTheCurrentNever) {
  const int64_t now = kStart + (3 * kDay);
  ASSERT_TRUE(EnforceRetention(".", {kGiB, 60 * kHour}, now, prefixes_[3]).ok());
  EXPECT_THAT(Days(), ElementsAre(1, 2, 3));
  EXPECT_LE(EnforceRetention(".", {250 * kKiB, 9 * kDay}, now, prefixes_[3]).value(), 250 * kKiB);
  EXPECT_THAT(Days(), ElementsAre(2, 3));
  ASSERT_TRUE(EnforceRetention(".", {1, 1}, now + kDay, prefixes_[2]).ok());
  EXPECT_THAT(Days(), ElementsAre(2));
  EXPECT_TRUE(fs::exists("foreign/b.hotline"));
}

}  // namespace
}  // namespace hotline
