#include "runtimes/cpython/layout.h"

#include <fmt/format.h>

#include "base/text.h"
#include "binary/code/getters.h"

namespace hookline::cpython {
namespace {

std::optional<std::array<int, 3>> parse_version(std::string_view text) {
  const auto parts = split(text.substr(0, text.find_first_not_of("0123456789.")), '.');
  std::array<int, 3> numbers{};
  if (parts.size() != numbers.size()) return std::nullopt;
  for (size_t at = 0; at < numbers.size(); ++at) {
    const std::optional<int> number = parse_integer<int>(parts[at]);
    if (!number) return std::nullopt;
    numbers.at(at) = *number;
  }
  return numbers;
}

// Before 3.11 it is only among the arguments with which Py_GetVersion formats its text.
std::array<int, 3> find_version(CodeFile& code) {
  if (const auto constant = code.symbols().find_export("Py_Version")) {
    const auto bytes = code.image().number<std::array<std::uint8_t, 4>>(*constant);
    return {bytes[3], bytes[2], bytes[1]};
  }
  for (const Call& call : code.exported_function("Py_GetVersion").calls()) {
    for (size_t number = 0; number < 6; ++number) {
      const auto address = call.before.argument(number).number();
      if (const auto version = address ? parse_version(code.image().text(*address)) : std::nullopt)
        return *version;
    }
  }
  throw NotFound{"it does not say which version of CPython it is"};
}

// The type of types is its own type, and the member that says so ends the header of every object.
std::uint64_t find_header_bytes(CodeFile& code) {
  const Address type = code.symbols().exported("PyType_Type");
  for (std::uint64_t size = 16; size <= 48; size += 8) {
    if (code.image().pointer(type + size - 8) == type &&
        code.image().text(code.image().pointer(type + size + 8)) == "type")
      return size;
  }
  throw NotFound{"its objects are not laid out as CPython's are"};
}

}  // namespace

Layout::Layout(CodeFile& code)
    : code_{code}, numbers_{find_version(code)}, header_bytes_{find_header_bytes(code)} {
  version_ = fmt::to_string(fmt::join(numbers_, "."));
}

bool Layout::is_known() const {
  return numbers_[0] == 3 && numbers_[1] >= oldest_minor && numbers_[1] <= newest_minor;
}

int Layout::minor() const {
  if (!is_known())
    throw NotFound{"it is CPython {}, and hookline knows the layouts of 3.{} to 3.{}", version_,
                   oldest_minor, newest_minor};
  return numbers_[1];
}

bool Layout::collects_in_steps() const { return minor() == 14 && numbers_[2] <= 4; }

Value::Read Layout::last_instruction() const {
  constexpr std::array<Value::Read, 3> by_version{{{104, 4}, {96, 4}, {56, 8}}};
  return by_version.at(static_cast<size_t>(minor() - oldest_minor));
}

Value Layout::pending_exception() const {
  const Value field = returned_field(code_.image(), code_.symbols().exported("PyErr_Occurred"));
  const std::optional<Value> pending = minor() <= 11 ? field : field.plus(0 - type()).source();
  if (!pending) throw NotFound{"its PyErr_Occurred is not that of CPython {}", version_};
  return *pending;
}

std::uint64_t Layout::gc_enabled() const {
  constexpr std::uint64_t in_first_known_version = 628;
  if (!gc_enabled_) {
    gc_enabled_ =
        minor() == oldest_minor
            ? in_first_known_version
            : returned_field(code_.image(), code_.symbols().exported("PyGC_IsEnabled")).offset;
  }
  return *gc_enabled_;
}

std::uint64_t Layout::collecting() const {
  return gc_enabled() + (minor() <= 13 ? 188 : minor() == 14 ? 180 : 112);
}

Term Layout::statistics(Recipe& recipe, const Term& interpreter_state, size_t generation) const {
  constexpr std::uint64_t counts_bytes = 24;
  if (minor() < 15)
    return interpreter_state + collecting() - counts_bytes * (generations - generation);

  // Each generation has a ring of its latest collections, with running totals, and then an index.
  constexpr std::uint64_t item_bytes = 64;
  constexpr std::uint64_t counts_in_item = 16;
  const auto ring_bytes = [this](size_t of_generation) {
    return item_bytes * (is_free_threaded() ? 1 : of_generation == 0 ? 11 : 3);
  };
  Term ring = recipe.read(interpreter_state + collecting() - 8);
  for (size_t earlier = 0; earlier < generation; ++earlier) ring = ring + ring_bytes(earlier) + 8;
  const Term index = recipe.read(ring + ring_bytes(generation), 1);
  return recipe.add(recipe.multiply(index, item_bytes), ring) + counts_in_item;
}

std::uint64_t Layout::ascii_text() const { return header_bytes_ + (minor() <= 11 ? 32 : 24); }

Term Layout::text_of(Recipe& recipe, const Term& string) const {
  const std::uint64_t compact_ascii = is_free_threaded() && minor() >= 14 ? 0x1800 : 0x60;
  Term text = recipe.variable(string + ascii_text());
  const Term state = recipe.read(string + header_bytes_ + 16, 2);
  recipe.when(recipe.mask(state, compact_ascii) != compact_ascii, [&] {
    recipe.assign(text, recipe.read(text + 8));
    recipe.when(text == 0, [&] { recipe.assign(text, unreadable_text); });
  });
  return text;
}

bool Layout::is_identifier(Address address, std::string_view text) const {
  const Image& image = code_.image();
  if (minor() >= 11) return image.text(address + ascii_text()) == text;
  return image.text(image.pointer(address + (minor() == 9 ? 8 : 0))) == text;
}

Layout::Entries Layout::entries_of(Recipe& recipe, const Term& dict) const {
  constexpr std::uint64_t with_hash = 24;
  constexpr std::uint64_t without_hash = 16;
  const Term keys = recipe.read(dict + header_bytes_ + 16);
  Entries entries{recipe.read(dict + header_bytes_), {}, recipe.variable(with_hash)};
  if (minor() >= 11) {
    const Term index_bytes = recipe.shift_left(1, recipe.read(keys + 9, 1));
    recipe.when(recipe.read(keys + 10, 1) != 0,
                [&] { recipe.assign(entries.stride, without_hash); });
    entries.first_key =
        recipe.add(recipe.add(keys, index_bytes), entries.stride) + 32 - without_hash;
  } else {
    constexpr std::uint64_t most_with_byte_indices = 128;
    const Term index_bytes = recipe.read(keys + 8);
    recipe.when(index_bytes >= most_with_byte_indices + 1,
                [&] { recipe.assign(index_bytes, recipe.multiply(index_bytes, 2)); });
    entries.first_key = recipe.add(keys, index_bytes) + 40 + 8;
  }
  return entries;
}

}  // namespace hookline::cpython
