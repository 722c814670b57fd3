#include "sources/eventpipe/diagnostics_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <sstream>

#include "base/rights.h"
#include "base/text.h"
#include "processes/proc.h"

namespace hookline {
namespace {

// Paths, by the link that /proc/PID/fd has for each socket.
using NamedSockets = std::map<std::string, std::string>;

NamedSockets read_diagnostics_sockets(const std::string& process, bool listening) {
  constexpr size_t max_sockets = 4096;
  constexpr std::string_view flags_of_listener = "00010000";
  NamedSockets sockets;
  std::ifstream table{fmt::format("/proc/{}/net/unix", process)};
  for (std::string line; std::getline(table, line) && sockets.size() < max_sockets;) {
    if (!line.ends_with("-socket") || !base_name(line).starts_with("dotnet-diagnostic-")) continue;
    std::istringstream fields{line};
    std::string other;
    std::string flags;
    std::string inode;
    std::string path;
    fields >> other >> other >> other >> flags >> other >> other >> inode;
    if (std::getline(fields.ignore(), path) && (flags == flags_of_listener) == listening)
      sockets[fmt::format("socket:[{}]", inode)] = path;
  }
  return sockets;
}

// Calls `is_it` with each descriptor that the process has of those sockets, until it returns true.
template <typename Test>
bool find_among_descriptors(int thread, NamedSockets sockets, Test is_it) {
  if (sockets.empty()) return false;
  const std::string folder = fmt::format("/proc/{}/fd", thread);
  for (const int descriptor : numbered_entries(folder)) {
    const auto socket =
        sockets.extract(read_link(fmt::format("{}/{}", folder, descriptor)).value_or(""));
    if (socket && is_it(descriptor, socket.mapped())) return true;
  }
  return false;
}

std::string advice_for(int error_number, std::initializer_list<Capability> needed) {
  if (error_number != EACCES && error_number != EPERM) return "";
  const std::string missing = missing_capabilities(needed);
  return missing.empty() ? "; a seccomp filter or a security module may forbid it"
                         : fmt::format("; use sudo, or grant {}", missing);
}

template <typename Getter>
std::string address_of(const Fd& socket, Getter get) {
  sockaddr_un address{};
  socklen_t size = sizeof address;
  if (get(socket.get(), reinterpret_cast<sockaddr*>(&address), &size) != 0) return "";
  return {reinterpret_cast<const char*>(&address), std::min<size_t>(size, sizeof address)};
}

void set_limits(const Fd& sender) {
  // Room for a burst, or for a short stall of the collector. Without CAP_NET_ADMIN the kernel
  // grants at most net.core.wmem_max.
  constexpr int buffer_bytes = 4 << 20;
  constexpr timeval longest_wait{0, 300'000};
  if (setsockopt(sender.get(), SOL_SOCKET, SO_SNDBUFFORCE, &buffer_bytes, sizeof buffer_bytes) != 0)
    setsockopt(sender.get(), SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes);
  if (setsockopt(sender.get(), SOL_SOCKET, SO_SNDTIMEO, &longest_wait, sizeof longest_wait) != 0)
    throw NoTimeLimit{"setsockopt: {}", reason(errno)};
}

}  // namespace

std::optional<std::string> find_diagnostics_socket(int thread) {
  std::optional<std::string> found;
  find_among_descriptors(thread, read_diagnostics_sockets(std::to_string(thread), true),
                         [&found](int /*descriptor*/, const std::string& path) {
                           found = path;
                           return true;
                         });
  return found;
}

Fd connect_inside(int pid, int thread, const std::string& path) {
  const Fd file = open_inside(thread, path);
  if (!file) {
    const int error_number = errno;
    throw Error{
        "its socket {} cannot be opened: {}{}", path, reason(error_number),
        error_number == ENOENT
            ? "; something has deleted it, and only a restart makes another"
            : advice_for(error_number, {Capability::sys_ptrace, Capability::dac_read_search})};
  }
  Fd connection{socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  file.path().copy(address.sun_path, sizeof address.sun_path - 1);
  // The kernel makes up a name for our end, by which limit_sending knows the other.
  if (!connection || bind(connection.get(), generic, sizeof address.sun_family) != 0 ||
      connect(connection.get(), generic, sizeof address) != 0) {
    const int error_number = errno;
    if (error_number == EAGAIN) return {};
    throw Error{"hookline cannot connect to its socket {}: {}{}", path, reason(error_number),
                advice_for(error_number, {Capability::dac_override})};
  }
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid != pid)
    throw Error{"the socket at {} is another process's; restart this one", path};
  return connection;
}

// The kernel lists the accepted end in the network namespace of the one who called.
bool limit_sending(const Fd& connection, int pid, int thread, const std::string& path) {
  NamedSockets accepted = read_diagnostics_sockets("self", false);
  std::erase_if(accepted, [&path](const auto& socket) { return socket.second != path; });
  return find_among_descriptors(thread, accepted, [&](int descriptor, const std::string& /*path*/) {
    const Fd process{syscall(SYS_pidfd_open, pid, 0)};
    const Fd other_end{process ? syscall(SYS_pidfd_getfd, process.get(), descriptor, 0) : -1};
    if (!other_end) {
      const int error_number = errno;
      if (error_number == EBADF || error_number == ESRCH) return false;
      throw NoTimeLimit{"pidfd_getfd: {}{}", reason(error_number),
                        advice_for(error_number, {Capability::sys_ptrace})};
    }
    if (address_of(other_end, getpeername) != address_of(connection, getsockname)) return false;
    set_limits(other_end);
    return true;
  });
}

}  // namespace hookline
