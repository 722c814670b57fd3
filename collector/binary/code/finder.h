// Collects the function probes that the analysis of one file finds.
//
// A runtime's folder knows which functions matter, and what to read there. It gives each such place
// a name, as a USDT probe has, and its adapter makes events of them in the usual way. The rules:
//
// - A function is found by its symbol or by an anchor. If the match is not unique, there is no
// probe.
// - A probe stands only on an instruction that was decoded from the function's start (function.h).
// - No probe is on a return address. An end is a function's own returns and tail calls.
// - A layout comes from the file or the process where either shows it, and otherwise from a table
//   by version. An unknown version gets only what needs no table.
// - The probes are held against a counter of the runtime's own (sources/uprobe/counter_check.h).
#pragma once

#include <functional>
#include <string>

#include "binary/code/code_file.h"
#include "binary/code/recipe.h"
#include "binary/code/spot.h"
#include "binary/probe_file.h"

namespace hookline {

class Finder {
 public:
  using Writer = std::function<void(Recipe&)>;

  // The names of the probes get `provider` before them.
  Finder(CodeFile& code, ProbeFile& file, std::string provider,
         std::span<const std::string> method_filters = {}, bool wants_stacks = false)
      : code_{code},
        file_{file},
        provider_{std::move(provider)},
        method_filters_{method_filters},
        wants_stacks_{wants_stacks} {}

  [[nodiscard]] CodeFile& code() const { return code_; }
  [[nodiscard]] const Image& image() const { return code_.image(); }
  [[nodiscard]] const Symbols& symbols() const { return code_.symbols(); }

  // Globs for the methods that the user wants, if any.
  [[nodiscard]] std::span<const std::string> method_filters() const { return method_filters_; }
  // The sites of one of the file's USDT probes, such as python:gc__start.
  [[nodiscard]] std::vector<const ProbeSite*> usdt_sites(std::string_view probe) const;

  // Runs the search for some probes that belong together. If it throws an Error, none of what it
  // has added stays, and that is the reason why they are missing. Returns whether it succeeded.
  bool attempt(std::initializer_list<std::string_view> probes, const std::function<void()>& search);

  // `place` is for people, as in "the start of gc_end".
  void add(std::string_view probe, std::string place, const Spot& spot, const Writer& write);
  void add(std::string_view probe, std::string place, const Spot& spot,
           std::vector<Argument> arguments = {});
  void add(std::string_view probe, const ProbeSite& usdt, const Writer& write);

  // These two give the sites that a probe has so far their recipes for --stacks, and do nothing
  // without that option. A USDT probe is named with its provider. If the writer throws an Error,
  // the probe stays, and that is the reason why it has no stacks.
  using StackWriter = std::function<void(Recipe&, const ProbeSite&)>;
  void add_stacks(std::string_view probe, const StackWriter& write) {
    give_sites(probe, &ProbeSite::stack_recipe, write);
  }
  void add_holders(std::string_view probe, const StackWriter& write) {
    give_sites(probe, &ProbeSite::holder_recipe, write);
  }
  [[nodiscard]] bool wants_stacks() const { return wants_stacks_; }
  void set_stack_namer_maker(StackNamerMaker make) { file_.functions.make_namer = std::move(make); }
  // For one that does not need the file.
  void set_stack_namer(StackNamer namer) {
    set_stack_namer_maker([namer = std::move(namer)](const Fd&) { return namer; });
  }

  // The recipe gives one total for each collector, or a single one if none is named.
  OwnCounter& add_counter(std::vector<std::string> events, std::vector<std::string> collectors,
                          const Writer& write);

  void tell(Code code, std::string text) {
    file_.functions.notices.push_back({0, code, std::move(text)});
  }
  void set_version(std::string version) { file_.functions.version = std::move(version); }

 private:
  ProbeSite& add_site(std::string_view probe, std::string place, Address address);
  void give_sites(std::string_view probe, std::vector<hl_step> ProbeSite::*recipe,
                  const StackWriter& write);

  CodeFile& code_;
  ProbeFile& file_;
  std::string provider_;
  std::span<const std::string> method_filters_;
  bool wants_stacks_;
};

// The value of a USDT site's argument. Throws NotFound.
Term usdt_argument(Recipe& recipe, const ProbeSite& site, size_t number);

}  // namespace hookline
