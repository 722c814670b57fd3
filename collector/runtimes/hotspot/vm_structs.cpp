#include "runtimes/hotspot/vm_structs.h"

#include "base/bytes.h"
#include "binary/elf_file.h"
#include "processes/segments.h"

namespace hookline::hotspot {
namespace {

constexpr size_t max_table_entries = 4096;
constexpr size_t max_table_entry_bytes = 256;

std::uint64_t word_in(std::string_view bytes, std::uint64_t offset) {
  return offset < bytes.size() ? record_as<std::uint64_t>(bytes.substr(offset)) : 0;
}

bool is_text(const ProcessMemory& memory, std::uint64_t address, std::string_view text) {
  return memory.read(address, text.size() + 1) == std::string{text} + '\0';
}

}  // namespace

std::uint64_t find_static_field(const ProcessMemory& memory, const Fd& library, const Mapping& code,
                                std::string_view type, std::string_view field) {
  const std::set<std::string> names{"gHotSpotVMStructs", "gHotSpotVMStructEntryArrayStride",
                                    "gHotSpotVMStructEntryTypeNameOffset",
                                    "gHotSpotVMStructEntryFieldNameOffset",
                                    "gHotSpotVMStructEntryAddressOffset"};
  const ElfFile elf{library, code.path};
  const auto symbols = elf.find_symbols(names, ElfFile::Among::exports);
  const std::optional<std::uint64_t> shift = Segments{elf}.shift_in(code);
  if (symbols.size() != names.size() || !shift) return 0;
  const auto variable = [&](const char* name) {
    return memory.read<std::uint64_t>(symbols.at(name) + *shift).value_or(0);
  };

  const std::uint64_t stride = variable("gHotSpotVMStructEntryArrayStride");
  if (stride == 0 || stride > max_table_entry_bytes) return 0;
  const std::uint64_t type_offset = variable("gHotSpotVMStructEntryTypeNameOffset");
  const std::string table = memory.read(variable("gHotSpotVMStructs"), max_table_entries * stride);
  // The fields of one class stand together, and mostly share their pointer to its name.
  std::uint64_t other_type = 0;
  for (size_t at = 0; at + stride <= table.size(); at += stride) {
    const std::string_view entry = std::string_view{table}.substr(at, stride);
    const std::uint64_t type_name = word_in(entry, type_offset);
    if (type_name == 0) break;
    if (type_name == other_type || !is_text(memory, type_name, type)) {
      other_type = type_name;
    } else if (is_text(memory, word_in(entry, variable("gHotSpotVMStructEntryFieldNameOffset")),
                       field)) {
      return word_in(entry, variable("gHotSpotVMStructEntryAddressOffset"));
    }
  }
  return 0;
}

}  // namespace hookline::hotspot
