#include "consent.h"

#include <pthread.h>

#include <algorithm>
#include <ctime>

#include "launcher.h"

namespace hookline::lane {
namespace {

bool has_collector() { return is_raised(made_lane) || is_under_run(); }

// gettid is a system call, but libc also encodes the ID in that of the thread's CPU clock.
uint64_t own_thread_id() {
  clockid_t clock = 0;
  if (pthread_getcpuclockid(pthread_self(), &clock) != 0) return 0;
  return static_cast<uint64_t>(~(clock >> 3)) & asker_mask;
}

// Another thread takes the question's place only if very many are asking at once.
Answer await_answer(Header& header, Topic topic) {
  Arena& shared = *arena.load();
  Question* place = nullptr;
  uint64_t asked = 0;
  for (uint32_t left = rounds_of_patience(); left != 0; --left) {
    if (place != nullptr) {
      const uint64_t answer = load(place->answer);
      if ((answer & ~answer_is_yes) == asked) return answer != asked ? Answer::yes : Answer::no;
    }
    if (!has_collector()) break;
    if (place != nullptr && (load(place->asked) == asked || left % 1'000'000 != 0)) continue;
    const uint64_t serial = ++shared.questions_asked;
    asked = (serial << 32U | topic | own_thread_id()) & ~answer_is_yes;
    place = &header.questions[serial % max_questions];
    __atomic_store_n(&place->asked, asked, __ATOMIC_SEQ_CST);
    hookline_lane_made();
  }
  return Answer::none;
}

}  // namespace

// Rounds and not time, because the thread may have no clock. `run` may have no traps to fall back
// on, so it is worth about a second. Any other collector gets a few milliseconds.
uint32_t rounds_of_patience() noexcept { return is_under_run() ? 400'000'000 : 4'000'000; }

Answer ask_collector(Header& header, Topic topic) noexcept {
  Arena& shared = *arena.load();
  const uint64_t signs_of_life = load(header.answer_rounds) + 1;
  if (!has_collector() || shared.silent_since == signs_of_life) return Answer::none;
  if (shared.questions_to_skip > 0) {
    --shared.questions_to_skip;
    return Answer::none;
  }
  const Answer answer = await_answer(header, topic);
  if (answer != Answer::none) return answer;
  shared.silent_since = signs_of_life;
  // A collector that is always just too late must not keep the program waiting for ever.
  if (!is_under_run()) shared.questions_to_skip = 64 << std::min(shared.late_answers++, 20U);
  return answer;
}

}  // namespace hookline::lane
