#include "lib/symbols/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace hotline {
namespace {

size_t UsableProcessors() {
  cpu_set_t set;
  return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : kMaxThreads;
}

}  // namespace

void RunInParallel(size_t tasks, size_t max_threads,
                   absl::FunctionRef<void(size_t task, size_t thread)> run) {
  std::atomic<size_t> next = 0;
  const auto work = [&](size_t thread) {
    for (size_t task = next++; task < tasks; task = next++) run(task, thread);
  };
  const size_t threads = std::min({tasks, max_threads, kMaxThreads, UsableProcessors()});
  std::vector<std::future<void>> helpers;
  for (size_t thread = 1; thread < threads; ++thread) {
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, work, thread));
  }
  work(0);
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace hotline
