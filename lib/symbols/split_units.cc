#include "lib/symbols/split_units.h"

#include <utility>

#include "lib/symbols/die.h"

namespace hotline {
namespace {

// Zero past the end.
template <typename T>
T Load(absl::string_view bytes, uint64_t offset) {
  T value = 0;
  absl::ClippedSubstr(bytes, offset).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::optional<DwarfSection> PackagedSection(uint32_t id, uint16_t version) {
  if (id == DW_SECT_INFO) return kDebugInfo;
  if (id == DW_SECT_ABBREV) return kDebugAbbrev;
  if (id == DW_SECT_STR_OFFSETS) return kDebugStrOffsets;
  if (id == DW_SECT_RNGLISTS && version >= 5) return kDebugRnglists;
  return std::nullopt;
}

// .debug_cu_index is a hash table from unit IDs to rows, and two matrices that give each row's
// offset and size in each section (DWARF 5, section 7.3.5; version 2 is the GNU form).
absl::flat_hash_map<uint64_t, DwarfViews> ReadPackageIndex(absl::string_view index,
                                                           const DwarfViews& package) {
  constexpr uint64_t kIds = 16;
  constexpr uint64_t kMaxColumns = 16;
  const auto version = Load<uint16_t>(index, 0);
  const uint64_t columns = Load<uint32_t>(index, 4);
  const uint64_t rows = Load<uint32_t>(index, 8);
  const uint64_t slots = Load<uint32_t>(index, 12);
  const uint64_t row_numbers = kIds + (slots * 8);
  const uint64_t offsets = row_numbers + (slots * 4);  // Row 0 says what each column is.
  const uint64_t sizes = offsets + (rows * columns * 4);
  if (columns > kMaxColumns || sizes > index.size()) return {};

  absl::flat_hash_map<uint64_t, DwarfViews> units;
  for (uint64_t slot = 0; slot < slots; ++slot) {
    const auto row = Load<uint32_t>(index, row_numbers + (slot * 4));
    if (row == 0 || row > rows) continue;
    DwarfViews& views = units[Load<uint64_t>(index, kIds + (slot * 8))] = package;
    for (uint64_t column = 0; column < columns; ++column) {
      const auto section = PackagedSection(Load<uint32_t>(index, offsets + (column * 4)), version);
      if (!section) continue;
      const uint64_t cell = ((row * columns) + column) * 4;
      views[*section] =
          absl::ClippedSubstr(package[*section], Load<uint32_t>(index, offsets + cell),
                              Load<uint32_t>(index, sizes + cell));
    }
  }
  return units;
}

// Each build rewrites .dwo files in place, and there may be more of them than a process may have
// descriptors, so they are not kept mapped.
std::unique_ptr<ElfImage> CopyOf(const ElfImage& image) {
  return ElfImage::FromBytes(std::string(image.bytes())).value_or(nullptr);
}

std::shared_ptr<const SplitFile> ReadSplitFile(std::unique_ptr<ElfImage> image) {
  if (image == nullptr) return nullptr;
  absl::StatusOr<DwarfSections> sections = DwarfSections::Read(*image, ".dwo");
  if (!sections.ok()) return nullptr;
  return std::make_shared<SplitFile>(SplitFile{std::move(image), *std::move(sections)});
}

uint64_t IdOf(Dwarf_Die& unit) {
  uint64_t id = 0;
  dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
  return id;
}

std::unique_ptr<SplitUnit> Join(Dwarf_Die& skeleton, const DwarfViews& module,
                                std::shared_ptr<const SplitFile> file, const DwarfViews& views) {
  auto unit = std::make_unique<SplitUnit>(SplitUnit{.file = std::move(file), .views = views});
  // The split half counts from zero in its share of these two sections of the module.
  const uint64_t addresses = NumberOf(skeleton, DW_AT_addr_base)
                                 .value_or(NumberOf(skeleton, DW_AT_GNU_addr_base).value_or(0));
  unit->views[kDebugAddr] = absl::ClippedSubstr(module[kDebugAddr], addresses);
  unit->views[kDebugRanges] = absl::ClippedSubstr(
      module[kDebugRanges], NumberOf(skeleton, DW_AT_GNU_ranges_base).value_or(0));
  dwarf_lowpc(&skeleton, &unit->base_address);
  unit->handle = std::make_unique<DwarfHandle>(unit->views);
  uint8_t type = 0;
  for (Dwarf_CU* at = nullptr;
       dwarf_get_units(unit->handle->get(), at, &at, nullptr, &type, &unit->root, nullptr) == 0;) {
    if (type == DW_UT_split_compile && IdOf(unit->root) == IdOf(skeleton)) return unit;
  }
  return nullptr;
}

}  // namespace

ptrdiff_t SplitUnit::NextRange(Dwarf_Die& die, ptrdiff_t offset, Dwarf_Addr& base,
                               Dwarf_Addr& start, Dwarf_Addr& end) const {
  Dwarf_Attribute list;
  Dwarf_Word position = 0;
  if (offset != 0 || dwarf_formudata(dwarf_attr(&die, DW_AT_ranges, &list), &position) != 0) {
    return dwarf_ranges(&die, offset, &base, &start, &end);
  }
  if (list.form == DW_FORM_rnglistx) {
    const absl::string_view lists = views[kDebugRnglists];
    const bool wide = Load<uint32_t>(lists, 0) == DWARF3_LENGTH_64_BIT;
    position = wide ? 20 + Load<uint64_t>(lists, 20 + (position * 8))
                    : 12 + Load<uint32_t>(lists, 12 + (position * 4));
  }
  // libdw keeps the caller's base when it goes on in a list, but offset 0 makes it start anew.
  base = base_address;
  const ptrdiff_t next = dwarf_ranges(&die, static_cast<ptrdiff_t>(position), &base, &start, &end);
  if (position == 0 && base == 0) {
    base = base_address;
    start += base;
    end += base;
  }
  return next;
}

absl::string_view SplitFileName(Dwarf_Die& unit) {
  const absl::string_view name = TextOf(unit, DW_AT_dwo_name);
  return name.empty() ? TextOf(unit, DW_AT_GNU_dwo_name) : name;
}

std::unique_ptr<SplitUnit> SplitUnits::Find(Dwarf_Die& skeleton, const DwarfViews& module) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(sought_package_, true)) OpenPackage();
  std::unique_ptr<SplitUnit> unit;
  if (const auto found = packaged_.find(IdOf(skeleton)); found != packaged_.end()) {
    unit = Join(skeleton, module, package_, found->second);
  }
  if (unit != nullptr) return unit;
  const auto take = [&](std::unique_ptr<ElfImage> image) {
    const auto file = ReadSplitFile(CopyOf(*image));
    if (file) unit = Join(skeleton, module, file, file->sections.views);
    return unit != nullptr;
  };
  finder_.FindSplitFile(TextOf(skeleton, DW_AT_comp_dir), SplitFileName(skeleton), take);
  return unit;
}

void SplitUnits::OpenPackage() {
  finder_.FindPackage([&](std::unique_ptr<ElfImage> image) {
    const absl::StatusOr<PlacedBytes> index = image->ReadSection(".debug_cu_index");
    package_ = index.ok() ? ReadSplitFile(std::move(image)) : nullptr;
    if (package_) packaged_ = ReadPackageIndex(index->bytes, package_->sections.views);
    return !packaged_.empty();
  });
}

}  // namespace hotline
