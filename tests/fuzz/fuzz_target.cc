#include "tests/fuzz/fuzz_target.h"

#include <cstdint>
#include <fstream>

#include "absl/strings/str_cat.h"

// Writes the seeds into the corpus, which is the last argument, before libFuzzer reads it. Where
// that argument is a finding to replay, there is no folder, and nothing is written.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  int count = 0;
  for (const std::string& seed : hotline::FuzzSeeds()) {
    if (*argc > 1) std::ofstream(absl::StrCat((*argv)[*argc - 1], "/seed-", ++count)) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  hotline::FuzzOneInput({reinterpret_cast<const char*>(data), size});
  return 0;
}
