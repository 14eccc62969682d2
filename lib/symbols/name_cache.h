// The content of a cache file: a run of blocks, each with the names of one batch and a checksum.
// Several processes may share the file. Whatever goes wrong with it costs only time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "lib/base/fd.h"
#include "lib/symbols/name_table.h"
#include "lib/symbols/names.h"

namespace hotline {

class NameCache {
 public:
  // `sources` identifies the files that the names come from. Blocks made from others are ignored,
  // and replaced at the next Append. `file` may be invalid.
  NameCache(Fd file, absl::string_view sources);

  bool usable() const { return file_.valid(); }
  void LoadInto(NameTable& table) { end_ = Scan(&table); }
  void Append(absl::Span<const LinkAddress> addresses, const Names& names);

 private:
  // Gives the offset at which the good blocks end.
  size_t Scan(NameTable* table) const;
  size_t FileSize() const;

  Fd file_;
  uint64_t sources_;
  size_t end_ = 0;
};

}  // namespace hotline
