// Owned descriptors and memory mappings, and whole reads and writes on them.
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/types/span.h"
#include "lib/base/status.h"

namespace hotline {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.Release()) {}
  Fd& operator=(Fd&& other) noexcept;
  ~Fd() { Close(); }

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }
  int Release() { return std::exchange(fd_, -1); }
  void Close();
  // Invalid if this one is, or if the process is out of descriptors.
  Fd Duplicate() const;

 private:
  int fd_ = -1;
};

class MappedMemory {
 public:
  static absl::StatusOr<MappedMemory> Map(int fd, size_t size, int protection, int flags);
  // The whole file, read-only. An empty file gives an empty mapping.
  static absl::StatusOr<MappedMemory> MapFile(int fd);

  MappedMemory() = default;
  MappedMemory(MappedMemory&& other) noexcept { *this = std::move(other); }
  MappedMemory& operator=(MappedMemory&& other) noexcept;
  ~MappedMemory();

  char* data() const { return data_; }
  size_t size() const { return size_; }
  absl::string_view bytes() const { return {data_, size_}; }

 private:
  char* data_ = nullptr;
  size_t size_ = 0;
};

// Always close-on-exec.
absl::StatusOr<Fd> Open(const std::string& path, int flags = O_RDONLY, mode_t mode = 0);

// Opens for reading a path that somebody else may control. `root` is the directory that stands for
// "/", also in symbolic links, or -1 for our own. Devices and pipes are refused without being
// opened, because opening them can block or have effects.
absl::StatusOr<Fd> OpenRegularFile(const std::string& path, int root = -1);

// ResourceExhausted past `max_bytes`.
absl::StatusOr<std::string> ReadToEnd(int fd, size_t max_bytes = SIZE_MAX);
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes = SIZE_MAX);
absl::Status WriteAll(int fd, absl::string_view bytes);

// The index of the first of `fds` that is readable or closed, once there is one. Negative ones are
// passed over. Nothing if `timeout_ms`, when it is not negative, passes first.
std::optional<size_t> WaitForInput(absl::Span<const int> fds, int timeout_ms = -1);

// With its parents. Only the last one gets `mode`, and only if it is new.
absl::Status MakeDirectories(const std::string& path, mode_t mode);

}  // namespace hotline
