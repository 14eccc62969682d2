#include "lib/kernel/perf_records.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace hotline {
namespace {

// The largest that fits a record. The kernel takes off what the rest of the sample needs.
constexpr uint32_t kStackCopySize = 65528;

#define HL_MASK(dwarf, member, perf, index) | (1ULL << (perf))
constexpr uint64_t kRegisterMask = 0 HL_FOR_EACH_REGISTER(HL_MASK);
#undef HL_MASK

// Reads a record's fields in turn. Past the end there are zeros.
class Fields {
 public:
  explicit Fields(absl::string_view record) : rest_(record) { Bytes(sizeof(perf_event_header)); }

  absl::string_view Bytes(size_t size) {
    const absl::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }

  template <typename T>
  T Take() {
    T value{};
    const absl::string_view bytes = Bytes(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  absl::Span<const uint64_t> Words(size_t count) {
    const absl::string_view bytes = Bytes(count * sizeof(uint64_t));
    return {reinterpret_cast<const uint64_t*>(bytes.data()), bytes.size() / sizeof(uint64_t)};
  }

  std::string Text() const { return std::string(rest_.substr(0, rest_.find('\0'))); }

 private:
  absl::string_view rest_;
};

MemoryArea TakeMemoryArea(Fields& fields) {
  MemoryArea area;
  area.start = fields.Take<RuntimeAddress>();
  area.end = area.start + fields.Take<uint64_t>();
  area.offset = fields.Take<FileOffset>();
  const auto major = fields.Take<uint32_t>();
  area.file.device = makedev(major, fields.Take<uint32_t>());
  area.file.inode = fields.Take<uint64_t>();
  area.file.generation = fields.Take<uint64_t>();
  fields.Bytes(2 * sizeof(uint32_t));  // Protection and flags.
  area.file.path = fields.Text();
  return area;
}

KernelCodeChanged TakeKernelCode(Fields& fields) {
  KernelCodeChanged code{.start = fields.Take<RuntimeAddress>()};
  code.end = code.start + fields.Take<uint32_t>();
  code.is_bpf = fields.Take<uint16_t>() == PERF_RECORD_KSYMBOL_TYPE_BPF;
  const bool went = (fields.Take<uint16_t>() & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) != 0;
  if (!went) code.name = fields.Text();
  return code;
}

// The frames that follow `marker`, up to the next marker.
absl::Span<const uint64_t> ChainAfter(absl::Span<const uint64_t> chain, uint64_t marker) {
  const uint64_t* first = std::ranges::find(chain, marker);
  if (first == chain.end()) return {};
  ++first;
  return absl::MakeConstSpan(first, std::find_if(first, chain.end(), [](uint64_t word) {
                               return word >= static_cast<uint64_t>(PERF_CONTEXT_MAX);
                             }));
}

void TakeRegisters(Fields& fields, PerfSample& sample) {
  const auto abi = fields.Take<uint64_t>();
  if (abi == PERF_SAMPLE_REGS_ABI_NONE) return;
  const absl::Span<const uint64_t> words = fields.Words(HL_REG_COUNT);
  if (words.size() != HL_REG_COUNT) return;
#define HL_TAKE(dwarf, member, perf, index) \
  sample.registers.regs[dwarf] = words[std::popcount(kRegisterMask & ((1ULL << (perf)) - 1))];
  HL_FOR_EACH_REGISTER(HL_TAKE)
#undef HL_TAKE
  hl_mark_interrupted(&sample.registers);
  sample.has_registers = true;
  sample.is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
}

}  // namespace

void RequestProcessRecords(perf_event_attr& attribute) {
  attribute.mmap = attribute.mmap2 = attribute.comm = attribute.comm_exec = attribute.task = 1;
  // This puts the time in each record's last word.
  attribute.sample_id_all = 1;
  attribute.sample_type = PERF_SAMPLE_TIME;
}

std::optional<ProcessRecord> ParseProcessRecord(absl::string_view record) {
  const perf_event_header& header = HeaderOf(record);
  ProcessRecord parsed;
  std::memcpy(&parsed.time_ns, record.end() - sizeof parsed.time_ns, sizeof parsed.time_ns);
  Fields fields(record);
  if (header.type == PERF_RECORD_KSYMBOL) {
    parsed.change = TakeKernelCode(fields);
    return parsed;
  }
  parsed.pid = fields.Take<pid_t>();
  if (header.type == PERF_RECORD_FORK || header.type == PERF_RECORD_EXIT) {
    TaskForked forked{.parent_pid = fields.Take<pid_t>()};
    parsed.tid = fields.Take<pid_t>();
    forked.parent_tid = fields.Take<pid_t>();
    parsed.change = forked;
    if (header.type == PERF_RECORD_EXIT) parsed.change = TaskExited{};
    return parsed;
  }
  parsed.tid = fields.Take<pid_t>();
  if (header.type == PERF_RECORD_COMM) {
    parsed.change = TaskNamed{fields.Text(), (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0};
  } else if (header.type == PERF_RECORD_MMAP2) {
    parsed.change = TakeMemoryArea(fields);
  } else {
    return std::nullopt;
  }
  return parsed;
}

std::optional<ThrottleRecord> ParseThrottleRecord(absl::string_view record) {
  const uint32_t type = HeaderOf(record).type;
  if (type != PERF_RECORD_THROTTLE && type != PERF_RECORD_UNTHROTTLE) return std::nullopt;
  Fields fields(record);
  return ThrottleRecord{.time_ns = fields.Take<int64_t>(),
                        .event_id = fields.Take<uint64_t>(),
                        .stopped = type == PERF_RECORD_THROTTLE};
}

void RequestSamples(perf_event_attr& attribute, UserStack user_stack) {
  attribute.sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                           PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER;
  // Asked for its period, a software event with a fixed one fires each time instead.
  if (attribute.freq) attribute.sample_type |= PERF_SAMPLE_PERIOD;
  attribute.sample_regs_user = kRegisterMask;
  if (user_stack == UserStack::kCopy) {
    attribute.sample_type |= PERF_SAMPLE_STACK_USER;
    attribute.sample_stack_user = kStackCopySize;
    attribute.exclude_callchain_user = 1;
  }
}

uint64_t PeekEventId(absl::string_view sample_record) {
  return Fields(sample_record).Take<uint64_t>();
}

PerfSample ParseSample(absl::string_view record, uint64_t sample_type) {
  Fields fields(record);
  PerfSample sample{.event_id = fields.Take<uint64_t>(),
                    .pid = fields.Take<pid_t>(),
                    .tid = fields.Take<pid_t>(),
                    .time_ns = fields.Take<int64_t>()};
  if ((sample_type & PERF_SAMPLE_ADDR) != 0) sample.data_address = fields.Take<uint64_t>();
  if ((sample_type & PERF_SAMPLE_PERIOD) != 0) sample.period = fields.Take<uint64_t>();
  const absl::Span<const uint64_t> chain = fields.Words(fields.Take<uint64_t>());
  sample.kernel_chain = ChainAfter(chain, PERF_CONTEXT_KERNEL);
  sample.user_chain = ChainAfter(chain, PERF_CONTEXT_USER);
  TakeRegisters(fields, sample);
  if ((sample_type & PERF_SAMPLE_STACK_USER) != 0) {
    const absl::string_view room = fields.Bytes(fields.Take<uint64_t>());
    sample.stack = room.substr(0, fields.Take<uint64_t>());
  }
  return sample;
}

}  // namespace hotline
