// One unit's map from addresses to lines, in a fraction of the memory that libdw keeps for it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lib/base/status.h"
#include "lib/symbols/dwarf_sections.h"
#include "lib/symbols/name_table.h"

namespace hotline {

class LineTable {
 public:
  struct Row {
    uint64_t address = 0;
    uint32_t file = kNoFile;
    uint32_t line = 0;
  };
  static constexpr uint32_t kNoFile = UINT32_MAX;

  // `offset` is in .debug_line. Relative paths are taken from `folder`.
  static absl::StatusOr<LineTable> Read(const DwarfViews& views, uint64_t offset,
                                        absl::string_view folder);

  // Has kNoFile where the table says nothing.
  Row Find(uint64_t address) const;
  // The path of a row's or a call's file, or 0.
  StringId File(uint64_t index, NameTable& names);

 private:
  struct FileEntry {
    size_t path = 0;  // In `paths_`.
    StringId id = 0;  // Once it was asked for.
  };

  std::vector<Row> rows_;  // Rising. Each holds until the next.
  std::vector<FileEntry> files_;
  std::string paths_;  // Each ends in a zero.
};

}  // namespace hotline
