// Small profiles, written out by hand.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "lib/base/clock.h"
#include "lib/model/rows.h"

namespace hotline {

struct Sketch {
  // A frame is "MODULE!FUNCTION:LINE", followed by "+FUNCTION:LINE" for each function inlined into
  // it. The module defaults to "app", and a function's file is its name and ".c".
  FrameId FrameOf(absl::string_view text) {
    const size_t bang = text.find('!');
    const absl::string_view module = bang == text.npos ? "app" : text.substr(0, bang);
    Frame frame{
        .module = dictionary.modules.Intern(
            {module == "[kernel]" ? ModuleKind::kKernel : ModuleKind::kFile, Text(module)})};
    for (const absl::string_view part : absl::StrSplit(text.substr(bang + 1), '+')) {
      const std::pair<std::string, std::string> place = absl::StrSplit(part, ':');
      const uint32_t line = place.second.empty() ? 0 : std::stoi(place.second);
      frame.line = dictionary.lines.Intern(
          {Text(place.first), line == 0 ? 0 : Text(place.first + ".c"), line, frame.line});
    }
    frame.address = {0x1000 + frame.line};
    return dictionary.frames.Intern(frame);
  }

  // `frames` are from the outermost. Each sample costs a millisecond.
  Row& Add(const std::vector<absl::string_view>& frames, int64_t samples,
           StackId root = kEmptyStack) {
    for (const absl::string_view frame : frames) {
      root = dictionary.stacks.Intern({root, FrameOf(frame)});
    }
    batch.values.insert(batch.values.end(), {samples, samples * kMillisecond});
    return batch.rows.emplace_back(Row{.stack = root});
  }

  StringId Text(absl::string_view text) { return dictionary.strings.Intern(text); }

  Dictionary dictionary;
  RowBatch batch{
      dictionary.streams.Intern(SampleStream("cpu-clock", Unit::kNanoseconds, kMillisecond))};
};

}  // namespace hotline
