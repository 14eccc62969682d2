// Finds the files that hold a module's debug information. Each is checked to belong to the module.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "lib/base/units.h"
#include "lib/symbols/elf_image.h"
#include "lib/symbols/file_opener.h"
#include "lib/symbols/module_source.h"

namespace hotline {

inline constexpr size_t kMaxMiniDebugInfoSize = 256 * kMiB;

struct FoundFile {
  std::unique_ptr<ElfImage> image;  // Null if there is none.
  std::string path;
};

inline bool HasDwarf(const ElfImage& image) { return image.FindSection(".debug_info") != nullptr; }

// Whether the file's DWARF leaves a part to a file that dwz made.
bool NeedsSupplement(const ElfImage& image);

// The symbols that some distributions keep, compressed, in .gnu_debugdata; or null.
std::unique_ptr<ElfImage> ReadMiniDebugInfo(const ElfImage& module);

// One thread uses it at a time.
class DebugFileFinder {
 public:
  DebugFileFinder(std::string module_path, SymbolOptions options, FileOpener opener);

  // By build ID, then by .gnu_debuglink, then from debuginfod. `module` may be null. A file with
  // DWARF is preferred to one with only symbols.
  FoundFile FindDebugFile(const ElfImage* module, const std::string& build_id);
  // The module itself, if its path still leads to the same build.
  std::unique_ptr<ElfImage> FindModule(const std::string& build_id);
  // What `image`, found at `path`, names in .gnu_debugaltlink or .debug_sup.
  std::unique_ptr<ElfImage> FindSupplement(const ElfImage& image, const std::string& path);
  // Offers each candidate for the module's .dwp file to `take`, until it returns true.
  void FindPackage(absl::FunctionRef<bool(std::unique_ptr<ElfImage>)> take);
  // The same for the .dwo file that a unit compiled in `folder` calls `name`.
  void FindSplitFile(absl::string_view folder, absl::string_view name,
                     absl::FunctionRef<bool(std::unique_ptr<ElfImage>)> take);

  const std::string& module_path() const { return module_path_; }
  // A file that stood where the debug file should, but belongs to another build; or nothing.
  const std::string& mismatch() const { return mismatch_; }

 private:
  struct Place {
    std::string path;
    PathRoot root;
  };

  std::unique_ptr<ElfImage> Open(const Place& place);
  void AddInDebugDirs(absl::string_view name, std::vector<Place>& places) const;
  void AddByBuildId(const std::string& build_id, std::vector<Place>& places) const;
  void AddByLink(absl::string_view name, std::vector<Place>& places) const;
  void AddFromDebuginfod(const std::string& build_id, std::vector<Place>& places) const;

  std::string module_path_;
  SymbolOptions options_;
  FileOpener opener_;
  std::string mismatch_;
};

}  // namespace hotline
