// One ELF file, mapped read-only. Its content is not trusted: every view that this class gives out
// lies within the file, and lasts as long as the image. The const methods are safe from any thread.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lib/base/address.h"
#include "lib/base/fd.h"
#include "lib/base/units.h"
#include "lib/symbols/module_source.h"

struct Elf;

namespace hotline {

// A section that claims to inflate to more than this is refused.
inline constexpr uint64_t kMaxSectionSize = 16 * kGiB;

// Bytes, and where the linker put the first of them.
struct PlacedBytes {
  LinkAddress address;
  absl::string_view bytes;
};

struct ElfSection {
  enum class Compression : uint8_t { kNone, kZlib, kZstd, kUnreadable };

  std::string name;  // ".debug_info" also where the file says ".zdebug_info".
  uint32_t index = 0;
  uint32_t type = 0;
  uint64_t flags = 0;
  uint32_t link = 0;
  uint64_t entry_size = 0;
  LinkAddress address;
  uint64_t size = 0;  // Once inflated.
  Compression compression = Compression::kNone;
  // What the file holds, less any compression header. Empty for SHT_NOBITS, as in the code
  // sections of a debug file, and for a section that lies beyond the end of the file.
  absl::string_view stored;
};

class ElfImage {
 public:
  // Keeps a descriptor of its own. InvalidArgument for what is not a little-endian ELF file.
  static absl::StatusOr<std::unique_ptr<ElfImage>> Open(int fd);
  static absl::StatusOr<std::unique_ptr<ElfImage>> FromBytes(std::string bytes);

  ElfImage(const ElfImage&) = delete;
  ElfImage& operator=(const ElfImage&) = delete;
  ~ElfImage();

  uint16_t machine() const { return machine_; }  // EM_X86_64, EM_AARCH64, ...
  bool is_64_bit() const { return is_64_bit_; }
  LinkAddress entry() const { return entry_; }
  // These three are as in ModuleLayout.
  const std::string& build_id() const { return build_id_; }
  const std::vector<Segment>& segments() const { return segments_; }
  LinkAddress first_address() const { return first_address_; }

  // In the file's order, so that an index finds its section. Empty without section headers.
  const std::vector<ElfSection>& sections() const { return sections_; }
  // Null unless the file holds bytes for a section of that name.
  const ElfSection* FindSection(absl::string_view name) const;
  // Inflated if need be, anew at each call. NotFound where FindSection gives null.
  absl::StatusOr<PlacedBytes> ReadSection(absl::string_view name);
  // The content of one of this image's compressed sections.
  absl::StatusOr<MappedMemory> Inflate(const ElfSection& section) const;

  // These two need no section headers.
  // PT_GNU_EH_FRAME, which is .eh_frame_hdr.
  const std::optional<PlacedBytes>& eh_frame_header() const { return eh_frame_header_; }
  // From `address` to the end of what the file holds of its segment; empty outside all segments.
  absl::string_view BytesFrom(LinkAddress address) const;

  // Whether the file was written to since it was opened. If so, nothing read from it holds.
  bool Changed() const;

  // Differs between two files, and between two states of one file.
  std::string Identity() const;

  absl::string_view bytes() const { return bytes_; }
  int fd() const { return fd_.get(); }  // -1 after FromBytes.
  Elf* elf() { return elf_; }

 private:
  ElfImage() = default;
  absl::Status ReadHeaders();
  void ReadSegments();
  void ReadSections();
  void ReadBuildId(uint64_t offset, uint64_t size, uint64_t alignment);
  absl::string_view Slice(uint64_t offset, uint64_t size) const;

  Fd fd_;
  struct stat opened_{};
  MappedMemory mapping_;
  std::string copy_;
  absl::string_view bytes_;  // Of `mapping_` or of `copy_`.
  Elf* elf_ = nullptr;

  uint16_t machine_ = 0;
  bool is_64_bit_ = true;
  LinkAddress entry_;
  std::string build_id_;
  std::vector<Segment> segments_;
  LinkAddress first_address_;
  std::vector<PlacedBytes> loaded_;
  std::optional<PlacedBytes> eh_frame_header_;
  std::vector<ElfSection> sections_;
  std::deque<MappedMemory> inflated_;
};

}  // namespace hotline
