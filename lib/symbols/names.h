// The names of a batch of addresses in one module.
#pragma once

#include <string>
#include <vector>

#include "lib/base/address.h"
#include "lib/model/dictionary.h"

namespace hotline {

struct AddressName {
  LineId line = 0;             // As in Frame.
  LinkAddress function_start;  // As in Frame.
};

// Ids refer to the vectors here, which follow the rules of a Dictionary's tables: entry 0 is
// "none", and a line is inlined only into an earlier one.
struct Names {
  std::vector<std::string> strings = {""};
  std::vector<SourceLine> lines = {SourceLine{}};
  std::vector<AddressName> addresses;  // One for each address asked about, in the same order.
  std::string problem;                 // As in Module.
};

}  // namespace hotline
