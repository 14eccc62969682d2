#include <getopt.h>

#include <array>
#include <exception>
#include <iostream>
#include <string>

#include "absl/strings/str_cat.h"
#include "daemon/config.h"
#include "daemon/history.h"
#include "daemon/server.h"
#include "lib/base/log.h"
#include "lib/base/signals.h"

namespace hotline {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageFailure = 2;

constexpr absl::string_view kUsage = R"(Usage: hotlined [--config FILE] [--check-config]
Samples this machine's programs, keeps their history, and serves the hotline command.
It stays in the foreground until SIGTERM or Ctrl-C.

  -c, --config FILE   The settings (default: /etc/hotline/hotline.toml, if there is one)
      --check-config  Only check the settings
      --version       Print the version

Example:
  hotlined --config hotline.toml
)";

absl::Status RunDaemon(const Config& config) {
  const Fd signals = WatchEndingSignals();
  RETURN_IF_ERROR(ClaimSocketPath(config.socket));
  RETURN_IF_ERROR(MakeDirectories(config.collector.symbols.cache_dir, 0700));
  Collector collector(config.collector);
  ASSIGN_OR_RETURN(const std::unique_ptr<History> history, History::Start(config, collector));
  // Last, so that whoever waits for the socket finds sampling under way.
  Server server(config, collector, *history);
  RETURN_IF_ERROR(server.Listen());
  Log(absl::StrCat("listening at ", config.socket,
                   config.always_on ? absl::StrCat(", and sampling every ",
                                                   FormatDuration(config.sampling.interval_ns()))
                                    : ""));
  server.Run(signals);
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  constexpr auto kOptions = std::to_array<option>({{"config", required_argument, nullptr, 'c'},
                                                   {"check-config", no_argument, nullptr, 'C'},
                                                   {"help", no_argument, nullptr, 'h'},
                                                   {"version", no_argument, nullptr, 'V'},
                                                   {}});
  std::string config_file;
  bool only_check = false;
  for (int flag = 0; (flag = getopt_long(argc, argv, "c:h", kOptions.data(), nullptr)) != -1;) {
    if (flag == '?') return kUsageFailure;
    if (flag == 'h' || flag == 'V') {
      std::cout << (flag == 'h' ? kUsage : "hotlined " HOTLINE_VERSION "\n");
      return 0;
    }
    if (flag == 'c') config_file = optarg;
    only_check |= flag == 'C';
  }
  if (optind < argc) {
    Log(absl::StrCat("unexpected argument ", argv[optind], "; name a config file with --config"));
    return kUsageFailure;
  }
  const absl::StatusOr<Config> config = LoadConfig(config_file);
  const absl::Status status = config.ok() && !only_check ? RunDaemon(*config) : config.status();
  if (!status.ok() || only_check) Log(status.ok() ? "the settings are valid" : status.message());
  return status.ok() ? 0 : kFailure;
}

}  // namespace
}  // namespace hotline

int main(int argc, char** argv) {
  try {
    return hotline::Main(argc, argv);
  } catch (const std::exception& error) {
    hotline::Log(error.what());
    return hotline::kFailure;
  }
}
