// Text that comes from users and their programs.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace hotline {

// Safe to show on a terminal, on one line: control characters are spelled out as \xNN.
std::string Printable(absl::string_view text);

// " (did you mean NAME?)" if `typed` looks like a slip for one of `names`, else nothing.
std::string SuggestNearest(absl::string_view typed, absl::Span<const absl::string_view> names);

// What follows the last slash.
inline absl::string_view BaseName(absl::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace hotline
