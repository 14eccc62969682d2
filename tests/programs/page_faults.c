// Takes 30,000 page faults in one function and 10,000 in another.
#include <sys/mman.h>

#include "tests/programs/work.h"

enum { kPage = 4096 };

static volatile char* fresh_pages(size_t count) {
  char* pages =
      mmap(NULL, count * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED);
  madvise(pages, count * kPage, MADV_NOHUGEPAGE);
  return pages;
}

FRAME void touch_many(volatile char* pages) {
  REPEAT(30000) USE(pages[turn * kPage]);  // many
}

FRAME void touch_few(volatile char* pages) {
  REPEAT(10000) USE(pages[turn * kPage]);  // few
}

int main(void) {
  touch_many(fresh_pages(30000));
  touch_few(fresh_pages(10000));
}
