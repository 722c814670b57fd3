/* The source of tests/fixtures/version1. It ends when its input does. */
#include <hookline/vm.h>
#include <stdio.h>

HOOKLINE_HOOK(bakery, sold, (hookline_str, item), (hookline_amount, cents));
HOOKLINE_SPAN(bakery, batch, (const char*, oven), (int, loaves, at_end, label));

static void bake(int round) {
  HOOKLINE_SCOPE(vm_method, hookline_symbol_of("bake"));
  const hookline_token batch = HOOKLINE_BEGIN(bakery_batch, "stone");
  HOOKLINE_END(bakery_batch, batch, round % 2 == 0 ? 6 : 12);
}

static void work(int round) {
  HOOKLINE_SCOPE(vm_method, hookline_symbol_of("work"));
  HOOKLINE_SCOPE(vm_gc_pause);
  HOOKLINE_FIRE(bakery_sold, hookline_str_of(round < 30 ? "rye" : "bun"), hookline_amount_of(250));
  bake(round);
}

int main(void) {
  for (int round = 0; round < 40; ++round) work(round);
  puts("done");
  (void)fflush(stdout);
  return getchar() == EOF ? 0 : 1;
}
