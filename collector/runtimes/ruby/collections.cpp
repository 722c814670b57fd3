// Ruby collects in steps, and has its flag during_gc set for each. The functions that set and clear
// it are inlined, so the probes stand at the stores to that flag. A step is a pause, and the step
// in which Ruby's count moves is the start of a collection.
#include <algorithm>
#include <set>

#include "binary/code/frames.h"
#include "binary/code/getters.h"
#include "runtimes/ruby/functions.h"
#include "runtimes/ruby/heap.h"

namespace hookline::ruby {
namespace {

// In the first byte of the collector's flags.
constexpr std::uint8_t mode_bits = 0x03;  // 0 between collections
constexpr std::uint8_t during_gc = 0x20;
constexpr std::uint8_t shutting_down = 0x18;  // neither collections nor steps are allowed

constexpr std::uint64_t minor_count_before_count = 56;  // and the major count follows it

struct Collector {
  Value state;  // the objspace
  std::uint64_t count;
  std::uint64_t flags;
};

Collector find_collector(const Finder& finder) {
  const Value count = returned_field(finder.image(), finder.symbols().exported("rb_gc_count"));
  const Value state = count.plus(0 - count.offset);
  for (const Access& access :
       summarise(finder.image(), finder.symbols().exported("rb_during_gc")).accesses) {
    const std::optional<std::uint64_t> flags = access.address.distance_from(state);
    if (flags && state.origin == Value::Origin::zero) return {state, count.offset, *flags};
  }
  throw NotFound{"its collector's state was not found"};
}

struct FlagStore {
  const Function* function;
  Address address;
  bool sets;
};

std::vector<FlagStore> flag_stores_in(const Function& function, const Collector& collector) {
  std::vector<FlagStore> stores;
  const Value stack = MachineState{function.image()}.stack();
  function.visit([&](const Visit& visit) {
    for (const Access& access : visit.accesses) {
      if (!access.stored || access.address.offset != collector.flags ||
          access.address.distance_from(stack))
        continue;
      // A store that settles other bits too is not one of these two.
      if (access.stored->ones == during_gc && access.stored->zeros == 0)
        stores.push_back({&function, visit.instruction.address, true});
      if (access.stored->zeros == during_gc && access.stored->ones == 0)
        stores.push_back({&function, visit.instruction.address, false});
    }
  });
  return stores;
}

// The anchor is in gc_enter. Where that was not inlined, its callers clear the flag, or call a
// function that does.
std::vector<FlagStore> find_flag_stores(CodeFile& code, const Collector& collector,
                                        const Anchors& anchors) {
  std::set<const Function*> seen;
  std::vector<FlagStore> all;
  const auto clears_flag = [&](const Function& function) {
    const std::vector<FlagStore> own = flag_stores_in(function, collector);
    if (seen.insert(&function).second) all.insert(all.end(), own.begin(), own.end());
    return std::ranges::count(own, false, &FlagStore::sets) != 0;
  };
  const auto calls_one_that_clears = [&](const Function& function) {
    constexpr std::uint64_t longest_gc_exit = 1024;
    bool does = false;
    for (const Call& call : function.calls()) {
      const auto callee =
          call.callee.number() ? find_fragment(code.image(), call.callee.offset) : std::nullopt;
      if (callee && !callee->starts_inside_frame &&
          callee->extent.end - callee->extent.start <= longest_gc_exit) {
        const auto stores = flag_stores_in(code.function_at(callee->extent.start), collector);
        if (!stores.empty() && std::ranges::count(stores, true, &FlagStore::sets) == 0)
          does = clears_flag(*stores.front().function);
      }
    }
    return does;
  };
  std::vector<Address> only_entering;
  for (const Function* function : code.users_of(anchors.pause)) {
    if (!clears_flag(*function) && !calls_one_that_clears(*function))
      only_entering.push_back(function->entry());
  }
  for (const Function* caller : code.users_of(only_entering)) {
    if (!clears_flag(*caller) && !calls_one_that_clears(*caller))
      throw NotFound{"the place where its function at {:#x} ends a pause was not found",
                     caller->entry()};
  }
  if (std::ranges::count(all, true, &FlagStore::sets) == 0)
    throw NotFound{"the place where it begins a pause was not found"};
  return all;
}

// Most steps only sweep a little, and each probe on them adds to their cost.
enum class Steps : std::uint8_t {
  all,
  with_no_collection_under_way,
  that_may_start_one  // with none under way at their begin
};

// Only one function raises the count, and it has stores of its own unless those were not inlined.
std::vector<FlagStore> stores_that_may_start_one(std::span<const FlagStore> all,
                                                 const Collector& collector) {
  std::vector<FlagStore> own;
  std::ranges::copy_if(all, std::back_inserter(own), [&](const FlagStore& store) {
    return std::ranges::any_of(find_increments(*store.function), [&](const auto& increment) {
      return increment.second.offset == collector.count;
    });
  });
  const auto has = [&own](bool sets) {
    return std::ranges::count(own, sets, &FlagStore::sets) != 0;
  };
  return has(true) && has(false) ? own : std::vector<FlagStore>{all.begin(), all.end()};
}

// The hit is no event if the store is to something else, or is part of Ruby's exit.
class StepProbes {
 public:
  StepProbes(Finder& finder, const Collector& collector, std::vector<FlagStore> stores)
      : finder_{finder}, collector_{collector}, stores_{std::move(stores)} {}

  void add(std::string_view probe, bool at_begin, Steps steps,
           const std::function<void(Recipe&, const Term&)>& write) const {
    for (const FlagStore& store : steps == Steps::that_may_start_one ? starting_stores_ : stores_) {
      if (store.sets != at_begin) continue;
      const Value written = address_used_by(*store.function, store.address);
      const Spot spot = Spot::from(*store.function, store.address, {written});
      finder_.add(probe, at_begin ? "gc_enter" : "gc_exit", spot, [&](Recipe& recipe) {
        const Term place = recipe.get(spot.translate(written));
        const Term flags = recipe.read(place, 1);
        if (steps == Steps::with_no_collection_under_way ||
            (steps == Steps::that_may_start_one && at_begin))
          recipe.skip_if(recipe.mask(flags, mode_bits) != 0);
        recipe.skip_if(recipe.mask(flags, shutting_down) == shutting_down);
        const Term state = recipe.follow(collector_.state);
        recipe.skip_if(place != state + collector_.flags);
        write(recipe, state);
      });
    }
  }

 private:
  Finder& finder_;
  const Collector& collector_;
  std::vector<FlagStore> stores_;
  std::vector<FlagStore> starting_stores_ = stores_that_may_start_one(stores_, collector_);
};

void add_collections(const StepProbes& steps, const Collector& collector) {
  steps.add("pause", true, Steps::all, [](Recipe& recipe, const Term&) { recipe.finish(); });
  steps.add("pause_end", false, Steps::all, [](Recipe& recipe, const Term&) { recipe.finish(); });
  steps.add("collection", true, Steps::that_may_start_one, [&](Recipe& recipe, const Term& state) {
    recipe.keep_note(collection_note, {recipe.read(state + collector.count)});
    recipe.finish();
  });
  steps.add(
      "collection_end", false, Steps::that_may_start_one, [&](Recipe& recipe, const Term& state) {
        const Recipe::Note before = recipe.take_note(collection_note);
        recipe.skip_if(before.was_there == 0);
        recipe.finish({recipe.subtract(recipe.read(state + collector.count), before.words[0])});
      });
}

// GC.start and ObjectSpace.garbage_collect are written in Ruby, around one function in C. The table
// of such functions has each one's code, two numbers, and its name. That function leaves a note,
// which the collection takes. So an automatic collection passes no further probe.
void mark_calls_of_start(Finder& finder) {
  using namespace std::string_view_literals;
  constexpr Address code_before_name = 16;
  const Image& image = finder.image();
  std::set<const Function*> found;
  for (const Address name : image.find_bytes("gc_start_internal\0"sv)) {
    for (const Address member : image.find_pointers_to(name)) {
      if (const Address code = image.pointer(member - code_before_name); image.offset_of_code(code))
        found.insert(&finder.code().function_at(code));
    }
  }
  const Function& start = finder.code().only({found.begin(), found.end()}, "GC.start");
  finder.add("cause", "the start of GC.start", Spot::at_entry(start), [](Recipe& recipe) {
    recipe.keep_note(asked_note, {});
    recipe.skip();
  });
  for (const Address exit : start.exits()) {
    if (start.at(exit)->flow != Instruction::Flow::returns) continue;
    finder.add("cause", "the end of GC.start", Spot::at(start, exit), [](Recipe& recipe) {
      recipe.take_note(asked_note);
      recipe.skip();
    });
  }
}

// The two counts must add up to the whole, which shows that their offsets are right.
void add_causes(const StepProbes& steps, const Collector& collector) {
  const std::uint64_t minor = collector.count - minor_count_before_count;
  steps.add("cause", true, Steps::that_may_start_one, [&](Recipe& recipe, const Term& state) {
    recipe.keep_note(cause_note,
                     {recipe.read(state + collector.count), recipe.read(state + minor + 8)});
    recipe.skip();
  });
  steps.add("cause", false, Steps::that_may_start_one, [&](Recipe& recipe, const Term& state) {
    const Recipe::Note before = recipe.take_note(cause_note);
    recipe.skip_if(before.was_there == 0);
    const Term count = recipe.read(state + collector.count);
    recipe.skip_if(count == before.words[0]);
    const Term major = recipe.read(state + minor + 8);
    recipe.fail_if(recipe.add(recipe.read(state + minor), major) != count);
    recipe.when(recipe.take_note(asked_note).was_there != 0, [&] { recipe.finish({2}); });
    recipe.finish({recipe.subtract(major, before.words[1])});
  });
}

// A collection is over in a step that ends with none under way, unless that step also began so and
// has started none.
void add_heap(const StepProbes& steps, const Layout& layout, const Collector& collector) {
  const char* const probe = counts_objects_by_size(layout) ? "heap" : "heap_bound";
  steps.add(probe, true, Steps::with_no_collection_under_way,
            [&](Recipe& recipe, const Term& state) {
              recipe.keep_note(sweep_note, {recipe.read(state + collector.count) + 1});
              recipe.skip();
            });
  steps.add(probe, false, Steps::with_no_collection_under_way,
            [&](Recipe& recipe, const Term& state) {
              recipe.skip_if(recipe.take_note(sweep_note).words[0] ==
                             recipe.read(state + collector.count) + 1);
              recipe.finish(
                  {live_bytes(recipe, layout, state + collector.flags, state + collector.count)});
            });
}

}  // namespace

void find_collections(Finder& finder, const Layout& layout, const Anchors& anchors) {
  std::optional<Collector> collector;
  const bool has_state = finder.attempt({"collection", "pause", "cause", "heap"}, [&] {
    collector = find_collector(finder);
    finder.add_counter({"gc"}, {"mark and sweep"}, [&](Recipe& recipe) {
      recipe.finish({recipe.read(recipe.follow(collector->state) + collector->count)});
    });
  });
  if (!has_state) return;
  std::optional<StepProbes> steps;
  const bool has_steps = finder.attempt({"collection", "pause", "cause", "heap"}, [&] {
    steps.emplace(finder, *collector, find_flag_stores(finder.code(), *collector, anchors));
    add_collections(*steps, *collector);
  });
  if (!has_steps) return;
  finder.attempt({"cause"}, [&] {
    static_cast<void>(layout.series());
    mark_calls_of_start(finder);
    add_causes(*steps, *collector);
  });
  finder.attempt({"heap"}, [&] { add_heap(*steps, layout, *collector); });
}

}  // namespace hookline::ruby
