// Makes names fit a width, by leaving out what says least. Widths count characters of UTF-8.
#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace hotline {

size_t WidthOf(absl::string_view text);

// Leaves out template arguments and parameters, the most deeply nested first, and then the
// outermost scopes. `width` is at least 4.
std::string ShortenSymbol(absl::string_view name, size_t width);

// Leaves out the first folders. `width` is at least 4.
std::string ShortenPath(absl::string_view path, size_t width);

}  // namespace hotline
