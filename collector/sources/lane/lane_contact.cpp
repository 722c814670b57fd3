#include "sources/lane/lane_contact.h"

#include <fcntl.h>

#include <algorithm>

namespace hookline {
namespace {

using namespace std::chrono_literals;

constexpr int price_of_searching = 20;

// By then it has trapped a thousand events.
constexpr unsigned requests_of_a_busy_process = 3;

}  // namespace

void LaneContact::note_library(const Fd& file, const InodeId& inode, const LoadedPlan& loaded) {
  constexpr size_t max_libraries = 16;
  if (libraries_.contains(inode) || libraries_.size() == max_libraries) return;
  const ProbeSite& offer = *loaded.plan.lane_offer;
  libraries_.emplace(
      inode, Library{Fd{fcntl(file.get(), F_DUPFD_CLOEXEC, 0)},
                     loaded.version,
                     {offer.offset, offer.semaphore_offset, HL_COOKIE(0, 0, HL_MAX_SITES)}});
}

void LaneContact::on_exec() {
  withdraw_offer();
  libraries_.clear();
  requests_ = vain_offers_ = 0;
  next_check_ = {};
}

void LaneContact::find_lanes(int thread, bool is_new) {
  const size_t before = lanes_.size();
  try {
    lanes_.find(thread, has_searched_ || (is_new && !has_failed_to_search_));
  } catch (const Error&) {
    has_failed_to_search_ = true;  // a lane that is found later may hold older counts
    return;                        // the process's notices say why
  }
  has_searched_ = true;
  lanes_.answer_questions();
  if (lanes_.size() == before) return;
  withdraw_offer();
  vain_offers_ = 0;
  next_check_ = {};
}

bool LaneContact::on_made(int thread) {
  const Clock::time_point now = Clock::now();
  if (now < next_search_ && !is_offering()) return lanes_.answer_questions(), false;
  const Nanoseconds work_before = thread_cpu_time();
  find_lanes(thread, true);
  withdraw_offer();
  next_search_ = now + price_of_searching * (thread_cpu_time() - work_before);
  return true;
}

void LaneContact::on_request(int thread) {
  const Clock::time_point now = Clock::now();
  ++requests_;
  if (is_offering() || libraries_.empty() || now < next_check_ ||
      lanes_.size() >= ProcessLanes::max_lanes)
    return;
  // A process that cannot make a lane asks for ever.
  next_check_ = now + 100us * (1U << std::min(vain_offers_++, 16U));
  is_sandboxed_ = !lanes_.is_safe_for(thread);
  if (is_sandboxed_) return;
  // Linking can take long enough for the thread to give up, confine itself and ask again. It does
  // not ask while the first half is there, so a check between the halves stays true.
  link_half_of_offer(0);
  is_sandboxed_ = !lanes_.is_safe_for(thread);
  if (!is_sandboxed_) link_half_of_offer(second_half_distance);
  // On a busy machine, linking takes longer than an offer's life.
  offered_ = Clock::now();
}

void LaneContact::link_half_of_offer(std::uint64_t distance) {
  for (const auto& [inode, library] : libraries_) {
    Uprobe half = library.offer;
    half.offset += distance;
    try {
      if (version_of(library.file).modified_ns == library.version.modified_ns)
        std::ranges::move(programs_.link(library.file, pid_, {&half, 1}),
                          std::back_inserter(offer_));
    } catch (const Error&) {
      continue;  // its events go on trapping
    }
  }
}

void LaneContact::withdraw_offer() {
  if (is_offering()) closer_.close_first(std::exchange(offer_, {}));
}

void LaneContact::keep_house() {
  if (Clock::now() - offered_ >= offer_life) withdraw_offer();
  lanes_.answer_questions();
}

bool LaneContact::is_refused() const {
  return is_sandboxed_ && requests_ >= requests_of_a_busy_process;
}

}  // namespace hookline
