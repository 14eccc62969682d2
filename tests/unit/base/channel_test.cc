#include "lib/base/channel.h"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <thread>

#include "lib/base/clock.h"

namespace hotline {
namespace {

class ChannelTest : public testing::Test {
 protected:
  void SetUp() override {
    std::array<int, 2> ends{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    sender_ = Fd(ends[0]);
    receiver_ = Fd(ends[1]);
  }
  Fd sender_;
  Fd receiver_;
};

TEST_F(ChannelTest, CarriesALargeMessageAndItsDescriptor) {
  const std::string bytes(3'000'000, 'x');
  const std::jthread sending([&] {
    EXPECT_TRUE(SendMessage(sender_.get(), bytes, {Open("/proc/self/comm")->get()}).ok());
  });
  const absl::StatusOr<Message> message = ReceiveMessage(receiver_.get(), bytes.size());
  ASSERT_TRUE(message.ok());
  EXPECT_EQ(message->bytes, bytes);
  ASSERT_EQ(message->fds.size(), 1);
  EXPECT_EQ(*ReadToEnd(message->fds[0].get()), *ReadFile("/proc/self/comm"));
}

TEST_F(ChannelTest, RefusesAMessageOverTheLimit) {
  ASSERT_TRUE(SendMessage(sender_.get(), "12345").ok());
  EXPECT_TRUE(absl::IsResourceExhausted(ReceiveMessage(receiver_.get(), 4).status()));
}

TEST_F(ChannelTest, TellsSilenceFromDeparture) {
  EXPECT_TRUE(absl::IsDeadlineExceeded(
      ReceiveMessage(receiver_.get(), 4, MonotonicNs() + kMillisecond).status()));
  sender_.Close();
  EXPECT_TRUE(absl::IsUnavailable(ReceiveMessage(receiver_.get(), 4).status()));
}

}  // namespace
}  // namespace hotline
