// Reads a profile file a chunk at a time, so that only its dictionary stays in memory. The file is
// not trusted, and may be growing.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "lib/base/status.h"
#include "lib/model/rows.h"
#include "lib/model/time_range.h"

namespace hotline {

struct ProfileContents {
  // Its frames and modules were appended, so they may be changed.
  Dictionary dictionary;
  std::vector<ModuleLoad> loads;  // Of the chunks that overlap the window.
  TimeRange times;                // Of the whole file.
  // Why reading ended early, if it did. What came before the damage is all there.
  std::string damage;
};

// The dictionary has all that the rows refer to. Its frames and modules may still be amended by a
// later chunk, so their names are final only in ProfileContents.
using RowVisitor = absl::FunctionRef<void(const Dictionary&, const RowBatch&)>;

// Visits the rows of each chunk that overlaps `window`. If none does, the dictionary has only the
// streams. A torn tail is ignored. `name` is for messages.
// Errors come before any row. InvalidArgument: it is no profile file. Unimplemented: it is of a
// newer version.
absl::StatusOr<ProfileContents> ReadProfile(int fd, absl::string_view name, TimeRange window,
                                            RowVisitor visit);

// ProfileContents::times, from the chunks' headers alone.
absl::StatusOr<TimeRange> ReadProfileTimes(int fd, absl::string_view name);

}  // namespace hotline
