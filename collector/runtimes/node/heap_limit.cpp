// V8 gives up when the old generation would pass its limit, which is --max-old-space-size.
//
// Heap::MaxReserved is a multiple of the young generation's limit plus that one, and reads no other
// field. The public Isolate::GetHeapStatistics calls it for `heap_size_limit`.
#include <algorithm>

#include "binary/code/getters.h"
#include "runtimes/node/functions.h"

namespace hookline::node {
namespace {

Address find_max_reserved(CodeFile& code) {
  constexpr std::uint64_t limit_in_statistics = 40;
  const Function& function =
      code.exported_function("_ZN2v87Isolate17GetHeapStatisticsEPNS_14HeapStatisticsE");
  const Value limit = MachineState{code.image()}.argument(1).plus(limit_in_statistics);
  std::optional<Address> found;
  for (const StoredResult& result : find_stored_results(function)) {
    if (result.address == limit) found = result.callee.number();
  }
  if (!found) throw NotFound{"its Heap::MaxReserved was not found"};
  return *found;
}

}  // namespace

Value find_old_generation_limit(CodeFile& code, const Value& heap) {
  const Value start = MachineState{code.image()}.argument(0);
  std::vector<Value> fields;
  for (const Access& access : summarise(code.image(), find_max_reserved(code)).accesses) {
    if (access.address.origin != start.origin || access.address.id != start.id) continue;
    // A pointer on the way to this field is none of the two.
    if (const auto pointer = access.address.plus(-access.address.offset).source())
      std::erase(fields, *pointer);
    fields.push_back(access.address);
  }
  if (fields.size() != 2) throw NotFound{"the place where its heap keeps its limit was not found"};
  // The young generation's limit is declared first, and in the heap itself.
  const Value field = std::ranges::max(fields, {}, [](const Value& value) {
    return std::pair{value.read_count, value.offset};
  });
  Value limit = heap;
  for (const Value::Read& pointer : field.reads()) limit = limit.plus(pointer.offset).read();
  return limit.plus(field.offset).read();
}

}  // namespace hookline::node
