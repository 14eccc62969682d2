#include <memory>

#include "absl/strings/str_cat.h"
#include "lib/base/log.h"
#include "lib/formats/folded.h"
#include "lib/render/render.h"
#include "lib/views/summary.h"
#include "tools/commands.h"
#include "tools/source.h"

namespace hotline {
namespace {

struct ExportFlags {
  SourceOptions source;
  std::string format = "folded";
  std::string output;
};

absl::StatusOr<int> RunExport(const ExportFlags& flags) {
  if (flags.format != "folded") {
    return absl::InvalidArgumentError(
        absl::StrCat("--format: cannot export \"", flags.format, "\"; use folded"));
  }
  ASSIGN_OR_RETURN(const LoadedProfile loaded, LoadProfile(flags.source, {}));
  // The format has no place for doubts.
  for (const std::string& note : Summarize(loaded.profile, loaded.code).notes) Log(note);
  RETURN_IF_ERROR(WriteOutput(
      flags.output, [&](int fd) { return WriteFolded(loaded.profile, loaded.code, fd); }));
  return 0;
}

}  // namespace

Command ExportCommand() {
  const auto flags = std::make_shared<ExportFlags>();
  return {
      .name = "export",
      .summary = "Write samples in another tool's format",
      .example = "hotline export hotline.data --format folded | flamegraph.pl > flame.svg",
      .options = flags->source.Declare({
          {"--format", "FORMAT", "folded (default)", &flags->format},
          {"-o,--output", "FILE", "Write to FILE instead of standard output", &flags->output},
      }),
      .run = [flags] { return RunExport(*flags); },
  };
}

}  // namespace hotline
