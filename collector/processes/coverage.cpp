#include "processes/coverage.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace hookline {
namespace {

constexpr size_t most_launchers_named = 4;
constexpr Nanoseconds longest_load = std::chrono::seconds{1};

}  // namespace

Coverage Coverage::after_fork(Clock::time_point time, bool shares_memory,
                              bool has_own_probes) const {
  Coverage child{*rules_, time};
  const bool has_uncounted_probes = has_own_probes || has_inherited_probes();
  child.state_ = has_uncounted_probes && !shares_memory ? State::inherited
                 : is_held()                            ? State::held
                                                        : State::watched;
  child.has_unscanned_load_ = !shares_memory && had_unscanned_load(time);
  child.name_as_launcher_ = name_as_launcher_;
  child.launchers_before_ = launchers_before_;
  return child;
}

Coverage Coverage::after_exec(Clock::time_point time, std::uint64_t inode, bool is_same_file) {
  Coverage next{*rules_, time};
  if (rules_->loads != Loads::unhurried) {
    next.state_ = State::unwatched;
    next.has_unscanned_load_ = true;
  }
  on_end(time);
  next.launchers_before_ = launchers_before_;
  if (name_as_launcher_ && launchers_before_.size() < most_launchers_named)
    next.launchers_before_.insert(*name_as_launcher_);
  // A scan that ran between the exec and its event saw the new program, and not the old one.
  const auto early = std::ranges::find(late_, inode, [](const auto& file) { return file.second; });
  if (early != late_.end() && !is_same_file) next.late_.insert(late_.extract(early));
  return next;
}

void Coverage::on_executable(bool loads_libraries, std::optional<std::string> launcher) {
  if (!loads_libraries) {
    state_ = State::watched;
    has_unscanned_load_ = false;
  }
  loads_libraries_ = loads_libraries;
  name_as_launcher_ = std::move(launcher);
}

void Coverage::on_fresh_start() {
  late_.clear();
  launchers_before_.clear();
  state_ = State::held;
}

void Coverage::on_gave_up() {
  late_.merge(attached_while_held_);
  if (state_ != State::inherited) state_ = State::unwatched;
}

void Coverage::on_end(Clock::time_point time) {
  if (state_ == State::watched && had_unscanned_load(time)) state_ = State::unwatched;
}

void Coverage::on_change(Clock::time_point time) {
  if (!unscanned_change_) unscanned_change_ = time;
}

// Only the probes' own time tells whether they were late. They may have been attached for the
// program before this one, or for another process, while this one's event was still on its way.
std::optional<Nanoseconds> Coverage::on_attached(const Attachment& attachment, Moment moment,
                                                 bool is_told) {
  const auto& [path, inode, since] = attachment;
  if (since <= scanned_until_ || !judged_.emplace(since, inode).second || is_told || leader_exited_)
    return std::nullopt;
  (moment == Moment::running ? late_ : attached_while_held_).emplace(path, inode);
  if (moment != Moment::running) return std::nullopt;
  if (unscanned_change_) return std::max(since - *unscanned_change_, Nanoseconds{});
  // The kernel announces a mapping before it is made, so the first scans may have come too early.
  if (scanned_change_ && since - *scanned_change_ < longest_load)
    return std::max(since - *scanned_change_, Nanoseconds{});
  return std::nullopt;
}

void Coverage::on_whole_scan(Clock::time_point began, bool is_fully_loaded) {
  if (state_ == State::unwatched && is_fully_loaded && rules_->loads == Loads::announced)
    state_ = State::watched;
  scanned_until_ = began;
  if (std::exchange(has_unscanned_load_, false)) load_scanned_at_ = began;
  std::erase_if(judged_, [began](const auto& attachment) { return attachment.first <= began; });
  if (unscanned_change_) scanned_change_ = std::exchange(unscanned_change_, std::nullopt);
}

std::optional<Notice> Coverage::explain_lateness(int pid, const std::string& name) const {
  if (state_ == State::inherited)
    return Notice{pid, Code::late_attach,
                  "it was forked without waiting for hookline, so its first events may be missing"};
  if (!late_.empty()) {
    std::vector<std::string_view> paths;
    paths.reserve(late_.size());
    for (const auto& [path, inode] : late_) paths.emplace_back(path);
    return Notice{
        pid, Code::late_attach,
        fmt::format(
            "code in {} ran before hookline could attach, so its first events may be missing",
            fmt::join(paths, " and "))};
  }
  if (state_ != State::unwatched) return std::nullopt;
  const char* why =
      rules_->holds
          ? "did not wait for hookline (it or an ancestor cannot load hookline's library, its "
            "environment was cleared, it is sandboxed or set-uid, hookline was stopped, or it "
            "is behind a static or Go program that --launcher does not name)"
          : "was not made to wait for hookline";
  return Notice{
      0, Code::not_held,
      fmt::format("{} {}, so probes that it loaded may have been missed", base_name(name), why)};
}

std::vector<Notice> Coverage::notices(int pid, const std::string& name, bool is_probed) const {
  std::vector<Notice> all;
  if (std::optional<Notice> lateness = explain_lateness(pid, name))
    all.push_back(std::move(*lateness));
  if (rules_->holds && loads_libraries_ && !launchers_before_.empty() &&
      (is_probed || !all.empty())) {
    all.push_back(
        {0, Code::behind_launcher,
         fmt::format(
             "what a static or Go program starts is not held, and gets no switch; add --launcher "
             "{} if its children are 64-bit, are not set-uid and stay in its root",
             fmt::join(launchers_before_, ","))});
  }
  if (leader_exited_) {
    all.push_back(
        {pid, Code::leader_exited,
         fmt::format(
             "its first thread ended before the others; the kernel ties probes to that thread, so "
             "{}",
             rules_->can_link_by_thread
                 ? "events are missing until they are tied to another"
                 : "later events are missing (needs CAP_SYS_ADMIN, or --attach per-file)")});
  }
  return all;
}

}  // namespace hookline
