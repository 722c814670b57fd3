// A file counts when the require or the load that ran it returns. Its name is taken at the start,
// as the program wrote it.
#include <algorithm>

#include "runtimes/ruby/functions.h"

namespace hookline::ruby {
namespace {

bool calls(const Function& function, Address callee) {
  return std::ranges::any_of(function.calls(),
                             [callee](const Call& call) { return call.callee.number() == callee; });
}

// `loaded` is what the function returns when it has run a file, if it can also return otherwise.
void add_file(Finder& finder, const Layout& layout, const Function& function,
              const std::string& title, const Spot& with_name, size_t name_argument,
              std::optional<std::uint32_t> loaded) {
  finder.add("file", title, with_name, [&](Recipe& recipe) {
    recipe.keep_note(recipe.get(with_name.frame()) + file_note,
                     {recipe.get(with_name.argument(name_argument))});
    recipe.skip();
  });
  for (const Address exit : function.exits()) {
    const Spot spot = Spot::at(function, exit);
    if (function.at(exit)->flow != Instruction::Flow::returns)
      throw NotFound{"its {} ends in a tail call", title};
    finder.add("file", "the end of " + title, spot, [&](Recipe& recipe) {
      const Recipe::Note name = recipe.take_note(recipe.get(spot.frame()) + file_note);
      recipe.skip_if(name.was_there == 0);
      if (loaded) recipe.skip_if(recipe.mask(recipe.get(spot.result()), UINT32_MAX) != *loaded);
      const RubyText text = layout.text_of(recipe, name.words[0]);
      recipe.finish({text.bytes, text.length});
    });
  }
}

// ruby_require_internal makes a String of its argument, and passes that to the function that every
// require goes through.
void add_requires(Finder& finder, const Layout& layout) {
  CodeFile& code = finder.code();
  const std::vector<Call> made = code.exported_function("ruby_require_internal").calls();
  const Address string_maker = finder.symbols().exported("rb_setup_fake_str");
  const auto maker = std::ranges::find(made, Value::of_number(string_maker), &Call::callee);
  for (const Call& call : made) {
    if (maker == made.end() || !call.callee.number() ||
        call.before.argument(1) != Value::produced_by(maker->address))
      continue;
    const Function& require = code.function_at(call.callee.offset);
    const Function& usual_way = code.exported_function("rb_require_string");
    const auto leads_there = [&](const Call& step) {
      return step.callee.number() && (step.callee.offset == require.entry() ||
                                      calls(code.function_at(step.callee.offset), require.entry()));
    };
    if (std::ranges::none_of(usual_way.calls(), leads_there))
      throw NotFound{"the compiler has made more than one require_internal"};
    return add_file(finder, layout, require, "require_internal", Spot::at_entry(require), 1, 1);
  }
  throw NotFound{"its require_internal was not found"};
}

// Kernel#load is defined beside $LOADED_FEATURES. It has made a String of its argument by the time
// that it looks for the file.
void add_loads(Finder& finder, const Layout& layout, const Anchors& anchors) {
  CodeFile& code = finder.code();
  Functions found;
  for (const Function* setup : code.users_of(anchors.load)) {
    for (const Call& call : setup->calls()) {
      const auto name = call.before.argument(0).number();
      const auto method = call.before.argument(1).number();
      if (name && method && finder.image().text(*name) == "load" &&
          finder.image().offset_of_code(*method))
        found.push_back(&code.function_at(*method));
    }
  }
  found.erase(std::ranges::unique(found).begin(), found.end());
  const Function& load = code.only(found, "Kernel#load");
  const Value search = Value::of_number(finder.symbols().exported("rb_find_file"));
  const std::vector<Call> made = load.calls();
  if (std::ranges::count(made, search, &Call::callee) != 1)
    throw NotFound{"the place where Kernel#load looks for its file was not found"};
  add_file(finder, layout, load, "Kernel#load",
           Spot::at(load, std::ranges::find(made, search, &Call::callee)->address), 0,
           std::nullopt);
}

}  // namespace

void find_loaded_files(Finder& finder, const Layout& layout, const Anchors& anchors) {
  finder.attempt({"file"}, [&] {
    add_requires(finder, layout);
    add_loads(finder, layout, anchors);
  });
}

}  // namespace hookline::ruby
