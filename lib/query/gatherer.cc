#include "lib/query/gatherer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/base/clock.h"

namespace hotline {
namespace {

// Each divides the next, so rows that were merged by one can be merged again by a later one.
constexpr int64_t kTimeSteps[] = {kMillisecond, 10 * kMillisecond, 100 * kMillisecond, kSecond,
                                  10 * kSecond, kMinute,           10 * kMinute,       kHour,
                                  kDay};
constexpr int64_t kMaxTimeSteps = 100;

bool IsEvent(const Stream& stream) {
  return stream.kind == StreamKind::kPoints && stream.columns.size() > kCostColumn;
}

void AddOnce(std::vector<std::string>& list, const std::string& text) {
  if (std::ranges::find(list, text) == list.end()) list.push_back(text);
}

}  // namespace

void RowMerger::Add(const Stream& stream, const Row& row, absl::Span<const int64_t> values) {
  const Key key{row.time_ns, (uint64_t{row.thread} << 32) | row.stack,
                (uint64_t{row.labels} << 32) | row.cpu};
  const auto [place, is_new] = places_.try_emplace(key, batch_.values.size());
  if (is_new) {
    batch_.rows.push_back(row);
    batch_.values.insert(batch_.values.end(), values.begin(), values.end());
  } else {
    stream.Merge(values, {&batch_.values[place->second], values.size()});
  }
}

RowBatch RowMerger::Take() {
  places_ = {};
  return std::exchange(batch_, {});
}

Gatherer::Gatherer(Selection selection, Detail detail)
    : selection_(std::move(selection)), detail_(detail), translator_(&profile_.dictionary) {
  profile_.window = selection_.window;
  if (detail.time) {
    profile_.time_step_ns = detail.time_step_ns != 0 ? detail.time_step_ns : kTimeSteps[0];
  }
}

void Gatherer::NoteStreams(const Dictionary& dictionary) {
  for (; streams_ < dictionary.streams.size(); ++streams_) {
    const Stream& stream = dictionary.streams[streams_];
    if (!IsEvent(stream)) continue;
    if (selection_.event.empty()) selection_.event = stream.name;
    AddOnce(profile_.events, stream.name);
    if (stream.name != selection_.event) continue;
    if (profile_.stream.columns.empty()) profile_.stream = stream;
    if (stream.period != profile_.stream.period) profile_.stream.period = 0;
    for (const std::string& caveat : stream.caveats) AddOnce(profile_.stream.caveats, caveat);
  }
}

void Gatherer::AddRows(const Dictionary& dictionary, const RowBatch& batch) {
  NoteStreams(dictionary);
  const Stream& stream = dictionary.streams[batch.stream];
  if (stream.name != selection_.event) return;
  if (stream.kind == StreamKind::kLosses) return AddLosses(batch);
  if (!IsEvent(stream)) return;
  if (stream.columns == profile_.stream.columns) return AddSamples(dictionary, batch);
  AddOnce(profile_.warnings,
          absl::StrCat("some files measure ", stream.name, " in other units, and are left out"));
}

void Gatherer::AddLosses(const RowBatch& batch) {
  for (size_t i = 0; i < batch.rows.size(); ++i) {
    if (!selection_.window.Contains(batch.rows[i].time_ns)) continue;
    const absl::Span<const int64_t> values = batch.ValuesOf(i).subspan(0, kLossColumns);
    for (size_t column = 0; column < values.size(); ++column) {
      profile_.losses[column] = WrappingSum(profile_.losses[column], values[column]);
    }
  }
}

void Gatherer::AddSamples(const Dictionary& dictionary, const RowBatch& batch) {
  while (verdicts_.size() < dictionary.threads.size()) {
    verdicts_.push_back({selection_.threads.Reject(dictionary, verdicts_.size())});
  }
  if (detail_.time && detail_.time_step_ns == 0) ChooseTimeStep(batch);
  const size_t width = profile_.stream.width();
  for (size_t i = 0; i < batch.rows.size(); ++i) {
    const Row& row = batch.rows[i];
    if (!selection_.window.Contains(row.time_ns)) continue;
    const absl::Span<const int64_t> values(&batch.values[i * width], width);
    if (Verdict& verdict = verdicts_[row.thread]; verdict.rejection) {
      verdict.rejected_samples = WrappingSum(verdict.rejected_samples, values[kCountColumn]);
      continue;
    }
    profile_.times.Include(row.time_ns);
    file_rows_.Add(profile_.stream,
                   {.time_ns = StartOfStep(row.time_ns),
                    .thread = detail_.thread ? row.thread : 0,
                    .stack = row.stack,
                    .labels = detail_.labels ? row.labels : 0,
                    .cpu = detail_.cpu ? row.cpu : uint16_t{0}},
                   values);
  }
}

// The span of the rows is known only at the end, so the step grows with it.
void Gatherer::ChooseTimeStep(const RowBatch& batch) {
  TimeRange times = profile_.times;
  for (const Row& row : batch.rows) {
    if (selection_.window.Contains(row.time_ns) && !verdicts_[row.thread].rejection) {
      times.Include(row.time_ns);
    }
  }
  for (const int64_t step : kTimeSteps) {
    profile_.time_step_ns = step;
    if (WholeSteps(times.last_ns, step) - WholeSteps(times.first_ns, step) < kMaxTimeSteps) break;
  }
}

int64_t Gatherer::StartOfStep(int64_t time_ns) const {
  if (!detail_.time) return 0;
  const int64_t step = profile_.time_step_ns;
  return static_cast<int64_t>(WholeSteps(time_ns, step) * static_cast<uint64_t>(step));
}

void Gatherer::EndFile(const Dictionary& dictionary, TimeRange file_times) {
  NoteStreams(dictionary);
  profile_.file_times.Include(file_times);
  translator_.SetSource(&dictionary);
  const RowBatch batch = file_rows_.Take();
  for (size_t i = 0; i < batch.rows.size(); ++i) {
    Row row = batch.rows[i];
    row.thread = translator_.ThreadOf(row.thread);
    row.stack = translator_.StackOf(row.stack);
    row.labels = translator_.LabelsOf(row.labels);
    rows_.Add(profile_.stream, row, batch.ValuesOf(i));
  }
  for (const Verdict& verdict : std::exchange(verdicts_, {})) {
    if (verdict.rejected_samples == 0 || !profile_.times.empty()) continue;
    int64_t& samples = profile_.rejected[*verdict.rejection];
    samples = WrappingSum(samples, verdict.rejected_samples);
  }
  streams_ = 1;
}

absl::StatusOr<Profile> Gatherer::Finish() && {
  if (profile_.stream.columns.empty() && !profile_.events.empty()) {
    return absl::NotFoundError(absl::StrCat("the event \"", selection_.event,
                                            "\" was not recorded; give --event one of ",
                                            absl::StrJoin(profile_.events, ", ")));
  }
  profile_.batch = rows_.Take();
  if (detail_.time) {
    for (Row& row : profile_.batch.rows) row.time_ns = StartOfStep(row.time_ns);
  }
  return std::move(profile_);
}

}  // namespace hotline
