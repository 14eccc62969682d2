#include "lib/symbols/elf_program.h"
#include "lib/symbols/go_table.h"
#include "lib/symbols/go_unwind.h"
#include "lib/unwind/table_builder.h"
#include "tests/fuzz/fuzz_target.h"
#include "tests/unit/symbols/go_image.h"

namespace hotline {

std::vector<std::string> FuzzSeeds() {
  std::string switching = MakeGoImage();
  switching.replace(switching.find("main.outer"), 10, "runtime.go");
  switching[switching.find(std::string("\0\0\0\4", 4), 0x1f0) + 1] = 2;  // The function's flags.
  return {MakeGoImage(), switching};
}

void FuzzOneInput(absl::string_view input) {
  const auto image = ElfImage::FromBytes(std::string(input));
  const std::optional<GoTable> table = image.ok() ? GoTable::Find(**image) : std::nullopt;
  if (!table) return;
  Require(IsWellFormed(BuildGoUnwindTable(*table, ReadElfProgram(**image).code)));
  for (uint64_t offset = 0; offset < 40; offset += 4) {
    for (const GoFrame& frame : table->FramesAt({table->code().start + offset})) {
      Require(!frame.function.empty() && (frame.line == 0 || !frame.file.empty()));
    }
  }
}

}  // namespace hotline
