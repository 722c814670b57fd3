// A module is loaded when V8 has compiled it: as a function if it is CommonJS or built in, and
// otherwise as an ES module. Node.js may first try a file as the wrong kind, so only a compilation
// that succeeds counts, and none that was made only to tell the kind.
#include "runtimes/node/functions.h"

namespace hookline::node {
namespace {

// These are the same from Node.js 18 to 26, unless it was built to compress its pointers.
constexpr std::uint64_t name_in_source = 8;
constexpr std::uint64_t pointer_tag = 1;
constexpr std::uint64_t type_in_map = 12;
constexpr std::uint64_t length_in_string = 12;
constexpr std::uint64_t first_member = 16;  // the characters, or the string that has them
constexpr std::uint64_t second_member = 24;
enum StringType : std::uint64_t {
  sequential = 0,
  joined = 1,
  external = 2,
  forwarded = 5,
  form_bits = 7,
  one_byte_bit = 8,
  first_other_type = 0x80
};

// Gives the characters, their size in bytes, and the size of one.
void finish_with_string(Recipe& recipe, const Term& tagged) {
  const auto finish_with = [&recipe](const Term& text) { recipe.finish({text, text, 1}); };
  const auto type_of = [&recipe](const Term& object) {
    return recipe.read(recipe.read(object) - pointer_tag + type_in_map, 2);
  };
  const auto length_of = [&recipe](const Term& string) {
    return recipe.read(string + length_in_string, 4);
  };
  recipe.when(recipe.mask(tagged, pointer_tag) == 0, [&] { finish_with(0); });
  const Term string = recipe.variable(tagged - pointer_tag);
  const Term type = type_of(string);
  recipe.when(type >= first_other_type, [&] { finish_with(0); });
  const Term length = length_of(string);
  // A joined string that has been used is all in its first half, which the length will show.
  const auto follow = [&] {
    recipe.assign(string, recipe.read(string + first_member) - pointer_tag);
    recipe.assign(type, type_of(string));
  };
  recipe.when(recipe.mask(type, form_bits) == joined, follow);
  recipe.when(recipe.mask(type, form_bits) == forwarded, follow);
  recipe.when(length_of(string) != length, [&] { finish_with(unreadable_text); });

  const Term text = recipe.variable(string + first_member);
  recipe.when(recipe.mask(type, form_bits) != sequential, [&] {
    recipe.when(recipe.mask(type, form_bits) != external, [&] { finish_with(unreadable_text); });
    recipe.assign(text, recipe.read(string + second_member));
  });
  recipe.when(recipe.mask(type, one_byte_bit) != 0, [&] { recipe.finish({text, length, 1}); });
  recipe.finish({text, recipe.add(length, length), 2});
}

void add_compiler(Finder& finder, std::string_view title, std::string_view symbol) {
  const Function& function = finder.code().named_function(symbol);
  const Spot start = Spot::at_entry(function);
  finder.add("module", fmt::format("the start of {}", title), start, [&](Recipe& recipe) {
    recipe.keep_note(source_note, {recipe.get(start.argument(1))});
    recipe.skip();
  });
  for (const Address exit : function.exits()) {
    if (function.at(exit)->flow != Instruction::Flow::returns)
      throw NotFound{"its {} ends in a tail call", title};
    const Spot end = Spot::at(function, exit);
    finder.add("module", fmt::format("the end of {}", title), end, [&](Recipe& recipe) {
      recipe.skip_if(recipe.get(end.result()) == 0);
      recipe.skip_if(recipe.read_note(trial_note).was_there != 0);
      const auto [was_there, words] = recipe.read_note(source_note);
      recipe.skip_if(was_there == 0);
      const Term handle = recipe.read(words[0] + name_in_source);
      recipe.when(handle == 0, [&] { recipe.finish({0, 0, 1}); });
      finish_with_string(recipe, recipe.read(handle));
    });
  }
}

// In a stripped file it is the function that is offered to JavaScript under this name. Null for a
// version that has none.
const Function* find_trial(CodeFile& code) {
  constexpr std::string_view symbol = "_ZN4node10contextifyL20ContainsModuleSyntaxE*";
  if (code.symbols().find(symbol)) return &code.named_function(symbol);
  using namespace std::string_view_literals;
  const std::vector<Address> names = code.image().find_bytes("containsModuleSyntax\0"sv);
  Functions found;
  for (const Function* user : code.users_of(names)) {
    for (const Call& call : user->calls()) {
      const std::optional<Address> callback = call.before.argument(4).number();
      if (callback && std::ranges::count(names, call.before.argument(3).number()) != 0)
        found.push_back(&code.function_at(*callback));
    }
  }
  return found.empty() ? nullptr : &code.only(found, "ContainsModuleSyntax");
}

void add_trial(Finder& finder, const Function& trial) {
  finder.add("module", "the start of ContainsModuleSyntax", Spot::at_entry(trial),
             [](Recipe& recipe) {
               recipe.keep_note(trial_note, {});
               recipe.skip();
             });
  for (const Address exit : trial.exits()) {
    finder.add("module", "the end of ContainsModuleSyntax", Spot::at(trial, exit),
               [](Recipe& recipe) {
                 recipe.take_note(trial_note);
                 recipe.skip();
               });
  }
}

}  // namespace

void find_modules(Finder& finder, int major) {
  require_known(major);
  if (const auto size = finder.symbols().find_export("v8dbg_TaggedSize");
      size && finder.image().number<int>(*size) != sizeof(Address))
    throw NotFound{"it was built to compress its pointers, and hookline does not know that layout"};
  constexpr std::string_view inner = "_ZN2v814ScriptCompiler23CompileFunctionInternalE*";
  add_compiler(finder, "ScriptCompiler::CompileFunction",
               finder.symbols().find(inner) ? inner : "_ZN2v814ScriptCompiler15CompileFunctionE*");
  add_compiler(finder, "ScriptCompiler::CompileModule",
               "_ZN2v814ScriptCompiler13CompileModuleEPNS_7IsolateE*");
  if (const Function* trial = major >= 20 ? find_trial(finder.code()) : nullptr)
    add_trial(finder, *trial);
}

}  // namespace hookline::node
