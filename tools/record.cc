// hotline record: asks a collector for a recording, and writes the chunks that come back.
#include <sys/utsname.h>
#include <unistd.h>

#include <csignal>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "lib/base/log.h"
#include "lib/base/signals.h"
#include "lib/ipc/client.h"
#include "lib/ipc/history.h"
#include "lib/store/folder_sink.h"
#include "lib/store/recording.h"
#include "lib/symbols/cache_file.h"
#include "tools/commands.h"
#include "tools/launched_command.h"
#include "tools/private_collector.h"
#include "tools/record_flags.h"

namespace hotline {
namespace {

constexpr int kCommandNotRun = 127;
// The command may have had the signal too, from a kill of the whole process group.
constexpr int kBeforePassingSignalMs = 200;

class RecordRun {
 public:
  RecordRun(const RecordFlags& flags, RecordPlan plan) : flags_(flags), plan_(std::move(plan)) {}

  absl::StatusOr<int> Run() {
    if (!plan_.command.empty()) {
      ASSIGN_OR_RETURN(command_, LaunchedCommand::Prepare(plan_.command));
    }
    signals_ = WatchEndingSignals();
    RETURN_IF_ERROR(Connect());
    RETURN_IF_ERROR(Start());
    ASSIGN_OR_RETURN(folder_, CreateRecordingFolder(flags_.output));
    ASSIGN_OR_RETURN(sink_, FolderSink::Create(folder_));
    RETURN_IF_ERROR(WriteDescription(folder_, description_));
    if (const absl::Status released = command_ ? command_->Release() : absl::OkStatus();
        !released.ok()) {
      unlink(absl::StrCat(folder_, "/", kDescriptionFile).c_str());
      rmdir(folder_.c_str());
      Log(released.message());
      return kCommandNotRun;
    }
    if (!command_ && !flags_.quiet) Log("recording; Ctrl-C ends it");

    const absl::Status recorded = Finish(ReceiveChunks());
    connection_.Close();
    collector_.reset();
    if (!command_) return recorded.ok() ? absl::StatusOr<int>(0) : recorded;
    // The command may run for long yet, and the user should not learn of this only then.
    if (!recorded.ok()) Log(recorded.message());
    const int exit_status = WaitForCommand();
    return exit_status != 0 || recorded.ok() ? exit_status : 1;
  }

 private:
  absl::Status Connect() {
    if (!flags_.no_daemon && flags_.config.empty()) {
      absl::StatusOr<Fd> daemon = ConnectToDaemon(SocketPath(flags_.socket));
      if (daemon.ok()) {
        connection_ = *std::move(daemon);
        return absl::OkStatus();
      }
    }
    Config config;
    if (!flags_.config.empty() || !flags_.preset.empty()) {
      ASSIGN_OR_RETURN(config, LoadConfig(flags_.config));
    }
    config.collector.symbols.cache_dir = DefaultCacheDir();
    ASSIGN_OR_RETURN(collector_, PrivateCollector::Start(std::move(config), connection_));
    return absl::OkStatus();
  }

  absl::Status Start() {
    const bool launched = plan_.request.scope() == wire::RecordRequest::LAUNCHED;
    std::vector<int> fds;
    fds.reserve(plan_.targets.size() + 1);
    for (const Fd& target : plan_.targets) fds.push_back(target.get());
    if (launched && command_) fds.push_back(command_->process().get());
    wire::Request request;
    *request.mutable_record() = plan_.request;
    ASSIGN_OR_RETURN(const auto reply, Ask(connection_, request, fds, signals_.get()));
    const wire::Started& started = reply.message.started();
    for (const std::string& warning : started.warnings()) Warn(warning);

    utsname host{};
    uname(&host);
    description_ = {.command = launched ? plan_.command : std::vector<std::string>(),
                    .events = {started.events().begin(), started.events().end()},
                    .host = host.nodename,
                    .kernel = host.release,
                    .start_ns = WallNs(),
                    .unwinder = started.unwinder(),
                    .notes = flags_.notes};
    return absl::OkStatus();
  }

  void RequestStop() {
    if (std::exchange(stopping_, true)) return;
    wire::Request request;
    request.mutable_stop();
    SendRequest(connection_, request).IgnoreError();  // The next reply will tell.
  }

  // Until the collector says that the recording is over.
  absl::StatusOr<wire::Finished> ReceiveChunks() {
    enum Input : uint8_t { kCollector, kSignal, kCommand, kFirstTarget };
    std::vector<int> inputs = {connection_.get(), signals_.get(),
                               command_ ? command_->process().get() : -1};
    if (plan_.request.scope() == wire::RecordRequest::PROCESSES) {
      for (const Fd& target : plan_.targets) inputs.push_back(target.get());
    }
    while (true) {
      const size_t input = WaitForInput(inputs).value_or(kCollector);
      if (input == kCollector) {
        ASSIGN_OR_RETURN(const auto reply, ReceiveReply(connection_));
        if (reply.message.has_finished()) return reply.message.finished();
        const wire::Chunk& chunk = reply.message.chunk();
        write_status_.Update(sink_->Append(chunk.file_name(), chunk.data()));
        if (!write_status_.ok()) RequestStop();
      } else if (input == kSignal) {
        RETURN_IF_ERROR(OnSignal());
      } else {
        inputs.erase(inputs.begin() + static_cast<ptrdiff_t>(input));
        if (input == kCommand) inputs.insert(inputs.begin() + kCommand, -1);
        if (input == kCommand || inputs.size() == kFirstTarget) RequestStop();
      }
    }
  }

  absl::Status OnSignal() {
    const signalfd_siginfo signal = ReadSignal(signals_);
    // The terminal signals the command itself.
    if (signal.ssi_code != SI_KERNEL) signal_to_pass_on_ = static_cast<int>(signal.ssi_signo);
    if (first_signal_ns_ == 0) first_signal_ns_ = MonotonicNs();
    // Programs such as timeout send one signal twice.
    if (MonotonicNs() - first_signal_ns_ > 2 * kSecond) {
      return absl::CancelledError("interrupted again, so some frames have no names");
    }
    RequestStop();
    return absl::OkStatus();
  }

  absl::Status Finish(const absl::StatusOr<wire::Finished>& finished) {
    absl::Status status = absl::IsDataLoss(write_status_) ? write_status_ : sink_->Retry();
    status.Update(write_status_);
    status.Update(finished.status());
    // A description without an end tells the views that the recording was cut short.
    if (!status.ok()) {
      if (access(folder_.c_str(), F_OK) != 0) return WithContext(folder_ + " was removed", status);
      return {status.code(),
              absl::StrCat(status.message(), "; what was written before is in ", folder_)};
    }
    if (!finished->early_end().empty()) {
      Warn(description_.notes.emplace_back("the recording ended early: " + finished->early_end()));
    }
    description_.end_ns = WallNs();
    RETURN_IF_ERROR(WriteDescription(folder_, description_));
    if (const wire::Totals& totals = finished->totals(); !flags_.quiet) {
      Log(absl::StrCat("wrote ", totals.samples(), " samples (", totals.lost(), " lost, ",
                       totals.cut(), " stacks cut); see: hotline report ", folder_));
    }
    return absl::OkStatus();
  }

  int WaitForCommand() {
    const int process = command_->process().get();
    if (signal_to_pass_on_ != 0 && !WaitForInput({process}, kBeforePassingSignalMs)) {
      command_->Signal(signal_to_pass_on_);
    }
    while (WaitForInput({process, signals_.get()}) == 1) {
      const signalfd_siginfo signal = ReadSignal(signals_);
      if (signal.ssi_code != SI_KERNEL) command_->Signal(static_cast<int>(signal.ssi_signo));
    }
    return command_->WaitForExitStatus();
  }

  const RecordFlags& flags_;
  const RecordPlan plan_;
  std::optional<LaunchedCommand> command_;
  Fd signals_;
  std::unique_ptr<PrivateCollector> collector_;
  Fd connection_;  // After collector_, which waits for it to close.

  std::string folder_;
  RecordingDescription description_;
  std::unique_ptr<FolderSink> sink_;
  absl::Status write_status_;
  bool stopping_ = false;
  int64_t first_signal_ns_ = 0;
  int signal_to_pass_on_ = 0;
};

}  // namespace

Command RecordCommand() {
  auto flags = std::make_shared<RecordFlags>();
  return {.name = "record",
          .summary = "Sample a command, processes, a cgroup or everything",
          .example = "hotline record -p $(pidof redis-server) --duration 10s -o rec",
          .options = flags->Options(),
          .run = [flags]() -> absl::StatusOr<int> {
            ASSIGN_OR_RETURN(RecordPlan plan, PlanRecording(*flags));
            return RecordRun(*flags, std::move(plan)).Run();
          }};
}

}  // namespace hotline
