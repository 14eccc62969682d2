// Length-prefixed messages, with descriptors attached, on a connected Unix stream socket. Calls
// block. One thread may send while another receives.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "lib/base/fd.h"

namespace hotline {

inline constexpr size_t kMaxMessageFds = 64;
inline constexpr int64_t kNoDeadline = std::numeric_limits<int64_t>::max();

struct Message {
  std::string bytes;
  std::vector<Fd> fds;
};

// Two ends of one connection, both close-on-exec.
absl::StatusOr<std::pair<Fd, Fd>> MakeSocketPair();

// Unavailable when the peer has gone.
absl::Status SendMessage(int socket, absl::string_view bytes, absl::Span<const int> fds = {});

// Unavailable when the peer has gone, ResourceExhausted past `max_bytes`, and DeadlineExceeded
// once MonotonicNs() passes `deadline_ns`. After an error the socket is of no further use.
absl::StatusOr<Message> ReceiveMessage(int socket, size_t max_bytes,
                                       int64_t deadline_ns = kNoDeadline);

}  // namespace hotline
