#include "launch/checkpoints.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <random>

#include "base/error.h"
#include "kernel/rights.h"
#include "launch/checkpoint_protocol.h"

namespace hookline {
namespace {

constexpr size_t max_callers = 512;

bool send_answer(const Fd& connection, hl_answer answer, std::optional<int> descriptor) {
  iovec body{&answer, sizeof answer};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{};
  message.msg_iov = &body;
  message.msg_iovlen = 1;
  if (descriptor) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &*descriptor, sizeof(int));
  }
  return sendmsg(connection.get(), &message, MSG_NOSIGNAL) == sizeof answer;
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

  if (message != HL_RESTARTING) target->look(Moment::held);
  const hl_answer answer{static_cast<__u32>(caller.pid), target->is_traced(),
                         target->has_deferred_file()};
  const auto board =
      message == HL_EXECUTED ? std::optional{session.programs().board_descriptor()} : std::nullopt;
  if (!send_answer(caller.connection, answer, board)) {
    target->on_gave_up();
  } else if (message != HL_LOADED) {
    target->on_fresh_start();
  }
  return true;
}

}  // namespace hookline
