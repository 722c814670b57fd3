#include "inspect/listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/columns.h"
#include "base/text.h"
#include "sources/uprobe/plan/plan.h"

namespace hookline {
namespace {

constexpr size_t arguments_in_bpftrace = 6;

bool is_past_bpftrace(const ListedField& field) {
  return field.argument + field.argument_count > arguments_in_bpftrace;
}

void add_once(std::vector<std::string>& list, const std::string& item) {
  if (std::ranges::count(list, item) == 0) list.push_back(item);
}

std::vector<ListedField> fields_of(const ProbeSite& site) {
  std::vector<ListedField> fields;
  for (const Argument& argument : site.arguments) {
    const auto& place = argument.location;
    fields.push_back({"",
                      place
                          ? fmt::format("{}{}", place->is_signed != 0 ? 'i' : 'u', 8 * place->size)
                          : "unreadable",
                      fields.size()});
  }
  return fields;
}

std::vector<ListedField> fields_of(const HookSchema& hook, hookline_part part) {
  std::vector<ListedField> fields;
  size_t argument = 0;
  for (const FieldSchema& field : hook.fields) {
    if (field.part() != part) continue;
    const auto words = static_cast<size_t>(HOOKLINE_TYPE_WORDS(field.type));
    ListedField& listed = fields.emplace_back(
        ListedField{field.name, std::string{type_name(field.type)}, argument, words});
    argument += words;
    if (field.has(HOOKLINE_FIELD_LABEL)) listed.flags.emplace_back("label");
    if (field.has(HOOKLINE_FIELD_NO_LABEL)) listed.flags.emplace_back("no_label");
    if (field.has(HOOKLINE_FIELD_RESULT)) listed.flags.emplace_back("result");
  }
  if (hook.has(HOOKLINE_HOOK_ASYNC)) fields.push_back({"", "token", argument});
  return fields;
}

std::string describe(const ListedField& field) {
  std::string text = fmt::format("arg{}", field.argument);
  if (field.argument_count == 2) text += fmt::format("+arg{}", field.argument + 1);
  text += fmt::format("{} {}", is_past_bpftrace(field) ? "*" : "", field.type);
  if (!field.name.empty()) text += ' ' + field.name;
  return field.flags.empty() ? text : fmt::format("{} ({})", text, fmt::join(field.flags, ", "));
}

// A program's own hooks need no second table.
std::string render_ways(const Listing& listing) {
  std::vector<Cells> lines{{"EVENT", "READ BY", "WHERE, OR WHY NOT"}};
  for (const Way& way : listing.ways) {
    if (way.source == Way::Source::hook) continue;
    std::vector<std::string> details = way.places;
    if (!way.why_not.empty()) details.push_back(way.why_not);
    lines.push_back({printable(way.event + (way.hot ? " (hot)" : "")),
                     std::string{way.source_title()},
                     printable(fmt::to_string(fmt::join(details, "; ")))});
  }
  if (lines.size() == 1) return {};
  return (listing.probes.empty() ? "" : "\n") + align_columns(lines, "lll", "  ");
}

}  // namespace

Listing make_listing(const std::string& path, const ProbeFile& file,
                     const std::vector<Adapter>& adapters) {
  std::map<std::string, ListedProbe> probes;
  for (const ProbeSite& site : file.sites) {
    ListedProbe& probe =
        probes.try_emplace(site.probe(), ListedProbe{site.provider, site.name}).first->second;
    if (probe.sites++ == 0) probe.fields = fields_of(site);
    probe.has_semaphore = probe.has_semaphore || site.semaphore_offset != 0;
  }
  const auto name_fields = [&probes](const HookSchema& hook, const char* suffix,
                                     hookline_part part) {
    const auto probe = probes.find(hook.provider + ':' + hook.name + suffix);
    if (probe == probes.end()) return;
    probe->second.fields = fields_of(hook, part);
    probe->second.is_async = hook.has(HOOKLINE_HOOK_ASYNC);
  };
  for (const HookSchema& hook : file.hooks) {
    name_fields(hook, hook.has(HOOKLINE_HOOK_SPAN) ? "_begin" : "", HOOKLINE_PART_MAIN);
    if (hook.has(HOOKLINE_HOOK_SPAN)) name_fields(hook, "_end", HOOKLINE_PART_END);
  }

  Listing listing{.path = path, .notices = file.bad_notes, .ways = ways_of(file, adapters)};
  listing.code_of = trim(file.functions.runtime + ' ' + file.functions.version);
  if (file.is_32_bit)
    listing.notices.emplace_back("32-bit is not supported, and hooks compile to nothing there");
  for (const EventRule& event : events_of(file, adapters)) {
    add_once(listing.runtimes, event.runtime);
    for (const std::string& name : event.all_probes()) {
      if (!probes.contains(name)) continue;
      add_once(event.is_gauge() ? probes.at(name).gauges : probes.at(name).events, event.name);
      probes.at(name).hot = probes.at(name).hot || event.hot;
    }
  }
  for (auto& [name, probe] : probes) listing.probes.push_back(std::move(probe));
  std::stable_partition(listing.probes.begin(), listing.probes.end(), [](const ListedProbe& probe) {
    return !probe.events.empty() || !probe.gauges.empty();
  });
  return listing;
}

std::string render_listings(const std::vector<Listing>& listings) {
  std::string text;
  bool has_marks = false;
  for (const Listing& listing : listings) {
    text += fmt::format("{}{}: {} probe{}", text.empty() ? "" : "\n", printable(listing.path),
                        listing.probes.size(), listing.probes.size() == 1 ? "" : "s");
    if (!listing.code_of.empty()) text += ", the code of " + printable(listing.code_of);
    for (const std::string& runtime : listing.runtimes) {
      text +=
          runtime == own_hooks_runtime ? ", with hookline's own schema" : ", adapter " + runtime;
    }
    text += listing.runtimes.empty() && !listing.probes.empty()
                ? ", which no adapter describes (see --adapter)\n"
                : "\n";

    std::vector<Cells> lines{{"PROBE", "SITES", "EVENT", "FIELDS"}};
    for (const ListedProbe& probe : listing.probes) {
      std::vector<std::string> fields;
      std::ranges::transform(probe.fields, std::back_inserter(fields), describe);
      has_marks = has_marks || std::ranges::any_of(probe.fields, is_past_bpftrace);
      std::vector<std::string> uses = probe.events;
      for (const std::string& gauge : probe.gauges) uses.push_back(gauge + " (gauge)");
      lines.push_back({printable(probe.provider + ':' + probe.name), std::to_string(probe.sites),
                       uses.empty() ? "-"
                                    : printable(fmt::format("{}{}{}", fmt::join(uses, ", "),
                                                            probe.hot ? " (hot)" : "",
                                                            probe.is_async ? " (async)" : "")),
                       printable(fmt::to_string(fmt::join(fields, ", ")))});
    }
    if (!listing.probes.empty()) text += align_columns(lines, "lrll", "  ");
    text += render_ways(listing);
    for (const std::string& notice : listing.notices)
      text += fmt::format("  Notice: {}\n", printable(notice));
  }
  return has_marks ? text + "\n* past the six arguments that Debian's bpftrace reads\n" : text;
}

std::string render_listings_json(const std::vector<Listing>& listings) {
  using Json = nlohmann::ordered_json;
  Json files = Json::array();
  for (const Listing& listing : listings) {
    Json probes = Json::array();
    for (const ListedProbe& probe : listing.probes) {
      Json fields = Json::array();
      for (const ListedField& field : probe.fields) {
        fields.push_back({{"name", field.name.empty() ? Json{} : Json(field.name)},
                          {"type", field.type},
                          {"argument", field.argument},
                          {"flags", field.flags},
                          {"bpftrace_can_read", !is_past_bpftrace(field)}});
      }
      probes.push_back({{"provider", probe.provider},
                        {"name", probe.name},
                        {"sites", probe.sites},
                        {"semaphore", probe.has_semaphore},
                        {"hot", probe.hot},
                        {"async", probe.is_async},
                        {"events", probe.events},
                        {"fields", std::move(fields)}});
      if (!probe.gauges.empty()) probes.back()["gauges"] = probe.gauges;
    }
    Json events = Json::array();
    for (const Way& way : listing.ways) {
      events.push_back({{"runtime", way.runtime},
                        {"name", way.event},
                        {"source", way.source_name()},
                        {"hot", way.hot},
                        {"places", way.places},
                        {"offsets", way.offsets}});
      if (!way.why_not.empty()) events.back()["why_not"] = way.why_not;
    }
    files.push_back({{"path", listing.path},
                     {"runtimes", listing.runtimes},
                     {"probes", std::move(probes)},
                     {"events", std::move(events)},
                     {"notices", listing.notices}});
  }
  return Json{{"version", 1}, {"files", std::move(files)}}.dump(2, ' ', true,
                                                                Json::error_handler_t::replace) +
         '\n';
}

}  // namespace hookline
