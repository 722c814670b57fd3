#include "binary/code/code_file.h"

#include <algorithm>
#include <set>

#include "binary/code/frames.h"

namespace hookline {
namespace {

constexpr size_t max_users = 64;
constexpr size_t max_functions = 128;

void sort_each_once(std::vector<Address>& addresses) {
  std::ranges::sort(addresses);
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
}

// The function to which a part that was moved out of it jumps back.
std::optional<Address> owner_by_own_jumps(const Image& image, const Extent& part) {
  std::optional<Address> owner;
  decode_extent(image, part, [&](const Instruction& instruction) {
    const std::optional<Address> target = instruction.destination();
    const auto other =
        !owner && target && !part.contains(*target) ? find_fragment(image, *target) : std::nullopt;
    if (other && !other->starts_inside_frame && other->extent.start != *target &&
        !image.is_in_stub(*target))
      owner = other->extent.start;
  });
  return owner;
}

template <typename Code>
bool contains_any(const Code& code, std::span<const Address> places) {
  return std::ranges::any_of(places, [&code](Address place) { return code.contains(place); });
}

}  // namespace

const Function& CodeFile::function_at(Address entry, std::uint64_t size) {
  if (functions_.size() >= max_functions && !functions_.contains(entry))
    throw NotFound{"more than {} of its functions would have to be analysed", max_functions};
  return functions_.try_emplace(entry, image_, entry, size).first->second;
}

const Function& CodeFile::exported_function(std::string_view name) {
  return function_at(symbols_.exported(name));
}

const Function& CodeFile::named_function(std::string_view name) {
  const ElfSymbol symbol = symbols_.named(name);
  if (!symbol.is_function) throw NotFound{"its symbol {} is no function", name};
  return function_at(symbol.address, symbol.size);
}

const Function& CodeFile::called_function(std::string_view name) {
  const Function& function = named_function(name);
  const Address entry = function.entry();
  if (!symbols_.is_exported(entry) && mentions_of({&entry, 1}).empty() &&
      image_.find_pointers_to(entry).empty())
    throw NotFound{"nothing calls its function {}, which the compiler must have inlined", name};
  return function;
}

void CodeFile::expect(std::initializer_list<std::span<const Address>> groups) {
  std::vector<Extent> unknown;
  for (const std::span<const Address> targets : groups) {
    for (const Address target : targets) {
      if (!mentions_.contains(target)) unknown.push_back({target, target + 1});
    }
  }
  const std::vector<Mention> found = find_mentions(image_, unknown);
  for (const Extent& target : unknown) mentions_[target.start];
  for (const Mention& mention : found) mentions_[mention.target].push_back(mention.place);
}

std::vector<Mention> CodeFile::mentions_of(std::span<const Address> targets) {
  expect({targets});
  std::vector<Mention> found;
  for (const Address target : targets) {
    for (const Address place : mentions_.at(target)) found.push_back({place, target});
  }
  return found;
}

// A part that never jumps back, because it ends in a call that aborts, is claimed by whoever jumps
// to it.
std::vector<Address> CodeFile::entries_for(std::span<const Address> places) {
  std::set<Extent> seen;
  std::vector<Extent> ownerless;
  std::vector<Address> entries;
  for (const Address place : places) {
    const std::optional<Fragment> fragment = find_fragment(image_, place);
    if (!fragment || !seen.insert(fragment->extent).second) continue;
    if (seen.size() > max_users) throw NotFound{"too many of its functions match"};
    if (!fragment->starts_inside_frame) {
      entries.push_back(fragment->extent.start);
    } else if (const auto owner = owner_by_own_jumps(image_, fragment->extent)) {
      entries.push_back(*owner);
    } else {
      ownerless.push_back(fragment->extent);
    }
  }
  for (const Mention& jump : find_mentions(image_, ownerless)) {
    const std::optional<Fragment> fragment = find_fragment(image_, jump.place);
    if (fragment && !fragment->starts_inside_frame) entries.push_back(fragment->extent.start);
  }
  sort_each_once(entries);
  return entries;
}

std::vector<Address> CodeFile::places_with(std::span<const Address> targets) {
  std::vector<Address> places;
  for (const Mention& mention : mentions_of(targets)) {
    if (!image_.is_in_stub(mention.place)) places.push_back(mention.place);
  }
  return places;
}

Functions CodeFile::users_of(std::span<const Address> targets) {
  const std::vector<Address> places = places_with(targets);
  Functions users;
  for (const Address entry : entries_for(places)) {
    const Function& function = function_at(entry);
    if (contains_any(function, places)) users.push_back(&function);
  }
  return users;
}

Functions CodeFile::owners_or_pieces(std::span<const Address> places,
                                     const InstructionTest& is_wanted) {
  Functions owners;
  for (const Address entry : entries_for(places)) {
    try {
      const Function& function = function_at(entry);
      if (contains_any(function, places)) owners.push_back(&function);
    } catch (const TooLarge&) {
      Pieces pieces = find_pieces(image_, entry, is_wanted);
      if (!contains_any(pieces.whole, places)) continue;
      if (pieces.wanted.empty()) throw;
      for (const Function& piece : pieces.wanted) owners.push_back(&piece);
      pieces_.splice(pieces_.end(), pieces.wanted);
    }
  }
  return owners;
}

std::vector<Address> CodeFile::ways_to(Address target) {
  const std::vector<Address> slots = image_.find_slots_with(target);
  std::vector<Address> ways = slots;
  ways.push_back(target);
  for (const Mention& mention : mentions_of(slots)) {
    if (!image_.is_in_stub(mention.place)) continue;
    // A stub mentions its slot within its first instructions, and is aligned to eight bytes.
    const Address start = mention.place & ~Address{7};
    ways.push_back(start);
    if (mention.place == start) ways.push_back(start - 8);
  }
  sort_each_once(ways);
  return ways;
}

const Function& CodeFile::only(Functions functions, std::string_view what) const {
  const auto is_original = [this](const Function* function) {
    return image_.section_of(function->entry()).starts_with(".bolt.org");
  };
  std::ranges::sort(functions);
  functions.erase(std::unique(functions.begin(), functions.end()), functions.end());
  if (!std::ranges::all_of(functions, is_original)) std::erase_if(functions, is_original);
  if (functions.size() == 1) return *functions.front();
  if (functions.empty()) throw NotFound{"its {} was not found", what};
  throw NotFound{"{} of its functions could be its {}", functions.size(), what};
}

bool calls_import(const Image& image, const Value& callee, std::string_view name) {
  return callee.origin == Value::Origin::imported && image.import_at(callee.id) == name;
}

std::vector<std::pair<Address, Value>> find_increments(const Function& function) {
  std::vector<std::pair<Address, Value>> found;
  function.visit([&found](const Visit& visit) {
    for (const Access& access : visit.accesses) {
      if (access.stored && access.stored->distance_from(access.address.read(access.size)) == 1)
        found.emplace_back(visit.instruction.address, access.address);
    }
  });
  return found;
}

}  // namespace hookline
