// Parsers for the text in /proc.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hookline {

// A file as /proc/PID/maps names it. Under an overlay, stat may give another device.
struct MappedFileId {
  std::string device;
  std::uint64_t inode = 0;

  auto operator<=>(const MappedFileId&) const = default;
};

struct Mapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t offset = 0;
  bool writable = false;
  bool executable = false;
  MappedFileId file;
  std::string path;
  bool is_deleted = false;
};

// A probe can be put only in a private mapping.
enum class Sharing : char { unshared = 'p', shared = 's' };

enum class Backing { file, any };

std::vector<Mapping> parse_mappings(std::string_view text, Sharing sharing = Sharing::unshared,
                                    Backing backing = Backing::file);

// From /proc/PID/stat: when the process started, in clock ticks since boot, or else 0.
std::uint64_t parse_start_ticks(std::string_view stat);

struct Container {
  std::optional<std::string> id;
  std::optional<std::string> pod_uid;

  bool operator==(const Container&) const = default;
};

// From /proc/PID/cgroup. Where containers nest, it is the innermost.
Container parse_container(std::string_view cgroups);

// The number that /proc/PID/cgroup gives the version 1 hierarchy on that device ("0:31").
std::optional<unsigned> find_hierarchy(std::string_view device, std::string_view mountinfo,
                                       std::string_view cgroups);

std::string_view without_deleted_mark(std::string_view path);

}  // namespace hookline
