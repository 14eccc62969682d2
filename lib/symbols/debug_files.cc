#include "lib/symbols/debug_files.h"

#include <libdeflate.h>
#include <lzma.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "lib/base/text.h"
#include "lib/symbols/elf_symbols.h"

namespace hotline {
namespace {

constexpr absl::string_view kSystemDebugDir = "/usr/lib/debug";

// With its last slash, so that a name can follow.
absl::string_view FolderOf(absl::string_view path) { return path.substr(0, path.rfind('/') + 1); }

absl::string_view StoredBytes(const ElfImage& image, absl::string_view name) {
  const ElfSection* section = image.FindSection(name);
  return section == nullptr ? absl::string_view() : section->stored;
}

bool IsBuildId(absl::string_view text) {
  return text.size() > 2 && std::ranges::all_of(text, absl::ascii_isxdigit);
}

struct DebugLink {
  absl::string_view name;
  uint32_t crc = 0;
};

std::optional<DebugLink> ReadDebugLink(const ElfImage& module) {
  const absl::string_view bytes = StoredBytes(module, ".gnu_debuglink");
  DebugLink link{.name = StringAt(bytes, 0)};
  const size_t crc_offset = (link.name.size() + 4) & ~size_t{3};
  if (link.name.empty() || bytes.size() < crc_offset + sizeof link.crc) return std::nullopt;
  std::memcpy(&link.crc, bytes.data() + crc_offset, sizeof link.crc);
  return link;
}

struct SupplementLink {
  absl::string_view path;
  std::string id;
};

// The GNU form is a path and a build ID. DWARF 5 puts a version and a flag before the path, and a
// length before the ID; the supplement then has the same section, with no path.
SupplementLink ReadSupplementLink(const ElfImage& image) {
  absl::string_view bytes = StoredBytes(image, ".gnu_debugaltlink");
  const bool standard = bytes.empty();
  if (standard) bytes = absl::ClippedSubstr(StoredBytes(image, ".debug_sup"), 3);
  const absl::string_view path = StringAt(bytes, 0);
  return {path,
          absl::BytesToHexString(absl::ClippedSubstr(bytes, path.size() + (standard ? 2 : 1)))};
}

}  // namespace

bool NeedsSupplement(const ElfImage& image) { return !ReadSupplementLink(image).path.empty(); }

std::unique_ptr<ElfImage> ReadMiniDebugInfo(const ElfImage& module) {
  const absl::string_view packed = StoredBytes(module, ".gnu_debugdata");
  lzma_stream stream = LZMA_STREAM_INIT;
  if (packed.empty() || lzma_stream_decoder(&stream, kMaxMiniDebugInfoSize, 0) != LZMA_OK) {
    return nullptr;
  }
  const absl::Cleanup end = [&] { lzma_end(&stream); };
  stream.next_in = reinterpret_cast<const uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  std::string bytes;
  std::array<char, 65536> block;
  lzma_ret result = LZMA_OK;
  while (result == LZMA_OK && bytes.size() < kMaxMiniDebugInfoSize) {
    stream.next_out = reinterpret_cast<uint8_t*>(block.data());
    stream.avail_out = block.size();
    result = lzma_code(&stream, LZMA_FINISH);
    bytes.append(block.data(), block.size() - stream.avail_out);
  }
  if (result != LZMA_STREAM_END) return nullptr;
  return ElfImage::FromBytes(std::move(bytes)).value_or(nullptr);
}

DebugFileFinder::DebugFileFinder(std::string module_path, SymbolOptions options, FileOpener opener)
    : module_path_(std::move(module_path)),
      options_(std::move(options)),
      opener_(std::move(opener)) {}

FoundFile DebugFileFinder::FindDebugFile(const ElfImage* module, const std::string& build_id) {
  std::vector<Place> places;
  AddByBuildId(build_id, places);
  const size_t first_link = places.size();
  const std::optional<DebugLink> link = module == nullptr ? std::nullopt : ReadDebugLink(*module);
  if (link) AddByLink(BaseName(link->name), places);
  const size_t first_guess = places.size();
  if (!build_id.empty()) {
    AddInDebugDirs(absl::StrCat(BaseName(module_path_), ".debug"), places);
    AddInDebugDirs(BaseName(module_path_), places);
    AddFromDebuginfod(build_id, places);
  }

  FoundFile symbols_only;
  for (size_t i = 0; i < places.size(); ++i) {
    std::unique_ptr<ElfImage> image = Open(places[i]);
    if (image == nullptr) continue;
    const absl::string_view bytes = image->bytes();
    const bool belongs = i >= first_link && i < first_guess
                             ? libdeflate_crc32(0, bytes.data(), bytes.size()) == link->crc
                             : image->build_id() == build_id;
    if (!belongs) {
      if (mismatch_.empty() && HasDwarf(*image)) mismatch_ = places[i].path;
    } else if (HasDwarf(*image)) {
      return {std::move(image), places[i].path};
    } else if (symbols_only.image == nullptr && image->FindSection(".symtab") != nullptr) {
      symbols_only = {std::move(image), places[i].path};
    }
  }
  return symbols_only;
}

std::unique_ptr<ElfImage> DebugFileFinder::FindModule(const std::string& build_id) {
  std::unique_ptr<ElfImage> image = Open({module_path_, PathRoot::kProcess});
  if (image == nullptr || build_id.empty() || image->build_id() != build_id) return nullptr;
  return image;
}

std::unique_ptr<ElfImage> DebugFileFinder::FindSupplement(const ElfImage& image,
                                                          const std::string& path) {
  const SupplementLink link = ReadSupplementLink(image);
  if (link.path.empty() || link.id.empty()) return nullptr;
  std::vector<Place> places;
  if (absl::string_view rest = link.path; absl::ConsumePrefix(&rest, kSystemDebugDir)) {
    AddInDebugDirs(rest, places);
    if (!absl::StrContains(rest, "..")) places.push_back({std::string(link.path), PathRoot::kHost});
  }
  places.push_back(
      {absl::StrCat(link.path[0] == '/' ? "" : FolderOf(path), link.path), PathRoot::kProcess});
  AddByBuildId(link.id, places);
  AddInDebugDirs(BaseName(link.path), places);
  AddFromDebuginfod(link.id, places);
  for (const Place& place : places) {
    std::unique_ptr<ElfImage> found = Open(place);
    if (found != nullptr &&
        (found->build_id() == link.id || ReadSupplementLink(*found).id == link.id) &&
        !NeedsSupplement(*found)) {
      return found;
    }
  }
  return nullptr;
}

void DebugFileFinder::FindPackage(absl::FunctionRef<bool(std::unique_ptr<ElfImage>)> take) {
  FindSplitFile("", absl::StrCat(module_path_, ".dwp"), take);
}

void DebugFileFinder::FindSplitFile(absl::string_view folder, absl::string_view name,
                                    absl::FunctionRef<bool(std::unique_ptr<ElfImage>)> take) {
  const bool whole = folder.empty() || absl::StartsWith(name, "/");
  std::vector<Place> places = {
      {whole ? std::string(name) : absl::StrCat(folder, "/", name), PathRoot::kProcess}};
  const std::string beside = absl::StrCat(FolderOf(module_path_), BaseName(name));
  if (beside != places[0].path) places.push_back({beside, PathRoot::kProcess});
  AddInDebugDirs(name, places);
  if (name != BaseName(name)) AddInDebugDirs(BaseName(name), places);
  for (const Place& place : places) {
    std::unique_ptr<ElfImage> image = Open(place);
    if (image != nullptr && take(std::move(image))) return;
  }
}

std::unique_ptr<ElfImage> DebugFileFinder::Open(const Place& place) {
  if (place.path.size() >= PATH_MAX) return nullptr;
  const Fd fd = opener_(place.path, place.root);
  return fd.valid() ? ElfImage::Open(fd.get()).value_or(nullptr) : nullptr;
}

void DebugFileFinder::AddInDebugDirs(absl::string_view name, std::vector<Place>& places) const {
  // Host paths are opened with rights that the module's owner may lack.
  if (absl::StrContains(absl::StrCat("/", name, "/"), "/../")) return;
  for (const std::string& folder : options_.debug_dirs) {
    places.push_back({absl::StrCat(folder, "/", absl::StripPrefix(name, "/")), PathRoot::kHost});
  }
}

void DebugFileFinder::AddByBuildId(const std::string& build_id, std::vector<Place>& places) const {
  if (!IsBuildId(build_id)) return;
  const std::string name =
      absl::StrCat("/.build-id/", build_id.substr(0, 2), "/", build_id.substr(2), ".debug");
  AddInDebugDirs(name, places);
  places.push_back({absl::StrCat(kSystemDebugDir, name), PathRoot::kHost});
  places.push_back({absl::StrCat(kSystemDebugDir, name), PathRoot::kProcess});
}

void DebugFileFinder::AddByLink(absl::string_view name, std::vector<Place>& places) const {
  const absl::string_view folder = FolderOf(module_path_);
  AddInDebugDirs(name, places);
  AddInDebugDirs(absl::StrCat(folder, name), places);
  if (name != BaseName(module_path_)) {
    places.push_back({absl::StrCat(folder, name), PathRoot::kProcess});
  }
  places.push_back({absl::StrCat(folder, ".debug/", name), PathRoot::kProcess});
  places.push_back({absl::StrCat(kSystemDebugDir, folder, name), PathRoot::kProcess});
}

void DebugFileFinder::AddFromDebuginfod(const std::string& build_id,
                                        std::vector<Place>& places) const {
  if (options_.debuginfod && IsBuildId(build_id)) {
    places.push_back({build_id, PathRoot::kDebuginfod});
  }
}

}  // namespace hotline
