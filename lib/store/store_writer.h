// Sorts rows into profile files, and hands each file's news to a sink as a chunk. One thread owns
// a writer, its dictionary and its sink.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/types/span.h"
#include "lib/base/status.h"
#include "lib/model/dictionary.h"
#include "lib/model/rows.h"
#include "lib/store/chunk_sink.h"

namespace hotline {

// Covers one stretch of at most an hour. A busy process gets a file of its own, the other
// processes share one file for each owner, and rows without a thread go with the streams into one
// more. Rows wait in memory until Flush(); the destructor does not flush.
class StoreWriter {
 public:
  struct Options {
    // Begins every file name, and is unique to this writer. It may hold a folder.
    std::string name_prefix;
  };

  // `dictionary` and `sink` outlive the writer.
  StoreWriter(const Dictionary* dictionary, ChunkSink* sink, Options options);
  ~StoreWriter();

  // `values` has the stream's width. Rows of point streams keep their time to the microsecond.
  void Add(StreamId stream, const Row& row, absl::Span<const int64_t> values);
  void AddLoads(absl::Span<const ModuleLoad> loads);

  // From now on `process` has its own file, however few samples it has.
  void GiveOwnFile(ProcessId process);

  // The entry was changed in the dictionary: the next Flush() amends the files that hold it.
  void FrameChanged(FrameId frame);
  void ModuleChanged(ModuleId module);

  // Gives the sink a chunk for each file that has news, even after one has failed. Returns the
  // sink's first error, or its DataLoss if there was one: then this writer is of no further use.
  absl::Status Flush();

 private:
  class Files;
  std::unique_ptr<Files> files_;
};

}  // namespace hotline
