/* For each number that it reads, places that many orders and prints how many there have been. */
#include <hookline/hook.h>
#include <stdio.h>
#include <stdlib.h>

HOOKLINE_HOOK(shop, order, (const char*, country));

int main(void) {
  char line[32];
  long orders = 0;
  (void)setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  while (fgets(line, sizeof line, stdin) != NULL) {
    for (long left = strtol(line, NULL, 10); left > 0; --left, ++orders) {
      HOOKLINE_FIRE(shop_order, "NZ");
    }
    printf("{\"NZ\": %ld}\n", orders);
  }
  return 0;
}
