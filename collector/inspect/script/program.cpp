#include "inspect/script/program.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "adapters/hook_rule.h"
#include "base/error.h"
#include "base/text.h"
#include "inspect/script/event.h"
#include "sources/uprobe/plan/plan.h"

namespace hookline::bpftrace {
namespace {

using Sites = std::vector<const ProbeSite*>;

constexpr size_t default_max_probes = 512;
constexpr size_t default_max_keys = 4096;
constexpr size_t max_keys_for_names = 65536;  // of methods or classes

// An event that a file could give.
struct Offer {
  const SurveyedFile* file;
  EventRule rule;
  Sites sites{};
  Sites end_sites{};
  bool described = true;    // by a schema or an adapter
  Sites operation_sites{};  // of a pause
};

// A probe that nothing describes is an event of its own. Where an adapter passed it over, it may
// fire without bound, as the JVM's hundreds do.
void add_offers(std::vector<Offer>& offers, const SurveyedFile& file,
                const std::vector<Adapter>& adapters) {
  std::map<std::string, Sites> sites_by_probe;
  for (const ProbeSite& site : file.probes.sites) sites_by_probe[site.probe()].push_back(&site);
  std::set<std::string> described;
  const auto take_sites = [&](const std::vector<std::string>& probes) {
    Sites sites;
    for (const std::string& probe : probes) {
      described.insert(probe);
      if (const auto found = sites_by_probe.find(probe); found != sites_by_probe.end())
        sites.insert(sites.end(), found->second.begin(), found->second.end());
    }
    return sites;
  };

  bool has_adapter = false;
  for (const EventRule& rule : events_of(file.probes, adapters)) {
    has_adapter = has_adapter || rule.runtime != own_hooks_runtime;
    offers.push_back({&file, rule, take_sites(rule.probes), take_sites(rule.end_probes)});
    if (rule.pause) offers.back().operation_sites = take_sites(rule.pause->operation_probes);
  }
  for (const auto& [probe, sites] : sites_by_probe) {
    if (described.contains(probe)) continue;
    EventRule rule{"", fmt::format("{}.{}", sites[0]->provider, sites[0]->name), {probe}};
    rule.hot = has_adapter;
    offers.push_back({&file, rule, sites, {}, false});
  }
}

// As in a report, a runtime's own probes come before its bridge, which fills their gaps.
void keep_one_source(std::vector<Offer>& offers) {
  std::set<std::pair<std::string, std::string>> own;
  std::set<std::pair<std::string, std::string>> bridged;
  for (const Offer& offer : offers) {
    if (!offer.sites.empty())
      (offer.rule.bridged ? bridged : own).emplace(offer.rule.runtime, offer.rule.name);
  }
  std::erase_if(offers, [&](const Offer& offer) {
    const std::pair event{offer.rule.runtime, offer.rule.name};
    return offer.rule.bridged ? own.contains(event)
                              : offer.sites.empty() && bridged.contains(event);
  });
}

// An adapter may have some of its probes in a program, and others in a library.
void drop_what_another_file_gives(std::vector<Offer>& offers) {
  std::set<EventRule> given;
  for (const Offer& offer : offers) {
    if (!offer.sites.empty()) given.insert(offer.rule);
  }
  std::erase_if(offers, [&given](const Offer& offer) {
    return offer.sites.empty() && given.contains(offer.rule);
  });
}

std::string list_some(const std::set<std::string>& names) {
  constexpr size_t max_listed = 20;
  std::vector<std::string> listed{names.begin(), names.end()};
  if (listed.size() > max_listed) {
    listed.resize(max_listed);
    listed.push_back(fmt::format("and {} more", names.size() - max_listed));
  }
  return fmt::to_string(fmt::join(listed, ", "));
}

// The fields of a hook that are neither labels nor sums of its rule.
std::vector<LabelRule> uncounted_fields(const ProbeFile& file, const EventRule& rule) {
  for (HookSchema hook : file.hooks) {
    if (rule.runtime != own_hooks_runtime || rule_for(hook).probes != rule.probes) continue;
    for (FieldSchema& field : hook.fields) field.flags |= HOOKLINE_FIELD_LABEL;
    std::vector<LabelRule> fields = rule_for(hook).labels;
    std::erase_if(fields, [&rule](const LabelRule& field) {
      const SumRule as_sum{field.name, field.pieces[0].argument, field.at_end};
      return std::ranges::count(rule.labels, field) + std::ranges::count(rule.sums, as_sum) != 0;
    });
    return fields;
  }
  return {};
}

bool has_several_semaphores(const Sites& sites) {
  std::map<std::string, std::uint64_t> first_by_probe;
  return std::ranges::any_of(sites, [&first_by_probe](const ProbeSite* site) {
    return first_by_probe.emplace(site->probe(), site->semaphore_offset).first->second !=
           site->semaphore_offset;
  });
}

std::string describe_arguments(const ProbeSite& site) {
  std::vector<std::string> arguments;
  for (const Argument& argument : site.arguments)
    arguments.push_back(fmt::format("arg{} is {}", arguments.size(), argument.text));
  return fmt::format("No schema or adapter describes this probe{}{}.",
                     arguments.empty() ? "" : "; ", fmt::join(arguments, ", "));
}

class ProgramWriter {
 public:
  ProgramWriter(const Subject& subject, const std::vector<Adapter>& adapters, Selection selection)
      : subject_{subject}, adapters_{adapters}, selection_{std::move(selection)} {
    // `list` shows a probe as provider:name.
    for (std::string& pattern : selection_.patterns) std::ranges::replace(pattern, ':', '.');
    for (const SurveyedFile& file : subject.files) {
      add_offers(offers_, file, adapters);
      for (const ProbeSite& site : file.probes.sites) files_by_probe_[site.probe()].insert(&file);
      if (!file.problem.empty()) omissions_.push_back(file.problem);
      for (const std::string& why : file.probes.bad_notes)
        omissions_.push_back(fmt::format("{}: {}", file.path, why));
    }
    keep_one_source(offers_);
    drop_what_another_file_gives(offers_);
  }

  Program write() {
    if (offers_.empty()) {
      throw Error{"{} has no probes{}{}", title(), omissions_.empty() ? "" : ": ",
                  fmt::join(omissions_, "; ")};
    }
    check_selection();
    for (const Offer& offer : offers_) {
      if (is_wanted(offer)) {
        add(offer);
      } else if (!offer.sites.empty()) {
        (offer.described ? others_ : undescribed_).insert(offer.rule.name);
      }
    }
    if (body_.empty()) {
      others_.merge(undescribed_);
      if (!others_.empty()) omissions_.push_back("--events can name " + list_some(others_));
      throw Error{"there is nothing to count in {}: {}", title(), fmt::join(omissions_, "; ")};
    }
    return {header() + beginning() + body_ + ending(), omissions_};
  }

 private:
  [[nodiscard]] std::string title() const {
    return subject_.pid ? fmt::format("process {}", *subject_.pid) : subject_.files.at(0).path;
  }

  void check_selection() {
    std::set<std::string> described;
    std::set<std::string> all;
    for (const Offer& offer : offers_) {
      all.insert(offer.rule.name);
      if (offer.described) described.insert(offer.rule.name);
    }
    probe_patterns_ = unmatched_patterns(selection_, described);
    for (const std::string& pattern : unmatched_patterns(selection_, all)) {
      if (!is_glob(pattern) && !is_standard_event(pattern)) {
        throw UsageError{"unknown event '{}': {} has {} (see hookline list){}", pattern, title(),
                         list_some(described.empty() ? all : described),
                         suggest_event(pattern, all)};
      }
      omissions_.push_back(
          fmt::format("no event matches '{}'{}", pattern, suggest_event(pattern, all)));
    }
  }

  [[nodiscard]] bool is_wanted(const Offer& offer) const {
    const EventRule& rule = offer.rule;
    if (rule.probes.empty()) return selection_.names(rule.name);
    // A glob that means the adapter's events does not also mean all that it passed over.
    if (!offer.described && rule.hot) return any_glob_matches(probe_patterns_, rule.name);
    return selection_.wants(rule);
  }

  // Throws an Error that says why bpftrace cannot attach.
  void check_reach(const Offer& offer) const {
    const EventRule& rule = offer.rule;
    const std::string& path = offer.file->path;
    if (!rule.unavailable.empty()) throw Error{"{}", rule.unavailable};
    if (offer.sites.empty()) throw Error{"{} has no probe {}", path, rule.probes.front()};
    if (rule.is_span() && offer.end_sites.empty())
      throw Error{"{} has no probe {}", path, rule.end_probes.front()};
    if (rule.pause && offer.operation_sites.empty())
      throw Error{"{} has no probe {}", path, rule.pause->operation_probes.front()};
    if (offer.file->probes.machine != this_machine)
      throw Error{"{} is for another kind of processor; run hookline script there", path};
    if (offer.file->is_deleted) {
      throw Error{
          "{} was deleted or replaced, so bpftrace cannot open it (hookline attach can); restart "
          "the process",
          path};
    }
    // /proc/PID/maps, which bpftrace reads, writes a newline as \012.
    if (path.find_first_of(":\n") != std::string::npos || path.find("\\012") != std::string::npos) {
      throw Error{
          "bpftrace cannot use the path {}, which holds a colon or a newline (hookline can); "
          "rename the file",
          path};
    }
    for (const auto* sites : {&offer.sites, &offer.end_sites, &offer.operation_sites}) {
      for (const ProbeSite* site : *sites) {
        if (files_by_probe_.at(site->probe()).size() == 1) continue;
        throw Error{
            "several files have the probe {}, and bpftrace 0.17 would put it at a wrong address "
            "in one of them; use hookline attach",
            site->probe()};
      }
    }
  }

  // Empty where bpftrace must find the file through `-p`, which also works in a container.
  [[nodiscard]] std::string path_in_program() const {
    return subject_.pid || !can_name(title()) ? "" : title();
  }

  [[nodiscard]] EventSource source_of(const Offer& offer) const {
    EventSource event{offer.rule, path_in_program(), offer.sites, offer.end_sites,
                      uncounted_fields(offer.file->probes, offer.rule)};
    event.operation_sites = offer.operation_sites;
    auto& labels = event.rule.labels;
    const auto label = std::ranges::find(labels, "class", &LabelRule::name);
    const bool is_of_classes = is_class_event(event.rule.kind());
    if (is_of_classes && !selection_.classes && label != labels.end()) {
      event.uncounted_fields.push_back(*label);
      labels.erase(label);
      event.notes.emplace_back("With --classes, hookline script counts these by name.");
    }
    if (has_several_semaphores(offer.sites) || has_several_semaphores(offer.end_sites)) {
      event.notes.emplace_back(
          "The count may be short: the sites have different semaphores, and bpftrace raises one.");
    }
    if (!offer.described) event.notes.push_back(describe_arguments(*offer.sites.front()));
    return event;
  }

  void add(const Offer& offer) {
    try {
      check_reach(offer);
      const EventCode code = write_event(source_of(offer), maps_);
      body_ += '\n' + code.text;
      setup_lines_.insert(setup_lines_.end(), code.setup_lines.begin(), code.setup_lines.end());
      working_maps_.insert(working_maps_.end(), code.working_maps.begin(), code.working_maps.end());
      has_keys_ = has_keys_ || code.has_keys || !code.working_maps.empty();
      reads_text_ = reads_text_ || code.reads_text;
      site_count_ += offer.sites.size() + offer.end_sites.size() + offer.operation_sites.size();
      counts_names_ = counts_names_ || offer.rule.kind() == EventKind::method || selection_.classes;
      advise_on_switch(offer.rule);
      if (std::ranges::any_of(offer.sites, &ProbeSite::on_shared_page))
        shared_pages_.insert(offer.file->path);
    } catch (const Error& why) {
      std::string omission = fmt::format("{} is left out: {}", offer.rule.name, why.what());
      if (std::ranges::count(omissions_, omission) == 0) omissions_.push_back(std::move(omission));
    }
  }

  void advise_on_switch(const EventRule& rule) {
    const Adapter* adapter = find_adapter(adapters_, rule.runtime);
    if (rule.switch_name.empty() || adapter == nullptr) return;
    const Switch& setting = adapter->switches.at(rule.switch_name);
    if (subject_.pid && subject_.start_up.has(setting)) return;
    advice_.push_back(fmt::format(
        "{} stays empty without a switch{}: {}{}{}.", rule.name,
        subject_.pid ? ", which this process was not started with" : "",
        setting.by_hand.empty()
            ? fmt::format("start the program with {}={}", setting.variable, setting.value)
            : setting.by_hand,
        setting.cost.empty() ? "" : "; ", setting.cost));
  }

  // A limit that is exact makes bpftrace refuse a process in which another file has one of the
  // probes. Under -c it sees only the executable.
  [[nodiscard]] std::string bpftrace_command(bool limits_exactly) const {
    std::string command = "sudo ";
    if (counts_names_) command += fmt::format("BPFTRACE_MAP_KEYS_MAX={} ", max_keys_for_names);
    // BEGIN and END count too.
    const size_t probes =
        site_count_ + (setup_lines_.empty() ? 0 : 1) + (working_maps_.empty() ? 0 : 1);
    if (probes > default_max_probes) {
      command += fmt::format("BPFTRACE_MAX_PROBES={0} BPFTRACE_MAX_BPF_PROGS={0} ", probes);
    } else if (limits_exactly) {
      command += fmt::format("BPFTRACE_MAX_PROBES={} ", probes);
    }
    return command + "bpftrace -k";
  }

  [[nodiscard]] std::string how_to_run() const {
    std::string text = comment(
        "Save this as hookline.bt and run it. It prints its maps on Ctrl-C, or when the process "
        "ends.");
    text += fmt::format("//   {} -p {} hookline.bt\n", bpftrace_command(true),
                        subject_.pid ? std::to_string(*subject_.pid) : "PID");
    // -c finds only the probes of the executable, and splits its command at spaces.
    const std::string path = path_in_program();
    if (!path.empty() && subject_.files[0].probes.needs_loader &&
        path.find_first_of(" '") == std::string::npos) {
      text += fmt::format("//   {} -c '{} ARGUMENTS' hookline.bt\n", bpftrace_command(false), path);
    }
    return text;
  }

  [[nodiscard]] std::vector<std::string> remarks() const {
    std::vector<std::string> lines = advice_;
    for (const std::string& omission : omissions_) lines.push_back(omission + '.');
    lines.emplace_back(
        "Keep BPFTRACE_MAX_PROBES, which is this program's exact number of sites. If bpftrace "
        "finds "
        "more, another file of the process has a probe of the same name, and bpftrace 0.17 would "
        "put that one at a wrong address; use hookline attach.");
    for (const std::string& path : shared_pages_) {
      lines.push_back(fmt::format(
          "The segments of {} share file pages, so its probes may stay silent under -c.", path));
    }
    if (reads_text_) {
      lines.push_back(fmt::format(
          "Strings are cut to {} bytes, and one that is not paged in reads as empty. They are "
          "printed as they are; -f json escapes them.",
          string_bytes - 1));
    }
    if (has_keys_) {
      lines.push_back(fmt::format(
          "A map holds {} keys (BPFTRACE_MAP_KEYS_MAX), and a span that never ends keeps its key. "
          "-k warns of each event that finds no room.",
          counts_names_ ? max_keys_for_names : default_max_keys));
    }
    if (!others_.empty()) lines.push_back(fmt::format("--events can name {}.", list_some(others_)));
    if (!undescribed_.empty()) {
      lines.push_back(fmt::format(
          "--events can also name, for a plain count, the probes that nothing describes: {} here, "
          "such as {}.",
          undescribed_.size(), *undescribed_.begin()));
    }
    return lines;
  }

  [[nodiscard]] std::string header() const {
    std::string text = comment(fmt::format("Written by hookline script for {}", title()));
    text += "//\n";
    text += how_to_run();
    const std::vector<std::string> lines = remarks();
    if (!lines.empty()) text += "//\n";
    for (const std::string& line : lines) text += comment(line);
    return text;
  }

  [[nodiscard]] std::string beginning() const {
    if (setup_lines_.empty()) return "";
    return fmt::format("\n// The adapter's names for values.\nBEGIN\n{{\n  {}\n}}\n",
                       fmt::join(setup_lines_, "\n  "));
  }

  [[nodiscard]] std::string ending() const {
    if (working_maps_.empty()) return "";
    return fmt::format("\n// These are working maps, not results.\nEND\n{{\n  clear({});\n}}\n",
                       fmt::join(working_maps_, ");\n  clear("));
  }

  const Subject& subject_;
  const std::vector<Adapter>& adapters_;
  Selection selection_;
  std::vector<std::string> probe_patterns_;  // those that match no described event
  std::vector<Offer> offers_;
  std::map<std::string, std::set<const SurveyedFile*>> files_by_probe_;

  Names maps_;
  std::string body_;
  std::vector<std::string> setup_lines_;
  std::vector<std::string> working_maps_;
  std::vector<std::string> omissions_;
  std::vector<std::string> advice_;
  std::set<std::string> others_;
  std::set<std::string> undescribed_;
  std::set<std::string> shared_pages_;
  size_t site_count_ = 0;
  bool has_keys_ = false;
  bool reads_text_ = false;
  bool counts_names_ = false;
};

}  // namespace

Program write_program(const Subject& subject, const std::vector<Adapter>& adapters,
                      Selection selection) {
  return ProgramWriter{subject, adapters, std::move(selection)}.write();
}

}  // namespace hookline::bpftrace
