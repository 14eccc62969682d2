// Turns a Table into text for a terminal, CSV or JSON. Whatever its cells hold stays text there.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "lib/base/status.h"
#include "lib/views/table.h"

namespace hotline {

enum class TableFormat : uint8_t { kText, kCsv, kJson };

// The value of --format: "table", "csv" or "json". Empty means "table".
absl::StatusOr<TableFormat> ParseTableFormat(absl::string_view name);

struct Terminal {
  size_t width = 0;  // 0 for no limit.
  bool colour = false;
};

// What `fd` can show. Respects $NO_COLOR and $COLUMNS.
Terminal DescribeTerminal(int fd);

std::string RenderText(const Table& table, const Terminal& terminal);
// A table of one row, turned so that people read it down the page.
Table AsList(const Table& record);
std::string RenderCsv(const Table& table);
std::string RenderJson(const Table& table);

// Has `write` fill the file at `path`, or standard output if that is empty or "-".
absl::Status WriteOutput(const std::string& path, absl::FunctionRef<absl::Status(int fd)> write);

// `path` is as above. With CSV, the table's notes go to standard error.
absl::Status PrintTable(const Table& table, TableFormat format, const std::string& path = "");

}  // namespace hotline
