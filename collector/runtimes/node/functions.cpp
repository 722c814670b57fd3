#include "runtimes/node/functions.h"

#include <algorithm>
#include <array>
#include <map>

#include "binary/code/getters.h"

namespace hookline::node {
namespace {

constexpr int oldest_major = 18;
constexpr int newest_major = 26;

// napi_get_node_version hands out the address of the version's three numbers.
int read_version(Finder& finder) {
  const Image& image = finder.image();
  const Value result = MachineState{image}.argument(1);
  for (const Access& access :
       summarise(image, finder.symbols().exported("napi_get_node_version")).accesses) {
    if (access.address != result || !access.stored || !access.stored->number()) continue;
    const auto [major, minor, patch] = image.number<std::array<int, 3>>(access.stored->offset);
    finder.set_version(fmt::format("{}.{}.{}", major, minor, patch));
    return major;
  }
  return 0;
}

void add_start(Finder& finder, std::string_view probe, const Wanted& wanted) {
  finder.attempt({probe}, [&] {
    finder.add(probe, fmt::format("the start of {}", wanted.title),
               Spot::at_entry(find_function(finder, wanted)));
  });
}

// Passing an exception on, as after `finally`, does not come this way. A compiler may inline the
// function into three others, each of which always throws.
void find_throws(Finder& finder, int major) {
  const Wanted wanted{
      "Isolate::Throw",
      major < 22 ? "_ZN2v88internal7Isolate13ThrowInternalE*" : "_ZN2v88internal7Isolate5ThrowE*",
      "Exception thrown:\n"};
  CodeFile& code = finder.code();
  const Function& thrower = find_function(finder, wanted);
  finder.add("throw", "the start of Isolate::Throw", Spot::at_entry(thrower));
  std::map<Address, std::string_view> callers;
  for (const std::string_view name :
       {"ScheduleThrow", "TerminateExecution", "ThrowIllegalOperation"}) {
    const std::string symbol = fmt::format("_ZN2v88internal7Isolate{}{}E*", name.size(), name);
    if (code.symbols().find(symbol)) callers[code.named_function(symbol).entry()] = name;
  }
  for (const Function* copy : code.users_of(finder.image().find_bytes(wanted.anchor))) {
    if (const auto caller = callers.find(copy->entry()); caller != callers.end()) {
      finder.add("throw", fmt::format("the start of Isolate::{}", caller->second),
                 Spot::at_entry(*copy));
    } else if (copy->entry() != thrower.entry()) {
      throw NotFound{
          "the compiler has copied its Isolate::Throw into a function that hookline does not know"};
    }
  }
}

}  // namespace

std::vector<StoredResult> find_stored_results(const Function& function) {
  const std::vector<Call> calls = function.calls();
  std::vector<StoredResult> results;
  function.visit([&](const Visit& visit) {
    for (const Access& access : visit.accesses) {
      const auto call = std::ranges::find(
          calls, access.stored, [](const Call& each) { return Value::produced_by(each.address); });
      if (call != calls.end()) results.push_back({call->callee, access.address});
    }
  });
  return results;
}

const Function& find_function(Finder& finder, const Wanted& wanted) {
  CodeFile& code = finder.code();
  if (code.symbols().find(wanted.symbol)) return code.named_function(wanted.symbol);
  return code.only(code.users_of(finder.image().find_bytes(wanted.anchor)), wanted.title);
}

void require_known(int major) {
  if (major < oldest_major || major > newest_major)
    throw NotFound{"it is Node.js {}, and hookline knows that layout from {} to {}",
                   major == 0 ? "of an unknown version" : std::to_string(major), oldest_major,
                   newest_major};
}

void find_probes(Finder& finder) {
  int major = 0;
  finder.attempt({}, [&] { major = read_version(finder); });
  find_collections(finder, major);
  finder.attempt({"module"}, [&] { find_modules(finder, major); });
  finder.attempt({"throw"}, [&] { find_throws(finder, major); });
  add_start(finder, "deoptimization",
            {"the Deoptimizer", "_ZN2v88internal11Deoptimizer3NewE*",
             "from >= deopt_data.deopt_exit_start_offset"});
  finder.attempt({"stall"}, [&] { find_stalls(finder, major); });
}

}  // namespace hookline::node
