// The hooks that the registry knows: from declarations and from modules, reserved and disabled.
#include <hookline/meta.h>

#include <algorithm>

#include "modules.h"
#include "no_throw.h"
#include "registry.h"

namespace hookline::impl {
namespace {

// Other flags may differ between modules.
bool is_same_hook(const HookSchema& a, const HookSchema& b) {
  const auto shape = [](const FieldSchema& field) {
    return std::tuple{std::string_view{field.name}, field.type,
                      field.flags & (HOOKLINE_FIELD_AT_END | HOOKLINE_FIELD_RESULT)};
  };
  return a.has(HOOKLINE_HOOK_SPAN) == b.has(HOOKLINE_HOOK_SPAN) &&
         std::ranges::equal(a.fields, b.fields, {}, shape, shape);
}

std::unique_ptr<Hook> make_hook(const HookSchema& schema, const std::string& path) {
  auto hook = std::make_unique<Hook>();
  hook->schema = schema;
  hook->part_count = schema.has(HOOKLINE_HOOK_SPAN) ? 2 : 1;
  for (Channel& channel : hook->parts) {
    channel.dispatch = dispatch_careful;
    channel.owner = hook.get();
  }
  hook->parts[0].path = hook->part_count == 2 ? path + "::begin" : path;
  if (hook->part_count == 2) hook->parts[1].path = path + "::end";
  for (const FieldSchema& field : hook->schema.fields) {
    hook->parts.at(field.part()).fields.push_back({field.name.c_str(), field.type, field.flags});
  }
  describe_vm_event(*hook);
  return hook;
}

// Adds the path to `clashes` if a hook with other fields has it already.
Hook& hook_for(const HookSchema& schema, std::vector<std::string>& clashes) {
  Registry& state = registry();
  const std::string path = schema.provider + "::" + schema.name;
  const auto [first, last] = state.hooks.equal_range(path);
  for (auto known = first; known != last; ++known) {
    if (is_same_hook(known->second->schema, schema)) return *known->second;
  }
  if (first != last) clashes.push_back(path);

  decltype(state.hooks) entry;
  Hook& hook = *entry.emplace(path, make_hook(schema, path))->second;
  std::array<std::unique_ptr<Snapshot>, 2> snapshots;
  for (size_t part = 0; part < hook.part_count && !state.listeners_on_names.empty(); ++part) {
    std::vector<Member> members;
    for (const hookline_binding id : state.listeners_on_names) {
      const auto& listener = state.listeners.at(id);
      if (!shortest_match(*listener->settings, hook.parts.at(part).path)) continue;
      auto& channels = listener->channels;
      if (channels.capacity() < channels.size() + 2) channels.reserve(2 * channels.size() + 2);
      members.push_back({listener, listener->settings});
    }
    std::ranges::stable_sort(members, {},
                             [](const Member& member) { return member.listener->options.agent; });
    if (!members.empty())
      snapshots.at(part) = make_snapshot(hook.parts.at(part), std::move(members));
  }

  state.hooks.merge(entry);
  for (size_t part = 0; part < snapshots.size(); ++part) {
    if (!snapshots.at(part)) continue;
    for (const Member& member : snapshots.at(part)->members)
      member.listener->channels.push_back(&hook.parts.at(part));
    hook.parts.at(part).snapshot = snapshots.at(part).release();
  }
  rewire(hook);
  return hook;
}

void report_clashes(const std::vector<std::string>& clashes) {
  for (const std::string& path : clashes) {
    report({"two modules declare ", path,
            " with different fields, so they are two hooks; build both from one header"});
  }
}

// Its `unloading` stays set, so that a scan in the moment before it is unmapped passes it by.
void remove_module(const hookline_module* module) {
  const std::scoped_lock lock{registry().mutex};
  const auto entry = registry().modules.extract(&state_of(*module));
  if (entry.empty()) return;
  for (Hook* hook : entry.mapped()) {
    std::erase_if(hook->outlets, [&entry](const Outlet& outlet) {
      if (outlet.module == entry.key()) set_gate_bit(*outlet.gate, HOOKLINE_GATE_LISTENED, false);
      return outlet.module == entry.key();
    });
  }
}

// After a failure it can be tried again.
void connect_module(const hookline_module& module, std::vector<std::string>& clashes) {
  const std::scoped_lock lock{registry().mutex};
  hookline_module_state& state = state_of(module);
  if (state.unloading != nullptr) return;
  const std::vector<HookInstance> instances = hooks_of(module);
  std::vector<Hook*> hooks;
  hooks.reserve(instances.size());
  for (const HookInstance& instance : instances) {
    Hook& hook = *hooks.emplace_back(&hook_for(instance.schema, clashes));
    hook.outlets.reserve(hook.outlets.size() + 1);
    if (!instance.schema.has(HOOKLINE_HOOK_ASYNC)) hook.has_span_ids = false;
  }
  const std::vector<Hook*>& connected = registry().modules[&state] = std::move(hooks);
  state.unloading = remove_module;
  for (size_t index = 0; index < instances.size(); ++index) {
    auto& outlets = connected[index]->outlets;
    // ThinLTO can leave two records for one gate.
    if (outlets.empty() || outlets.back().module != &state)
      outlets.push_back({instances[index].gate, instances[index].slot, &state});
    rewire(*connected[index]);
  }
  update_interest();
}

template <typename Action>
hookline_error change_hook(hookline_hook* channel, Action action) {
  if (channel == nullptr) return HOOKLINE_ERROR_INVALID_EVENT;
  std::unique_lock lock{registry().mutex};
  const hookline_error error = action(*channel->owner);
  rewire(*channel->owner);
  update_interest();
  lock.unlock();
  announce_interest();
  return error;
}

}  // namespace

// Catches up with modules that could not announce themselves, or that came before the registry.
void find_modules() {
  Registry& state = registry();
  const auto changes = loader_changes();
  if (changes == state.loader_changes_seen) return;
  std::vector<std::string> clashes;
  std::vector<std::string> new_paths;
  bool is_whole = true;
  decltype(state.libraries) present;
  const bool is_first_look = state.loader_changes_seen == 0;
  for_each_object([&](const LoadedObject& object) {
    is_whole &= succeeds([&] {
      if (const hookline_module* module = object.module()) connect_module(*module, clashes);
      const std::scoped_lock lock{state.mutex};
      const auto& library = *present.emplace(object.info.dlpi_addr, object.path()).first;
      if (state.libraries.insert(library).second && !is_first_look)
        new_paths.push_back(library.second);
    });
  });
  if (is_whole && loader_changes() == changes) {
    const std::scoped_lock lock{state.mutex};
    state.libraries = std::move(present);
  }
  if (is_whole) state.loader_changes_seen = changes;
  report_clashes(clashes);
  for (const std::string& path : new_paths) HOOKLINE_FIRE(meta::library_loaded, path.c_str());
  announce_interest();
  if (!is_whole) fail_for_memory();
}

hookline_error add_module(const hookline_module* module) {
  if (!registry_is_started()) return HOOKLINE_OK;
  // A library that comes back to its old address is a new load.
  for_each_object([module](const LoadedObject& object) {
    if (object.module() != module) return;
    const std::scoped_lock lock{registry().mutex};
    if (state_of(*module).unloading != nullptr) return;
    std::erase_if(registry().libraries, [&object](const auto& library) {
      return library.first == object.info.dlpi_addr;
    });
  });
  if (!succeeds(find_modules))
    report({"the hooks of a new library have no listeners yet: out of memory"});
  return HOOKLINE_OK;
}

hookline_error notice_libraries() {
  find_modules();
  return HOOKLINE_OK;
}

hookline_hook* find(const hookline_identity* identity) {
  if (identity == nullptr || identity->provider == nullptr || identity->name == nullptr)
    return nullptr;
  HookSchema schema{identity->provider, identity->name, identity->flags, {}};
  for (const hookline_field& field : identity->fields) {
    if (field.name == nullptr) break;
    schema.fields.push_back({field.name, field.type, field.flags});
  }
  find_modules();
  std::vector<std::string> clashes;
  std::unique_lock lock{registry().mutex};
  Hook& hook = hook_for(schema, clashes);
  update_interest();
  lock.unlock();
  report_clashes(clashes);
  announce_interest();
  return &hook.parts.at(identity->part == HOOKLINE_PART_END ? hook.part_count - 1 : 0);
}

hookline_hook* find_path(const char* path) {
  if (path == nullptr) return nullptr;
  find_modules();
  const std::string_view whole = path;
  const std::string_view name = whole.substr(0, whole.find("::", whole.find("::") + 1));
  const std::scoped_lock lock{registry().mutex};
  if (registry().hooks.count(name) != 1) return nullptr;
  auto& parts = registry().hooks.find(name)->second->parts;
  auto* const found = std::ranges::find(parts, whole, &Channel::path);
  return whole == name ? parts.data() : found != parts.end() ? found : nullptr;
}

hookline_error reserve(hookline_hook* hook) {
  return change_hook(hook, [](Hook& owner) {
    if (owner.state != Hook::enabled) return HOOKLINE_ERROR_DISABLED;
    ++owner.reservations;
    return HOOKLINE_OK;
  });
}

hookline_error unreserve(hookline_hook* hook) {
  return change_hook(hook, [](Hook& owner) {
    if (owner.reservations == 0) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
    --owner.reservations;
    return HOOKLINE_OK;
  });
}

hookline_error disable(hookline_hook* hook) {
  return change_hook(hook, [](Hook& owner) {
    if (owner.state != Hook::enabled) return HOOKLINE_OK;
    if (owner.reservations != 0 || is_hooked(owner)) return HOOKLINE_ERROR_IN_USE;
    owner.state = Hook::disabled;
    return HOOKLINE_OK;
  });
}

hookline_error begin_once(hookline_hook* hook) {
  return change_hook(hook, [](Hook& owner) {
    if (owner.state != Hook::enabled) return HOOKLINE_ERROR_DISABLED;
    owner.state = Hook::firing_once;
    return HOOKLINE_OK;
  });
}

hookline_error end_once(hookline_hook* hook) {
  return change_hook(hook, [](Hook& owner) {
    if (owner.state != Hook::firing_once) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
    owner.state = Hook::disabled;
    return HOOKLINE_OK;
  });
}

unsigned state(const hookline_hook* hook) {
  if (hook == nullptr) return 0;
  const std::scoped_lock lock{registry().mutex};
  const Hook& owner = *hook->owner;
  if (owner.state != Hook::enabled) return 0;
  if (is_hooked(owner))
    return HOOKLINE_STATE_ENABLED | HOOKLINE_STATE_RESERVED | HOOKLINE_STATE_HOOKED;
  return owner.reservations != 0 ? HOOKLINE_STATE_ENABLED | HOOKLINE_STATE_RESERVED
                                 : HOOKLINE_STATE_ENABLED;
}

}  // namespace hookline::impl
