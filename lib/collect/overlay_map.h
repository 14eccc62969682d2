// Values over ranges of addresses, where a new range covers what was there, as mmap does.
#pragma once

#include <utility>

#include "absl/container/btree_map.h"
#include "lib/base/address.h"

namespace hotline {

template <typename T>
class OverlayMap {
 public:
  struct Range {
    RuntimeAddress start;
    RuntimeAddress end;
    T value;

    bool Contains(RuntimeAddress address) const { return start <= address && address < end; }
  };
  // By their ends, so that one search finds the range that holds an address or else the next.
  using Ranges = absl::btree_map<RuntimeAddress, Range>;

  // Calls `covered` with each part of an earlier range that goes.
  template <typename Covered>
  void Assign(Range range, Covered covered) {
    if (range.end <= range.start) return;
    while (true) {
      const auto next = ranges_.upper_bound(range.start);
      if (next == ranges_.end() || next->second.start >= range.end) break;
      Range old = std::move(next->second);
      ranges_.erase(next);
      if (old.start < range.start) Insert({old.start, range.start, old.value});
      if (old.end > range.end) Insert({range.end, old.end, old.value});
      covered(Range{std::max(old.start, range.start), std::min(old.end, range.end),
                    std::move(old.value)});
    }
    Insert(std::move(range));
  }

  template <typename Predicate>
  void EraseIf(Predicate goes) {
    absl::erase_if(ranges_, [&](const auto& entry) { return goes(entry.second); });
  }

  // Valid until the next change.
  const Range* Find(RuntimeAddress address) const {
    const auto next = ranges_.upper_bound(address);
    return next != ranges_.end() && next->second.Contains(address) ? &next->second : nullptr;
  }

  const Ranges& ranges() const { return ranges_; }

 private:
  void Insert(Range range) {
    const RuntimeAddress end = range.end;
    ranges_.emplace(end, std::move(range));
  }

  Ranges ranges_;
};

}  // namespace hotline
