/* Waits for a line, calls two functions that have no probes, and prints its own account of that. */
#include <stdio.h>
#include <string.h>

static int parsed, accepted, accepted_bytes;

/* The last parameter is on the stack, and the first instructions are not the cheapest to probe. */
__attribute__((noipa)) void parse(const char* text, int level, long c, long d, long e, long f,
                                  int weight) {
  if (text != NULL && level + c + d + e + f + weight < 1000) ++parsed;
}

/* Returns the length of a text that it accepts, and otherwise -1. */
__attribute__((noipa)) int check(const char* text) {
  if (text[0] != 'a') return -1;
  ++accepted;
  accepted_bytes += (int)strlen(text);
  return (int)strlen(text);
}

int main(int count, char** words) {
  char texts[2][8] = {"apple", "pear"};
  puts("ready");
  fflush(stdout);
  if (count == 1 || strcmp(words[1], "now") != 0) getchar();
  for (int round = 0; round < 300; ++round) {
    parse(texts[round % 3 == 0], -2, 0, 0, 0, 0, 7);
    check(texts[round % 3 == 0]);
  }
  printf("parsed: %d\naccepted: %d\naccepted_bytes: %d\n", parsed, accepted, accepted_bytes);
  return 0;
}
