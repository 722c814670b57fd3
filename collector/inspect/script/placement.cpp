#include "inspect/script/placement.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/text.h"
#include "binary/code/code_file.h"
#include "inspect/script/symbol_table.h"
#include "inspect/script/syntax.h"

namespace hookline::bpftrace {
namespace {

using Registers = std::map<size_t, Placement::Source>;

// Nothing unless the site is reached once for each call, with memory as it was at the start.
std::optional<Registers> registers_from_start(const Function& function, Address site) {
  MachineState state{function.image()};
  const Instruction* instruction = function.at(function.entry());
  if (instruction == nullptr || !instruction->can_be_probed) return std::nullopt;
  for (; instruction != nullptr; instruction = function.at(instruction->next())) {
    if (function.is_jumped_to(instruction->address)) return std::nullopt;
    if (instruction->address == site) break;
    std::vector<Access> accesses;
    state.apply(*instruction, &accesses);
    if (instruction->flow != Instruction::Flow::goes_on ||
        std::ranges::any_of(accesses, [](const Access& access) { return !!access.stored; }))
      return std::nullopt;
  }
  if (instruction == nullptr) return std::nullopt;
  Registers registers;
  for (RegisterNumber number = 0; number < thread_pointer; ++number) {
    const Value value = state[number];
    if (value.origin == Value::Origin::start && value.read_count == 0 && value.id < thread_pointer)
      registers.emplace(number, Placement::Source{static_cast<size_t>(value.id), value.offset});
  }
  return registers;
}

std::optional<Placement> place_at_start(CodeFile& code, const SymbolTable::Symbol& symbol,
                                        Address site) {
  Placement placement{.target = symbol.name, .address = symbol.address};
  if (site == symbol.address) return placement;
  try {
    placement.registers = registers_from_start(code.function_at(symbol.address, symbol.size), site);
  } catch (const NotFound&) {
    return std::nullopt;
  }
  return placement.registers ? std::optional{placement} : std::nullopt;
}

Placement place(CodeFile& code, const SymbolTable& symbols, const ProbeSite& site) {
  const auto around = symbols.covering(site.address);
  // Each name costs a pass over all symbols.
  constexpr size_t max_names = 8;
  for (const SymbolTable::Symbol* symbol :
       std::span{around}.first(std::min(around.size(), max_names))) {
    if (!can_name_symbol(symbol->name) || !symbols.is_unique(*symbol)) continue;
    if (auto placement = place_at_start(code, *symbol, site.address)) return std::move(*placement);
  }
  const auto in_the_way = symbols.covering(site.offset);
  if (in_the_way.empty() && site.offset != 0) {
    return {
        .target = fmt::format("{:#x}", site.offset), .address = site.address, .needs_unsafe = true};
  }
  if (around.empty()) {
    return {
        fmt::format("bpftrace would take the offset {:#x} of a probe for an address", site.offset)};
  }
  const SymbolTable::Symbol& symbol = *around.front();
  if (symbol.address == site.address)
    return {fmt::format("bpftrace cannot find {} by its name alone", printable(symbol.name))};
  return {fmt::format(
      "it needs a probe inside {}, and bpftrace 0.17 can probe a named function only at its start",
      printable(symbol.name))};
}

}  // namespace

Placements place_function_probes(const Fd& opened, const SurveyedFile& file) {
  Placements placements;
  if (file.probes.functions.sites.empty()) return placements;
  if (!opened) return refuse_function_probes(file, "bpftrace cannot open " + file.path);
  try {
    const ElfFile elf{opened, file.path};
    const SymbolTable symbols{elf};
    CodeFile code{opened, elf, file.probes.machine};
    for (const ProbeSite& site : file.probes.functions.sites) {
      if (!placements.contains(site.address))
        placements.emplace(site.address, place(code, symbols, site));
    }
  } catch (const Error& why) {
    return refuse_function_probes(file, why.what());
  }
  return placements;
}

Placements refuse_function_probes(const SurveyedFile& file, const std::string& why) {
  Placements placements;
  for (const ProbeSite& site : file.probes.functions.sites) placements[site.address].refusal = why;
  return placements;
}

}  // namespace hookline::bpftrace
