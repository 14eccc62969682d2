#include "lib/base/mailbox.h"

#include <sys/eventfd.h>

#include <utility>

namespace hotline {

Bell::Bell() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

void Bell::Ring() const { eventfd_write(fd_.get(), 1); }

void Bell::Silence() const {
  eventfd_t rings = 0;
  eventfd_read(fd_.get(), &rings);
}

void Mailbox::Post(Task task) {
  {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  bell_.Ring();
}

void Mailbox::RunPosted() {
  bell_.Silence();
  std::vector<Task> tasks;
  {
    const std::scoped_lock lock(mutex_);
    tasks.swap(tasks_);
  }
  for (const Task& task : tasks) task();
}

}  // namespace hotline
