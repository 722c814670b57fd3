#include "sources/uprobe/plan/function_probes.h"

#include <hookline/layout.h>

#include "adapters/function_probe.h"
#include "binary/code/finder.h"
#include "sources/uprobe/plan/stack_sites.h"

namespace hookline {
namespace {

// A value that is in a register, or is read once through one.
Argument argument_for(const Value& value, IntegerType type) {
  const std::optional<Value> address = value.source();
  const Value& place = address ? *address : value;
  if (place.origin != Value::Origin::start || place.read_count != 0)
    return {"the compiler has reused the place of that argument", std::nullopt, ""};
  hl_argument location{};
  location.constant = static_cast<__s64>(place.offset);
  location.place = address ? HL_MEMORY : HL_REGISTER;
  location.base = static_cast<__u8>(place.id);
  location.size = type.size & 0xfU;
  location.is_signed = type.is_signed;
  return {"", location, ""};
}

void add_start(Finder& finder, std::string_view name, const FunctionProbe& probe,
               const Function& function) {
  const Spot spot = Spot::at_entry(function);
  std::vector<Argument> arguments;
  for (size_t number = 0; number < HOOKLINE_MAX_ARGUMENTS; ++number) {
    const hl_argument passed = parameter_location(number, finder.image().machine());
    const Value base = Value::at_start(passed.base);
    const Value value =
        passed.place == HL_MEMORY ? base.plus(static_cast<__u64>(passed.constant)).read() : base;
    arguments.push_back(argument_for(
        spot.translate(value), number < probe.types.size() ? probe.types[number] : IntegerType{}));
  }
  finder.add(name, "the start of " + probe.symbol, spot, std::move(arguments));
}

void add_ends(Finder& finder, std::string_view name, const FunctionProbe& probe,
              const Function& function) {
  for (const Address exit : function.exits()) {
    const Spot spot = Spot::at(function, exit);
    const bool has_result = function.at(exit)->flow == Instruction::Flow::returns;
    finder.add(
        name, "the end of " + probe.symbol, spot,
        {has_result ? argument_for(spot.result(), probe.types.front())
                    : Argument{"the function ends in a tail call there, before it has its result",
                               std::nullopt, ""}});
  }
}

void add_named_functions(CodeFile& code, ProbeFile& probes, const std::set<std::string>& names) {
  Finder finder{code, probes, std::string{named_functions_provider}};
  for (const std::string& name : names) {
    finder.attempt({name}, [&] {
      const FunctionProbe probe = parse_function_probe(name).value();
      if (!code.symbols().find(probe.symbol))
        throw NotFound{
            "it has no symbol {}; check the spelling, and whether it was stripped or inlined",
            probe.symbol};
      (probe.is_return ? add_ends : add_start)(finder, name, probe,
                                               code.called_function(probe.symbol));
    });
  }
}

}  // namespace

ProbeFile read_all_probes(const Fd& file, const std::string& path,
                          const std::vector<Adapter>& adapters,
                          std::span<const std::string> method_filters, bool wants_stacks) {
  ProbeFile probes = read_probe_file(file, path);
  if (probes.machine == Machine::other || probes.is_32_bit) return probes;
  const ElfFile elf{file, path};
  CodeFile code{file, elf, probes.machine};
  std::set<std::string> named;
  for (const Adapter& adapter : adapters) {
    const CodeReader& reader = adapter.code_reader;
    if (reader.find_probes != nullptr && probes.functions.runtime.empty() &&
        (elf.section_address(reader.marker) || code.symbols().find_export(reader.marker)) &&
        (reader.is_left_alone == nullptr || !reader.is_left_alone(code.image()))) {
      probes.functions.runtime = adapter.runtime;
      Finder finder{code, probes, code_provider_of(adapter.runtime), method_filters, wants_stacks};
      reader.find_probes(finder);
    }
    // The runtime itself may export its built-in collector's functions too.
    if (reader.replacement && probes.functions.runtime.empty() &&
        code.symbols().find_export(reader.replacement->marker))
      probes.functions.replaces = adapter.runtime;
    if (adapter.expects_probes_in(path)) named.merge(named_functions_of(adapter));
  }
  add_named_functions(code, probes, named);
  if (wants_stacks) add_native_stacks(code, probes, adapters);
  return probes;
}

}  // namespace hookline
