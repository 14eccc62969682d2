// One module's unwind table.
#pragma once

#include <cstdint>
#include <vector>

#include "bpf/rule.h"

namespace hotline {

struct UnwindTable {
  uint64_t base = 0;  // The link-time address that rows count from.
  // In rising order of address; neighbours differ in their rule. Nothing is known before the
  // first, and the last has an HL_RULE_UNKNOWN rule.
  std::vector<hl_row> rows;
  std::vector<hl_rule> rules;  // Each stands once.
};

}  // namespace hotline
