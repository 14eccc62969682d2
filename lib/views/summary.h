// What every view says of its samples besides its rows: how many there were, and every doubt.
#pragma once

#include "lib/query/code_index.h"
#include "lib/query/profile.h"
#include "lib/views/table.h"

namespace hotline {

// What percentages are shares of: the selected samples, before the filter on code. So a function's
// share stays the same when others are filtered away.
Cost WholeCost(const Profile& profile);

double Percent(int64_t part, int64_t whole);
CellStyle StyleOf(const Stream& stream);

// A table with its meta, summary and notes, and no columns yet.
Table Summarize(const Profile& profile, const CodeIndex& code);

}  // namespace hotline
