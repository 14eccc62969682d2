// A unit whose code is all in one piece, so that its range lists count from its start.
#include "tests/programs/names/shared.h"

namespace app {
namespace {

ALWAYS_INLINE void scattered(int count) {
  if (__builtin_expect(count > 0, 0)) {
    Box<char>().middle("second");  // scattered calls middle
  }
  fflush(stdout);
}

}  // namespace

NEVER_INLINE void second_unit(int count) {
  scattered(count);  // second_unit calls scattered
  fflush(stderr);
}

}  // namespace app
