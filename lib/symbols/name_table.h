// All that is known of one module's addresses so far.
#pragma once

#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "lib/base/address.h"
#include "lib/model/dictionary.h"
#include "lib/symbols/names.h"

namespace hotline {

class NameTable {
 public:
  // These two are safe from any thread, while no other method runs.
  StringId Intern(absl::string_view text);
  // Adds lines whose `inlined_into` counts from 1 among themselves. Gives what to add to such a
  // number to make it an id.
  LineId AddLines(absl::Span<const SourceLine> lines);

  LineId AddLine(const SourceLine& line);
  const SourceLine& line(LineId id) const { return lines_[id]; }

  void Reserve(size_t more_addresses) { addresses_.reserve(addresses_.size() + more_addresses); }
  void Set(LinkAddress address, AddressName name) { addresses_[address] = name; }
  // Those that were never Set, rising and each once.
  std::vector<LinkAddress> Unknown(absl::Span<const LinkAddress> addresses) const;
  // With only the strings and lines that these addresses need.
  Names Extract(absl::Span<const LinkAddress> addresses);

 private:
  std::mutex mutex_;
  StringTable strings_;
  std::vector<SourceLine> lines_ = {SourceLine{}};
  absl::flat_hash_map<LinkAddress, AddressName> addresses_;
  // For Extract, from ids here to ids there. All zero between calls, and kept so that a small batch
  // costs nothing for the size of the table.
  std::vector<StringId> extracted_strings_;
  std::vector<LineId> extracted_lines_;
};

}  // namespace hotline
