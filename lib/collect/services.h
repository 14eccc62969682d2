// What all recordings share. The collector owns it, and its thread alone uses it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "lib/collect/kernel_tables.h"
#include "lib/collect/lane.h"
#include "lib/collect/module_buffer.h"
#include "lib/collect/module_registry.h"
#include "lib/symbols/kernel_symbols.h"

namespace hotline {

struct Services {
  Services(const SymbolOptions& options, size_t module_buffer_bytes, Mailbox* mailbox)
      : kernel_symbols(options.cache_dir),
        tables(options, mailbox),
        names(options, mailbox),
        modules(&tables, &names),
        module_buffer(module_buffer_bytes) {}

  KernelSymbols kernel_symbols;  // For jobs in `names` alone.
  // Two lanes, so that slow DWARF never keeps a sample waiting for its unwind table.
  Lane tables;
  Lane names;
  ModuleRegistry modules;
  ModuleBuffer module_buffer;

  // Null until a recording has loaded the BPF programs.
  std::unique_ptr<SamplerProgram> program;
  std::unique_ptr<KernelTables> kernel_tables;

  std::string boot_id;
  int64_t wall_offset_ns = 0;  // WallNs() - MonotonicNs()
};

}  // namespace hotline
