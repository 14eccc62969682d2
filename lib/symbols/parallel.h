// Spreads the tasks of one call over a few short-lived threads.
#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"

namespace hotline {

inline constexpr size_t kMaxThreads = 8;

// Starts the tasks in order. `thread` is below kMaxThreads and `max_threads`, and is 0 for the
// calling thread, which does all the work if no other can be started.
void RunInParallel(size_t tasks, size_t max_threads,
                   absl::FunctionRef<void(size_t task, size_t thread)> run);

}  // namespace hotline
