#include "lib/symbols/kernel_symbols.h"

#include <gmock/gmock.h>
#include <linux/bpf.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "lib/symbols/bpf_code.h"
#include "tests/unit/symbols/test_modules.h"

namespace hotline {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

constexpr uint64_t kText = 0xffffffff9a000000;
constexpr uint64_t kModules = 0xffffffffc0000000;

constexpr absl::string_view kCore =
    "0000000000000000 A fixed_percpu_data\n"
    "ffffffff9a000000 T _stext\n"
    "ffffffff9a000000 T startup_64\n"
    "ffffffff9a000100 T __pfx_vfs_read\n"
    "ffffffff9a000110 T vfs_read\n"
    "ffffffff9a000200 t copy_pte.isra.0.cold\n"
    "ffffffff9a000300 T __ia32_sys_getpid\n"
    "ffffffff9a000300 T __x64_sys_getpid\n"
    "ffffffff9a000400 T __sched_text_end\n"
    "ffffffff9a001000 T _etext\n"
    "ffffffff9b000000 T start_kernel\n";
constexpr absl::string_view kExt4 =
    "ffffffffc0002000 t ext4_last\t[ext4]\n"
    "ffffffffc0000000 t ext4_first\t[ext4]\n"
    "ffffffffc0009000 d ext4_table\t[ext4]\n";

std::string Text(KernelSymbols& symbols, uint64_t address) {
  const KernelName name = symbols.Resolve({RuntimeAddress{address}}).at(0);
  return absl::StrFormat("%s+%x %s", name.module, name.address.value, name.function);
}

class KernelSymbolsTest : public testing::Test {
 protected:
  KernelSymbolsTest() {
    folder_.Write("kallsyms", absl::StrCat(kCore, kExt4));
    folder_.Write("modules", "ext4 65536 1 - Live 0xffffffffc0000000\n");
    folder_.Write("sys/kernel/random/boot_id", "first\n");
  }

  std::string NameAfterRestart(uint64_t address) {
    KernelSymbols symbols(cache_, folder_.path());
    return Text(symbols, address);
  }
  std::string Name(uint64_t address) { return Text(symbols_, address); }

  const ScratchFolder folder_;
  const std::string cache_ = folder_.path() + "/cache";
  KernelSymbols symbols_{"", folder_.path()};
};

TEST_F(KernelSymbolsTest, NamesTheKernelsTextFromItsStart) {
  EXPECT_EQ(Name(kText), "[kernel]+0 startup_64");
  EXPECT_EQ(Name(kText + 0x1ff), "[kernel]+1ff vfs_read");
  EXPECT_EQ(Name(kText + 0x200), "[kernel]+200 copy_pte");
  EXPECT_EQ(Name(kText + 0x304), "[kernel]+304 __x64_sys_getpid");
  EXPECT_EQ(Name(kText + 0x404), "[kernel]+404 ");
  EXPECT_TRUE(symbols_.IsPermanent({kText}));
  EXPECT_FALSE(symbols_.IsPermanent({kModules}));
  EXPECT_EQ(symbols_.problem(), "");
}

TEST_F(KernelSymbolsTest, WhatIsNotCertainHasNeitherNameNorAddress) {
  for (const uint64_t address :
       {kText - 1, kText + 0x1000, kText + 0x1000010, kModules + 0x3000, kModules + 0x9008}) {
    EXPECT_EQ(Name(address), "[kernel]+0 ") << std::hex << address;
  }
}

TEST_F(KernelSymbolsTest, FollowsModulesAsTheyComeAndGo) {
  EXPECT_EQ(Name(kModules + 0x1fff), "[ext4]+1fff ext4_first");
  EXPECT_EQ(Name(kModules + 0x2010), "[ext4]+2010 ext4_last");
  folder_.Write("kallsyms", absl::StrCat(kCore, "ffffffffc0002000 t xfs_read\t[xfs]\n"));
  folder_.Write("modules", "xfs 8192 0 - Live 0xffffffffc0002000 (O)\n");
  EXPECT_EQ(Name(kModules + 0x2010), "[xfs]+10 xfs_read");
  EXPECT_EQ(Name(kModules + 0x1fff), "[kernel]+0 ");
}

TEST_F(KernelSymbolsTest, DoesNotReadAgainWhileOnlyUseCountsChange) {
  Name(kModules);
  folder_.Write("kallsyms", "");
  folder_.Write("modules", "ext4 65536 2 - Live 0xffffffffc0000000\n");
  EXPECT_EQ(Name(kModules), "[ext4]+0 ext4_first");
}

TEST_F(KernelSymbolsTest, TheCacheIsPrivateAndLastsOneBoot) {
  EXPECT_EQ(NameAfterRestart(kText + 0x110), "[kernel]+110 vfs_read");
  struct stat info{};
  ASSERT_EQ(stat((cache_ + "/kernel-names").c_str(), &info), 0);
  EXPECT_EQ(info.st_mode & 0777, 0600);
  EXPECT_EQ(NameAfterRestart(kModules), "[ext4]+0 ext4_first");
  folder_.Write("kallsyms", "");
  EXPECT_EQ(NameAfterRestart(kText + 0x110), "[kernel]+110 vfs_read");
  folder_.Write("sys/kernel/random/boot_id", "second\n");
  EXPECT_EQ(NameAfterRestart(kText + 0x110), "[kernel]+0 ");
}

TEST_F(KernelSymbolsTest, ATruncatedCacheIsReplaced) {
  NameAfterRestart(kText);
  std::filesystem::resize_file(cache_ + "/kernel-names", 100);
  EXPECT_EQ(NameAfterRestart(kText + 0x110), "[kernel]+110 vfs_read");
}

TEST_F(KernelSymbolsTest, SaysWhenAddressesAreHidden) {
  folder_.Write("kallsyms", "0000000000000000 T _stext\n0000000000000000 T _etext\n");
  EXPECT_EQ(Name(kText), "[kernel]+0 ");
  EXPECT_THAT(symbols_.problem(), HasSubstr("kptr_restrict"));
}

int Bpf(bpf_cmd command, const std::function<void(bpf_attr&)>& fill) {
  bpf_attr attributes;
  std::memset(&attributes, 0, sizeof attributes);
  fill(attributes);
  return static_cast<int>(syscall(SYS_bpf, command, &attributes, sizeof attributes));
}

TEST(RunningKernelTest, NamesABpfProgramThatIsLoadedLater) {
  KernelSymbols symbols("");
  Text(symbols, UINT64_MAX);
  const std::array<bpf_insn, 2> code = {{{BPF_ALU64 | BPF_MOV | BPF_K}, {BPF_JMP | BPF_EXIT}}};
  const Fd program(Bpf(BPF_PROG_LOAD, [&](bpf_attr& load) {
    load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    load.insn_cnt = code.size();
    load.insns = reinterpret_cast<uintptr_t>(code.data());
    load.license = reinterpret_cast<uintptr_t>("MIT");
    std::strcpy(load.prog_name, "hotline_test");
  }));
  bpf_prog_info info{};
  Bpf(BPF_OBJ_GET_INFO_BY_FD, [&](bpf_attr& query) {
    query.info = {static_cast<uint32_t>(program.get()), sizeof info,
                  reinterpret_cast<uintptr_t>(&info)};
  });
  const std::vector<AddressRange> bounds = BpfFunctionBounds({info.id});
  if (bounds.empty() || ReadFile("/proc/sys/net/core/bpf_jit_kallsyms").value_or("") == "0\n") {
    GTEST_SKIP() << "this needs root, and a kernel that lists compiled BPF programs";
  }
  EXPECT_THAT(Text(symbols, bounds[0].start + 1),
              testing::MatchesRegex(R"(\[bpf\]\+1 bpf_prog_[0-9a-f]+_hotline_test)"));
  EXPECT_THAT(Text(symbols, bounds[0].end), testing::Not(EndsWith("hotline_test")));
}

}  // namespace
}  // namespace hotline
