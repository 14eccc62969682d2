// The always-on recording, and the thread that writes it to the data folder and keeps that within
// its limits. Its methods are safe from any thread.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "daemon/config.h"
#include "lib/store/folder_sink.h"

namespace hotline {

class History {
 public:
  // Takes the data folder for this daemon alone, and starts sampling if the config says so.
  static absl::StatusOr<std::unique_ptr<History>> Start(const Config& config, Collector& collector);
  // Writes the last samples.
  ~History();

  // The files that may have rows between the two times, with all that was sampled up to now.
  absl::StatusOr<std::vector<std::string>> Files(int64_t since_ns, int64_t until_ns);

  // Fills in the members that concern always-on sampling.
  void Describe(wire::DaemonStatus& status) const;

 private:
  History(const Config& config, Collector& collector, Fd lock, std::unique_ptr<FolderSink> sink);
  absl::Status StartSampling();
  void Run();
  void WriteNews();
  void EnforceLimits();
  void SetProblem(const absl::Status& status);

  const Config& config_;
  Collector& collector_;
  const Fd lock_;
  Bell closing_;

  // The thread's own.
  std::unique_ptr<FolderSink> sink_;
  std::string stretch_prefix_;
  int64_t stretch_bytes_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable written_;
  // Null if always-on sampling is off, or is about to start again. Only the thread changes it.
  std::shared_ptr<Recording> recording_;
  RecordingTotals earlier_totals_;  // Of the recordings before it.
  std::vector<std::string> events_;
  uint64_t synced_ = 0;
  int64_t bytes_ = 0;
  std::string problem_;

  std::jthread thread_;
};

}  // namespace hotline
