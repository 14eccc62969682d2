// Gets hold of the very file that a process mapped, whatever has happened to its path since.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>

#include "lib/base/fd.h"
#include "lib/kernel/process_records.h"

namespace hotline {

// Changes when a file is written.
struct FileStamp {
  int64_t size = 0;
  int64_t modified_ns = 0;

  bool operator==(const FileStamp&) const = default;
};
FileStamp StampOf(const struct stat& info);
std::optional<FileStamp> StampOf(const Fd& file);

// Who mapped a file, and when.
struct Mapper {
  pid_t tid = 0;
  pid_t parent_pid = 0;  // It is likely to have the same root directory, and to live longer.
  int64_t wall_ns = 0;
};

// Whether the file that is there now was written after it was mapped.
bool WrittenSince(const struct stat& info, const Mapper& mapper);

// The error is a clause that says why the module has no names.
absl::StatusOr<Fd> OpenMappedFile(const MemoryArea& area, const Mapper& mapper);
// Invalid if the process and its parent are both gone.
Fd OpenRootOf(const Mapper& mapper);

// A copy in memory, with the same owner.
absl::StatusOr<Fd> CopyOfFile(const Fd& file);
// The code that the kernel maps into every 64-bit process, as a file.
absl::StatusOr<Fd> CopyOfVdso();

}  // namespace hotline
