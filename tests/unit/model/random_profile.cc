#include "tests/unit/model/random_profile.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/base/clock.h"

namespace hotline {
namespace {

std::string SpellProcess(const Dictionary& dictionary, ProcessId id) {
  const Process& process = dictionary.processes[id];
  const StringTable& text = dictionary.strings;
  return absl::StrJoin(
      std::tuple(text[process.boot], process.pid, process.start_ns, process.exec_count,
                 process.parent_pid, process.uid, text[process.comm], text[process.command_line],
                 text[process.cgroup], text[process.unit]),
      "|");
}

std::string SpellFrame(const Dictionary& dictionary, const Frame& frame) {
  const Module& module = dictionary.modules[frame.module];
  const StringTable& text = dictionary.strings;
  std::string spelled = absl::StrJoin(
      std::tuple(static_cast<int>(module.kind), text[module.path], text[module.build_id],
                 text[module.problem], frame.address.value, frame.function_start.value),
      "|");
  for (LineId id = frame.line; id != 0; id = dictionary.lines[id].inlined_into) {
    const SourceLine& line = dictionary.lines[id];
    absl::StrAppend(&spelled, " in ", text[line.function], "@", text[line.file], ":", line.line);
  }
  return spelled;
}

}  // namespace

RandomProfile::RandomProfile(uint64_t seed) : random_(seed) {
  Stream sampled = SampleStream("cpu-clock", Unit::kNanoseconds, kMillisecond);
  sampled.caveats = {"It was multiplexed."};
  samples = dictionary.streams.Intern(sampled);
  losses = dictionary.streams.Intern(LossStream("cpu-clock"));
  waits = dictionary.streams.Intern({.name = "waits",
                                     .kind = StreamKind::kIntervals,
                                     .columns = {{"count"},
                                                 {"least", Unit::kBytes, MergeRule::kMinimum},
                                                 {"most", Unit::kBytes, MergeRule::kMaximum},
                                                 {"spread", Unit::kCount, MergeRule::kHistogram}}});
}

uint64_t RandomProfile::AnyNumber() {
  constexpr uint64_t kTop = uint64_t{1} << 63;
  constexpr uint64_t kEdges[] = {0, 1, 127, 128, kTop - 1, kTop, ~uint64_t{0}};
  if (Below(4) == 0) return kEdges[Below(std::size(kEdges))];
  const uint64_t shift = Below(64);
  return random_() >> shift;
}

StringId RandomProfile::AnyString(absl::string_view kind, uint64_t choices) {
  const uint64_t choice = Below(choices + 2);
  if (choice == 0) return 0;
  if (choice == 1) return dictionary.strings.Intern(absl::string_view("\xff\0;\n", 4));
  return dictionary.strings.Intern(absl::StrCat(kind, choice));
}

Module RandomProfile::NewModule() {
  return {static_cast<ModuleKind>(Below(4)), AnyString("/lib/module", 4), AnyString("id", 4),
          AnyString("problem", 1)};
}

ModuleId RandomProfile::AnyModule() {
  if (Below(dictionary.modules.size() * 4) < 2) return dictionary.modules.Append(NewModule());
  return Below(dictionary.modules.size());
}

LineId RandomProfile::AnyLine() {
  if (Below(3) == 0) return Below(dictionary.lines.size());
  return dictionary.lines.Intern({AnyString("function", 20), AnyString("file", 5),
                                  static_cast<uint32_t>(Below(8) == 0 ? AnyNumber() : Below(9)),
                                  Below(2) == 0 ? 0 : AnyLine()});
}

Frame RandomProfile::NewFrame() {
  Frame frame{AnyModule(), AnyLine(), {Below(4) == 0 ? AnyNumber() : Below(4096)}};
  if (Below(3) == 0) frame.function_start = {Below(2) == 0 ? AnyNumber() : 64};
  return frame;
}

FrameId RandomProfile::AnyFrame() {
  if (dictionary.frames.size() == 1 || Below(6) == 0) return dictionary.frames.Append(NewFrame());
  return 1 + Below(dictionary.frames.size() - 1);
}

StackId RandomProfile::AnyStack() {
  StackId stack = Below(Below(4) == 0 ? 2 : dictionary.stacks.size());
  for (uint64_t added = Below(2) * Below(4); added > 0; --added) {
    stack = dictionary.stacks.Intern({stack, AnyFrame()});
  }
  return stack;
}

ThreadId RandomProfile::AnyThread() {
  if (dictionary.threads.size() > 1 && Below(10) != 0) {
    return 1 + Below(dictionary.threads.size() - 1);
  }
  const ProcessId process = dictionary.processes.Intern(
      {AnyString("boot", 0), static_cast<int32_t>(100 + Below(3)), static_cast<int64_t>(Below(2)),
       static_cast<uint32_t>(Below(2)), static_cast<int32_t>(AnyNumber()),
       static_cast<uint32_t>(Below(2) * 1000), AnyString("comm", 3), AnyString("command", 9),
       AnyString("/group", 3), AnyString("unit", 3)});
  return dictionary.threads.Intern(
      {process, static_cast<int32_t>(100 + Below(5)), AnyString("thread", 3)});
}

LabelId RandomProfile::AnyLabels() {
  if (Below(2) == 0) return 0;
  Label label{AnyString("key", 3), static_cast<LabelKind>(Below(5)), AnyNumber(), AnyLabels()};
  if (label.kind == LabelKind::kText) label.value = AnyString("reason", 3);
  if (label.kind == LabelKind::kThread) label.value = AnyThread();
  if (label.kind == LabelKind::kStack) label.value = AnyStack();
  return dictionary.labels.Intern(label);
}

ModuleLoad RandomProfile::NewLoad() {
  const ThreadId thread = AnyThread();
  return {++now_ns_,
          dictionary.threads[thread].process,
          AnyString("/lib/module", 4),
          {AnyNumber()},
          AnyNumber(),
          {AnyNumber()}};
}

RowBatch RandomProfile::NewRows(StreamId stream, size_t count) {
  RowBatch batch{stream};
  for (size_t i = 0; i < count; ++i) {
    now_ns_ += static_cast<int64_t>(Below(2 * kMillisecond)) - (100 * kMicrosecond);
    Row row{.time_ns = now_ns_, .cpu = static_cast<uint16_t>(Below(3))};
    if (stream != losses) {
      row.thread = AnyThread();
      row.stack = AnyStack();
      row.labels = AnyLabels();
    }
    if (stream == samples) row.time_ns -= row.time_ns % kMicrosecond;
    if (stream == waits) {
      row.time_ns = static_cast<int64_t>(AnyNumber());
      row.duration_ns = static_cast<int64_t>(AnyNumber());
      row.interval = AnyNumber();
      row.cpu = static_cast<uint16_t>(AnyNumber());
      row.phase = static_cast<Phase>(Below(4));
    }
    batch.rows.push_back(row);
    for (size_t column = dictionary.streams[stream].width(); column > 0; --column) {
      batch.values.push_back(static_cast<int64_t>(stream == waits ? AnyNumber() : 1 + Below(9)));
    }
  }
  return batch;
}

std::string SpellStack(const Dictionary& dictionary, StackId stack) {
  std::string spelled;
  for (; HasFrames(stack); stack = dictionary.stacks[stack].caller) {
    const Frame& frame = dictionary.frames[dictionary.stacks[stack].frame];
    absl::StrAppend(&spelled, SpellFrame(dictionary, frame), " <- ");
  }
  return spelled + (stack == kCutStack ? "cut" : "root");
}

std::string SpellThread(const Dictionary& dictionary, ThreadId id) {
  const Thread& thread = dictionary.threads[id];
  return absl::StrCat(SpellProcess(dictionary, thread.process), "/", thread.tid,
                      dictionary.strings[thread.name]);
}

std::string SpellLabels(const Dictionary& dictionary, LabelId labels) {
  std::string spelled;
  for (; labels != 0; labels = dictionary.labels[labels].rest) {
    const Label& label = dictionary.labels[labels];
    std::string value = absl::StrCat(label.value);
    if (label.kind == LabelKind::kText) value = std::string(dictionary.strings[label.value]);
    if (label.kind == LabelKind::kThread) value = SpellThread(dictionary, label.value);
    if (label.kind == LabelKind::kStack) value = SpellStack(dictionary, label.value);
    absl::StrAppend(&spelled, dictionary.strings[label.key], static_cast<int>(label.kind), value);
  }
  return spelled;
}

std::string SpellLoad(const Dictionary& dictionary, const ModuleLoad& load) {
  return absl::StrJoin(
      std::tuple("load", load.time_ns, SpellProcess(dictionary, load.process),
                 dictionary.strings[load.path], load.start.value, load.size, load.offset.value),
      " ");
}

void SpellRows(const Dictionary& dictionary, const RowBatch& batch,
               std::vector<std::string>& into) {
  const Stream& stream = dictionary.streams[batch.stream];
  for (size_t i = 0; i < batch.rows.size(); ++i) {
    const Row& row = batch.rows[i];
    into.push_back(absl::StrJoin(
        std::tuple(stream.name, static_cast<int>(stream.kind), row.time_ns, row.duration_ns,
                   row.interval, row.cpu, static_cast<int>(row.phase),
                   SpellThread(dictionary, row.thread), SpellStack(dictionary, row.stack),
                   SpellLabels(dictionary, row.labels), absl::StrJoin(batch.ValuesOf(i), ",")),
        " "));
  }
}

}  // namespace hotline
