// Reads little-endian values from bytes that are not trusted.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include "lib/unwind/section.h"

namespace hotline {

// A read past the end gives zeros and fails the reader for good, so that a parser can read a whole
// record and ask once.
class ByteReader {
 public:
  explicit ByteReader(const Section& section)
      : next_(section.bytes.data()), left_(section.bytes.size()), end_address_(section.end()) {}

  bool ok() const { return ok_; }
  bool empty() const { return left_ == 0; }
  size_t left() const { return left_; }
  uint64_t address() const { return end_address_ - left_; }

  void Fail() {
    ok_ = false;
    left_ = 0;
  }

  template <typename T>
    requires std::is_trivially_copyable_v<T>
  T Read() {
    T value{};
    if (const Section part = Take(sizeof value); !part.bytes.empty()) {
      std::memcpy(&value, part.bytes.data(), sizeof value);
    }
    return value;
  }

  uint64_t ReadUleb() { return ReadLeb(false); }
  int64_t ReadSleb() { return static_cast<int64_t>(ReadLeb(true)); }

  Section Take(uint64_t size) {
    if (size > left_) {
      Fail();
      return {};
    }
    const Section part{{next_, size}, address()};
    next_ += size;
    left_ -= size;
    return part;
  }

  // Takes the terminating zero too, but leaves it out of the result.
  std::span<const uint8_t> TakeCString() {
    const void* zero = empty() ? nullptr : std::memchr(next_, 0, left_);
    if (zero == nullptr) {
      Fail();
      return {};
    }
    const size_t size = static_cast<const uint8_t*>(zero) - next_;
    return Take(size + 1).bytes.first(size);
  }

 private:
  uint64_t ReadLeb(bool is_signed) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64;) {
      const auto byte = Read<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if ((byte & 0x80) != 0) continue;
      if (is_signed && shift < 64 && (byte & 0x40) != 0) value |= ~uint64_t{0} << shift;
      return value;
    }
    Fail();
    return 0;
  }

  const uint8_t* next_;
  size_t left_;
  uint64_t end_address_;
  bool ok_ = true;
};

}  // namespace hotline
