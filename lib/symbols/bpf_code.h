// Where the kernel has put the code of BPF programs. kallsyms says where each function starts but
// not where it ends, and an unloaded program leaves a hole between others.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "lib/unwind/section.h"

namespace hotline {

// Of the programs that are loaded now. Empty without CAP_SYS_ADMIN.
std::vector<uint32_t> BpfProgramIds();

// One range for each function of these programs, rising.
std::vector<AddressRange> BpfFunctionBounds(absl::Span<const uint32_t> program_ids);

}  // namespace hotline
