// A module as the symbol workers get it, and what they say of it before any names.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "lib/base/address.h"
#include "lib/base/fd.h"
#include "lib/unwind/table.h"

namespace hotline {

struct ModuleSource {
  Fd file;           // The very inode that was mapped. Its content is not trusted.
  std::string path;  // As the process saw it.
  Fd root;           // That process's root directory, where its debug files are. May be invalid.
  // That process's user. A path that the file itself names is opened with these rights, not ours.
  uid_t uid = 0;
  gid_t gid = 0;
};

// An executable part of the file.
struct Segment {
  FileOffset offset;
  uint64_t size = 0;
  LinkAddress address;
};

struct ModuleLayout {
  std::string build_id;  // Lower-case hexadecimal; empty if there is none.
  std::vector<Segment> segments;
  // Where the file's first byte would be, so that anonymous copies of its code can be placed.
  LinkAddress first_address;
  UnwindTable table;
};

// Where names come from, besides the module itself.
struct SymbolOptions {
  std::string cache_dir;                // Empty for no disk cache.
  std::vector<std::string> debug_dirs;  // Searched before /usr/lib/debug.
  bool debuginfod = false;              // Whether to ask the servers in $DEBUGINFOD_URLS.
};

// One function of generated code.
struct JitSymbol {
  RuntimeAddress start;
  uint64_t size = 0;
  int64_t time_ns = 0;  // CLOCK_MONOTONIC, from when it holds; 0 where the file does not say.
  std::string name;
};

// What a perf map or a jitdump file holds past some offset.
struct JitBatch {
  std::vector<JitSymbol> symbols;  // In the file's order.
  uint64_t next_offset = 0;        // Just past the last complete record that was read.
};

}  // namespace hotline
