#include "lib/symbols/line_table.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace hotline {
namespace {

LineTable::Row ReadRow(Dwarf_Line* line, uint64_t address) {
  bool ends_sequence = false;
  int number = 0;
  Dwarf_Files* files = nullptr;
  size_t file = 0;
  dwarf_lineendsequence(line, &ends_sequence);
  dwarf_lineno(line, &number);
  if (ends_sequence || dwarf_line_file(line, &files, &file) != 0) return {address};
  return {address, static_cast<uint32_t>(file), static_cast<uint32_t>(number)};
}

}  // namespace

absl::StatusOr<LineTable> LineTable::Read(const DwarfViews& views, uint64_t offset,
                                          absl::string_view folder) {
  // libdw frees a table only with its handle, so each gets its own. Without .debug_info, it does
  // not search all units for the table's owner.
  DwarfViews line_views{.is_64_bit = views.is_64_bit};
  for (const DwarfSection section : {kDebugLine, kDebugLineStr, kDebugStr}) {
    line_views[section] = views[section];
  }
  const DwarfHandle handle(line_views);
  Dwarf_Off next = 0;
  Dwarf_CU* unit = nullptr;
  Dwarf_Files* files = nullptr;
  Dwarf_Lines* lines = nullptr;
  size_t file_count = 0;
  size_t line_count = 0;
  if (dwarf_next_lines(handle.get(), offset, &next, &unit, &files, &file_count, &lines,
                       &line_count) != 0) {
    return absl::DataLossError("a table in .debug_line is damaged");
  }

  LineTable table;
  const std::string prefix = folder.empty() ? "" : absl::StrCat(folder, "/");
  for (size_t i = 0; i < file_count; ++i) {
    const absl::string_view path = dwarf_filesrc(files, i, nullptr, nullptr);
    table.files_.push_back({table.paths_.size()});
    // "???" is libdw's name for the file 0 that tables before version 5 do not have.
    if (path != "???") {
      const bool whole = absl::StartsWith(path, "/") || absl::StartsWith(path, prefix);
      absl::StrAppend(&table.paths_, whole ? "" : prefix, path);
    }
    table.paths_ += '\0';
  }

  // Of several rows for one address the last holds, so go backwards.
  std::vector<Row> rows;
  rows.reserve(line_count);
  for (size_t i = line_count; i-- > 0;) {
    Dwarf_Line* line = dwarf_onesrcline(lines, i);
    Dwarf_Addr address = 0;
    dwarf_lineaddr(line, &address);
    if (!rows.empty() && rows.back().address == address) continue;
    const Row row = ReadRow(line, address);
    if (!rows.empty() && rows.back().file == row.file && rows.back().line == row.line) {
      rows.pop_back();
    }
    rows.push_back(row);
  }
  table.rows_.assign(rows.rbegin(), rows.rend());
  return table;
}

LineTable::Row LineTable::Find(uint64_t address) const {
  const auto next = std::ranges::upper_bound(rows_, address, {}, &Row::address);
  return next == rows_.begin() ? Row{} : *std::prev(next);
}

StringId LineTable::File(uint64_t index, NameTable& names) {
  if (index >= files_.size()) return 0;
  FileEntry& file = files_[index];
  if (file.id == 0) file.id = names.Intern(paths_.c_str() + file.path);
  return file.id;
}

}  // namespace hotline
