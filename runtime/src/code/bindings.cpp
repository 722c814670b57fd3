// A binding's life: made, attached and disposed of.
#include <algorithm>

#include "delivery.h"

namespace hookline::impl {

using namespace code;

namespace {

const char* fault_of_listeners(const Binding& binding) {
  const hookline_code_request& request = binding.request;
  const bool is_told_of_code = request.kind <= HOOKLINE_ON_PROBES;
  if (is_told_of_code ? request.enter != nullptr || request.leave != nullptr
                      : request.found != nullptr)
    return "a binding on code that is loaded has `found`, and the others have `enter` and `leave`";
  if (request.tagged != nullptr && !binding.is(HOOKLINE_ON_PROBES))
    return "only a binding on probes has `tagged`";
  if ((request.input != nullptr || request.make_node_data != nullptr) &&
      !binding.is(HOOKLINE_ON_EXECUTION))
    return "only a binding on execution has inputs or a factory";
  if (request.leave != nullptr && binding.is(HOOKLINE_ON_TAG_TRAP))
    return "the tag trap has no `leave`";
  return nullptr;
}

const char* fault_of_filters(const Binding& binding) {
  const hookline_code_request& request = binding.request;
  const Filter& filter = binding.filter;
  if (request.kind <= HOOKLINE_ON_SOURCE_EXECUTED && filter.is_about_sections())
    return "the filter of a binding on sources has a clause about sections";
  if ((binding.is(HOOKLINE_ON_PROBES) || binding.is(HOOKLINE_ON_ALLOCATION)) && !filter.is_empty())
    return "a binding on probes or allocations has no filter";
  if (binding.language && !binding.is(HOOKLINE_ON_ALLOCATION))
    return "only a binding on allocations has a language";
  if (binding.is(HOOKLINE_ON_TAG_TRAP) && !filter.has(HOOKLINE_CLAUSE_TAG_IS))
    return "the tag trap needs a tag";
  if (request.input == nullptr && !binding.inputs.is_empty())
    return "the binding has an input filter and no `input`";
  if (binding.inputs.has(HOOKLINE_CLAUSE_SOURCE_IF) ||
      binding.inputs.has(HOOKLINE_CLAUSE_SECTION_IF))
    return "an input filter cannot have a test";
  if (request.nearest.line == 0)
    return request.nearest.column == 0 ? nullptr : "the nearest position has a column and no line";
  if (!binding.is(HOOKLINE_ON_SECTION_LOADED) && !binding.is(HOOKLINE_ON_EXECUTION))
    return "only a binding on sections or execution has a nearest position";
  return filter.has(HOOKLINE_CLAUSE_SECTION_IF)
             ? "the filter for a nearest section cannot have a test of sections"
             : nullptr;
}

const char* read_request(Binding& binding, const hookline_code_request& request) {
  if (request.kind < HOOKLINE_ON_SOURCE_LOADED || request.kind > HOOKLINE_ON_ALLOCATION)
    return "the binding is of an unknown kind";
  if ((request.flags & ~unsigned{HOOKLINE_CODE_REPLAY | HOOKLINE_CODE_LANGUAGE}) != 0)
    return "the binding has an unknown flag";
  binding.request = request;
  if (request.language != nullptr) binding.language = request.language;
  const char* fault = binding.filter.read(request.filter);
  if (fault == nullptr) fault = binding.inputs.read(request.inputs);
  if (fault == nullptr) fault = fault_of_listeners(binding);
  return fault != nullptr ? fault : fault_of_filters(binding);
}

// A binding on allocations listens to their two hooks, which have the same fields.
void hear_allocation(const hookline_event* raw, void* data) {
  const Binding& binding = *static_cast<Binding*>(data);
  const code_allocating allocation = HOOKLINE_READ(code_allocating, raw);
  if (binding.language && *binding.language != allocation.language.view()) return;
  hookline_code_event event{};
  event.allocation = &allocation;
  Failures failures;
  failures.logs_all = true;
  failures.call(
      binding,
      raw->hook->path == "code::allocating" ? binding.request.enter : binding.request.leave, event);
}

// None of its calls is running now, and nobody else has a way to its shares.
void finish(void* data) {
  Binding& binding = *static_cast<Binding*>(data);
  for (const auto& [source, share] : binding.shares) {
    for (const auto& instrument : share.instruments) {
      if (instrument->is_linked) invalidate(*share.source, *instrument->section);
    }
    destroy_node_data(binding, share);
  }
  binding.shares.clear();
  if (binding.destroy != nullptr) binding.destroy(binding.data);
  const std::scoped_lock lock{registry().mutex};
  free_unused_chains();
}

std::shared_ptr<Listener> code_listener(hookline_binding id) {
  const auto found = registry().listeners.find(id);
  return found != registry().listeners.end() && found->second->extension ? found->second : nullptr;
}

bool is_trap(const std::pair<const uint64_t, std::shared_ptr<Listener>>& entry) {
  return binding_of(*entry.second).is(HOOKLINE_ON_TAG_TRAP);
}

}  // namespace

hookline_error code_make_binding(const hookline_code_request* request, void* data,
                                 const hookline_listen_options* options, hookline_binding* id) {
  if (!is_of_known_size(request) || id == nullptr)
    return refuse("an argument is null, or the request's size is not set");
  auto binding = std::make_unique<Binding>();
  std::unique_lock lock{registry().mutex};
  if (const char* fault = read_request(*binding, *request)) return refuse(fault);
  std::shared_ptr<Listener> listener;
  if (const auto error = make_listener(nullptr, hear_allocation, binding.get(), options, listener))
    return refuse(hookline_error_text(error), error);
  binding->data = data;
  binding->destroy = std::exchange(listener->options.destroy, finish);
  binding->listener = listener.get();
  binding->is_enabled = (listener->options.flags & HOOKLINE_LISTEN_DISABLED) == 0;
  listener->target = "code";
  listener->extension = std::move(binding);
  return attach(std::move(lock), listener, {}, {}, id);
}

hookline_error code_attach(hookline_binding id) {
  constexpr const char* is_gone = "the binding has been disposed of, or is not one on code";
  Guard guard;  // so that a disposal waits for all of this
  std::unique_lock lock{registry().mutex};
  const auto listener = code_listener(id);
  if (!listener) return refuse(is_gone);
  if (!guard.name(*listener)) return refuse("listeners nest too deeply", HOOKLINE_ERROR_IN_USE);
  lock.unlock();
  std::vector<Channel*> allocation_hooks;
  if (binding_of(*listener).is(HOOKLINE_ON_ALLOCATION)) {
    const std::array identities{HOOKLINE_IDENTITY_(code_allocating),
                                HOOKLINE_IDENTITY_(code_allocated)};
    allocation_hooks = {find(identities.data()), find(&identities[1])};
  }
  Delivery delivery;
  delivery.test_sources(*listener);
  {
    const std::scoped_lock again{registry().mutex};
    if (!listener->attached) return refuse(is_gone);
    Binding& binding = binding_of(*listener);
    Catalog& all = catalog();
    if (binding.order != 0) return refuse("the binding is attached already", HOOKLINE_ERROR_IN_USE);
    if (binding.is(HOOKLINE_ON_TAG_TRAP) && std::ranges::any_of(all.attached, is_trap))
      return refuse("a tag trap is set already; dispose of that one first", HOOKLINE_ERROR_IN_USE);
    Change change;
    change.put(listener, *listener->settings, std::move(allocation_hooks));
    delivery.note_new_binding(listener);
    all.attached.emplace(all.last_serial + 1, listener);
    binding.order = ++all.last_serial;
    change.commit();
  }
  return delivery.run();
}

hookline_binding_state code_binding_state(hookline_binding id) {
  const std::scoped_lock lock{registry().mutex};
  const auto found = registry().listeners.find(id);
  if (found == registry().listeners.end()) return HOOKLINE_DISPOSED;
  return found->second->extension && binding_of(*found->second).order == 0 ? HOOKLINE_UNATTACHED
                                                                           : HOOKLINE_ATTACHED;
}

hookline_error code_dispose_all(const hookline_binding* ids, size_t count) {
  if (ids == nullptr && count != 0) return refuse("an argument is null");
  Disposal disposal;
  const std::scoped_lock lock{registry().mutex};
  for (const hookline_binding id : std::span{ids, count}) {
    if (const auto found = registry().listeners.find(id); found != registry().listeners.end())
      disposal.take(*found->second);
  }
  return HOOKLINE_OK;
}

hookline_error code_remove_instrument(hookline_section* section, hookline_binding id) {
  Invalidations invalidations;
  const std::scoped_lock lock{registry().mutex};
  const auto listener = code_listener(id);
  if (section == nullptr || !listener ||
      !invalidations.unlink(binding_of(*listener), static_cast<Section&>(*section)))
    return refuse("the binding has no instrument on that probe");
  return HOOKLINE_OK;
}

}  // namespace hookline::impl
