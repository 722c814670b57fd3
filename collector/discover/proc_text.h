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
};

// Only the private mappings of files, which are all that a probe can be put in.
std::vector<Mapping> parse_mappings(std::string_view text);

// The value of a `Name:<tab>value` line, or nothing.
std::string_view status_field(std::string_view status, std::string_view name);

std::optional<std::string> parse_container_id(std::string_view cgroups);

std::string_view without_deleted_mark(std::string_view path);

}  // namespace hookline
