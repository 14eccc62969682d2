// Where finished chunks go: a folder, or a client that writes them to its own.
#pragma once

#include "lib/base/status.h"

namespace hotline {

class ChunkSink {
 public:
  virtual ~ChunkSink() = default;

  // `file_name` is a relative path that StoreWriter made up. `bytes` is one or more whole chunks.
  // A sink that fails keeps what it can for a later call, since later chunks build on earlier ones.
  virtual absl::Status Append(absl::string_view file_name, absl::string_view bytes) = 0;
};

}  // namespace hotline
