#include "processes/live_environment.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "processes/loader.h"
#include "processes/memory.h"
#include "processes/proc.h"
#include "processes/variables.h"

namespace hookline {
namespace {

constexpr size_t max_live_variables = 4096;
constexpr size_t max_live_matches = 64;
constexpr size_t max_live_variable_bytes = 8192;

// An executable that uses `environ` has its own copy, and the C library then uses that copy too.
// Returns 0 if neither file has it. Throws Error.
std::uint64_t find_environ(int thread) {
  const std::vector<Mapping> files = code_files(read_mappings(thread));
  const std::string link = read_link("/proc/" + std::to_string(thread) + "/exe").value_or("");
  MappedFiles opener{thread};
  for (const auto mapping : {std::ranges::find(files, without_deleted_mark(link), &Mapping::path),
                             std::ranges::find_if(files, may_be_libc)}) {
    const Fd file = mapping == files.end() ? Fd{} : opener.open(*mapping).value_or(Fd{});
    if (!file) continue;
    for (const char* symbol : {"__environ", "environ"}) {
      if (const std::uint64_t address = find_variable(file, *mapping, symbol)) return address;
    }
  }
  return 0;
}

std::vector<std::string> read_variables_at(const ProcessMemory& memory, std::uint64_t list,
                                           std::string_view prefix) {
  std::vector<std::string> found;
  for (size_t at = 0; at < max_live_variables && found.size() < max_live_matches; ++at) {
    const std::uint64_t address = memory.read<std::uint64_t>(list + at * sizeof list).value_or(0);
    if (address == 0) break;
    if (memory.read(address, prefix.size()) != prefix) continue;
    const std::string bytes = memory.read(address, max_live_variable_bytes);
    if (const size_t end = bytes.find('\0'); end != std::string::npos)
      found.push_back(bytes.substr(0, end));
  }
  return found;
}

}  // namespace

std::optional<std::vector<std::string>> read_live_environment(int thread, std::string_view prefix) {
  try {
    const std::uint64_t address = find_environ(thread);
    const ProcessMemory memory{thread};
    const auto list = address == 0 ? std::nullopt : memory.read<std::uint64_t>(address);
    if (!list) return std::nullopt;
    // clearenv() leaves no list at all.
    return *list == 0 ? std::vector<std::string>{} : read_variables_at(memory, *list, prefix);
  } catch (const Error&) {
    return std::nullopt;  // the process's notices say what is wrong with its files
  }
}

}  // namespace hookline
