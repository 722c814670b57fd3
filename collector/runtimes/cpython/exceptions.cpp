// The interpreter calls PyTraceBack_Here in each frame that an exception passes through. The first
// time, the exception has no traceback yet, and that is when it is counted.
#include <algorithm>
#include <set>

#include "binary/code/frames.h"
#include "binary/code/getters.h"
#include "runtimes/cpython/functions.h"

namespace hookline::cpython {
namespace {

// C code has one caller of its own, which would remain if the interpreter's loop had inlined it.
void require_call_from_loop(Finder& finder, const Anchors& anchors) {
  const auto from_c = finder.symbols().find_export("_PyTraceback_Add");
  for (const Mention& mention : finder.code().mentions_of(anchors.traceback)) {
    const auto caller = find_fragment(finder.image(), mention.place);
    if (caller && caller->extent.start != from_c && !finder.image().is_in_stub(mention.place))
      return;
  }
  throw NotFound{"the compiler has inlined PyTraceBack_Here"};
}

// Where a thread's state has its pending exception: the type up to 3.11, and then the object.
Value pending_exception(Finder& finder, const Layout& layout) {
  const Value field = returned_field(finder.image(), finder.symbols().exported("PyErr_Occurred"));
  const std::optional<Value> pending =
      layout.minor() <= 11 ? field : field.plus(0 - layout.type()).source();
  if (!pending) throw NotFound{"its PyErr_Occurred is not that of CPython {}", layout.version()};
  return *pending;
}

std::uint64_t traceback_in_exception(const Layout& layout) { return layout.module_dict() + 24; }

// From 3.12 the thread's state is in thread-local storage, which BPF cannot reach. So the probe
// stands where the function has just taken the exception from there.
std::pair<Spot, Value> find_taken_exception(Finder& finder, const Function& function,
                                            std::uint64_t offset) {
  const Convention& convention = convention_of(finder.image().machine());
  std::optional<std::pair<Address, Value>> found;
  function.visit([&](const Visit& visit) {
    if (found || visit.instruction.address < function.entry()) return;
    if (visit.instruction.flow == Instruction::Flow::call) {
      const auto callee = callee_of(finder.image(), visit.instruction, visit.state).number();
      const std::vector<Value> results =
          callee ? summarise(finder.image(), *callee).returned : std::vector<Value>{};
      if (results.size() == 1 && results[0].source().value_or(Value{}).offset == offset)
        found.emplace(visit.instruction.next(), Value::at_start(convention.result));
    }
    for (const Effect& effect : visit.instruction.effects()) {
      const Value address = visit.state.evaluate(effect.left).source().value_or(Value{});
      if (effect.left.kind == Operand::Kind::memory && effect.into.base != no_register &&
          address.offset == offset && address.origin != Value::Origin::zero &&
          !address.distance_from(Value::at_start(convention.stack)))
        found.emplace(visit.instruction.next(), Value::at_start(effect.into.base));
    }
  });
  if (!found || function.is_jumped_to(found->first))
    throw NotFound{"the place where PyTraceBack_Here takes the exception was not found"};
  const Spot spot = Spot::from(function, found->first, {found->second});
  return {spot, spot.translate(found->second)};
}

// An import that fails removes importlib's frames from the traceback, and may leave none. Its
// exception has been counted by then.
void add_failed_imports(Finder& finder, const Layout& layout, const Anchors& anchors) {
  const auto note_failure = [](Recipe& recipe, const Term& module) {
    recipe.when(module == 0, [&] { recipe.keep_note(failed_import_note, {}); });

    recipe.skip();
  };
  const auto usdt = finder.usdt_sites("python:import__find__load__done");
  for (const ProbeSite* site : usdt) {
    finder.add("exception", *site,
               [&](Recipe& recipe) { note_failure(recipe, usdt_argument(recipe, *site, 1)); });
  }
  const auto forget_failure = [](Recipe& recipe) {
    recipe.take_note(failed_import_note);
    recipe.skip();
  };
  for (const ProbeSite* site : finder.usdt_sites("python:import__find__load__start"))
    finder.add("exception", *site, forget_failure);
  if (!usdt.empty()) return;
  std::set<Address> done;
  for (const ImportCall& call : find_import_calls(finder.code(), layout, anchors)) {
    finder.add("exception", "a call of _find_and_load", Spot::at(*call.function, call.address),
               forget_failure);
    const Spot after = Spot::after(*call.function, call.address);
    if (!done.insert(after.address()).second) continue;
    finder.add("exception", "the return from _find_and_load", after,
               [&](Recipe& recipe) { note_failure(recipe, recipe.get(after.result())); });
  }
}

void finish_if_new(Recipe& recipe, const Finder& finder, const Layout& layout, const Term& type,
                   const Term& traceback) {
  const Term follows_failed_import = recipe.take_note(failed_import_note).was_there;
  recipe.when(traceback != 0, [&] {
    recipe.skip_if(traceback != recipe.get_export(finder.code(), "_Py_NoneStruct"));
  });
  const Term name = recipe.read(type + layout.type_name());
  // Code in C may have cleared that import's exception, and this one may be another.
  recipe.when(follows_failed_import != 0, [&] {
    const Term start = recipe.read(name);
    for (const char* trimmed :
         {"ModuleNotFoundError", "ImportError", "SyntaxError", "IndentationError", "TabError"})
      recipe.skip_if(start == word_of(trimmed));
  });
  recipe.finish({name});
}

}  // namespace

void find_exceptions(Finder& finder, const Layout& layout, const Anchors& anchors) {
  finder.attempt({"exception"}, [&] {
    require_call_from_loop(finder, anchors);
    const Function& function = finder.code().exported_function("PyTraceBack_Here");
    const Value pending = pending_exception(finder, layout);
    if (layout.minor() <= 11) {
      finder.add("exception", "the start of PyTraceBack_Here", Spot::at_entry(function),
                 [&](Recipe& recipe) {
                   const Term triple = recipe.get(pending);
                   finish_if_new(recipe, finder, layout, recipe.read(triple),
                                 recipe.read(triple + 16));
                 });
    } else {
      const auto taken = find_taken_exception(finder, function, pending.offset);
      finder.add("exception", "PyTraceBack_Here", taken.first, [&](Recipe& recipe) {
        const Term exception = recipe.get(taken.second);
        finish_if_new(recipe, finder, layout, recipe.read(exception + layout.type()),
                      recipe.read(exception + traceback_in_exception(layout)));
      });
    }
    add_failed_imports(finder, layout, anchors);
  });
}

}  // namespace hookline::cpython
