#include <gtest/gtest.h>
#include <hookline/registry.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <csignal>
#include <latch>
#include <thread>
#include <vector>

#include "hooks.h"

namespace {

using hookline::Binding;
using hookline::listen;

TEST(Lifetime, DisposeWaitsForARunningCall) {
  std::latch entered{1};
  std::atomic<bool> returned = false;
  auto binding = listen<tick>([&](const tick&) {
    entered.count_down();
    std::this_thread::sleep_for(std::chrono::milliseconds{50});
    returned = true;
  });
  const std::jthread firing{[] { HOOKLINE_FIRE(tick, 0); }};
  entered.wait();
  binding.dispose();
  EXPECT_TRUE(returned);
}

TEST(Lifetime, DisposeDoesNotWaitForOtherListeners) {
  std::latch entered{1};
  std::latch disposed{1};
  const auto blocked = listen<tick>([&](const tick&) {
    entered.count_down();
    disposed.wait();
  });
  std::atomic<int> calls = 0;
  auto next_in_line = listen<tick>([&](const tick&) { ++calls; });
  std::jthread firing{[] { HOOKLINE_FIRE(tick, 0); }};
  entered.wait();
  next_in_line.dispose();
  disposed.count_down();
  firing.join();
  EXPECT_EQ(calls, 0);
}

TEST(Lifetime, AListenerThatDisposesItselfKeepsItsCapturesUntilItReturns) {
  auto capture = std::make_shared<int>(0);
  const std::weak_ptr<int> watcher = capture;
  Binding binding;
  binding = listen<tick>([&, capture = std::move(capture)](const tick&) {
    binding.dispose();
    EXPECT_EQ(++*capture, 1);
    EXPECT_FALSE(watcher.expired());
  });
  HOOKLINE_FIRE(tick, 0);
  EXPECT_TRUE(watcher.expired());
  EXPECT_FALSE(HOOKLINE_ENABLED(tick));
}

TEST(Lifetime, TwoListenersMayDisposeEachOtherAtOnce) {
  std::barrier both_running{2};
  Binding on_tick;
  Binding on_job;
  on_tick = listen<tick>([&](const tick&) {
    both_running.arrive_and_wait();
    on_job.dispose();
  });
  on_job = listen<job::begin>([&](const job::begin&) {
    both_running.arrive_and_wait();
    on_tick.dispose();
  });
  std::jthread other{[] { HOOKLINE_SCOPE(job, ""); }};
  HOOKLINE_FIRE(tick, 0);
  other.join();
  EXPECT_FALSE(HOOKLINE_ENABLED(tick) || HOOKLINE_ENABLED(job));
}

TEST(Lifetime, ADispatchDoesNotSeeAListenerAddedDuringIt) {
  int late_calls = 0;
  Binding late;
  const auto early = listen<tick>([&](const tick&) {
    if (!late) late = listen<tick>([&](const tick&) { ++late_calls; });
  });
  HOOKLINE_FIRE(tick, 0);
  EXPECT_EQ(late_calls, 0);
  HOOKLINE_FIRE(tick, 0);
  EXPECT_EQ(late_calls, 1);
}

TEST(Lifetime, AStandingListenerMissesNothingWhileOthersComeAndGo) {
  constexpr long threads = 4;
  constexpr long events = 50'000;
  std::atomic<long> heard = 0;
  const auto standing = listen<tick>([&](const tick&) { ++heard; });
  std::vector<std::jthread> firing;
  firing.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) {
    firing.emplace_back([] {
      for (int event = 0; event < events; ++event) HOOKLINE_FIRE(tick, event);
    });
  }
  while (heard < threads * events) {
    auto alive = std::make_unique<bool>(true);
    auto passing = listen<tick>([flag = alive.get()](const tick&) { ASSERT_TRUE(*flag); });
    passing.dispose();
    *alive = false;
  }
  firing.clear();
  EXPECT_EQ(heard, threads * events);
}

TEST(Lifetime, AHookMayFireInASignalHandlerInsideAListener) {
  static std::atomic<int> total;
  total = 0;
  const auto binding = listen<tick>([](const tick& event) {
    total += event.number;
    if (event.number == 1) static_cast<void>(std::raise(SIGUSR1));
  });
  const auto previous = std::signal(SIGUSR1, [](int) { HOOKLINE_FIRE(tick, 10); });
  HOOKLINE_FIRE(tick, 1);
  static_cast<void>(std::signal(SIGUSR1, previous));
  EXPECT_EQ(total, 11);
}

TEST(Lifetime, AForkedChildDoesNotWaitForThreadsThatItLacks) {
  std::latch entered{1};
  std::latch forked{1};
  auto binding = listen<tick>([&](const tick&) {
    entered.count_down();
    forked.wait();
  });
  const std::jthread firing{[] { HOOKLINE_FIRE(tick, 0); }};
  entered.wait();
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    binding.dispose();
    _exit(HOOKLINE_ENABLED(tick) ? 1 : 0);
  }
  forked.count_down();
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
