// What says where probes are and what they mean: ELF notes, arguments, schemas and adapters. What
// is accepted goes on into a plan, a listing and a bpftrace program.
#include <algorithm>
#include <bit>

#include "adapters/adapter_file.h"
#include "adapters/hook_rule.h"
#include "adapters/label_text.h"
#include "base/text.h"
#include "fuzzing.h"
#include "inspect/listing.h"
#include "inspect/script/program.h"
#include "sources/uprobe/plan/lane_sites.h"

namespace hookline::fuzz {
namespace {

// The BPF program indexes the saved registers with these.
void check_location(const hl_argument& location, Machine machine) {
  const unsigned registers = machine == Machine::x86_64 ? 20 : 32;
  require(location.place <= HL_MEMORY && location.base < registers && location.index < registers,
          "an argument is a constant, a register or an address");
  require(location.scale <= 8 && (location.scale == 0 || std::has_single_bit(location.scale)),
          "an index has a scale of 1, 2, 4 or 8");
}

Plan checked_plan(const ProbeFile& file, const std::vector<Adapter>& adapters,
                  const Selection& selection) {
  Plan plan = make_plan(file, "input", adapters, selection);
  for (const PlannedSite& site : plan.sites) {
    require(site.event < plan.events.size(), "a site belongs to an event");
    require(site.description.operand_count <= HL_MAX_VALUES, "a site's operands fit a row");
    // A pause's operation has its prefixes after the one or two arguments of its name.
    const size_t prefixes = site.description.prefix_count;
    const size_t first_prefix =
        prefixes != 0 && site.arguments.at(0).role == HL_COUNTED_TEXT ? 2 : 1;
    require(prefixes == 0 || first_prefix + prefixes <= site.arguments.size(),
            "a site has its prefixes");
    for (size_t index = 0; index < site.arguments.size(); ++index) {
      if (index >= first_prefix && index < first_prefix + prefixes) continue;
      const hl_argument& location = site.arguments[index];
      check_location(location, file.machine);
      require(location.slot < HL_MAX_VALUES, "a value has a slot in its row");
    }
  }
  take_lane(plan, file, {});
  return plan;
}

// Returns the plan that takes the lane.
Plan check_uses(const ProbeFile& file, const std::vector<Adapter>& adapters) {
  const std::vector<Listing> listings{make_listing("input", file, adapters)};
  require_safe_on_terminal(render_listings(listings));
  require_json(render_listings_json(listings));

  Selection all{.patterns = {"*"}, .methods = true, .classes = true};
  const auto program = unless_refused([&] {
    return bpftrace::write_program({{{"/input", file}}}, adapters, all).text;
  });
  require_safe_on_terminal(program.value_or(""));

  Plan plan = checked_plan(file, adapters, all);
  all.streams = true;
  checked_plan(file, adapters, all);
  return plan;
}

// With a site for each probe of these events, and with as many arguments as a site can have.
ProbeFile file_for(const std::vector<EventRule>& events) {
  ProbeFile file{.machine = this_machine};
  std::vector<Argument> arguments;
  for (size_t index = 0; index < HOOKLINE_MAX_ARGUMENTS; ++index)
    arguments.push_back({"8@0", parameter_location(index, this_machine), ""});
  std::set<std::string> probes;
  for (const EventRule& event : events) {
    probes.insert(event.probes.begin(), event.probes.end());
    probes.insert(event.end_probes.begin(), event.end_probes.end());
  }
  for (const std::string& probe : probes) {
    const size_t colon = probe.find(':');
    file.sites.push_back(
        {probe.substr(0, colon), probe.substr(colon + 1), arguments, 64 * file.sites.size()});
  }
  return file;
}

std::string encode(const HookSchema& hook) {
  std::string bytes{static_cast<char>(hook.flags), static_cast<char>(hook.fields.size())};
  bytes += hook.provider + '\0' + hook.name + '\0';
  for (const FieldSchema& field : hook.fields)
    bytes += std::string{static_cast<char>(field.type), static_cast<char>(field.flags)} +
             field.name + '\0';
  return bytes;
}

// A breakpoint anywhere else would corrupt the target.
bool is_nop_at(std::string_view bytes, std::uint64_t offset, Machine machine) {
  if (offset >= bytes.size()) return false;
  const std::string_view code = bytes.substr(offset);
  if (machine == Machine::arm64) return code.starts_with("\x1f\x20\x03\xd5");
  return code.starts_with("\x90") || code.starts_with("\x0f\x1f") ||
         code.starts_with("\x66\x2e\x0f\x1f");
}

}  // namespace

void notes(std::string_view input) {
  const auto file = unless_refused([&] { return read_probe_file(file_with(input), "input"); });
  if (!file) return;
  for (const PlannedSite& site : check_uses(*file, built_in_adapters()).sites) {
    require(is_nop_at(input, site.offset, file->machine), "a probe goes only on a nop");
    require(site.semaphore_offset % 2 == 0, "a semaphore is aligned");
    require(site.semaphore_offset + 2 <= input.size(), "a semaphore lies inside the file");
  }
}

void arguments(std::string_view input) {
  for (const Machine machine : {Machine::x86_64, Machine::arm64}) {
    size_t next = 0;
    for (const Argument& argument : parse_arguments(input, machine)) {
      require(!argument.text.empty() && trim(input.substr(next)).starts_with(trim(argument.text)),
              "the arguments are the text, in order");
      next = input.find(argument.text, next) + argument.text.size();
      if (!argument.location) continue;
      check_location(*argument.location, machine);
      require(argument.location->size <= 8 && std::has_single_bit(argument.location->size + 0U),
              "an argument has 1, 2, 4 or 8 bytes");
    }
    require(trim(input.substr(next)).empty(), "no argument is dropped");
  }
}

void schema(std::string_view input) {
  const std::optional<HookSchema> hook = decode_schema(input);
  if (!hook) return;
  require(input.starts_with(encode(*hook)), "a schema encodes to the bytes that it came from");
  ProbeFile file = file_for({rule_for(*hook)});
  file.hooks = {*hook};
  check_uses(file, built_in_adapters());
}

void adapter(std::string_view input) {
  const auto parsed = unless_refused([&] { return parse_adapter(input, "input"); });
  if (!parsed) return;
  for (const EventRule& event : parsed->events) {
    for (const LabelRule& label : event.labels) {
      const std::string text = polish(std::string{input.substr(0, HL_MAX_TEXT)}, label);
      require(valid_utf8(text) == text, "a label is valid UTF-8", text);
    }
  }
  for (const auto& [name, setting] : parsed->switches)
    require(setting.value_for("/file").find('\0') == std::string::npos, "a variable holds no NUL");
  check_uses(file_for(parsed->events), {*parsed});
}

}  // namespace hookline::fuzz
