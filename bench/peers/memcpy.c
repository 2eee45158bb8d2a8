// Usage: memcpy BYTES RUNS. Prints the time in ms of each memcpy between two buffers that have been touched.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double nowMs(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const size_t bytes = atol(argv[1]);
  char* from = malloc(bytes);
  char* to = malloc(bytes);
  memset(from, 1, bytes);
  memset(to, 2, bytes);
  for (int run = atoi(argv[2]); run > 0; run--) {
    from[run] = (char)run;
    const double started = nowMs();
    memcpy(to, from, bytes);
    printf("%f\n", nowMs() - started);
    if (memcmp(to, from, 4096) != 0) return 1;
  }
  return memcmp(to, from, bytes) != 0;
}
