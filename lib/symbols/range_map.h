// Finds what covers an address, among ranges that may nest or overlap.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <limits>
#include <tuple>
#include <vector>

namespace hotline {

template <typename T>
class RangeMap {
 public:
  struct Range {
    uint64_t start = 0;
    uint64_t end = 0;  // Just past the last byte.
    T value{};
  };

  RangeMap() = default;

  // Where ranges overlap, the one that starts last wins, then the shortest, then the first given.
  explicit RangeMap(const std::vector<Range>& ranges) {
    std::vector<const Range*> winners_last;
    winners_last.reserve(ranges.size());
    for (const Range& range : ranges) winners_last.push_back(&range);
    std::ranges::sort(winners_last, [](const Range* a, const Range* b) {
      return std::tie(a->start, b->end, b) < std::tie(b->start, a->end, a);
    });
    pieces_.reserve(ranges.size());
    std::vector<const Range*> open;
    uint64_t at = 0;
    const auto advance_to = [&](uint64_t limit) {
      while (at < limit && !open.empty()) {
        const Range& winner = *open.back();
        const uint64_t end = std::min(winner.end, limit);
        if (at < end) pieces_.push_back({at, end, winner.value});
        at = std::max(at, end);
        if (winner.end <= limit) open.pop_back();
      }
      at = limit;
    };
    for (const Range* range : winners_last) {
      advance_to(range->start);
      open.push_back(range);
    }
    advance_to(std::numeric_limits<uint64_t>::max());
  }

  // Null if nothing covers the address.
  const T* Find(uint64_t address) const {
    const auto next = std::ranges::upper_bound(pieces_, address, {}, &Range::start);
    if (next == pieces_.begin() || address >= std::prev(next)->end) return nullptr;
    return &std::prev(next)->value;
  }

 private:
  std::vector<Range> pieces_;  // Rising, and disjoint.
};

}  // namespace hotline
