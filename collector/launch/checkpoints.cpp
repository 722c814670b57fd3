#include "launch/checkpoints.h"

#include "kernel/rights.h"
#include "launch/checkpoint_protocol.h"

namespace hookline {
namespace {

void answer_checkpoint(const LocalCall& call, Target& target, Session& session) {
  if (call.message == HL_LOSING_CLOCK) target.lanes().close();
  if (call.message != HL_RESTARTING) target.look(Moment::held);
  const hl_answer answer{static_cast<__u32>(call.pid), target.is_traced(),
                         target.has_deferred_file()};
  const auto board = call.message == HL_EXECUTED
                         ? std::optional{session.programs().board_descriptor()}
                         : std::nullopt;
  if (!call.answer({reinterpret_cast<const char*>(&answer), sizeof answer}, board)) {
    target.on_gave_up();
  } else if (call.message != HL_LOADED && call.message != HL_LOSING_CLOCK) {
    target.on_fresh_start();
  }
}

}  // namespace

Checkpoints::Checkpoints() : socket_{std::to_string(own_seccomp_filters()), "--no-hold"} {}

void Checkpoints::serve(Session& session) {
  socket_.serve([&session](const ucred& peer) { return session.find_now(peer.pid) != nullptr; },
                [&session](const LocalCall& call) {
                  if (Target* target = session.find_now(call.pid))
                    answer_checkpoint(call, *target, session);
                });
}

}  // namespace hookline
