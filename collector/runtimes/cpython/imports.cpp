// An import statement has importlib's _find_and_load do the work, and that call is the span.
//
// importlib.import_module calls it from Python, where no probe can stand. But every module that is
// loaded has its body run, by one of three functions in C. So a body that no import statement has
// asked for is a load too. A thread's note has a bit for each of its open import statements, which
// is set until that statement's body runs.
//
// `import a.b` first imports `a`, which may import `a.b` itself. So a name has a note too, under
// its hash, which says how many statements are open for it and whether it has been loaded within
// them. If it has, a statement is a load only if it has run a body of its own.
#include <algorithm>
#include <set>

#include "binary/code/getters.h"
#include "runtimes/cpython/functions.h"

namespace hookline::cpython {
namespace {

// The bits lie beneath a one, so the note can go when the last import has ended.
constexpr std::uint64_t no_open_import = 1;

void open_import(Recipe& recipe, const Term& hash) {
  const Recipe::Note open = recipe.take_note(open_imports_note);
  const Term& bits = open.words[0];
  recipe.when(open.was_there == 0, [&] { recipe.assign(bits, no_open_import); });
  recipe.keep_note(open_imports_note, {recipe.shift_left(bits, 1) + 1});
  const Recipe::Note name = recipe.take_note(hash);
  recipe.keep_note(hash, {name.words[0] + 1, name.words[1]});
}

// The hit is no event if the import began before the watch.
void close_import(Recipe& recipe, const Term& hash, const Term& has_succeeded) {
  const Term has_run_no_body = recipe.variable(0);
  {
    const Recipe::Note open = recipe.take_note(open_imports_note);
    recipe.skip_if(open.was_there == 0);
    recipe.assign(has_run_no_body, recipe.mask(open.words[0], 1));
    const Term bits = recipe.shift_right(open.words[0], 1);
    recipe.when(bits != no_open_import, [&] { recipe.keep_note(open_imports_note, {bits}); });
  }
  const Recipe::Note name = recipe.take_note(hash);
  const Term& open_statements = name.words[0];
  const Term& was_loaded = name.words[1];
  recipe.when(open_statements >= 2, [&] {
    recipe.keep_note(hash, {open_statements - 1, has_succeeded});
  });
  recipe.when(was_loaded != 0,
              [&] { recipe.when(has_run_no_body != 0, [&] { recipe.finish({0}); }); });
  recipe.finish({has_succeeded});
}

void skip_if_asked_for(Recipe& recipe, const Term& hash) {
  const Recipe::Note open = recipe.take_note(open_imports_note);
  recipe.when(open.was_there != 0, [&] {
    const Term& bits = open.words[0];
    recipe.keep_note(open_imports_note, {recipe.mask(bits, ~std::uint64_t{1})});
    recipe.skip_if(recipe.mask(bits, 1) != 0);
    const Recipe::Note name = recipe.take_note(hash);
    recipe.when(name.was_there != 0, [&] { recipe.keep_note(hash, {name.words[0], 1}); });
  });
}

// The probes get the text of the name's object, which for ASCII lies inside it.
void add_usdt_imports(Finder& finder, const Layout& layout) {
  const auto hash_at = [&layout](Recipe& recipe, const ProbeSite& site) {
    return recipe.read(usdt_argument(recipe, site, 0) - layout.ascii_text() +
                       layout.hash_of_string());
  };
  for (const ProbeSite* site : finder.usdt_sites("python:import__find__load__start")) {
    finder.add("import", *site, [&](Recipe& recipe) {
      open_import(recipe, hash_at(recipe, *site));
      recipe.finish({usdt_argument(recipe, *site, 0)});
    });
  }
  for (const ProbeSite* site : finder.usdt_sites("python:import__find__load__done")) {
    finder.add("import_end", *site, [&](Recipe& recipe) {
      close_import(recipe, hash_at(recipe, *site), usdt_argument(recipe, *site, 1));
    });
  }
}

void add_statement_imports(Finder& finder, const Layout& layout, const Anchors& anchors) {
  std::set<Address> ends;
  for (const ImportCall& call : find_import_calls(finder.code(), layout, anchors)) {
    const Spot before = Spot::at(*call.function, call.address);
    finder.add("import", "a call of _find_and_load", before, [&](Recipe& recipe) {
      const Term name = recipe.get(before.argument(call.name_argument));
      const Term hash = recipe.read(name + layout.hash_of_string());
      recipe.keep_note(recipe.get(before.frame()) + import_note, {hash});
      open_import(recipe, hash);
      recipe.finish({layout.text_of(recipe, name)});
    });
    const Spot after = Spot::after(*call.function, call.address);
    if (!ends.insert(after.address()).second) continue;
    finder.add("import_end", "the return from _find_and_load", after, [&](Recipe& recipe) {
      const Recipe::Note call_note = recipe.take_note(recipe.get(after.frame()) + import_note);
      recipe.skip_if(call_note.was_there == 0);
      close_import(recipe, call_note.words[0], recipe.get(after.result()));
    });
  }
}

// The first key of a module's dict is __name__.
Term name_in(Recipe& recipe, const Layout& layout, const Layout::Entries& entries) {
  recipe.skip_if(entries.count == 0);
  recipe.skip_if(recipe.read(recipe.read(entries.first_key) + layout.ascii_text()) !=
                 word_of("__name__"));
  return recipe.read(entries.first_key + 8);
}

// The dict of a module that importlib has just made has a __spec__, which is its fifth entry, and
// up to three more. It gets its __builtins__ from exec.
Term name_of_fresh_module(Recipe& recipe, const Layout& layout, const Term& dict,
                          const Term& none) {
  constexpr std::uint64_t spec_entry = 4;
  constexpr std::uint64_t most_entries = 8;
  const Layout::Entries entries = layout.entries_of(recipe, dict);
  recipe.skip_if(entries.count < spec_entry + 1);
  recipe.skip_if(entries.count >= most_entries + 1);
  Term name = name_in(recipe, layout, entries);
  const auto key_at = [&](const Term& number) {
    return recipe.add(recipe.multiply(entries.stride, number), entries.first_key);
  };
  recipe.skip_if(recipe.read(key_at(spec_entry) + 8) == none);
  const Term number = recipe.variable(spec_entry + 1);
  recipe.repeat_while(
      [&] { return number < entries.count; },
      [&] {
        const Term key = recipe.read(key_at(number));
        recipe.skip_if(key == 0);
        recipe.skip_if(recipe.read(key + layout.ascii_text()) == word_of("__builtins__"));
        recipe.assign(number, number + 1);
      });
  return name;
}

void add_body(Finder& finder, const Layout& layout, const Function& function,
              const std::string& title,
              const std::function<Term(Recipe&, const Spot&)>& read_name) {
  const Spot entry = Spot::at_entry(function);
  finder.add("body", "the start of " + title, entry, [&](Recipe& recipe) {
    const Term name = read_name(recipe, entry);
    skip_if_asked_for(recipe, recipe.read(name + layout.hash_of_string()));
    recipe.keep_note(recipe.get(entry.frame()) + body_note, {});
    recipe.finish({layout.text_of(recipe, name)});
  });
  std::vector<const Function*> parts{&function};
  for (size_t done = 0; done < parts.size(); ++done) {
    const Function& part = *parts[done];
    for (const Address exit : part.exits()) {
      const bool returns = part.at(exit)->flow == Instruction::Flow::returns;
      // exec may leave the work to another function. The others end by making their result.
      if (const auto next = part.at(exit)->destination(); next && title == "exec" && done == 0) {
        parts.push_back(&finder.code().function_at(*next));
        continue;
      }
      const Spot spot = Spot::at(part, exit);
      finder.add("body_end", "the end of " + title, spot, [&](Recipe& recipe) {
        recipe.skip_if(recipe.take_note(recipe.get(spot.frame()) + body_note).was_there == 0);
        recipe.finish({returns ? recipe.get(spot.result()) : Term{1}});
      });
    }
  }
}

void add_bodies(Finder& finder, const Layout& layout) {
  CodeFile& code = finder.code();
  const auto has_type = [&](Recipe& recipe, const Term& object, std::string_view type) {
    recipe.skip_if(recipe.read(object + layout.type()) != recipe.get_export(code, type));
  };
  add_body(finder, layout, builtin_documented_as(code, "exec($module, source"), "exec",
           [&](Recipe& recipe, const Spot& entry) {
             recipe.skip_if(recipe.get(entry.argument(2)) != 2);
             const Term arguments = recipe.get(entry.argument(1));
             has_type(recipe, recipe.read(arguments), "PyCode_Type");
             const Term globals = recipe.read(arguments + 8);
             has_type(recipe, globals, "PyDict_Type");
             return name_of_fresh_module(recipe, layout, globals,
                                         recipe.get_export(code, "_Py_NoneStruct"));
           });
  const std::set<const Function*> native{&builtin_documented_as(code, "exec_dynamic($module"),
                                         &builtin_documented_as(code, "exec_builtin($module")};
  for (const Function* function : native) {
    add_body(
        finder, layout, *function, "an extension's set-up", [&](Recipe& recipe, const Spot& entry) {
          const Term module = recipe.get(entry.argument(1));
          has_type(recipe, module, "PyModule_Type");
          return name_in(recipe, layout,
                         layout.entries_of(recipe, recipe.read(module + layout.module_dict())));
        });
  }
}

void add_calls_in(const Function& function, const Layout& layout, std::vector<ImportCall>& found) {
  for (const Call& call : function.calls()) {
    // The name follows the method in a call of a method, and precedes it in a call of the helper
    // that 3.15 has for this.
    for (const size_t method : {1U, 2U}) {
      const auto address = call.before.argument(method).number();
      if (!address || !layout.is_identifier(*address, "_find_and_load")) continue;
      if (call.is_tail_call) throw NotFound{"its call of _find_and_load is a tail call"};
      found.push_back({&function, call.address, 3 - method});
      break;
    }
  }
}

}  // namespace

std::vector<ImportCall> find_import_calls(CodeFile& code, const Layout& layout,
                                          const Anchors& anchors) {
  std::vector<ImportCall> found;
  std::vector<Address> helpers;
  const Functions anchored = code.users_of(anchors.import);
  for (const Function* function : anchored) {
    const size_t before = found.size();
    add_calls_in(*function, layout, found);
    if (found.size() == before) helpers.push_back(function->entry());
  }
  for (const Function* function : code.users_of(helpers)) {
    if (std::ranges::count(anchored, function) == 0) add_calls_in(*function, layout, found);
  }
  if (found.empty()) throw NotFound{"its call of _find_and_load was not found"};
  return found;
}

void find_imports(Finder& finder, const Layout& layout, const Anchors& anchors) {
  const bool has_statements = finder.attempt({"import", "body"}, [&] {
    finder.usdt_sites("python:import__find__load__start").empty()
        ? add_statement_imports(finder, layout, anchors)
        : add_usdt_imports(finder, layout);
  });
  if (!has_statements) return;
  finder.attempt({"body"}, [&] {
    try {
      add_bodies(finder, layout);
    } catch (const NotFound& why) {
      throw NotFound{"it lacks the modules that importlib.import_module loads, because {}",
                     why.what()};
    }
  });
}

}  // namespace hookline::cpython
