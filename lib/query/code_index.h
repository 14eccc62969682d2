// A dictionary's code as views see it: each inlined function is a frame of its own, everything has
// a name, and the filter on code has been applied.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "lib/model/dictionary.h"
#include "lib/query/filter.h"

namespace hotline {

// One function in one frame's chain of inlined functions.
struct Site {
  FrameId frame = 0;
  LineId line = 0;
  // In CodeIndex::names(). Equal names have equal ids.
  StringId function = 0;
  StringId module = 0;
  bool passes = false;
};

class CodeIndex {
 public:
  CodeIndex(const Dictionary& dictionary, const CodeFilter& filter);

  // Innermost first, and never empty: frame 0, which a stack without frames has, is "[unknown]".
  absl::Span<const Site> SitesOf(FrameId frame) const {
    return {&sites_[first_sites_[frame]], first_sites_[frame + 1] - first_sites_[frame]};
  }
  absl::Span<const Site> sites() const { return sites_; }
  const StringTable& names() const { return names_; }

  bool is_filtered() const { return is_filtered_; }
  // Whether any of its sites passes the filter.
  bool Passes(StackId stack) const { return stack_passes_[stack]; }
  bool IsCut(StackId stack) const { return stack_is_cut_[stack]; }

 private:
  void IndexFrames(const Dictionary& dictionary, const CodeFilter& filter);

  bool is_filtered_;
  StringTable names_;
  std::vector<Site> sites_;
  std::vector<size_t> first_sites_;  // By frame, and one more.
  std::vector<bool> stack_passes_;
  std::vector<bool> stack_is_cut_;
};

}  // namespace hotline
