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

// The dictionary's id for each of names.lines.
inline std::vector<LineId> ImportLines(const Names& names, Dictionary& dictionary) {
  std::vector<StringId> strings;
  strings.reserve(names.strings.size());
  for (const std::string& text : names.strings) strings.push_back(dictionary.strings.Intern(text));
  std::vector<LineId> lines(names.lines.size());
  for (size_t i = 1; i < lines.size(); ++i) {
    const SourceLine& line = names.lines[i];
    lines[i] = dictionary.lines.Intern(
        {strings[line.function], strings[line.file], line.line, lines[line.inlined_into]});
  }
  return lines;
}

}  // namespace hotline
