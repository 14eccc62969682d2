// Has a thread and a child from the start. A line on standard input makes them work, and starts
// another thread and another child. It ends when all four have worked for 100 ms.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/work.h"

static int gate[2];

static void wait_at_gate(void) {
  char byte;
  REQUIRE(read(gate[0], &byte, 1) == 1);
}

FRAME void* present_thread(void* unused) {
  wait_at_gate();
  burn(100);
  return unused;
}

FRAME void* future_thread(void* unused) {
  burn(100);
  return unused;
}

FRAME void present_child(void) {
  close(gate[1]);
  wait_at_gate();
  burn(100);
  _exit(0);
}

FRAME void future_child(void) {
  burn(100);
  _exit(0);
}

int main(void) {
  REQUIRE(pipe(gate) == 0);
  pthread_t threads[2];
  if (fork() == 0) present_child();
  REQUIRE(pthread_create(&threads[0], NULL, present_thread, NULL) == 0);
  announce_ready();
  getchar();
  REQUIRE(write(gate[1], "go", 2) == 2);
  if (fork() == 0) future_child();
  REQUIRE(pthread_create(&threads[1], NULL, future_thread, NULL) == 0);
  REPEAT(2) {
    pthread_join(threads[turn], NULL);
    wait(NULL);
  }
}
