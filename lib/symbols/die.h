// Small helpers over libdw's debugging information entries (DIEs). None follows a reference
// unasked, because from a skeleton unit libdw would go looking for files.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

namespace hotline {

inline std::optional<uint64_t> NumberOf(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  if (dwarf_attr(&die, name, &attribute) == nullptr || dwarf_formudata(&attribute, &value) != 0) {
    return std::nullopt;
  }
  return value;
}

inline absl::string_view TextOf(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return absl::NullSafeStringView(dwarf_formstring(dwarf_attr(&die, name, &attribute)));
}

inline std::optional<Dwarf_Die> Follow(Dwarf_Attribute* reference) {
  if (reference == nullptr) return std::nullopt;
  // libdw 0.188 knows the standard form, but looks for its target in the wrong file.
  if (reference->form == DW_FORM_ref_sup4) reference->form = DW_FORM_GNU_ref_alt;
  Dwarf_Die target;
  if (dwarf_formref_die(reference, &target) == nullptr) return std::nullopt;
  return target;
}

inline std::optional<Dwarf_Die> Follow(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return Follow(dwarf_attr(&die, name, &attribute));
}

// Where a DIE's bytes are. It is the same in all handles on the same sections.
using DieKey = const char*;
inline DieKey KeyOf(const Dwarf_Die& die) { return static_cast<DieKey>(die.addr); }

// The DIE at `key`, in the unit of `neighbour`.
inline Dwarf_Die DieAt(DieKey key, const Dwarf_Die& neighbour) {
  return {.addr = const_cast<char*>(key), .cu = neighbour.cu};
}

// Visits what is below a DIE, in order and without recursion. `visit(die, depth)` says whether to
// visit that DIE's children too; the root's children have depth 1. `unit_end` is just past the
// unit's bytes. False if they are damaged.
template <typename Visit>
bool WalkBelow(Dwarf_Die die, DieKey unit_end, Visit visit) {
  int depth = 0;
  for (bool descend = true;; descend = visit(die, depth)) {
    Dwarf_Die next;
    if (descend && dwarf_child(&die, &next) == 0) {
      ++depth;
      die = next;
      continue;
    }
    if (depth == 0) return true;
    const int last = dwarf_siblingof(&die, &next);
    if (last < 0) return false;
    if (last != 0) {
      // libdw points at the zero that ends the list. Going on from there spares a second pass over
      // each parent's children where the compiler left DW_AT_sibling out.
      DieKey at = KeyOf(next);
      for (; at != nullptr && at < unit_end && *at == 0 && depth > 0; ++at) --depth;
      if (at == nullptr || at >= unit_end || depth == 0) return true;
      next = DieAt(at, die);
    }
    die = next;
  }
}

}  // namespace hotline
