#include "lib/symbols/function_name.h"

// Keeps libiberty from declaring basename() at odds with the C library.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace hotline {
namespace {

constexpr auto kCloneKinds =
    std::to_array<absl::string_view>({"cold", "part", "isra", "constprop", "lto_priv", "localalias",
                                      "llvm", "__uniq", "__part", "specialized", "_omp_fn"});

// The demanglers have no way to be stopped but this exception. They hold no resources.
void AppendPiece(const char* piece, size_t size, void* opaque) {
  std::string& name = *static_cast<std::string*>(opaque);
  if (name.size() + size > kMaxDemangledSize) throw std::length_error("name too long");
  name.append(piece, size);
}

// Rust's older symbols are also valid C++ symbols, which end in "17h", a hash and "E".
bool MayBeRust(absl::string_view symbol) {
  constexpr size_t kHashSize = 20;
  return symbol[1] == 'R' ||
         (symbol.size() > kHashSize && symbol.substr(symbol.size() - kHashSize, 3) == "17h");
}

std::string WithoutAbiTags(std::string name) {
  for (size_t tag = 0; (tag = name.find("[abi:", tag)) != std::string::npos;) {
    name.erase(tag, std::min(name.find(']', tag), name.size()) + 1 - tag);
  }
  return name;
}

}  // namespace

bool IsMangled(absl::string_view symbol) {
  return absl::StartsWith(symbol, "_Z") || absl::StartsWith(symbol, "_R");
}

absl::string_view WithoutCloneSuffixes(absl::string_view symbol) {
  absl::string_view function = symbol;
  for (size_t dot = 0; (dot = symbol.rfind('.')) != absl::string_view::npos && dot > 0;) {
    const absl::string_view word = symbol.substr(dot + 1);
    symbol = symbol.substr(0, dot);
    if (std::ranges::find(kCloneKinds, word) != kCloneKinds.end()) {
      function = symbol;
    } else if (!std::ranges::all_of(word, absl::ascii_isdigit)) {
      break;
    }
  }
  return function;
}

std::string FunctionNameOf(absl::string_view symbol) {
  std::string plain(WithoutCloneSuffixes(symbol));
  if (!IsMangled(plain) || plain.size() > kMaxMangledSize) return plain;
  std::string name;
  try {
    if (MayBeRust(plain) && rust_demangle_callback(plain.c_str(), 0, AppendPiece, &name) != 0) {
      return name;
    }
    name.clear();
    // libiberty's own limit is 1,024 bytes, which real templates pass.
    const bool whole =
        cplus_demangle_v3_callback(plain.c_str(), DMGL_NO_RECURSE_LIMIT, AppendPiece, &name) != 0;
    return whole ? WithoutAbiTags(std::move(name)) : plain;
  } catch (const std::length_error&) {
    return plain;
  }
}

}  // namespace hotline
