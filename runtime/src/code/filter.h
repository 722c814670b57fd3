// A filter, checked and copied. Its plain clauses need the lock, and its tests must run without it.
#pragma once

#include <hookline/instrument.h>

#include <string>
#include <vector>

namespace hookline::impl::code {

struct Section;

struct Clause {
  hookline_clause given;  // its arrays are gone
  std::vector<std::string> names{};
  std::vector<hookline_interval> intervals{};
  uint64_t source_serial = 0;  // because another source may come to the same address
};

class Filter {
 public:
  // With the lock. Returns why it is malformed, or null.
  const char* read(const hookline_filter& given);

  [[nodiscard]] bool has(hookline_clause_kind kind) const;
  [[nodiscard]] bool is_empty() const { return clauses_.empty(); }
  [[nodiscard]] bool is_about_sections() const;
  [[nodiscard]] const std::vector<Clause>& clauses() const { return clauses_; }

  // Of the clauses that are about sources alone.
  [[nodiscard]] bool admits(const hookline_source& source) const;

  // False if no section there can match. The second assumes the first.
  [[nodiscard]] bool may_match_in(const hookline_source& source) const;
  [[nodiscard]] bool may_match_in(const hookline_root& root) const;

  // For a section of such a root, if it had these tags.
  [[nodiscard]] bool matches(const Section& section, hookline_tags tags) const;

  // All that may be admitted, oldest first. Only a filter that names its sources spares the rest.
  [[nodiscard]] std::vector<hookline_source*> candidates() const;

  // Those that match, in the order in which each root has them.
  [[nodiscard]] std::vector<Section*> sections_in(hookline_source& source) const;

 private:
  std::vector<Clause> clauses_;
};

}  // namespace hookline::impl::code
