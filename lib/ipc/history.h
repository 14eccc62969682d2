// Asking the daemon for its always-on history.
#pragma once

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "lib/base/fd.h"

namespace hotline {

// `flag` if it is not empty, else $HOTLINE_SOCKET, else the default.
std::string SocketPath(const std::string& flag);

// Has the daemon write out what it holds, then calls `visit` with each profile file that may have
// rows between the two times. `name` is for messages only.
absl::Status ForEachHistoryFile(
    const std::string& socket_path, int64_t since_ns, int64_t until_ns,
    absl::FunctionRef<absl::Status(const std::string& name, Fd file)> visit);

}  // namespace hotline
