// Reduces the DWARF expressions in call frame information to what a rule can hold.
#pragma once

#include <cstdint>

#include "lib/unwind/rules.h"
#include "lib/unwind/section.h"

namespace hotline {

// The members of an hl_rule that give the CFA.
struct CfaFormula {
  hl_location location = kLost;
  int32_t addend = 0;
  uint8_t index = 0;
  uint8_t scale = 0;
  uint8_t plt_threshold = 0;  // 0 outside a PLT.
};

// Its location is kLost if no rule can express it.
CfaFormula ReduceCfaExpression(const Section& expression);

// `how` says whether the expression gives the register's value, or the address that holds it.
hl_location ReduceRegisterExpression(const Section& expression, hl_how how);

}  // namespace hotline
