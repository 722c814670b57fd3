#include "processes/proc_text.h"

#include <algorithm>

#include "base/text.h"

namespace hookline {
namespace {

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

std::optional<Mapping> parse_mapping(std::string_view line, Sharing sharing, Backing backing) {
  const auto start = parse_integer<std::uint64_t>(take_until(line, '-'), 16);
  const auto end = parse_integer<std::uint64_t>(take_until(line, ' '), 16);
  const std::string_view rights = take_until(line, ' ');
  const auto offset = parse_integer<std::uint64_t>(take_until(line, ' '), 16);
  const std::string_view device = take_until(line, ' ');
  const auto inode = parse_integer<std::uint64_t>(take_until(line, ' '));
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  if (!start || !end || !offset || !inode || rights.size() != 4 ||
      rights[3] != static_cast<char>(sharing) ||
      (backing == Backing::file && !line.starts_with('/'))) {
    return std::nullopt;
  }
  return Mapping{*start,
                 *end,
                 *offset,
                 rights[1] == 'w',
                 rights[2] == 'x',
                 {std::string{device}, *inode},
                 std::string{without_deleted_mark(line)},
                 without_deleted_mark(line) != line};
}

// ID, or docker-ID.scope and its kin, or SLICE:cri-containerd:ID.
std::optional<std::string> container_id_in(std::string_view folder) {
  constexpr size_t id_length = 64;
  // The monitor of a Podman or CRI-O container is outside it.
  if (folder.find("conmon-") != std::string_view::npos) return std::nullopt;
  std::string_view id = folder.substr(folder.find_last_of("-:") + 1);
  if (id.ends_with(".scope")) id = id.substr(0, id.rfind('.'));
  if (id.size() != id_length || id.find_first_not_of("0123456789abcdef") != std::string_view::npos)
    return std::nullopt;
  return std::string{id};
}

// podUID, or kubepods-burstable-podUID.slice with underscores. A static pod's has no dashes.
std::optional<std::string> pod_uid_in(std::string_view folder) {
  constexpr size_t digits = 32;
  if (const size_t mark = folder.rfind("-pod"); mark != std::string_view::npos)
    folder.remove_prefix(mark + 1);
  if (!consume(folder, "pod")) return std::nullopt;
  std::string uid{take_until(folder, '.')};
  std::ranges::replace(uid, '_', '-');
  if (uid.find_first_not_of("0123456789abcdef-") != std::string::npos ||
      (uid.size() != digits && uid.size() != digits + 4))
    return std::nullopt;
  return uid;
}

}  // namespace

std::vector<Mapping> parse_mappings(std::string_view text, Sharing sharing, Backing backing) {
  std::vector<Mapping> mappings;
  for (const std::string_view line : split(text, '\n')) {
    if (auto mapping = parse_mapping(line, sharing, backing))
      mappings.push_back(std::move(*mapping));
  }
  return mappings;
}

std::uint64_t parse_start_ticks(std::string_view stat) {
  // The name is field 2 and may hold anything. The start is field 22.
  constexpr size_t place_after_name = 19;
  const auto fields = split(stat.substr(stat.rfind(')') + 1), ' ');
  return fields.size() > place_after_name
             ? parse_integer<std::uint64_t>(fields[place_after_name]).value_or(0)
             : 0;
}

Container parse_container(std::string_view cgroups) {
  for (const std::string_view line : split(cgroups, '\n')) {
    Container container;
    for (const std::string_view folder : split(line, '/')) {
      if (auto uid = pod_uid_in(folder)) container = {std::nullopt, std::move(uid)};
      if (auto id = container_id_in(folder)) container.id = std::move(id);
    }
    if (container.id) return container;
  }
  return {};
}

std::optional<unsigned> find_hierarchy(std::string_view device, std::string_view mountinfo,
                                       std::string_view cgroups) {
  for (const std::string_view mount : split(mountinfo, '\n')) {
    const auto fields = split(mount, ' ');
    if (fields.size() < 3 || fields[2] != device) continue;
    const auto options = split(fields.back(), ',');
    for (std::string_view line : split(cgroups, '\n')) {
      const auto number = parse_integer<unsigned>(take_until(line, ':'));
      std::string_view controllers = take_until(line, ':');
      if (std::ranges::count(options, take_until(controllers, ',')) != 0) return number;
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
