#include "inspect/script/program.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "adapters/hook_rule.h"
#include "base/error.h"
#include "base/text.h"
#include "inspect/script/event.h"
#include "inspect/script/offers.h"
#include "inspect/script/recipe_code.h"

namespace hookline::bpftrace {
namespace {

using Sites = std::vector<const ProbeSite*>;

constexpr size_t default_max_probes = 512;
constexpr size_t default_max_keys = 4096;
constexpr size_t max_keys_for_names = 65536;  // of methods or classes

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
  if (rule.is_gauge()) return {};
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
    std::vector<ProbedFile> files;
    for (const SurveyedFile& file : subject.files) {
      const auto placed = subject.placements.find(file.path);
      files.push_back({&file, placed == subject.placements.end() ? nullptr : &placed->second,
                       path_in_program()});
      for (const ProbeSite& site : file.probes.sites) files_by_probe_[site.probe()].insert(&file);
      if (!file.problem.empty()) omissions_.push_back(file.problem);
      for (const std::string& why : file.probes.bad_notes)
        omissions_.push_back(fmt::format("{}: {}", file.path, why));
    }
    offers_ = offers_of(files, adapters);
    maps_.claim(notes_map);
    maps_.claim(other_processes_map);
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
      } else if (!offer.sites.empty() && offer.refusal.empty()) {
        (offer.described ? others_ : undescribed_).insert(offer.rule.name);
      }
    }
    if (body_.empty()) {
      others_.merge(undescribed_);
      if (!others_.empty()) omissions_.push_back("--events can name " + list_some(others_));
      throw Error{"there is nothing to count in {}: {}", title(), fmt::join(omissions_, "; ")};
    }
    if (needs_.has_notes) working_maps_.push_back(fmt::format("@{}", notes_map));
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
    const std::string& path = offer.file.surveyed->path;
    if (!rule.unavailable.empty()) throw Error{"{}", rule.unavailable};
    if (offer.sites.empty() && !offer.refusal.empty()) throw Error{"{}", offer.refusal};
    if (offer.sites.empty()) throw Error{"{} has no probe {}", path, rule.probes.front()};
    if (!rule.end_probes.empty() && offer.end_sites.empty() && offer.refusal.empty())
      throw Error{"{} has no probe {}", path, rule.end_probes.front()};
    if (rule.pause && offer.operation_sites.empty())
      throw Error{"{} has no probe {}", path, rule.pause->operation_probes.front()};
    if (offer.file.surveyed->probes.machine != this_machine)
      throw Error{"{} is for another kind of processor; run hookline script there", path};
    if (offer.file.surveyed->is_deleted) {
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
    if (!offer.refusal.empty()) throw Error{"{}", offer.refusal};
  }

  // The probes of code that a library has replaced would never fire.
  void require_code_in_use(const EventRule& rule) const {
    const Adapter* adapter = find_adapter(adapters_, rule.runtime);
    if (adapter == nullptr) return;
    const auto& replacement = adapter->code_reader.replacement;
    if (!replacement) return;
    const bool is_affected = std::ranges::count(replacement->events, rule.name) != 0;
    for (const SurveyedFile& file : subject_.files) {
      if (is_affected && file.probes.functions.replaces == rule.runtime)
        throw Error{"the process has loaded {}: {}", file.path, replacement->why};
    }
  }

  void require_one_file(const std::set<std::string>& probes) const {
    for (const std::string& probe : probes) {
      const auto files = files_by_probe_.find(probe);
      if (files == files_by_probe_.end() || files->second.size() == 1) continue;
      throw Error{
          "several files have the probe {}, and bpftrace 0.17 would put it at a wrong address "
          "in one of them; use hookline attach",
          probe};
    }
  }

  // The ready-made tools use a runtime's USDT probes, and run this command to learn whether that is
  // safe. So it must also fail where function probes could give the event.
  void require_one_copy_of_runtime(const Offer& offer) const {
    const Adapter* adapter = find_adapter(adapters_, offer.rule.runtime);
    if (adapter == nullptr || adapter->code_reader.find_probes == nullptr) return;
    for (const EventRule& table : adapter->events)
      require_one_file({table.probes.begin(), table.probes.end()});
  }

  // Empty where bpftrace must find the file through `-p`, which also works in a container.
  [[nodiscard]] std::string path_in_program() const {
    return subject_.pid || !can_name(title()) ? "" : title();
  }

  [[nodiscard]] EventSource source_of(const Offer& offer) const {
    EventSource event{offer.rule, offer.file, offer.sites, offer.end_sites,
                      uncounted_fields(offer.file.surveyed->probes, offer.rule)};
    event.operation_sites = offer.operation_sites;
    event.switch_sites = offer.switch_sites;
    if (!offer.why_no_switches.empty()) {
      event.notes.push_back(fmt::format(
          "The times can be wrong in a program with coroutines, whose switches bpftrace cannot "
          "follow: {}.",
          offer.why_no_switches));
    }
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
    if (!offer.why_fallback.empty()) {
      event.notes.push_back(fmt::format("bpftrace cannot read {} as hookline does: {}.",
                                        offer.rule.name, offer.why_fallback));
    }
    if (!offer.described) event.notes.push_back(describe_arguments(*offer.sites.front()));
    return event;
  }

  void add(const Offer& offer) {
    try {
      check_reach(offer);
      require_code_in_use(offer.rule);
      const EventCode code = write_event(source_of(offer), maps_);
      require_one_file(code.needs.usdt_probes);
      if (code.needs.has_uprobes) require_one_copy_of_runtime(offer);
      body_ += '\n' + code.text;
      setup_lines_.insert(setup_lines_.end(), code.setup_lines.begin(), code.setup_lines.end());
      working_maps_.insert(working_maps_.end(), code.working_maps.begin(), code.working_maps.end());
      has_keys_ = has_keys_ || code.has_keys || !code.working_maps.empty();
      reads_text_ = reads_text_ || code.reads_text;
      needs_.add(code.needs);
      counts_names_ = counts_names_ || offer.rule.kind() == EventKind::method || selection_.classes;
      advise_on_switch(offer.rule);
      if (code.needs.has_uprobes) note_uprobes(offer);
      counted_.emplace(offer.rule.runtime, offer.rule.name);
      if (!offer.rule.upper_bound.empty()) {
        advice_.push_back(
            fmt::format("{} is an upper bound: {}.", offer.rule.name, offer.rule.upper_bound));
      }
      if (!offer.rule.lacks.empty()) omit(offer.rule, offer.rule.lacks);
      if (std::ranges::any_of(offer.sites, &ProbeSite::on_shared_page))
        shared_pages_.insert(offer.file.surveyed->path);
    } catch (const Error& why) {
      omit(offer.rule, why.what());
    }
  }

  void omit(const EventRule& rule, std::string_view why) {
    std::string omission =
        fmt::format("{} is {}: {}", rule.name,
                    counted_.contains({rule.runtime, rule.name}) ? "incomplete" : "left out", why);
    if (std::ranges::count(omissions_, omission) == 0) omissions_.push_back(std::move(omission));
  }

  void note_uprobes(const Offer& offer) {
    uprobed_files_.insert(offer.file.surveyed->path);
    const Adapter* adapter = find_adapter(adapters_, offer.rule.runtime);
    may_copy_code_ = may_copy_code_ || adapter == nullptr || adapter->moves_code.value_or(true);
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
        needs_.probes + (beginning().empty() ? 0 : 1) + (working_maps_.empty() ? 0 : 1);
    if (probes > default_max_probes) {
      command += fmt::format("BPFTRACE_MAX_PROBES={0} BPFTRACE_MAX_BPF_PROGS={0} ", probes);
    } else if (limits_exactly) {
      command += fmt::format("BPFTRACE_MAX_PROBES={} ", probes);
    }
    return command + (needs_.needs_unsafe ? "bpftrace --unsafe -k" : "bpftrace -k");
  }

  [[nodiscard]] std::string how_to_run() const {
    std::string text = comment(
        "Save this as hookline.bt and run it. It prints its maps on Ctrl-C, or when the process "
        "ends.");
    const std::string pid = subject_.pid ? std::to_string(*subject_.pid) : "PID";
    text += fmt::format("//   {} -p {} hookline.bt{}\n", bpftrace_command(true), pid,
                        needs_.has_uprobes ? ' ' + pid : "");
    // -c finds only the probes of the executable, and splits its command at spaces.
    const std::string path = path_in_program();
    if (!path.empty() && subject_.files[0].probes.needs_loader &&
        path.find_first_of(needs_.has_uprobes ? " '$" : " '") == std::string::npos) {
      text += fmt::format(
          "//   {} -c '{} ARGUMENTS' {}\n", bpftrace_command(false), path,
          needs_.has_uprobes ? R"sh(-e "$(sed 's/[$]1/cpid/' hookline.bt)")sh" : "hookline.bt");
    }
    return text;
  }

  [[nodiscard]] Lines remarks_on_function_probes() const {
    Lines lines;
    if (needs_.has_uprobes) {
      lines.push_back(fmt::format(
          "The uprobes fit only this build of {}. Write the program again after an upgrade, or it "
          "can crash the target.",
          fmt::join(uprobed_files_, " and ")));
      lines.push_back(fmt::format(
          "bpftrace 0.17 puts a uprobe in every process that runs the file, and each of them pays "
          "for it. The last word of the command says which process counts, by its ID outside any "
          "container, and @{} has the rest. hookline attach probes only the one.",
          other_processes_map));
    }
    if (may_copy_code_) {
      lines.emplace_back(
          "A process that copies its own code meanwhile, as PHP does when it starts with "
          "opcache.huge_code_pages, copies the breakpoints too and crashes.");
    }
    if (needs_.needs_unsafe) {
      lines.emplace_back(
          "--unsafe is needed for the uprobes at an offset. bpftrace warns that it cannot check "
          "their instruction boundaries; hookline has decoded each function to find them.");
    }
    if (needs_.has_recipes) {
      lines.emplace_back(
          "The function probes read the runtime's memory. bpftrace reads 0 where that is not paged "
          "in, so the counts can be wrong for a process that is swapped out.");
    }
    return lines;
  }

  [[nodiscard]] std::vector<std::string> remarks() const {
    std::vector<std::string> lines = advice_;
    for (const std::string& omission : omissions_) lines.push_back(omission + '.');
    append(lines, remarks_on_function_probes());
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
    Lines lines;
    if (needs_.has_uprobes) {
      lines = guarded("$1 == 0",
                      {R"(printf("Give the ID of the process after the program.\n");)", "exit();"});
    }
    if (needs_.has_notes) lines.push_back(declare_notes());
    if (!setup_lines_.empty()) lines.emplace_back("// The adapter's names for values.");
    append(lines, setup_lines_);
    return lines.empty() ? "" : fmt::format("\nBEGIN\n{{\n  {}\n}}\n", fmt::join(lines, "\n  "));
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
  std::set<std::string> uprobed_files_;
  std::set<std::pair<std::string, std::string>> counted_;  // runtimes and events
  BlockNeeds needs_;
  bool may_copy_code_ = false;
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
