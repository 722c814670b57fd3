// The interpreter calls PyTraceBack_Here in each frame that an exception passes through. The first
// time, the exception has no traceback yet, and that is when it is counted.
#include <set>

#include "runtimes/cpython/traceback_places.h"

namespace hookline::cpython {
namespace {

std::uint64_t traceback_in_exception(const Layout& layout) { return layout.module_dict() + 24; }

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
    const Value pending = layout.pending_exception();
    if (layout.minor() <= 11) {
      for (const Spot& start : find_pending_exceptions(finder.code(), layout, anchors, pending)) {
        finder.add("exception", "the start of PyTraceBack_Here", start, [&](Recipe& recipe) {
          const Term triple = recipe.get(pending);
          finish_if_new(recipe, finder, layout, recipe.read(triple), recipe.read(triple + 16));
        });
      }
    } else {
      const ExceptionFields fields{pending.offset, traceback_in_exception(layout)};
      for (const TakenException& taken : find_taken_exceptions(finder.code(), anchors, fields)) {
        finder.add("exception", "PyTraceBack_Here", taken.spot, [&](Recipe& recipe) {
          const Term exception = recipe.get(taken.exception);
          finish_if_new(recipe, finder, layout, recipe.read(exception + layout.type()),
                        recipe.read(exception + fields.traceback));
        });
      }
    }
    add_failed_imports(finder, layout, anchors);
  });
}

}  // namespace hookline::cpython
