// The names of functions, from their DIEs. One thread uses it at a time.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "lib/symbols/die.h"
#include "lib/symbols/name_table.h"
#include "lib/symbols/symbol_table.h"

namespace hotline {

// How far references between DIEs, and scopes within scopes, are followed.
inline constexpr int kMaxDieHops = 64;

// What a function's DIE and those that it refers to say of it.
struct FunctionFacts {
  absl::string_view name;
  absl::string_view symbol;  // Mangled, or nothing. With it, the other members may be unset.
  Dwarf_Die declaration{};   // The last of those DIEs, which all copies of the function share.
};
FunctionFacts DescribeFunction(Dwarf_Die die);

class DieNames {
 public:
  // Where the unit has a copy of this function that is not inlined.
  using FindCopy = absl::FunctionRef<std::optional<LinkAddress>(DieKey declaration, bool local)>;

  DieNames(const SymbolTable& symbols, NameTable& names) : symbols_(symbols), names_(names) {}

  // `die` is a function or an inlined call, in a unit of that DW_LANG. 0 if it has no name.
  StringId NameOf(Dwarf_Die& die, int language, FindCopy find_copy);

 private:
  std::string NameWithoutSymbol(FunctionFacts& facts, FindCopy find_copy);
  // With "::" after each. Sets `local` if a function is among them.
  std::string ScopesOf(Dwarf_Die die, bool& local, int& hops_left);
  std::vector<Dwarf_Die> AncestorsOf(Dwarf_Die& die);

  const SymbolTable& symbols_;
  NameTable& names_;
  // By DIE, and by where the mangled name is: linkers merge equal strings, so units share those.
  absl::flat_hash_map<const void*, StringId> known_;
  // DIEs do not know their parents. These are the children of those that were searched.
  absl::flat_hash_map<DieKey, std::vector<DieKey>> children_;
};

}  // namespace hotline
