// Durations and sizes as people type and read them.
#pragma once

#include <cstdint>
#include <string>

#include "lib/base/status.h"

namespace hotline {

inline constexpr int64_t kKiB = 1024;
inline constexpr int64_t kMiB = 1024 * kKiB;
inline constexpr int64_t kGiB = 1024 * kMiB;

// "10.1ms", "10 ms", "5m", "1h30m", "14d", in nanoseconds. A bare number other than 0 is refused.
absl::StatusOr<int64_t> ParseDuration(absl::string_view text);
// "512KiB", "4M", "2 GB", "4096", in bytes. K and KiB are 1024; KB is 1000.
absl::StatusOr<int64_t> ParseSize(absl::string_view text);

// Three significant digits: "10.1ms", "2.5s", "14d".
std::string FormatDuration(int64_t ns);
// "512KiB", "1.5MiB".
std::string FormatSize(int64_t bytes);
// "1,234,567".
std::string FormatCount(int64_t count);

}  // namespace hotline
