#include "lib/store/data_folder.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "lib/model/time_range.h"
#include "lib/store/layout.h"
#include "lib/store/recording.h"

namespace hotline {
namespace {

namespace fs = std::filesystem;

constexpr absl::string_view kStartFormat = "%E4Y%m%dT%H%M%SZ";
// Rows wait in buffers, so a few lie just outside the stretch that they are written to.
constexpr int64_t kSlackNs = 5 * kMinute;

// The times that a stretch's rows may have. Nothing for a folder of another kind.
std::optional<TimeRange> StretchTimes(const fs::path& folder) {
  const std::string name = folder.filename();
  absl::Time start;
  if (!absl::ParseTime(kStartFormat, name.substr(0, name.find('-')), &start, nullptr)) {
    return std::nullopt;
  }
  return TimeRange{absl::ToUnixNanos(start - absl::Nanoseconds(kSlackNs)),
                   absl::ToUnixNanos(start + absl::Nanoseconds(kMaxStretchNs + kSlackNs))};
}

// By name, which for stretches is by time.
absl::StatusOr<std::vector<fs::directory_entry>> ListFolder(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error)) {
    entries.push_back(*entry);
  }
  if (error) return ErrnoError(absl::StrCat("cannot list ", folder.string()), error.value());
  std::sort(entries.begin(), entries.end());
  return entries;
}

bool IsProfileName(const fs::path& path) { return absl::EndsWith(path.native(), kProfileSuffix); }

int64_t SizeOnDisk(const fs::path& path) {
  constexpr int64_t kBlockSize = 512;
  struct stat info{};
  return lstat(path.c_str(), &info) == 0 ? info.st_blocks * kBlockSize : 0;
}

}  // namespace

std::string NewStretchPrefix(int64_t start_ns) {
  return absl::StrCat(
      absl::FormatTime(kStartFormat, absl::FromUnixNanos(start_ns), absl::UTCTimeZone()), "-",
      absl::Hex(std::random_device()(), absl::kZeroPad8), "/");
}

absl::StatusOr<std::vector<std::string>> ListProfileFiles(const std::string& folder,
                                                          int64_t since_ns, int64_t until_ns) {
  ASSIGN_OR_RETURN(const std::vector<fs::directory_entry> entries, ListFolder(folder));
  std::error_code error;
  const bool is_recording = fs::exists(fs::path(folder) / std::string(kDescriptionFile), error);
  std::vector<std::string> paths;
  for (const fs::directory_entry& entry : entries) {
    if (!entry.is_directory(error)) {
      if (IsProfileName(entry)) paths.push_back(entry.path());
      continue;
    }
    const std::optional<TimeRange> times = StretchTimes(entry);
    if (!is_recording && !(times && times->Overlaps({since_ns, until_ns}))) continue;
    const absl::StatusOr<std::vector<fs::directory_entry>> files = ListFolder(entry);
    if (absl::IsNotFound(files.status())) continue;  // Retention has just deleted it.
    RETURN_IF_ERROR(files.status());
    for (const fs::directory_entry& file : *files) {
      if (IsProfileName(file)) paths.push_back(file.path());
    }
  }
  return paths;
}

absl::StatusOr<int64_t> EnforceRetention(const std::string& folder, const Retention& retention,
                                         int64_t now_ns, absl::string_view current_prefix) {
  struct Stretch {
    fs::path path;
    int64_t last_ns = 0;
    int64_t size = 0;
  };
  std::vector<Stretch> stretches;
  int64_t total = 0;
  ASSIGN_OR_RETURN(const std::vector<fs::directory_entry> entries, ListFolder(folder));
  for (const fs::directory_entry& entry : entries) {
    std::error_code error;
    const std::optional<TimeRange> times = StretchTimes(entry);
    if (!times || !entry.is_directory(error)) continue;
    Stretch stretch{entry, times->last_ns, SizeOnDisk(entry)};
    ASSIGN_OR_RETURN(const std::vector<fs::directory_entry> files, ListFolder(entry));
    for (const fs::directory_entry& file : files) stretch.size += SizeOnDisk(file);
    total += stretch.size;
    if (!absl::StartsWith(current_prefix, entry.path().filename().native())) {
      stretches.push_back(stretch);
    }
  }
  for (const Stretch& stretch : stretches) {
    if (total <= retention.max_size && stretch.last_ns >= now_ns - retention.max_age_ns) break;
    std::error_code error;
    fs::remove_all(stretch.path, error);
    if (error)
      return ErrnoError(absl::StrCat("cannot delete ", stretch.path.string()), error.value());
    total -= stretch.size;
  }
  return total;
}

}  // namespace hotline
