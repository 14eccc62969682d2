#include "lib/model/dictionary.h"

#include "absl/strings/str_cat.h"
#include "lib/base/text.h"

namespace hotline {

absl::string_view Dictionary::ModuleName(ModuleId module) const {
  const absl::string_view path = strings[modules[module].path];
  return path.empty() ? "[unknown]" : BaseName(path);
}

std::string Dictionary::FunctionName(const Frame& frame, LineId line) const {
  if (const StringId name = lines[line].function; name != 0) return std::string(strings[name]);
  const LinkAddress start = frame.function_start.value != 0 ? frame.function_start : frame.address;
  return absl::StrCat(ModuleName(frame.module), "+0x", absl::Hex(start.value));
}

}  // namespace hotline
