// Modules for the tests of unwind tables and of the worker: the system's, and freshly built ones.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/strings/string_view.h"
#include "lib/symbols/elf_image.h"

namespace hotline {

// A folder that is removed with the object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }
  // Both give the path of `name`, a file in the folder, and throw if they fail.
  std::string Write(absl::string_view name, absl::string_view bytes) const;
  std::string Make(absl::string_view name, absl::string_view shell_command) const;

 private:
  std::string path_;
};

std::string SystemLibrary(absl::string_view name);

// These throw if they fail, which fails the test.
std::unique_ptr<ElfImage> OpenImage(const std::string& path);
uint64_t SymbolAddress(const ElfImage& image, absl::string_view name);

}  // namespace hotline
