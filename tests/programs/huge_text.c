// huge_text MILLISECONDS: moves its own code onto an anonymous huge page, as servers do to spare
// the TLB, and works there. Link it with -z max-page-size=0x200000, which gives the code a huge
// page's worth of addresses to itself.
#include <string.h>
#include <sys/mman.h>

#include "tests/programs/work.h"

enum { kHugePage = 2 << 20 };

extern char etext;

static char* round_down(const void* address) {
  return (char*)((uintptr_t)address & -(uintptr_t)kHugePage);
}

static void move_text(void) {
  char* text = round_down(&etext);
  char* room = mmap(NULL, 2L * kHugePage, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(room != MAP_FAILED);
  char* copy = round_down(room + kHugePage);
  // Where huge pages are off the mapping is still anonymous, which is what a profiler sees.
  madvise(copy, kHugePage, MADV_HUGEPAGE);
  memcpy(copy, text, &etext - text);
  REQUIRE(mremap(copy, kHugePage, kHugePage, MREMAP_MAYMOVE | MREMAP_FIXED, text) == text);
  REQUIRE(mprotect(text, kHugePage, PROT_READ | PROT_EXEC) == 0);
}

FRAME void moved(int milliseconds) {
  burn(milliseconds);  // sampled
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  move_text();
  announce_ready();
  moved(atoi(argv[1]));  // sampled
}
