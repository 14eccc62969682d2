// Names for addresses in the running kernel, its modules and its BPF programs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "lib/base/address.h"

namespace hotline {

struct KernelName {
  std::string module;  // "[kernel]", "[ext4]", "[bpf]".
  // From the start of the module (of the program, for BPF), so that it does not reveal where the
  // kernel was loaded. 0 where that start is not known.
  LinkAddress address;
  std::string function;  // Empty where it is not certain.

  friend bool operator==(const KernelName&, const KernelName&) = default;
};

// Belongs to one thread at a time.
class KernelSymbols {
 public:
  // Reads nothing yet. `cache_dir` is empty for no disk cache.
  explicit KernelSymbols(std::string cache_dir, std::string proc_dir = "/proc");
  ~KernelSymbols();

  // One name for each address, in the same order, as the kernel is now: modules and BPF programs
  // come and go, so remember only answers for which IsPermanent holds. The first address outside
  // the kernel's own text costs a reading of kallsyms, some 50 ms, and so does one after such a
  // change.
  std::vector<KernelName> Resolve(absl::Span<const RuntimeAddress> addresses);

  // Whether the address is in the kernel's own text. Meaningful after a Resolve.
  bool IsPermanent(RuntimeAddress address) const;

  // Why the last Resolve could name nothing, as a clause for the user; else empty.
  const std::string& problem() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace hotline
