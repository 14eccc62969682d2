// Starts 200 threads at once. Each works for 10 ms.
#include <pthread.h>

#include "tests/programs/work.h"

enum { kThreads = 200 };

FRAME void* worker(void* unused) {
  burn(10);  // sampled
  return unused;
}

int main(void) {
  pthread_t threads[kThreads];
  REPEAT(kThreads) REQUIRE(pthread_create(&threads[turn], NULL, worker, NULL) == 0);
  REPEAT(kThreads) pthread_join(threads[turn], NULL);
}
