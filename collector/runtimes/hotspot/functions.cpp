#include "runtimes/hotspot/functions.h"

#include "binary/code/getters.h"

namespace hookline::hotspot {
namespace {

// What the operation's name() would return. Most look it up by their type().
JavaText name_of_operation(Recipe& recipe, Finder& finder, const Layout& layout,
                           const Term& operation) {
  const Image& image = finder.image();
  constexpr std::string_view usual_name = "_ZNK12VM_Operation4nameEv";
  constexpr std::string_view usual_table = "_ZTV13VM_ThreadDump";
  const std::optional<ElfSymbol> by_type =
      finder.symbols().find(usual_name);  // virtual after JDK 11
  const std::uint64_t name_slot = by_type ? layout.slot_of(usual_name, usual_table) : 0;
  const std::uint64_t type_slot = layout.slot_of("_ZNK13VM_ThreadDump4typeEv", usual_table);

  const Address names = finder.symbols().named("_ZN12VM_Operation6_namesE").address;
  const auto is_operation = layout.test_for_heir_of("12VM_Operation", usual_table);
  return layout.look_up_class(recipe, operation, [&](Address table) -> Address {
    if (!is_operation(table)) return 0;
    const Address own = image.pointer(table + name_slot);
    if (by_type && own != by_type->address) return returned_constant(image, own).value_or(0);
    const auto type = returned_constant(image, image.pointer(table + type_slot));
    return type ? image.pointer(names + *type * sizeof(Address)) : 0;
  });
}

void add_start(Finder& finder, std::string_view probe, std::string_view title,
               std::string_view symbol,
               const std::function<void(Recipe&, const Spot&)>& write = {}) {
  const Spot spot = Spot::at_entry(finder.code().named_function(symbol));
  const std::string place = fmt::format("the start of {}", title);
  if (!write) return finder.add(probe, place, spot);
  finder.add(probe, place, spot, [&](Recipe& recipe) { write(recipe, spot); });
}

constexpr std::string_view safepoint_begin = "_ZN14RuntimeService22record_safepoint_beginE*";
constexpr std::string_view safepoint_end = "_ZN14RuntimeService20record_safepoint_endE*";
constexpr std::string_view evaluate = "_ZN12VM_Operation8evaluateEv";
constexpr std::string_view exit_globals = "_Z12exit_globalsv";
constexpr std::string_view class_loaded = "_ZN19ClassLoadingService19notify_class_loadedE*";
constexpr std::string_view class_unloaded = "_ZN19ClassLoadingService21notify_class_unloadedE*";
constexpr std::string_view compile = "_ZN13CompileBroker25invoke_compiler_on_methodE*";

void add_pauses(Finder& finder, const Layout& layout) {
  add_start(finder, "safepoint", "record_safepoint_begin", safepoint_begin);
  add_start(finder, "safepoint_end", "record_safepoint_end", safepoint_end);
  add_start(finder, "exit", "exit_globals", exit_globals);
  add_start(finder, "operation", "VM_Operation::evaluate", evaluate,
            [&](Recipe& recipe, const Spot& spot) {
              const JavaText name =
                  name_of_operation(recipe, finder, layout, recipe.get(spot.argument(0)));
              recipe.finish({name.bytes, name.length});
            });
}

void add_classes(Finder& finder, const Layout& layout) {
  const auto name_class = [&](Recipe& recipe, const Spot& spot) {
    const JavaText name = layout.name_of_class(recipe, recipe.get(spot.argument(0)));
    recipe.finish({name.bytes, name.length});
  };
  finder.attempt({"class_loaded"}, [&] {
    add_start(finder, "class_loaded", "notify_class_loaded", class_loaded, name_class);
  });
  finder.attempt({"class_unloaded"}, [&] {
    add_start(finder, "class_unloaded", "notify_class_unloaded", class_unloaded, name_class);
  });
}

void add_compilations(Finder& finder) {
  add_start(finder, "compile", "invoke_compiler_on_method", compile);
  const Function& function = finder.code().named_function(compile);
  for (const Address exit : function.exits())
    finder.add("compile_end", "the end of invoke_compiler_on_method", Spot::at(function, exit));
}

// Throwable's constructor calls it, with a handle of the exception.
void add_exceptions(Finder& finder, const Layout& layout) {
  const Spot spot = Spot::at_entry(finder.code().exported_function("JVM_FillInStackTrace"));
  finder.add("exception", "the start of JVM_FillInStackTrace", spot, [&](Recipe& recipe) {
    const Term exception = recipe.read(recipe.get(spot.argument(1)));
    const JavaText name = layout.name_of_class(recipe, layout.class_of(recipe, exception));
    recipe.finish({name.bytes, name.length});
  });
}

// It rises at the begin and at the end of each safepoint.
void add_pause_counter(Finder& finder) {
  const Address counter =
      finder.symbols().named("_ZN20SafepointSynchronize18_safepoint_counterE").address;
  finder.add_counter({"gc_pause", "vm_pause"}, {}, [&](Recipe& recipe) {
    recipe.finish({recipe.shift_right(recipe.read(recipe.in_file(counter), 4), 1)});
  });
}

}  // namespace

void find_probes(Finder& finder) {
  const Layout layout{finder.code()};
  const bool has_usdt = !finder.usdt_sites("hotspot:vmops__begin").empty();
  if (!has_usdt) {
    finder.attempt({"safepoint"}, [&] { add_pauses(finder, layout); });
    add_classes(finder, layout);
    finder.attempt({"compile"}, [&] { add_compilations(finder); });
  }
  find_collections(finder, layout);
  finder.attempt({"exception"}, [&] { add_exceptions(finder, layout); });
  finder.attempt({}, [&] { add_pause_counter(finder); });
}

}  // namespace hookline::hotspot
