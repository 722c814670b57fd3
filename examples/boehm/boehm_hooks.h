/* Reports the Boehm collector's work as vm::gc and vm::gc_pause. Before GC_INIT, which collects:
 *
 *   GC_set_on_collection_event(report_collection_event);
 *
 * The collector calls it with its allocation lock held. That guards the statics, and means that a
 * listener must not allocate from that heap. Nothing fires while the world is stopped, when another
 * thread may be frozen inside malloc. */
#ifndef BOEHM_HOOKS_H
#define BOEHM_HOOKS_H

#include <gc/gc.h>
#include <hookline/vm.h>

/* Only full collections have GC_EVENT_START and GC_EVENT_END. Every one has a sweep. */
static void GC_CALLBACK report_collection_event(GC_EventType event) {
  static hookline_token collection, pause;
  static GC_word number_before;

  /* Marking with a time limit gives up and goes on later, on any thread. It is one collection, so
   * its span begins only with the sweep. */
  const bool may_give_up = GC_is_incremental_mode() && GC_get_time_limit() != GC_TIME_UNLIMITED;
  if (event == (may_give_up ? GC_EVENT_RECLAIM_START : GC_EVENT_PRE_STOP_WORLD))
    collection = HOOKLINE_BEGIN(vm_gc, hookline_str_of("Boehm"));

  if (event == GC_EVENT_PRE_STOP_WORLD) {
    number_before = GC_get_gc_no();
    pause = HOOKLINE_BEGIN(vm_gc_pause);
  }
  if (event == GC_EVENT_POST_START_WORLD) HOOKLINE_END(vm_gc_pause, pause);

  /* No sweep follows if the program's own stop function has ended the marking. */
  const bool was_stopped =
      event == GC_EVENT_POST_START_WORLD && !may_give_up && GC_get_gc_no() == number_before;
  if (event == GC_EVENT_RECLAIM_END || was_stopped) HOOKLINE_END(vm_gc, collection);
}

#endif
