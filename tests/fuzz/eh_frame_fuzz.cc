#include "lib/symbols/bytes.h"
#include "lib/unwind/eh_frame.h"
#include "lib/unwind/table_builder.h"
#include "tests/fuzz/fuzz_target.h"
#include "tests/unit/unwind/frame_writer.h"

namespace hotline {

std::vector<std::string> FuzzSeeds() {
  std::vector<std::string> seeds;
  for (FrameWriter writer : {FrameWriter(), FrameWriter(FrameWriter::Dialect::kEhFrame, true),
                             FrameWriter(FrameWriter::Dialect::kDebugFrame)}) {
    writer.AddFunction({0x1000, 0x1020}, {0x41, 0x0e, 16, 0x86, 2, 0x0a, 0x43, 0x0d, 6, 0x41, 0x0b})
        .AddFunction({0x1020, 0x1040}, {0x0f, 10, 0x77, 8, 0x79, 0, 0x38, 0x1e, 0x22, 6, 0x23, 8})
        .AddFunction({0x1050, 0x1060}, {0x09, 7, 8, 0x10, 6, 2, 0x76, 0, 0x41, 0x07, 16});
    seeds.emplace_back(AsText(writer.bytes()));
  }
  return seeds;
}

void FuzzOneInput(absl::string_view input) {
  const FrameSections sections{AsSection(input, FrameWriter::kEhFrameAddress), AsSection(input)};
  EhFrameAddress(sections.eh_frame);
  Require(IsWellFormed(BuildUnwindTable(sections)));
  uint64_t end = 0;
  for (const AddressRange& function : FunctionBounds(sections)) {
    Require(end <= function.start && function.start < function.end);
    end = function.end;
  }
}

}  // namespace hotline
