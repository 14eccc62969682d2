#include "tools/record_flags.h"

#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "lib/base/clock.h"
#include "lib/base/units.h"
#include "lib/kernel/cgroup.h"
#include "lib/kernel/procfs.h"

namespace hotline {
namespace {

absl::Status BadValue(absl::string_view flag, absl::string_view value, absl::string_view wanted) {
  return absl::InvalidArgumentError(absl::StrCat(flag, ": \"", value, "\" is not ", wanted));
}

absl::StatusOr<int64_t> TimeFlag(absl::string_view flag, absl::string_view value) {
  const absl::StatusOr<int64_t> time = ParseDuration(value);
  return time.ok() ? time : WithContext(flag, time.status());
}

absl::Status PlanRate(const RecordFlags& flags, wire::Sampling& sampling) {
  if (!flags.frequency.empty() + !flags.interval.empty() + !flags.period.empty() > 1) {
    return absl::InvalidArgumentError("give only one of -F, --interval and -c");
  }
  if (!flags.interval.empty()) {
    ASSIGN_OR_RETURN(const int64_t interval, TimeFlag("--interval", flags.interval));
    sampling.set_interval_ns(interval);
  } else if (!flags.frequency.empty()) {
    double hertz = 0;
    if (!absl::SimpleAtod(flags.frequency, &hertz) || !(hertz >= 0.001 && hertz <= 100'000)) {
      return BadValue("-F", flags.frequency, "a number of samples a second from 0.001 to 100000");
    }
    sampling.set_interval_ns(std::llround(kSecond / hertz));
  } else if (!flags.period.empty()) {
    uint64_t period = 0;
    if (!absl::SimpleAtoi(flags.period, &period) || period == 0) {
      return BadValue("-c", flags.period, "a whole number of events above 0");
    }
    sampling.set_period(period);
  }
  return absl::OkStatus();
}

absl::Status PlanSampling(const RecordFlags& flags, wire::Sampling& sampling) {
  sampling.mutable_events()->Assign(flags.events.begin(), flags.events.end());
  RETURN_IF_ERROR(PlanRate(flags, sampling));
  if (!flags.delay.empty()) {
    ASSIGN_OR_RETURN(const int64_t delay, TimeFlag("--delay", flags.delay));
    sampling.set_delay_ns(delay);
  }
  if (!flags.duration.empty()) {
    ASSIGN_OR_RETURN(const int64_t duration, TimeFlag("--duration", flags.duration));
    if (duration == 0) return BadValue("--duration", flags.duration, "a time above 0");
    sampling.set_duration_ns(duration);
  }
  if (flags.call_graph.starts_with("fp")) {
    sampling.set_unwinder("fp");
  } else if (!flags.call_graph.empty() && !flags.call_graph.starts_with("dwarf")) {
    return BadValue("--call-graph", flags.call_graph, "dwarf or fp");
  }
  if (!flags.unwind.empty()) sampling.set_unwinder(flags.unwind);
  return absl::OkStatus();
}

// -p takes all the words up to the next option, so that -p $(pidof NAME) works for a program with
// several processes. Those from the first that is no PID are a command.
absl::Status PlanProcesses(const std::vector<std::string>& words, RecordPlan& plan) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (word != words.begin() && word->find_first_not_of("0123456789, ") != std::string::npos) {
      plan.command.insert(plan.command.begin(), word, words.end());
      break;
    }
    for (const auto text : absl::StrSplit(*word, absl::ByAnyChar(", \n"), absl::SkipEmpty())) {
      pid_t pid = 0;
      if (!absl::SimpleAtoi(text, &pid) || pid <= 0) return BadValue("-p", text, "a PID");
      ASSIGN_OR_RETURN(plan.targets.emplace_back(), OpenProcess(pid));
    }
  }
  if (plan.targets.empty() || plan.targets.size() > kMaxMessageFds) {
    return absl::InvalidArgumentError(absl::StrCat("-p takes from 1 to ", kMaxMessageFds,
                                                   " PIDs; their children come with them"));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Option> RecordFlags::Options() {
  return {
      {"-p,--pid", "PID...", "Record running processes, with their threads and children", &pids},
      {"-a,--all-cpus", "", "Record everything", &everything},
      {"-G,--cgroup", "PATH", "Record a cgroup and those below it", &cgroup},
      {"-o,--output", "DIR", "The new recording's folder (default: hotline.data)", &output},
      {"-e,--event", "EVENT", "What to sample (default: cpu-clock); may be repeated", &events},
      {"--interval", "TIME", "Time between samples (default: 1.001ms)", &interval},
      {"-F,--freq", "HZ", "Samples a second", &frequency},
      {"-c,--count", "PERIOD", "Events between samples", &period},
      {"-D,--delay", "TIME", "Wait this long before sampling", &delay},
      {"--duration", "TIME", "Stop sampling after this long", &duration},
      {"--unwind", "HOW", "auto (default), kernel, snapshot or fp", &unwind},
      {"--call-graph", "HOW", "As in perf: dwarf is --unwind auto, and fp --unwind fp",
       &call_graph},
      {"-g", "", "As in perf; stacks are always recorded", &stacks},
      {"--preset", "NAME", "Take options from [preset.NAME] in the config file", &preset},
      {"--note", "TEXT", "A remark to keep with the recording", &notes},
      {"--socket", "PATH", "The daemon's socket (default: $HOTLINE_SOCKET)", &socket},
      {"--no-daemon", "", "Collect in this process, even if a daemon runs", &no_daemon},
      {"--config", "FILE", "Collect in this process, with these buffers and presets", &config},
      {"-q,--quiet", "", "Print only warnings and errors", &quiet},
      {"COMMAND", "", "The program to record; beside -p, -a or --cgroup, to wait for", &command},
  };
}

absl::StatusOr<RecordPlan> PlanRecording(const RecordFlags& flags) {
  RecordPlan plan{.command = flags.command};
  plan.request.set_preset(flags.preset);
  RETURN_IF_ERROR(PlanSampling(flags, *plan.request.mutable_sampling()));
  const int scopes = !flags.pids.empty() + flags.everything + !flags.cgroup.empty();
  if (scopes > 1) return absl::InvalidArgumentError("give only one of -p, -a and --cgroup");
  if (scopes == 0 && flags.command.empty()) {
    return absl::InvalidArgumentError(
        "there is nothing to record; give -p PID, -a, --cgroup PATH or -- COMMAND");
  }
  if (!flags.pids.empty()) {
    plan.request.set_scope(wire::RecordRequest::PROCESSES);
    RETURN_IF_ERROR(PlanProcesses(flags.pids, plan));
  } else if (!flags.cgroup.empty()) {
    plan.request.set_scope(wire::RecordRequest::CGROUP);
    ASSIGN_OR_RETURN(plan.targets.emplace_back(), OpenCgroup(flags.cgroup));
  } else if (!flags.everything) {
    plan.request.set_scope(wire::RecordRequest::LAUNCHED);
  }
  return plan;
}

}  // namespace hotline
