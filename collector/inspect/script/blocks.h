// Puts an event's statements at its sites, in `usdt:` and `uprobe:` blocks.
//
// bpftrace 0.17 applies -p and -c only to USDT probes. A uprobe fires in every process that maps
// its file, so its block first compares the process with the program's parameter $1.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "inspect/script/placement.h"
#include "inspect/script/syntax.h"

namespace hookline::bpftrace {

inline constexpr std::string_view other_processes_map = "hits_of_other_processes";

struct ProbedFile {
  const SurveyedFile* surveyed = nullptr;
  const Placements* placements = nullptr;
  std::string usdt_path{};  // empty where bpftrace must find the file through -p
};

// What some blocks need from the rest of their program.
struct BlockNeeds {
  size_t probes = 0;
  std::set<std::string> usdt_probes{};
  bool has_uprobes = false;
  bool needs_unsafe = false;
  bool has_recipes = false;
  bool has_notes = false;
  bool can_lose = false;

  void add(const BlockNeeds& more);
};

class BlockWriter {
 public:
  // The map counts the hits that a recipe cannot follow to its end.
  BlockWriter(ProbedFile file, std::string losses_map)
      : file_{std::move(file)}, losses_map_{std::move(losses_map)} {}

  // The body reads arguments as read_argument spells them for these sites. Throws an Error that
  // says why bpftrace cannot probe one of them.
  std::string write(const std::vector<const ProbeSite*>& sites, const Lines& body);

  [[nodiscard]] const BlockNeeds& needs() const { return needs_; }

 private:
  using Sites = std::vector<const ProbeSite*>;

  [[nodiscard]] const ProbeSite* usdt_site_under(const ProbeSite& site) const;
  Lines at_function_site(const ProbeSite& site, const Placement& placement, const Lines& body);
  std::string usdt_block(const std::string& probe, const Sites& sites, const Lines& body);
  std::string uprobe_block(const ProbeSite& site, const Lines& body);

  ProbedFile file_;
  std::string losses_map_;
  BlockNeeds needs_;
};

}  // namespace hookline::bpftrace
