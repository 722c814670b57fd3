// A collection is a call of the collector in which the interpreter's own count moves. From 3.13 the
// collector is also entered when it has nothing to do, and chooses the generation itself.
#include <algorithm>

#include "binary/code/getters.h"
#include "runtimes/cpython/functions.h"

namespace hookline::cpython {
namespace {

constexpr unsigned bits_for_generation = 21;

// The three counts of collections in one word, so that one subtraction tells which has moved.
Term packed_counts(Recipe& recipe, const Layout& layout, const Term& interpreter,
                   const std::optional<Term>& collected) {
  Term packed = recipe.variable(0);
  for (size_t generation = 0; generation < generations; ++generation) {
    const Term counts = layout.statistics(recipe, interpreter, generation);
    recipe.assign(packed, recipe.add(packed, recipe.shift_left(recipe.read(counts),
                                                               generation * bits_for_generation)));
    if (!collected) continue;
    const Term unreachable = recipe.add(recipe.read(counts + 8), recipe.read(counts + 16));
    recipe.assign(*collected, recipe.add(*collected, unreachable));
  }
  return packed;
}

// An offset that was wrong would show no collection at all, so the code must be seen to use it.
void require_use_of_layout(CodeFile& code, const Layout& layout, const Function& collector) {
  bool is_used = false;
  for (const Function* function : {&collector, &code.exported_function("PyGC_Collect")}) {
    function->visit([&](const Visit& visit) {
      for (RegisterNumber number = 0; number < register_count; ++number)
        is_used = is_used || visit.state[number].offset == layout.collecting();
      is_used = is_used || std::ranges::any_of(visit.accesses, [&](const Access& access) {
                  return access.address.offset == layout.collecting();
                });
    });
  }
  if (!is_used)
    throw NotFound{"its collector's state is not laid out as in CPython {}", layout.version()};
}

// A thread has a note while it is in gc.collect, of how many such calls are open. So an automatic
// collection passes no probe for this. The collector's own reason would not do: it is the same for
// the collections with which the interpreter shuts down.
void mark_calls_of_collect(Finder& finder) {
  const Function& collect = builtin_documented_as(finder.code(), "collect($module, /, generation=");
  finder.add("cause", "the start of gc.collect", Spot::at_entry(collect), [](Recipe& recipe) {
    recipe.keep_note(asked_note, {recipe.take_note(asked_note).words[0] + 1});
    recipe.skip();
  });
  for (const Address exit : collect.exits()) {
    finder.add("cause", "the end of gc.collect", Spot::at(collect, exit), [](Recipe& recipe) {
      const Term open = recipe.take_note(asked_note).words[0];
      recipe.when(open >= 2, [&] { recipe.keep_note(asked_note, {open - 1}); });
      recipe.skip();
    });
  }
}

void finish_with_cause(Recipe& recipe, const Term& generation) {
  recipe.finish({recipe.read_note(asked_note).was_there, generation});
}

// The note's name says which event the probes are for. The arguments of a span's end are whether it
// counts, the generation, and the objects collected. A cause is counted at the end too.
void add_span(Finder& finder, const Layout& layout, const Function& collector, NoteName note_name) {
  const bool is_pause = note_name == pause_note;
  const bool is_cause = note_name == cause_note;
  const std::string begin = is_pause ? "pause" : is_cause ? "cause" : "collection";
  const auto sum_for = [note_name](Recipe& recipe) {
    return note_name == collection_note ? std::optional{recipe.variable(0)} : std::nullopt;
  };
  const Spot entry = Spot::at_entry(collector);
  finder.add(begin, "the start of the collector", entry, [&](Recipe& recipe) {
    const Term name = recipe.get(entry.frame()) + note_name;
    const Term interpreter = recipe.read(recipe.get(entry.argument(0)) + Layout::interpreter);
    if (layout.minor() >= 13) {
      recipe.when(recipe.read(interpreter + layout.collecting(), 4) != 0, [&] {
        recipe.keep_note(name, {0});  // another collection is under way, and this call will return
        recipe.skip();
      });
    }
    const std::optional<Term> collected = sum_for(recipe);
    const Term counts = packed_counts(recipe, layout, interpreter, collected);
    recipe.keep_note(name, {interpreter, counts, collected.value_or(0)});
    is_cause ? recipe.skip() : recipe.finish();
  });
  for (const Address exit : collector.exits()) {
    const Spot spot = Spot::at(collector, exit);
    finder.add(
        is_cause ? begin : begin + "_end", "the end of the collector", spot, [&](Recipe& recipe) {
          const Recipe::Note note = recipe.take_note(recipe.get(spot.frame()) + note_name);
          const auto& [interpreter, counts_before, collected_before] = note.words;
          // One that began before the watch has no note.
          if (!is_cause) recipe.when(note.was_there == 0, [&] { recipe.finish({1}); });
          recipe.skip_if(interpreter == 0);
          if (is_pause && layout.collects_in_steps()) return recipe.finish({1});
          const std::optional<Term> collected = sum_for(recipe);
          const Term moved =
              recipe.subtract(packed_counts(recipe, layout, interpreter, collected), counts_before);
          const Term generation = recipe.variable(0);
          for (size_t older = 1; older < generations; ++older) {
            recipe.when(moved >= std::uint64_t{1} << (older * bits_for_generation),
                        [&] { recipe.assign(generation, older); });
          }
          if (is_cause) {
            recipe.skip_if(moved == 0);
            return finish_with_cause(recipe, generation);
          }
          recipe.finish(
              {moved, generation, recipe.subtract(collected.value_or(0), collected_before)});
        });
  }
}

void add_counter(Finder& finder, const Layout& layout) {
  const Value main =
      returned_field(finder.image(), finder.symbols().exported("PyInterpreterState_Main"));
  finder.add_counter({"gc"}, {"generation 0", "generation 1", "generation 2"}, [&](Recipe& recipe) {
    const Term interpreter = recipe.follow(main.read());
    const auto count = [&](size_t generation) {
      return recipe.read(layout.statistics(recipe, interpreter, generation));
    };
    recipe.finish({count(0), count(1), count(2)});
  });
}

// With no layout, every call of the collector is a pause.
void add_plain_pauses(Finder& finder, const Function& collector) {
  finder.add("pause", "the start of the collector", Spot::at_entry(collector));
  for (const Address exit : collector.exits()) {
    finder.add("pause_end", "the end of the collector", Spot::at(collector, exit),
               [](Recipe& recipe) { recipe.finish({1}); });
  }
}

}  // namespace

void find_collections(Finder& finder, const Layout& layout, const Anchors& anchors) {
  CodeFile& code = finder.code();
  finder.attempt({}, [&] { add_counter(finder, layout); });
  if (const auto starts = finder.usdt_sites("python:gc__start"); !starts.empty()) {
    finder.attempt({"cause"}, [&] {
      mark_calls_of_collect(finder);
      for (const ProbeSite* site : starts) {
        finder.add("cause", *site, [&](Recipe& recipe) {
          finish_with_cause(recipe, usdt_argument(recipe, *site, 0));
        });
      }
    });
    return;
  }
  const auto collector = [&]() -> const Function& {
    return code.only(code.users_of(anchors.collector), "collector");
  };
  const bool has_layout = finder.attempt({"collection", "cause"}, [&] {
    static_cast<void>(layout.minor());  // an unknown version is the best reason to give
    require_use_of_layout(code, layout, collector());
    add_span(finder, layout, collector(), collection_note);
  });
  if (has_layout) {
    finder.attempt({"cause"}, [&] {
      mark_calls_of_collect(finder);
      add_span(finder, layout, collector(), cause_note);
    });
  }
  finder.attempt({"pause"}, [&] {
    if (layout.is_free_threaded())
      throw NotFound{"a free-threaded Python stops its threads for only a part of each collection"};
    has_layout ? add_span(finder, layout, collector(), pause_note)
               : add_plain_pauses(finder, collector());
  });
}

}  // namespace hookline::cpython
