// Keeps the names of the kernel's own text on disk until the next boot. The file reveals where the
// kernel was loaded, so only its owner can read it.
#pragma once

#include <optional>
#include <string>

#include "lib/base/fd.h"
#include "lib/symbols/kallsyms.h"

namespace hotline {

struct CachedKernel {
  MappedMemory memory;
  AddressRange text;
  KernelSymbolsView core;  // Into `memory`.
};

// Empty unless this user wrote the file, whole, during this boot.
std::optional<CachedKernel> ReadKernelCache(const std::string& cache_dir,
                                            absl::string_view boot_id);

absl::Status WriteKernelCache(const std::string& cache_dir, absl::string_view boot_id,
                              const Kallsyms& kallsyms);

}  // namespace hotline
