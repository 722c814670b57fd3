#include "runtimes/hotspot/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace hookline::hotspot {
namespace {

// An entry of gHotSpotVMStructs. The JVM exports these offsets too, but sets them only as it
// starts.
constexpr std::uint64_t entry_bytes = 48;
constexpr std::uint64_t field_name_in_entry = 8;
constexpr std::uint64_t offset_in_entry = 32;
constexpr std::uint64_t address_in_entry = 40;
constexpr size_t max_entries = 4096;

// An object points past the two words that begin its class's table.
constexpr Address functions_in_table = 16;
constexpr std::uint64_t longest_table = 512;

}  // namespace

std::optional<Address> Layout::find_entry(std::string_view type, std::string_view field) const {
  const Image& image = code_.image();
  if (!entries_) {
    const Address table = image.pointer(code_.symbols().exported("gHotSpotVMStructs"));
    auto& entries = entries_.emplace();
    for (Address entry = table; entry < table + max_entries * entry_bytes; entry += entry_bytes) {
      const Address type_name = image.pointer(entry);
      if (type_name == 0) break;
      entries[type_name].push_back(entry);
    }
  }
  for (const auto& [type_name, entries] : *entries_) {
    if (image.text(type_name) != type) continue;
    for (const Address entry : entries) {
      if (image.text(image.pointer(entry + field_name_in_entry)) == field) return entry;
    }
  }
  return std::nullopt;
}

Term Layout::offset_of(Recipe& recipe, std::initializer_list<std::string_view> types,
                       std::string_view field) const {
  for (const std::string_view type : types) {
    if (const auto entry = find_entry(type, field))
      return recipe.read(recipe.in_file(*entry + offset_in_entry));
  }
  throw NotFound{"its gHotSpotVMStructs lacks {}::{}", *types.begin(), field};
}

JavaText Layout::name_of_class(Recipe& recipe, const Term& klass) const {
  const Term symbol = recipe.read(recipe.add(klass, offset_of(recipe, {"Klass"}, "_name")));
  return {recipe.add(symbol, offset_of(recipe, {"Symbol"}, "_body")),
          recipe.read(recipe.add(symbol, offset_of(recipe, {"Symbol"}, "_length")), 2)};
}

Address Layout::class_pointer_setting(std::string_view name) const {
  for (const char* type : {"CompressedKlassPointers", "Universe"}) {
    for (const char* prefix : {"", "_narrow_klass."}) {
      if (const auto entry = find_entry(type, fmt::format("{}{}", prefix, name)))
        return code_.image().pointer(*entry + address_in_entry);
    }
  }
  throw NotFound{"its gHotSpotVMStructs does not say how class pointers are compressed"};
}

// A class pointer follows the object's first word, or with compact headers is that word's top bits.
Term Layout::class_of(Recipe& recipe, const Term& object) const {
  constexpr unsigned bits_below_compact_class = 42;
  const auto is_on = [&](const ElfSymbol& flag) {
    return recipe.read(recipe.in_file(flag.address), 1) != 0;
  };
  Term klass = recipe.read(object + 8);
  recipe.when(is_on(code_.symbols().named("UseCompressedClassPointers")), [&] {
    const Term narrow = recipe.mask(klass, UINT32_MAX);
    if (const auto compact = code_.symbols().find("UseCompactObjectHeaders")) {
      recipe.when(is_on(*compact), [&] {
        recipe.assign(narrow, recipe.shift_right(recipe.read(object), bits_below_compact_class));
      });
    }
    const Term shift = recipe.read(recipe.in_file(class_pointer_setting("_shift")), 4);
    recipe.assign(klass, recipe.add(recipe.shift_left(narrow, shift),
                                    recipe.read(recipe.in_file(class_pointer_setting("_base")))));
  });
  return klass;
}

Layout::List Layout::list_at(Recipe& recipe, std::string_view variable) const {
  const Term list = recipe.follow(Value::of_number(code_.symbols().named(variable).address).read());
  const Term length = offset_of(recipe, {"GrowableArrayBase", "GenericGrowableArray"}, "_len");
  const Term elements = offset_of(recipe, {"GrowableArray<int>"}, "_data");
  return {recipe.read(recipe.add(list, length), 4), recipe.read(recipe.add(list, elements))};
}

JavaText Layout::look_up_text(Recipe& recipe, const Term& key,
                              const std::map<std::uint64_t, Address>& texts) const {
  constexpr unsigned length_bits = 8;
  std::map<std::uint64_t, std::uint64_t> with_lengths;
  for (const auto& [own_key, text] : texts) {
    const size_t length = text == 0 ? 0 : code_.image().text(text).size();
    if (length != 0) with_lengths.emplace(own_key, text << length_bits | length);
  }
  if (with_lengths.empty()) throw NotFound{"the names that its probes need were not found"};
  const Term found = recipe.look_up(key, with_lengths);
  JavaText text{recipe.add(recipe.shift_right(found, length_bits), recipe.in_file(0)),
                recipe.mask(found, UINT8_MAX)};
  recipe.when(found == 0, [&] {
    recipe.assign(text.bytes, unreadable_text);
    recipe.assign(text.length, 1);
  });
  return text;
}

JavaText Layout::look_up_class(Recipe& recipe, const Term& object,
                               const std::function<Address(Address table)>& describe) const {
  std::map<std::uint64_t, Address> texts;
  for (const ElfSymbol& table : code_.symbols().starting_with("_ZTV")) {
    if (const Address text = describe(table.address + functions_in_table); text != 0)
      texts.emplace(table.address + functions_in_table, text);
  }
  return look_up_text(recipe, recipe.subtract(recipe.read(object), recipe.in_file(0)), texts);
}

std::function<bool(Address table)> Layout::test_for_heir_of(std::string_view mangled_class,
                                                            std::string_view model) const {
  std::set<Address> own_functions;
  for (const char* kind : {"_ZN", "_ZNK"}) {
    for (const ElfSymbol& symbol :
         code_.symbols().starting_with(fmt::format("{}{}", kind, mangled_class)))
      own_functions.insert(symbol.address);
  }
  const Address first = code_.symbols().named(model).address + functions_in_table;
  std::map<std::uint64_t, Address> inherited;
  for (std::uint64_t slot = 0; slot < longest_table && code_.image().pointer(first + slot) != 0;
       slot += sizeof(Address)) {
    const Address function = code_.image().pointer(first + slot);
    if (own_functions.contains(function)) inherited.emplace(slot, function);
  }
  return [inherited, &image = code_.image()](Address table) {
    return std::ranges::any_of(inherited, [&](const auto& each) {
      return image.pointer(table + each.first) == each.second;
    });
  };
}

std::uint64_t Layout::slot_of(std::string_view function, std::string_view table) const {
  const Address wanted = code_.symbols().named(function).address;
  const Address first = code_.symbols().named(table).address + functions_in_table;
  for (std::uint64_t slot = 0; slot < longest_table; slot += sizeof(Address)) {
    if (code_.image().pointer(first + slot) == wanted) return slot;
  }
  throw NotFound{"its {} is not in {}", function, table};
}

}  // namespace hookline::hotspot
