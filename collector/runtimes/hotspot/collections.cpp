// A collection is what a GCMemoryManager counts, and so what its MXBean shows. A concurrent cycle
// may call gc_begin and gc_end several times and on several threads, with flags that say which call
// is which. ZGC and Shenandoah also have managers for their pauses, which record no use of memory.
#include <algorithm>
#include <set>

#include "binary/code/getters.h"
#include "runtimes/hotspot/functions.h"

namespace hookline::hotspot {
namespace {

// The arguments of gc_begin and gc_end, after the manager.
constexpr size_t records_use_before = 2;
constexpr size_t records_use_after = 1;
constexpr size_t counts_collection = 4;
constexpr size_t cause_argument = 5;

// In a manager, a GCStatInfo, a MemoryUsage and a MemoryPool. They are the same in JDK 8 to 25.
constexpr std::uint64_t name_in_manager = 96;
constexpr std::uint64_t uses_after_gc = 32;
constexpr std::uint64_t use_bytes = 32;
constexpr std::uint64_t used_in_use = 8;
constexpr std::uint64_t committed_in_use = 16;
constexpr std::uint64_t name_in_pool = 8;
constexpr std::uint64_t type_in_pool = 16;
constexpr std::uint64_t heap_pool = 1;
constexpr size_t most_heap_pools = 3;

constexpr std::string_view collection_begin = "_ZN15GCMemoryManager8gc_beginE*";
constexpr std::string_view collection_end = "_ZN15GCMemoryManager6gc_endE*";
constexpr std::string_view pools_list = "_ZN13MemoryService11_pools_listE";

// Where a function stores to its first argument's object.
struct OwnStore {
  Address instruction;
  std::uint64_t offset;
  Value value;
};

std::vector<OwnStore> stores_to_own_object(const Function& function) {
  const Value object = MachineState{function.image()}.argument(0);
  std::vector<OwnStore> stores;
  function.visit([&](const Visit& visit) {
    for (const Access& access : visit.accesses) {
      const auto offset = access.address.distance_from(object);
      if (offset && access.stored && access.size >= sizeof(Address))
        stores.push_back({visit.instruction.address, *offset, *access.stored});
    }
  });
  return stores;
}

// From JDK 11 a manager is given its name. Before, each is of its own class.
Term name_of_manager(Recipe& recipe, Finder& finder, const Layout& layout, const Term& manager) {
  constexpr std::string_view own_name = "_ZN17CopyMemoryManager4nameEv";
  if (!finder.symbols().find(own_name)) {
    const Address constructor = finder.symbols().named("_ZN15GCMemoryManagerC2EPKc*").address;
    const auto base = finder.symbols().find("_ZN13MemoryManagerC2EPKc*");
    const auto sets_name = [&](Address function) {
      return std::ranges::count(stores_to_own_object(finder.code().function_at(function)),
                                name_in_manager, &OwnStore::offset) != 0;
    };
    if (!sets_name(constructor) && !(base && sets_name(base->address)))
      throw NotFound{"the place of a memory manager's name was not found"};
    return recipe.read(manager + name_in_manager);
  }
  constexpr std::string_view model = "_ZTV17CopyMemoryManager";
  const std::uint64_t slot = layout.slot_of(own_name, model);
  std::set<Address> name_functions;
  for (const ElfSymbol& symbol : finder.symbols().starting_with("_ZN", "MemoryManager4nameEv"))
    name_functions.insert(symbol.address);
  return layout
      .look_up_class(recipe, manager,
                     [&](Address table) {
                       const Address function = finder.image().pointer(table + slot);
                       return name_functions.contains(function)
                                  ? returned_constant(finder.image(), function).value_or(0)
                                  : 0;
                     })
      .bytes;
}

// Each JDK numbers its causes differently, and GCCause::to_string has the words for them.
Term name_of_cause(Recipe& recipe, const Finder& finder, const Layout& layout, const Term& cause) {
  constexpr std::uint64_t most_causes = 64;
  const Address function = finder.symbols().named("_ZN7GCCause9to_stringENS_5CauseE").address;
  const auto unknown = returned_constant(finder.image(), function, most_causes);
  std::map<std::uint64_t, std::uint64_t> names;
  for (std::uint64_t number = 0; number < most_causes; ++number) {
    const auto name = returned_constant(finder.image(), function, number);
    if (name && name != unknown) names.emplace(number, *name);
  }
  return layout.look_up_text(recipe, recipe.mask(cause, UINT32_MAX), names).bytes;
}

void require_flag(Recipe& recipe, const Spot& spot, size_t argument) {
  recipe.skip_if(recipe.mask(recipe.get(spot.argument(argument)), UINT8_MAX) == 0);
}

void add_end(Finder& finder, const Layout& layout, std::string_view probe, bool has_cause) {
  const Spot spot = Spot::at_entry(finder.code().named_function(collection_end));
  finder.add(probe, "the start of gc_end", spot, [&](Recipe& recipe) {
    require_flag(recipe, spot, counts_collection);
    require_flag(recipe, spot, records_use_after);
    recipe.finish({name_of_manager(recipe, finder, layout, recipe.get(spot.argument(0))),
                   has_cause ? name_of_cause(recipe, finder, layout,
                                             recipe.get(spot.argument(cause_argument)))
                             : Term{}});
  });
}

void add_collections(Finder& finder, const Layout& layout) {
  const Spot spot = Spot::at_entry(finder.code().named_function(collection_begin));
  finder.add("collection", "the start of gc_begin", spot, [&](Recipe& recipe) {
    require_flag(recipe, spot, records_use_before);
    recipe.finish({name_of_manager(recipe, finder, layout, recipe.get(spot.argument(0)))});
  });
  add_end(finder, layout, "collection_end", false);
}

// A manager has the figures of its last collection before those of the current one.
std::uint64_t offset_of_last_figures(Finder& finder) {
  const Function& setup = finder.code().function_at(
      finder.symbols().named("_ZN15GCMemoryManager23initialize_gc_stat_infoEv").address);
  const std::vector<OwnStore> stores = stores_to_own_object(setup);
  if (stores.empty()) throw NotFound{"the place of a collection's figures was not found"};
  return std::ranges::min(stores, {}, &OwnStore::offset).offset;
}

// Runs the body for each pool of the heap, with the pool and its MemoryUsage.
void for_each_heap_pool(Recipe& recipe, const Layout& layout, const Term& figures,
                        const std::function<void(const Term& pool, const Term& use)>& body) {
  const Layout::List pools = layout.list_at(recipe, pools_list);
  const Term use = recipe.read(figures + uses_after_gc);
  recipe.skip_if(recipe.read(use + committed_in_use) == 0);  // nothing was recorded
  const Term end = recipe.add(pools.elements, recipe.multiply(pools.length, sizeof(Address)));
  recipe.repeat_while([&] { return pools.elements < end; },
                      [&] {
                        const Term pool = recipe.read(pools.elements);
                        recipe.when(recipe.read(pool + type_in_pool, 4) == heap_pool,
                                    [&] { body(pool, use); });
                        recipe.assign(pools.elements, pools.elements + sizeof(Address));
                        recipe.assign(use, use + use_bytes);
                      });
}

// The probe stands where gc_end makes the current figures the last ones.
void add_heap(Finder& finder, const Layout& layout) {
  const Function& function = finder.code().named_function(collection_end);
  const std::uint64_t last = offset_of_last_figures(finder);
  std::vector<OwnStore> stores = stores_to_own_object(function);
  std::erase_if(stores, [last](const OwnStore& store) { return store.offset != last; });
  if (stores.empty()) throw NotFound{"the place where gc_end keeps its figures was not found"};
  for (const OwnStore& store : stores) {
    const Spot spot = Spot::at(function, store.instruction);
    const std::optional<Value> figures =
        function.state_before(store.instruction).locate(store.value);
    if (!figures) throw NotFound{"the figures that gc_end keeps are not at hand"};
    finder.add("heap", "gc_end", spot, [&](Recipe& recipe) {
      const Term total = recipe.variable(0);
      for_each_heap_pool(recipe, layout, recipe.get(spot.translate(*figures)),
                         [&](const Term&, const Term& use) {
                           recipe.assign(total, recipe.add(total, recipe.read(use + used_in_use)));
                         });
      recipe.finish({total});
    });
    for (size_t wanted = 0; wanted < most_heap_pools; ++wanted) {
      finder.add("pool", "gc_end", spot, [&](Recipe& recipe) {
        const Term number = recipe.variable(0);
        for_each_heap_pool(
            recipe, layout, recipe.get(spot.translate(*figures)),
            [&](const Term& pool, const Term& use) {
              recipe.when(number == wanted, [&] {
                recipe.finish({recipe.read(use + used_in_use), recipe.read(pool + name_in_pool)});
              });
              recipe.assign(number, number + 1);
            });
        recipe.skip();
      });
    }
  }
}

// The list also has the managers of code and of metadata, which never collect.
void add_counter(Finder& finder, const Layout& layout) {
  const Value manager_of_call = MachineState{finder.image()}.argument(0);
  const auto increments = find_increments(finder.code().named_function(collection_end));
  const auto count =
      increments.size() == 1 ? increments[0].second.distance_from(manager_of_call) : std::nullopt;
  if (!count) return;
  const std::uint64_t last = offset_of_last_figures(finder);
  finder.add_counter({"gc"}, {}, [&](Recipe& recipe) {
    const Layout::List managers = layout.list_at(recipe, "_ZN13MemoryService14_managers_listE");
    const Term end =
        recipe.add(managers.elements, recipe.multiply(managers.length, sizeof(Address)));
    const Term total = recipe.variable(0);
    const auto add_manager = [&](const Term& manager) {
      const Term use = recipe.read(recipe.read(manager + last) + uses_after_gc);
      recipe.when(recipe.read(use + committed_in_use) != 0,
                  [&] { recipe.assign(total, recipe.add(total, recipe.read(manager + *count))); });
    };
    recipe.repeat_while(
        [&] { return managers.elements < end; },
        [&] {
          const Term manager = recipe.read(managers.elements);
          const Term name = recipe.read(name_of_manager(recipe, finder, layout, manager), 4);
          recipe.when(name != word_of("Code"),
                      [&] { recipe.when(name != word_of("Meta"), [&] { add_manager(manager); }); });
          recipe.assign(managers.elements, managers.elements + sizeof(Address));
        });
    recipe.finish({total});
  });
}

}  // namespace

void find_collections(Finder& finder, const Layout& layout) {
  finder.attempt({"collection"}, [&] { add_collections(finder, layout); });
  finder.attempt({"cause"}, [&] { add_end(finder, layout, "cause", true); });
  finder.attempt({"heap", "pool"}, [&] { add_heap(finder, layout); });
  finder.attempt({}, [&] { add_counter(finder, layout); });
}

}  // namespace hookline::hotspot
