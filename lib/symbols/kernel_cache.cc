#include "lib/symbols/kernel_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "lib/symbols/bytes.h"
#include "lib/unwind/byte_reader.h"

namespace hotline {
namespace {

using Stamp = std::array<char, 64>;

// The symbols and then the strings follow.
struct Header {
  Stamp stamp;
  AddressRange text;
  uint32_t symbol_count;
  uint32_t string_bytes;
};

Stamp StampOf(absl::string_view boot_id) {
  Stamp stamp{};
  absl::StrCat("hotline kernel names 1 ", boot_id).copy(stamp.data(), stamp.size());
  return stamp;
}

std::string CachePath(const std::string& cache_dir) { return cache_dir + "/kernel-names"; }

}  // namespace

std::optional<CachedKernel> ReadKernelCache(const std::string& cache_dir,
                                            absl::string_view boot_id) {
  const Fd file = OpenRegularFile(CachePath(cache_dir)).value_or(Fd());
  struct stat info{};
  if (fstat(file.get(), &info) != 0 || info.st_uid != geteuid()) return std::nullopt;
  MappedMemory memory = MappedMemory::MapFile(file.get()).value_or(MappedMemory());
  ByteReader reader(AsSection(memory.bytes()));
  const auto header = reader.Read<Header>();
  const Section symbols = reader.Take(header.symbol_count * sizeof(KernelSymbol));
  const Section strings = reader.Take(header.string_bytes);
  if (!reader.ok() || header.stamp != StampOf(boot_id)) return std::nullopt;
  return CachedKernel{
      std::move(memory),
      header.text,
      {{reinterpret_cast<const KernelSymbol*>(symbols.bytes.data()), header.symbol_count},
       AsText(strings.bytes)}};
}

absl::Status WriteKernelCache(const std::string& cache_dir, absl::string_view boot_id,
                              const Kallsyms& kallsyms) {
  RETURN_IF_ERROR(MakeDirectories(cache_dir, 0700));
  const std::string path = CachePath(cache_dir);
  std::string temporary = path + ".XXXXXX";
  const Fd file(mkostemp(temporary.data(), O_CLOEXEC));
  if (!file.valid()) return ErrnoError(absl::StrCat("cannot create ", path));
  const absl::Cleanup remove = [&] { unlink(temporary.c_str()); };
  const auto& [symbols, strings] = kallsyms.core;
  const Header header{StampOf(boot_id), kallsyms.text, static_cast<uint32_t>(symbols.size()),
                      static_cast<uint32_t>(strings.size())};
  // No fsync: what a crash leaves is of another boot.
  RETURN_IF_ERROR(WriteAll(file.get(), BytesOf(&header, 1)));
  RETURN_IF_ERROR(WriteAll(file.get(), BytesOf(symbols.data(), symbols.size())));
  RETURN_IF_ERROR(WriteAll(file.get(), strings));
  if (rename(temporary.c_str(), path.c_str()) != 0) {
    return ErrnoError(absl::StrCat("cannot replace ", path));
  }
  return absl::OkStatus();
}

}  // namespace hotline
