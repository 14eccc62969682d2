// The daemon's history: a folder for each stretch, whose name says when the stretch began.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lib/base/clock.h"
#include "lib/base/status.h"

namespace hotline {

// No row may be later than this after the start of its stretch.
inline constexpr int64_t kMaxStretchNs = kHour;

// A fresh StoreWriter::Options::name_prefix, for a sink over the data folder.
std::string NewStretchPrefix(int64_t start_ns);

// The paths of the profile files that may have rows between the two times, oldest stretch first.
// No file is opened. It also lists the files of a recording, all of them.
absl::StatusOr<std::vector<std::string>> ListProfileFiles(const std::string& folder,
                                                          int64_t since_ns, int64_t until_ns);

struct Retention {
  int64_t max_size = 0;  // In bytes on disk.
  int64_t max_age_ns = 0;
};

// Deletes whole stretches, oldest first, until the rest are within both limits, but never the one
// with `current_prefix`. Gives the size of what is left.
absl::StatusOr<int64_t> EnforceRetention(const std::string& folder, const Retention& retention,
                                         int64_t now_ns, absl::string_view current_prefix);

}  // namespace hotline
