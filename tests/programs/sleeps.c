// Gives up the CPU 2,000 times.
#include <unistd.h>

#include "tests/programs/work.h"

int main(void) { REPEAT(2000) usleep(100); }
