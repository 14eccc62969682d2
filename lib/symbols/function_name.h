// From the name that a linker sees to the name that people use.
#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace hotline {

// A longer symbol, or one whose demangled form would be longer, stays as it is. A few hundred bytes
// of back-references can stand for gigabytes.
inline constexpr size_t kMaxMangledSize = 8192;
inline constexpr size_t kMaxDemangledSize = 65536;

// Whether it has the form of a C++ or a Rust symbol.
bool IsMangled(absl::string_view symbol);

// Without the suffixes that compilers give to a function's parts and clones: ".cold", ".isra.0".
absl::string_view WithoutCloneSuffixes(absl::string_view symbol);

// Demangled, with scopes and template arguments. Parameters, return types, ABI tags, Rust's hashes
// and clone suffixes are left out, because debug information often lacks them.
std::string FunctionNameOf(absl::string_view symbol);

}  // namespace hotline
