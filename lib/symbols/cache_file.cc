#include "lib/symbols/cache_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "lib/base/clock.h"

namespace hotline {
namespace {

constexpr char kExtension[] = ".names";
// What even an empty file counts as, which also bounds their number.
constexpr int64_t kLeastFileBytes = 64 * kKiB;

int64_t Nanoseconds(const timespec& time) { return (time.tv_sec * kSecond) + time.tv_nsec; }

void RemoveOldestPast(const std::string& folder, int64_t max_bytes) {
  struct Entry {
    int64_t used_ns;
    int64_t bytes;
    std::filesystem::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator at(folder, error), end; at != end; at.increment(error)) {
    if (struct stat info{};
        at->path().extension() == kExtension && lstat(at->path().c_str(), &info) == 0) {
      entries.push_back({Nanoseconds(info.st_mtim), std::max(info.st_size, kLeastFileBytes), *at});
    }
  }
  std::ranges::sort(entries, std::greater(), &Entry::used_ns);
  for (const Entry& entry : entries) {
    max_bytes -= entry.bytes;
    if (max_bytes < 0) unlink(entry.path.c_str());
  }
}

}  // namespace

std::string DefaultCacheDir() {
  if (const char* base = secure_getenv("XDG_CACHE_HOME"); base != nullptr && base[0] == '/') {
    return absl::StrCat(base, "/hotline");
  }
  const char* home = secure_getenv("HOME");
  return home == nullptr ? "" : absl::StrCat(home, "/.cache/hotline");
}

Fd OpenNameCache(const std::string& cache_dir, int module, uid_t owner, int64_t max_bytes) {
  struct stat info{};
  // A file without links, such as a memfd, will not be seen again.
  if (cache_dir.empty() || fstat(module, &info) != 0 || info.st_nlink == 0) return {};
  const std::string folder = absl::StrCat(cache_dir, "/names");
  // Anybody can forge a build ID or a modification time, but not an inode's change time.
  const std::string path =
      absl::StrFormat("%s/%d-%x-%x-%x-%x%s", folder, owner, info.st_dev, info.st_ino, info.st_size,
                      Nanoseconds(info.st_ctim), kExtension);
  Fd cache = Open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK).value_or(Fd());
  if (!cache.valid()) {
    if (!MakeDirectories(folder, 0700).ok()) return {};
    RemoveOldestPast(folder, max_bytes - kLeastFileBytes);
    cache = Open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CREAT, 0600).value_or(Fd());
  }
  if (fstat(cache.get(), &info) != 0 || !S_ISREG(info.st_mode) || info.st_uid != geteuid()) {
    return {};
  }
  futimens(cache.get(), nullptr);
  return cache;
}

}  // namespace hotline
