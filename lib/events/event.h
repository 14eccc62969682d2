// Events as users name them.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "lib/base/status.h"

namespace hotline {

inline constexpr absl::string_view kDefaultEvent = "cpu-clock";

struct Event {
  std::string name;  // As it was typed.
  uint32_t type = PERF_TYPE_SOFTWARE;
  uint64_t config = PERF_COUNT_SW_CPU_CLOCK;
  bool in_user = true;
  bool in_kernel = true;

  // Whether its samples say which address was touched.
  bool is_page_fault() const {
    return type == PERF_TYPE_SOFTWARE &&
           (config == PERF_COUNT_SW_PAGE_FAULTS || config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
            config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
  }
  // Whether it counts nanoseconds.
  bool is_clock() const {
    return type == PERF_TYPE_SOFTWARE &&
           (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK);
  }
};

// Each text is one or more names between commas, each with perf's ":u" or ":k" if wanted. No texts
// stand for the default event.
absl::StatusOr<std::vector<Event>> ParseEvents(absl::Span<const std::string> texts);

}  // namespace hotline
