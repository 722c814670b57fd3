/* A runtime in C that goes through its phases, asks before it compiles, and hosts agents.
 *
 *   HOOKLINE_AGENTS=hookline-log.so=prefix=vm c_runtime */
#include <hookline/c_api.h>
#include <hookline/vm.h>
#include <stdio.h>

static void load_class(void) {
  static const hookline_member members[] = {{"run", "Main.run"}};
  hookline_report_class("Main", members, 1);
  HOOKLINE_FIRE(vm_class_load, hookline_str_of("Main"));
}

static void collect(void) {
  const hookline_token token = HOOKLINE_BEGIN(vm_gc, hookline_str_of("copying"));
  HOOKLINE_END(vm_gc, token, hookline_amount_of(4096));
}

/* Compiled code fires no method events, so it is used only while no agent wants any. */
static void run_main(void) {
  const bool interpreted = hookline_wants_code_events();
  printf("running %s\n", interpreted ? "in the interpreter" : "compiled code");
  const hookline_token token =
      interpreted ? HOOKLINE_BEGIN(vm_method, hookline_symbol_of("Main.run")) : (hookline_token){0};
  for (int round = 0; round < 3; ++round) collect();
  HOOKLINE_END(vm_method, token);
}

int main(void) {
  hookline_set_phase(HOOKLINE_PHASE_PRIMORDIAL);
  HOOKLINE_FIRE(vm_start);
  hookline_set_phase(HOOKLINE_PHASE_START);
  collect(); /* too early for listeners; tracers see it */
  load_class();
  hookline_set_phase(HOOKLINE_PHASE_LIVE);
  HOOKLINE_FIRE_ONCE(vm_init);

  run_main();

  HOOKLINE_FIRE_ONCE(vm_death);
  hookline_set_phase(HOOKLINE_PHASE_DEAD);
  return hookline_shutdown() == HOOKLINE_OK ? 0 : 1;
}
