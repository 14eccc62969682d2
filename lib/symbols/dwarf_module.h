// A module's DWARF: hands each address to its compilation unit, and the units to threads.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "absl/container/node_hash_map.h"
#include "absl/types/span.h"
#include "lib/symbols/dwarf_unit.h"
#include "lib/symbols/parallel.h"

namespace hotline {

class DwarfModule {
 public:
  // `supplement` is the file that dwz made, or null. All arguments must outlast the result.
  static absl::StatusOr<std::unique_ptr<DwarfModule>> Open(const ElfImage& image,
                                                           const ElfImage* supplement,
                                                           const SymbolTable& symbols,
                                                           DebugFileFinder& finder,
                                                           NameTable& names);

  // The addresses rise. Those that no unit covers keep line 0.
  void Resolve(absl::Span<LineQuery> queries);

  // Why answers so far may be incomplete, or nothing.
  const std::string& problem() const { return problem_; }
  // Whether a file that this found for itself was written to since.
  bool Changed() const { return split_units_.Changed(); }

 private:
  // What each thread needs for itself.
  struct Reader {
    explicit Reader(const DwarfModule& module);

    DwarfHandle supplement;
    DwarfHandle main;
    DieNames namer;
  };

  DwarfModule(DwarfSections sections, DwarfSections supplement, uint64_t code_start,
              const SymbolTable& symbols, DebugFileFinder& finder, NameTable& names);
  Reader& ReaderFor(size_t thread);
  void ReadAranges();
  void ReadUnitRanges();
  const Dwarf_Off* UnitAt(LinkAddress address);

  DwarfSections sections_;
  DwarfSections supplement_;
  SplitUnits split_units_;
  UnitContext context_;
  std::array<std::unique_ptr<Reader>, kMaxThreads> readers_;
  // To the offsets of units' DIEs: as .debug_aranges lists them, and as the units themselves do.
  RangeMap<Dwarf_Off> listed_;
  std::optional<RangeMap<Dwarf_Off>> declared_;
  absl::node_hash_map<Dwarf_Off, std::optional<DwarfUnit>> units_;
  std::string problem_;
};

}  // namespace hotline
