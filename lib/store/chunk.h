// The envelope of a chunk: a header that can be checked by itself, and a compressed body.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/types/span.h"
#include "lib/base/status.h"
#include "lib/model/time_range.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace hotline {

inline constexpr absl::string_view kChunkMagic = "\x89HOT";

// As it is on disk, little-endian. Every version of the format keeps this header.
struct ChunkHeader {
  uint32_t magic = 0;
  uint32_t version = 0;
  uint32_t sequence = 0;  // The number of chunks before it in its file.
  uint32_t body_size = 0;
  TimeRange times;  // Of its rows and module loads.
  uint32_t body_checksum = 0;
  // Of all the above. It tells a damaged size from a file that was cut short.
  uint32_t header_checksum = 0;

  uint32_t ComputeChecksum() const;
};

class ChunkSealer {
 public:
  ChunkSealer();

  // Appends a chunk whose body is the pieces, end to end. Each gets its own entropy tables.
  absl::Status Seal(uint32_t sequence, TimeRange times, absl::Span<const std::string> pieces,
                    std::string& file);

 private:
  std::shared_ptr<ZSTD_CCtx_s> context_;
};

class ChunkOpener {
 public:
  ChunkOpener();

  // Checks and decompresses. The result lasts until the next call.
  absl::StatusOr<absl::string_view> Open(const ChunkHeader& header, absl::string_view compressed);

 private:
  std::shared_ptr<ZSTD_DCtx_s> context_;
  std::string body_;
};

}  // namespace hotline
