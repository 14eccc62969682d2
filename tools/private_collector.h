// A collector in this process that serves one recording, for when there is no daemon.
#pragma once

#include <memory>
#include <thread>

#include "daemon/config.h"
#include "lib/base/mailbox.h"

namespace hotline {

class PrivateCollector {
 public:
  // `connection` becomes the client's end, which must be closed before this object goes.
  static absl::StatusOr<std::unique_ptr<PrivateCollector>> Start(Config config, Fd& connection);

 private:
  explicit PrivateCollector(Config config)
      : config_(std::move(config)), collector_(config_.collector) {}

  const Config config_;
  Collector collector_;
  Bell never_closing_;
  std::jthread thread_;
};

}  // namespace hotline
