/* A program with no probes, whose functions an adapter names. For each number on its standard input
 * it serves that many requests, and then prints its own account. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static volatile long work;

KEEP int log_failure(int status) {
  work += status;
  return status;
}

/* It leaves by two returns and by a tail call. */
KEEP int serve(const char* route, int attempt) {
  if (route[1] == 'q') return 200;
  if (attempt < -1) return log_failure(500);
  usleep(1000);
  return 201 + (int)(work & 0);
}

KEEP int parse(long number) {
  work += number;
  return number % 4 == 0 ? -22 : 0;
}

/* The seventh argument is on the stack on x86-64. */
KEEP void record(long a, long b, long c, long d, long e, long f, long bytes) {
  work += a + b + c + d + e + f + bytes;
}

/* The compiler keeps it, and inlines every call. */
__attribute__((used, always_inline)) static inline void inlined(void) { ++work; }

KEEP void twin_one(void) { work += 1; }
KEEP void twin_two(void) { work += 2; }

int main(void) {
  long served = 0;
  long refused = 0;
  char line[32];
  for (puts("ready"), (void)fflush(stdout); fgets(line, sizeof line, stdin) != NULL;) {
    for (long left = strtol(line, NULL, 10); left > 0; --left) {
      work += serve("/quick", 1) + serve("/slow", -1) + serve("/broken", -2);
      refused += parse(served++) != 0;
      record(1, 2, 3, 4, 5, 6, 10);
      inlined();
      twin_one();
      twin_two();
    }
    printf("served: %ld\nrefused: %ld\n", served, refused);
    (void)fflush(stdout);
  }
  return 0;
}
