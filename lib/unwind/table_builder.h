// Makes, combines and searches unwind tables.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include "lib/unwind/rules.h"
#include "lib/unwind/section.h"
#include "lib/unwind/table.h"

namespace hotline {

// Code past these limits, or more than 4 GiB above the first row, gets no rules.
inline constexpr size_t kMaxTableRows = size_t{1} << 24;
inline constexpr size_t kMaxTableRules = size_t{1} << 16;

class TableBuilder {
 public:
  explicit TableBuilder(size_t expected_rows = 0);

  // Ranges must rise. The part of one that lies below the end of an earlier one is ignored.
  void Add(AddressRange range, const hl_rule& rule) { Add(range, Intern(rule)); }

  // The same in two steps, for a caller that uses a rule many times.
  uint32_t Intern(const hl_rule& rule);
  void Add(AddressRange range, uint32_t rule);

  UnwindTable Finish() &&;

 private:
  struct RuleHash {
    size_t operator()(const hl_rule& rule) const;
  };

  void StartRow(uint64_t address, uint32_t rule);

  UnwindTable table_;
  uint64_t end_ = 0;
  std::unordered_map<hl_rule, uint32_t, RuleHash> indices_;
  std::array<uint32_t, 1024> recent_{};  // By hash. A few hundred rules make nearly all rows.
};

// The rules of `top`, and those of `bottom` wherever `top` knows none.
UnwindTable Overlay(const UnwindTable& top, const UnwindTable& bottom);

// Whether it keeps the promises of UnwindTable, the limits above, and the ranges of bpf/rule.h.
bool IsWellFormed(const UnwindTable& table);

const hl_rule& RuleAt(const UnwindTable& table, uint64_t address);

}  // namespace hotline
