// Three kinds of address that are all 64-bit numbers and must never be mixed.
#pragma once

#include <compare>
#include <cstdint>
#include <utility>

namespace hotline {

template <typename Kind>
struct Address {
  uint64_t value = 0;

  friend auto operator<=>(Address, Address) = default;
  friend Address operator+(Address address, uint64_t bytes) { return {address.value + bytes}; }
  friend Address operator-(Address address, uint64_t bytes) { return {address.value - bytes}; }
  friend uint64_t operator-(Address a, Address b) { return a.value - b.value; }
  template <typename H>
  friend H AbslHashValue(H hash, Address address) {
    return H::combine(std::move(hash), address.value);
  }
};

// Where something is in a running process.
using RuntimeAddress = Address<struct RuntimeKind>;
// Where it is in the module's file.
using FileOffset = Address<struct FileOffsetKind>;
// Where the linker put it: the addresses of symbol tables, DWARF and objdump.
using LinkAddress = Address<struct LinkKind>;

}  // namespace hotline
