#include "runtimes/ruby/layout.h"

#include <algorithm>
#include <set>

#include "binary/code/getters.h"

namespace hookline::ruby {
namespace {

constexpr int oldest_series = 301;
constexpr int newest_series = 400;

// In the flags that begin every object.
constexpr std::uint64_t type_bits = 0x1f;
constexpr std::uint64_t class_type = 2;
constexpr std::uint64_t string_type = 5;
constexpr std::uint64_t is_not_embedded = 1U << 13U;
constexpr std::uint64_t class_in_object = 8;

// Runs the body if the value is an object of that type, and so no immediate such as nil.
void when_of_type(Recipe& recipe, const Term& value, std::uint64_t type,
                  const std::function<void(const Term& flags)>& body) {
  constexpr std::uint64_t first_address = 4096;
  recipe.when(recipe.mask(value, 7) == 0, [&] {
    recipe.when(value >= first_address, [&] {
      const Term flags = recipe.read(value);
      recipe.when(recipe.mask(flags, type_bits) == type, [&] { body(flags); });
    });
  });
}

}  // namespace

Layout::Layout(CodeFile& code) : code_{code} {
  const Image& image = code.image();
  version_ = image.text(code.symbols().exported("ruby_version"));
  const auto api =
      image.number<std::array<std::uint32_t, 2>>(code.symbols().exported("ruby_api_version"));
  series_ = static_cast<int>(api[0] % 100 * 100 + api[1] % 100);
}

int Layout::series() const {
  if (series_ < oldest_series || series_ > newest_series)
    throw NotFound{"it is Ruby {}, and hookline knows the layouts of 3.1 to 4.0", version_};
  return series_;
}

RubyText Layout::text_of(Recipe& recipe, const Term& object) const {
  RubyText text{recipe.variable(0), recipe.variable(0)};
  when_of_type(recipe, object, string_type, [&](const Term& flags) {
    const bool has_length_in_flags = series() == 301;
    recipe.assign(text.bytes, object + (has_length_in_flags ? 16 : 24));
    recipe.assign(text.length, has_length_in_flags
                                   ? recipe.mask(recipe.shift_right(flags, 14), 0x1f)
                                   : recipe.read(object + 16));
    recipe.when(recipe.mask(flags, is_not_embedded) != 0, [&] {
      recipe.assign(text.bytes, recipe.read(object + 24));
      recipe.assign(text.length, recipe.read(object + 16));
    });
  });
  return text;
}

// Of the fields that it may return, the one that is in its argument.
std::uint64_t Layout::offset_returned_by(std::string_view getter) const {
  const Value argument = MachineState{code_.image()}.argument(0);
  std::set<std::uint64_t> offsets;
  for (const Value& value : summarise(code_.image(), code_.symbols().exported(getter)).returned) {
    if (const auto offset = value.source().value_or(Value{}).distance_from(argument))
      offsets.insert(*offset);
  }
  if (offsets.size() != 1) throw NotFound{"its {} does not simply return a field", getter};
  return *offsets.begin();
}

// Up to 3.2 a class's name is a hidden instance variable, whose ID rb_mod_name reads first.
Term Layout::name_id(Recipe& recipe) const {
  const Image& image = code_.image();
  for (const Access& access : summarise(image, code_.symbols().exported("rb_mod_name")).accesses) {
    const std::optional<Address> variable = access.address.number();
    if (variable && !access.stored && !image.is_constant(*variable) &&
        image.bytes(*variable, 1).empty())
      return recipe.read(recipe.in_file(*variable));
  }
  throw NotFound{"the place where it keeps the names of classes was not found"};
}

Term Layout::name_in_table(Recipe& recipe, const Term& module) const {
  constexpr std::uint64_t entry_bytes = 24;
  const Term id = name_id(recipe);
  Term name = recipe.variable(0);
  const Term table = recipe.read(recipe.read(module + 24) + 8);
  recipe.when(table != 0, [&] {
    const Term entry = recipe.read(table + 48);
    const Term end = recipe.add(entry, recipe.multiply(recipe.read(table + 40), entry_bytes));
    recipe.repeat_while([&] { return entry < end; },
                        [&] {
                          recipe.when(recipe.read(entry + 8) == id, [&] {
                            recipe.assign(name, recipe.read(entry + 16));
                            recipe.assign(end, 0);
                          });
                          recipe.assign(entry, entry + entry_bytes);
                        });
  });
  return name;
}

// A shape is one instance variable, and leads to the shape that has those before it.
Term Layout::name_by_shape(Recipe& recipe, const Term& module) const {
  constexpr std::uint64_t shape_bytes = 32;
  const Term id = name_id(recipe);
  const std::vector<Access> reads =
      summarise(code_.image(), code_.symbols().exported("rb_shape_get_shape_by_id")).accesses;
  const auto deepest = std::ranges::max_element(
      reads, {}, [](const Access& each) { return each.address.read_count; });
  if (deepest == reads.end()) throw NotFound{"its table of shapes was not found"};
  const Value shapes = deepest->address;
  Term name = recipe.variable(0);
  const Term number = recipe.read(module + 4, 4);
  recipe.repeat_while(
      [&] { return recipe.mask(number + 1, UINT32_MAX) != 0; },
      [&] {
        const Term shape =
            recipe.add(recipe.multiply(number, shape_bytes), recipe.get(shapes.read()));
        recipe.assign(number, recipe.read(shape + 28, 4));
        recipe.when(recipe.read(shape + 8) == id, [&] {
          const Term offset = recipe.multiply(recipe.read(shape + 16, 4), 8) - 8;
          recipe.assign(name, recipe.read(recipe.add(recipe.read(module + 32), offset)));
          recipe.assign(number, UINT32_MAX);
        });
      });
  return name;
}

Term Layout::own_name(Recipe& recipe, const Term& module) const {
  if (series() == 301) return name_in_table(recipe, module);
  if (series() == 302) return name_by_shape(recipe, module);
  return recipe.read(module + offset_returned_by("rb_mod_name"));
}

// A singleton class has no name, and an included module is no class.
Term Layout::class_name_of(Recipe& recipe, const Term& object) const {
  const std::uint64_t superclass = offset_returned_by("rb_class_get_superclass");
  const Term name = recipe.variable(0);
  const Term module = recipe.read(object + class_in_object);
  recipe.repeat_while([&] { return name == 0; },
                      [&] {
                        when_of_type(recipe, module, class_type, [&](const Term&) {
                          recipe.assign(name, own_name(recipe, module));
                        });
                        recipe.assign(module, recipe.read(module + superclass));
                      });
  const RubyText text = text_of(recipe, name);
  recipe.fail_if(text.length == 0);
  return text.bytes;
}

}  // namespace hookline::ruby
