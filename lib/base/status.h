// Errors. A status message is the line that the user reads: what was tried, on what, the cause,
// and the remedy where there is one.
#pragma once

#include <cerrno>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace hotline {

// "WHAT: No such file or directory", with the status code that matches the error number.
absl::Status ErrnoError(absl::string_view what, int error_number = errno);

// "CONTEXT: MESSAGE" with the same code. An OK status stays OK.
absl::Status WithContext(absl::string_view context, const absl::Status& status);

}  // namespace hotline

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status returned_status = (expression); !returned_status.ok()) \
      return returned_status;                                               \
  } while (false)

#define HOTLINE_PASTE_EXPANDED(a, b) a##b
#define HOTLINE_PASTE(a, b) HOTLINE_PASTE_EXPANDED(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define HOTLINE_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                \
  if (!result.ok()) return std::move(result).status();       \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define ASSIGN_OR_RETURN(target, expression) \
  HOTLINE_ASSIGN_OR_RETURN(HOTLINE_PASTE(result_on_line_, __LINE__), target, expression)
