// Parts of a module, at their link-time addresses.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace hotline {

// The bytes belong to somebody else, and are not trusted.
struct Section {
  std::span<const uint8_t> bytes;
  uint64_t address = 0;

  uint64_t end() const { return address + bytes.size(); }
  bool Contains(uint64_t at) const { return at - address < bytes.size(); }
  // The part from `at` to the end; empty if `at` is outside.
  Section From(uint64_t at) const {
    return {Contains(at) ? bytes.subspan(at - address) : bytes.first(0), at};
  }
};

// The part from `address` on of whichever section holds it; empty if none does.
inline Section FindBytes(std::span<const Section> sections, uint64_t address) {
  for (const Section& section : sections) {
    if (section.Contains(address)) return section.From(address);
  }
  return {{}, address};
}

struct AddressRange {
  uint64_t start = 0;
  uint64_t end = 0;  // Just past the last byte.

  bool Contains(uint64_t address) const { return start <= address && address < end; }
  friend bool operator==(AddressRange, AddressRange) = default;
};

// Null if none holds the address. The ranges rise, and do not overlap.
inline const AddressRange* FindRange(std::span<const AddressRange> ranges, uint64_t address) {
  const auto found = std::ranges::upper_bound(ranges, address, {}, &AddressRange::end);
  return found != ranges.end() && found->Contains(address) ? &*found : nullptr;
}

}  // namespace hotline
