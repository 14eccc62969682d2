// Lines for people, on standard error. Safe from any thread.
#pragma once

#include "absl/strings/string_view.h"

namespace hotline {

// "PROGRAM: MESSAGE", on one line whatever the message holds.
void Log(absl::string_view message);
// "PROGRAM: warning: MESSAGE".
void Warn(absl::string_view message);

}  // namespace hotline
