#include "lib/store/profile_reader.h"

#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "lib/store/chunk.h"
#include "lib/store/table_decoder.h"

namespace hotline {
namespace {

struct ChunkPlace {
  ChunkHeader header;
  off_t offset = 0;
};

struct ChunkIndex {
  std::vector<ChunkPlace> chunks;
  TimeRange times;
  std::string damage;
};

std::string DescribeDamage(absl::string_view name, off_t offset, absl::string_view problem) {
  return absl::StrFormat(
      "%s is damaged in the chunk at byte %d (%s); nothing after that can be read", name, offset,
      problem);
}

// Fewer bytes than asked for only at the end of the file.
absl::StatusOr<size_t> ReadAt(int fd, absl::string_view name, off_t offset, void* into,
                              size_t size) {
  const ssize_t count = TEMP_FAILURE_RETRY(pread(fd, into, size, offset));
  if (count < 0) return ErrnoError(absl::StrCat("cannot read ", name));
  return count;
}

absl::StatusOr<ChunkIndex> IndexChunks(int fd, absl::string_view name) {
  struct stat info{};
  if (fstat(fd, &info) != 0) return ErrnoError(absl::StrCat("cannot read ", name));
  ChunkIndex index;
  for (off_t offset = 0; offset < info.st_size;) {
    ChunkHeader header;
    ASSIGN_OR_RETURN(const size_t count, ReadAt(fd, name, offset, &header, sizeof header));
    const absl::string_view magic(reinterpret_cast<const char*>(&header),
                                  std::min(count, kChunkMagic.size()));
    if (offset == 0 && !absl::StartsWith(kChunkMagic, magic)) {
      return absl::InvalidArgumentError(absl::StrCat(
          name, " is not a Hotline profile; give a folder or a file that hotline record wrote"));
    }
    if (count < sizeof header) break;
    if (header.header_checksum != header.ComputeChecksum()) {
      index.damage = DescribeDamage(name, offset, "its header's checksum is wrong");
      break;
    }
    if (header.version > kFormatVersion) {
      return absl::UnimplementedError(absl::StrFormat(
          "%s has format version %d, and this hotline reads up to version %d; use a newer hotline",
          name, header.version, kFormatVersion));
    }
    if (header.sequence != index.chunks.size() || header.body_size > 2 * kMaxBodyBytes) {
      index.damage = DescribeDamage(name, offset, "it is out of sequence or too large");
      break;
    }
    const off_t end = offset + static_cast<off_t>(sizeof header + header.body_size);
    if (end > info.st_size) break;
    index.chunks.push_back({header, std::exchange(offset, end)});
    index.times.Include(header.times);
  }
  return index;
}

class ProfileDecoder {
 public:
  // What a damaged chunk holds is not passed on, not even in part.
  absl::Status Decode(absl::string_view bytes, bool wanted, RowVisitor visit) {
    ASSIGN_OR_RETURN(BodyReader body, BodyReader::Parse(bytes));
    if (body.columns.size() < kTableFields) return absl::DataLossError("it lacks columns");
    checker_ = {};
    next_stack_name_ = tables_.named_stacks().size();
    std::vector<ModuleLoad> loads;
    tables_.Read(body, checker_, loads);
    if (!wanted) return checker_.status();

    ColumnReader& counts = body.columns[kCounts];
    auto columns = absl::MakeSpan(body.columns).subspan(kTableFields);
    batches_.resize(checker_.Below(counts.Get(), (columns.size() / kRowFields) + 1));
    for (RowBatch& batch : batches_) DecodeBatch(counts, columns, batch);
    checker_.CheckColumns(body.columns);
    RETURN_IF_ERROR(checker_.status());
    loads_.insert(loads_.end(), loads.begin(), loads.end());
    for (const RowBatch& batch : batches_) visit(tables_.dictionary(), batch);
    return absl::OkStatus();
  }

  absl::Status DecodeStreams(absl::string_view bytes) {
    ASSIGN_OR_RETURN(const BodyReader body, BodyReader::Parse(bytes));
    for (const Stream& stream : body.streams) tables_.dictionary().streams.Append(stream);
    return absl::OkStatus();
  }

  ProfileContents Finish() && { return {std::move(tables_.dictionary()), std::move(loads_)}; }

 private:
  // Takes the batch's columns off the front of `columns`.
  void DecodeBatch(ColumnReader& counts, absl::Span<ColumnReader>& columns, RowBatch& batch) {
    const Dictionary& dictionary = tables_.dictionary();
    const std::vector<StackId>& stacks = tables_.named_stacks();
    batch.stream = checker_.Below(counts.Get(), dictionary.streams.size());
    const Stream& stream = dictionary.streams[batch.stream];
    const size_t width = stream.width();
    if (columns.size() < kRowFields + width) return checker_.Fail("it lacks columns");
    const size_t rows = checker_.Admit(counts.Get());
    batch.values.resize(checker_.Admit(rows * width));
    if (!checker_.ok()) return;
    batch.rows.resize(rows);

    const int64_t unit = TimeUnit(stream);
    uint64_t expected_time = counts.Get();
    const uint64_t step = counts.Get();
    Row previous;
    for (Row& row : batch.rows) {
      const uint64_t time = columns[kRowTime].GetDelta(expected_time);
      expected_time = time + step;
      const uint64_t code = columns[kRowStack].Get();
      const uint32_t stack = checker_.Below(code == 0 ? next_stack_name_ : code - 1, stacks.size());
      next_stack_name_ = std::max(next_stack_name_, stack + 1);
      previous =
          row = {.time_ns = static_cast<int64_t>(time * unit),
                 .duration_ns = static_cast<int64_t>(columns[kRowDuration].GetDelta(0)),
                 .interval = columns[kRowInterval].GetDelta(previous.interval),
                 .thread = checker_.Below(columns[kRowThread].Get(), dictionary.threads.size()),
                 .stack = stacks[stack],
                 .labels = checker_.Below(columns[kRowLabels].GetDelta(previous.labels),
                                          dictionary.labels.size()),
                 .cpu = static_cast<uint16_t>(columns[kRowCpu].Get()),
                 .phase = static_cast<Phase>(checker_.Below(
                     columns[kRowPhase].Get(), static_cast<int>(Phase::kCheckpoint) + 1))};
    }
    for (size_t column = 0; column < width; ++column) {
      for (size_t i = column; i < batch.values.size(); i += width) {
        batch.values[i] = static_cast<int64_t>(columns[kRowFields + column].GetDelta(0));
      }
    }
    columns.remove_prefix(kRowFields + width);
  }

  TableDecoder tables_;
  std::vector<ModuleLoad> loads_;

  // Of the chunk that is being decoded.
  ChunkChecker checker_;
  uint32_t next_stack_name_ = 0;
  std::vector<RowBatch> batches_;
};

}  // namespace

absl::StatusOr<ProfileContents> ReadProfile(int fd, absl::string_view name, TimeRange window,
                                            RowVisitor visit) {
  ASSIGN_OR_RETURN(ChunkIndex index, IndexChunks(fd, name));
  const bool elsewhen = !index.times.empty() && !index.times.Overlaps(window);
  if (elsewhen) index.chunks.resize(1);
  ChunkOpener opener;
  ProfileDecoder decoder;
  std::string compressed;
  for (const auto& [header, offset] : index.chunks) {
    compressed.resize(header.body_size);
    const absl::StatusOr<size_t> count =
        ReadAt(fd, name, offset + sizeof header, compressed.data(), compressed.size());
    if (count.ok() && *count < compressed.size()) break;  // A writer took it back.
    const absl::StatusOr<absl::string_view> body =
        count.ok() ? opener.Open(header, compressed) : count.status();
    absl::Status status = body.status();
    if (body.ok()) {
      status = elsewhen ? decoder.DecodeStreams(*body)
                        : decoder.Decode(*body, header.times.Overlaps(window), visit);
    }
    if (!status.ok()) {
      index.damage = DescribeDamage(name, offset, status.message());
      break;
    }
  }
  ProfileContents contents = std::move(decoder).Finish();
  contents.times = index.times;
  contents.damage = std::move(index.damage);
  return contents;
}

absl::StatusOr<TimeRange> ReadProfileTimes(int fd, absl::string_view name) {
  ASSIGN_OR_RETURN(const ChunkIndex index, IndexChunks(fd, name));
  return index.times;
}

}  // namespace hotline
