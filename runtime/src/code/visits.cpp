// Runs a probe's chain. It takes no lock, and allocates only for a node that is new to a factory.
#include "calling.h"

namespace hookline::impl {

using namespace code;

namespace {

// They stand in the place of a node that has been forgotten, and of one that is taking it.
const char no_node = 0;
const char coming_node = 0;

NodeData* find_node(const Instrument& instrument, const void* node) {
  NodeData* known = instrument.nodes.load(std::memory_order_acquire);
  while (known != nullptr && known->node.load(std::memory_order_acquire) != node)
    known = known->next;
  return known;
}

// Of two threads that come to a new node together, one's data is destroyed again, or else never
// used.
__attribute__((noinline)) NodeData* make_node(Instrument& instrument, hookline_code_event event,
                                              Failures& failures) {
  const Binding& binding = *instrument.binding;
  auto made = std::unique_ptr<NodeData>{new (std::nothrow) NodeData{event.node, nullptr, nullptr}};
  if (!made || !binding.is_enabled) return nullptr;
  failures.call(binding, binding.request.make_node_data, event);
  made->data = event.node_data;
  NodeData* free =
      find_node(instrument, event.node) == nullptr ? find_node(instrument, &no_node) : nullptr;
  if (const void* none = &no_node;
      free != nullptr && free->node.compare_exchange_strong(none, &coming_node)) {
    free->data = made->data;
    free->node = event.node;
    return free;
  }
  while (true) {
    made->next = instrument.nodes.load();
    if (NodeData* first = find_node(instrument, event.node)) {
      if (made->data != nullptr && binding.request.destroy_node_data != nullptr)
        binding.request.destroy_node_data(made->data, binding.data);
      return first;
    }
    if (instrument.nodes.compare_exchange_strong(made->next, made.get())) return made.release();
  }
}

// Returns false if the node is not heard.
bool set_node_data(Instrument& instrument, hookline_code_event& event,
                   Failures* failures_of_enter) {
  event.node_data = nullptr;
  if (instrument.binding->request.make_node_data == nullptr) return true;
  const NodeData* known = find_node(instrument, event.node);
  if (known == nullptr && failures_of_enter != nullptr)
    known = make_node(instrument, event, *failures_of_enter);
  if (known != nullptr) event.node_data = known->data;
  return event.node_data != nullptr;
}

bool had_enter(const Instrument& instrument, uint64_t newest, const hookline_visit& visit) {
  return instrument.serial <= newest &&
         instrument.binding->enabled_at.load(std::memory_order_relaxed) <= visit.enablings_;
}

// Member by member, because gcc clears a whole struct with a slow string instruction.
hookline_code_event event_of(const hookline_visit& visit, hookline_result result = {}) {
  auto& section = static_cast<Section&>(*visit.section_);
  hookline_code_event event;
  event.source = &section.source();
  event.section = &section;
  event.node = visit.node_;
  event.frame = visit.frame_;
  event.node_data = nullptr;
  event.result = result;
  event.input = nullptr;
  event.input_index = 0;
  event.tag = 0;
  event.allocation = nullptr;
  event.failure = {};
  return event;
}

__attribute__((noinline)) void give_input(const Instrument& input, const hookline_visit& visit,
                                          hookline_result result, Failures& failures) {
  static constinit std::atomic<bool> has_reported{false};
  Instrument& parent = *input.parent;
  const hookline_visit* outer = visit.outer_;
  if (outer == nullptr && !has_reported.exchange(true))
    report(
        {"inputs are not delivered where the runtime enters a section without its parent's visit"});
  if (outer == nullptr || !had_enter(parent, outer->state_, *outer) ||
      outer->section_ != parent.section || result.kind == HOOKLINE_RESULT_EXCEPTION)
    return;
  hookline_code_event event = event_of(*outer, result);
  event.input = visit.section_;
  event.input_index = input.input_index;
  if (set_node_data(parent, event, nullptr))
    failures.call(*parent.binding, parent.binding->request.input, event);
}

}  // namespace

hookline_error code_enter_(hookline_visit* visit, bool* is_selected) {
  hookline_code_event event = event_of(*visit);
  Failures failures;
  if (!event.source->has_run.load(std::memory_order_relaxed)) [[unlikely]]
    failures.adopt(code_source_runs(event.source));
  {
    Guard guard;
    const Chain* chain = guard.hold_chain_of(static_cast<Section&>(*visit->section_));
    if (chain == nullptr) return failures.hand_over();
    if (chain->is_left) visit->state_ = chain->newest;
    visit->enablings_ = switches.enablings.load(std::memory_order_relaxed);
    *is_selected = chain->is_selected;
    for (const auto& instrument : chain->instruments) {
      if (!instrument->parent && guard.name(*instrument->listener) &&
          set_node_data(*instrument, event, &failures))
        failures.call(*instrument->binding, instrument->binding->request.enter, event);
    }
  }
  return failures.hand_over();
}

hookline_error code_leave_(hookline_visit* visit, hookline_result result) {
  const uint64_t newest = std::exchange(visit->state_, HOOKLINE_VISIT_CLOSED_);
  if (newest == HOOKLINE_VISIT_CLOSED_) {
    constexpr const char* reason = "a section was left that had not been entered";
    report({reason});
    return refuse(reason);
  }
  Failures failures;
  {
    Guard guard;
    const Chain* chain = guard.hold_chain_of(static_cast<Section&>(*visit->section_));
    if (chain == nullptr || !chain->is_left) return HOOKLINE_OK;
    hookline_code_event event = event_of(*visit, result);
    for (auto next = chain->instruments.rbegin(); next != chain->instruments.rend(); ++next) {
      Instrument& instrument = **next;
      if (!had_enter(instrument, newest, *visit) || !guard.name(*instrument.listener)) continue;
      if (instrument.parent) {
        give_input(instrument, *visit, result, failures);
      } else if (set_node_data(instrument, event, nullptr)) {
        failures.call(*instrument.binding, instrument.binding->request.leave, event);
      }
    }
  }
  return failures.hand_over();
}

hookline_error code_forget_node(hookline_section* section, const void* node) {
  if (section == nullptr) return refuse("an argument is null");
  Guard guard;
  const Chain* chain = guard.hold_chain_of(static_cast<Section&>(*section));
  if (chain == nullptr) return HOOKLINE_OK;
  for (const auto& instrument : chain->instruments) {
    NodeData* known = guard.name(*instrument->listener) ? find_node(*instrument, node) : nullptr;
    if (known == nullptr) continue;
    void* data = std::exchange(known->data, nullptr);
    known->node = &no_node;
    const Binding& binding = *instrument->binding;
    if (data != nullptr && binding.request.destroy_node_data != nullptr)
      binding.request.destroy_node_data(data, binding.data);
  }
  return HOOKLINE_OK;
}

}  // namespace hookline::impl
