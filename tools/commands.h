// The subcommands, each defined in the file of its name.
#pragma once

#include <vector>

#include "tools/command.h"

namespace hotline {

Command ReportCommand();
Command ExportCommand();
Command SymbolizeCommand();

// In the order of --help.
inline std::vector<Command> AllCommands() {
  return {
      ReportCommand(),
      ExportCommand(),
      SymbolizeCommand(),
  };
}

}  // namespace hotline
