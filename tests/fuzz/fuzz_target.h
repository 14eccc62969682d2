// What each NAME_fuzz.cc defines. Add the file to meson.build here, and ./dev test runs it.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace hotline {

// Valid inputs, from which libFuzzer's mutations start.
std::vector<std::string> FuzzSeeds();

// A crash, a hang, a leak, a sanitizer's report or a failed Require is a finding.
void FuzzOneInput(absl::string_view input);

inline void Require(bool promise) {
  if (!promise) __builtin_trap();
}

}  // namespace hotline
