#include "lib/kernel/perf_ring.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace hotline {

void RingReader::Refresh() { head_ = __atomic_load_n(&control_->data_head, __ATOMIC_ACQUIRE); }

absl::string_view RingReader::Next() {
  if (tail_ == head_) return {};
  const char* data = reinterpret_cast<const char*>(control_) + control_->data_offset;
  const size_t offset = tail_ & (capacity() - 1);
  // Records are whole words, so a header never wraps.
  const size_t size = reinterpret_cast<const perf_event_header*>(data + offset)->size;
  tail_ += size;
  const size_t before_end = capacity() - offset;
  if (size <= before_end) return {data + offset, size};
  joined_.assign(data + offset, before_end).append(data, size - before_end);
  return joined_;
}

void RingReader::Release() { __atomic_store_n(&control_->data_tail, tail_, __ATOMIC_RELEASE); }

PerfRing::PerfRing(Fd event, MappedMemory memory)
    : RingReader(reinterpret_cast<perf_event_mmap_page*>(memory.data())),
      event_(std::move(event)),
      memory_(std::move(memory)) {}

absl::StatusOr<PerfRing> PerfRing::Map(Fd event, size_t size) {
  absl::StatusOr<MappedMemory> memory =
      MappedMemory::Map(event.get(), getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED);
  if (!memory.ok()) return WithContext("cannot make a buffer for samples", memory.status());
  return PerfRing(std::move(event), *std::move(memory));
}

}  // namespace hotline
