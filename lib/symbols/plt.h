// The stubs through which a module calls functions that are bound at run time.
#pragma once

#include "absl/strings/string_view.h"
#include "lib/symbols/elf_image.h"
#include "lib/symbols/range_map.h"
#include "lib/symbols/symbol_table.h"

namespace hotline {

// The symbol that each stub leads to. Linkers lay stubs out in many ways, so each is decoded as far
// as the slot that it jumps through, and named by that slot's relocation. x86-64 and arm64.
RangeMap<absl::string_view> FindPltStubs(ElfImage& module, const SymbolTable& symbols);

}  // namespace hotline
