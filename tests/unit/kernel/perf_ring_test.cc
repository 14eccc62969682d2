#include "lib/kernel/perf_ring.h"

#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <deque>
#include <random>

namespace hotline {
namespace {

// Writes as the kernel does.
struct FakeRing {
  FakeRing() {
    control.data_offset = sizeof control;
    control.data_size = data.size();
  }

  bool Write(const std::string& record) {
    if (control.data_head + record.size() - control.data_tail > data.size()) return false;
    for (const char byte : record) data[control.data_head++ % data.size()] = byte;
    return true;
  }

  perf_event_mmap_page control{};
  std::array<char, 512> data{};
};

std::string RandomRecord(std::mt19937& random) {
  std::string record(size_t{8} * (1 + random() % 30), '\0');
  for (char& byte : record) byte = static_cast<char>(random());
  const perf_event_header header{.size = static_cast<uint16_t>(record.size())};
  std::memcpy(record.data(), &header, sizeof header);
  return record;
}

TEST(RingReader, GivesEveryRecordWholeAcrossTheEnd) {
  std::mt19937 random(7);
  FakeRing ring;
  RingReader reader(&ring.control);
  std::deque<std::string> written;
  for (int round = 0; round < 500; ++round) {
    for (std::string record = RandomRecord(random); ring.Write(record);) {
      written.push_back(std::exchange(record, RandomRecord(random)));
    }
    reader.Refresh();
    for (size_t count = 1 + (random() % written.size()); count > 0; --count) {
      ASSERT_EQ(reader.Next(), written.front());
      written.pop_front();
    }
    reader.Release();
  }
  EXPECT_GT(ring.control.data_tail, 50 * ring.data.size());
}

TEST(RingReader, StopsAtWhatItLastSaw) {
  std::mt19937 random(1);
  FakeRing ring;
  RingReader reader(&ring.control);
  ASSERT_TRUE(ring.Write(RandomRecord(random)));
  EXPECT_TRUE(reader.Next().empty());
  reader.Refresh();
  EXPECT_FALSE(reader.Next().empty());
  EXPECT_EQ(ring.control.data_tail, 0);
}

}  // namespace
}  // namespace hotline
