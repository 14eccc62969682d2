// Views of bytes: of plain values, and between Abseil's and those of lib/unwind, which does
// without.
#pragma once

#include <cstdint>
#include <span>
#include <type_traits>

#include "absl/strings/string_view.h"
#include "lib/unwind/section.h"

namespace hotline {

template <typename T>
absl::string_view BytesOf(const T* values, size_t count = 1) {
  static_assert(std::has_unique_object_representations_v<T>);
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

inline Section AsSection(absl::string_view bytes, uint64_t address = 0) {
  return {{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()}, address};
}

inline absl::string_view AsText(std::span<const uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace hotline
