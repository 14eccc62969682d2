#include "lib/symbols/dwarf_unit.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "lib/symbols/function_name.h"

namespace hotline {
namespace {

DieKey EndOfUnit(Dwarf_Die& root, absl::string_view section) {
  Dwarf_Off next = 0;
  dwarf_next_unit(dwarf_cu_getdwarf(root.cu), dwarf_dieoffset(&root) - dwarf_cuoffset(&root), &next,
                  nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  return section.data() + std::min<uint64_t>(next, section.size());
}

}  // namespace

template <typename Use>
void DwarfUnit::ForEachRange(Dwarf_Die& die, Use use) const {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t at = 0; (at = split_ ? split_->NextRange(die, at, base, start, end)
                                      : dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
    use(start, end);
  }
}

// The lines that one call to Resolve makes. Until they are handed to the table they count from 1.
class DwarfUnit::Batch {
 public:
  struct Item {
    DieKey function;
    LineQuery* query;
    uint32_t scope = 0;  // The innermost that covers the address.

    uint64_t address() const { return query->address.value; }
  };

  Batch(DwarfUnit& unit, DieNames& namer) : unit_(unit), namer_(namer) {}

  // The items rise, and have the same function, which may be none.
  void ResolveFunction(absl::Span<Item> items) {
    scopes_.assign(1, Scope{});
    if (items[0].function != nullptr) {
      Dwarf_Die function = DieAt(items[0].function, unit_.root_);
      scopes_[0].function = NameOf(function);
      FindInlinedCalls(function, items);
    }
    for (const Item& item : items) {
      const Scope& scope = scopes_[item.scope];
      SourceLine line{.function = scope.function, .inlined_into = scope.call};
      if (line.function == 0 && item.scope == 0) line.function = SymbolName(item.address());
      if (item.address() >= unit_.discarded_end_) {
        const LineTable::Row row = unit_.lines_.Find(item.address());
        line.file = unit_.lines_.File(row.file, unit_.context_.names);
        line.line = row.line;
      }
      if (line != SourceLine{}) item.query->line = Add(line);
    }
  }

  const std::vector<SourceLine>& lines() const { return lines_; }

 private:
  // The function itself, or a call that was inlined into it.
  struct Scope {
    StringId function = 0;
    LineId call = 0;
    int depth = 0;  // Of its DIE.
  };

  void FindInlinedCalls(Dwarf_Die& function, absl::Span<Item> items) {
    open_.assign(1, 0);
    const bool whole = WalkBelow(function, unit_.end_, [&](Dwarf_Die& die, int depth) {
      const int tag = dwarf_tag(&die);
      const bool is_call = tag == DW_TAG_inlined_subroutine;
      if (!is_call && tag != DW_TAG_lexical_block && tag != DW_TAG_try_block &&
          tag != DW_TAG_catch_block) {
        return false;
      }
      while (scopes_[open_.back()].depth >= depth) open_.pop_back();
      if (open_.size() >= kMaxInlineDepth) return false;
      bool has_code = false;
      bool covers = false;
      unit_.ForEachRange(die, [&](uint64_t start, uint64_t end) {
        has_code = true;
        for (auto item = std::ranges::lower_bound(items, start, {}, &Item::address);
             item != items.end() && item->address() < end; ++item) {
          covers = true;
          if (is_call) item->scope = scopes_.size();
        }
      });
      if (is_call && covers) OpenCall(die, depth, items[0].address());
      return covers || (!has_code && !is_call);
    });
    if (!whole) unit_.problem_ = kDamagedUnit;
  }

  void OpenCall(Dwarf_Die& die, int depth, uint64_t address) {
    const Scope caller = scopes_[open_.back()];
    const LineId call =
        Add({.function =
                 caller.function == 0 && caller.depth == 0 ? SymbolName(address) : caller.function,
             .file = unit_.lines_.File(NumberOf(die, DW_AT_call_file).value_or(LineTable::kNoFile),
                                       unit_.context_.names),
             .line = static_cast<uint32_t>(NumberOf(die, DW_AT_call_line).value_or(0)),
             .inlined_into = caller.call});
    open_.push_back(scopes_.size());
    scopes_.push_back({NameOf(die), call, depth});
  }

  StringId NameOf(Dwarf_Die& die) {
    return namer_.NameOf(die, unit_.language_, [&](DieKey declaration, bool local) {
      return unit_.FindCopy(declaration, local);
    });
  }

  StringId SymbolName(uint64_t address) const {
    return unit_.context_.names.Intern(FunctionNameOf(unit_.context_.symbols.Covering({address})));
  }

  LineId Add(const SourceLine& line) {
    if (lines_.empty() || lines_.back() != line) lines_.push_back(line);
    return lines_.size();
  }

  DwarfUnit& unit_;
  DieNames& namer_;
  std::vector<SourceLine> lines_;
  std::vector<Scope> scopes_;
  std::vector<uint32_t> open_;  // The scopes around the DIE that is being visited.
};

DwarfUnit::DwarfUnit(const UnitContext& context, Dwarf_Die root) : context_(context) {
  if (const std::optional<uint64_t> offset = NumberOf(root, DW_AT_stmt_list)) {
    absl::StatusOr<LineTable> lines =
        LineTable::Read(context.views, *offset, TextOf(root, DW_AT_comp_dir));
    if (lines.ok()) {
      lines_ = *std::move(lines);
    } else {
      problem_ = std::string(lines.status().message());
    }
  }
  if (const absl::string_view name = SplitFileName(root); !name.empty()) {
    split_ = context.split_units.Find(root, context.views);
    if (split_ == nullptr) {
      problem_ = absl::StrCat("the split debug file ", name,
                              " is missing or from another build, so inlined calls are unknown");
    }
  }
  root_ = split_ ? split_->root : root;
  end_ = EndOfUnit(root_, (split_ ? split_->views : context.views)[kDebugInfo]);
  language_ = static_cast<int>(NumberOf(root_, DW_AT_language).value_or(0));
  IndexFunctions(Reach::kNamespaces);
}

void DwarfUnit::Resolve(Dwarf_Die root, DieNames& namer, absl::Span<LineQuery* const> queries) {
  if (split_ == nullptr) root_ = root;
  std::vector<Batch::Item> items;
  items.reserve(queries.size());
  for (LineQuery* query : queries) items.push_back({FunctionAt(query->address), query});
  std::ranges::sort(
      items, {}, [](const Batch::Item& item) { return std::pair(item.function, item.address()); });

  Batch batch(*this, namer);
  for (auto first = items.begin(); first != items.end();) {
    const auto last =
        std::ranges::upper_bound(first, items.end(), first->function, {}, &Batch::Item::function);
    batch.ResolveFunction(absl::MakeSpan(&*first, last - first));
    first = last;
  }
  const LineId base = context_.names.AddLines(batch.lines());
  for (LineQuery* query : queries) {
    if (query->line != 0) query->line += base;
  }
}

void DwarfUnit::IndexFunctions(Reach reach) {
  if (reach <= reach_) return;
  reach_ = reach;
  functions_.clear();
  std::vector<RangeMap<DieKey>::Range> ranges;
  const auto add_function = [&](Dwarf_Die& die) {
    const size_t first = ranges.size();
    ForEachRange(die, [&](uint64_t start, uint64_t end) {
      if (start >= context_.code_start) {
        ranges.push_back({start, end, KeyOf(die)});
      } else {
        discarded_end_ = std::max(discarded_end_, end);
      }
    });
    if (ranges.size() > first) functions_.push_back({KeyOf(die), {ranges[first].start}});
  };
  int function_depth = 0;  // Of the outermost function around the DIE, or 0.
  const bool whole = WalkBelow(root_, end_, [&](Dwarf_Die& die, int depth) {
    if (depth <= function_depth) function_depth = 0;
    switch (dwarf_tag(&die)) {
      case DW_TAG_subprogram:
        if (dwarf_hasattr(&die, DW_AT_declaration) != 0) return reach >= Reach::kClasses;
        add_function(die);
        if (function_depth == 0) function_depth = depth;
        return reach >= Reach::kFunctions;
      case DW_TAG_namespace:
      case DW_TAG_module:
      case DW_TAG_lexical_block:
        return true;
      case DW_TAG_class_type:
      case DW_TAG_structure_type:
      case DW_TAG_union_type:
      case DW_TAG_enumeration_type:
        return function_depth != 0 || reach >= Reach::kClasses;
      default:
        return reach >= Reach::kClasses;
    }
  });
  if (!whole) problem_ = kDamagedUnit;
  code_ = RangeMap<DieKey>(ranges);
}

DieKey DwarfUnit::FunctionAt(LinkAddress address) {
  const DieKey* function = code_.Find(address.value);
  // The padding between functions is not worth a deeper search.
  if (function == nullptr && reach_ < Reach::kClasses &&
      (!context_.symbols.complete() || !context_.symbols.Covering(address).empty())) {
    for (const Reach reach : {Reach::kFunctions, Reach::kClasses}) {
      IndexFunctions(reach);
      if ((function = code_.Find(address.value)) != nullptr) break;
    }
  }
  return function == nullptr ? nullptr : *function;
}

std::optional<LinkAddress> DwarfUnit::FindCopy(DieKey declaration, bool local) {
  if (local) IndexFunctions(Reach::kFunctions);
  if (std::exchange(copies_reach_, reach_) != reach_) {
    for (const Function& function : functions_) {
      const FunctionFacts facts = DescribeFunction(DieAt(function.die, root_));
      if (facts.symbol.empty()) copies_.try_emplace(KeyOf(facts.declaration), function.entry);
    }
  }
  const auto found = copies_.find(declaration);
  return found == copies_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace hotline
