#include "runtimes/go/functions.h"

#include <algorithm>

namespace hookline::go {
namespace {

constexpr std::string_view package = "runtime.";

bool is_named(const TableEntry& entry, std::string_view name) {
  return std::string_view{entry.name}.substr(package.size()) == name;
}

}  // namespace

Program::Program(Finder& finder)
    : finder_{finder},
      version_{finder.image()},
      table_{finder.image(), version_},
      runtime_{
          table_.entries_named([](std::string_view name) { return name.starts_with(package); })} {}

const TableEntry* Program::find(std::string_view name) const {
  std::vector<const TableEntry*> found;
  for (const TableEntry& each : runtime_) {
    if (is_named(each, name)) found.push_back(&each);
  }
  if (found.size() > 1)
    std::erase_if(found, [](const TableEntry* each) { return each->is_special; });
  if (found.size() > 1) throw NotFound{"it has more than one function runtime.{}", name};
  return found.empty() ? nullptr : found.front();
}

const TableEntry& Program::entry(std::string_view name) const {
  if (const TableEntry* found = find(name)) return *found;
  throw NotFound{"it has no function runtime.{}, which may have been inlined", name};
}

const Function& Program::function(std::string_view name) const {
  const Extent& code = entry(name).code;
  return finder_.code().function_at(code.start, code.end - code.start);
}

Address Program::only_call(const Function& caller, std::string_view callee) const {
  std::vector<Address> found;
  for (const Call& call : caller.calls()) {
    if (std::ranges::any_of(runtime_, [&](const TableEntry& each) {
          return call.callee.number() == each.code.start && is_named(each, callee);
        }))
      found.push_back(call.address);
  }
  if (found.size() != 1) throw NotFound{"its one call of runtime.{} was not found", callee};
  return found.front();
}

void Program::add_start(std::string_view probe, std::string_view name,
                        const std::function<void(Recipe&, const Arguments&)>& write) const {
  const Spot spot = past_stack_check(function(name));
  const std::string place = fmt::format("the start of {}{}", package, name);
  if (!write) return finder_.add(probe, place, spot);
  finder_.add(probe, place, spot, [&](Recipe& recipe) {
    write(recipe,
          [&](size_t number) { return recipe.get(spot.translate(argument(machine(), number))); });
  });
}

void find_probes(Finder& finder) {
  std::optional<Program> program;
  finder.attempt({"stop", "cycle", "cause", "panic", "call", "heap", "goal", "limit"},
                 [&] { finder.set_version(program.emplace(finder).version().text()); });
  if (!program) return;
  find_collections(*program);
  finder.attempt({"stop"}, [&] { find_pauses(*program); });
  finder.attempt({"panic"}, [&] { find_panics(*program); });
  finder.attempt({"call"}, [&] { find_calls(*program); });
  if (finder.wants_stacks()) find_stacks(*program);
}

}  // namespace hookline::go
