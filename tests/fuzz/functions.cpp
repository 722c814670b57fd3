// The analysis of a file's code, for the built-in runtimes and for an adapter that names functions.
#include "runtimes/cpython/functions.h"

#include <algorithm>

#include "adapters/adapter_file.h"
#include "binary/code/frames.h"
#include "binary/code/native_stacks.h"
#include "fuzzing.h"
#include "inspect/listing.h"
#include "runtimes/go/functions.h"
#include "runtimes/hotspot/functions.h"
#include "runtimes/node/functions.h"
#include "runtimes/php/functions.h"
#include "runtimes/ruby/functions.h"
#include "sources/uprobe/plan/function_probes.h"
#include "sources/uprobe/plan/plan.h"

namespace hookline::fuzz {
namespace {

std::vector<Adapter> adapters_with_readers() {
  const std::map<std::string, CodeReader> readers{
      {"cpython", {"PyGC_Collect", cpython::find_probes}},
      {"dotnet", {}},
      {"go",
       {.marker = go::build_info_section,
        .find_probes = go::find_probes,
        .is_left_alone = go::is_container_tool}},
      {"node", {node::start_symbol, node::find_probes}},
      {"hotspot", {"gHotSpotVMStructs", hotspot::find_probes}},
      {"php", {"zend_gc_collect_cycles", php::find_probes}},
      {"ruby", {"rb_gc_count", ruby::find_probes}}};
  std::vector<Adapter> adapters = built_in_adapters();
  for (Adapter& adapter : adapters) adapter.code_reader = readers.at(adapter.runtime);
  adapters.push_back(parse_adapter(R"toml(
    runtime = "named"
    files = ["input"]
    event = [{name = "a", begin = "say(ptr)", end = "say() returns i32", end_sums.b = "arg0"},
             {name = "b", begin = "gc_*()", end = "compile_filename() returns", sums.b = "arg7"}]
  )toml",
                                   "named"));
  return adapters;
}

void check_recipe(std::span<const hl_step> recipe) {
  for (const hl_step& step : recipe) {
    require(step.operation <= HL_STOP && step.size <= sizeof(std::uint64_t) &&
                step.target <= recipe.size() &&
                std::max({step.into, step.left, step.right}) < HL_RECIPE_WORDS,
            "a step stays inside its recipe and its workspace");
  }
  require(recipe.empty() || recipe.back().operation == HL_STOP,
          "a recipe does not run on into the next");
}

// A breakpoint anywhere else would corrupt the target.
void check_place(const Image& image, const ProbeSite& site) {
  require(image.offset_of_code(site.address) == site.offset, "a probe is in the file's code");
  const std::optional<Fragment> fragment = find_fragment(image, site.address);
  if (!fragment || site.place.starts_with("the probe ")) return;
  const auto can_be_probed = unless_refused([&] {
    bool is_found = false;
    decode_extent(image, fragment->extent, [&](const Instruction& instruction) {
      if (instruction.address == site.address) is_found = instruction.can_be_probed;
    });
    return is_found;
  });
  require(can_be_probed.value_or(true), "a probe is on an instruction");
}

// As if a stack had a frame at each probe.
void name_the_sites(const Fd& file, const ProbeFile& probes) {
  NativeFile native{file, "input"};
  const StackNamer name_stack =
      probes.functions.make_namer ? probes.functions.make_namer(file) : nullptr;
  for (const ProbeSite& site : probes.functions.sites) {
    require(!native.frame_at(site.offset + 1).name.empty(), "a frame has a name");
    if (name_stack)
      require(!name_stack({.addresses = {site.address + 1}, .is_cut = true}).empty(),
              "a stack that was cut says so");
  }
}

}  // namespace

void functions(std::string_view input) {
  static const std::vector<Adapter> adapters = adapters_with_readers();
  const std::vector<std::string> filters{"main.*"};
  const Fd file = file_with(input);
  const auto probes =
      unless_refused([&] { return read_all_probes(file, "input", adapters, filters, true); });
  if (!probes || probes->machine == Machine::other || probes->is_32_bit) return;
  const ElfFile elf{file, "input"};
  for (const ProbeSite& site : probes->functions.sites) {
    check_place(Image{file, elf, probes->machine}, site);
    check_recipe(site.recipe);
    check_recipe(site.stack_recipe);
    check_recipe(site.holder_recipe);
  }
  name_the_sites(file, *probes);
  for (const OwnCounter& counter : probes->functions.counters) check_recipe(counter.recipe);
  make_plan(*probes, "input", adapters, {.patterns = {"*"}, .classes = true, .stacks = true});
  const std::vector<Listing> listings{make_listing("input", *probes, adapters)};
  require_safe_on_terminal(render_listings(listings));
  require_json(render_listings_json(listings));
}

}  // namespace hookline::fuzz
