// Self and total costs, by any keys.
#pragma once

#include <cstddef>
#include <vector>

#include "absl/types/span.h"
#include "lib/query/code_index.h"
#include "lib/query/keys.h"
#include "lib/query/profile.h"

namespace hotline {

struct Group {
  // The costliest row and site that have the group's keys, from which those can be read. Of
  // equally costly sites in one frame, the innermost.
  const Row* row = nullptr;
  const Site* site = nullptr;
  size_t modules = 0;  // How many its sites are in.

  Cost self;   // Of the samples whose innermost site is in the group.
  Cost total;  // Of those with any site in it. Each counts once, however deep its recursion.
};

// In no promised order. A site that does not pass the filter is in no group. For each value of the
// sample's keys, it visits every frame that the stacks have in common only once.
std::vector<Group> GroupBy(absl::Span<const Key> keys, const Profile& profile,
                           const CodeIndex& code);

}  // namespace hotline
