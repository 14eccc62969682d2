// Seeded random rows that use every part of the model, and a spelling of them that has no ids, so
// that rows of different dictionaries can be compared.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "lib/model/rows.h"

namespace hotline {

class RandomProfile {
 public:
  explicit RandomProfile(uint64_t seed);

  uint64_t Below(uint64_t limit) { return random_() % limit; }

  // Each mostly gives what it gave before, and sometimes adds to the dictionary.
  ModuleId AnyModule();
  LineId AnyLine();
  FrameId AnyFrame();
  StackId AnyStack();
  ThreadId AnyThread();
  LabelId AnyLabels();

  Module NewModule();
  Frame NewFrame();
  ModuleLoad NewLoad();
  // Point streams get whole microseconds, which is all that files keep of their times.
  RowBatch NewRows(StreamId stream, size_t count);

  Dictionary dictionary;
  StreamId samples = 0;
  StreamId losses = 0;
  StreamId waits = 0;  // Intervals, with a column for each merge rule.

 private:
  uint64_t AnyNumber();
  StringId AnyString(absl::string_view kind, uint64_t choices);

  std::mt19937_64 random_;
  int64_t now_ns_ = 1'798'862'400'000'000'000;
};

std::string SpellStack(const Dictionary& dictionary, StackId stack);
std::string SpellThread(const Dictionary& dictionary, ThreadId id);
std::string SpellLabels(const Dictionary& dictionary, LabelId labels);
std::string SpellLoad(const Dictionary& dictionary, const ModuleLoad& load);
void SpellRows(const Dictionary& dictionary, const RowBatch& batch, std::vector<std::string>& into);

}  // namespace hotline
