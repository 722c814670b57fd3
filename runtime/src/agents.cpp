// Agent IDs, and agents that come as plugins.
#include <dlfcn.h>

#include <algorithm>

#include "no_throw.h"
#include "readers.h"
#include "registry.h"

// A static program that never loads an agent need not link the loader.
#pragma weak dlopen
#pragma weak dlsym
#pragma weak dlclose
#pragma weak dlerror

namespace hookline::impl {
namespace {

using Library = std::unique_ptr<void, decltype([](void* library) { dlclose(library); })>;

hookline_error refuse(const char* path, std::string_view why, std::string_view detail = {}) {
  report({"cannot load agent ", path, ": ", why, detail});
  return HOOKLINE_ERROR_INVALID_AGENT;
}

// A single colon separates two agents, unless a whole number follows it among the options. That
// leaves room for a path of hooks, `vm::gc`, and for a place, `fib.lua:12:5`.
size_t end_of_first_agent(std::string_view list) {
  const size_t options = list.find('=');
  for (size_t at = list.find(':'); at != std::string_view::npos; at = list.find(':', at + 1)) {
    const std::string_view after = list.substr(at + 1);
    const std::string_view word = after.substr(0, after.find_first_of(",:"));
    const bool is_number =
        !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
    if (after.starts_with(':')) {
      ++at;
    } else if (!is_number || at < options) {
      return at;
    }
  }
  return list.size();
}

}  // namespace

hookline_error create_agent(const char* name, hookline_agent* agent) {
  if (name == nullptr || agent == nullptr) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  Registry& state = registry();
  const std::scoped_lock lock{state.mutex};
  if (state.shut_down) return HOOKLINE_ERROR_DISABLED;
  if (state.last_agent == HOOKLINE_AGENT_LAST - 1) return HOOKLINE_ERROR_OUT_OF_MEMORY;
  state.agents.emplace(state.last_agent + 1, AgentRecord{name});
  *agent = ++state.last_agent;
  return HOOKLINE_OK;
}

hookline_error release_agent(hookline_agent agent) {
  Registry& state = registry();
  AgentRecord record;
  {
    Disposal disposal;
    const std::scoped_lock lock{state.mutex};
    const auto found = state.agents.find(agent);
    if (found == state.agents.end()) return HOOKLINE_ERROR_INVALID_AGENT;
    // Inside a listener, a disposal may not wait, and the plugin's code could still be running.
    if (found->second.library != nullptr && this_reader != nullptr && this_reader->is_dispatching())
      return HOOKLINE_ERROR_IN_USE;
    record = std::move(state.agents.extract(found).mapped());
    disposal.take_if([agent](const Listener& listener) { return listener.options.agent == agent; });
  }
  if (record.library == nullptr) return HOOKLINE_OK;
  wait_for_disposals_of(agent);
  if (record.plugin->unload != nullptr && !succeeds([&] { record.plugin->unload(agent); }))
    report({"agent ", record.name, " threw as it was unloaded"});
  dlclose(record.library);
  return HOOKLINE_OK;
}

hookline_error load_agent(const char* path, const char* options, hookline_agent* agent) {
  if (path == nullptr || *path == 0 || agent == nullptr) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  if (&dlopen == nullptr || &dlsym == nullptr)
    return refuse(path, "this program is linked statically");
  Library library{dlopen(path, RTLD_NOW | RTLD_LOCAL)};
  if (!library) return refuse(path, dlerror());
  const auto* plugin =
      static_cast<const hookline_plugin*>(dlsym(library.get(), "hookline_agent_plugin"));
  if (plugin != nullptr && plugin->abi_version != HOOKLINE_ABI_VERSION) {
    return refuse(path, "it was built for ABI " + std::to_string(plugin->abi_version),
                  ", and this is " HOOKLINE_PP_TEXT(HOOKLINE_ABI_VERSION) "; build it again");
  }
  if (plugin == nullptr || plugin->load == nullptr)
    return refuse(path, "it has no HOOKLINE_AGENT_PLUGIN");

  hookline_agent id = 0;
  if (const auto error = create_agent(path, &id)) return error;
  const hookline_error error = or_on_failure(HOOKLINE_ERROR_INVALID_AGENT, [&] {
    return plugin->load(id, options != nullptr ? options : "");
  });
  if (error != HOOKLINE_OK) {
    release_agent(id);
    refuse(path, "it refused to start: ", hookline_error_text(error));
    return error;
  }
  const std::scoped_lock lock{registry().mutex};
  if (const auto found = registry().agents.find(id); found != registry().agents.end()) {
    found->second.library = library.release();
    found->second.plugin = plugin;
  }
  *agent = id;
  return HOOKLINE_OK;
}

// Every copy of the library asks, the agents' own among them, and the first is obeyed.
hookline_error load_agents_from(const char* list) {
  {
    const std::scoped_lock lock{registry().mutex};
    if (std::exchange(registry().environment_read, true)) return HOOKLINE_OK;
  }
  for (std::string_view rest = list; !rest.empty();) {
    const std::string_view entry = rest.substr(0, end_of_first_agent(rest));
    rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
    const std::string path{entry.substr(0, entry.find('='))};
    const std::string options{entry.substr(std::min(path.size() + 1, entry.size()))};
    hookline_agent agent = 0;
    if (!path.empty()) load_agent(path.c_str(), options.c_str(), &agent);
  }
  return HOOKLINE_OK;
}

}  // namespace hookline::impl
