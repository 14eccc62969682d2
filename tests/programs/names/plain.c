// Prints an address in each kind of C function that is hard to name.
#include "tests/programs/names/mark.h"

static ALWAYS_INLINE void leaf(const char* label) {
  MARK(label);  // leaf marks
}

NEVER_INLINE void exported(void) {
  leaf("exported");  // exported calls leaf
}

static NEVER_INLINE void hidden(const char* label) {
  leaf(label);  // hidden calls leaf
}

NEVER_INLINE void __inside_name(void) { MARK("alias"); }
void known_name(void) __attribute__((weak, alias("__inside_name")));

int main(void) {
  exported();
  hidden("hidden");
  known_name();
}
