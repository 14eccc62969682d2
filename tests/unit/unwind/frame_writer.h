// Writes call frame information by hand, for tests and for the seeds of fuzzers.
#pragma once

#include <cstdint>
#include <vector>

#include "lib/unwind/eh_frame.h"

namespace hotline {

// Its CIE says what gcc's does: the CFA is rsp + 8, and the return address is just below it.
class FrameWriter {
 public:
  using Bytes = std::vector<uint8_t>;
  enum class Dialect : uint8_t { kEhFrame, kDebugFrame };
  static constexpr uint64_t kEhFrameAddress = 0x90000;

  explicit FrameWriter(Dialect dialect = Dialect::kEhFrame, bool is_signal_frame = false)
      : is_eh_frame_(dialect == Dialect::kEhFrame) {
    Bytes body;
    Append<uint32_t>(body, is_eh_frame_ ? 0 : UINT32_MAX);
    body.push_back(1);
    if (is_eh_frame_) Append(body, is_signal_frame ? Bytes{'z', 'R', 'S'} : Bytes{'z', 'R'});
    Append(body, Bytes{0, 1, 0x78, 16});
    if (is_eh_frame_) Append(body, Bytes{1, 0x1b});
    Append(body, Bytes{0x0c, 7, 8, 0x90, 1});
    AddRecord(body);
  }

  FrameWriter& AddFunction(AddressRange code, const Bytes& instructions) {
    Bytes body;
    if (is_eh_frame_) {
      Append<uint32_t>(body, bytes_.size() + 4);
      Append<uint32_t>(body, code.start - (kEhFrameAddress + bytes_.size() + 8));
      Append<uint32_t>(body, code.end - code.start);
      body.push_back(0);
    } else {
      Append<uint32_t>(body, 0);
      Append(body, code.start);
      Append(body, code.end - code.start);
    }
    Append(body, instructions);
    AddRecord(body);
    return *this;
  }

  const Bytes& bytes() const { return bytes_; }
  FrameSections sections() const {
    return is_eh_frame_ ? FrameSections{.eh_frame = {bytes_, kEhFrameAddress}}
                        : FrameSections{.debug_frame = {bytes_, 0}};
  }

 private:
  template <typename T>
  static void Append(Bytes& bytes, T value) {
    for (size_t i = 0; i < sizeof value; ++i) bytes.push_back(value >> (8 * i));
  }
  static void Append(Bytes& bytes, const Bytes& more) {
    for (const uint8_t byte : more) bytes.push_back(byte);
  }
  void AddRecord(const Bytes& body) {
    Append<uint32_t>(bytes_, body.size());
    Append(bytes_, body);
  }

  bool is_eh_frame_;
  Bytes bytes_;
};

}  // namespace hotline
