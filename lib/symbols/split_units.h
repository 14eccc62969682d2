// Split DWARF: finds the half of a unit that stayed in a .dwo file or went into a .dwp package.
// libdw 0.188 reads no packages, and would open .dwo files itself.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "lib/symbols/debug_files.h"
#include "lib/symbols/dwarf_sections.h"

namespace hotline {

struct SplitFile {
  std::unique_ptr<ElfImage> image;
  DwarfSections sections;
};

// A unit's split half, made to look like a whole file.
struct SplitUnit {
  std::shared_ptr<const SplitFile> file;
  DwarfViews views;
  std::unique_ptr<DwarfHandle> handle;
  Dwarf_Die root{};
  uint64_t base_address = 0;  // The skeleton's, which range lists count from.

  // Stands in for dwarf_ranges, which does not know the base address.
  ptrdiff_t NextRange(Dwarf_Die& die, ptrdiff_t offset, Dwarf_Addr& base, Dwarf_Addr& start,
                      Dwarf_Addr& end) const;
};

// The name of the unit's .dwo file; nothing unless it is a skeleton.
absl::string_view SplitFileName(Dwarf_Die& unit);

// Safe from any thread.
class SplitUnits {
 public:
  explicit SplitUnits(DebugFileFinder& finder) : finder_(finder) {}

  // `module` holds the skeleton. Null if no file has a unit with its ID.
  std::unique_ptr<SplitUnit> Find(Dwarf_Die& skeleton, const DwarfViews& module);
  // Whether the package was written to since it was opened. Not while Find runs.
  bool Changed() const { return package_ != nullptr && package_->image->Changed(); }

 private:
  void OpenPackage();

  std::mutex mutex_;
  DebugFileFinder& finder_;
  bool sought_package_ = false;
  std::shared_ptr<const SplitFile> package_;
  absl::flat_hash_map<uint64_t, DwarfViews> packaged_;
};

}  // namespace hotline
