#include <sys/mman.h>

#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "lib/base/fd.h"
#include "lib/formats/folded.h"
#include "lib/render/render.h"
#include "lib/store/profile_encoder.h"
#include "lib/store/profile_reader.h"
#include "lib/views/report.h"
#include "tests/fuzz/fuzz_target.h"
#include "tests/unit/model/random_profile.h"

namespace hotline {
namespace {

// A mutation seldom gets past the checksums, so an input without the magic number is taken as a
// body. It is sealed twice, so that the second chunk builds on the first.
std::string AsFile(absl::string_view input) {
  if (absl::StartsWith(input, kChunkMagic)) return std::string(input);
  ChunkSealer sealer;
  std::string file;
  for (const uint32_t sequence : {0, 1}) {
    Require(sealer.Seal(sequence, kAllTime, {std::string(input)}, file).ok());
  }
  return file;
}

// A few bytes may stand for millions of entries. They are slow to look at, and show nothing new.
bool IsSmall(const Dictionary& dictionary) {
  return dictionary.stacks.size() + dictionary.lines.size() + dictionary.threads.size() < 5000;
}

void Show(const Profile& profile, const std::vector<Key>& keys) {
  const CodeIndex code(profile.dictionary, {});
  const Table table =
      Report(profile, code, {.keys = keys, .limit = 9, .audience = Audience::kPeople});
  Require(!RenderText(table, {.width = 80}).empty() && !RenderJson(table).empty());
  Require(WriteFolded(profile, code, Open("/dev/null", O_WRONLY)->get()).ok());
}

}  // namespace

std::vector<std::string> FuzzSeeds() {
  RandomProfile random(1);
  const std::vector<RowBatch> batches = {random.NewRows(random.samples, 12),
                                         random.NewRows(random.losses, 2)};
  const ModuleLoad load = random.NewLoad();
  ChunkSealer sealer;
  const std::string file = *ProfileEncoder(&random.dictionary).Encode(batches, {load}, sealer);
  ChunkHeader header;
  std::memcpy(&header, file.data(), sizeof header);
  return {file, std::string(*ChunkOpener().Open(header, file.substr(sizeof header)))};
}

void FuzzOneInput(absl::string_view input) {
  const Fd file(memfd_create("profile", MFD_CLOEXEC));
  Require(WriteAll(file.get(), AsFile(input)).ok());
  const std::vector<Key> keys = {Key::kLine, Key::kTid, Key::kTime, Key::kData};
  Gatherer gatherer({}, DetailFor(keys));
  const absl::StatusOr<ProfileContents> contents = ReadProfile(
      file.get(), "input", kAllTime, [&](const Dictionary& dictionary, const RowBatch& batch) {
        if (batch.rows.size() < 5000 && IsSmall(dictionary)) gatherer.AddRows(dictionary, batch);
      });
  if (!contents.ok()) return;
  gatherer.EndFile(contents->dictionary, contents->times);
  Show(*std::move(gatherer).Finish(), keys);
}

}  // namespace hotline
