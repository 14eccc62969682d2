#include "lib/query/code_index.h"

#include <algorithm>

namespace hotline {

CodeIndex::CodeIndex(const Dictionary& dictionary, const CodeFilter& filter)
    : is_filtered_(!filter.passes_all()),
      stack_passes_(dictionary.stacks.size()),
      stack_is_cut_(dictionary.stacks.size()) {
  IndexFrames(dictionary, filter);
  for (StackId id = 0; id < dictionary.stacks.size(); ++id) {
    const Stack& stack = dictionary.stacks[id];
    stack_is_cut_[id] = id == kCutStack || stack_is_cut_[stack.caller];
    stack_passes_[id] = (HasFrames(stack.caller) && stack_passes_[stack.caller]) ||
                        std::ranges::any_of(SitesOf(stack.frame), &Site::passes);
  }
}

void CodeIndex::IndexFrames(const Dictionary& dictionary, const CodeFilter& filter) {
  std::vector<Site> modules(dictionary.modules.size());
  for (ModuleId id = 0; id < modules.size(); ++id) {
    modules[id] = {.module = names_.Intern(dictionary.ModuleName(id)),
                   .passes = filter.PassesModule(dictionary, id)};
  }
  std::vector<StringId> name_of_string(dictionary.strings.size());
  const auto name_of = [&](FrameId frame, LineId line) {
    if (frame == 0) return modules[0].module;
    const StringId string = dictionary.lines[line].function;
    if (string == 0 || name_of_string[string] == 0) {
      name_of_string[string] =
          names_.Intern(dictionary.FunctionName(dictionary.frames[frame], line));
    }
    return name_of_string[string];
  };
  std::vector<bool> name_passes;
  for (FrameId frame = 0; frame < dictionary.frames.size(); ++frame) {
    first_sites_.push_back(sites_.size());
    const Site& module = modules[dictionary.frames[frame].module];
    LineId line = dictionary.frames[frame].line;
    do {
      const StringId name = name_of(frame, line);
      while (name_passes.size() <= name) {
        name_passes.push_back(filter.PassesFunction(names_[name_passes.size()]));
      }
      sites_.push_back({frame, line, name, module.module, module.passes && name_passes[name]});
      line = dictionary.lines[line].inlined_into;
    } while (line != 0);
  }
  first_sites_.push_back(sites_.size());
}

}  // namespace hotline
