#include "lib/symbols/bpf_code.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "lib/base/fd.h"

namespace hotline {
namespace {

constexpr uint32_t kMaxFunctions = 256;  // The kernel's limit for one program.

// The kernel insists on zeros in all of the union, and braces would clear only its first member.
bpf_attr EmptyAttributes() {
  bpf_attr attributes;
  std::memset(&attributes, 0, sizeof attributes);
  return attributes;
}

int Bpf(bpf_cmd command, bpf_attr& attributes) {
  return static_cast<int>(syscall(SYS_bpf, command, &attributes, sizeof attributes));
}

void AppendFunctions(uint32_t id, std::vector<AddressRange>& bounds) {
  bpf_attr lookup = EmptyAttributes();
  lookup.prog_id = id;
  const Fd program(Bpf(BPF_PROG_GET_FD_BY_ID, lookup));
  std::array<uint64_t, kMaxFunctions> starts{};
  std::array<uint32_t, kMaxFunctions> sizes{};
  bpf_prog_info info{.nr_jited_ksyms = kMaxFunctions,
                     .nr_jited_func_lens = kMaxFunctions,
                     .jited_ksyms = reinterpret_cast<uintptr_t>(starts.data()),
                     .jited_func_lens = reinterpret_cast<uintptr_t>(sizes.data())};
  bpf_attr query = EmptyAttributes();
  query.info = {static_cast<uint32_t>(program.get()), sizeof info,
                reinterpret_cast<uintptr_t>(&info)};
  if (!program.valid() || Bpf(BPF_OBJ_GET_INFO_BY_FD, query) != 0) return;
  for (size_t i = 0; i < kMaxFunctions && starts[i] != 0; ++i) {
    bounds.push_back({starts[i], starts[i] + sizes[i]});
  }
}

}  // namespace

std::vector<uint32_t> BpfProgramIds() {
  std::vector<uint32_t> ids;
  while (true) {
    bpf_attr attributes = EmptyAttributes();
    attributes.start_id = ids.empty() ? 0 : ids.back();
    if (Bpf(BPF_PROG_GET_NEXT_ID, attributes) != 0) return ids;
    ids.push_back(attributes.next_id);
  }
}

std::vector<AddressRange> BpfFunctionBounds(absl::Span<const uint32_t> program_ids) {
  std::vector<AddressRange> bounds;
  for (const uint32_t id : program_ids) AppendFunctions(id, bounds);
  std::ranges::sort(bounds, {}, &AddressRange::start);
  return bounds;
}

}  // namespace hotline
