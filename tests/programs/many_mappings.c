// many_mappings LIBRARY MILLISECONDS: makes 60,000 mappings, half of them executable, and then
// works in a build of named.c that lies beyond them all.
#include <dlfcn.h>
#include <sys/mman.h>

#include "tests/programs/work.h"

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  REPEAT(60000) {
    // Neighbours differ, or the kernel would merge them.
    const int protection = turn % 2 ? PROT_READ : PROT_READ | PROT_EXEC;
    REQUIRE(mmap(NULL, 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
  }
  void* library = dlopen(argv[1], RTLD_NOW);
  REQUIRE(library != NULL);
  announce_ready();
  ((void (*)(int))dlsym(library, "enter"))(atoi(argv[2]));
}
