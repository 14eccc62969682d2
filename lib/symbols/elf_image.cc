#include "lib/symbols/elf_image.h"

#include <gelf.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace hotline {
namespace {

using Compression = ElfSection::Compression;

constexpr uint32_t kCompressZstd = 2;  // ELFCOMPRESS_ZSTD, which glibc 2.36 lacks.
constexpr size_t kMaxBuildIdBytes = 64;

template <typename Header>
void StripCompressionHeader(ElfSection& section) {
  section.compression = Compression::kUnreadable;
  Header header;
  if (section.stored.size() < sizeof header) return;
  std::memcpy(&header, section.stored.data(), sizeof header);
  section.stored.remove_prefix(sizeof header);
  section.size = header.ch_size;
  if (header.ch_type == ELFCOMPRESS_ZLIB) section.compression = Compression::kZlib;
  if (header.ch_type == kCompressZstd) section.compression = Compression::kZstd;
}

// A .zdebug section begins with "ZLIB" and its size, most significant byte first.
void StripGnuCompressionHeader(ElfSection& section) {
  section.name.erase(1, 1);
  uint64_t size = 0;
  if (!absl::ConsumePrefix(&section.stored, "ZLIB") || section.stored.size() < sizeof size) return;
  std::memcpy(&size, section.stored.data(), sizeof size);
  section.stored.remove_prefix(sizeof size);
  section.size = be64toh(size);
  section.compression = Compression::kZlib;
}

bool InflateZlib(absl::string_view in, const MappedMemory& out) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return inflater != nullptr &&
         libdeflate_zlib_decompress(inflater.get(), in.data(), in.size(), out.data(), out.size(),
                                    nullptr) == LIBDEFLATE_SUCCESS;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ElfImage>> ElfImage::Open(int fd) {
  std::unique_ptr<ElfImage> image(new ElfImage);
  image->fd_ = Fd(fcntl(fd, F_DUPFD_CLOEXEC, 0));
  if (!image->fd_.valid() || fstat(fd, &image->opened_) != 0) return ErrnoError("cannot read");
  ASSIGN_OR_RETURN(image->mapping_, MappedMemory::MapFile(fd));
  image->bytes_ = image->mapping_.bytes();
  RETURN_IF_ERROR(image->ReadHeaders());
  return image;
}

absl::StatusOr<std::unique_ptr<ElfImage>> ElfImage::FromBytes(std::string bytes) {
  std::unique_ptr<ElfImage> image(new ElfImage);
  image->copy_ = std::move(bytes);
  image->bytes_ = image->copy_;
  RETURN_IF_ERROR(image->ReadHeaders());
  return image;
}

ElfImage::~ElfImage() { elf_end(elf_); }

absl::Status ElfImage::ReadHeaders() {
  if (!absl::StartsWith(bytes_, ELFMAG)) return absl::InvalidArgumentError("not an ELF file");
  static const unsigned kVersion [[maybe_unused]] = elf_version(EV_CURRENT);
  elf_ = elf_memory(const_cast<char*>(bytes_.data()), bytes_.size());
  GElf_Ehdr header;
  if (elf_ == nullptr || gelf_getehdr(elf_, &header) == nullptr) {
    return absl::InvalidArgumentError("the ELF header is damaged");
  }
  if (header.e_ident[EI_DATA] != ELFDATA2LSB) {
    return absl::InvalidArgumentError("big-endian ELF files are not supported");
  }
  machine_ = header.e_machine;
  is_64_bit_ = header.e_ident[EI_CLASS] == ELFCLASS64;
  entry_ = {header.e_entry};
  ReadSections();
  ReadSegments();
  return absl::OkStatus();
}

void ElfImage::ReadSegments() {
  GElf_Phdr header;
  for (int i = 0; gelf_getphdr(elf_, i, &header) != nullptr; ++i) {
    const PlacedBytes placed{{header.p_vaddr}, Slice(header.p_offset, header.p_filesz)};
    if (header.p_type == PT_GNU_EH_FRAME && !placed.bytes.empty()) eh_frame_header_ = placed;
    if (header.p_type == PT_NOTE) ReadBuildId(header.p_offset, header.p_filesz, header.p_align);
    if (header.p_type != PT_LOAD) continue;
    if (loaded_.empty()) first_address_ = {header.p_vaddr - header.p_offset};
    loaded_.push_back(placed);
    if ((header.p_flags & PF_X) != 0) {
      segments_.push_back({{header.p_offset}, header.p_filesz, placed.address});
    }
  }
}

void ElfImage::ReadSections() {
  size_t names = 0;
  if (elf_getshdrstrndx(elf_, &names) != 0) return;
  GElf_Shdr header;
  GElf_Shdr names_header;
  if (gelf_getshdr(elf_getscn(elf_, names), &names_header) == nullptr) return;
  // Not elf_strptr, which would write to the read-only image to inflate a compressed table.
  const absl::string_view name_table = Slice(names_header.sh_offset, names_header.sh_size);
  constexpr size_t kMaxNameSize = 256;
  for (uint32_t i = 0; gelf_getshdr(elf_getscn(elf_, i), &header) != nullptr; ++i) {
    const absl::string_view name = absl::ClippedSubstr(name_table, header.sh_name, kMaxNameSize);
    ElfSection section{.name = std::string(name.substr(0, name.find('\0'))),
                       .index = i,
                       .type = header.sh_type,
                       .flags = header.sh_flags,
                       .link = header.sh_link,
                       .entry_size = header.sh_entsize,
                       .address = {header.sh_addr},
                       .size = header.sh_size};
    if (header.sh_type != SHT_NOBITS) section.stored = Slice(header.sh_offset, header.sh_size);
    if ((header.sh_flags & SHF_COMPRESSED) != 0) {
      is_64_bit_ ? StripCompressionHeader<Elf64_Chdr>(section)
                 : StripCompressionHeader<Elf32_Chdr>(section);
    } else if (absl::StartsWith(section.name, ".zdebug")) {
      StripGnuCompressionHeader(section);
    }
    if (section.type == SHT_NOTE) {
      ReadBuildId(header.sh_offset, header.sh_size, header.sh_addralign);
    }
    sections_.push_back(std::move(section));
  }
}

void ElfImage::ReadBuildId(uint64_t offset, uint64_t size, uint64_t alignment) {
  if (!build_id_.empty()) return;
  Elf_Data* notes = elf_getdata_rawchunk(elf_, static_cast<int64_t>(offset), size,
                                         alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
  if (notes == nullptr) return;
  const absl::string_view bytes(static_cast<const char*>(notes->d_buf), notes->d_size);
  GElf_Nhdr note;
  size_t name = 0;
  size_t value = 0;
  for (size_t at = 0; (at = gelf_getnote(notes, at, &note, &name, &value)) != 0;) {
    if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= kMaxBuildIdBytes &&
        bytes.substr(name, note.n_namesz) == absl::string_view(ELF_NOTE_GNU, sizeof ELF_NOTE_GNU)) {
      build_id_ = absl::BytesToHexString(bytes.substr(value, note.n_descsz));
      return;
    }
  }
}

absl::string_view ElfImage::Slice(uint64_t offset, uint64_t size) const {
  if (offset > bytes_.size() || size > bytes_.size() - offset) return {};
  return bytes_.substr(offset, size);
}

const ElfSection* ElfImage::FindSection(absl::string_view name) const {
  const auto found = std::ranges::find_if(sections_, [&](const ElfSection& section) {
    return section.name == name && !section.stored.empty();
  });
  return found == sections_.end() ? nullptr : &*found;
}

absl::StatusOr<PlacedBytes> ElfImage::ReadSection(absl::string_view name) {
  const ElfSection* section = FindSection(name);
  if (section == nullptr) return absl::NotFoundError(absl::StrCat("there is no ", name));
  if (section->compression == Compression::kNone) {
    return PlacedBytes{section->address, section->stored};
  }
  ASSIGN_OR_RETURN(MappedMemory memory, Inflate(*section));
  return PlacedBytes{section->address, inflated_.emplace_back(std::move(memory)).bytes()};
}

absl::StatusOr<MappedMemory> ElfImage::Inflate(const ElfSection& section) const {
  if (section.compression != Compression::kZlib && section.compression != Compression::kZstd) {
    return absl::UnimplementedError(absl::StrCat(section.name, " is compressed in an unknown way"));
  }
  if (section.size > kMaxSectionSize) {
    return absl::ResourceExhaustedError(
        absl::StrCat(section.name, " is larger than ", FormatSize(kMaxSectionSize)));
  }
  ASSIGN_OR_RETURN(MappedMemory out,
                   MappedMemory::Map(-1, section.size, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE));
  const absl::string_view in = section.stored;
  const bool whole =
      section.compression == Compression::kZlib
          ? InflateZlib(in, out)
          : ZSTD_decompress(out.data(), out.size(), in.data(), in.size()) == out.size();
  if (!whole) return absl::DataLossError(absl::StrCat(section.name, " is damaged"));
  if (fd_.valid()) {
    // The compressed bytes will not be read again, so they need not stay in this process.
    const size_t offset = in.data() - mapping_.data();
    const size_t slack = offset % getpagesize();
    madvise(mapping_.data() + offset - slack, in.size() + slack, MADV_DONTNEED);
  }
  return out;
}

absl::string_view ElfImage::BytesFrom(LinkAddress address) const {
  for (const PlacedBytes& segment : loaded_) {
    if (address >= segment.address && address - segment.address < segment.bytes.size()) {
      return segment.bytes.substr(address - segment.address);
    }
  }
  return {};
}

std::string ElfImage::Identity() const {
  return absl::StrCat(opened_.st_dev, " ", opened_.st_ino, " ", opened_.st_size, " ",
                      opened_.st_ctim.tv_sec, " ", opened_.st_ctim.tv_nsec, " ", build_id_, ";");
}

bool ElfImage::Changed() const {
  if (!fd_.valid()) return false;
  struct stat now{};
  return fstat(fd_.get(), &now) != 0 || now.st_size != opened_.st_size ||
         now.st_mtim.tv_sec != opened_.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec;
}

}  // namespace hotline
