// The two functions that hooks call.
#include "lane.h"

#include "../modules.h"
#include "calls.h"
#include "events.h"
#include "launcher.h"
#include "loader.h"

namespace hookline::lane {
namespace {

// A hook's key is unique even when a library comes back to its old address. It is odd for a method.
constinit std::atomic<uint64_t> keys_made{0};

constinit std::atomic<uint64_t> events_refused{0};
constinit std::atomic<bool> is_asking{false};

uint64_t key_of(uint64_t& key, const hookline_record& record) {
  if (load(key) == 0) {
    uint64_t none = 0;
    const uint64_t fresh = (++keys_made * 0x9e3779b97f4a7c15 << 1U) | (is_method(record) ? 1 : 0);
    __atomic_compare_exchange_n(&key, &none, fresh, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  }
  return load(key);
}

// An offer has two halves, and the collector looks at the thread's filters between them. A thread
// asks only while there is neither, so it cannot have entered a sandbox since that look, even if
// this is the late answer to an earlier request. The wait is in rounds and not time, because strict
// seccomp takes the clock away.
bool awaits_halves_of_offer(uint16_t halves) {
  constexpr unsigned rounds_of_a_few_ms = 8'000'000;
  for (unsigned round = 0; round < rounds_of_a_few_ms; ++round) {
    if (__atomic_load_n(&hookline_lane_semaphores[offer], __ATOMIC_RELAXED) >= halves) return true;
  }
  return false;
}

bool is_offered_lane() {
  hookline_lane_wanted();
  return awaits_halves_of_offer(1) && awaits_halves_of_offer(2);
}

bool open_from_hook() {
  forget_threads_of_parent();
  const KernelVisit visit;
  const LoaderLock lock;
  return !lock.is_busy() && open_file(Caller::hook) >= 0;
}

// A process that is refused may go on for ever, so it asks ever more rarely.
void ask_for_lane() {
  constexpr uint64_t first = 256;
  constexpr uint64_t rarest_request = 65'536;
  const uint64_t refused = ++events_refused;
  const bool is_due = refused < rarest_request ? refused >= first && std::has_single_bit(refused)
                                               : refused % rarest_request == 0;
  if (!is_due || has_failed_to_open() || is_raised(offer) || is_asking.exchange(true)) return;
  if (is_offered_lane() && open_from_hook()) {
    events_refused = 0;  // for a child
    hookline_lane_made();
  }
  is_asking = false;
}

// The kernel lowers its semaphores for a collector that has died, but a lease is up to us.
bool is_still_wanted(const hookline_record& record) {
  hookline_gate& gate = *impl::follow<hookline_gate>(record.gate);
  if (any_lease(turns_hooks_on)) return true;
  impl::set_gate_bit(gate, HOOKLINE_GATE_LEASED, false);
  return load(gate.lane) != 0;
}

__attribute__((noinline)) Thread* find_thread(const hookline_record& record, uint64_t& verdict) {
  Header* header = open_header();
  const State state =
      header != nullptr ? __atomic_load_n(&header->state, __ATOMIC_ACQUIRE) : unread;
  if (state != counting) {
    if (is_still_wanted(record) && header == nullptr) ask_for_lane();
    return nullptr;
  }
  Thread* thread = claim_thread(*header);
  if (thread == nullptr && !leave_to_twin(*header, record))
    verdict = token_is_dropped | HOOKLINE_TOKEN_IN_LANE;
  return thread;
}

__attribute__((noinline)) uint64_t take_any(uint64_t* key, const uint64_t* words,
                                            const hookline_record* record) noexcept {
  Thread* thread = this_thread;
  if (!is_own_and_idle(*thread)) [[unlikely]] {
    uint64_t verdict = 0;
    if ((thread = find_thread(*record, verdict)) == nullptr) return verdict;
  }
  if (leases[0] != nullptr && !is_still_wanted(*record)) return 0;
  const Update update{*thread};
  const uint64_t own_key = key_of(*key, *record);
  return own_key % 2 != 0 ? begin_any_call(*thread, own_key, words, *record)
                          : count_event(*thread, own_key, words, *record);
}

uint64_t take(uint64_t* key, const uint64_t* words, const hookline_record* record) noexcept {
  Thread& thread = *this_thread;
  const uint64_t own_key = load(*key);
  if (own_key % 2 != 0 && is_own_and_idle(thread)) [[likely]] {
    const Update update{thread};
    if (const uint64_t token = begin_plain_call(thread, own_key, words[0]); token != 0) [[likely]]
      return token;
  }
  return take_any(key, words, record);
}

__attribute__((noinline)) void end_any(uint64_t token, const uint64_t* words) noexcept {
  if ((token & token_is_dropped) != 0) return;
  Thread& thread = *this_thread;
  if (!is_own_and_idle(thread)) {
    if (Header* header = open_header()) add_shared(header->ends_without_begin);
    return;
  }
  const Update update{thread};
  token &= ~token_audience;
  (token & token_is_call) != 0 ? end_any_call(thread, token | HOOKLINE_TOKEN_IN_LANE)
                               : end_span(thread, token, words);
}

void end(uint64_t token, const uint64_t* words) noexcept {
  Thread& thread = *this_thread;
  if (is_own_and_idle(thread)) [[likely]] {
    const Update update{thread};
    if (end_plain_call(thread, (token & ~token_audience) | HOOKLINE_TOKEN_IN_LANE)) [[likely]]
      return;
  }
  end_any(token, words);
}

constexpr hookline_lane functions{take, end};

}  // namespace

void connect(const hookline_module& module) noexcept {
  impl::for_each_record(module, [](const hookline_record& record) {
    const std::string_view schema = impl::schema_of(record);
    // Without the flag the record has no offset at its end, and the write would go astray.
    if ((schema[0] & HOOKLINE_HOOK_HAS_LANE) == 0) return true;
    const auto* after = reinterpret_cast<const int32_t*>(schema.data() + schema.size());
    *impl::follow<const hookline_lane*>(after[-1]) = &functions;
    return false;
  });
  prepare_for_threads();
  meet_loader();
  watch_new_module(module);
  meet_launchers(module);
}

}  // namespace hookline::lane
