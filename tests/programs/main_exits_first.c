// main_exits_first MILLISECONDS: a thread works after the main thread has exited, when
// /proc/PID/maps is empty and /proc/PID/exe leads nowhere.
#include <pthread.h>

#include "tests/programs/work.h"

static pthread_t main_thread;
static int milliseconds;

FRAME void* survivor(void* unused) {
  REQUIRE(pthread_join(main_thread, NULL) == 0);
  announce_ready();
  burn(milliseconds);  // sampled
  return unused;
}

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  milliseconds = atoi(argv[1]);
  main_thread = pthread_self();
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, survivor, NULL) == 0);
  pthread_exit(NULL);
}
