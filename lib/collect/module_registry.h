// The executables and libraries that recorded processes have mapped, each held open once for all
// recordings. It belongs to the collector's thread.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "lib/collect/lane.h"
#include "lib/collect/mapped_file.h"
#include "lib/symbols/module_source.h"
#include "lib/symbols/names.h"

namespace hotline {

// A number that no module, and no piece of generated code, has had before. Never 0.
uint64_t NewCodeSerial();

struct LoadedModule : std::enable_shared_from_this<LoadedModule> {
  enum class State : uint8_t { kOpened, kDescribing, kDescribed };

  // Package managers replace such a file and never overwrite it, and nobody unmounts it.
  bool is_system_file() const {
    return source.path.starts_with("/usr/") || source.path.starts_with("/lib");
  }

  const uint64_t serial = NewCodeSerial();
  // These three do not change once the registry has given the module out, so the lanes read them.
  ModuleSource source;
  FileStamp stamp;
  uint64_t inode = 0;
  // Set by the first job in the lane for tables, and read by later jobs alone.
  std::optional<ModuleSource> copy;
  // These two belong to the lane for names.
  int naming_failures = 0;
  std::string naming_problem;

  State state = State::kOpened;
  // Without a layout, addresses in the module are offsets in its file, and `problem` says why.
  std::optional<ModuleLayout> layout;
  std::string problem;
};

class ModuleRegistry {
 public:
  ModuleRegistry(Lane* tables, Lane* names) : tables_(tables), names_(names) {}

  // The module that `area` is a part of. Null for code that the process generates, and for data.
  std::shared_ptr<LoadedModule> Acquire(const MemoryArea& area, const Mapper& mapper);

  // Whether the module is described. If not, that is under way when this returns.
  bool Describe(LoadedModule& module);

  // `done` runs later, on this thread. Where names cannot be had, they are empty and say why.
  void Name(LoadedModule& module, std::vector<LinkAddress> sorted,
            std::function<void(const Names&)> done);

  // Closes the files that no process has had mapped for a while.
  void Sweep(int64_t now_ns);
  size_t size() const { return modules_.size(); }

 private:
  struct Entry {
    std::shared_ptr<LoadedModule> module;
    int64_t used_ns = 0;
    int64_t copied_bytes = 0;
  };
  // With the path, because a module is known by the name under which it was mapped.
  using FileId = std::tuple<dev_t, uint64_t, std::string>;

  std::shared_ptr<LoadedModule> AcquireVdso(const MemoryArea& area);
  std::shared_ptr<LoadedModule> Register(Fd file, const struct stat& info, std::string path,
                                         const Mapper& mapper);
  void Retire(const Entry& entry);

  Lane* tables_;
  Lane* names_;
  // While a file is open, no other can get its inode.
  absl::flat_hash_map<FileId, Entry> modules_;
  std::shared_ptr<LoadedModule> vdso_;
  int64_t copied_bytes_ = 0;
};

}  // namespace hotline
