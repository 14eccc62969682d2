#include "lib/collect/sample_source.h"

#include <algorithm>
#include <utility>

#include "lib/base/clock.h"
#include "lib/base/units.h"
#include "lib/kernel/perf_records.h"

namespace hotline {
namespace {

constexpr size_t kMinRingBytes = 64 * kKiB;
constexpr size_t kRecordRingBytes = 1 * kMiB;
constexpr size_t kLargestRecord = 5 * kKiB;  // A mapping with the longest path.

absl::StatusOr<PerfRing> OpenRing(perf_event_attr owner, PerfScope scope, int cpu, size_t bytes,
                                  size_t wakeup_bytes) {
  owner.watermark = 1;
  owner.wakeup_watermark = std::min(wakeup_bytes, bytes / 4);
  ASSIGN_OR_RETURN(Fd event, OpenPerfEvent(owner, scope, cpu, "anything"));
  return PerfRing::Map(std::move(event), bytes);
}

}  // namespace

absl::Status SampleSource::OpenRings(RingPlan plan) {
  ASSIGN_OR_RETURN(const std::vector<int> numbers, OnlineCpus());
  size_t record_bytes = kRecordRingBytes;
  while (cpus_.size() < numbers.size()) {
    const int number = numbers[cpus_.size()];
    absl::StatusOr<PerfRing> records =
        OpenRing(SilentEvent(), {0}, number, record_bytes, plan.record_wakeup_bytes);
    absl::StatusOr<PerfRing> samples = records.ok()
                                           ? OpenRing(plan.sample_owner, plan.owner_scope, number,
                                                      plan.sample_bytes, plan.sample_wakeup_bytes)
                                           : records.status();
    if (samples.ok()) {
      cpus_.push_back({number, *std::move(records), *std::move(samples)});
      continue;
    }
    // An ordinary user may lock only so much memory.
    if (!absl::IsPermissionDenied(samples.status()) || plan.sample_bytes <= kMinRingBytes) {
      return samples.status();
    }
    cpus_.clear();
    plan.sample_bytes /= 2;
    record_bytes = std::clamp(plan.sample_bytes / 8, kMinRingBytes, kRecordRingBytes);
  }
  return absl::OkStatus();
}

absl::Status SampleSource::ListenToProcesses(PerfScope scope, const Cpu& cpu) {
  perf_event_attr attribute = SilentEvent();
  RequestProcessRecords(attribute);
  attribute.inherit = scope.thread > 0;
  // A narrower scope might hear of a program's coming and not of its going.
  attribute.ksymbol = scope.thread < 0 && scope.cgroup < 0;
  ASSIGN_OR_RETURN(Fd event, OpenPerfEvent(attribute, scope, cpu.number, "the target"));
  RETURN_IF_ERROR(RedirectOutput(event, cpu.records.event()));
  listeners_.push_back({.fd = std::move(event), .cpu = static_cast<uint16_t>(cpu.number)});
  return absl::OkStatus();
}

absl::StatusOr<SampleSource::OpenEvent*> SampleSource::OpenSampledEvent(perf_event_attr attribute,
                                                                        PerfScope scope,
                                                                        const Cpu& cpu,
                                                                        uint16_t event,
                                                                        absl::string_view name) {
  attribute.disabled = 1;
  attribute.inherit = scope.thread > 0;
  absl::StatusOr<Fd> fd = OpenPerfEvent(attribute, scope, cpu.number, name);
  if (absl::IsPermissionDenied(fd.status()) && !attribute.exclude_user) {
    attribute.exclude_kernel = attribute.exclude_callchain_kernel = 1;
    fd = OpenPerfEvent(attribute, scope, cpu.number, name);
    lacks_kernel_ = true;
  }
  RETURN_IF_ERROR(fd.status());
  RETURN_IF_ERROR(RedirectOutput(*fd, cpu.samples.event()));
  const uint64_t id = PerfEventId(*fd);
  return &(events_[id] = {*std::move(fd), event, static_cast<uint16_t>(cpu.number)});
}

const SampleSource::OpenEvent* SampleSource::FindEvent(uint64_t id) const {
  const auto found = events_.find(id);
  return found == events_.end() ? nullptr : &found->second;
}

void SampleSource::SetSampling(bool on) {
  for (const auto& [id, event] : events_) SetEnabled(event.fd, on);
}

const std::deque<ProcessRecord>& SampleSource::UpcomingRecords() {
  const size_t known = upcoming_.size();
  for (Cpu& cpu : cpus_) {
    cpu.records.Refresh();
    // The kernel tells of a loss only with the next record that fits, which is too late for the
    // samples in between.
    const bool is_full = cpu.records.unread() + kLargestRecord > cpu.records.capacity();
    int64_t last_ns = 0;
    for (auto bytes = cpu.records.Next(); !bytes.empty(); bytes = cpu.records.Next()) {
      records_were_lost_ |= HeaderOf(bytes).type == PERF_RECORD_LOST;
      std::optional<ProcessRecord> record = ParseProcessRecord(bytes);
      if (!record) continue;
      last_ns = record->time_ns;
      record->arrival = ++arrivals_;
      if (record->pid > 0 || HeaderOf(bytes).type == PERF_RECORD_KSYMBOL) {
        upcoming_.push_back(*std::move(record));
      }
    }
    if (is_full)
      upcoming_.push_back({.time_ns = last_ns, .arrival = ++arrivals_, .change = RecordsLost{}});
    cpu.records.Release();
  }
  if (upcoming_.size() > known) {
    std::ranges::sort(upcoming_, {}, [](const ProcessRecord& record) {
      return std::pair(record.time_ns, record.arrival);
    });
  }
  return upcoming_;
}

bool SampleSource::FetchSample(Cpu& cpu, Consumer& consumer) {
  while (!cpu.has_next) {
    const absl::string_view record = cpu.samples.Next();
    if (record.empty()) break;
    if (HeaderOf(record).type == PERF_RECORD_SAMPLE) {
      cpu.has_next = Decode(record, cpu);
    } else if (const std::optional<ThrottleRecord> throttle = ParseThrottleRecord(record)) {
      const auto found = events_.find(throttle->event_id);
      if (found == events_.end()) continue;
      OpenEvent& event = found->second;
      if (!throttle->stopped && event.throttled_since_ns != 0) {
        consumer.OnLoss(event.event, event.cpu, kThrottledNs,
                        throttle->time_ns - event.throttled_since_ns);
      }
      event.throttled_since_ns = throttle->stopped ? throttle->time_ns : 0;
    }
  }
  cpu.samples.Release();
  return cpu.has_next;
}

void SampleSource::GiveSamplesUntil(int64_t time_ns, Consumer& consumer) {
  for (Cpu& cpu : cpus_) {
    while (FetchSample(cpu, consumer) && cpu.next.time_ns <= time_ns) {
      cpu.has_next = false;
      cpu.next.cpu = cpu.number;
      consumer.OnSample(cpu.next);
      cpu.next.stack.Clear();
    }
  }
}

void SampleSource::Drain(Consumer& consumer) {
  // Whatever led up to a record or sample of this time or earlier was written before it, so
  // nothing that it depends on can still be missing from the rings.
  const int64_t now_ns = MonotonicNs();
  for (Cpu& cpu : cpus_) cpu.samples.Refresh();
  UpcomingRecords();
  if (std::exchange(records_were_lost_, false)) CountLostRecords(consumer);
  while (!upcoming_.empty() && upcoming_.front().time_ns <= now_ns) {
    GiveSamplesUntil(upcoming_.front().time_ns, consumer);
    const ProcessRecord record = std::move(upcoming_.front());
    upcoming_.pop_front();
    if (std::holds_alternative<TaskExited>(record.change)) OnThreadExit(record.tid);
    consumer.OnRecord(record);
  }
  GiveSamplesUntil(now_ns, consumer);
}

void SampleSource::CountLostRecords(Consumer& consumer) {
  for (OpenEvent& listener : listeners_) {
    const uint64_t before = std::exchange(listener.lost, ReadEvent(listener.fd).lost);
    if (listener.lost <= before) continue;
    consumer.OnLoss(0, listener.cpu, kLostProcessRecords,
                    static_cast<int64_t>(listener.lost - before));
  }
}

void SampleSource::CountLostSamples(Consumer& consumer) {
  for (auto& [id, event] : events_) {
    const uint64_t before = std::exchange(event.lost, ReadEvent(event.fd).lost);
    if (event.lost <= before) continue;
    consumer.OnLoss(event.event, event.cpu, kLostSamples,
                    static_cast<int64_t>(event.lost - before));
  }
}

void SampleSource::CountLosses(Consumer& consumer) {
  CountLostRecords(consumer);
  CountLostSamples(consumer);
}

std::vector<int> SampleSource::WakeupFds() const {
  std::vector<int> fds;
  for (const Cpu& cpu : cpus_) {
    fds.push_back(cpu.records.event().get());
    fds.push_back(cpu.samples.event().get());
  }
  return fds;
}

}  // namespace hotline
