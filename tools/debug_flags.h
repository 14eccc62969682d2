// The options that say where debug files are, for every command that names code.
#pragma once

#include <string>
#include <vector>

#include "lib/symbols/file_opener.h"
#include "lib/symbols/module_source.h"
#include "tools/command.h"

namespace hotline {

struct DebugSources {
  SymbolOptions options;
  FileOpener opener;
};

class DebugFlags {
 public:
  // The options point into this object.
  void AddTo(std::vector<Option>& options);
  absl::StatusOr<DebugSources> Sources() const;

 private:
  std::vector<std::string> debug_dirs_;
  bool debuginfod_ = false;
  std::string debuginfod_timeout_;
};

}  // namespace hotline
