#include "lib/symbols/name_table.h"

#include <algorithm>

namespace hotline {

StringId NameTable::Intern(absl::string_view text) {
  const std::lock_guard lock(mutex_);
  return strings_.Intern(text);
}

LineId NameTable::AddLines(absl::Span<const SourceLine> lines) {
  const std::lock_guard lock(mutex_);
  const LineId base = lines_.size() - 1;
  for (SourceLine line : lines) {
    if (line.inlined_into != 0) line.inlined_into += base;
    lines_.push_back(line);
  }
  return base;
}

LineId NameTable::AddLine(const SourceLine& line) {
  lines_.push_back(line);
  return lines_.size() - 1;
}

std::vector<LinkAddress> NameTable::Unknown(absl::Span<const LinkAddress> addresses) const {
  std::vector<LinkAddress> unknown;
  for (const LinkAddress address : addresses) {
    if (!addresses_.contains(address)) unknown.push_back(address);
  }
  std::ranges::sort(unknown, {}, &LinkAddress::value);
  unknown.erase(std::unique(unknown.begin(), unknown.end()), unknown.end());
  return unknown;
}

Names NameTable::Extract(absl::Span<const LinkAddress> addresses) {
  extracted_strings_.resize(strings_.size());
  extracted_lines_.resize(lines_.size());
  Names names;
  std::vector<StringId> used_strings;
  const auto extract_string = [&](StringId id) {
    if (id != 0 && extracted_strings_[id] == 0) {
      extracted_strings_[id] = names.strings.size();
      names.strings.emplace_back(strings_[id]);
      used_strings.push_back(id);
    }
    return extracted_strings_[id];
  };
  std::vector<LineId> used_lines;
  names.addresses.reserve(addresses.size());
  for (const LinkAddress address : addresses) {
    const auto found = addresses_.find(address);
    AddressName name = found == addresses_.end() ? AddressName{} : found->second;
    const size_t first_new = used_lines.size();
    for (LineId id = name.line; id != 0 && extracted_lines_[id] == 0;) {
      used_lines.push_back(id);
      id = lines_[id].inlined_into;
    }
    for (size_t i = used_lines.size(); i-- > first_new;) {
      const SourceLine& line = lines_[used_lines[i]];
      extracted_lines_[used_lines[i]] = names.lines.size();
      names.lines.push_back({extract_string(line.function), extract_string(line.file), line.line,
                             extracted_lines_[line.inlined_into]});
    }
    name.line = extracted_lines_[name.line];
    names.addresses.push_back(name);
  }
  for (const StringId id : used_strings) extracted_strings_[id] = 0;
  for (const LineId id : used_lines) extracted_lines_[id] = 0;
  return names;
}

}  // namespace hotline
