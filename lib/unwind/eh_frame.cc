#include "lib/unwind/eh_frame.h"

#include "lib/unwind/frame_entries.h"
#include "lib/unwind/frame_program.h"
#include "lib/unwind/table_builder.h"

namespace hotline {

std::optional<uint64_t> EhFrameAddress(const Section& eh_frame_hdr) {
  struct Header {
    uint8_t version;
    uint8_t address_encoding;
    uint8_t count_encoding;
    uint8_t table_encoding;
  };
  ByteReader reader(eh_frame_hdr);
  const auto header = reader.Read<Header>();
  if (header.version != 1) return std::nullopt;
  return ReadEncodedAddress(reader, header.address_encoding);
}

std::vector<AddressRange> FunctionBounds(const FrameSections& sections) {
  const FrameEntries entries = ReadFrameEntries(sections);
  std::vector<AddressRange> bounds;
  bounds.reserve(entries.fdes.size());
  for (const Fde& fde : entries.fdes) bounds.push_back(fde.code);
  return bounds;
}

UnwindTable BuildUnwindTable(const FrameSections& sections, uint64_t program_entry) {
  const FrameEntries entries = ReadFrameEntries(sections);
  std::vector<FrameProgram> programs(entries.cies.begin(), entries.cies.end());
  // A row takes two bytes of instructions or more, and pages that stay unused cost nothing.
  TableBuilder builder((sections.eh_frame.bytes.size() + sections.debug_frame.bytes.size()) / 2);
  for (size_t i = 0; i < entries.fdes.size(); ++i) {
    Fde fde = entries.fdes[i];
    // A signal trampoline ends with its system call, during which the address is just past it.
    const bool is_followed =
        i + 1 < entries.fdes.size() && entries.fdes[i + 1].code.start == fde.code.end;
    if (entries.cies[fde.cie].is_signal_frame && !is_followed) ++fde.code.end;
    if (fde.code.start == program_entry) {
      builder.Add(fde.code, kRootRule);
    } else {
      programs[fde.cie].AddRows(fde, builder);
    }
  }
  return std::move(builder).Finish();
}

}  // namespace hotline
