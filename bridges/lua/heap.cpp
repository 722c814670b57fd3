#include "heap.h"

#include <hookline/instrument.h>
#include <hookline/vm.h>

#include <algorithm>
#include <utility>

#include "chunks.h"
#include "coroutines.h"
#include "stock.h"

namespace hookline::lua {
namespace {

lua_Alloc plain_allocator = nullptr;
bool reports_allocations = false;

hookline_token incremental_cycle{};
int64_t freed_in_cycle = 0;

void* reporting_allocator(void* data, void* block, size_t old_size, size_t new_size) {
  if (block == nullptr && new_size == 0) return nullptr;
  // For a new block, Lua passes the object's type in place of a size.
  const size_t known_size = block != nullptr ? old_size : 0;
  hookline_code_allocating("lua", block, known_size, new_size);
  void* result = plain_allocator(data, block, old_size, new_size);
  if (result != nullptr || new_size == 0)
    hookline_code_allocated("lua", new_size != 0 ? result : block, known_size, new_size);
  return result;
}

bool is_collector_watched() {
  return HOOKLINE_ENABLED(vm::gc) || HOOKLINE_ENABLED(vm::gc_pause) || incremental_cycle.bits != 0;
}

// Returns the bytes that it has freed.
template <typename Work>
int64_t pause_for(Work work) {
  const ptrdiff_t before = scripts_heap->bytes();
  const hookline_token pause = HOOKLINE_BEGIN(vm::gc_pause);
  work();
  HOOKLINE_END(vm::gc_pause, pause);
  return std::max<ptrdiff_t>(0, before - scripts_heap->bytes());
}

template <typename Work>
void whole_cycle(std::string_view collector, Work work) {
  end_incremental_cycle();
  const hookline_token cycle = HOOKLINE_BEGIN(vm::gc, collector);
  const int64_t freed = pause_for(work);
  HOOKLINE_END(vm::gc, cycle, Amount{freed});
}

[[gnu::noinline]] void watched_step(lua_State* state) {
  const auto step = [state] { stock::collect_a_step(state); };
  if (lua_gc(state, LUA_GCISRUNNING) != 1) return step();
  if (scripts_heap->mode == Heap::generational || scripts_heap->last_atomic != 0)
    return whole_cycle("generational", step);
  if (scripts_heap->phase == Heap::between_cycles)
    incremental_cycle = HOOKLINE_BEGIN(vm::gc, "incremental");
  freed_in_cycle += pause_for(step);
  if (scripts_heap->phase == Heap::between_cycles) end_incremental_cycle();
}

}  // namespace

void remember_allocator(lua_State* state) { plain_allocator = lua_getallocf(state, nullptr); }

void follow_allocation_interest(lua_State* state) {
  if (hookline_code_wants_allocations() == reports_allocations) return;
  void* data = nullptr;
  // One that a C module has set stays.
  if (lua_getallocf(state, &data) != (reports_allocations ? reporting_allocator : plain_allocator))
    return;
  reports_allocations = !reports_allocations;
  lua_setallocf(state, reports_allocations ? reporting_allocator : plain_allocator, data);
}

void end_incremental_cycle() {
  const int64_t freed = std::exchange(freed_in_cycle, 0);
  HOOKLINE_END(vm::gc, std::exchange(incremental_cycle, {}), Amount{freed});
}

extern "C" {

void luaC_step(lua_State* state) {
  if (!is_scripts(state)) return stock::collect_a_step(state);
  is_collector_watched() ? watched_step(state) : stock::collect_a_step(state);
  unload_collected_chunks();
}

void luaC_fullgc(lua_State* state, int is_emergency) {
  const auto collect = [=] { stock::collect_fully(state, is_emergency); };
  if (!is_scripts(state)) return collect();
  whole_cycle(is_emergency != 0 ? "emergency" : "full", collect);
  unload_collected_chunks();
}

// Entering generational mode takes a full collection.
void luaC_changemode(lua_State* state, int mode) {
  const auto change = [=] { stock::change_gc_mode(state, mode); };
  const bool collects =
      is_scripts(state) && mode == Heap::generational && scripts_heap->mode != mode;
  collects ? whole_cycle("full", change) : change();
}
}

}  // namespace hookline::lua
