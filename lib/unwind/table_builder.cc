#include "lib/unwind/table_builder.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <vector>

namespace hotline {
namespace {

constexpr uint32_t kUnknownIndex = 0;
constexpr uint64_t kNoAddress = std::numeric_limits<uint64_t>::max();

// Goes up through a table, giving its rules as indices of another table's builder.
class RowCursor {
 public:
  RowCursor(const UnwindTable& table, TableBuilder& builder) : table_(table) {
    indices_.reserve(table.rules.size());
    for (const hl_rule& rule : table.rules) indices_.push_back(builder.Intern(rule));
  }

  uint32_t rule() const { return rule_; }
  uint64_t next_address() const {
    return next_ < table_.rows.size() ? table_.base + table_.rows[next_].address : kNoAddress;
  }
  void MoveTo(uint64_t address) {
    if (address == next_address()) rule_ = indices_[table_.rows[next_++].rule];
  }

 private:
  const UnwindTable& table_;
  std::vector<uint32_t> indices_;
  size_t next_ = 0;
  uint32_t rule_ = kUnknownIndex;
};

bool IsWellFormed(const hl_location& location) {
  return location.how <= HL_LOST && (location.base < HL_REG_COUNT || location.base == HL_REG_CFA);
}

bool IsWellFormed(const hl_rule& rule) {
  return rule.kind < HL_RULE_KINDS && rule.cfa_index < HL_REG_COUNT &&
         rule.cfa.base != HL_REG_CFA && IsWellFormed(rule.cfa) &&
         IsWellFormed(rule.return_address) && IsWellFormed(rule.fp) && IsWellFormed(rule.bx);
}

}  // namespace

size_t TableBuilder::RuleHash::operator()(const hl_rule& rule) const {
  const auto word = [](hl_location location) { return std::bit_cast<uint64_t>(location); };
  const uint64_t mixed = word(rule.cfa) + std::rotl(word(rule.fp), 13) +
                         std::rotl(word(rule.bx), 26) + std::rotl(word(rule.return_address), 39) +
                         rule.cfa_addend + rule.kind;
  return (mixed * 0x9e3779b97f4a7c15) >> 40;
}

TableBuilder::TableBuilder(size_t expected_rows) {
  table_.rows.reserve(std::min(expected_rows, kMaxTableRows));
  table_.rules = {kUnknownRule};
  indices_[kUnknownRule] = kUnknownIndex;
}

uint32_t TableBuilder::Intern(const hl_rule& rule) {
  uint32_t& recent = recent_[RuleHash()(rule) % recent_.size()];
  if (table_.rules[recent] == rule) return recent;
  if (const auto found = indices_.find(rule); found != indices_.end())
    return recent = found->second;
  if (table_.rules.size() == kMaxTableRules) return kUnknownIndex;
  table_.rules.push_back(rule);
  return recent = indices_[rule] = table_.rules.size() - 1;
}

void TableBuilder::Add(AddressRange range, uint32_t rule) {
  range.start = std::max(range.start, end_);
  if (rule == kUnknownIndex || range.start >= range.end) return;
  if (table_.rows.empty()) table_.base = end_ = range.start;
  // Room for a gap, this row and the last row.
  if (table_.rows.size() + 3 > kMaxTableRows ||
      range.end - table_.base > std::numeric_limits<uint32_t>::max()) {
    return;
  }
  if (range.start > end_) StartRow(end_, kUnknownIndex);
  if (table_.rows.empty() || table_.rows.back().rule != rule) StartRow(range.start, rule);
  end_ = range.end;
}

void TableBuilder::StartRow(uint64_t address, uint32_t rule) {
  table_.rows.push_back({.address = static_cast<uint32_t>(address - table_.base), .rule = rule});
}

UnwindTable TableBuilder::Finish() && {
  if (table_.rows.empty()) return {};
  StartRow(end_, kUnknownIndex);
  return std::move(table_);
}

UnwindTable Overlay(const UnwindTable& top, const UnwindTable& bottom) {
  TableBuilder builder(top.rows.size() + bottom.rows.size());
  RowCursor upper(top, builder);
  RowCursor lower(bottom, builder);
  for (uint64_t start = 0; start != kNoAddress;) {
    upper.MoveTo(start);
    lower.MoveTo(start);
    const uint64_t end = std::min(upper.next_address(), lower.next_address());
    builder.Add({start, end}, upper.rule() != kUnknownIndex ? upper.rule() : lower.rule());
    start = end;
  }
  return std::move(builder).Finish();
}

bool IsWellFormed(const UnwindTable& table) {
  if (table.rows.empty()) return table.rules.empty();
  const auto has_rule = [&](const hl_row& row) { return row.rule < table.rules.size(); };
  const auto out_of_order = [](const hl_row& a, const hl_row& b) {
    return a.address >= b.address || a.rule == b.rule;
  };
  return table.rows.size() <= kMaxTableRows && table.rules.size() <= kMaxTableRules &&
         table.base <= kNoAddress - table.rows.back().address &&
         std::ranges::all_of(table.rules, [](const hl_rule& rule) { return IsWellFormed(rule); }) &&
         std::ranges::all_of(table.rows, has_rule) &&
         std::ranges::adjacent_find(table.rows, out_of_order) == table.rows.end() &&
         table.rules[table.rows.back().rule].kind == HL_RULE_UNKNOWN;
}

const hl_rule& RuleAt(const UnwindTable& table, uint64_t address) {
  if (address < table.base) return kUnknownRule;
  const auto after =
      std::ranges::upper_bound(table.rows, address - table.base, {},
                               [](const hl_row& row) -> uint64_t { return row.address; });
  return after == table.rows.begin() ? kUnknownRule : table.rules[std::prev(after)->rule];
}

}  // namespace hotline
