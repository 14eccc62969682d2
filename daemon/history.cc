#include "daemon/history.h"

#include <sys/file.h>

#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "daemon/recording_service.h"
#include "lib/base/log.h"
#include "lib/kernel/cgroup.h"

namespace hotline {
namespace {

constexpr int kLimitsIntervalMs = 60'000;
// History is deleted a stretch at a time, so none may be more than this part of the whole.
constexpr int64_t kMinStretches = 8;
constexpr std::chrono::seconds kMaxSyncWait(30);

}  // namespace

History::History(const Config& config, Fd lock, std::unique_ptr<FolderSink> sink)
    : config_(config), lock_(std::move(lock)), sink_(std::move(sink)) {}

absl::StatusOr<std::unique_ptr<History>> History::Start(const Config& config,
                                                        Collector& collector) {
  ASSIGN_OR_RETURN(std::unique_ptr<FolderSink> sink, FolderSink::Create(config.data_dir));
  ASSIGN_OR_RETURN(Fd lock, Open(config.data_dir, O_RDONLY | O_DIRECTORY));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return absl::AlreadyExistsError(absl::StrCat("another daemon is using ", config.data_dir,
                                                 "; stop it, or set another data_dir"));
  }
  std::unique_ptr<History> history(new History(config, std::move(lock), std::move(sink)));
  if (config.always_on) {
    RETURN_IF_ERROR(
        WithContext("cannot start always-on sampling", history->StartSampling(collector)));
  }
  history->thread_ = std::jthread(&History::Run, history.get());
  return history;
}

absl::Status History::StartSampling(Collector& collector) {
  ASSIGN_OR_RETURN(RecordingSpec spec, SpecOf(config_.sampling));
  spec.is_history = true;
  if (config_.cgroup != "/") {
    ASSIGN_OR_RETURN(spec.target.cgroup, OpenCgroup(config_.cgroup));
  }
  for (const Event& event : spec.events) events_.push_back(event.name);
  ASSIGN_OR_RETURN(recording_, collector.Start(std::move(spec)));
  for (const std::string& warning : recording_->warnings) Warn(warning);
  return absl::OkStatus();
}

History::~History() {
  if (recording_ != nullptr) recording_->RequestStop();
  closing_.Ring();
}

void History::Run() {
  // While there is a recording, it is the recording's end that ends this.
  const int input = recording_ != nullptr ? recording_->news_fd().get() : closing_.fd().get();
  int64_t enforced_ns = 0;
  for (bool ended = false; !ended;) {
    bool over_size = false;
    {
      const std::scoped_lock lock(mutex_);
      over_size = bytes_ > config_.retention.max_size;
    }
    if (over_size || MonotonicNs() - enforced_ns >= kLimitsIntervalMs * kMillisecond ||
        enforced_ns == 0) {
      enforced_ns = MonotonicNs();
      EnforceLimits();
    }
    if (WaitForInput({input}, kLimitsIntervalMs)) ended = recording_ == nullptr || WriteNews();
  }
}

bool History::WriteNews() {
  const Recording::News news = recording_->TakeNews();
  if (std::exchange(stretch_prefix_, news.stretch_prefix) != news.stretch_prefix) {
    stretch_bytes_ = 0;
  }
  absl::Status status = sink_->Retry();
  bool needs_new_stretch = false;
  int64_t bytes = 0;
  for (const auto& [file_name, data] : news.chunks) {
    const absl::Status appended = sink_->Append(file_name, data);
    // Later chunks build on the one that was dropped, so its file cannot go on.
    needs_new_stretch |= absl::IsDataLoss(appended);
    status.Update(appended);
    bytes += static_cast<int64_t>(data.size());
  }
  stretch_bytes_ += bytes;
  if (needs_new_stretch || stretch_bytes_ > config_.retention.max_size / kMinStretches) {
    stretch_bytes_ = 0;
    recording_->RequestNewStretch();
  }
  if (news.end) status.Update(*news.end);
  SetProblem(status);

  const std::scoped_lock lock(mutex_);
  bytes_ += bytes;
  synced_ = news.end ? UINT64_MAX : news.synced;
  written_.notify_all();
  return news.end.has_value();
}

void History::SetProblem(const absl::Status& status) {
  const std::scoped_lock lock(mutex_);
  if (problem_.empty() && !status.ok()) Warn(status.message());
  if (!problem_.empty() && status.ok()) Log("history is being written again");
  problem_ = std::string(status.message());
}

void History::EnforceLimits() {
  const absl::StatusOr<int64_t> size =
      EnforceRetention(config_.data_dir, config_.retention, WallNs(), stretch_prefix_);
  if (!size.ok()) return Warn(size.status().message());
  const std::scoped_lock lock(mutex_);
  bytes_ = *size;
}

absl::StatusOr<std::vector<std::string>> History::Files(int64_t since_ns, int64_t until_ns) {
  if (recording_ != nullptr) {
    const uint64_t ticket = recording_->RequestSync();
    std::unique_lock lock(mutex_);
    written_.wait_for(lock, kMaxSyncWait, [&] { return synced_ >= ticket; });
  }
  return ListProfileFiles(config_.data_dir, since_ns, until_ns);
}

void History::Describe(wire::DaemonStatus& status) const {
  status.set_interval_ns(config_.sampling.interval_ns());
  if (recording_ != nullptr) {
    status.set_always_on(true);
    status.mutable_events()->Assign(events_.begin(), events_.end());
    status.set_unwinder(std::string(UnwinderName(recording_->unwinder)));
    *status.mutable_totals() = TotalsOf(*recording_);
  }
  const std::scoped_lock lock(mutex_);
  status.set_history_bytes(bytes_);
  status.set_problem(problem_);
}

}  // namespace hotline
