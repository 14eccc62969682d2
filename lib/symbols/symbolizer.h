// Names the addresses of one module. It trusts no file, and opens none itself: libdw is never left
// to look for split or supplementary files. One thread uses it at a time; for a large batch it
// starts threads of its own, which end before the call returns.
#pragma once

#include <memory>
#include <string>

#include "absl/types/span.h"
#include "lib/base/address.h"
#include "lib/base/fd.h"
#include "lib/symbols/file_opener.h"
#include "lib/symbols/module_source.h"
#include "lib/symbols/names.h"

namespace hotline {

class Symbolizer {
 public:
  // `path` is the module's as its process saw it. `cache` comes from OpenNameCache, or is invalid;
  // it is read, written, locked (flock) and truncated. This is cheap: the work waits for Lookup.
  // Fails only if `file` is no ELF program or library.
  static absl::StatusOr<std::unique_ptr<Symbolizer>> Open(int file, const std::string& path,
                                                          const SymbolOptions& options, Fd cache,
                                                          FileOpener opener);

  // For a module that is no longer at hand. NotFound if no debug file has this build ID. It opens
  // its cache in `options.cache_dir` itself, and so is not for the sandbox.
  static absl::StatusOr<std::unique_ptr<Symbolizer>> OpenByBuildId(const std::string& build_id,
                                                                   const std::string& path,
                                                                   const SymbolOptions& options,
                                                                   FileOpener opener);

  virtual ~Symbolizer() = default;

  // In any order, with repeats. What one call has parsed serves the next.
  virtual Names Lookup(absl::Span<const LinkAddress> addresses) = 0;
};

}  // namespace hotline
