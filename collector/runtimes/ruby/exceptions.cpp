// Every exception passes through setup_exception, but for that of a stack overflow, which has no
// stack left for it.
#include <algorithm>
#include <set>

#include "runtimes/ruby/functions.h"

namespace hookline::ruby {
namespace {

// setup_exception begins by calling rb_source_location_cstr, which returns the file, and stores the
// line in a variable of its caller. The event then has the arguments of the USDT probe.
void add_raises_with_places(Finder& finder, const Function& setup) {
  const std::vector<Call> calls = setup.calls();
  const auto call =
      std::ranges::find_if(calls, [&](const Call& each) { return each.address > setup.entry(); });
  const MachineState at_entry{finder.image()};
  if (call == calls.end() || !call->before.argument(0).distance_from(at_entry.stack()))
    throw NotFound{"its setup_exception does not begin by finding the file and the line"};
  const Spot after = Spot::after(setup, call->address);
  const Value line = after.frame().plus(*call->before.argument(0).distance_from(at_entry.stack()));
  finder.add("exception", "setup_exception", after, [&](Recipe& recipe) {
    const Recipe::Note raised = recipe.take_note(raise_note);
    recipe.skip_if(raised.was_there == 0);
    recipe.finish({raised.words[0], recipe.get(after.result()), recipe.get(line.read(4))});
  });
}

// Returns why the event has no file and line, if it has none.
std::string add_raises(Finder& finder, const Layout& layout, const Anchors& anchors) {
  constexpr std::uint64_t fatal_tag = 8;
  CodeFile& code = finder.code();
  const Function& setup = code.only(code.users_of(anchors.raise), "setup_exception");
  std::string why_no_place;
  try {
    if (finder.wants_stacks()) add_raises_with_places(finder, setup);
  } catch (const NotFound& why) {
    why_no_place = why.what();
  }
  const Spot spot = Spot::at_entry(setup);
  finder.add("exception", "the start of setup_exception", spot, [&](Recipe& recipe) {
    recipe.skip_if(recipe.mask(recipe.get(spot.argument(1)), UINT32_MAX) == fatal_tag);
    const Term type = layout.class_name_of(recipe, recipe.get(spot.argument(2)));
    if (!finder.wants_stacks() || !why_no_place.empty()) return recipe.finish({type});
    recipe.keep_note(raise_note, {type});
    recipe.skip();
  });
  return why_no_place;
}

// Only the innermost place is known, so the stack is marked as cut.
void give_place(Recipe& recipe, const Term& file, const Term& line) {
  recipe.when(file == 0, [&] { recipe.finish(); });
  recipe.give_texts(0, 0, file, line);
  recipe.fail();
}

Frames name_ruby_stack(const TakenStack& stack) {
  Frames frames;
  for (const FrameTexts& place : stack.texts)
    frames.push_back(fmt::format("{}:{}", place.file, place.line));
  if (stack.is_cut) frames.emplace_back(cut_stack_frame);
  return frames;
}

void add_places(Finder& finder, const std::string& why_no_place) {
  finder.set_stack_namer(name_ruby_stack);
  finder.add_stacks("ruby:raise", [](Recipe& recipe, const ProbeSite& site) {
    give_place(recipe, usdt_argument(recipe, site, 1), usdt_argument(recipe, site, 2));
  });
  finder.add_stacks("exception", [&](Recipe& recipe, const ProbeSite&) {
    if (!why_no_place.empty()) throw NotFound{"{}", why_no_place};
    give_place(recipe, recipe.event_argument(1), recipe.event_argument(2));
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
  std::string why_no_place;
  const bool has_raises =
      !finder.usdt_sites("ruby:raise").empty() || finder.attempt({"exception", "overflow"}, [&] {
        why_no_place = add_raises(finder, layout, anchors);
      });
  if (has_raises) finder.attempt({"overflow"}, [&] { add_overflows(finder, anchors); });
  add_places(finder, why_no_place);
}

}  // namespace hookline::ruby
