#include "tools/source.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/ipc/history.h"
#include "lib/query/when.h"
#include "lib/store/data_folder.h"
#include "lib/store/profile_reader.h"
#include "lib/store/recording.h"
#include "lib/symbols/late_names.h"

namespace hotline {
namespace {

// A path that the user gave.
struct Source {
  std::string path;
  bool is_folder = false;
  std::optional<RecordingDescription> description;
};

absl::StatusOr<Source> Inspect(const std::string& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) return ErrnoError(absl::StrCat("cannot open ", path));
  Source source{path, S_ISDIR(info.st_mode)};
  if (!source.is_folder) {
    if (!S_ISREG(info.st_mode) || info.st_size > 0) return source;
    return absl::InvalidArgumentError(absl::StrCat(
        path, " is empty, and so no profile; give a folder or a file that hotline record wrote"));
  }
  absl::StatusOr<RecordingDescription> description = ReadDescription(path);
  if (absl::IsDataLoss(description.status())) Warn(description.status().message());
  if (description.ok()) source.description = *std::move(description);
  return source;
}

absl::StatusOr<std::vector<std::string>> FilesOf(const Source& source, TimeRange window) {
  if (!source.is_folder) return std::vector{source.path};
  ASSIGN_OR_RETURN(std::vector<std::string> files,
                   ListProfileFiles(source.path, window.first_ns, window.last_ns));
  if (!files.empty() || source.description) return files;
  if (window != kAllTime) {
    RETURN_IF_ERROR(FilesOf(source, kAllTime).status());
    return files;
  }
  return absl::NotFoundError(absl::StrCat(
      source.path, " holds no profiles; give a recording's folder or the daemon's data folder"));
}

// When a recording began, or else the time of the first row.
absl::StatusOr<TimeRange> StartOf(const Source& source) {
  TimeRange times;
  if (source.description) {
    times.Include(source.description->start_ns);
    return times;
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> files, FilesOf(source, kAllTime));
  const auto folder_of = [](const std::string& path) { return path.substr(0, path.rfind('/')); };
  for (const std::string& path : files) {
    if (!times.empty() && folder_of(path) != folder_of(files.front())) break;  // A later stretch.
    // What is wrong with a file is reported when it is read.
    const absl::StatusOr<Fd> file = OpenRegularFile(path);
    if (file.ok()) times.Include(ReadProfileTimes(file->get(), path).value_or(TimeRange{}));
  }
  return times;
}

absl::StatusOr<TimeRange> WindowOf(const SourceOptions& options, absl::Span<const Source> sources) {
  if (options.since.empty() && options.until.empty()) return kAllTime;
  Calendar calendar{.now_ns = WallNs(), .zone = absl::LocalTimeZone()};
  TimeRange starts;
  for (const Source& source : sources) {
    ASSIGN_OR_RETURN(const TimeRange start, StartOf(source));
    starts.Include(start);
    calendar.is_recording = calendar.is_recording || source.description || !source.is_folder;
  }
  if (!starts.empty()) calendar.start_ns = starts.first_ns;
  return ParseWindow(options.since, options.until, calendar);
}

void Describe(const Source& source, Profile& profile) {
  constexpr size_t kMaxCommandLength = 200;
  const RecordingDescription& description = *source.description;
  std::string command = absl::StrJoin(description.command, " ");
  if (command.size() > kMaxCommandLength) command = command.substr(0, kMaxCommandLength) + "...";
  if (!command.empty()) profile.sources.push_back(absl::StrCat("Command: ", command));
  for (const std::string& note : description.notes) {
    profile.sources.push_back(absl::StrCat("Note: ", note));
  }
  if (description.end_ns == 0) {
    profile.warnings.push_back(absl::StrCat(
        source.path,
        " is still being recorded or was cut short, so its last samples may be missing"));
  }
}

class FileLoader {
 public:
  FileLoader(const Selection& selection, Detail detail)
      : window_(selection.window), gatherer_(selection, detail) {}

  absl::Status Load(const std::string& name, int fd) {
    // A file may be named twice, by itself and by its folder.
    struct stat info{};
    if (fstat(fd, &info) == 0 && !loaded_.emplace(info.st_dev, info.st_ino).second) {
      return absl::OkStatus();
    }
    absl::StatusOr<ProfileContents> contents =
        ReadProfile(fd, name, window_, [&](const Dictionary& dictionary, const RowBatch& batch) {
          gatherer_.AddRows(dictionary, batch);
        });
    RETURN_IF_ERROR(contents.status());
    gatherer_.EndFile(contents->dictionary, contents->times);
    const bool has_streams = contents->dictionary.streams.size() > 1;
    any_readable_ = any_readable_ || has_streams;
    if (!contents->damage.empty()) problems_.push_back(absl::DataLossError(contents->damage));
    return absl::OkStatus();
  }

  // For one of many files.
  void Tolerate(const absl::Status& status) {
    if (!status.ok()) problems_.push_back(status);
  }

  absl::StatusOr<Profile> Finish() && {
    if (!any_readable_ && !problems_.empty()) return problems_.front();
    ASSIGN_OR_RETURN(Profile profile, std::move(gatherer_).Finish());
    for (const absl::Status& problem : problems_) profile.warnings.emplace_back(problem.message());
    return profile;
  }

 private:
  TimeRange window_;
  Gatherer gatherer_;
  std::set<std::pair<dev_t, ino_t>> loaded_;
  bool any_readable_ = false;
  std::vector<absl::Status> problems_;
};

absl::Status LoadFiles(const Source& source, TimeRange window, FileLoader& loader) {
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, FilesOf(source, window));
  for (const std::string& path : paths) {
    const absl::StatusOr<Fd> file = OpenRegularFile(path);
    const absl::Status status = file.ok() ? loader.Load(path, file->get()) : file.status();
    if (!source.is_folder) return status;
    loader.Tolerate(status);
  }
  return absl::OkStatus();
}

absl::Status LoadHistory(const std::string& socket, TimeRange window, FileLoader& loader) {
  absl::Status status = ForEachHistoryFile(SocketPath(socket), window.first_ns, window.last_ns,
                                           [&](const std::string& name, Fd file) {
                                             loader.Tolerate(loader.Load(name, file.get()));
                                             return absl::OkStatus();
                                           });
  std::error_code error;
  if (status.ok() || !std::filesystem::exists(std::string(kDefaultRecording), error)) return status;
  return {status.code(), absl::StrCat(status.message(), "; for the recording here, add the path ",
                                      kDefaultRecording)};
}

}  // namespace

absl::StatusOr<LoadedProfile> LoadProfile(const SourceOptions& options, Detail detail) {
  ASSIGN_OR_RETURN(const CodeFilter code_filter, options.ParseCodeFilter());
  ASSIGN_OR_RETURN(const DebugSources debug, options.debug.Sources());
  std::vector<Source> sources;
  for (const auto* paths : {&options.paths, &options.inputs}) {
    for (const std::string& path : *paths) {
      ASSIGN_OR_RETURN(sources.emplace_back(), Inspect(path));
    }
  }
  Selection selection{.event = options.event};
  ASSIGN_OR_RETURN(selection.threads, options.ParseThreadFilter());
  ASSIGN_OR_RETURN(selection.window, WindowOf(options, sources));

  FileLoader loader(selection, detail);
  if (sources.empty()) RETURN_IF_ERROR(LoadHistory(options.socket, selection.window, loader));
  for (const Source& source : sources) RETURN_IF_ERROR(LoadFiles(source, selection.window, loader));
  ASSIGN_OR_RETURN(Profile profile, std::move(loader).Finish());
  for (const Source& source : sources) {
    if (source.description) Describe(source, profile);
  }
  for (const std::string& warning : profile.warnings) Warn(warning);

  FillMissingNames(profile.dictionary, debug.options, debug.opener);
  CodeIndex code(profile.dictionary, code_filter);
  return LoadedProfile{std::move(profile), std::move(code)};
}

}  // namespace hotline
