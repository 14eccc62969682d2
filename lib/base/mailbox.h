// How other threads reach a thread that sleeps in poll.
#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "lib/base/fd.h"

namespace hotline {

// A descriptor that is readable from Ring() until Silence(). Safe from any thread.
class Bell {
 public:
  Bell();
  void Ring() const;
  void Silence() const;
  const Fd& fd() const { return fd_; }

 private:
  Fd fd_;
};

using Task = std::function<void()>;

class Mailbox {
 public:
  // From any thread.
  void Post(Task task);
  // On the owner's thread, when the bell has rung.
  void RunPosted();
  const Bell& bell() const { return bell_; }

 private:
  Bell bell_;
  std::mutex mutex_;
  std::vector<Task> tasks_;
};

}  // namespace hotline
