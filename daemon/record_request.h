// What a request or the config asks to have recorded.
#pragma once

#include <map>
#include <string>

#include "lib/collect/recording_spec.h"
#include "lib/ipc/protocol.h"

namespace hotline {

using Presets = std::map<std::string, wire::Sampling>;

// All of a RecordingSpec but its target. The values come from a client, and are checked.
absl::StatusOr<RecordingSpec> SpecOf(const wire::Sampling& sampling);
absl::StatusOr<RecordingSpec> SpecOf(Received<wire::Request> request, const Presets& presets);

}  // namespace hotline
