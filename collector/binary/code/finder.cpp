#include "binary/code/finder.h"

#include <algorithm>

namespace hookline {
namespace {

constexpr size_t max_function_sites = 4096;

void give_recipe(ProbeSite& site, const Finder::Writer& write) {
  Recipe recipe;
  write(recipe);
  site.recipe = recipe.steps();
  for (size_t number = 0; number < HL_RECIPE_RESULTS; ++number) {
    hl_argument result{};
    result.place = HL_RESULT;
    result.base = static_cast<__u8>(number);
    result.size = sizeof(std::uint64_t);
    site.arguments.push_back({"", result, ""});
  }
}

}  // namespace

std::vector<const ProbeSite*> Finder::usdt_sites(std::string_view probe) const {
  std::vector<const ProbeSite*> found;
  for (const ProbeSite& site : file_.sites) {
    if (site.probe() == probe) found.push_back(&site);
  }
  return found;
}

bool Finder::attempt(std::initializer_list<std::string_view> probes,
                     const std::function<void()>& search) {
  FunctionProbes& found = file_.functions;
  const size_t sites = found.sites.size();
  const size_t counters = found.counters.size();
  try {
    search();
    return true;
  } catch (const Error& error) {
    found.sites.resize(sites);
    found.counters.resize(counters);
    for (const std::string_view probe : probes)
      found.why_missing.emplace(fmt::format("{}:{}", provider_, probe), error.what());
    return false;
  }
}

ProbeSite& Finder::add_site(std::string_view probe, std::string place, Address address) {
  std::vector<ProbeSite>& sites = file_.functions.sites;
  if (sites.size() == max_function_sites)
    throw NotFound{"it needs more than {} function probes, the limit", max_function_sites};
  const std::optional<std::uint64_t> offset = image().offset_of_code(address);
  if (!offset) throw NotFound{"its address {:#x} is not one of code", address};
  ProbeSite site{provider_, std::string{probe}, {}, *offset};
  site.address = address;
  site.place = std::move(place);
  // The kernel allows one semaphore for each address.
  const auto usdt = std::ranges::find(file_.sites, *offset, &ProbeSite::offset);
  if (usdt != file_.sites.end()) {
    site.semaphore_offset = usdt->semaphore_offset;
    site.on_shared_page = usdt->on_shared_page;
  }
  return sites.emplace_back(std::move(site));
}

void Finder::add(std::string_view probe, std::string place, const Spot& spot, const Writer& write) {
  give_recipe(add_site(probe, std::move(place), spot.address()), write);
}

void Finder::add(std::string_view probe, std::string place, const Spot& spot,
                 std::vector<Argument> arguments) {
  add_site(probe, std::move(place), spot.address()).arguments = std::move(arguments);
}

void Finder::add(std::string_view probe, const ProbeSite& usdt, const Writer& write) {
  const Address address = image().address_of_code(usdt.offset).value_or(0);
  give_recipe(add_site(probe, "the probe " + usdt.probe(), address), write);
}

void Finder::give_sites(std::string_view probe, std::vector<hl_step> ProbeSite::*recipe,
                        const StackWriter& write) {
  if (!wants_stacks_) return;
  const bool is_usdt = probe.find(':') != std::string_view::npos;
  const std::string name = is_usdt ? std::string{probe} : fmt::format("{}:{}", provider_, probe);
  for (ProbeSite& site : is_usdt ? file_.sites : file_.functions.sites) {
    if (site.probe() != name) continue;
    try {
      site.address = image().address_of_code(site.offset).value_or(0);
      Recipe written;
      write(written, site);
      site.*recipe = written.steps();
    } catch (const Error& error) {
      file_.functions.why_no_stacks.emplace(name, error.what());
    }
  }
}

OwnCounter& Finder::add_counter(std::vector<std::string> events,
                                std::vector<std::string> collectors, const Writer& write) {
  Recipe recipe;
  write(recipe);
  return file_.functions.counters.emplace_back(
      OwnCounter{std::move(events), std::move(collectors), recipe.steps()});
}

Term usdt_argument(Recipe& recipe, const ProbeSite& site, size_t number) {
  if (number >= site.arguments.size() || !site.arguments[number].location)
    throw NotFound{"its probe {} has no readable arg{}", site.probe(), number};
  return recipe.get(site.arguments[number].location.value());
}

}  // namespace hookline
