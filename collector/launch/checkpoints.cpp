#include "launch/checkpoints.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstddef>
#include <random>

#include "base/error.h"
#include "base/text.h"
#include "launch/checkpoint_protocol.h"

namespace hookline {
namespace {

constexpr size_t max_callers = 512;

int own_seccomp_filters() {
  const std::string status = read_start("/proc/self/status", size_t{1} << 20U).value_or("");
  return parse_integer<int>(status_field(status, "Seccomp_filters")).value_or(0);
}

}  // namespace

Checkpoints::Checkpoints()
    : listener_{socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)} {
  std::random_device entropy;
  name_ = fmt::format("{}.hookline.{:08x}{:08x}", own_seccomp_filters(), entropy(), entropy());
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  name_.copy(&address.sun_path[1], name_.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name_.size());
  if (!listener_ || bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    throw Error{"cannot open a Unix socket: {}; --no-hold runs without one", reason(errno)};
  }
}

std::vector<int> Checkpoints::descriptors() const {
  std::vector<int> all{listener_.get()};
  for (const Caller& caller : callers_) all.push_back(caller.connection.get());
  return all;
}

void Checkpoints::serve(Session& session) {
  for (size_t accepted = 0; accepted < max_callers; ++accepted) {
    Fd connection{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)};
    if (!connection) break;
    ucred peer{};
    socklen_t size = sizeof peer;
    getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
    // Anybody can reach an abstract socket, so only the command's own processes are heard.
    session.apply_changes();
    if (session.find(peer.pid) != nullptr) callers_.push_back({std::move(connection), peer.pid});
  }
  std::erase_if(callers_, [&session](const Caller& caller) { return answer(caller, session); });
  if (callers_.size() > max_callers) callers_.erase(callers_.begin(), callers_.end() - max_callers);
}

// Returns false while the caller has not spoken yet.
bool Checkpoints::answer(const Caller& caller, Session& session) {
  unsigned char message = 0;
  const ssize_t size = recv(caller.connection.get(), &message, 1, 0);
  if (size < 0 && errno == EAGAIN) return false;
  session.apply_changes();
  Target* target = session.find(caller.pid);
  if (size != 1 || target == nullptr) return true;

  target->look(Moment::held);
  const auto bits = static_cast<unsigned char>((target->is_traced() ? HL_TRACED : 0) |
                                               (target->has_deferred_file() ? HL_ASK_AGAIN : 0));
  if (send(caller.connection.get(), &bits, 1, MSG_NOSIGNAL) != 1) {
    target->on_gave_up();
  } else if (message == HL_FRESH_START) {
    target->on_fresh_start();
  }
  return true;
}

}  // namespace hookline
