#include "lib/store/table_decoder.h"

#include <utility>

namespace hotline {

void TableDecoder::Read(BodyReader& body, ChunkChecker& checker, std::vector<ModuleLoad>& loads) {
  body_ = &body;
  checker_ = &checker;
  for (const Stream& stream : body.streams) dictionary_.streams.Append(stream);
  ReadModules();
  ReadNewFrames();
  ReadAmendedFrames();
  ReadStacks();
  ReadProcesses();
  ReadThreads();
  ReadLabels();
  ReadLoads(loads);
  checker.CheckColumns(body.columns);
}

StringId TableDecoder::ReadString(TableField field, StringId guess) {
  const uint64_t code = Field(field).Get();
  if (code == kGuessedString) return guess;
  if (code != kNewString) return IdIn(dictionary_.strings, code - kFirstStringId);
  const size_t length = checker_->Below(Field(kStringLength).Get(), body_->text.size() + 1);
  const StringId id = dictionary_.strings.Intern(body_->text.substr(0, length));
  body_->text.remove_prefix(length);
  return id;
}

void TableDecoder::ReadModules() {
  for (size_t count = ReadCount(); count > 0; --count) {
    const ModuleId id = 1 + checker_->Below(Field(kModuleId).Get() - 1, dictionary_.modules.size());
    const Module module{.kind = static_cast<ModuleKind>(checker_->Below(
                            Field(kModuleKind).Get(), static_cast<int>(ModuleKind::kJit) + 1)),
                        .path = ReadString(kModuleString),
                        .build_id = ReadString(kModuleString),
                        .problem = ReadString(kModuleString)};
    if (!checker_->ok()) return;
    if (id == dictionary_.modules.size()) dictionary_.modules.Append({});
    dictionary_.modules.Change(id) = module;
  }
}

void TableDecoder::ReadNewFrames() {
  Frame previous;
  for (size_t count = ReadCount(); count > 0; --count) {
    Frame frame{.module = IdIn(dictionary_.modules, Field(kFrameModule).GetDelta(previous.module))};
    frame.address = (frame.module == previous.module ? previous.address : LinkAddress{}) +
                    Field(kFrameAddress).Get();
    ReadName(frame, previous);
    dictionary_.frames.Append(frame);
    previous = frame;
  }
  callees_.resize(dictionary_.frames.size());
}

void TableDecoder::ReadAmendedFrames() {
  Frame previous;
  FrameId id = 0;
  for (size_t count = ReadCount(); count > 0; --count) {
    id = IdIn(dictionary_.frames, id + Field(kAmendedFrame).Get());
    Frame frame = dictionary_.frames[id];
    frame.module = IdIn(dictionary_.modules, Field(kAmendedPlace).GetDelta(frame.module));
    frame.address = {Field(kAmendedPlace).GetDelta(frame.address.value)};
    ReadName(frame, previous);
    if (id == 0) checker_->Fail("it amends no frame");
    if (!checker_->ok()) return;
    previous = dictionary_.frames.Change(id) = frame;
  }
}

void TableDecoder::ReadName(Frame& frame, const Frame& previous) {
  switch (checker_->Below(Field(kStartKind).Get(), kNewStart + 1)) {
    case kSameStart:
      frame.function_start = previous.function_start;
      break;
    case kNewStart:
      frame.function_start = frame.address - Field(kStartOffset).Get();
      break;
    default:
      frame.function_start = {};
  }
  frame.line = ReadLines(previous.line);
}

LineId TableDecoder::ReadLines(LineId previous) {
  const uint64_t known = Field(kKnownLine).Get();
  LineId outer = 0;
  if (known > kNearLines) {
    outer = IdIn(dictionary_.lines, dictionary_.lines.size() - (known - kNearLines));
  } else if (known > 0) {
    outer = previous;
    for (uint64_t depth = 1; depth < known; ++depth) outer = dictionary_.lines[outer].inlined_into;
  }
  const uint64_t new_lines = Field(kNewLines).Get();
  if (new_lines > kMaxInlineDepth - line_depths_[outer])
    checker_->Fail("its lines nest too deeply");
  for (size_t count = checker_->Admit(new_lines); count > 0; --count) {
    line_depths_.push_back(line_depths_[outer] + 1);
    SourceLine line{.function = ReadString(kLineFunction, line_guesser_.Function(outer)),
                    .inlined_into = outer};
    const LineGuesser::Place guess = line_guesser_.PlaceOf(line.function);
    line.file = ReadString(kLineFile, guess.file);
    line.line = static_cast<uint32_t>(Field(guess.field).GetDelta(guess.line));
    dictionary_.lines.Append(line);
    outer = line_guesser_.Learn(line);
  }
  return outer;
}

void TableDecoder::ReadStacks() {
  for (size_t count = ReadCount(); count > 0; --count) {
    StackId stack = IdIn(dictionary_.stacks, dictionary_.stacks.size() - Field(kKnownStack).Get());
    FrameId frame = ReadCallee(dictionary_.stacks[stack].frame, true);
    for (; frame != kNoCallee && checker_->Admit(1) > 0; frame = ReadCallee(frame, false)) {
      stack = dictionary_.stacks.Append({stack, frame});
    }
    named_stacks_.push_back(stack);
  }
}

FrameId TableDecoder::ReadCallee(FrameId caller, bool first_of_run) {
  Callees& callees = callees_[caller];
  const size_t code =
      callees.size() == 0
          ? 0
          : checker_->Below(Field(callees.RankField(first_of_run)).Get(), callees.size() + 1);
  FrameId callee = kNoCallee;
  if (code > 0) {
    callee = callees[code - 1];
  } else if (const uint64_t miss = Field(callees.MissField()).Get(); miss > 0) {
    callee = IdIn(dictionary_.frames, callees.Neighbour(caller) + UnZigZag(miss - 1));
  }
  callees.MoveToFront(code > 0 ? code - 1 : callees.size(), callee);
  return callee;
}

void TableDecoder::ReadProcesses() {
  Process process;
  for (size_t count = ReadCount(); count > 0; --count) {
    process.pid = static_cast<int32_t>(Field(kProcessNumber).GetDelta(process.pid));
    process.parent_pid = static_cast<int32_t>(Field(kProcessNumber).GetDelta(process.parent_pid));
    process.exec_count = static_cast<uint32_t>(Field(kProcessNumber).Get());
    process.uid = static_cast<uint32_t>(Field(kProcessNumber).Get());
    process.start_ns = static_cast<int64_t>(Field(kProcessStart).GetDelta(process.start_ns));
    for (StringId* string :
         {&process.boot, &process.comm, &process.command_line, &process.cgroup, &process.unit}) {
      *string = ReadString(kProcessString);
    }
    dictionary_.processes.Append(process);
  }
}

void TableDecoder::ReadThreads() {
  Thread thread;
  for (size_t count = ReadCount(); count > 0; --count) {
    thread.process = IdIn(dictionary_.processes, Field(kThreadNumber).GetDelta(thread.process));
    thread.tid = static_cast<int32_t>(
        Field(kThreadNumber).GetDelta(dictionary_.processes[thread.process].pid));
    thread.name = ReadString(kThreadName);
    dictionary_.threads.Append(thread);
  }
}

void TableDecoder::ReadLabels() {
  uint64_t previous_address = 0;
  for (size_t count = ReadCount(); count > 0; --count) {
    Label label{.key = ReadString(kLabelKey),
                .kind = static_cast<LabelKind>(checker_->Below(
                    Field(kLabelKind).Get(), static_cast<int>(LabelKind::kStack) + 1)),
                .rest = IdIn(dictionary_.labels, Field(kLabelRest).Get())};
    switch (label.kind) {
      case LabelKind::kText:
        label.value = ReadString(kLabelValue);
        break;
      case LabelKind::kNumber:
        label.value = Field(kLabelValue).Get();
        break;
      case LabelKind::kAddress:
        label.value = previous_address = Field(kLabelValue).GetDelta(previous_address);
        break;
      case LabelKind::kThread:
        label.value = IdIn(dictionary_.threads, Field(kLabelValue).Get());
        break;
      case LabelKind::kStack:
        label.value = named_stacks_[IdIn(named_stacks_, Field(kLabelValue).Get())];
        break;
    }
    dictionary_.labels.Append(label);
  }
}

void TableDecoder::ReadLoads(std::vector<ModuleLoad>& loads) {
  ModuleLoad load;
  for (size_t count = ReadCount(); count > 0; --count) {
    load.time_ns = static_cast<int64_t>(Field(kLoadTime).GetDelta(load.time_ns));
    load.process = IdIn(dictionary_.processes, Field(kLoadProcess).GetDelta(load.process));
    load.path = ReadString(kLoadPath);
    load.start = {Field(kLoadStart).GetDelta(load.start.value)};
    load.size = Field(kLoadExtent).Get();
    load.offset = {Field(kLoadExtent).Get()};
    loads.push_back(load);
  }
}

}  // namespace hotline
