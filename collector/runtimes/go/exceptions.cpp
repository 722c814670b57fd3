// Every panic passes through gopanic, also one that the runtime makes of a nil pointer.
#include "runtimes/go/functions.h"

namespace hookline::go {
namespace {

// A type's name is a byte of flags, a length of one or two bytes, and the text that %T prints.
void finish_with_type(Recipe& recipe, const Term& type, const Extent& types) {
  constexpr std::uint64_t flags_in_type = 20;
  constexpr std::uint64_t name_in_type = 40;
  constexpr std::uint64_t has_spare_star = 2;
  constexpr std::uint64_t length_goes_on = 0x80;
  // One that a plugin or reflection has made has its name elsewhere.
  recipe.when(recipe.subtract(type, recipe.in_file(types.start)) >= types.end - types.start, [&] {
    recipe.finish({0, 0});
  });
  const Term text =
      recipe.add(recipe.read(type + name_in_type, 4), recipe.in_file(types.start + 2));
  const Term length = recipe.read(text - 1, 1);
  recipe.when(length >= length_goes_on, [&] {
    recipe.assign(length,
                  recipe.add(recipe.shift_left(recipe.read(text, 1), 7), length - length_goes_on));
    recipe.assign(text, text + 1);
  });
  recipe.when(recipe.mask(recipe.read(type + flags_in_type, 1), has_spare_star) != 0, [&] {
    recipe.finish({text + 1, length - 1});
  });
  recipe.finish({text, length});
}

}  // namespace

void find_panics(const Program& program) {
  program.add_start("panic", "gopanic", [&](Recipe& recipe, const Program::Arguments& argument) {
    program.version().is_known() ? finish_with_type(recipe, argument(0), program.table().types())
                                 : recipe.finish({0, 0});
  });
}

}  // namespace hookline::go
