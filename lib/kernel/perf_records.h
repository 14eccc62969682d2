// The records in perf's rings, for events that were opened with the sample types here.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "bpf/frame.h"
#include "lib/kernel/process_records.h"

namespace hotline {

inline const perf_event_header& HeaderOf(absl::string_view record) {
  return *reinterpret_cast<const perf_event_header*>(record.data());
}

// Asks for forks, execs, renames, executable mappings and exits.
void RequestProcessRecords(perf_event_attr& attribute);
// Nothing for any other kind of record.
std::optional<ProcessRecord> ParseProcessRecord(absl::string_view record);

// The kernel stops an event that fires too often, and starts it again at the next tick.
struct ThrottleRecord {
  int64_t time_ns = 0;
  uint64_t event_id = 0;
  bool stopped = false;
};
std::optional<ThrottleRecord> ParseThrottleRecord(absl::string_view record);

enum class UserStack : uint8_t {
  kCopy,           // The registers and the top of the stack.
  kFramePointers,  // The kernel follows them.
};

// Asks perf itself to write samples.
void RequestSamples(perf_event_attr& attribute, UserStack user_stack);

// It points into its record.
struct PerfSample {
  uint64_t event_id = 0;
  pid_t pid = 0;
  pid_t tid = 0;
  int64_t time_ns = 0;
  uint64_t data_address = 0;
  uint64_t period = 0;  // 0 if it is the event's fixed period.
  absl::Span<const uint64_t> kernel_chain;
  absl::Span<const uint64_t> user_chain;
  bool has_registers = false;
  bool is_32_bit = false;
  hl_frame registers{};
  absl::string_view stack;  // From the stack pointer up.
};
// `sample_type` is that of the event's attribute, which PeekEventId finds.
PerfSample ParseSample(absl::string_view record, uint64_t sample_type);
uint64_t PeekEventId(absl::string_view sample_record);

}  // namespace hotline
