// How the code that parses modules, which may not open files itself, gets at them.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "lib/base/fd.h"

namespace hotline {

enum class PathRoot : uint8_t {
  // The host's file system. The path is one of SymbolOptions::debug_dirs, or /usr/lib/debug,
  // followed by names without "..".
  kHost,
  // The profiled process's root. The module chose the path, so it is opened with that process's
  // rights.
  kProcess,
  // The path is a build ID. Asked last, and only with SymbolOptions::debuginfod.
  kDebuginfod,
};

// Gives a regular file, open for reading, or an invalid descriptor. It may be called from any
// thread, but by one at a time, and only while a call to the Symbolizer is in progress.
using FileOpener = std::function<Fd(const std::string& path, PathRoot root)>;

// For a process that is in no sandbox and reads on its own behalf: both roots are its own.
inline Fd OpenDirectly(const std::string& path, PathRoot root) {
  return root == PathRoot::kDebuginfod ? Fd() : OpenRegularFile(path).value_or(Fd());
}

}  // namespace hotline
