#include "discover/proc_text.h"

#include <algorithm>

#include "base/text.h"

namespace hookline {
namespace {

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

std::optional<Mapping> parse_mapping(std::string_view line) {
  const auto start = parse_integer<std::uint64_t>(take_until(line, '-'), 16);
  const auto end = parse_integer<std::uint64_t>(take_until(line, ' '), 16);
  const std::string_view rights = take_until(line, ' ');
  const auto offset = parse_integer<std::uint64_t>(take_until(line, ' '), 16);
  const std::string_view device = take_until(line, ' ');
  const auto inode = parse_integer<std::uint64_t>(take_until(line, ' '));
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  if (!start || !end || !offset || !inode || rights.size() != 4 || rights[3] != 'p' ||
      !line.starts_with('/')) {
    return std::nullopt;
  }
  return Mapping{*start,
                 *end,
                 *offset,
                 rights[1] == 'w',
                 rights[2] == 'x',
                 {std::string{device}, *inode},
                 std::string{without_deleted_mark(line)}};
}

}  // namespace

std::vector<Mapping> parse_mappings(std::string_view text) {
  std::vector<Mapping> mappings;
  for (const std::string_view line : split(text, '\n')) {
    if (auto mapping = parse_mapping(line)) mappings.push_back(std::move(*mapping));
  }
  return mappings;
}

std::string_view status_field(std::string_view status, std::string_view name) {
  for (std::string_view line : split(status, '\n')) {
    if (consume(line, name) && consume(line, ":")) return trim(line);
  }
  return {};
}

std::optional<std::string> parse_container_id(std::string_view cgroups) {
  constexpr size_t id_length = 64;
  for (const std::string_view line : split(cgroups, '\n')) {
    const auto folders = split(line, '/');
    for (auto folder = folders.rbegin(); folder != folders.rend(); ++folder) {
      std::string_view id = folder->substr(folder->find_last_of("-:") + 1);
      if (id.ends_with(".scope")) id = id.substr(0, id.rfind('.'));
      if (id.size() == id_length &&
          id.find_first_not_of("0123456789abcdef") == std::string_view::npos) {
        return std::string{id};
      }
    }
  }
  return std::nullopt;
}

std::string_view without_deleted_mark(std::string_view path) {
  constexpr std::string_view mark = " (deleted)";
  if (path.ends_with(mark)) path.remove_suffix(mark.size());
  return path;
}

}  // namespace hookline
