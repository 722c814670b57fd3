#include "processes/loader.h"

#include <link.h>

#include <algorithm>

#include "base/text.h"
#include "processes/memory.h"
#include "processes/variables.h"

namespace hookline {
namespace {

// What a loader tells debuggers. glibc exports the record, and musl a pointer to it.
std::optional<r_debug> read_loaders_record(int thread, const Fd& file, const Mapping& loader) {
  const ProcessMemory memory{thread};
  std::uint64_t address = find_variable(file, loader, "_r_debug");
  if (address == 0) {
    address = memory.read<std::uint64_t>(find_variable(file, loader, "_dl_debug_addr")).value_or(0);
    // Until musl has relocated itself, the pointer is an offset.
    if (address != 0 && address < loader.start) return r_debug{};
  }
  return memory.read<r_debug>(address);
}

// A loader that does not tell is taken to be done.
bool is_loader_busy(int thread, MappedFiles& opener, const std::vector<Mapping>& mappings) {
  const auto loader = std::ranges::find_if(mappings, may_be_loader);
  const Fd file = loader == mappings.end() ? Fd{} : opener.open(*loader).value_or(Fd{});
  const auto record = file ? read_loaders_record(thread, file, *loader) : std::nullopt;
  return record && (record->r_version == 0 || record->r_state != r_debug::RT_CONSISTENT);
}

}  // namespace

// musl's loader is its libc.so.
bool may_be_loader(const Mapping& mapping) {
  const std::string_view name = base_name(mapping.path);
  return mapping.executable && (name.starts_with("ld-") || name == "libc.so");
}

bool may_be_libc(const Mapping& mapping) {
  const std::string_view name = base_name(mapping.path);
  return mapping.executable &&
         (name.starts_with("libc.") || name.starts_with("libc-") || name.starts_with("ld-musl"));
}

// glibc's record also says "done" before the first library, which is why libc must be there. The
// loader may have finished just after the mappings were read, so they are read once more.
bool has_all_libraries(int thread, MappedFiles& opener, const std::vector<Mapping>& mappings) {
  return std::ranges::any_of(mappings, may_be_libc) && !is_loader_busy(thread, opener, mappings) &&
         std::ranges::equal(code_files(mappings), code_files(read_mappings(thread)), {},
                            &Mapping::file, &Mapping::file);
}

}  // namespace hookline
