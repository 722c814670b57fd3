// Random sequences of changes, against a simple model; and all of them at once, from many threads.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <random>
#include <thread>

#include "support.h"

namespace {

using namespace hookline;

struct Model {
  struct Entry {
    hookline_agent agent;
    intptr_t name;
    int count;
  };
  std::vector<Entry> entries;
  int reservations = 0;
  bool disabled = false;

  auto find(intptr_t name) { return std::ranges::find(entries, name, &Entry::name); }

  Error add(hookline_agent agent, intptr_t name) {
    if (disabled) return HOOKLINE_ERROR_DISABLED;
    find(name) != entries.end() ? ++find(name)->count
                                : entries.emplace_back(Entry{agent, name, 1}).count;
    return HOOKLINE_OK;
  }

  Error remove(intptr_t name, bool counted) {
    if (find(name) == entries.end()) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
    if (!counted || --find(name)->count == 0) entries.erase(find(name));
    return HOOKLINE_OK;
  }

  Error reserve(int change) {
    if (change > 0 && disabled) return HOOKLINE_ERROR_DISABLED;
    if (reservations + change < 0) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
    reservations += change;
    return HOOKLINE_OK;
  }

  Error disable() {
    disabled = disabled || (reservations == 0 && entries.empty());
    return disabled ? HOOKLINE_OK : HOOKLINE_ERROR_IN_USE;
  }

  [[nodiscard]] std::vector<intptr_t> fire(bool reversed) const {
    std::vector<Entry> sorted = disabled ? std::vector<Entry>{} : entries;
    std::ranges::stable_sort(sorted, [reversed](const Entry& a, const Entry& b) {
      return reversed ? a.agent > b.agent : a.agent < b.agent;
    });
    std::vector<intptr_t> names;
    std::ranges::transform(sorted, std::back_inserter(names), &Entry::name);
    return names;
  }
};

std::vector<intptr_t> heard;

void note_name(const hookline_event*, void* name) {
  heard.push_back(reinterpret_cast<intptr_t>(name));
}

void check_sequence(unsigned seed) {
  std::mt19937 random{seed};
  const Agent second{"second"};
  const Agent third{"third"};
  const std::array agents{HOOKLINE_AGENT_FIRST, HOOKLINE_AGENT_DEFAULT, second.id(), third.id(),
                          HOOKLINE_AGENT_LAST};
  hookline_hook* const hook = find<tick>();
  Model model;
  for (int step = 0; step < 120; ++step) {
    const auto name = static_cast<intptr_t>(1 + random() % 6);
    void* const data = reinterpret_cast<void*>(name);
    hookline_listen_options options = HOOKLINE_LISTEN_OPTIONS;
    options.agent = agents.at(random() % agents.size());
    const auto choice = random() % 100;
    if (choice < 35) {
      ASSERT_EQ(hookline_add_listener(hook, note_name, data, &options, nullptr),
                model.add(options.agent, name));
    } else if (choice < 75) {
      ASSERT_EQ(
          (choice < 55 ? hookline_drop_listener : hookline_remove_listener)(hook, note_name, data),
          model.remove(name, choice < 55));
    } else if (choice < 95) {
      ASSERT_EQ(choice < 82 ? reserve<tick>() : unreserve<tick>(),
                model.reserve(choice < 82 ? 1 : -1));
    } else {
      ASSERT_EQ(disable<tick>(), model.disable());
    }
    heard.clear();
    const bool reversed = random() % 3 == 0;
    reversed ? HOOKLINE_FIRE_REVERSED(tick, 0) : HOOKLINE_FIRE(tick, 0);
    ASSERT_EQ(heard, model.fire(reversed));
    ASSERT_EQ(HOOKLINE_ENABLED(tick), !model.entries.empty());
    ASSERT_EQ(is_reserved<tick>(), model.reservations != 0 || !model.entries.empty());
  }
}

TEST(Property, RandomSequencesAgreeWithTheModel) {
  for (unsigned seed = 1; seed <= 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    hookline_save_registry();
    check_sequence(seed);
    hookline_restore_registry();
  }
}

using Stress = Isolated;

void come_and_go(int round) {
  auto alive = std::make_unique<std::atomic<bool>>(true);
  const auto check = [flag = alive.get()](const auto&) { ASSERT_TRUE(flag->load()); };
  {
    const Agent agent{"passing"};
    auto typed = agent.listen<greeting>(check);
    auto untyped = agent.listen("test", check);
    typed.time(static_cast<uint32_t>(round % 3));
    untyped.enable(current_thread());
    untyped.disable();
    untyped.release();
  }
  *alive = false;
}

// Only async-signal-safe work is allowed in the child of a threaded process, and firing is such.
void fork_and_fire(const std::atomic<long>& calls) {
  const pid_t child = fork();
  if (child == 0) {
    const long before = calls;
    HOOKLINE_FIRE(tick, 1);
    _exit(calls == before + 1 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Stress, FiringGoesOnWhileOthersAddDisposeForkAndUnload) {
  std::atomic<long> fired = 0;
  std::atomic<long> calls = 0;
  const auto standing =
      listen<tick>([&](const tick& event) { calls += event.number == 1 ? 1 : 0; });
  std::vector<std::jthread> firing(4);
  for (auto& thread : firing) {
    thread = std::jthread{[&](const std::stop_token& stop) {
      for (int reply = 0; !stop.stop_requested(); ++fired) {
        HOOKLINE_SCOPE(job, "");
        HOOKLINE_FIRE(tick, 1);
        HOOKLINE_FIRE(greeting, "", 0, reply);
        if (fired % 64 == 0) std::this_thread::yield();
      }
    }};
  }
  const auto repeat = [](int rounds, auto action) {
    return std::jthread{[=] {
      for (int round = 0; round < rounds; ++round) action(round);
    }};
  };
  {
    const auto changing = repeat(300, come_and_go);
    const auto also_changing = repeat(300, come_and_go);
    const auto unloading = repeat(60, [](int) {
      EXPECT_EQ(Agent::load(AGENT_PATH, "1").error(), HOOKLINE_OK);
      dlclose(dlopen(PLUGIN_PATH, RTLD_NOW));
    });
    const auto forking = repeat(30, [&](int) { fork_and_fire(calls); });
  }
  firing.clear();
  EXPECT_EQ(calls, fired);
  EXPECT_FALSE(HOOKLINE_ENABLED(greeting));
}

}  // namespace
