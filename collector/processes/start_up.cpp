#include "processes/start_up.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "binary/elf_file.h"
#include "processes/proc.h"

namespace hookline {
namespace {

std::optional<std::uint64_t> read_entry_point(int pid) {
  constexpr size_t max_bytes = 4096;
  const std::string bytes = read_start(fmt::format("/proc/{}/auxv", pid), max_bytes).value_or("");
  Elf64_auxv_t entry{};
  for (size_t at = 0; at + sizeof entry <= bytes.size(); at += sizeof entry) {
    std::memcpy(&entry, &bytes[at], sizeof entry);
    if (entry.a_type == AT_ENTRY) return entry.a_un.a_val;
  }
  return std::nullopt;
}

bool is_flag_set(int pid, const std::string& symbol) {
  const Fd file = open_regular(fmt::format("/proc/{}/exe", pid));
  if (!file) return false;
  try {
    const ElfFile elf{file, "the executable"};
    const auto symbols = elf.find_symbols({symbol});
    const auto entry_point = symbols.empty() ? std::nullopt : read_entry_point(pid);
    if (!entry_point) return false;
    return read_byte(pid, *entry_point - elf.header().e_entry + symbols.at(symbol)).value_or(0) !=
           0;
  } catch (const Error&) {
    return false;  // the report's notices say what is wrong with the file
  }
}

}  // namespace

std::string_view StartUp::variable(std::string_view name) const {
  for (std::string_view entry : environment) {
    if (consume(entry, name) && consume(entry, "=")) return entry;
  }
  return {};
}

std::string_view StartUp::title() const { return words.empty() ? "" : trim(words.front()); }

bool StartUp::is_environment_overwritten() const {
  return environment.empty() || std::ranges::any_of(environment, [](const std::string& entry) {
           return entry.find('=') == std::string::npos;
         });
}

bool StartUp::has(const Switch& setting) const {
  const auto is_value = [&setting](std::string_view word) {
    if (!setting.same_as.empty() && word == setting.same_as) return true;
    return setting.file_name.empty() ? word == setting.value
                                     : word.find(setting.file_name) != std::string_view::npos;
  };
  if (pid != 0 && !setting.flag_symbol.empty() && is_environment_overwritten() &&
      is_flag_set(pid, setting.flag_symbol))
    return true;
  if (setting.append && std::ranges::any_of(words, is_value)) return true;
  return std::ranges::any_of(environment, [&](std::string_view entry) {
    if (!consume(entry, setting.variable) || !consume(entry, "=")) return false;
    return is_value(entry) || (setting.append && std::ranges::any_of(split(entry, ' '), is_value));
  });
}

}  // namespace hookline
