// What both units of the C++ program inline, so that dwz and LTO have something to merge.
#pragma once

#include "tests/programs/names/mark.h"

namespace app {

ALWAYS_INLINE void inner(const char* label) {
  MARK(label);  // inner marks
}

template <typename T>
struct Box {
  ALWAYS_INLINE void middle(const char* label) const {
    inner(label);  // middle calls inner
  }
};

void second_unit(int count);

}  // namespace app
