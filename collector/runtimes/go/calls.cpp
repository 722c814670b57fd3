// The calls of the functions that --filter names.
//
// A goroutine changes its thread, and its stack moves when it grows. So a call is known by the
// goroutine's number, and by its distance from the top of the stack. A return probe would break
// that move, so each of a function's own returns gets a probe.
#include <fmt/ranges.h>

#include "base/text.h"
#include "runtimes/go/functions.h"

namespace hookline::go {
namespace {

constexpr size_t max_matches = 1000;

Term depth_at(Recipe& recipe, const Term& goroutine, const Term& stack_pointer) {
  return recipe.subtract(recipe.read(goroutine + stack_top_in_goroutine), stack_pointer);
}

Term number_of(Recipe& recipe, const Program& program, const Term& goroutine) {
  return recipe.read(goroutine + program.version().number_in_goroutine());
}

// Returns whether it has a return.
bool add_function(const Program& program, const TableEntry& entry) {
  Finder& finder = program.finder();
  const Machine machine = program.machine();
  const Function function{finder.image(), entry.code.start, entry.code.end - entry.code.start};
  const auto add = [&](const Spot& spot, bool is_start) {
    finder.add(
        is_start ? "call" : "return",
        fmt::format("the {} of {}", is_start ? "start" : "end", entry.name), spot,
        [&](Recipe& recipe) {
          const Term goroutine = recipe.get(spot.translate(current_goroutine(machine)));
          recipe.finish({recipe.in_file(entry.name_address), entry.name.size(),
                         number_of(recipe, program, goroutine),
                         is_start ? depth_at(recipe, goroutine,
                                             recipe.get(spot.translate(stack_pointer(machine))))
                                  : Term{0}});
        });
  };
  add(past_stack_check(function), true);
  const std::vector<Address> exits = returns_of(function);
  for (const Address exit : exits) add(Spot::at(function, exit), false);
  return !exits.empty();
}

// After a `recover`, the runtime sets the goroutine's saved stack pointer to that of the function
// that goes on, and jumps there. Goexit leaves every call.
void add_unwinding(const Program& program) {
  program.add_start("unwind", "recovery", [](Recipe& recipe, const Program::Arguments& argument) {
    recipe.keep_note(recovery_note, {argument(0)});
    recipe.skip();
  });
  const Function& recovery = program.function("recovery");
  program.finder().add(
      "unwind", "the end of runtime.recovery",
      Spot::at(recovery, program.only_call(recovery, "gogo")), [&](Recipe& recipe) {
        const auto [was_there, words] = recipe.take_note(recovery_note);
        recipe.skip_if(was_there == 0);
        const Term& goroutine = words[0];
        recipe.finish({0, 0, number_of(recipe, program, goroutine),
                       depth_at(recipe, goroutine,
                                recipe.read(goroutine + saved_stack_pointer_in_goroutine))});
      });
  if (program.find("Goexit") == nullptr) return;
  const Spot spot = past_stack_check(program.function("Goexit"));
  program.finder().add("unwind", "the start of runtime.Goexit", spot, [&](Recipe& recipe) {
    const Term goroutine = recipe.get(spot.translate(current_goroutine(program.machine())));
    recipe.finish({0, 0, number_of(recipe, program, goroutine), 0});
  });
}

std::string list_some(const std::set<std::string>& names) {
  constexpr size_t max_listed = 20;
  const size_t listed = std::min(names.size(), max_listed);
  const auto end = std::next(names.begin(), static_cast<long>(listed));
  return fmt::format(
      "{}{}", fmt::join(names.begin(), end, ", "),
      listed < names.size() ? fmt::format(" and {} more", names.size() - listed) : "");
}

}  // namespace

void find_calls(const Program& program) {
  Finder& finder = program.finder();
  const std::vector<std::string> filters{finder.method_filters().begin(),
                                         finder.method_filters().end()};
  if (filters.empty())
    throw NotFound{
        "each function needs probes of its own; name them, as in --methods --filter 'main.*'"};
  program.version().require_known();
  const auto matches = [&filters](std::string_view name) {
    return any_glob_matches(filters, std::string{name});
  };
  std::vector<TableEntry> entries = program.table().entries_named(matches);
  std::erase_if(entries, [](const TableEntry& entry) { return entry.is_special; });
  if (entries.size() > max_matches)
    throw NotFound{"{} of its functions match, and the limit is {}; narrow --filter",
                   entries.size(), max_matches};

  const std::set<std::string> inlined = program.table().inlined_named(matches);
  const std::string how_to_keep = "mark a function //go:noinline, or build with -gcflags=all=-l";
  if (entries.empty() && !inlined.empty())
    throw NotFound{"the compiler has inlined {}; {}", list_some(inlined), how_to_keep};
  if (entries.empty())
    throw NotFound{
        "none of its functions matches --filter; a name is written as in a stack trace, "
        "such as main.(*Cart).Add or net/http.Error"};

  add_unwinding(program);
  std::set<std::string> skipped;
  bool has_return = false;
  for (const TableEntry& entry : entries) {
    finder.image().with_scratch_memory([&] {
      if (!finder.attempt({"call"},
                          [&] { has_return = add_function(program, entry) || has_return; }))
        skipped.insert(entry.name);
    });
  }
  if (!has_return && skipped.empty())
    throw NotFound{"none of its functions that match ever returns; add one that does to --filter"};
  if (!inlined.empty())
    finder.tell(Code::inlined, fmt::format("method misses the calls that the compiler has inlined, "
                                           "of {}; {}",
                                           list_some(inlined), how_to_keep));
  if (!skipped.empty())
    finder.tell(Code::site_skipped,
                fmt::format("method misses the calls of {}, where no probe can stand or a limit "
                            "was reached",
                            list_some(skipped)));
}

}  // namespace hookline::go
