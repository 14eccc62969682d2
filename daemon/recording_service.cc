#include "daemon/recording_service.h"

#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/base/text.h"

namespace hotline {
namespace {

constexpr int64_t kMaxTime = 3650 * kDay;
constexpr int64_t kMaxRequestWait = 10 * kSecond;

absl::StatusOr<wire::Sampling> WithPreset(const wire::RecordRequest& request,
                                          const Presets& presets) {
  if (request.preset().empty()) return request.sampling();
  const auto preset = presets.find(request.preset());
  if (preset == presets.end()) {
    std::vector<absl::string_view> names;
    for (const auto& known : presets) names.push_back(known.first);
    return absl::NotFoundError(absl::StrCat(
        "there is no preset \"", request.preset(), "\"", SuggestNearest(request.preset(), names),
        "; the config file has ", names.empty() ? "none" : absl::StrJoin(names, ", ")));
  }
  wire::Sampling sampling = preset->second;
  if (!request.sampling().events().empty()) sampling.clear_events();
  sampling.MergeFrom(request.sampling());
  return sampling;
}

absl::StatusOr<Target> TargetOf(wire::RecordRequest::Scope scope, std::vector<Fd> fds) {
  using Request = wire::RecordRequest;
  if (scope == Request::EVERYTHING && fds.empty()) return Target();
  if (scope == Request::CGROUP && fds.size() == 1) return Target{.cgroup = std::move(fds[0])};
  if ((scope == Request::PROCESSES || scope == Request::LAUNCHED) && !fds.empty()) {
    return Target{.processes = std::move(fds), .from_exec = scope == Request::LAUNCHED};
  }
  return absl::InvalidArgumentError("the request's descriptors do not fit its scope");
}

// Says whether the recording has ended.
absl::StatusOr<bool> SendNews(const Fd& client, Recording& recording) {
  Recording::News news = recording.TakeNews();
  wire::Reply reply;
  for (Recording::Chunk& chunk : news.chunks) {
    reply.mutable_chunk()->set_file_name(std::move(chunk.file_name));
    reply.mutable_chunk()->set_data(std::move(chunk.bytes));
    RETURN_IF_ERROR(SendReply(client, reply));
  }
  if (!news.end) return false;
  RETURN_IF_ERROR(*news.end);
  *reply.mutable_finished()->mutable_totals() = TotalsOf(recording);
  RETURN_IF_ERROR(SendReply(client, reply));
  return true;
}

}  // namespace

absl::StatusOr<RecordingSpec> SpecOf(const wire::Sampling& sampling) {
  RecordingSpec spec{.delay_ns = sampling.delay_ns(), .duration_ns = sampling.duration_ns()};
  if (std::min(spec.delay_ns, spec.duration_ns) < 0 ||
      std::max(spec.delay_ns, spec.duration_ns) > kMaxTime) {
    return absl::InvalidArgumentError(
        absl::StrCat("a delay or a duration must be from 0 to ", FormatDuration(kMaxTime)));
  }
  ASSIGN_OR_RETURN(spec.events, ParseEvents(std::vector<std::string>(sampling.events().begin(),
                                                                     sampling.events().end())));
  if (sampling.has_interval_ns()) spec.rate.interval_ns = sampling.interval_ns();
  spec.rate.period = sampling.period();
  for (const Event& event : spec.events) {
    RETURN_IF_ERROR(SamplingAttribute(event, spec.rate).status());
  }
  if (sampling.has_unwinder()) {
    ASSIGN_OR_RETURN(spec.unwinder, ParseUnwinder(sampling.unwinder()));
  }
  return spec;
}

absl::StatusOr<RecordingSpec> SpecOf(Received<wire::Request> request, const Presets& presets) {
  const wire::RecordRequest& record = request.message.record();
  ASSIGN_OR_RETURN(const wire::Sampling sampling, WithPreset(record, presets));
  ASSIGN_OR_RETURN(RecordingSpec spec, SpecOf(sampling));
  ASSIGN_OR_RETURN(spec.target, TargetOf(record.scope(), std::move(request.fds)));
  return spec;
}

wire::Totals TotalsOf(const Recording& recording) {
  const RecordingTotals totals = recording.totals();
  wire::Totals sent;
  sent.set_samples(totals.samples);
  sent.set_cut(totals.cut);
  sent.set_lost(totals.lost);
  sent.set_shortened(totals.shortened);
  sent.set_lost_process_records(totals.lost_process_records);
  sent.set_walked_in_kernel(totals.walked_in_kernel);
  return sent;
}

absl::Status ServeRecording(const Fd& client, Received<wire::Request> request,
                            const Presets& presets, Collector& collector, const Bell& closing) {
  ASSIGN_OR_RETURN(RecordingSpec spec, SpecOf(std::move(request), presets));
  wire::Reply reply;
  wire::Started& started = *reply.mutable_started();
  for (const Event& event : spec.events) started.add_events(event.name);
  ASSIGN_OR_RETURN(const std::shared_ptr<Recording> recording, collector.Start(std::move(spec)));
  const absl::Cleanup abandon = [&] { recording->Abandon(); };
  started.set_unwinder(std::string(UnwinderName(recording->unwinder)));
  started.mutable_warnings()->Assign(recording->warnings.begin(), recording->warnings.end());
  RETURN_IF_ERROR(SendReply(client, reply));

  enum Input : uint8_t { kNews, kClient, kClosing };
  std::vector<int> inputs = {recording->news_fd().get(), client.get(), closing.fd().get()};
  while (true) {
    const std::optional<size_t> input = WaitForInput(inputs);
    if (input == kNews) {
      ASSIGN_OR_RETURN(const bool ended, SendNews(client, *recording));
      if (ended) return absl::OkStatus();
    } else if (input == kClient) {
      ASSIGN_OR_RETURN(const auto next, ReceiveRequest(client, MonotonicNs() + kMaxRequestWait));
      if (!next.message.has_stop()) return absl::InvalidArgumentError("a recording is under way");
      recording->RequestStop();
    } else if (input == kClosing) {
      inputs.pop_back();
      recording->RequestStop();
    }
  }
}

}  // namespace hotline
