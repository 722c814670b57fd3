#include "launch/user.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.h"
#include "base/text.h"

namespace hookline {
namespace {

User user_of(const passwd& account) {
  User user{account.pw_uid, account.pw_gid, {}, account.pw_name, account.pw_dir};
  int count = 0;
  while (getgrouplist(user.name.c_str(), user.group, user.groups.data(), &count) < 0) {
    user.groups.resize(static_cast<size_t>(count));
  }
  user.groups.resize(static_cast<size_t>(count));
  return user;
}

std::optional<unsigned> id_in(const char* text) {
  // To setresuid, the largest number means "leave it", which would leave the command as root.
  const auto id = text == nullptr ? std::nullopt : parse_integer<unsigned>(text);
  return id == static_cast<unsigned>(-1) ? std::nullopt : id;
}

User user_numbered(uid_t id) {
  const passwd* account = getpwuid(id);
  return account != nullptr ? user_of(*account) : User{id, id};
}

}  // namespace

User find_user(const std::string& name) {
  if (const passwd* account = getpwnam(name.c_str())) return user_of(*account);
  if (const auto id = id_in(name.c_str())) return user_numbered(*id);
  throw UsageError{"there is no user '{}'; give --user an account's name or number", name};
}

std::optional<User> sudo_caller() {
  const auto id = id_in(std::getenv("SUDO_UID"));
  if (geteuid() != 0 || !id || *id == 0) return std::nullopt;
  User user = user_numbered(*id);
  user.group = id_in(std::getenv("SUDO_GID")).value_or(user.group);
  return user;
}

}  // namespace hookline
