// A cycle lasts from the start of marking to its end. The program runs for nearly all of that time.
#include <set>

#include "runtimes/go/functions.h"

namespace hookline::go {
namespace {

constexpr std::string_view pacer = "gcPaceScavenger";
constexpr std::string_view end_of_marking = "(*gcControllerState).resetLive";

// The end of a cycle adds one to memstats.numgc, and may add one to the count of forced cycles
// that follows it.
void add_counter(const Program& program) {
  std::set<Address> counters;
  for (const auto& [place, counter] : find_increments(program.function("gcMarkTermination"))) {
    if (const std::optional<Address> address = counter.number()) counters.insert(*address);
  }
  constexpr std::uint8_t size = sizeof(std::uint32_t);
  if (counters.size() != 2 || *counters.rbegin() - *counters.begin() != size) return;
  program.finder().add_counter({"gc"}, {"mark and sweep"}, [&](Recipe& recipe) {
    recipe.finish({recipe.read(recipe.in_file(*counters.begin()), size)});
  });
}

void add_gauge(const Program& program, std::string_view probe, std::string_view function) {
  program.finder().attempt({probe}, [&] {
    program.version().require_known();
    program.add_start(probe, function, [](Recipe& recipe, const Program::Arguments& argument) {
      recipe.finish({argument(1)});
    });
  });
}

}  // namespace

void find_collections(const Program& program) {
  program.finder().attempt({"cycle"}, [&] {
    program.add_start("cycle", start_of_cycle);
    program.add_start("marked", end_of_marking);
  });
  // The cycle is given the kind of its trigger.
  program.finder().attempt({"cause"}, [&] {
    program.version().require_known();
    program.add_start(
        "cause", start_of_cycle,
        [](Recipe& recipe, const Program::Arguments& argument) { recipe.finish({argument(3)}); });
  });
  program.finder().attempt({}, [&] { add_counter(program); });
  add_gauge(program, "heap", end_of_marking);
  add_gauge(program, "goal", pacer);
  program.finder().attempt({"limit"}, [&] {
    program.version().require_known();
    program.add_start("limit", pacer, [](Recipe& recipe, const Program::Arguments& argument) {
      const Term memory_limit = argument(0);
      recipe.skip_if(memory_limit == INT64_MAX);
      recipe.finish({memory_limit});
    });
  });
}

}  // namespace hookline::go
