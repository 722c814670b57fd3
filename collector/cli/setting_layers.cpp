#include "cli/setting_layers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <filesystem>

#include "adapters/toml_table.h"
#include "base/file.h"
#include "base/text.h"

namespace hookline {
namespace {

constexpr size_t max_file_bytes = size_t{256} << 10U;
constexpr std::string_view variable_prefix = "HOOKLINE_";

std::string key_of(std::string name) {
  std::ranges::replace(name, '-', '_');
  return name;
}

std::string variable_of(const std::string& name) {
  std::string variable = std::string{variable_prefix} + key_of(name);
  for (char& letter : variable) letter = static_cast<char>(std::toupper(letter));
  return variable;
}

bool is_scope(const std::string& name) {
  return name == "pid" || name == "children" || name == "cgroup" || name == "exe";
}

// Moves the settings of one layer that nothing above it has given.
void take_layer(std::vector<Setting> layer, std::vector<KnownSetting>& known,
                std::vector<Setting>& taken) {
  const bool has_scope = std::ranges::any_of(known, [](const KnownSetting& setting) {
    return setting.is_given && is_scope(setting.name);
  });
  for (Setting& setting : layer) {
    if (has_scope && is_scope(setting.name)) continue;
    if (!std::exchange(std::ranges::find(known, setting.name, &KnownSetting::name)->is_given, true))
      taken.push_back(std::move(setting));
  }
}

std::vector<Setting> from_variables(const std::vector<KnownSetting>& known,
                                    const std::map<std::string, std::string>& environment) {
  std::vector<std::string> variables;
  variables.reserve(known.size());
  for (const KnownSetting& setting : known) variables.push_back(variable_of(setting.name));
  std::vector<Setting> layer;
  for (const auto& [variable, value] : environment) {
    if (!variable.starts_with(variable_prefix) || trim(value).empty()) continue;
    const auto match = std::ranges::find(variables, variable);
    if (match == variables.end()) {
      // Others have such names too: Kubernetes makes HOOKLINE_PORT for a service called hookline.
      if (const auto meant = nearest_word(variable, variables))
        throw UsageError{"{} is not a setting; did you mean {}?", variable, *meant};
      continue;
    }
    const KnownSetting& setting = known[static_cast<size_t>(match - variables.begin())];
    Setting& found = layer.emplace_back(Setting{setting.name, {}, variable});
    for (const std::string_view item :
         setting.is_list ? split(value, ',') : std::vector<std::string_view>{value})
      found.values.emplace_back(trim(item));
  }
  return layer;
}

std::vector<Setting> from_table(const std::vector<KnownSetting>& known, const TomlTable& table,
                                const std::string& path) {
  std::vector<std::string> keys;
  for (const KnownSetting& setting : known) {
    if (setting.name != "config") keys.push_back(key_of(setting.name));
  }
  if (table.integer("version").value_or(1) != 1)
    table.fail("version", "this hookline reads version 1");
  std::vector<Setting> layer;
  for (const std::string& key : table.keys()) {
    if (key == "version") continue;
    if (std::ranges::count(keys, key_of(key)) == 0) {
      const auto meant = nearest_word(key, keys);
      table.fail(key, meant ? fmt::format("unknown key; did you mean {}?", *meant)
                            : fmt::format("unknown key; the keys are {}", fmt::join(keys, ", ")));
    }
    const KnownSetting& setting = *std::ranges::find(
        known, key_of(key), [](const KnownSetting& s) { return key_of(s.name); });
    if (std::ranges::count(layer, setting.name, &Setting::name) != 0)
      table.fail(key, "is there twice, with dashes and with underscores");
    Setting found{setting.name, table.words(key, setting.is_list), table.place_of(key)};
    for (std::string& value : found.values) {
      if (setting.name == "adapter") value = std::filesystem::path{path}.parent_path() / value;
    }
    if (!found.values.empty()) layer.push_back(std::move(found));
  }
  return layer;
}

std::vector<Setting> from_file(const std::vector<KnownSetting>& known, const std::string& path) {
  const auto text = read_file(path, max_file_bytes);
  if (!text && errno == EFBIG)
    throw UsageError{"settings file {} is larger than {} KiB, the limit", path,
                     max_file_bytes >> 10U};
  if (!text) throw UsageError{"cannot read settings file {}: {}", path, reason(errno)};
  try {
    const toml::table table = parse_toml(*text, path);
    return from_table(known, TomlTable{table}, path);
  } catch (const Error& error) {
    throw UsageError{"{}", error.what()};
  }
}

}  // namespace

std::vector<Setting> read_setting_layers(std::vector<KnownSetting> known,
                                         const std::map<std::string, std::string>& environment,
                                         std::optional<std::string> file) {
  std::vector<Setting> taken;
  take_layer(from_variables(known, environment), known, taken);
  if (const auto named = std::ranges::find(taken, "config", &Setting::name); named != taken.end())
    file = named->values.at(0);
  if (file) take_layer(from_file(known, *file), known, taken);
  return taken;
}

}  // namespace hookline
