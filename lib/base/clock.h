// Times and durations are signed nanoseconds throughout.
#pragma once

#include <cstdint>
#include <ctime>

namespace hotline {

inline constexpr int64_t kMicrosecond = 1000;
inline constexpr int64_t kMillisecond = 1000 * kMicrosecond;
inline constexpr int64_t kSecond = 1000 * kMillisecond;
inline constexpr int64_t kMinute = 60 * kSecond;
inline constexpr int64_t kHour = 60 * kMinute;
inline constexpr int64_t kDay = 24 * kHour;

inline int64_t ReadClock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return (now.tv_sec * kSecond) + now.tv_nsec;
}

// The clock of the kernel's records and of deadlines.
inline int64_t MonotonicNs() { return ReadClock(CLOCK_MONOTONIC); }
// Since the Unix epoch: the clock of everything that is stored.
inline int64_t WallNs() { return ReadClock(CLOCK_REALTIME); }

inline timespec ToTimespec(int64_t ns) { return {.tv_sec = ns / kSecond, .tv_nsec = ns % kSecond}; }

}  // namespace hotline
