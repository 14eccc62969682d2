#include "lib/base/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "lib/base/clock.h"

namespace hotline {
namespace {

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(kMaxMessageFds * sizeof(int))> bytes{};
};

absl::Status PeerGone() { return absl::UnavailableError("the other side closed the connection"); }

absl::Status SendBytes(int socket, absl::string_view bytes, absl::Span<const int> fds) {
  while (!bytes.empty()) {
    iovec data{const_cast<char*>(bytes.data()), bytes.size()};
    msghdr message{.msg_iov = &data, .msg_iovlen = 1};
    ControlBuffer control;
    if (!fds.empty()) {
      message.msg_control = control.bytes.data();
      message.msg_controllen = CMSG_SPACE(fds.size() * sizeof(int));
      cmsghdr* header = CMSG_FIRSTHDR(&message);
      *header = {CMSG_LEN(fds.size() * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
      std::memcpy(CMSG_DATA(header), fds.data(), fds.size() * sizeof(int));
    }
    const ssize_t count = TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
    if (count < 0) {
      return errno == EPIPE || errno == ECONNRESET ? PeerGone() : ErrnoError("cannot send");
    }
    bytes.remove_prefix(count);
    fds = {};
  }
  return absl::OkStatus();
}

absl::Status WaitUntilReadable(int socket, int64_t deadline_ns) {
  if (deadline_ns == kNoDeadline) return absl::OkStatus();
  while (true) {
    const int64_t left = deadline_ns - MonotonicNs();
    if (left <= 0) return absl::DeadlineExceededError("the other side did not answer in time");
    pollfd watched{.fd = socket, .events = POLLIN};
    const timespec timeout = ToTimespec(left);
    if (ppoll(&watched, 1, &timeout, nullptr) > 0) return absl::OkStatus();
  }
}

absl::Status ReceiveBytes(int socket, absl::Span<char> room, int64_t deadline_ns,
                          std::vector<Fd>& fds) {
  while (!room.empty()) {
    RETURN_IF_ERROR(WaitUntilReadable(socket, deadline_ns));
    iovec data{room.data(), room.size()};
    ControlBuffer control;
    msghdr message{.msg_iov = &data,
                   .msg_iovlen = 1,
                   .msg_control = control.bytes.data(),
                   .msg_controllen = control.bytes.size()};
    const ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (count == 0 || (count < 0 && errno == ECONNRESET)) return PeerGone();
    if (count < 0) return ErrnoError("cannot receive");
    const cmsghdr* header = CMSG_FIRSTHDR(&message);
    if (header != nullptr && header->cmsg_type == SCM_RIGHTS) {
      std::vector<int> numbers((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
      std::memcpy(numbers.data(), CMSG_DATA(header), numbers.size() * sizeof(int));
      for (const int number : numbers) fds.emplace_back(number);
    }
    if ((message.msg_flags & MSG_CTRUNC) != 0 || fds.size() > kMaxMessageFds) {
      return absl::ResourceExhaustedError("a message came with too many descriptors");
    }
    room.remove_prefix(count);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::pair<Fd, Fd>> MakeSocketPair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return ErrnoError("cannot make a pair of sockets");
  }
  return std::pair(Fd(ends[0]), Fd(ends[1]));
}

absl::Status SendMessage(int socket, absl::string_view bytes, absl::Span<const int> fds) {
  if (fds.size() > kMaxMessageFds || bytes.size() > std::numeric_limits<uint32_t>::max()) {
    return absl::ResourceExhaustedError("the message is too large to send");
  }
  const auto size = static_cast<uint32_t>(bytes.size());
  RETURN_IF_ERROR(SendBytes(socket, {reinterpret_cast<const char*>(&size), sizeof size}, fds));
  return SendBytes(socket, bytes, {});
}

absl::StatusOr<Message> ReceiveMessage(int socket, size_t max_bytes, int64_t deadline_ns) {
  Message message;
  uint32_t size = 0;
  RETURN_IF_ERROR(ReceiveBytes(socket, {reinterpret_cast<char*>(&size), sizeof size}, deadline_ns,
                               message.fds));
  if (size > max_bytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("a message of ", size, " bytes is over the limit of ", max_bytes));
  }
  // Memory follows what has arrived, not what was announced.
  constexpr size_t kFirstPart = 1 << 20;
  for (size_t have = 0; have < size; have = message.bytes.size()) {
    message.bytes.resize(std::min<size_t>(size, kFirstPart + (8 * have)));
    RETURN_IF_ERROR(ReceiveBytes(socket, absl::MakeSpan(message.bytes).subspan(have), deadline_ns,
                                 message.fds));
  }
  return message;
}

}  // namespace hotline
