#include "launch/local_socket.h"

#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <random>

#include "base/error.h"

namespace hookline {
namespace {

constexpr size_t max_calls = 512;

// With room for exactly one descriptor.
struct Envelope {
  Envelope(void* bytes, size_t size) : body{bytes, size} {
    message.msg_iov = &body;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = CMSG_LEN(sizeof(int));
  }
  cmsghdr& head() { return *reinterpret_cast<cmsghdr*>(control.data()); }

  iovec body;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{};
};

ssize_t receive(LocalCall& call) {
  Envelope envelope{&call.message, 1};
  const ssize_t size = recvmsg(call.connection.get(), &envelope.message, MSG_CMSG_CLOEXEC);
  int descriptor = -1;
  if (size >= 0 && envelope.head().cmsg_type == SCM_RIGHTS)
    std::memcpy(&descriptor, CMSG_DATA(&envelope.head()), sizeof descriptor);
  call.file = Fd{descriptor};
  return size;
}

}  // namespace

bool LocalCall::answer(std::string_view bytes, std::optional<int> descriptor) const {
  Envelope envelope{const_cast<char*>(bytes.data()), bytes.size()};
  envelope.head() = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  if (descriptor) std::memcpy(CMSG_DATA(&envelope.head()), &*descriptor, sizeof(int));
  if (!descriptor) envelope.message.msg_controllen = 0;
  return sendmsg(connection.get(), &envelope.message, MSG_NOSIGNAL) == std::ssize(bytes);
}

LocalSocket::LocalSocket(std::string_view prefix, std::string_view flag)
    : listener_{socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)} {
  std::random_device entropy;
  name_ = fmt::format("{}.hookline.{:08x}{:08x}", prefix, entropy(), entropy());
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  name_.copy(&address.sun_path[1], name_.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name_.size());
  if (!listener_ || bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    throw Error{"cannot open a Unix socket: {}; {} runs without it", reason(errno), flag};
  }
}

std::vector<int> LocalSocket::descriptors() const {
  std::vector<int> all{listener_.get()};
  for (const LocalCall& call : calls_) all.push_back(call.connection.get());
  return all;
}

void LocalSocket::serve(const std::function<bool(const ucred&)>& is_ours,
                        const std::function<void(const LocalCall&)>& hear) {
  for (size_t accepted = 0; accepted < max_calls; ++accepted) {
    Fd connection{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)};
    if (!connection) break;
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && is_ours(peer))
      calls_.push_back({std::move(connection), peer.pid});
  }
  std::erase_if(calls_, [&hear](LocalCall& call) {
    const ssize_t size = receive(call);
    if (size == 1) hear(call);
    return size >= 0 || errno != EAGAIN;
  });
  if (calls_.size() > max_calls) calls_.erase(calls_.begin(), calls_.end() - max_calls);
}

}  // namespace hookline
