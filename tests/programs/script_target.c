/* Waits for a line, and fires hooks and plain probes a known number of times. */
#include <hookline/vm.h>
#include <stdio.h>
#include <sys/sdt.h>
#include <unistd.h>

enum { ROUNDS = 20, PAUSE_US = 30000 };

/* Its fields have the names of bpftrace's words and of the generator's own variables. */
HOOKLINE_HOOK(app, order, (hookline_str, comm), (int, tid, label), (bool, count, label),
              (hookline_amount, ns), (double, arg0), (const char*, str, no_label));
HOOKLINE_SPAN(app, job, (const char*, token), (hookline_amount, start),
              (const char*, outcome, at_end), (hookline_amount, bytes, at_end));
HOOKLINE_SPAN(app, wide, (hookline_str, a), (hookline_str, b), (hookline_str, c), (int, d, label),
              (const void*, e, label), (int, f, label), (int, g, label), (hookline_amount, h));
HOOKLINE_HOOK(app, crowded, (const char*, a), (const char*, b), (const char*, c), (const char*, d),
              (int, e, label), (int, f, label), (hookline_amount, g));

static void fire_standard_hooks(void) {
  const hookline_token call = HOOKLINE_BEGIN(vm_method, hookline_symbol_of("Main.run"));
  HOOKLINE_FIRE(vm_class_load, hookline_str_of("Main"));
  HOOKLINE_FIRE(vm_exception, hookline_str_of("Oops"), hookline_symbol_of("Main.run"), 3);
  HOOKLINE_END(vm_method, call);
}

static void collect(const char* collector, unsigned microseconds) {
  const hookline_token pause = HOOKLINE_BEGIN(vm_gc_pause);
  const hookline_token gc = HOOKLINE_BEGIN(vm_gc, hookline_str_of(collector));
  if (microseconds != 0) usleep(microseconds);
  HOOKLINE_END(vm_gc, gc, hookline_amount_of(4096));
  HOOKLINE_END(vm_gc_pause, pause);
}

static void fire_own_hooks(int round) {
  const hookline_str country = {"NZ, and text past its length", 2};
  const hookline_amount five = hookline_amount_of(5);
  HOOKLINE_FIRE(app_order, country, -(round % 2), true, five, 1.5, "note");
  HOOKLINE_FIRE(app_crowded, "a", "b", "c", "d", 1, 2, five);
  const hookline_token wide =
      HOOKLINE_BEGIN(app_wide, country, country, country, -7, (const void*)0xbeef, 1, 2, five);
  HOOKLINE_END(app_wide, wide);
}

/* Only the token can tell that the first is short and the second long. */
static void overlap_jobs(void) {
  const hookline_token first = HOOKLINE_BEGIN(app_job, "short", hookline_amount_of(1));
  const hookline_token second = HOOKLINE_BEGIN(app_job, "long", hookline_amount_of(2));
  (void)HOOKLINE_BEGIN(app_job, "abandoned", hookline_amount_of(3));
  HOOKLINE_END(app_job, first, "ok", hookline_amount_of(10));
  usleep(PAUSE_US);
  HOOKLINE_END(app_job, second, "failed", hookline_amount_of(20));
}

/* Levels 1 to 3 nest, and only level 1 lasts. */
static void nest(int level) {
  STAP_PROBE1(db, enter, level);
  if (level < 3) nest(level + 1);
  if (level == 1) usleep(PAUSE_US);
  STAP_PROBE1(db, leave, level);
}

static void fire_plain_probes(int round) {
  static const char* const tables[] = {"users", "old\"\n\033[2J\xff", "orders"};
  for (int pool = 0; pool < 3; ++pool) STAP_PROBE2(db, flush, round % 2, pool);
  for (int pool = 0; pool < 3; ++pool) STAP_PROBE2(db, flushed, round % 2, pool);
  STAP_PROBE2(db, lock, round % 4 - 1, tables[round % 3]);
  STAP_PROBE8(db, eight, 0, 1, 2, 3, 4, 5, round % 2, -7);
  STAP_PROBE(other, unknown);
}

/* A register that bpftrace cannot parse spoils every argN of its site. */
static void fire_awkward_forms(void) {
  /* clang-format off */
#ifdef __x86_64__
  __asm__ volatile("mov $0x2c01, %%rcx\n" STAP_PROBE_ASM(db, awkward, 8@%%xmm0 1@%%ch -1@%%cl)
                   ::: "rcx");
#endif
  /* clang-format on */
}

int main(void) {
  puts("ready");
  (void)fflush(stdout);
  (void)getchar();
  for (int round = 0; round < ROUNDS; ++round) {
    fire_standard_hooks();
    collect("young", 0);
    fire_own_hooks(round);
    fire_plain_probes(round);
    fire_awkward_forms();
  }
  collect("full", PAUSE_US);
  overlap_jobs();
  nest(1);

  STAP_PROBE1(db, call, 1);
  usleep(PAUSE_US);
  STAP_PROBE1(db, call, 2); /* left as an exception would leave it */
  STAP_PROBE1(db, called, 1);
  STAP_PROBE1(db, called, 3); /* it never began */
  printf("rounds: %d\npause_ns: %d\n", ROUNDS, PAUSE_US * 1000);
  return 0;
}
