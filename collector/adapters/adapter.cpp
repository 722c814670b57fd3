#include "adapters/adapter.h"

#include <algorithm>

#include "base/text.h"

namespace hookline {

size_t EventRule::value_count() const {
  size_t count = sums.size();
  for (const LabelRule& label : labels) {
    for (const Piece& piece : label.pieces) count += piece.kind == Piece::Kind::literal ? 0 : 1;
  }
  return count;
}

bool Adapter::expects_probes_in(std::string_view path) const {
  return any_glob_matches(files, std::string{base_name(path)});
}

std::string Adapter::lacks_probes(const std::string& path) const {
  return path + " was built without probes" + (without_probes.empty() ? "" : "; ") + without_probes;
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
