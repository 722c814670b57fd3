#include "session/checkpoints.h"

#include "base/rights.h"
#include "launch/audit/checkpoint_protocol.h"

namespace hookline {
namespace {

// The `inside` of the switches that the message tells of, if it tells of any.
std::optional<std::string_view> runtime_switched_by(unsigned char message) {
  switch (message) {
    case HL_SWITCHED_HOTSPOT: return "hotspot";
    case HL_SWITCHED_RUBY: return "ruby";
    case HL_SWITCHED_PHP: return "php";
    default: return std::nullopt;
  }
}

}  // namespace

Checkpoints::Checkpoints(Session& session)
    : session_{session}, socket_{std::to_string(own_seccomp_filters()), "--no-hold"} {}

void Checkpoints::serve() {
  Tracker& tracker = session_.tracker();
  socket_.serve([&tracker](const ucred& peer) { return tracker.find_now(peer.pid) != nullptr; },
                [&](const LocalCall& call) {
                  if (Process* process = tracker.find_now(call.pid)) answer(call, *process);
                });
}

void Checkpoints::answer(const LocalCall& call, Process& process) {
  // Neither the command line nor the environment shows a switch that was turned on from inside.
  const auto switched = runtime_switched_by(call.message);
  if (switched) session_.tracker().identify(process);
  for (const auto& [setting, description] : session_.settings().switches_set) {
    if (setting->inside == switched) process.add_switch(*setting);
  }
  if (call.message != HL_RESTARTING && !switched) session_.tracker().scan(process, Moment::held);

  const hl_answer answer{static_cast<__u32>(call.pid), process.probes() != Probes::none,
                         process.has_deferred_file()};
  const auto board = call.message == HL_EXECUTED
                         ? std::optional{session_.programs()->board_descriptor()}
                         : std::nullopt;
  if (!call.answer({reinterpret_cast<const char*>(&answer), sizeof answer}, board)) {
    process.coverage().on_gave_up();
  } else if (call.message == HL_EXECUTED || call.message == HL_IN_CHILD ||
             call.message == HL_RESTARTING) {
    process.coverage().on_fresh_start();
  }
}

}  // namespace hookline
