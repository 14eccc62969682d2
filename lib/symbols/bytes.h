// Between Abseil's views and those of lib/unwind, which does without Abseil.
#pragma once

#include <cstdint>
#include <span>

#include "absl/strings/string_view.h"
#include "lib/unwind/section.h"

namespace hotline {

inline Section AsSection(absl::string_view bytes, uint64_t address = 0) {
  return {{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()}, address};
}

inline absl::string_view AsText(std::span<const uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace hotline
