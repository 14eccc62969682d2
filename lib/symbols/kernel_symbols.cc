#include "lib/symbols/kernel_symbols.h"

#include <algorithm>
#include <fstream>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/symbols/bpf_code.h"
#include "lib/symbols/kallsyms.h"
#include "lib/symbols/kernel_cache.h"

namespace hotline {
namespace {

constexpr absl::string_view kKernel = "[kernel]";
constexpr uint64_t kPageSize = 4096;
// For changes that nothing cheaper shows: kallsyms no longer hidden, or a new trampoline.
constexpr int64_t kRereadNs = 5 * kMinute;

}  // namespace

class KernelSymbols::State {
 public:
  State(std::string cache_dir, std::string proc_dir)
      : cache_dir_(std::move(cache_dir)), proc_dir_(std::move(proc_dir)) {}

  void Prepare(absl::Span<const RuntimeAddress> addresses) {
    if (text.end == 0 && !UseCache() && IsDue()) Read();
    const auto is_core = [&](RuntimeAddress at) { return text.Contains(at.value); };
    if (text.end == 0 || std::ranges::all_of(addresses, is_core)) return;
    const auto has_module = [&](RuntimeAddress at) {
      return is_core(at) || modules_.contains(Name(at.value).module);
    };
    if (!read_ns_ || modules_ != ReadModules() ||
        (!std::ranges::all_of(addresses, has_module) && (IsDue() || bpf_ids_ != BpfProgramIds()))) {
      Read();
    }
  }

  KernelName Name(uint64_t address) const {
    if (!text.Contains(address))
      return NameLoaded(address).value_or(KernelName{std::string(kKernel)});
    const KernelSymbolsView core = cached_ ? cached_->core : core_.view();
    const KernelSymbol* symbol = core.Find(address);
    return {std::string(kKernel),
            {address - text.start},
            std::string(core.String(symbol == nullptr ? 0 : symbol->function))};
  }

  AddressRange text;
  std::string problem;

 private:
  std::optional<KernelName> NameLoaded(uint64_t address) const {
    const KernelSymbolsView loaded = loaded_.view();
    const KernelSymbol* symbol = loaded.Find(address);
    if (symbol == nullptr || symbol->function == 0) return std::nullopt;
    KernelName name{std::string(loaded.String(symbol->module)),
                    {address - symbol->address},
                    std::string(loaded.String(symbol->function))};
    if (name.module == "[bpf]" && absl::StartsWith(name.function, "bpf_prog_")) {
      const AddressRange* bounds = FindRange(bpf_bounds_, address);
      if (bounds == nullptr || bounds->start != symbol->address) return std::nullopt;
      return name;
    }
    // Unless another function of its module follows, nothing says where this one ends. But the
    // rest of its page cannot be anybody else's.
    const bool in_page = address / kPageSize == symbol->address / kPageSize;
    const auto module = modules_.find(name.module);
    if (module == modules_.end()) return in_page ? std::optional(name) : std::nullopt;
    if (!module->second.Contains(address)) return std::nullopt;
    const KernelSymbol* next = symbol + 1;
    const bool is_followed = next != loaded.symbols.end() && next->function != 0 &&
                             module->second.Contains(next->address) &&
                             loaded.String(next->module) == name.module;
    if (!in_page && !is_followed) return std::nullopt;
    name.address = {address - module->second.start};
    return name;
  }

  bool IsDue() const { return !read_ns_ || MonotonicNs() - *read_ns_ > kRereadNs; }

  std::string BootId() const {
    return std::string(absl::StripAsciiWhitespace(
        ReadFile(proc_dir_ + "/sys/kernel/random/boot_id").value_or("")));
  }

  KernelModules ReadModules() const {
    return ParseKernelModules(ReadFile(proc_dir_ + "/modules").value_or(""));
  }

  bool UseCache() {
    if (!cache_dir_.empty()) cached_ = ReadKernelCache(cache_dir_, BootId());
    if (!cached_) return false;
    text = cached_->text;
    problem.clear();
    return true;
  }

  void Read() {
    read_ns_ = MonotonicNs();
    // These come first, so that a change during the reading shows as a difference next time.
    modules_ = ReadModules();
    bpf_ids_ = BpfProgramIds();
    bpf_bounds_ = BpfFunctionBounds(bpf_ids_);
    std::ifstream lines(proc_dir_ + "/kallsyms");
    Kallsyms kallsyms = ParseKallsyms(lines);
    loaded_ = std::move(kallsyms.loaded);
    if (text.end != 0) return;
    if (kallsyms.text.end == 0) {
      problem =
          "/proc/kallsyms shows no addresses; it needs CAP_SYSLOG, and kernel.kptr_restrict below "
          "2";
      return;
    }
    // Mapped from the cache, the names are memory that the kernel can take back.
    if (const std::string boot_id = BootId(); !cache_dir_.empty() && !boot_id.empty()) {
      if (WriteKernelCache(cache_dir_, boot_id, kallsyms).ok() && UseCache()) return;
    }
    text = kallsyms.text;
    core_ = std::move(kallsyms.core);
    problem.clear();
  }

  const std::string cache_dir_;
  const std::string proc_dir_;
  std::optional<CachedKernel> cached_;
  KernelSymbolList core_;  // Used where there is no cache.

  // As they were when kallsyms was last read.
  std::optional<int64_t> read_ns_;
  KernelSymbolList loaded_;
  KernelModules modules_;
  std::vector<uint32_t> bpf_ids_;
  std::vector<AddressRange> bpf_bounds_;
};

KernelSymbols::KernelSymbols(std::string cache_dir, std::string proc_dir)
    : state_(std::make_unique<State>(std::move(cache_dir), std::move(proc_dir))) {}

KernelSymbols::~KernelSymbols() = default;

std::vector<KernelName> KernelSymbols::Resolve(absl::Span<const RuntimeAddress> addresses) {
  if (!addresses.empty()) state_->Prepare(addresses);
  std::vector<KernelName> names;
  names.reserve(addresses.size());
  for (const RuntimeAddress address : addresses) names.push_back(state_->Name(address.value));
  return names;
}

bool KernelSymbols::IsPermanent(RuntimeAddress address) const {
  return state_->text.Contains(address.value);
}

const std::string& KernelSymbols::problem() const { return state_->problem; }

}  // namespace hotline
