#include "lib/symbols/module_layout.h"

#include <elf.h>
#include <gmock/gmock.h>

#include <random>

#include "lib/symbols/bytes.h"
#include "lib/symbols/elf_program.h"
#include "lib/symbols/stack_effect.h"
#include "tests/unit/symbols/test_modules.h"
#include "tests/unit/unwind/rule_text.h"

namespace hotline {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Ne;
using testing::StartsWith;

constexpr absl::string_view kProgram = R"(
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) int Work(int n) {
  char text[100];
  return snprintf(text, sizeof text, "%d", n) + puts(text);
}
int main(int count) {
  Work(count);
  exit(0);
})";

class Module {
 public:
  explicit Module(std::unique_ptr<ElfImage> image)
      : image_(std::move(image)), table_(DescribeModule(*image_).table) {}
  explicit Module(const std::string& path) : Module(OpenImage(path)) {}

  const ElfImage& image() const { return *image_; }
  const UnwindTable& table() const { return table_; }

  // The rule of each instruction, padding aside.
  std::vector<std::string> Rules(AddressRange range) const {
    std::vector<std::string> rules;
    for (uint64_t at = range.start; at < range.end;) {
      const Section rest = AsSection(image_->BytesFrom({at}), at);
      if (PaddingSize(rest) == 0) rules.push_back(RuleText(table_, at));
      at += PaddingSize(rest) > 0 ? PaddingSize(rest) : DecodeEffect(rest, {}).value().size;
    }
    return rules;
  }

  std::vector<std::string> SectionRules(absl::string_view name) const {
    const ElfSection* section = image_->FindSection(name);
    if (section == nullptr) return {};
    return Rules({section->address.value, section->address.value + section->size});
  }

  std::vector<std::string> AllRules() const {
    std::vector<std::string> rules;
    for (const Section& code : ReadElfProgram(*image_).code) {
      std::ranges::move(Rules({code.address, code.end()}), std::back_inserter(rules));
    }
    return rules;
  }

  int RowsOfKind(hl_rule_kind kind) const {
    return std::ranges::count(table_.rows, kind,
                              [&](const hl_row& row) { return table_.rules[row.rule].kind; });
  }

 private:
  std::unique_ptr<ElfImage> image_;
  UnwindTable table_;
};

class ModuleLayoutTest : public testing::Test {
 protected:
  std::string Compile(absl::string_view flags, absl::string_view source = kProgram) {
    folder_.Write("program.c", source);
    const std::string name = absl::StrCat("program", ++count_);
    return folder_.Make(name, absl::StrCat("gcc -w -O2 program.c -o ", name, " ", flags));
  }

  ScratchFolder folder_;
  int count_ = 0;
};

TEST_F(ModuleLayoutTest, EveryInstructionOfASmallProgramHasARule) {
  for (const char* flags :
       {"", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold", "-fno-asynchronous-unwind-tables -s",
        "-fno-asynchronous-unwind-tables -s -no-pie", "-fno-asynchronous-unwind-tables -O0",
        "-fcf-protection -fuse-ld=lld -Wl,-z,force-ibt 2>/dev/null"}) {
    const Module module(Compile(flags));
    EXPECT_THAT(module.AllRules(), Each(Ne("unknown"))) << flags;
    EXPECT_EQ(RuleText(module.table(), module.image().entry().value), "root") << flags;
  }
}

TEST_F(ModuleLayoutTest, FollowsThePushesOfAPltWithoutAnEntry) {
  std::vector<std::string> rules = Module(Compile("-fuse-ld=lld")).SectionRules(".plt");
  rules.resize(5);
  EXPECT_THAT(rules, ElementsAre("sp+16", "sp+24", "sp+8", "sp+8", "sp+16"));
  rules = Module(Compile("-fuse-ld=mold")).SectionRules(".plt");
  rules.resize(5);
  EXPECT_THAT(rules, ElementsAre("sp+8", "sp+8", "sp+16", "sp+24", "sp+8"));
}

TEST_F(ModuleLayoutTest, ReadsDebugFrameAlone) {
  // The stack pointer's detour through another register is beyond inference.
  const Module module(Compile("-g -gz", R"(
    asm(".cfi_sections .debug_frame\n Detour: .cfi_startproc\n mov %rsp, %rdx\n"
        ".cfi_def_cfa_register %rdx\n and $-64, %rsp\n mov %rdx, %rsp\n ret\n .cfi_endproc");
    int main() {})"));
  EXPECT_EQ(RuleText(module.table(), SymbolAddress(module.image(), "Detour") + 3), "dx+8");
}

TEST_F(ModuleLayoutTest, AStaticProgramNeedsNoHeaderForItsFrames) {
  const Module module(Compile("-static -Wl,--no-eh-frame-hdr"));
  ASSERT_FALSE(module.image().eh_frame_header().has_value());
  EXPECT_GT(module.table().rows.size(), 1000);
  EXPECT_EQ(RuleText(module.table(), SymbolAddress(module.image(), "Work")), "sp+8");
}

TEST_F(ModuleLayoutTest, SectionHeadersAreNotNeeded) {
  const Module whole(SystemLibrary("libz.so.1"));
  std::string bytes(whole.image().bytes());
  std::fill_n(&bytes[offsetof(Elf64_Ehdr, e_shoff)], sizeof(Elf64_Off), 0);
  std::fill_n(&bytes[offsetof(Elf64_Ehdr, e_shnum)], 2 * sizeof(Elf64_Half), 0);
  const Module bare(ElfImage::FromBytes(bytes).value());
  ASSERT_THAT(bare.image().sections(), IsEmpty());
  EXPECT_EQ(bare.AllRules(), whole.AllRules());
}

TEST_F(ModuleLayoutTest, KnowsTheSpecialCodeOfGlibc) {
  const Module libc(SystemLibrary("libc.so.6"));
  EXPECT_EQ(libc.RowsOfKind(HL_RULE_SIGNAL), 1);
  EXPECT_EQ(libc.RowsOfKind(HL_RULE_CLONE), 2);
  const uint64_t vfork = SymbolAddress(libc.image(), "vfork");
  EXPECT_THAT(libc.Rules({vfork, vfork + 16}), Contains("sp+0 pc=di+0"));

  const Module loader(SystemLibrary("ld-linux-x86-64.so.2"));
  const uint64_t entry = loader.image().entry().value;
  EXPECT_THAT(loader.Rules({entry, entry + 48}), Each("root"));
  EXPECT_EQ(loader.RowsOfKind(HL_RULE_ROOT), 1);
}

TEST_F(ModuleLayoutTest, KnowsSystemCallsWrittenAsInMusl) {
  const Module module(Compile("", R"(
    asm("nop\n Restore: mov $15, %rax\n syscall\n .p2align 4\n"
        "Clone: syscall\n test %eax, %eax\n jnz 1f\n xor %ebp, %ebp\n pop %rdi\n call *%r9\n hlt\n"
        "1: ret");
    int main() {})"));
  const uint64_t clone = SymbolAddress(module.image(), "Clone");
  EXPECT_EQ(RuleText(module.table(), SymbolAddress(module.image(), "Restore") - 1), "signal");
  EXPECT_THAT(module.Rules({clone + 2, clone + 14}),
              ElementsAre("clone sp+8", "clone sp+8", "root", "root", "root", "root", "sp+8"));
}

TEST_F(ModuleLayoutTest, ALibrarysEntryAddressIsNoRoot) {
  const Module module(Compile("-shared -nostdlib -fno-asynchronous-unwind-tables -Wl,-e,One",
                              "int One() { return 1; }"));
  EXPECT_EQ(RuleText(module.table(), module.image().entry().value), "sp+8");
}

TEST_F(ModuleLayoutTest, PresumesFramePointersInALargeGapThatKeepsThem) {
  const Module module(Compile("", R"(
    asm("Builtins: .rept 20000\n push %rbp\n mov %rsp, %rbp\n pop %rbp\n ret\n xchg %rax, %rsp\n"
        ".endr\n");
    int main() {})"));
  const uint64_t start = SymbolAddress(module.image(), "Builtins") + 80;
  const std::vector<std::string> rules = module.Rules({start, start + 8});
  EXPECT_THAT(rules, ElementsAre("sp+8", StartsWith("sp+16"), testing::HasSubstr("fp+16"), "sp+8",
                                 StartsWith("presumed fp+16")));
}

TEST_F(ModuleLayoutTest, A32BitFileGetsSegmentsAndNoRules) {
  const std::unique_ptr<ElfImage> image =
      OpenImage(Compile("-m32 -nostdlib -static", "void _start() { for (;;); }"));
  const ModuleLayout layout = DescribeModule(*image);
  EXPECT_EQ(layout.segments.size(), 1);
  EXPECT_THAT(layout.table.rows, IsEmpty());
}

TEST_F(ModuleLayoutTest, ATruncatedOrDamagedFileGivesAnErrorOrAWellFormedTable) {
  const std::string whole = ReadFile(Compile("-Wl,-z,noseparate-code")).value();
  std::mt19937 random(1);
  int tables = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string bytes = whole;
    for (int i = 0; i < 20; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    if (round % 2 == 0) bytes.resize(random() % bytes.size());
    const auto image = ElfImage::FromBytes(bytes);
    if (!image.ok()) continue;
    const UnwindTable table = DescribeModule(**image).table;
    ASSERT_TRUE(IsWellFormed(table)) << round;
    tables += table.rows.empty() ? 0 : 1;
  }
  EXPECT_GT(tables, 400);
}

}  // namespace
}  // namespace hotline
