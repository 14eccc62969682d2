// Prints an address in each kind of C++ function that is hard to name.
#include "tests/programs/names/shared.h"

namespace app {

NEVER_INLINE void outer() {
  Box<int>().middle("chain");  // outer calls middle
}

namespace {

// GCC's DWARF calls this "both_ways<long unsigned int>", and has no mangled name for it.
template <typename T>
ALWAYS_INLINE void both_ways(const char* label) {
  MARK(label);  // both_ways marks
}

}  // namespace

void (*volatile pointer)(const char*) = both_ways<unsigned long>;

NEVER_INLINE void host() {
  both_ways<unsigned long>("inlined");  // host calls both_ways
  pointer("outlined");
}

NEVER_INLINE __attribute__((cold)) void rarely() { fflush(stdout); }

NEVER_INLINE void split(int count) {
  if (count > 0) {
    rarely();
    inner("cold");  // split calls inner
  }
  fflush(stderr);
}

static NEVER_INLINE void cloned(const char* label, int /*unused*/) {
  MARK(label);  // cloned marks
}

NEVER_INLINE void with_local_class() {
  struct Local {
    static NEVER_INLINE void run() {
      inner("local");  // run calls inner
    }
  };
  Local::run();
}

}  // namespace app

int main(int argc, char**) {
  app::outer();
  app::host();
  app::split(argc);
  app::cloned("clone", 7);
  app::with_local_class();
  app::second_unit(argc);
}
