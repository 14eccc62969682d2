// One compilation unit: finds the function, the inlined calls and the line of its addresses. It
// keeps an index of its functions and its line table, and reads of a function only the parts that
// cover an address. One thread uses it at a time, each with its own libdw handle.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "lib/symbols/die_names.h"
#include "lib/symbols/line_table.h"
#include "lib/symbols/range_map.h"
#include "lib/symbols/split_units.h"

namespace hotline {

// Calls that are inlined deeper count as the last function that is kept.
inline constexpr size_t kMaxInlineDepth = 512;

inline constexpr char kDamagedUnit[] = "a unit in .debug_info is damaged";

// What all the units of a module share.
struct UnitContext {
  const DwarfViews& views;
  const SymbolTable& symbols;
  SplitUnits& split_units;
  NameTable& names;
  // Linkers keep the DWARF of code that they discard, at or near address 0.
  uint64_t code_start;
};

struct LineQuery {
  LinkAddress address;
  LineId line = 0;  // The answer.
};

class DwarfUnit {
 public:
  DwarfUnit(const UnitContext& context, Dwarf_Die root);

  // `root` is this unit's DIE in the calling thread's handle. The addresses rise.
  void Resolve(Dwarf_Die root, DieNames& namer, absl::Span<LineQuery* const> queries);

  // Why answers may be incomplete, or nothing.
  const std::string& problem() const { return problem_; }

 private:
  // Where functions were looked for. Each level takes several times as long as the one before.
  enum class Reach : uint8_t { kNowhere, kNamespaces, kFunctions, kClasses };
  struct Function {
    DieKey die;
    LinkAddress entry;
  };
  class Batch;

  template <typename Use>
  void ForEachRange(Dwarf_Die& die, Use use) const;
  void IndexFunctions(Reach reach);
  DieKey FunctionAt(LinkAddress address);
  std::optional<LinkAddress> FindCopy(DieKey declaration, bool local);

  const UnitContext& context_;
  std::unique_ptr<SplitUnit> split_;
  Dwarf_Die root_{};  // In the split half if there is one, else in the current thread's handle.
  DieKey end_ = nullptr;
  int language_ = 0;
  LineTable lines_;
  uint64_t discarded_end_ = 0;  // Below this, the lines of discarded code mix with the real ones.

  Reach reach_ = Reach::kNowhere;
  std::vector<Function> functions_;
  RangeMap<DieKey> code_;
  Reach copies_reach_ = Reach::kNowhere;
  absl::flat_hash_map<DieKey, LinkAddress> copies_;  // By declaration.
  std::string problem_;
};

}  // namespace hotline
