// The socket that `serve` listens on.
#pragma once

#include <sys/socket.h>

#include <string>
#include <string_view>

#include "base/file.h"

namespace hookline {

struct ListenAddress {
  std::string host;  // empty for every address
  std::string port;

  bool operator==(const ListenAddress&) const = default;
};

// HOST:PORT, [HOST]:PORT, :PORT for every address, or PORT on loopback. Throws UsageError.
ListenAddress parse_listen_address(std::string_view text);

// Throws Error.
Fd listen_on(const ListenAddress& address);

// Such as 127.0.0.1:9464, with the port that the kernel chose.
std::string address_of(const Fd& listener);

ListenAddress numeric_address(const sockaddr& address);

}  // namespace hookline
