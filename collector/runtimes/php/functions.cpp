#include "runtimes/php/functions.h"

#include <algorithm>

#include "base/text.h"
#include "binary/code/getters.h"
#include "runtimes/php/fibers.h"
#include "runtimes/php/stacks.h"

namespace hookline::php {
namespace {

// Offsets that are the same in every PHP 7 and 8.
constexpr std::uint64_t class_in_object = 16;
// These are from 7.4.
constexpr std::uint64_t runs_after_gc_enabled = 24;
constexpr std::uint64_t name_in_file_handle = 40;

// All but the last are added to the collector's frame, since a destructor may call the collector
// again.
enum NoteName : std::uint64_t { collection_note = 1, pause_note, cause_note, asked_note };

struct Version {
  std::string text;
  int number = 0;  // 804 for 8.4

  void require_at_least(int oldest) const {
    constexpr int first_unknown = 900;
    if (number < oldest || number >= first_unknown)
      throw NotFound{"it is PHP {}, and hookline knows that layout from {}.{} to 8",
                     text.empty() ? "of an unknown version" : text, oldest / 100, oldest % 100};
  }
};

Version find_version(const Image& image) {
  constexpr std::string_view header = "X-Powered-By: PHP/";
  for (const Address address : image.find_bytes(header)) {
    const std::string text = image.text(address + header.size());
    const auto parts = split(text, '.');
    if (parts.size() >= 3)
      return {text, parse_integer<std::uint8_t>(parts[0]).value_or(0) * 100 +
                        parse_integer<std::uint8_t>(parts[1]).value_or(0)};
  }
  return {};
}

// The collector adds one to its count of runs for each pass, and makes a second pass after calling
// destructors. A pass is a collection, and the passes of one call are a pause.
// Returns where the passes begin.
std::vector<Spot> add_collections(Finder& finder, const Value& runs) {
  const Function& collector = finder.code().exported_function("zend_gc_collect_cycles");
  const auto end = [&](const char* probe, NoteName name, const Spot& spot, bool has_result) {
    finder.add(probe, "zend_gc_collect_cycles", spot, [&](Recipe& recipe) {
      recipe.skip_if(recipe.take_note(recipe.get(spot.frame()) + name).was_there == 0);
      recipe.finish({has_result ? recipe.mask(recipe.get(spot.result()), INT32_MAX) : Term{0}});
    });
  };
  // A fatal error in a destructor leaves the collector by a long jump, and its notes behind.
  const Spot entry = Spot::at_entry(collector);
  for (const NoteName name : {collection_note, pause_note}) {
    finder.add(name == pause_note ? "pause" : "collection", "zend_gc_collect_cycles", entry,
               [&](Recipe& recipe) {
                 recipe.take_note(recipe.get(entry.frame()) + name);
                 recipe.skip();
               });
  }
  std::vector<Spot> passes;
  for (const auto& [address, counter] : find_increments(collector)) {
    // A thread-safe PHP has it in thread-local storage, and arm64 reaches it through its page.
    constexpr std::uint64_t page_bytes = 4096;
    if (counter.number() ? counter != runs
                         : counter.offset % page_bytes != runs.offset % page_bytes)
      continue;
    // Two probes on one instruction have no certain order, so the end of a pass stands just before
    // the begin of the next.
    const auto [before, spot_of_begin] = Spot::pair_at(collector, address);
    const Spot& spot = spot_of_begin;
    passes.push_back(spot);
    end("collection_end", collection_note, before, false);
    for (const NoteName name : {collection_note, pause_note}) {
      finder.add(name == pause_note ? "pause" : "collection", "zend_gc_collect_cycles", spot,
                 [&](Recipe& recipe) {
                   const Term own_name = recipe.get(spot.frame()) + name;
                   const Term was_open = recipe.take_note(own_name).was_there;
                   recipe.keep_note(own_name, {});
                   if (name == pause_note) recipe.skip_if(was_open != 0);
                   recipe.finish();
                 });
    }
  }
  if (passes.empty()) throw NotFound{"the place where its collector counts a run was not found"};
  for (const Address exit : collector.exits()) {
    if (collector.at(exit)->flow != Instruction::Flow::returns)
      throw NotFound{"its collector ends in a tail call"};
    end("collection_end", collection_note, Spot::at(collector, exit), true);
    end("pause_end", pause_note, Spot::at(collector, exit), false);
  }
  return passes;
}

// The table of built-in functions has each one's name, and then its code.
const Function& builtin_named(CodeFile& code, const std::string& name) {
  const Image& image = code.image();
  Functions found;
  for (const Address text : image.find_bytes({name.c_str(), name.size() + 1})) {
    for (const Address member : image.find_pointers_to(text)) {
      if (const Address handler = image.pointer(member + sizeof(Address));
          image.offset_of_code(handler))
        found.push_back(&code.function_at(handler));
    }
  }
  return code.only(found, name);
}

// gc_collect_cycles leaves a note, and always goes on to call the collector, which takes it. So an
// automatic collection passes no further probe.
void add_causes(Finder& finder, std::span<const Spot> passes) {
  const Function& builtin = builtin_named(finder.code(), std::string{collecting_function});
  finder.add("cause", "the start of gc_collect_cycles", Spot::at_entry(builtin),
             [](Recipe& recipe) {
               recipe.keep_note(asked_note, {});
               recipe.skip();
             });
  const Spot entry = Spot::at_entry(finder.code().exported_function("zend_gc_collect_cycles"));
  finder.add("cause", "zend_gc_collect_cycles", entry, [&](Recipe& recipe) {
    const Term name = recipe.get(entry.frame()) + cause_note;
    recipe.take_note(name);
    recipe.when(recipe.take_note(asked_note).was_there != 0, [&] { recipe.keep_note(name, {}); });
    recipe.skip();
  });
  for (const Spot& pass : passes) {
    finder.add("cause", "zend_gc_collect_cycles", pass, [&](Recipe& recipe) {
      recipe.finish({recipe.read_note(recipe.get(pass.frame()) + cause_note).was_there});
    });
  }
}

// The engine compiles a file through the pointer zend_compile_file, which opcache takes over. So
// the calls through that pointer see every file, whether or not it is cached.
void add_files(Finder& finder, const Version& version, std::span<const Address> ways) {
  const Value compiler = Value::of_number(finder.symbols().exported("zend_compile_file")).read();
  const auto name_of = [&](Recipe& recipe, const Term& handle) {
    const Term name = recipe.read(handle + name_in_file_handle);
    return version.number >= 801 ? name + text_in_string : name;
  };
  size_t calls = 0;
  for (const Function* function : finder.code().users_of(ways)) {
    for (const Call& call : function->calls()) {
      if (call.callee != compiler) continue;
      ++calls;
      const Address next = call.is_tail_call ? 0 : instruction_after(*function, call.address);
      const std::optional<Value> handle =
          call.is_tail_call || function->is_jumped_to(next)
              ? std::nullopt
              : function->state_before(next).locate(call.before.argument(0));
      if (!handle) {
        const Spot spot = Spot::at(*function, call.address);
        finder.add("file", "a call of zend_compile_file", spot, [&](Recipe& recipe) {
          recipe.finish({name_of(recipe, recipe.get(spot.argument(0)))});
        });
        continue;
      }
      const Value result = Value::at_start(convention_of(finder.image().machine()).result);
      const Spot spot = Spot::from(*function, next, {result, *handle});
      finder.add("file", "the return from zend_compile_file", spot, [&](Recipe& recipe) {
        recipe.skip_if(recipe.get(spot.result()) == 0);
        recipe.finish({name_of(recipe, recipe.get(spot.translate(*handle)))});
      });
    }
  }
  if (calls == 0) throw NotFound{"its calls of zend_compile_file were not found"};
}

void add_exceptions(Finder& finder, std::span<const Address> anchor) {
  const Function& thrower = finder.code().exported_function("zend_throw_exception_internal");
  if (&finder.code().only(finder.code().users_of(anchor), "place that throws") != &thrower)
    throw NotFound{"the compiler has split zend_throw_exception_internal"};
  const Spot spot = Spot::at_entry(thrower);
  finder.add("exception", "the start of zend_throw_exception_internal", spot, [&](Recipe& recipe) {
    const Term exception = recipe.get(spot.argument(0));
    recipe.skip_if(exception == 0);  // the engine passes one on
    recipe.finish(
        {recipe.read(recipe.read(exception + class_in_object) + name_in_class) + text_in_string});
  });
}

}  // namespace

void find_probes(Finder& finder) {
  finder.attempt({"switch"}, [&] { find_fibers(finder); });
  Version version;
  std::vector<Address> ways_to_compiler;
  std::vector<Address> anchor;
  const bool can_search =
      finder.attempt({"collection", "cause", "pause", "file", "exception"}, [&] {
        version = find_version(finder.image());
        finder.set_version(version.text);
        const Address compiler = finder.symbols().exported("zend_compile_file");
        ways_to_compiler = finder.image().find_slots_with(compiler);
        ways_to_compiler.push_back(compiler);
        anchor = finder.image().find_bytes("Exception thrown without a stack frame");
        finder.code().expect({ways_to_compiler, anchor});
      });
  if (!can_search) return;

  std::optional<Value> runs;
  std::vector<Spot> passes;
  finder.attempt({"collection", "cause", "pause"}, [&] {
    runs = returned_field(finder.image(), finder.symbols().exported("gc_enabled"))
               .plus(runs_after_gc_enabled);
    passes = add_collections(finder, *runs);
  });
  if (!passes.empty()) finder.attempt({"cause"}, [&] { add_causes(finder, passes); });
  finder.attempt({}, [&] {
    version.require_at_least(704);
    if (!runs || !runs->number()) return;
    finder
        .add_counter({"gc"}, {"cycle collector"},
                     [&](Recipe& recipe) { recipe.finish({recipe.get(runs->read(4))}); })
        .is_reset_at_times = true;  // at each request
  });
  finder.attempt({"file"}, [&] {
    version.require_at_least(704);
    add_files(finder, version, ways_to_compiler);
  });
  if (finder.usdt_sites("php:exception__thrown").empty()) {
    finder.attempt({"exception"}, [&] {
      version.require_at_least(700);
      add_exceptions(finder, anchor);
    });
  }
  find_stacks(finder, [&version] { version.require_at_least(704); });
}

}  // namespace hookline::php
