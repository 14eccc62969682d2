#include "lib/base/channel.h"

#include <gtest/gtest.h>

#include <thread>
#include <tuple>

#include "lib/base/clock.h"

namespace hotline {
namespace {

class ChannelTest : public testing::Test {
 protected:
  void SetUp() override { std::tie(sender_, receiver_) = *MakeSocketPair(); }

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
