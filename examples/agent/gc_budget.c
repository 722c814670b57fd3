/* An agent for any runtime that fires <hookline/vm.h>. It adds up what the collector frees, and
 * reports when the runtime ends.
 *
 *   HOOKLINE_AGENTS=gc_budget.so=label ./runtime */
#include <hookline/c_api.h>
#include <hookline/vm.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_long collections;
static atomic_long freed_bytes;

static void on_gc_end(const hookline_event* event, void* unused) {
  (void)unused;
  collections += 1;
  freed_bytes += HOOKLINE_READ(vm_gc_end, event).freed_bytes.value;
}

static void on_death(const hookline_event* event, void* label) {
  (void)event;
  printf("%s: %ld collections freed %ld bytes\n", (const char*)label, (long)collections,
         (long)freed_bytes);
}

/* Its listeners go when the agent does, so there is nothing to do at unload. */
static hookline_error load(hookline_agent agent, const char* label) {
  hookline_listen_options options = HOOKLINE_LISTEN_OPTIONS;
  options.agent = agent;
  void* kept_label = (void*)hookline_intern(label, strlen(label));
  if (kept_label == NULL) return HOOKLINE_ERROR_OUT_OF_MEMORY;
  const hookline_error error =
      hookline_add_listener(HOOKLINE_FIND(vm_gc_end), on_gc_end, NULL, &options, NULL);
  return error
             ? error
             : hookline_add_listener(HOOKLINE_FIND(vm_death), on_death, kept_label, &options, NULL);
}

HOOKLINE_AGENT_PLUGIN(load, NULL);
