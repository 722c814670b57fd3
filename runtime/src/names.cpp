// Listeners that choose by name: on paths and groups, and on the members of a class.
#include <algorithm>
#include <span>

#include "registry.h"

namespace hookline::impl {
namespace {

constexpr std::string_view everything = "all";

bool is_name(const char* name) {
  if (name == nullptr) return false;
  const std::string_view text = name;
  return !text.empty() && !text.starts_with(':') && !text.ends_with(':');
}

bool are_names(const char* const* names, size_t count) {
  return count == 0 || (names != nullptr && std::all_of(names, names + count, is_name));
}

// A group holds the paths of the groups in it, so this need not recurse.
std::set<std::string, std::less<>> spell_out(const std::set<std::string>& names) {
  std::set<std::string, std::less<>> paths;
  for (const std::string& name : names) {
    const auto group = registry().groups.find(name);
    group != registry().groups.end() ? paths.insert(group->second.begin(), group->second.end())
                                     : static_cast<void>(paths.insert(name));
  }
  return paths;
}

std::vector<Channel*> channels_matching(const Settings& settings) {
  std::vector<Channel*> channels;
  for (const auto& [path, hook] : registry().hooks) {
    for (Channel& channel : std::span{hook->parts.data(), hook->part_count}) {
      if (shortest_match(settings, channel.path)) channels.push_back(&channel);
    }
  }
  return channels;
}

hookline_error change_names(hookline_binding binding, const char* name, bool add) {
  {
    const std::scoped_lock lock{registry().mutex};
    if (!is_name(name) || !registry().listeners_on_names.contains(binding))
      return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
    const auto& listener = registry().listeners.at(binding);
    Settings settings = *listener->settings;
    add ? static_cast<void>(settings.names.insert(name))
        : static_cast<void>(settings.names.erase(name));
    settings.paths = spell_out(settings.names);
    Change change;
    change.put(listener, settings, channels_matching(settings));
    change.commit();
  }
  announce_interest();
  return HOOKLINE_OK;
}

struct Absence {
  std::shared_ptr<Listener> listener;
  std::string member;
};

void resolve(const std::shared_ptr<Listener>& listener, Settings& settings,
             const Classes::mapped_type& members, std::vector<Absence>& absences) {
  settings.symbols.clear();
  for (const auto& [member, symbol] : members) {
    if (settings.paths.empty() || settings.paths.contains(member) ||
        settings.paths.contains(everything))
      settings.symbols.insert(symbol);
  }
  for (const std::string& member : settings.paths) {
    if (member != everything && !members.contains(member)) absences.push_back({listener, member});
  }
}

void tell(const std::vector<Absence>& absences) {
  for (const auto& [listener, member] : absences) {
    if (listener->options.missing == nullptr) {
      report({"class ", listener->class_name, " has no member ", member,
              ", which the listener from ", listener->source, " waits for"});
    } else {
      tell_of_absence(*listener, member.c_str());
    }
  }
}

}  // namespace

std::optional<size_t> shortest_match(const Settings& settings, std::string_view path) {
  if (settings.paths.contains(everything)) return 0;
  for (size_t end = path.find("::");; end = path.find("::", end + 1)) {
    if (settings.paths.contains(path.substr(0, end))) return std::min(end, path.size());
    if (end == std::string_view::npos) return std::nullopt;
  }
}

hookline_error bind_names(const char* const* names, size_t count, HOOKLINE_CALLBACK) {
  if (count == 0 || !are_names(names, count)) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  find_modules();
  std::unique_lock lock{registry().mutex};
  std::shared_ptr<Listener> made;
  if (const auto error = make_listener(nullptr, listener, data, options, made)) return error;
  made->target = keep_text(names[0]);
  Settings settings;
  settings.names = {names, names + count};
  settings.paths = spell_out(settings.names);
  return attach(std::move(lock), made, settings, channels_matching(settings), binding);
}

hookline_error add_name(hookline_binding binding, const char* name) {
  return change_names(binding, name, true);
}

hookline_error remove_name(hookline_binding binding, const char* name) {
  return change_names(binding, name, false);
}

bool name_has_hooks_(const char* name) {
  if (!is_name(name)) return false;
  find_modules();
  const std::scoped_lock lock{registry().mutex};
  Settings settings;
  settings.paths = spell_out({name});
  return settings.paths.contains(everything) || !channels_matching(settings).empty();
}

hookline_error define_group(const char* name, const char* const* members, size_t count) {
  if (!is_name(name) || !are_names(members, count)) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  Registry& state = registry();
  const std::scoped_lock lock{state.mutex};
  // A listener has already taken this name for a path.
  const auto has_name = [name](const auto& entry) {
    return entry.second->settings->names.contains(name);
  };
  if (name == everything || state.groups.contains(name) ||
      std::ranges::any_of(state.listeners, has_name))
    return HOOKLINE_ERROR_IN_USE;
  state.groups.emplace(name, spell_out({members, members + count}));
  return HOOKLINE_OK;
}

hookline_error bind_class(hookline_hook* hook, const char* class_name, const char* const* names,
                          size_t count, HOOKLINE_CALLBACK) {
  if (hook == nullptr ||
      std::ranges::count(hook->fields, HOOKLINE_TYPE_SYMBOL, &hookline_field::type) == 0)
    return HOOKLINE_ERROR_INVALID_EVENT;
  if (class_name == nullptr || *class_name == 0 || !are_names(names, count))
    return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  find_modules();
  std::unique_lock lock{registry().mutex};
  std::shared_ptr<Listener> made;
  if (const auto error = make_listener(hook, listener, data, options, made)) return error;
  made->class_name = class_name;
  Settings settings;
  settings.names = {names, names + count};
  settings.paths = spell_out(settings.names);
  std::vector<Absence> absences;
  if (const auto known = registry().classes.find(class_name); known != registry().classes.end())
    resolve(made, settings, known->second, absences);
  attach(std::move(lock), made, std::move(settings), {hook}, binding);
  tell(absences);
  return HOOKLINE_OK;
}

hookline_error report_class(const char* name, const hookline_member* members, size_t count) {
  if (name == nullptr || (members == nullptr && count != 0)) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  Classes::mapped_type symbols;
  for (const hookline_member& member : std::span{members, count}) {
    if (member.name == nullptr || member.symbol == nullptr) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
    symbols.emplace(member.name, member.symbol);
  }
  std::vector<Absence> absences;
  {
    const std::scoped_lock lock{registry().mutex};
    Change change;
    for (const auto& [id, listener] : registry().listeners) {
      if (listener->class_name.empty() || listener->class_name != name) continue;
      Settings settings = *listener->settings;
      resolve(listener, settings, symbols, absences);
      change.put(listener, std::move(settings), listener->channels);
    }
    registry().classes[name] = std::move(symbols);
    change.commit();
  }
  tell(absences);
  announce_interest();
  return HOOKLINE_OK;
}

}  // namespace hookline::impl
