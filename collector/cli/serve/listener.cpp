#include "cli/serve/listener.h"

#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <cerrno>
#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace hookline {
namespace {

std::string spell(const ListenAddress& address) {
  return address.host.find(':') == std::string::npos
             ? fmt::format("{}:{}", address.host, address.port)
             : fmt::format("[{}]:{}", address.host, address.port);
}

Fd try_to_listen(const addrinfo& place) {
  Fd listener{socket(place.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  if (!listener) return {};
  const int yes = 1;
  const int no = 0;
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (place.ai_family == AF_INET6)
    setsockopt(listener.get(), IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
  if (bind(listener.get(), place.ai_addr, place.ai_addrlen) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0)
    return {};
  return listener;
}

const char* advice_for(int error_number) {
  switch (error_number) {
    case EADDRINUSE: return "stop what holds that port, or choose another with --listen";
    case EACCES:
      return "a port below 1024 needs CAP_NET_BIND_SERVICE; choose another with --listen";
    default: return "give --listen an address of this machine";
  }
}

}  // namespace

ListenAddress parse_listen_address(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = colon == std::string_view::npos ? "127.0.0.1" : text.substr(0, colon);
  const std::string_view port = text.substr(colon + 1);
  const bool has_brackets = host.size() > 2 && host.starts_with('[') && host.ends_with(']');
  if (has_brackets) host = host.substr(1, host.size() - 2);
  if (!parse_integer<std::uint16_t>(port) ||
      host.find_first_of(has_brackets ? "[]/ " : "[]/ :") != std::string_view::npos)
    throw UsageError{
        "'{}' is not an address to listen on; write it as 127.0.0.1:9464, [::1]:9464 or :9464",
        text};
  return {std::string{host}, std::string{port}};
}

Fd listen_on(const ListenAddress& address) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_NUMERICSERV;
  int error_number = 0;
  for (const std::string& host : address.host.empty() ? std::vector<std::string>{"::", "0.0.0.0"}
                                                      : std::vector{address.host}) {
    addrinfo* first = nullptr;
    if (const int failure = getaddrinfo(host.c_str(), address.port.c_str(), &hints, &first);
        failure != 0)
      throw Error{"cannot listen on {}: {}; {}", spell(address), gai_strerror(failure),
                  advice_for(0)};
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> places{first, freeaddrinfo};
    for (const addrinfo* place = first; place != nullptr && error_number != EADDRINUSE;
         place = place->ai_next) {
      if (Fd listener = try_to_listen(*place)) return listener;
      error_number = errno;
    }
  }
  throw Error{"cannot listen on {}: {}; {}", spell(address), reason(error_number),
              advice_for(error_number)};
}

ListenAddress numeric_address(const sockaddr& address) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(&address, address.sa_family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in),
              host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), port.data()};
}

std::string address_of(const Fd& listener) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  getsockname(listener.get(), address, &size);
  return spell(numeric_address(*address));
}

}  // namespace hookline
