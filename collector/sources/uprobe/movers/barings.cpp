#include "sources/uprobe/movers/barings.h"

#include <elf.h>

#include <algorithm>

#include "processes/loader.h"
#include "processes/memory.h"

namespace hookline {
namespace {

std::optional<std::uint64_t> address_of_count(const std::vector<Mapping>& mappings) {
  const auto loader = std::ranges::find_if(mappings, may_be_loader);
  if (loader == mappings.end()) return std::nullopt;
  const auto header = std::ranges::find_if(mappings, [&loader](const Mapping& mapping) {
    return mapping.file == loader->file && mapping.offset == 0;
  });
  if (header == mappings.end()) return std::nullopt;
  return header->start + EI_NIDENT - 1;
}

}  // namespace

std::optional<char> read_barings(int thread, const std::vector<Mapping>& mappings) {
  const auto address = address_of_count(mappings);
  return address ? read_byte(thread, *address) : std::nullopt;
}

void count_baring(int thread, const std::vector<Mapping>& mappings) {
  const auto address = address_of_count(mappings);
  if (const auto count = address ? read_byte(thread, *address) : std::nullopt)
    ProcessMemory{thread}.write(address.value(), std::string{static_cast<char>(*count + 1)});
}

}  // namespace hookline
