// The signals that ask a program to end, as something to poll.
#pragma once

#include <sys/signalfd.h>

#include "lib/base/fd.h"

namespace hotline {

// Blocks SIGINT, SIGTERM and SIGHUP, so call it before any thread starts. Failed writes become
// errors instead of signals.
Fd WatchEndingSignals();
signalfd_siginfo ReadSignal(const Fd& signals);

}  // namespace hotline
