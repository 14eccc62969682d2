// The options of `hotline record`, and what they ask for.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "lib/ipc/protocol.h"
#include "tools/command.h"

namespace hotline {

struct RecordFlags {
  std::vector<Option> Options();

  std::vector<std::string> pids;
  bool everything = false;
  std::string cgroup;
  std::vector<std::string> command;
  std::string output;
  std::vector<std::string> events;
  std::string frequency;
  std::string interval;
  std::string period;
  std::string delay;
  std::string duration;
  std::string unwind;
  std::string call_graph;
  bool stacks = false;
  std::string preset;
  std::vector<std::string> notes;
  std::string socket;
  bool no_daemon = false;
  std::string config;
  bool quiet = false;
};

struct RecordPlan {
  wire::RecordRequest request;
  std::vector<Fd> targets;  // Those of the request's scope, but for a command's.
  // The target itself if the scope is LAUNCHED. Otherwise its exit ends the recording.
  std::vector<std::string> command;
};

absl::StatusOr<RecordPlan> PlanRecording(const RecordFlags& flags);

}  // namespace hotline
