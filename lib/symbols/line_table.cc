#include "lib/symbols/line_table.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace hotline {
namespace {

using Row = LineTable::Row;

bool EndsSequence(Dwarf_Line* line) {
  bool ends = false;
  dwarf_lineendsequence(line, &ends);
  return ends;
}

uint64_t AddressOf(Dwarf_Line* line) {
  Dwarf_Addr address = 0;
  dwarf_lineaddr(line, &address);
  return address;
}

Row ReadRow(Dwarf_Line* line, uint64_t address) {
  int number = 0;
  Dwarf_Files* files = nullptr;
  size_t file = 0;
  dwarf_lineno(line, &number);
  if (dwarf_line_file(line, &files, &file) != 0) return {address};
  return {address, static_cast<uint32_t>(file), static_cast<uint32_t>(number)};
}

bool SameLine(const Row& a, const Row& b) { return a.file == b.file && a.line == b.line; }

// Of the rows [first, end), which have one address, the last holds. But libdw merges sequences, and
// where one ends as another starts, its empty last row may come after the other's first. An end
// marker, which libdw puts first, repeats the line of its sequence's last row. So if only the last
// row here has that line, it is taken for such a row.
Row RowThatHolds(Dwarf_Lines* lines, size_t first, size_t end, uint64_t address) {
  if (EndsSequence(dwarf_onesrcline(lines, end - 1))) return {address};
  const auto row = [&](size_t i) { return ReadRow(dwarf_onesrcline(lines, i), address); };
  const Row last = row(end - 1);
  bool is_stray =
      end - first > 2 && EndsSequence(dwarf_onesrcline(lines, first)) && SameLine(row(first), last);
  for (size_t i = first + 1; is_stray && i < end - 1; ++i) is_stray = !SameLine(row(i), last);
  return is_stray ? row(end - 2) : last;
}

std::vector<Row> ReadRows(Dwarf_Lines* lines, size_t count) {
  std::vector<Row> rows;
  rows.reserve(count);
  uint64_t next = AddressOf(dwarf_onesrcline(lines, 0));
  for (size_t first = 0, end = 0; first < count; first = end) {
    const uint64_t address = next;
    while (end < count && next == address) next = AddressOf(dwarf_onesrcline(lines, ++end));
    const Row row = RowThatHolds(lines, first, end, address);
    if (rows.empty() || !SameLine(rows.back(), row)) rows.push_back(row);
  }
  return {rows.begin(), rows.end()};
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
  table.rows_ = ReadRows(lines, line_count);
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
