// Writes jitdump files, for tests and for the seeds of fuzzers.
#pragma once

#include <cstdint>
#include <string>

namespace hotline {

class JitDumpWriter {
 public:
  explicit JitDumpWriter(uint64_t flags = 0) {
    Put<uint32_t>(0x4a695444, 1, 40, 62, 0, 1234);
    Put<uint64_t>(0, flags);
  }

  JitDumpWriter& Load(uint64_t time, uint64_t index, uint64_t address, uint64_t size,
                      const std::string& name) {
    Put<uint32_t>(0, 56 + name.size() + 1 + size);
    Put<uint64_t>(time, 0, address, address, size, index);
    bytes_.append(name).append(1, '\0').append(size, '\x90');
    return *this;
  }

  JitDumpWriter& Move(uint64_t time, uint64_t index, uint64_t address, uint64_t size) {
    Put<uint32_t>(1, 64);
    Put<uint64_t>(time, 0, address, 0, address, size, index);
    return *this;
  }

  // A record of a kind that names nothing, with nothing after its header.
  JitDumpWriter& Other(uint32_t claimed_size = 16) {
    Put<uint32_t>(3, claimed_size, 0, 0);
    return *this;
  }

  const std::string& bytes() const { return bytes_; }

 private:
  template <typename T>
  void Put(auto... values) {
    for (const T value : {static_cast<T>(values)...}) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
  }

  std::string bytes_;
};

}  // namespace hotline
