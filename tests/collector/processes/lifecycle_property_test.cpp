// Random histories of processes, whose events reach the lifecycle late and shuffled, while its
// scans see the present. Whether a process was covered follows from the history and the times of
// the links alone.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "replay.h"

namespace hookline {
namespace {

struct Life {
  int pid;
  double born;
  double ended = HUGE_VAL;
  std::vector<std::pair<double, std::set<std::uint64_t>>>
      files;  // those with probes, from each time on

  [[nodiscard]] std::set<std::uint64_t> files_at(double time) const {
    return std::find_if(files.rbegin(), files.rend(),
                        [time](const auto& step) { return step.first <= time; })
        ->second;
  }
};

struct Delivery {
  double at;
  ProcessEvent event;
};

struct History {
  std::vector<Life> lives;
  std::vector<Delivery> events;

  [[nodiscard]] const Life* alive(int pid, double time) const {
    const auto life = std::ranges::find_if(lives, [&](const Life& each) {
      return each.pid == pid && each.born <= time && time < each.ended;
    });
    return life == lives.end() ? nullptr : &*life;
  }
};

double ms_of(Clock::time_point time) { return 1000 * seconds_of(time - at_ms(0)); }

// There are few PIDs and files, so that both are often used again.
class Historian {
 public:
  explicit Historian(unsigned seed) : random_{seed} {}

  History write() {
    history_.lives.push_back({1, -2, HUGE_VAL, {{-2, some_files()}}});
    for (int step = 0; step < 40; ++step) {
      now_ += 0.1 + some_time();
      const int pid = 1 + below(6);
      const Life* life = history_.alive(pid, now_);
      life == nullptr ? fork(pid)
                      : act(history_.lives[static_cast<size_t>(life - history_.lives.data())]);
    }
    for (Life& life : history_.lives) {
      now_ += 0.1 + some_time();
      if (life.ended == HUGE_VAL) end(life);
    }
    std::ranges::stable_sort(history_.events, {}, &Delivery::at);
    return std::move(history_);
  }

 private:
  int below(int bound) { return static_cast<int>(random_() % static_cast<unsigned>(bound)); }
  // From well within a scan's delay to well beyond a program's time to load.
  double some_time() {
    return below(1000) / 1000.0 *
           std::array{0.5, 5.0, 50.0, 600.0}.at(static_cast<size_t>(below(4)));
  }
  std::uint64_t some_file() { return 1 + static_cast<std::uint64_t>(below(4)); }
  std::set<std::uint64_t> some_files() {
    return below(2) == 0 ? std::set{some_file()} : std::set<std::uint64_t>{};
  }

  // An event can overtake those of other processes, but not those of its own or of a fork's parent.
  void send(ProcessEvent event) {
    event.time = at_ms(now_);
    const double at = std::max({delivered_[event.pid], delivered_[event.parent],
                                now_ + (below(2) == 0 ? 0.01 : some_time() / 10)});
    delivered_[event.pid] = at;
    if (event.parent != 0) delivered_[event.parent] = at;
    history_.events.push_back({at, std::move(event)});
  }

  void fork(int pid) {
    const Life* parent = history_.alive(1 + below(6), now_);
    if (parent == nullptr) parent = history_.alive(1, now_);
    send({.kind = Happening::forked, .pid = pid, .parent = parent->pid});
    history_.lives.push_back({pid, now_, HUGE_VAL, {{now_, parent->files_at(now_)}}});
  }

  void act(Life& life) {
    const int choice = below(life.pid == 1 ? 2 : 4);
    if (choice >= 2) return end(life);
    std::set<std::uint64_t> files = some_files();
    if (choice == 0) {
      const std::uint64_t executable = files.empty() ? 9 : *files.begin();
      send({.kind = Happening::executed,
            .pid = life.pid,
            .path = path_of(executable),
            .inode = executable});
    } else {
      send({.kind = Happening::mapping, .pid = life.pid});
      files.merge(life.files_at(now_));
    }
    life.files.emplace_back(now_, files);
  }

  void end(Life& life) {
    life.ended = now_;
    send({.kind = Happening::exited, .pid = life.pid});
  }

  std::mt19937 random_;
  History history_;
  double now_ = 0;
  std::map<int, double> delivered_;  // the last event of each PID
};

void play(const History& history, Replay& replay) {
  replay.found(1, history.lives[0].files_at(0));
  double now = 0;
  for (const auto& [delivery, event] : history.events) {
    while (Process* due = replay.lifecycle.due_by(at_ms(delivery))) {
      now = std::max(now + 0.003, ms_of(replay.lifecycle.next_scan()));
      if (const Life* life = history.alive(due->pid(), now)) {
        replay.scan(due->pid(), life->files_at(now), now);
      } else {
        due->on_scanned(Moment::running, {}, at_ms(now), at_ms(now), {});
      }
    }
    now = std::max(now, delivery);
    replay.lifecycle.apply(event);
  }
}

bool is_covered(const Life& life, const std::map<std::uint64_t, Clock::time_point>& links) {
  return std::ranges::all_of(life.files, [&links](const auto& step) {
    return std::ranges::all_of(step.second, [&](std::uint64_t file) {
      return links.contains(file) && links.at(file) <= at_ms(std::max(step.first, 0.0));
    });
  });
}

TEST(Lifecycle, EveryProcessIsCoveredOrReportedHoweverItsEventsAreDelayed) {
  size_t missed = 0;
  size_t covered_in_silence = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    const History history = Historian{seed}.write();
    const bool per_file = seed % 2 == 0;
    Replay replay{{}, per_file};
    play(history, replay);
    ASSERT_TRUE(replay.lifecycle.processes().empty()) << "seed " << seed;
    ASSERT_EQ(replay.begun.size(), history.lives.size()) << "seed " << seed;

    auto codes = replay.take_codes();

    for (const auto& [serial, start] : replay.begun) {
      const auto life = std::ranges::find(history.lives, start, [](const Life& each) {
        return std::pair{each.pid, at_ms(each.born)};
      });
      ASSERT_NE(life, history.lives.end()) << "seed " << seed;
      const bool is_reported =
          codes[serial].contains("late_attach") || codes[serial].contains("not_held");
      const bool covered = is_covered(*life, replay.links[per_file ? 0 : serial]);
      ASSERT_TRUE(covered || is_reported)
          << "seed " << seed << ", the process born at " << life->born;
      missed += covered ? 0 : 1;
      covered_in_silence += is_reported ? 0 : 1;
    }
  }
  // Neither a lifecycle that reports everything nor a history with no race can pass.
  EXPECT_GT(missed, 3000);
  EXPECT_GT(covered_in_silence, 3000);
}

}  // namespace
}  // namespace hookline
