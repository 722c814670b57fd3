#include "runtimes/php/stacks.h"

#include <fmt/format.h>

#include <set>

#include "binary/code/getters.h"

namespace hookline::php {
namespace {

// In a frame, which begins with a pointer to its instruction.
constexpr std::uint64_t function_in_frame = 24;
constexpr std::uint64_t caller_in_frame = 48;
constexpr std::uint64_t line_in_instruction = 24;
// In a function, which begins with a byte for its kind.
constexpr std::uint64_t name_in_function = 8;
constexpr std::uint64_t class_in_function = 16;
constexpr std::uint64_t built_in_kind = 1;

// The variable that holds the innermost frame is all that zend_is_executing reads.
Address find_current_frame(const Finder& finder) {
  const Image& image = finder.image();
  std::set<Address> found;
  for (const Access& access :
       summarise(image, finder.symbols().exported("zend_is_executing")).accesses) {
    const std::optional<Address> variable = access.address.number();
    if (variable && !access.stored && image.bytes(*variable, 1).empty()) found.insert(*variable);
  }
  if (found.size() != 1)
    throw NotFound{"its frames are out of reach, as in a PHP that was built thread-safe"};
  return *found.begin();
}

std::uint64_t find_file_in_function(const Finder& finder) {
  std::set<std::uint64_t> found;
  for (const Value& value :
       summarise(finder.image(), finder.symbols().exported("zend_get_executed_filename_ex"))
           .returned) {
    const auto reads = value.reads();
    if (reads.size() >= 2 && reads[reads.size() - 2].offset == function_in_frame)
      found.insert(reads.back().offset);
  }
  if (found.size() != 1) throw NotFound{"the place where a function has its file was not found"};
  return *found.begin();
}

// A pointer to a string becomes one to its text, unless it is null.
void point_to_text(Recipe& recipe, const Term& string) {
  recipe.when(string != 0, [&] { recipe.assign(string, string + text_in_string); });
}

void give_php_frame(Recipe& recipe, const Term& frame, const Term& function,
                    std::uint64_t file_in_function) {
  const Term scope = recipe.read(function + class_in_function);
  recipe.when(scope != 0, [&] { recipe.assign(scope, recipe.read(scope + name_in_class)); });
  const Term name = recipe.read(function + name_in_function);
  const Term file = recipe.variable(0);
  const Term line = recipe.variable(0);
  recipe.when(recipe.read(function, 1) != built_in_kind, [&] {
    recipe.assign(file, recipe.read(function + file_in_function));
    recipe.assign(line, recipe.read(recipe.read(frame) + line_in_instruction, 4));
  });
  for (const Term* string : {&scope, &name, &file}) point_to_text(recipe, *string);
  recipe.give_texts(scope, name, file, line);
}

// The engine has frames of its own, with neither a name nor a file. The call that asked for a
// collection is left out, since the cause names it.
Frames name_php_stack(const TakenStack& stack) {
  Frames frames;
  for (const auto& [scope, name, file, line] : stack.texts) {
    if (file.empty() && (name.empty() || (frames.empty() && name == collecting_function))) continue;
    std::string method = name.empty() ? "main" : name;
    if (!name.empty() && !scope.empty()) method = fmt::format("{}::{}", scope, name);
    frames.push_back(spell_frame(method, file, line));
  }
  if (stack.is_cut) frames.emplace_back(cut_stack_frame);
  return frames;
}

}  // namespace

void find_stacks(Finder& finder, const std::function<void()>& require_version) {
  finder.set_stack_namer(name_php_stack);
  const auto write = [&](Recipe& recipe, const ProbeSite&) {
    require_version();
    const Term frame = recipe.read(recipe.in_file(find_current_frame(finder)));
    recipe.repeat_while([&] { return frame != 0; },
                        [&] {
                          const Term function = recipe.read(frame + function_in_frame);
                          recipe.when(function != 0, [&] {
                            give_php_frame(recipe, frame, function, find_file_in_function(finder));
                          });
                          recipe.assign(frame, recipe.read(frame + caller_in_frame));
                        });
    recipe.finish();
  };
  for (const char* probe : {"exception", "php:exception__thrown", "pause_end"})
    finder.add_stacks(probe, write);
  finder.add_stacks("cause", [&](Recipe& recipe, const ProbeSite& site) {
    recipe.skip_if(recipe.event_argument(0) == 0);  // it is automatic
    write(recipe, site);
  });
}

}  // namespace hookline::php
