#include "adapters/adapter.h"

#include <algorithm>

#include "adapters/function_probe.h"
#include "base/text.h"

namespace hookline {

size_t EventRule::value_count() const {
  size_t count = sums.size();
  for (const LabelRule& label : labels) {
    for (const Piece& piece : label.pieces) count += piece.kind == Piece::Kind::literal ? 0 : 1;
  }
  return count;
}

std::vector<std::string> EventRule::all_probes() const {
  std::vector<std::string> all = probes;
  all.insert(all.end(), end_probes.begin(), end_probes.end());
  if (pause) {
    all.insert(all.end(), pause->operation_probes.begin(), pause->operation_probes.end());
    all.insert(all.end(), pause->exit_probes.begin(), pause->exit_probes.end());
  }
  if (coroutine)
    all.insert(all.end(), coroutine->unwind_probes.begin(), coroutine->unwind_probes.end());
  if (stack_switch) {
    for (const auto* list : {&stack_switch->probes, &stack_switch->start_probes})
      all.insert(all.end(), list->begin(), list->end());
  }
  return all;
}

bool Adapter::expects_probes_in(std::string_view path) const {
  return any_glob_matches(files, std::string{base_name(path)});
}

std::string Adapter::lacks_probes(const std::string& path,
                                  const std::string& why_no_functions) const {
  if (!why_no_functions.empty())
    return path +
           " was built without probes, and its functions cannot be probed: " + why_no_functions;
  if (code_reader.find_probes != nullptr)
    return path + " has neither the probes nor the code of " + runtime +
           ", so it is a launcher or another program with that name";
  return path + " was built without probes; " +
         (without_probes.empty() ? "an adapter can name its functions, as NAME()" : without_probes);
}

std::set<std::string> named_functions_of(const Adapter& adapter) {
  std::set<std::string> functions;
  for (const EventRule& event : adapter.events) {
    for (const std::string& probe : event.all_probes()) {
      std::string_view name = probe;
      if (consume(name, named_functions_provider) && consume(name, ":")) functions.emplace(name);
    }
  }
  return functions;
}

bool needs_usdt(const Adapter& adapter, std::string_view event) {
  return std::ranges::none_of(adapter.events, [event](const EventRule& table) {
    return table.name == event && std::ranges::any_of(table.probes, is_function_probe);
  });
}

const Adapter* find_adapter(const std::vector<Adapter>& adapters, std::string_view runtime) {
  const auto found = std::ranges::find(adapters, runtime, &Adapter::runtime);
  return found == adapters.end() ? nullptr : &*found;
}

unsigned number_of_runtime(const std::vector<Adapter>& adapters, std::string_view runtime) {
  const Adapter* adapter = find_adapter(adapters, runtime);
  return adapter == nullptr ? 0 : static_cast<unsigned>(adapter - adapters.data()) + 1;
}

std::string runtime_numbered(const std::vector<Adapter>& adapters, unsigned number) {
  return number == 0 ? std::string{own_hooks_runtime} : adapters.at(number - 1).runtime;
}

}  // namespace hookline
