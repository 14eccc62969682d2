// The call frame information of a 64-bit little-endian module. A damaged entry costs only itself.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "lib/unwind/section.h"
#include "lib/unwind/table.h"

namespace hotline {

// Either may be empty. Where both describe a function, .eh_frame counts.
struct FrameSections {
  Section eh_frame;  // May run on past its terminator, as it does when found through its header.
  Section debug_frame;
};

// Where .eh_frame starts, according to .eh_frame_hdr (the PT_GNU_EH_FRAME segment).
std::optional<uint64_t> EhFrameAddress(const Section& eh_frame_hdr);

// The code of each function that has an entry. The ranges rise, and do not overlap.
std::vector<AddressRange> FunctionBounds(const FrameSections& sections);

// Code without an entry, or with one that a rule cannot express, gets HL_RULE_UNKNOWN. The
// function at `program_entry` is a root, whatever its entry says: nothing calls it.
UnwindTable BuildUnwindTable(const FrameSections& sections, uint64_t program_entry = 0);

}  // namespace hotline
