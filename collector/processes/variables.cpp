#include "processes/variables.h"

#include "binary/elf_file.h"
#include "processes/segments.h"

namespace hookline {

std::uint64_t find_variable(const Fd& file, const Mapping& code, const std::string& symbol) {
  if (symbol.empty()) return 0;
  const ElfFile elf{file, code.path};
  const auto symbols = elf.find_symbols({symbol});
  const auto shift = Segments{elf}.shift_in(code);
  return symbols.empty() || !shift ? 0 : symbols.begin()->second + *shift;
}

}  // namespace hookline
