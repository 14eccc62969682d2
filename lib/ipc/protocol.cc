#include "lib/ipc/protocol.h"

#include <sys/socket.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "lib/base/units.h"

namespace hotline {
namespace {

constexpr size_t kMaxRequestBytes = 64 * kKiB;
constexpr size_t kMaxReplyBytes = 1 * kGiB;

template <typename T>
absl::StatusOr<Received<T>> Receive(const Fd& socket, size_t max_bytes, int64_t deadline_ns) {
  ASSIGN_OR_RETURN(Message raw, ReceiveMessage(socket.get(), max_bytes, deadline_ns));
  Received<T> received{.fds = std::move(raw.fds)};
  if (!received.message.ParseFromString(raw.bytes)) {
    return absl::InvalidArgumentError("the message is not in Hotline's protocol");
  }
  return received;
}

}  // namespace

absl::StatusOr<sockaddr_un> SocketAddress(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) {
    return absl::InvalidArgumentError(absl::StrCat("the path of a socket must have from 1 to ",
                                                   sizeof address.sun_path - 1, " bytes: ", path));
  }
  path.copy(address.sun_path, path.size());
  return address;
}

absl::Status SendRequest(const Fd& socket, wire::Request request, absl::Span<const int> fds) {
  request.set_version(kProtocolVersion);
  return SendMessage(socket.get(), request.SerializeAsString(), fds);
}

absl::StatusOr<Received<wire::Request>> ReceiveRequest(const Fd& socket, int64_t deadline_ns) {
  ASSIGN_OR_RETURN(auto request, Receive<wire::Request>(socket, kMaxRequestBytes, deadline_ns));
  if (request.message.version() != kProtocolVersion) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the daemon speaks version ", kProtocolVersion, " of the protocol and this client version ",
        request.message.version(), "; use the same release of both, and restart the daemon"));
  }
  return request;
}

absl::Status SendReply(const Fd& socket, const wire::Reply& reply, absl::Span<const int> fds) {
  return SendMessage(socket.get(), reply.SerializeAsString(), fds);
}

absl::Status SendError(const Fd& socket, const absl::Status& error) {
  wire::Reply reply;
  reply.mutable_error()->set_code(error.raw_code());
  reply.mutable_error()->set_message(std::string(error.message()));
  return SendReply(socket, reply);
}

absl::StatusOr<Received<wire::Reply>> ReceiveReply(const Fd& socket, int64_t deadline_ns) {
  auto reply = Receive<wire::Reply>(socket, kMaxReplyBytes, deadline_ns);
  if (!reply.ok()) return WithContext("no answer from the daemon", reply.status());
  if (!reply->message.has_error()) return reply;
  const wire::Error& error = reply->message.error();
  const auto last_code = static_cast<int>(absl::StatusCode::kUnauthenticated);
  return absl::Status(error.code() > 0 && error.code() <= last_code
                          ? static_cast<absl::StatusCode>(error.code())
                          : absl::StatusCode::kUnknown,
                      error.message());
}

}  // namespace hotline
