// What the registry knows of the standard events: their phases, who wants them, and the log.
#include <hookline/meta.h>

#include <algorithm>
#include <bit>

#include "registry.h"

namespace hookline::impl {
namespace {

constexpr unsigned live = 1U << HOOKLINE_PHASE_LIVE;
constexpr unsigned from_start = live | 1U << HOOKLINE_PHASE_START;
constexpr unsigned from_primordial = from_start | 1U << HOOKLINE_PHASE_PRIMORDIAL;

struct VmEvent {
  std::string_view path;
  unsigned phases = live;
  bool is_in_code = false;
};

// A row's number is its interest bit.
constexpr auto vm_events = std::to_array<VmEvent>({
    {"vm::class_file_load", from_primordial},
    {"vm::start", from_primordial},
    {"vm::native_method_bind", from_primordial},
    {"vm::dynamic_code_generated", from_primordial},
    {"vm::init", from_start},
    {"vm::thread::begin", from_start},
    {"vm::class_load", from_start},
    {"vm::class_prepare", from_start},
    {"vm::method::begin", live, true},
    {"vm::method::end", live, true},
    {"vm::field_access", live, true},
    {"vm::field_modification", live, true},
    {"vm::breakpoint", live, true},
    {"vm::single_step", live, true},
    {"vm::frame_pop", live, true},
    {"vm::exception_catch", live, true},
    {"vm::death"},
    {"vm::thread::end"},
    {"vm::exception"},
    {"vm::compiled_method_load"},
    {"vm::compiled_method_unload"},
    {"vm::data_dump_request"},
    {"vm::monitor_wait::begin"},
    {"vm::monitor_wait::end"},
    {"vm::monitor_contended::begin"},
    {"vm::monitor_contended::end"},
    {"vm::resource_exhausted"},
    {"vm::gc::begin"},
    {"vm::gc::end"},
    {"vm::object_free"},
    {"vm::object_alloc"},
    {"vm::gc_pause::begin"},
    {"vm::gc_pause::end"},
    {"vm::class_unload"},
    {"vm::switch_stack", from_start},
});

constexpr uint64_t code_events = [] {
  uint64_t bits = 0;
  for (size_t index = 0; index < vm_events.size(); ++index)
    bits |= uint64_t{vm_events.at(index).is_in_code} << index;
  return bits;
}();

constinit std::atomic<bool> announced_code_interest{false};

// An entry is a channel's address, with the outcome in its two low bits.
constinit std::array<std::atomic<uintptr_t>, HOOKLINE_LOG_CAPACITY> log_entries{};
constinit std::atomic<uint64_t> log_written{0};
constinit std::atomic<uint64_t> log_read{0};
constexpr uintptr_t outcome_bits = 3;

std::atomic<uintptr_t>& log_entry(uint64_t number) {
  return log_entries[static_cast<size_t>(number % log_entries.size())];
}

}  // namespace

void describe_vm_event(Hook& hook) {
  for (Channel& channel : hook.parts) {
    const auto* event = std::ranges::find(vm_events, channel.path, &VmEvent::path);
    if (event == vm_events.end()) continue;
    channel.phases = event->phases;
    channel.interest_bit = uint64_t{1} << (event - vm_events.begin());
  }
}

void update_interest() noexcept {
  uint64_t bits = 0;
  const auto& hooks = registry().hooks;
  for (auto entry = hooks.lower_bound("vm::");
       entry != hooks.end() && entry->first.starts_with("vm::"); ++entry) {
    if (entry->second->state != Hook::enabled) continue;
    for (const Channel& channel : entry->second->parts) {
      const auto& calls = channel.snapshot.load()->calls;
      if (std::ranges::any_of(calls,
                              [](const auto& call) { return call.listener->attached.load(); }))
        bits |= channel.interest_bit;
    }
  }
  switches.interest = bits;
}

// Looks again after each round, so that the last word of racing threads is the true one.
void announce_interest() noexcept {
  for (bool wanted = wants_code_events(); announced_code_interest.exchange(wanted) != wanted;
       wanted = wants_code_events()) {
    HOOKLINE_FIRE(meta::code_interest_changed, wanted);
  }
}

uint64_t interest() { return switches.interest.load(std::memory_order_acquire); }

uint64_t interest_bit(const hookline_hook* hook) {
  return hook != nullptr ? hook->interest_bit : 0;
}

bool wants_code_events() { return (interest() & code_events) != 0; }

hookline_error set_phase(hookline_phase phase) {
  Registry& state = registry();
  const std::scoped_lock lock{state.mutex};
  const auto number = std::bit_cast<unsigned>(phase);
  if (number > HOOKLINE_PHASE_DEAD || (state.phase_was_set && phase < switches.phase))
    return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  state.phase_was_set = true;
  switches.phase = phase;
  rewire_all();
  return HOOKLINE_OK;
}

hookline_phase get_phase() { return switches.phase; }

hookline_error set_delivery_log(bool on) {
  find_modules();
  const std::scoped_lock lock{registry().mutex};
  if (on && registry().shut_down) return HOOKLINE_ERROR_DISABLED;
  switches.logging = on;
  rewire_all();
  return HOOKLINE_OK;
}

void log_delivery(const Channel& channel, hookline_outcome outcome) noexcept {
  if (!switches.logging.load(std::memory_order_relaxed)) return;
  log_entry(log_written++) =
      reinterpret_cast<uintptr_t>(&channel) | static_cast<uintptr_t>(outcome);
}

uint64_t read_delivery_log(hookline_log_reader* reader, void* data) {
  const uint64_t end = log_written;
  uint64_t start = log_read;
  while (start < end && !log_read.compare_exchange_weak(start, end)) {
  }
  uint64_t lost =
      start < end ? end - start - std::min<uint64_t>(end - start, log_entries.size()) : 0;
  for (uint64_t at = start + lost; at < end; ++at) {
    const uintptr_t entry = log_entry(at).exchange(0);
    if (entry == 0) {
      ++lost;  // its thread has not written it yet
    } else if (reader != nullptr) {
      reader(reinterpret_cast<const Channel*>(entry & ~outcome_bits),
             static_cast<hookline_outcome>(entry & outcome_bits), data);
    }
  }
  return lost;
}

}  // namespace hookline::impl
