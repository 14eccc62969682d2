// floods_records FIRST SECOND: loads one build of named.c and waits for a line of input. It then
// causes more records than a ring holds, puts the other build at the same address, and works in it.
#include <dlfcn.h>
#include <sys/prctl.h>

#include "tests/programs/work.h"

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  void* library = dlopen(argv[1], RTLD_NOW);
  void* enter = dlsym(library, "enter");
  announce_ready();
  getchar();
  REPEAT(200000) prctl(PR_SET_NAME, "floods_records");
  dlclose(library);
  REQUIRE(dlsym(dlopen(argv[2], RTLD_NOW), "enter") == enter);
  ((void (*)(int))enter)(100);
  announce_ready();
  ((void (*)(int))enter)(600000);
}
