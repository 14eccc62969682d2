// The daemon's socket. Each connection has a thread and carries one conversation, so a client that
// stalls delays nobody else.
#pragma once

#include <atomic>
#include <list>
#include <string>
#include <thread>

#include "daemon/config.h"
#include "daemon/history.h"

namespace hotline {

// Fails if a daemon already answers there. A socket that a dead one left is removed.
absl::Status ClaimSocketPath(const std::string& path);

class Server {
 public:
  Server(const Config& config, Collector& collector, History& history)
      : config_(config), collector_(collector), history_(history) {}

  absl::Status Listen();
  // Until `stop` is readable. Then the clients' recordings end whole, and the socket goes.
  void Run(const Fd& stop);

 private:
  struct Connection {
    Fd socket;
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  void Accept();
  absl::Status Admit(const Fd& client) const;
  absl::Status Serve(const Fd& client);
  absl::Status ServeHistory(const Fd& client, const wire::HistoryRequest& request);
  absl::Status ServeStatus(const Fd& client);
  void CloseConnections();

  const Config& config_;
  Collector& collector_;
  History& history_;
  const int64_t start_ns_ = MonotonicNs();
  Fd listener_;
  Bell closing_;
  Bell finished_;
  std::list<Connection> connections_;
};

}  // namespace hotline
