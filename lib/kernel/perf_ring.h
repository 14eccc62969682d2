// The ring that the kernel writes an event's records to. One thread reads a ring.
#pragma once

#include <linux/perf_event.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "lib/base/fd.h"

namespace hotline {

// Reads records from memory that has a ring's layout.
class RingReader {
 public:
  explicit RingReader(perf_event_mmap_page* control) : control_(control) {}

  // Takes note of what the kernel has written so far. Next() goes no further.
  void Refresh();
  // The next record with its header, or nothing. It is valid until the next call.
  absl::string_view Next();
  // Gives the kernel back the room of the records that have been read.
  void Release();

  size_t unread() const { return head_ - tail_; }
  size_t capacity() const { return control_->data_size; }

 private:
  perf_event_mmap_page* control_;
  uint64_t head_ = 0;
  uint64_t tail_ = 0;
  std::string joined_;  // A record that wraps round the end.
};

class PerfRing : public RingReader {
 public:
  // `size` is a power of two, and at least a page. PermissionDenied if that much memory may not be
  // locked.
  static absl::StatusOr<PerfRing> Map(Fd event, size_t size);

  const Fd& event() const { return event_; }

 private:
  PerfRing(Fd event, MappedMemory memory);

  Fd event_;
  MappedMemory memory_;
};

}  // namespace hotline
