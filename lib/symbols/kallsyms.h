// Parses /proc/kallsyms and /proc/modules into lists that can be searched, stored and mapped.
#pragma once

#include <cstdint>
#include <istream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "lib/unwind/section.h"

namespace hotline {

// Both names are offsets into the list's strings, where 0 is the empty string.
struct KernelSymbol {
  uint64_t address = 0;
  uint32_t function = 0;  // Empty for data, and for marks that only end the function before them.
  uint32_t module = 0;    // In its brackets. Empty for the kernel's own.
};

struct KernelSymbolsView {
  absl::Span<const KernelSymbol> symbols;  // They rise, one at an address.
  absl::string_view strings;               // Each ends in a zero.

  absl::string_view String(uint32_t offset) const;
  // The last at or below the address; null if there is none.
  const KernelSymbol* Find(uint64_t address) const;
};

struct KernelSymbolList {
  std::vector<KernelSymbol> symbols;
  std::string strings = std::string(1, '\0');

  KernelSymbolsView view() const { return {symbols, strings}; }
};

struct Kallsyms {
  AddressRange text;        // The kernel's own. Empty if addresses are hidden.
  KernelSymbolList core;    // Within `text`.
  KernelSymbolList loaded;  // Modules, BPF programs and other generated code.
};

// Clones and .cold parts get the name of their function.
Kallsyms ParseKallsyms(std::istream& lines);

// By name, in brackets. Since Linux 6.4 a range starts with the module's code but is too long: the
// size includes data that lies elsewhere.
using KernelModules = std::map<std::string, AddressRange, std::less<>>;
KernelModules ParseKernelModules(absl::string_view text);

}  // namespace hotline
