// A file counts when the require or the load that ran it returns. Its name is taken at the start,
// as the program wrote it.
#include <algorithm>

#include "runtimes/ruby/functions.h"

namespace hookline::ruby {
namespace {

// The source has one such call, but the compiler may have made a copy for each of several paths.
std::vector<Address> calls_of(const Function& function, Address callee) {
  std::vector<Address> found;
  for (const Call& call : function.calls()) {
    if (call.callee == Value::of_number(callee)) found.push_back(call.address);
  }
  return found;
}

// `loaded` is what the function returns when it has run a file, if it can also return otherwise.
void add_file(Finder& finder, const Layout& layout, const Function& function,
              const std::string& title, Address callee_with_name,
              std::optional<std::uint32_t> loaded) {
  for (const Address call : calls_of(function, callee_with_name)) {
    const Spot with_name = Spot::at(function, call);
    finder.add("file", title, with_name, [&](Recipe& recipe) {
      recipe.keep_note(recipe.get(with_name.frame()) + file_note,
                       {recipe.get(with_name.argument(0))});
      recipe.skip();
    });
  }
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

// The function, or one of Ruby's own within two calls of it, that calls `wanted`.
const Function& find_caller_of(Finder& finder, const Function& start, Address wanted,
                               std::string_view title) {
  CodeFile& code = finder.code();
  Functions level{&start};
  for (int depth = 0; depth <= 2; ++depth) {
    Functions callers = level;
    std::erase_if(callers,
                  [wanted](const Function* each) { return calls_of(*each, wanted).empty(); });
    if (!callers.empty()) return code.only(callers, title);
    for (const Function* caller : std::exchange(level, {})) {
      for (const Call& call : caller->calls()) {
        if (call.callee.number() && !finder.symbols().is_exported(call.callee.offset))
          level.push_back(&code.function_at(call.callee.offset));
      }
    }
  }
  throw NotFound{"its {} was not found", title};
}

// Every require goes through require_internal. It begins by encoding the name, and returns 1 if it
// has loaded the file.
void add_requires(Finder& finder, const Layout& layout) {
  const Address encode = finder.symbols().exported("rb_str_encode_ospath");
  const Function& require = find_caller_of(
      finder, finder.code().exported_function("rb_require_string"), encode, "require_internal");
  add_file(finder, layout, require, "require_internal", encode, 1);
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
  const Address find = finder.symbols().exported("rb_find_file");
  const Function& load =
      find_caller_of(finder, code.only(found, "Kernel#load"), find, "Kernel#load");
  add_file(finder, layout, load, "Kernel#load", find, std::nullopt);
}

}  // namespace

void find_loaded_files(Finder& finder, const Layout& layout, const Anchors& anchors) {
  finder.attempt({"file"}, [&] {
    add_requires(finder, layout);
    add_loads(finder, layout, anchors);
  });
}

}  // namespace hookline::ruby
