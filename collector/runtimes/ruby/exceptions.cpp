// Every exception passes through setup_exception, but for that of a stack overflow, which has no
// stack left for it.
#include <algorithm>
#include <set>

#include "runtimes/ruby/functions.h"

namespace hookline::ruby {
namespace {

void add_raises(Finder& finder, const Layout& layout, const Anchors& anchors) {
  constexpr std::uint64_t fatal_tag = 8;
  CodeFile& code = finder.code();
  const Spot spot = Spot::at_entry(code.only(code.users_of(anchors.raise), "setup_exception"));
  finder.add("exception", "the start of setup_exception", spot, [&](Recipe& recipe) {
    recipe.skip_if(recipe.mask(recipe.get(spot.argument(1)), UINT32_MAX) == fatal_tag);
    recipe.finish({layout.class_name_of(recipe, recipe.get(spot.argument(2)))});
  });
}

// An overflow sets two instance variables to one backtrace. Returns the function that makes that.
std::optional<Address> find_backtrace_maker(const Function& function, const Value& setter) {
  const std::vector<Call> calls = function.calls();
  for (const Call& maker : calls) {
    const auto stores_it = [&](const Call& call) {
      return call.callee == setter &&
             call.before.argument(2) == Value::produced_by(maker.address) &&
             call.before.argument(1).number();
    };
    if (std::ranges::count_if(calls, stores_it) >= 2) return maker.callee.number();
  }
  return std::nullopt;
}

// The code for an overflow of the machine's stack is anchored. It shares its work with that for the
// interpreter's stack, of which the compiler may have made copies.
std::set<const Function*> find_overflow_functions(CodeFile& code, const Anchors& anchors) {
  const Value setter = Value::of_number(code.symbols().exported("rb_ivar_set"));
  const Function& anchored = code.only(code.users_of(anchors.overflow), "rb_ec_stack_overflow");
  std::optional<Address> maker = find_backtrace_maker(anchored, setter);
  for (const Call& call : anchored.calls()) {
    if (!maker && call.callee.number())
      maker = find_backtrace_maker(code.function_at(call.callee.offset), setter);
  }
  if (!maker) throw NotFound{"it lacks SystemStackError, whose code was not found"};
  std::set<const Function*> found{&anchored};
  for (const Function* user : code.users_of(code.ways_to(*maker))) {
    if (find_backtrace_maker(*user, setter)) found.insert(user);
  }
  return found;
}

void add_overflows(Finder& finder, const Anchors& anchors) {
  const Value overflow_flag = Value::of_number(2);
  size_t sites = 0;
  for (const Function* function : find_overflow_functions(finder.code(), anchors)) {
    function->visit([&](const Visit& visit) {
      for (const Access& access : visit.accesses) {
        if (access.size != 1 || access.stored != overflow_flag) continue;
        finder.add("overflow", "ec_stack_overflow", Spot::at(*function, visit.instruction.address));
        ++sites;
      }
    });
  }
  if (sites == 0) throw NotFound{"it lacks SystemStackError, whose flag was not found"};
}

}  // namespace

void find_exceptions(Finder& finder, const Layout& layout, const Anchors& anchors) {
  const bool has_raises =
      !finder.usdt_sites("ruby:raise").empty() ||
      finder.attempt({"exception", "overflow"}, [&] { add_raises(finder, layout, anchors); });
  if (has_raises) finder.attempt({"overflow"}, [&] { add_overflows(finder, anchors); });
}

}  // namespace hookline::ruby
