// Reads the entries of one ELF symbol table.
#pragma once

#include <gelf.h>

#include <cstddef>

#include "absl/strings/string_view.h"
#include "lib/symbols/elf_image.h"

namespace hotline {

// The string that starts at `offset`, or the empty one.
inline absl::string_view StringAt(absl::string_view table, size_t offset) {
  const absl::string_view rest = absl::ClippedSubstr(table, offset);
  return rest.substr(0, rest.find('\0'));
}

class ElfSymbols {
 public:
  // Has no entries unless section `index` is a symbol table.
  ElfSymbols(ElfImage& image, size_t index) {
    const auto& sections = image.sections();
    if (index >= sections.size() || sections[index].link >= sections.size()) return;
    data_ = elf_getdata(elf_getscn(image.elf(), index), nullptr);
    names_ = sections[sections[index].link].stored;
  }

  // False past the last entry.
  bool Get(size_t index, GElf_Sym& symbol) const {
    return gelf_getsym(data_, static_cast<int>(index), &symbol) != nullptr;
  }
  absl::string_view Name(const GElf_Sym& symbol) const { return StringAt(names_, symbol.st_name); }

 private:
  Elf_Data* data_ = nullptr;
  absl::string_view names_;
};

}  // namespace hotline
