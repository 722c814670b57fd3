#include "sources/uprobe/movers/held_loads.h"

#include <sys/eventfd.h>

#include <algorithm>

#include "base/error.h"
#include "kernel/proc_start.h"
#include "launch/audit/variable.h"
#include "processes/proc.h"
#include "sources/uprobe/movers/signs.h"

namespace hookline {
namespace {

constexpr Nanoseconds longest_hold = std::chrono::milliseconds{500};

// A waiting thread mostly holds the lock of its mappings, which each link on libc needs. With more
// than a few of them, all would wait in vain.
constexpr size_t most_held = 3;

bool has_audit_library(int thread) {
  return std::ranges::any_of(read_mappings(thread), [](const Mapping& mapping) {
    return mapping.path.ends_with(HL_AUDIT_LIBRARY_NAME);
  });
}

}  // namespace

Fd open_file_of(const hl_move& move) {
  return open_regular(fmt::format("/proc/{}/fd/{}", move.thread, move.file));
}

HeldLoads::HeldLoads() : news_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)} {
  if (!news_) throw Error{"cannot open an eventfd: {}", reason(errno)};
}

bool HeldLoads::hold(const hl_move& load) {
  const Fd library = open_file_of(load);
  if (!library || !may_move_programs_code(library, ElfFile{library, "a library"})) return false;
  // That holds the process in a better way, but not for a collector that is stopped or dead.
  if (has_audit_library(static_cast<int>(load.thread)) && getppid() == collector_ &&
      !is_stopped(collector_))
    return false;
  const std::scoped_lock lock{mutex_};
  loads_.push_back({load, Clock::now() + longest_hold});
  has_news_ = true;
  eventfd_write(news_.get(), 1);
  return true;
}

bool HeldLoads::empty() {
  const std::scoped_lock lock{mutex_};
  return loads_.empty();
}

std::optional<hl_move> HeldLoads::next_to_visit() {
  const std::scoped_lock lock{mutex_};
  const auto next = std::ranges::find(loads_, false, &Load::is_visited);
  if (next != loads_.end()) {
    next->is_visited = true;
    return next->call;
  }
  eventfd_t ignored = 0;
  if (std::exchange(has_news_, false)) eventfd_read(news_.get(), &ignored);
  return std::nullopt;
}

bool HeldLoads::take(const hl_move& load) {
  const std::scoped_lock lock{mutex_};
  return std::erase_if(loads_,
                       [&load](const Load& held) { return held.call.ticket == load.ticket; }) != 0;
}

std::optional<hl_move> HeldLoads::take_hopeless() {
  const std::scoped_lock lock{mutex_};
  const bool is_crowded = loads_.size() > most_held;
  if (!is_crowded && (loads_.empty() || Clock::now() < loads_.front().deadline))
    return std::nullopt;
  const auto hopeless = is_crowded ? std::prev(loads_.end()) : loads_.begin();
  const hl_move taken = hopeless->call;
  loads_.erase(hopeless);
  return taken;
}

}  // namespace hookline
