// The subcommands, each defined in the file of its name.
#pragma once

#include <vector>

#include "tools/command.h"

namespace hotline {

// In the order of --help.
inline std::vector<Command> AllCommands() {
  return {
  };
}

}  // namespace hotline
