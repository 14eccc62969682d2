// Takes from the symbol worker everything that parsing does not need.
#pragma once

#include <sys/types.h>

#include "lib/base/status.h"

namespace hotline {

// Call it with one thread, before reading anything that is not trusted. Root becomes `uid` and
// `gid`. Afterwards the process can compute, start threads, and use the descriptors that it has or
// is sent; other system calls fail with EPERM.
absl::Status EnterSandbox(uid_t uid, gid_t gid);

}  // namespace hotline
