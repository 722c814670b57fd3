#include "inspect/script/blocks.h"

#include <fmt/format.h>
#include <hookline/layout.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "inspect/script/recipe_code.h"

namespace hookline::bpftrace {
namespace {

// The loader moves a file by whole pages, so these bits of an address are those of its offset.
constexpr std::uint64_t page_bits = 0xfff;

std::string block(const std::string& point, const Lines& body) {
  return fmt::format("{}\n{{\n  {}\n}}\n", point, fmt::join(body, "\n  "));
}

// Sets the variables of the arguments that the body uses, and goes on with the body.
Lines with_arguments(const Lines& body, const std::function<std::string(size_t)>& read) {
  Lines lines;
  for (size_t number = 0; number < HOOKLINE_MAX_ARGUMENTS; ++number) {
    const std::string variable = argument_variable(number);
    // The first cast keeps the sign of a narrow number.
    if (mentions(body, variable)) {
      const std::string value = read(number);
      const bool is_signed = value.starts_with("(int") || value.starts_with("*uptr((int");
      lines.push_back(
          fmt::format("{} = (uint64){}({});", variable, is_signed ? "(int64)" : "", value));
    }
  }
  append(lines, body);
  return lines;
}

RegisterReader registers_at(const Placement& placement) {
  if (!placement.registers) return read_register;
  return [registers = *placement.registers](size_t word) {
    const auto source = registers.find(word);
    if (source == registers.end())
      throw Error{"it needs a value that is not at hand at the start of its function"};
    const std::string value = read_register(source->second.word);
    return source->second.offset == 0 ? value
                                      : fmt::format("({})", plus(value, source->second.offset));
  };
}

}  // namespace

void BlockNeeds::add(const BlockNeeds& more) {
  probes += more.probes;
  usdt_probes.insert(more.usdt_probes.begin(), more.usdt_probes.end());
  has_uprobes = has_uprobes || more.has_uprobes;
  needs_unsafe = needs_unsafe || more.needs_unsafe;
  has_recipes = has_recipes || more.has_recipes;
  has_notes = has_notes || more.has_notes;
  can_lose = can_lose || more.can_lose;
}

// A function probe may stand on a USDT site. Only a `usdt:` block raises that site's semaphore.
const ProbeSite* BlockWriter::usdt_site_under(const ProbeSite& site) const {
  if (!is_function_site(site)) return &site;
  const std::vector<ProbeSite>& sites = file_.surveyed->probes.sites;
  const auto found = std::ranges::find(sites, site.offset, &ProbeSite::offset);
  return found == sites.end() ? nullptr : &*found;
}

Lines BlockWriter::at_function_site(const ProbeSite& site, const Placement& placement,
                                    const Lines& body) {
  const RegisterReader registers = registers_at(placement);
  if (site.recipe.empty()) {
    return with_arguments(
        body, [&](size_t number) { return read_location(location_of(site, number), registers); });
  }
  RecipeCode code = translate_recipe(site.recipe, {registers, placement.address, body,
                                                   fmt::format("@{} = count();", losses_map_)});
  needs_.add({.has_recipes = true, .has_notes = code.has_notes, .can_lose = code.can_lose});
  return std::move(code.lines);
}

// `sites` are those of the probe, or function probes that stand on some of them.
std::string BlockWriter::usdt_block(const std::string& probe, const Sites& sites,
                                    const Lines& body) {
  const ProbeSite& first = *usdt_site_under(*sites.front());
  if (!can_name(first.provider) || !can_name(first.name))
    throw Error{"bpftrace cannot spell the name of the probe {}", probe};
  const std::string point = attach_point(file_.usdt_path, first);
  if (!is_function_site(*sites.front())) {
    needs_.add({sites.size(), {probe}});
    return block(point,
                 with_arguments(body, [&](size_t number) { return read_argument(sites, number); }));
  }

  std::multiset<std::uint64_t> places;
  for (const ProbeSite& site : file_.surveyed->probes.sites) {
    if (site.probe() == probe) places.insert(site.offset & page_bits);
  }
  needs_.add({places.size(), {probe}});
  Lines lines;
  for (const ProbeSite* site : sites) {
    const std::uint64_t place = site->offset & page_bits;
    if (places.count(place) != 1) throw Error{"bpftrace cannot tell the sites of {} apart", probe};
    const std::string is_here =
        fmt::format("({} & {:#x}) == {:#x}", read_instruction_pointer(), page_bits, place);
    append(lines, guarded(places.size() == 1 ? "" : is_here,
                          at_function_site(*site, {.address = site->address}, body)));
  }
  return block(point, lines);
}

std::string BlockWriter::uprobe_block(const ProbeSite& site, const Lines& body) {
  const std::string& path = file_.surveyed->path;
  if (file_.placements == nullptr || !file_.placements->contains(site.address))
    throw Error{"the symbols of {} were not read", path};
  const Placement& placement = file_.placements->at(site.address);
  if (!placement.refusal.empty()) throw Error{"{}", placement.refusal};
  if (!can_name(path)) throw Error{"bpftrace cannot spell the path of {} for a uprobe", path};
  needs_.add({.probes = 1, .has_uprobes = true, .needs_unsafe = placement.needs_unsafe});
  Lines lines{fmt::format("if (pid != $1) {{ @{} = count(); return; }}", other_processes_map)};
  append(lines, at_function_site(site, placement, body));
  return comment(fmt::format("At {}.", site.place)) +
         block(uprobe_point(path, placement.target), lines);
}

// One block for each probe: bpftrace 0.17 mixes up the code of a probe that is in two different
// lists.
std::string BlockWriter::write(const Sites& sites, const Lines& body) {
  std::map<std::pair<std::string, bool>, Sites> by_usdt_probe;
  Lines texts;
  for (const ProbeSite* site : sites) {
    if (const ProbeSite* usdt = usdt_site_under(*site)) {
      by_usdt_probe[{usdt->probe(), is_function_site(*site)}].push_back(site);
    } else {
      texts.push_back(uprobe_block(*site, body));
    }
  }
  for (const auto& [kind, own_sites] : by_usdt_probe)
    texts.push_back(usdt_block(kind.first, own_sites, body));
  return fmt::to_string(fmt::join(texts, "\n"));
}

}  // namespace hookline::bpftrace
