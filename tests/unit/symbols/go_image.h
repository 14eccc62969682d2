// A tiny program in the format of Go 1.20 and later, which Debian 12's Go does not write.
#pragma once

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string>

namespace hotline {

inline constexpr uint64_t kGoImageText = 0x400100;

// Without section headers. Its one function, main.outer, has 32 bytes, and a frame of 24 bytes from
// byte 4 to byte 28. Bytes 16 to 24 are line 7 of main.inner, inlined by line 21 at byte 8.
inline std::string MakeGoImage() {
  constexpr uint64_t kBase = 0x400000;
  constexpr uint64_t kTable = 0x120;
  constexpr uint64_t kInlineTree = 0x260;
  constexpr uint64_t kModuleData = 0x280;
  std::string image(0x400, '\0');
  const auto put = [&]<typename T>(uint64_t offset, std::initializer_list<T> values) {
    std::memcpy(&image[offset], values.begin(), values.size() * sizeof(T));
  };
  using Words = std::initializer_list<uint64_t>;
  using Numbers = std::initializer_list<uint32_t>;
  using Bytes = std::initializer_list<uint8_t>;

  put(0, {Elf64_Ehdr{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                     .e_type = ET_EXEC,
                     .e_machine = EM_X86_64,
                     .e_version = EV_CURRENT,
                     .e_phoff = sizeof(Elf64_Ehdr),
                     .e_phentsize = sizeof(Elf64_Phdr),
                     .e_phnum = 1}});
  put(sizeof(Elf64_Ehdr),
      {Elf64_Phdr{PT_LOAD, PF_R | PF_W | PF_X, 0, kBase, kBase, image.size(), image.size()}});

  put(kTable, Words{0x08010000fffffff1, 1, 2, 0, 0x50, 0x70, 0x78, 0x90, 0xc0});
  image.replace(kTable + 0x50, 21, std::string("main.outer\0main.inner", 21));
  put(kTable + 0x70, Numbers{0, 9});
  image.replace(kTable + 0x78, 17, std::string("outer.go\0inner.go", 17));
  // Pairs of a change of value, zigzag encoded and starting from -1, and a number of bytes.
  put(kTable + 0x91, Bytes{2, 4, 48, 24, 47, 4, 0});        // Frame sizes.
  put(kTable + 0x98, Bytes{2, 16, 2, 8, 1, 8, 0});          // Files.
  put(kTable + 0xa0, Bytes{42, 8, 2, 8, 27, 8, 30, 8, 0});  // Lines.
  put(kTable + 0xb0, Bytes{0, 16, 2, 8, 1, 8, 0});          // Inlined calls.
  put(kTable + 0xc0, Numbers{0, 16, 32, 0});
  put(kTable + 0xd0,
      Numbers{0, 0, 0, 0, 0x01, 0x08, 0x10, 3, 0, 20, 4 << 24, 0, 0, 0x20, ~0U, ~0U, ~0U, 0});
  put(kInlineTree, Numbers{0, 11, 8, 6});

  put(kModuleData, Words{kBase + kTable, kBase + kTable + 0x50});
  put(kModuleData + (22 * 8), Words{kGoImageText});
  put(kModuleData + (40 * 8), Words{kBase + kInlineTree});
  return image;
}

}  // namespace hotline
