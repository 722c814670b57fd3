#include "launch/cache.h"

#include <fmt/format.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "base/output_file.h"

namespace hookline {
namespace {

// Folders that only their owner can create come first: a name in /tmp can be taken over by
// another user once a cleaner has removed it.
std::vector<std::string> candidate_folders() {
  if (const char* chosen = std::getenv("HOOKLINE_CACHE_DIR")) return {chosen};
  std::vector<std::string> folders;
  if (geteuid() == 0) {
    folders = {"/var/cache/hookline", "/run/hookline"};
  } else if (const char* home = std::getenv("HOME")) {
    folders = {fmt::format("{}/.cache/hookline", home)};
  }
  for (const char* shared : {"/tmp", "/dev/shm"})
    folders.push_back(fmt::format("{}/hookline-{}", shared, geteuid()));
  return folders;
}

bool is_usable(const std::string& folder) {
  constexpr mode_t folder_mode = 0755;
  // These paths go into lists that are split at colons, commas and spaces. The loader expands a $.
  if (!folder.starts_with('/') || folder.find_first_of(":,$ \t\n") != std::string::npos)
    return false;
  if (mkdir(folder.c_str(), folder_mode) == 0) chmod(folder.c_str(), folder_mode);
  struct stat status {};
  struct statvfs mount {};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 &&
         statvfs(folder.c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) == 0;
}

bool store(const std::string& path, std::string_view bytes) {
  constexpr mode_t usable_by_all = 0755;  // audit/passing.c asks whether it may execute a library
  if (!is_usable(path.substr(0, path.rfind('/')))) return false;
  if (read_file(path, bytes.size()) == bytes) return true;
  try {
    OutputFile file{path};
    file.set_mode(usable_by_all);
    file.write(bytes);
    return true;
  } catch (const Error&) {
    return false;  // read-only or full
  }
}

// Returns the first path that `fill` can fill.
std::string publish(std::string_view name, size_t hash,
                    const std::function<bool(const std::string&)>& fill) {
  const auto folders = candidate_folders();
  for (const std::string& folder : folders) {
    std::string path = fmt::format("{}/{:016x}-{}", folder, hash, name);
    if (is_usable(folder) && fill(path)) return path;
  }
  throw Error{
      "cannot keep {} in {}: set HOOKLINE_CACHE_DIR to a folder that only you can write, on a file "
      "system without noexec, whose path is absolute and has no space, colon, comma or $",
      name, fmt::join(folders, " or ")};
}

size_t hash_of_text(std::string_view text) { return std::hash<std::string_view>{}(text); }

}  // namespace

std::string publish_file(std::string_view name, std::string_view bytes) {
  return publish(name, hash_of_text(bytes),
                 [bytes](const std::string& path) { return store(path, bytes); });
}

std::string publish_folder(std::string_view name,
                           const std::map<std::string, std::string_view>& files) {
  std::string contents;
  for (const auto& [file, bytes] : files)
    contents += fmt::format("{} {}\n", file, hash_of_text(bytes));
  return publish(name, hash_of_text(contents), [&](const std::string& folder) {
    const auto has_file = [&folder](const auto& file) {
      return store(fmt::format("{}/{}", folder, file.first), file.second);
    };
    return is_usable(folder) && std::ranges::all_of(files, has_file);
  });
}

}  // namespace hookline
