// plugins FIRST SECOND ROUNDS MILLISECONDS: loads, uses and unloads two builds of named.c in turn.
// It fails unless they all land at one address.
#include <dlfcn.h>

#include "tests/programs/work.h"

FRAME void use_library(const char* path, int milliseconds) {
  static void* address;
  void* library = dlopen(path, RTLD_NOW);
  REQUIRE(library != NULL);
  void* enter = dlsym(library, "enter");
  REQUIRE(address == NULL || address == enter);
  address = enter;
  ((void (*)(int))enter)(milliseconds);
  dlclose(library);
}

FRAME void use_first(const char* path, int milliseconds) { use_library(path, milliseconds); }

FRAME void use_second(const char* path, int milliseconds) { use_library(path, milliseconds); }

int main(int argc, char** argv) {
  REQUIRE(argc == 5);
  REPEAT(atoi(argv[3])) {
    use_first(argv[1], atoi(argv[4]));
    use_second(argv[2], atoi(argv[4]));
  }
}
