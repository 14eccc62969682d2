#include "lib/base/status.h"

#include <system_error>

#include "absl/strings/str_cat.h"

namespace hotline {

absl::Status ErrnoError(absl::string_view what, int error_number) {
  const absl::StatusCode code =
      error_number == 0 ? absl::StatusCode::kUnknown : absl::ErrnoToStatusCode(error_number);
  return {code, absl::StrCat(what, ": ", std::generic_category().message(error_number))};
}

absl::Status WithContext(absl::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

}  // namespace hotline
