// A stretch of time, in nanoseconds since the Unix epoch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace hotline {

// Both ends belong to it. By default it is empty.
struct TimeRange {
  int64_t first_ns = std::numeric_limits<int64_t>::max();
  int64_t last_ns = std::numeric_limits<int64_t>::min();

  bool empty() const { return first_ns > last_ns; }
  bool Contains(int64_t ns) const { return first_ns <= ns && ns <= last_ns; }
  bool Overlaps(TimeRange other) const {
    return std::max(first_ns, other.first_ns) <= std::min(last_ns, other.last_ns);
  }
  void Include(TimeRange other) {
    first_ns = std::min(first_ns, other.first_ns);
    last_ns = std::max(last_ns, other.last_ns);
  }
  void Include(int64_t ns) { Include({ns, ns}); }

  bool operator==(const TimeRange&) const = default;
};

inline constexpr TimeRange kAllTime = {std::numeric_limits<int64_t>::min(),
                                       std::numeric_limits<int64_t>::max()};

// The number of whole `step`s from 0 to `ns`, rounded down also below 0.
inline int64_t WholeSteps(int64_t ns, int64_t step) {
  return (ns / step) - (ns % step < 0 ? 1 : 0);
}

}  // namespace hotline
