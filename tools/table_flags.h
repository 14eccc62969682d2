// The options of a command that asks the daemon something and prints one table.
#pragma once

#include <string>
#include <vector>

#include "tools/command.h"

namespace hotline {

struct TableFlags {
  // They point into this object.
  std::vector<Option> Options() {
    return {{"--socket", "PATH", "The daemon's socket (default: $HOTLINE_SOCKET)", &socket},
            {"--format", "FORMAT", "table (default), csv or json", &format},
            {"-o,--output", "FILE", "Write there, not to standard output", &output}};
  }

  std::string socket;
  std::string format;
  std::string output;
};

}  // namespace hotline
