// Builds and publishes what dispatch reads, and opens and shuts the gates to match.
#include <algorithm>

#include "modules.h"
#include "no_throw.h"
#include "readers.h"
#include "registry.h"

namespace hookline::impl {

// Its destructor has nothing to free, so it stays usable to the very end.
constinit Snapshot no_listeners;

namespace {

using Calls = std::vector<Snapshot::Call>;

hookline_agent agent_of(const Snapshot::Call& call) { return call.listener->options.agent; }

std::pair<hookline_agent, hookline_binding> rank_of(const Member& member) {
  return {member.listener->options.agent, member.listener->id};
}

// Within an agent, listeners on names swap places among themselves, so that the shortest is first.
void put_short_prefixes_first(Calls& calls, const Channel& channel) {
  const auto is_on_names = [](const Snapshot::Call& call) {
    return call.listener->hook == nullptr;
  };
  Calls on_names;
  std::ranges::copy_if(calls, std::back_inserter(on_names), is_on_names);
  std::ranges::sort(on_names, {}, [&channel](const Snapshot::Call& call) {
    return std::tuple{agent_of(call), shortest_match(*call.settings, channel.path),
                      call.listener->id};
  });
  auto next = on_names.begin();
  for (Snapshot::Call& call : calls) {
    if (is_on_names(call)) call = *next++;
  }
}

Calls with_agents_reversed(const Calls& calls) {
  Calls reversed{calls.rbegin(), calls.rend()};
  for (auto first = reversed.begin(); first != reversed.end();) {
    const auto last = std::find_if(first, reversed.end(), [first](const auto& call) {
      return agent_of(call) != agent_of(*first);
    });
    std::reverse(first, last);
    first = last;
  }
  return reversed;
}

void publish(Channel& channel, std::unique_ptr<Snapshot> snapshot) noexcept {
  Snapshot* old =
      channel.snapshot.exchange(snapshot->members.empty() ? &no_listeners : snapshot.release());
  if (old != &no_listeners) old->next_retired = std::exchange(registry().retired, old);
  rewire(*channel.owner);
}

bool is_attached(const Snapshot::Call& call) { return call.listener->attached.load(); }

bool needs_care(const Channel& channel) {
  const Snapshot& snapshot = *channel.snapshot.load();
  return switches.needs_fences || switches.logging || snapshot.has_filter ||
         channel.owner->state != Hook::enabled || (channel.phases >> switches.phase & 1U) == 0 ||
         std::ranges::any_of(snapshot.calls,
                             [](const auto& call) { return call.listener->timing.every_nth != 0; });
}

// Each path checks for itself that it still applies, so the two stores need not be one.
void choose_path(Channel& channel) {
  const Calls& calls = channel.snapshot.load()->calls;
  decltype(channel.dispatch) path = &dispatch_careful;
  if (!needs_care(channel))
    path = calls.size() == 1 && is_attached(calls[0]) ? &dispatch_single : &dispatch_plain;
  channel.only_listener = path == &dispatch_single ? calls[0].listener : nullptr;
  __atomic_store_n(&channel.dispatch, path, __ATOMIC_SEQ_CST);
}

}  // namespace

std::unique_ptr<Snapshot> make_snapshot(const Channel& channel, std::vector<Member> members) {
  auto snapshot = std::make_unique<Snapshot>();
  std::erase_if(members, [](const Member& member) { return !member.listener->attached.load(); });
  snapshot->calls.reserve(members.size());
  for (const auto& [listener, settings] : members) {
    if (!settings->is_enabled() || (!listener->class_name.empty() && settings->symbols.empty()))
      continue;
    snapshot->calls.push_back({listener.get(), settings.get()});
    snapshot->has_filter =
        snapshot->has_filter || !settings->all_threads || !listener->class_name.empty();
  }
  put_short_prefixes_first(snapshot->calls, channel);
  snapshot->reversed_calls = with_agents_reversed(snapshot->calls);
  if (channel.owner->schema.has(HOOKLINE_HOOK_REVERSED))
    snapshot->calls.swap(snapshot->reversed_calls);
  snapshot->members = std::move(members);
  return snapshot;
}

void Change::put(const std::shared_ptr<Listener>& listener, Settings settings,
                 std::vector<Channel*> channels) {
  const Member member{listener, std::make_shared<const Settings>(std::move(settings))};
  const std::set<Channel*> joined{channels.begin(), channels.end()};
  std::set<Channel*> touched = joined;
  touched.insert(listener->channels.begin(), listener->channels.end());
  for (Channel* channel : touched) {
    std::unique_ptr<Snapshot>& next = snapshots_[channel];
    std::vector<Member> members = next ? next->members : channel->snapshot.load()->members;
    std::erase_if(members, [&listener](const Member& other) { return other.listener == listener; });
    if (joined.contains(channel))
      members.insert(std::ranges::upper_bound(members, rank_of(member), {}, rank_of), member);
    next = make_snapshot(*channel, std::move(members));
  }
  planned_.push_back({member, std::move(channels)});
}

void Change::commit() noexcept {
  for (auto& [member, channels] : planned_) {
    member.listener->settings = member.settings;
    member.listener->channels = std::move(channels);
  }
  for (auto& [channel, snapshot] : snapshots_) publish(*channel, std::move(snapshot));
  update_interest();
  free_unused_snapshots();
}

// Without memory the old snapshot stays, and dispatch passes over those who have left it.
void drop_detached(Channel& channel) noexcept {
  if (!succeeds([&channel] {
        publish(channel, make_snapshot(channel, channel.snapshot.load()->members));
      }))
    rewire(*channel.owner);
}

bool is_hooked(const Hook& hook) {
  return std::ranges::any_of(hook.parts, [](const Channel& channel) {
    return std::ranges::any_of(channel.snapshot.load()->members, [](const Member& member) {
      return member.listener->attached.load();
    });
  });
}

// Phases do not shut a gate: a span may begin in one and end in the next.
void rewire(Hook& hook) noexcept {
  std::array<const hookline_channel*, 2> wanted{};
  for (size_t part = 0; part < hook.part_count; ++part) {
    Channel& channel = hook.parts.at(part);
    choose_path(channel);
    const bool has_use =
        switches.logging || std::ranges::any_of(channel.snapshot.load()->calls, is_attached);
    if (has_use && hook.state != Hook::disabled) wanted.at(part) = &channel;
  }
  for (const Outlet& outlet : hook.outlets) {
    for (size_t part = 0; part < wanted.size(); ++part) {
      if (outlet.slot->channels[part] != wanted.at(part))
        __atomic_store_n(&outlet.slot->channels[part], wanted.at(part), __ATOMIC_RELEASE);
    }

    set_gate_bit(*outlet.gate, HOOKLINE_GATE_LISTENED,
                 wanted[0] != nullptr || wanted[1] != nullptr);
  }
}

void rewire_all() noexcept {
  for (const auto& [path, hook] : registry().hooks) rewire(*hook);
  update_interest();
}

void free_unused_snapshots() noexcept {
  if (registry().retired == nullptr) return;
  synchronize();
  for (Snapshot** link = &registry().retired; *link != nullptr;) {
    const auto is_held = [snapshot = *link](const ThreadRecord& reader) {
      return reader.taken.load() &&
             std::ranges::any_of(reader.frames, [snapshot](const auto& frame) {
               return frame.snapshot.load() == snapshot;
             });
    };
    if (any_reader(is_held)) {
      link = &(*link)->next_retired;
    } else {
      delete std::exchange(*link, (*link)->next_retired);
    }
  }
}

}  // namespace hookline::impl
