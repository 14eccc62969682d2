#include "lib/symbols/worker_files.h"

#include <gmock/gmock.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "tests/unit/symbols/test_modules.h"

namespace hotline {
namespace {

class WorkerFilesTest : public testing::Test {
 protected:
  WorkerFilesTest() {
    for (const char* name : {"debug/a", "debugger/b", "root/c", "root/private", "outside"}) {
      folder_.Write(name, "\177ELF");
    }
    folder_.Write("debug/text", "hello");
    folder_.Make("", "chmod 755 root && chmod 644 root/c && chmod 640 root/private");
    source_.root = Open(folder_.path() + "/root", O_PATH).value();
  }

  bool OnHost(const std::string& name) const {
    return OpenForWorker({folder_.path() + name, PathRoot::kHost}, source_,
                         {folder_.path() + "/debug"})
        .valid();
  }
  bool InRoot(const std::string& path) const {
    return OpenForWorker({path, PathRoot::kProcess}, source_, {}).valid();
  }

  const ScratchFolder folder_;
  ModuleSource source_{.uid = geteuid(), .gid = getegid()};
};

TEST_F(WorkerFilesTest, OnTheHostOnlyElfFilesInDebugDirectoriesOpen) {
  EXPECT_TRUE(OnHost("/debug/a"));
  EXPECT_FALSE(OnHost("/debug/text"));
  EXPECT_FALSE(OnHost("/debugger/b"));
  EXPECT_FALSE(OnHost("/debug/../outside"));
  EXPECT_FALSE(OnHost(std::string("/debug/a\0x", 10)));
}

TEST_F(WorkerFilesTest, NothingLeadsOutOfTheProcesssRoot) {
  std::filesystem::create_symlink(folder_.path() + "/outside", folder_.path() + "/root/link");
  ASSERT_EQ(mkfifo((folder_.path() + "/root/pipe").c_str(), 0666), 0);
  EXPECT_TRUE(InRoot("/c"));
  EXPECT_FALSE(InRoot("/../outside"));
  EXPECT_FALSE(InRoot("/link"));
  EXPECT_FALSE(InRoot("/pipe"));
}

TEST_F(WorkerFilesTest, APathThatTheModuleChoseOpensWithTheRightsOfItsProcess) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can act for another user";
  source_.uid = source_.gid = 4001;
  EXPECT_TRUE(InRoot("/c"));
  EXPECT_FALSE(InRoot("/private"));
  // Our own rights are as they were.
  EXPECT_TRUE(Open(folder_.path() + "/root/private").ok());
  EXPECT_EQ(prctl(PR_GET_DUMPABLE), 1);
}

}  // namespace
}  // namespace hotline
