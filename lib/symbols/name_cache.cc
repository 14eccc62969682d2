#include "lib/symbols/name_cache.h"

#include <libdeflate.h>
#include <lzma.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstddef>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "lib/symbols/bytes.h"
#include "lib/symbols/cache_file.h"

namespace hotline {
namespace {

// Change the number with the layout, or with any rule by which an address gets its name.
constexpr absl::string_view kFormat = "names 2 " HOTLINE_VERSION;

// The cache never leaves its machine, so a block is plain arrays: the header, the entries, the
// lines, the size of each string, and the strings. Lines and strings count from 1.
struct Header {
  uint32_t checksum;  // Of the rest of the block.
  uint32_t entries;
  uint32_t lines;
  uint32_t strings;
  uint64_t text_size;
  uint64_t sources;
};

struct Entry {
  LinkAddress address;
  LinkAddress function_start;
  uint64_t line;
};

uint64_t BodySize(const Header& header) {
  return (header.entries * sizeof(Entry)) + (header.lines * sizeof(SourceLine)) +
         (header.strings * sizeof(uint32_t)) + header.text_size;
}

template <typename T>
absl::Span<const T> Take(absl::string_view& bytes, size_t count) {
  const absl::Span<const T> values(reinterpret_cast<const T*>(bytes.data()), count);
  bytes.remove_prefix(count * sizeof(T));
  return values;
}

uint32_t Checksum(const Header& header, absl::string_view body) {
  const absl::string_view rest = BytesOf(&header).substr(sizeof header.checksum);
  return libdeflate_crc32(libdeflate_crc32(0, rest.data(), rest.size()), body.data(), body.size());
}

bool ReadAt(int fd, void* out, size_t size, size_t offset) {
  return pread(fd, out, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
}

bool AddBlock(const Header& header, absl::string_view body, NameTable& table) {
  const absl::Span<const Entry> entries = Take<Entry>(body, header.entries);
  const absl::Span<const SourceLine> stored_lines = Take<SourceLine>(body, header.lines);
  std::vector<StringId> strings = {0};
  for (const uint32_t size : Take<uint32_t>(body, header.strings)) {
    if (size > body.size()) return false;
    strings.push_back(table.Intern(body.substr(0, size)));
    body.remove_prefix(size);
  }
  std::vector<LineId> lines = {0};
  lines.reserve(stored_lines.size() + 1);
  for (const SourceLine& line : stored_lines) {
    if (line.function >= strings.size() || line.file >= strings.size() ||
        line.inlined_into >= lines.size()) {
      return false;
    }
    lines.push_back(table.AddLine(
        {strings[line.function], strings[line.file], line.line, lines[line.inlined_into]}));
  }
  table.Reserve(entries.size());
  for (const Entry& entry : entries) {
    if (entry.line >= lines.size()) return false;
    table.Set(entry.address, {lines[entry.line], entry.function_start});
  }
  return true;
}

uint64_t Fingerprint(absl::string_view text) {
  return lzma_crc64(reinterpret_cast<const uint8_t*>(text.data()), text.size(), 0);
}

}  // namespace

NameCache::NameCache(Fd file, absl::string_view sources)
    : file_(std::move(file)), sources_(Fingerprint(absl::StrCat(kFormat, sources))) {}

size_t NameCache::FileSize() const {
  struct stat info{};
  return file_.valid() && fstat(file_.get(), &info) == 0 ? info.st_size : 0;
}

// Reads and does not map, because another process may cut the file short at any time.
size_t NameCache::Scan(NameTable* table) const {
  size_t end = 0;
  for (Header header{}; ReadAt(file_.get(), &header, sizeof header, end);) {
    const uint64_t size = BodySize(header);
    if (header.sources != sources_ || header.text_size > size || size > kMaxCacheFileBytes) break;
    const auto buffer = std::make_unique_for_overwrite<char[]>(size);
    const absl::string_view body(buffer.get(), size);
    if (!ReadAt(file_.get(), buffer.get(), size, end + sizeof header) ||
        Checksum(header, body) != header.checksum ||
        (table != nullptr && !AddBlock(header, body, *table))) {
      break;
    }
    end += sizeof header + size;
  }
  return end;
}

void NameCache::Append(absl::Span<const LinkAddress> addresses, const Names& names) {
  if (!file_.valid() || flock(file_.get(), LOCK_EX | LOCK_NB) != 0) return;
  const absl::Cleanup unlock = [&] { flock(file_.get(), LOCK_UN); };
  const absl::Span<const std::string> strings = absl::MakeSpan(names.strings).subspan(1);
  Header header{.entries = static_cast<uint32_t>(addresses.size()),
                .lines = static_cast<uint32_t>(names.lines.size() - 1),
                .strings = static_cast<uint32_t>(strings.size()),
                .sources = sources_};
  for (const std::string& text : strings) header.text_size += text.size();
  const size_t size = sizeof header + BodySize(header);
  if (size > kMaxCacheFileBytes) return;

  std::string block;
  block.reserve(size);
  block.resize(sizeof header);
  for (size_t i = 0; i < addresses.size(); ++i) {
    const Entry entry{addresses[i], names.addresses[i].function_start, names.addresses[i].line};
    absl::StrAppend(&block, BytesOf(&entry));
  }
  absl::StrAppend(&block, BytesOf(names.lines.data() + 1, header.lines));
  for (const std::string& text : strings) {
    const uint32_t text_size = text.size();
    absl::StrAppend(&block, BytesOf(&text_size));
  }
  for (const std::string& text : strings) block += text;
  header.checksum = Checksum(header, absl::string_view(block).substr(sizeof header));
  BytesOf(&header).copy(block.data(), sizeof header);

  const size_t file_size = FileSize();
  if (file_size != end_) end_ = Scan(nullptr);
  if (end_ + size > kMaxCacheFileBytes) end_ = 0;
  const auto offset = static_cast<off_t>(end_);
  if (file_size != end_ && ftruncate(file_.get(), offset) != 0) return;
  if (pwrite(file_.get(), block.data(), size, offset) == static_cast<ssize_t>(size)) end_ += size;
}

}  // namespace hotline
