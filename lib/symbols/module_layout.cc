#include "lib/symbols/module_layout.h"

#include <elf.h>

#include "lib/symbols/elf_program.h"

namespace hotline {

ModuleLayout DescribeModule(ElfImage& image) {
  ModuleLayout layout{image.build_id(), image.segments(), image.first_address()};
  if (image.is_64_bit() && image.machine() == EM_X86_64) {
    const ElfProgram program = ReadElfProgram(image);
    layout.table =
        BuildUnwindTable(FindFrameSections(image), program.is_executable ? image.entry().value : 0);
  }
  return layout;
}

}  // namespace hotline
