// The account that a command runs as.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace hookline {

struct User {
  uid_t id = 0;
  gid_t group = 0;
  std::vector<gid_t> groups{};
  std::string name{};  // empty for a number with no account
  std::string home{};
};

// By name or number. Throws UsageError.
User find_user(const std::string& name);

// Who called sudo, if that is how the collector became root.
std::optional<User> sudo_caller();

}  // namespace hookline
