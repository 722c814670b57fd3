#include "reporting.h"

#include <cstdlib>

#include "calls.h"
#include "coroutines.h"
#include "debug_hook.h"
#include "heap.h"
#include "modules.h"
#include "stock.h"
#include "watcher.h"

namespace hookline::lua {
namespace {

void end_open_spans() {
  end_all_calls();
  end_incremental_cycle();
}

}  // namespace

#if HOOKLINE_ACTIVE
void start_reporting(lua_State* state) {
  scripts_heap = inside(state).heap;
  resumed[0] = state;
  resumed_count = 1;
  report_modules(state);
  remember_allocator(state);
  follow_interest(state);
  start_watcher();
  // For os.exit. Without room for it, some spans stay open.
  static_cast<void>(std::atexit([] {
    if (!is_scripts_thread()) return;
    stop_watcher();
    end_open_spans();
  }));
}
#endif

extern "C" void lua_close(lua_State* state) {
  if (!is_scripts(state)) return stock::close(state);
  stop_watcher();
  end_open_spans();
  // os.exit may close it from a coroutine, and finalizers run on the main one.
  resumed_count = 1;
  follow_interest(resumed[0]);
  stock::close(state);
  resumed_count = 0;
  scripts_heap = nullptr;
}

}  // namespace hookline::lua
