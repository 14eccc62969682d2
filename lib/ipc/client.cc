#include "lib/ipc/client.h"

#include <sys/socket.h>

#include "absl/strings/str_cat.h"
#include "lib/base/clock.h"

namespace hotline {
namespace {

// Longer than the daemon waits for names before it answers without them.
constexpr int64_t kMaxFirstReplyWait = kMinute;

}  // namespace

absl::StatusOr<Fd> ConnectToDaemon(const std::string& socket_path) {
  ASSIGN_OR_RETURN(const sockaddr_un address, SocketAddress(socket_path));
  Fd daemon(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (connect(daemon.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    return daemon;
  }
  if (errno == EACCES) {
    return absl::PermissionDeniedError(absl::StrCat(
        "permission denied for the daemon at ", socket_path, "; only its own user may connect"));
  }
  return absl::UnavailableError(
      absl::StrCat(ErrnoError(absl::StrCat("no daemon answers at ", socket_path)).message(),
                   "; start hotlined, or name its socket with --socket"));
}

absl::StatusOr<Received<wire::Reply>> Ask(const Fd& daemon, const wire::Request& request,
                                          absl::Span<const int> fds) {
  // A daemon that refuses us closes at once, and has said why.
  const absl::Status sent = SendRequest(daemon, request, fds);
  if (!sent.ok() && !absl::IsUnavailable(sent)) return sent;
  return ReceiveReply(daemon, MonotonicNs() + kMaxFirstReplyWait);
}

absl::StatusOr<wire::DaemonStatus> AskStatus(const std::string& socket_path) {
  ASSIGN_OR_RETURN(const Fd daemon, ConnectToDaemon(socket_path));
  wire::Request request;
  request.mutable_status();
  ASSIGN_OR_RETURN(const auto reply, Ask(daemon, request));
  return reply.message.status();
}

}  // namespace hotline
