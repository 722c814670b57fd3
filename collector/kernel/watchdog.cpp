#include "kernel/watchdog.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <thread>

#include "base/error.h"
#include "kernel/debugger.h"
#include "kernel/mapped_array.h"
#include "kernel/proc_start.h"
#include "kernel/programs.h"
#include "kernel/shield.h"
#include "kernel/sibling.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds patrol_interval = 100ms;
constexpr Nanoseconds longest_silence = 400ms;
constexpr Nanoseconds credit_in_silence = 40ms;
constexpr Nanoseconds cost_of_a_run = 1500us;  // some 500 traps, which the meter counts as one
constexpr size_t most_descriptors = size_t{1} << 20U;
constexpr size_t most_pids = size_t{1} << 22U;

size_t count_slots() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::min<size_t>(limit.rlim_max, most_descriptors);
}

// A perf event keeps its breakpoint in too, and the collector has one open while it links it.
bool is_perf_event(size_t descriptor) {
  std::uint64_t id = 0;
  return ioctl(static_cast<int>(descriptor), PERF_EVENT_IOC_ID, &id) == 0;
}

bool is_probe_link(size_t descriptor) {
  if (is_perf_event(descriptor)) return true;
  std::array<char, 24> entry{};
  fmt::format_to_n(entry.data(), entry.size() - 1, "fdinfo/{}", descriptor);
  const ProcStart info{getpid(), entry.data()};
  return info.text().find("link_type:\tuprobe") != std::string_view::npos ||
         info.text().find("link_type:\tperf") != std::string_view::npos;
}

void give_up_every_right() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  syscall(SYS_capset, &header, none.data());
}

}  // namespace

// Only the watchdog leaves `revoking`, and only the collector `unused` and `revoked`.
enum class WatchState : std::uint8_t { unused, watched, revoking, revoked };

// Only the watchdog leaves `searching`.
enum class MakingState : std::uint8_t { idle, making, searching };

// Of one descriptor. It starts as zeros, in a page that is not touched until it is needed.
struct WatchSlot {
  std::atomic<WatchState> state;
  bool is_governed;
  bool is_guard;
  bool has_baseline;
  bool was_found;  // by the watchdog, while a link was being made
  std::uint16_t link;
  std::uint16_t runs_before_silence;
  int pid;
  std::atomic<Clock::rep> revoked_at;
};

// The functions from `live` on run in the watchdog's process, and allocate nothing.
struct Watchdog::Shared {
  std::optional<double> budget;
  MappedArray<std::uint16_t> runs;
  MappedArray<WatchSlot> slots{count_slots()};
  int collector = getpid();
  Fd collector_end = end_of_process(collector);
  Fd farewell{eventfd(0, EFD_CLOEXEC)};
  std::atomic<bool> has_own_descriptors = false;
  std::atomic<bool> is_sole_holder = true;
  std::atomic<size_t> slots_used = 0;
  std::atomic<Clock::time_point> last_beat = Clock::time_point::max();
  std::atomic<int> writes = -1;
  std::atomic<bool> has_revoked = false;
  MappedArray<std::atomic<int>> sharers{most_pids};  // 0 in a free place
  std::atomic<size_t> sharer_places = 0;
  std::optional<bool> has_debugged_sharer{};  // as of this patrol
  std::atomic<MakingState> making = MakingState::idle;
  LinkFacts facts_of_coming_link{};
  bool has_found_links = false;
  Sibling process{"hl-watchdog", Sibling::Descriptors::shared, [this] { live(); }};

  [[nodiscard]] WatchSlot* slot_of(const Fd& descriptor) const {
    const auto number = static_cast<size_t>(descriptor.get());
    return number < slots.size() ? &slots[number] : nullptr;
  }

  void watch(size_t number, const LinkFacts& facts) {
    if (number >= slots.size()) return;
    WatchSlot& slot = slots[number];
    slot.is_governed = facts.number.has_value();
    slot.is_guard = facts.is_guard;
    slot.has_baseline = false;
    slot.link = facts.number.value_or(0);
    slot.pid = facts.pid;
    slot.revoked_at = 0;
    slot.state = WatchState::watched;
    slots_used = std::max(slots_used.load(), number + 1);
  }

  void live() {
    give_up_every_right();
    std::array<pollfd, 3> waits{
        {{collector_end.get(), POLLIN, 0}, {farewell.get(), POLLIN, 0}, {-1, POLLIN, 0}}};
    auto& [end, handover, write] = waits;
    Clock::time_point silent_since;
    while (poll(waits.data(), waits.size(), patrol_interval.count()) <= 0 ||
           (end.revents == 0 && handover.revents == 0)) {
      const bool was_written = (write.revents & POLLIN) != 0;
      // Only the collector reads it, so it stays readable for a time.
      write.fd = write.revents != 0 ? -1 : writes.load();
      const Clock::time_point beat = last_beat;
      const Clock::time_point now = Clock::now();
      has_debugged_sharer.reset();
      if (making == MakingState::making && is_stopped(collector)) find_coming_link();
      if (was_written && is_stopped(collector)) {
        revoke_if([](const WatchSlot& slot) { return !slot.is_guard; });
      } else if (budget && beat < now - longest_silence) {
        const bool is_new_silence = silent_since < beat;
        if (is_new_silence) silent_since = now;
        revoke_if(
            [&](WatchSlot& slot) { return is_costly(slot, now - silent_since, is_new_silence); });
      }
    }
    // A collector that was killed may have been making or closing a link.
    if (end.revents != 0) {
      await_shields();
      watch_unknown_links();
    }
    // The last to close a link is the one who waits, so the collector goes first.
    unshare(CLONE_FILES);
    has_own_descriptors = true;
    while (!is_sole_holder && poll(&end, 1, 1) <= 0) {
    }
    close_everything();
  }

  void find_coming_link() {
    MakingState expected = MakingState::making;
    if (!making.compare_exchange_strong(expected, MakingState::searching)) return;
    watch_unknown_links();
    making = MakingState::making;
  }

  void watch_unknown_links() {
    const auto table_size =
        static_cast<size_t>(ProcStart{getpid(), "status"}.number_after("\nFDSize:\t"));
    for (size_t number = 0; number < std::min(table_size, slots.size()); ++number) {
      if (slots[number].state != WatchState::unused || !is_probe_link(number)) continue;
      slots[number].was_found = has_found_links = true;
      watch(number, facts_of_coming_link);
    }
  }

  bool is_costly(WatchSlot& slot, Nanoseconds silence, bool is_new_silence) {
    const std::uint16_t runs_now = std::atomic_ref{runs[slot.link]}.load();
    if (!std::exchange(slot.has_baseline, true) || is_new_silence)
      slot.runs_before_silence = runs_now;
    const auto cost =
        static_cast<std::uint16_t>(runs_now - slot.runs_before_silence) * cost_of_a_run;
    return slot.is_governed && cost > credit_in_silence + budget.value_or(1) * silence &&
           !is_debugged(slot);
  }

  bool is_debugged(const WatchSlot& slot) {
    if (slot.pid != 0) return has_debugger(slot.pid);
    if (!has_debugged_sharer) {
      has_debugged_sharer = std::any_of(&sharers[0], &sharers[0] + sharer_places,
                                        [](int pid) { return pid != 0 && has_debugger(pid); });
    }
    return *has_debugged_sharer;
  }

  // Perf events go slowly, one by one. Those of a span's begins were opened last, and go first, or
  // else spans would pile up without their ends.
  template <typename Condition>
  void revoke_if(Condition must_go) {
    for (size_t number = slots_used; number-- > 0;) {
      WatchSlot& slot = slots[number];
      WatchState watched = WatchState::watched;
      if (!slot.state.compare_exchange_strong(watched, WatchState::revoking)) continue;
      if (!must_go(slot)) {
        slot.state = WatchState::watched;
        continue;
      }
      slot.revoked_at = Clock::now().time_since_epoch().count();
      has_revoked = true;
      dup3(collector_end.get(), static_cast<int>(number), O_CLOEXEC);
      slot.state = WatchState::revoked;
    }
  }

  // Returns whether any is left.
  [[nodiscard]] bool close_undebugged(bool guards) {
    bool is_any_left = false;
    for (size_t number = 0; number < slots_used; ++number) {
      WatchSlot& slot = slots[number];
      if (slot.state != WatchState::watched || slot.is_guard != guards) continue;
      if (is_debugged(slot)) {
        is_any_left = true;
      } else {
        slot.state = WatchState::unused;
        close_by_exit(static_cast<int>(number));
      }
    }
    return is_any_left;
  }

  void close_everything() {
    // The standard streams and the sockets go first, since closing a link takes long.
    const size_t first_unwatched = std::max<size_t>(slots_used, STDERR_FILENO + 1);
    for (size_t number = 0; number < first_unwatched; ++number) {
      if (slots[number].state != WatchState::watched) close(static_cast<int>(number));
    }
    syscall(SYS_close_range, first_unwatched, ~0U, 0);
    static_cast<void>(chdir("/") == 0);
    while (true) {
      has_debugged_sharer.reset();
      const bool keeps_sites = close_undebugged(false);
      if (!close_undebugged(true) && !keeps_sites) return;
      std::this_thread::sleep_for(patrol_interval);
    }
  }
};

Watchdog::Watchdog(Programs& programs, std::optional<double> budget)
    : shared_{new Shared{
          budget, MappedArray<std::uint16_t>{HL_MAX_LINKS, programs.link_runs_descriptor()}}} {
  if (!shared_->farewell) throw Error{"cannot open an eventfd: {}", ShortageWatch::problem};
}

Watchdog::~Watchdog() {
  if (!lives_on()) return;
  shared_->is_sole_holder = false;
  eventfd_write(shared_->farewell.get(), 1);
  while (!shared_->has_own_descriptors && !shared_->process.has_ended())
    std::this_thread::sleep_for(50us);
  kept_.clear();
  shared_->is_sole_holder = true;
  static_cast<void>(shared_.release());  // it goes on using that memory
}

int Watchdog::pid() const { return shared_->process.pid(); }

void Watchdog::watch_for_writes(int descriptor) { shared_->writes = descriptor; }

void Watchdog::beat() { shared_->last_beat = Clock::now(); }

void Watchdog::watch(const std::vector<Fd>& descriptors, const LinkFacts& facts) {
  for (const Fd& descriptor : descriptors)
    shared_->watch(static_cast<size_t>(descriptor.get()), facts);
}

void Watchdog::release(const Fd& descriptor) {
  release_number(static_cast<size_t>(descriptor.get()));
}

void Watchdog::release_number(size_t number) {
  if (number >= shared_->slots.size()) return;
  WatchSlot& slot = shared_->slots[number];
  for (WatchState state = slot.state; state != WatchState::unused; state = slot.state) {
    if (state != WatchState::revoking || shared_->process.has_ended()) {
      slot.state.compare_exchange_strong(state, WatchState::unused);
    } else {
      std::this_thread::sleep_for(1ms);
    }
  }
}

std::vector<Fd> Watchdog::make_and_watch(const LinkFacts& facts,
                                         const std::function<std::vector<Fd>()>& make) {
  shared_->facts_of_coming_link = facts;
  shared_->making = MakingState::making;
  std::vector<Fd> made;
  try {
    made = make();
  } catch (...) {
    end_making({});
    throw;
  }
  end_making(made);
  return made;
}

void Watchdog::end_making(const std::vector<Fd>& made) {
  for (MakingState state = MakingState::making;
       !shared_->making.compare_exchange_strong(state, MakingState::idle) &&
       !shared_->process.has_ended();
       state = MakingState::making)
    std::this_thread::sleep_for(1ms);
  // One that the watchdog has found may have been revoked since.
  for (const Fd& descriptor : made) {
    WatchSlot* const slot = shared_->slot_of(descriptor);
    if (slot != nullptr && !std::exchange(slot->was_found, false))
      shared_->watch(static_cast<size_t>(descriptor.get()), shared_->facts_of_coming_link);
  }
  // It may also have found other links, whose owners close them without a word.
  if (!std::exchange(shared_->has_found_links, false)) return;
  for (size_t number = 0; number < shared_->slots_used; ++number) {
    if (std::exchange(shared_->slots[number].was_found, false)) release_number(number);
  }
}

Watchdog::Sharer::Sharer(Watchdog& watchdog, int pid) : watchdog_{watchdog} {
  std::vector<size_t>& free_places = watchdog.free_sharer_places_;
  if (free_places.empty()) free_places.push_back(watchdog.shared_->sharer_places++);
  place_ = free_places.back();
  free_places.pop_back();
  watchdog.shared_->sharers[place_] = pid;
}

Watchdog::Sharer::~Sharer() {
  watchdog_.shared_->sharers[place_] = 0;
  watchdog_.free_sharer_places_.push_back(place_);
}

bool Watchdog::take_revocations() { return shared_->has_revoked.exchange(false); }

std::optional<Clock::time_point> Watchdog::revoked_at(const std::vector<Fd>& descriptors) const {
  std::optional<Clock::time_point> first;
  for (const Fd& descriptor : descriptors) {
    WatchSlot* const slot = shared_->slot_of(descriptor);
    if (slot == nullptr || slot->state == WatchState::unused) continue;
    const Clock::time_point time{Clock::duration{slot->revoked_at.load()}};
    if (time != Clock::time_point{}) first = std::min(first.value_or(time), time);
  }
  return first;
}

void Watchdog::take_over(std::vector<Fd> descriptors) {
  std::ranges::move(descriptors, std::back_inserter(kept_));
}

// The collector's own descriptors close as ever, and these copies keep the link.
void Watchdog::keep_for_debugger(const std::vector<Fd>& descriptors, int pid) {
  std::vector<Fd> copies;
  copies.reserve(descriptors.size());
  for (const Fd& descriptor : descriptors)
    copies.emplace_back(fcntl(descriptor.get(), F_DUPFD_CLOEXEC, 0));
  watch(copies, {pid});
  take_over(std::move(copies));
}

}  // namespace hookline
