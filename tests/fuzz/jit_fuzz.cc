#include <algorithm>

#include "lib/symbols/jit_parser.h"
#include "tests/fuzz/fuzz_target.h"
#include "tests/unit/symbols/jit_dump_writer.h"

namespace hotline {

std::vector<std::string> FuzzSeeds() {
  return {"7f00 2a JS:*spin /app/a.js:1:14\n0x7f80 0x10 void A.b(int)\n",
          JitDumpWriter().Load(5, 1, 0x100, 8, "f").Other().Move(6, 1, 0x200, 8).bytes()};
}

void FuzzOneInput(absl::string_view input) {
  for (const JitFormat format : {JitFormat::kPerfMap, JitFormat::kJitDump}) {
    uint64_t offset = 0;
    for (const absl::string_view written : {input.substr(0, input.size() / 2), input}) {
      const absl::StatusOr<JitBatch> batch = ParseJitFile(written, format, offset);
      if (!batch.ok()) break;
      Require(batch->next_offset >= offset && std::ranges::all_of(batch->symbols, IsPlausible));
      offset = batch->next_offset;
    }
  }
}

}  // namespace hotline
