#include "lib/ipc/history.h"

#include <cstdlib>
#include <utility>

#include "lib/ipc/client.h"

namespace hotline {

std::string SocketPath(const std::string& flag) {
  if (!flag.empty()) return flag;
  const char* variable = std::getenv("HOTLINE_SOCKET");
  return variable != nullptr && *variable != '\0' ? variable : std::string(kDefaultSocket);
}

absl::Status ForEachHistoryFile(
    const std::string& socket_path, int64_t since_ns, int64_t until_ns,
    absl::FunctionRef<absl::Status(const std::string& name, Fd file)> visit) {
  ASSIGN_OR_RETURN(const Fd daemon, ConnectToDaemon(socket_path));
  wire::Request request;
  request.mutable_history()->set_since_ns(since_ns);
  request.mutable_history()->set_until_ns(until_ns);
  for (auto reply = Ask(daemon, request);; reply = ReceiveReply(daemon)) {
    RETURN_IF_ERROR(reply.status());
    if (reply->message.has_finished()) return absl::OkStatus();
    const auto& names = reply->message.files().names();
    if (std::cmp_not_equal(names.size(), reply->fds.size())) {
      return absl::InternalError("the daemon's files and their names do not match");
    }
    for (int i = 0; i < names.size(); ++i) {
      RETURN_IF_ERROR(visit(names[i], std::move(reply->fds[i])));
    }
  }
}

}  // namespace hotline
