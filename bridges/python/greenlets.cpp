#include "greenlets.h"

#include <cstdlib>
#include <utility>

namespace hookline::python {
namespace {

// No id is used twice, so calls that never end cannot become the callers of later ones.
std::uintptr_t last_id = 0;

const void* first_chunk_of(const PyThreadState& thread) {
  const _PyStackChunk* chunk = thread.datastack_chunk;
  while (chunk != nullptr && chunk->previous != nullptr) chunk = chunk->previous;
  return chunk;
}

// Each running generator has an item in this list, which ends with the thread's own.
const void* outermost_generator_of(const PyThreadState& thread) {
  const _PyErr_StackItem* outermost = nullptr;
  for (const _PyErr_StackItem* item = thread.exc_info;
       item != nullptr && item->previous_item != nullptr; item = item->previous_item)
    outermost = item;
  return outermost;
}

bool frame_has_caller() {
  KeptException exception;
  PyFrameObject* frame = PyEval_GetFrame();
  const Reference caller{
      reinterpret_cast<PyObject*>(frame != nullptr ? PyFrame_GetBack(frame) : nullptr)};
  exception.restore();
  return caller != nullptr;
}

}  // namespace

bool may_have_greenlets() {
  static bool was_imported = false;
  was_imported = was_imported || loaded_module("greenlet._greenlet") != nullptr;
  return was_imported;
}

void Greenlets::follow(CallStack& running, const PyThreadState& thread, bool is_start) {
  const void* const chunk = first_chunk_of(thread);
  const void* const generator = outermost_generator_of(thread);
  const void* const key = chunk != nullptr ? chunk : generator;
  if (running_key_ == nullptr) running_key_ = own_key_ = key;
  if (key == running_key_ || key == nullptr) return;

  suspend(running);
  running_key_ = key;
  running = take(generator);
  if (running.depth == 0) running = take(chunk);
  // Python reports no events while a trace function runs, so a greenlet that is dropped there ends
  // unseen. This one is new, and has its address. Nobody knows when those calls ended.
  if (running.depth != 0 && is_start && !frame_has_caller()) {
    if (running.id == 0) own_key_ = nullptr;
    std::free(running.calls);
    running = {};
  }
  if (running.depth == 0 && key != own_key_) running.id = ++last_id;
  if (running.id == 0) own_key_ = key;
  HOOKLINE_SWITCH_STACK(running.id);
}

void Greenlets::end_all(CallStack& running) {
  for (auto& [key, stack] : suspended_) {
    HOOKLINE_SWITCH_STACK(stack.id);
    stack.end_down_to(0);
  }
  HOOKLINE_SWITCH_STACK(0);
  forget_all(running);
}

void Greenlets::forget_all(CallStack& running) {
  for (const auto& [key, stack] : suspended_) std::free(stack.calls);
  suspended_.clear();
  running.id = 0;
  own_key_ = running_key_;
}

void Greenlets::suspend(const CallStack& running) {
  try {
    if (running.depth != 0) {
      std::free(std::exchange(suspended_[running_key_], running).calls);
      return;
    }
  } catch (const std::bad_alloc&) {
    if (running.id == 0) own_key_ = nullptr;  // its calls stay open, and get no time
  }
  std::free(running.calls);
}

// It is empty if there is none.
CallStack Greenlets::take(const void* key) {
  const auto entry = suspended_.extract(key);
  return entry ? entry.mapped() : CallStack{};
}

}  // namespace hookline::python
