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

void answer_checkpoint(const LocalCall& call, Target& target, Session& session,
                       const std::set<const Switch*>& switches) {
  const auto switched = runtime_switched_by(call.message);
  for (const Switch* setting : switches) {
    if (setting->inside == switched) target.on_switch_turned_on(*setting);
  }
  if (call.message != HL_RESTARTING && !switched) target.look(Moment::held);
  const hl_answer answer{static_cast<__u32>(call.pid), target.is_traced(),
                         target.has_deferred_file()};
  const auto board = call.message == HL_EXECUTED
                         ? std::optional{session.programs().board_descriptor()}
                         : std::nullopt;
  if (!call.answer({reinterpret_cast<const char*>(&answer), sizeof answer}, board)) {
    target.on_gave_up();
  } else if (call.message == HL_EXECUTED || call.message == HL_IN_CHILD ||
             call.message == HL_RESTARTING) {
    target.on_fresh_start();
  }
}

}  // namespace

Checkpoints::Checkpoints(std::set<const Switch*> switches)
    : socket_{std::to_string(own_seccomp_filters()), "--no-hold"}, switches_{std::move(switches)} {}

void Checkpoints::serve(Session& session) {
  socket_.serve([&session](const ucred& peer) { return session.find_now(peer.pid) != nullptr; },
                [this, &session](const LocalCall& call) {
                  if (Target* target = session.find_now(call.pid))
                    answer_checkpoint(call, *target, session, switches_);
                });
}

}  // namespace hookline
