// A Profile of rows that are already in memory.
#pragma once

#include <utility>

#include "lib/query/gatherer.h"

namespace hotline {

inline Profile Gather(const Dictionary& dictionary, const RowBatch& batch, Detail detail = {},
                      const Selection& selection = {}) {
  Gatherer gatherer(selection, detail);
  gatherer.AddRows(dictionary, batch);
  TimeRange times;
  for (const Row& row : batch.rows) times.Include(row.time_ns);
  gatherer.EndFile(dictionary, times);
  return std::move(gatherer).Finish().value();
}

}  // namespace hotline
