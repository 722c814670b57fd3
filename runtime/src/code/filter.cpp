#include "filter.h"

#include <fnmatch.h>

#include <algorithm>
#include <span>

#include "model.h"

namespace hookline::impl::code {
namespace {

constexpr size_t max_clauses = 256;
constexpr size_t max_values = 1'000'000;

bool is_pattern(const std::string& name) {
  return name.find_first_of("*?[\\") != std::string::npos;
}

bool has_name(const Clause& clause, const std::string& name) {
  return std::ranges::any_of(clause.names, [&name](const std::string& value) {
    return value == name || (is_pattern(value) && fnmatch(value.c_str(), name.c_str(), 0) == 0);
  });
}

const char* read_names(Clause& clause) {
  if (clause.given.count == 0 || clause.given.names == nullptr)
    return "a clause of the filter has no names";
  for (const char* name : std::span{clause.given.names, clause.given.count}) {
    if (name == nullptr) return "a name in the filter is null";
    clause.names.emplace_back(name);
  }
  return nullptr;
}

const char* read_intervals(Clause& clause) {
  const hookline_clause& given = clause.given;
  if (given.relation < HOOKLINE_STARTS_IN || given.relation > HOOKLINE_OVERLAPS)
    return "a clause of the filter has an unknown relation";
  if (given.count == 0 || given.intervals == nullptr)
    return "a clause of the filter has no intervals";
  clause.intervals.assign(given.intervals, given.intervals + given.count);
  for (const hookline_interval& interval : clause.intervals) {
    if (interval.first > interval.last) return "an interval in the filter is reversed";
    if (interval.first == 0 && given.kind != HOOKLINE_CLAUSE_INDICES)
      return "lines and columns count from 1";
  }
  // Sorted, and each reaching as far as any before it, they can be searched by halves.
  std::ranges::sort(clause.intervals, {}, &hookline_interval::first);
  for (size_t index = 1; index < clause.intervals.size(); ++index)
    clause.intervals[index].last =
        std::max(clause.intervals[index].last, clause.intervals[index - 1].last);
  return nullptr;
}

const char* read_clause(Clause& clause) {
  const hookline_clause& given = clause.given;
  if (given.count > max_values) return "a clause of the filter has more than a million values";
  switch (given.kind) {
    case HOOKLINE_CLAUSE_SOURCE:
      if (given.source == nullptr) return read_names(clause);
      clause.source_serial = given.source->serial;
      return given.count == 0 ? nullptr : "a clause of the filter has both a source and names";
    case HOOKLINE_CLAUSE_MIME_TYPE:
    case HOOKLINE_CLAUSE_ROOT_NAME: return read_names(clause);
    case HOOKLINE_CLAUSE_INTERNAL: return nullptr;
    case HOOKLINE_CLAUSE_SOURCE_IF:
    case HOOKLINE_CLAUSE_SECTION_IF:
      return given.test != nullptr ? nullptr : "a clause of the filter has no test";
    case HOOKLINE_CLAUSE_TAG_IS:
    case HOOKLINE_CLAUSE_TAG_IS_NOT:
      if (given.tags == 0) return "a clause of the filter has no tags";
      return catalog().knows(given.tags) ? nullptr
                                         : "the filter has an unknown tag; declare it first";
    case HOOKLINE_CLAUSE_LINES:
    case HOOKLINE_CLAUSE_COLUMNS:
    case HOOKLINE_CLAUSE_INDICES: return read_intervals(clause);
    case HOOKLINE_CLAUSE_SECTION:
      if (given.section == nullptr) return "a clause of the filter has no section";
      clause.source_serial = static_cast<const Section*>(given.section)->source().serial;
      return nullptr;
  }
  return "a clause of the filter is of an unknown kind";
}

// The ends of a range, in the clause's unit.
hookline_interval measure(const Clause& clause, const Text& text, hookline_range range) {
  if (clause.given.kind == HOOKLINE_CLAUSE_LINES)
    return {text.line_of(range.start), text.line_of(last_of(range))};
  if (clause.given.kind == HOOKLINE_CLAUSE_INDICES) return {range.start, last_of(range)};
  return {text.position_of(range.start).column, text.position_of(last_of(range)).column};
}

bool lies_in(const Clause& clause, hookline_relation relation, hookline_interval ends) {
  if (relation == HOOKLINE_STARTS_IN) ends.last = ends.first;
  if (relation == HOOKLINE_ENDS_IN) ends.first = ends.last;
  const auto found =
      std::ranges::lower_bound(clause.intervals, ends.first, {}, &hookline_interval::last);
  return found != clause.intervals.end() && found->first <= ends.last;
}

bool range_matches(const Clause& clause, const Text& text, hookline_range range) {
  const hookline_relation relation = clause.given.relation;
  const hookline_interval ends = measure(clause, text, range);
  if (clause.given.kind != HOOKLINE_CLAUSE_COLUMNS || relation != HOOKLINE_OVERLAPS)
    return lies_in(clause, relation, ends);
  const uint32_t more_lines = text.line_of(last_of(range)) - text.line_of(range.start);
  if (more_lines == 0) return lies_in(clause, relation, ends);
  return more_lines > 1 || lies_in(clause, relation, {ends.first, UINT32_MAX}) ||
         lies_in(clause, relation, {1, ends.last});
}

// `extent` holds every section, and an empty one may lie at its very end.
bool may_hold_for(const Clause& clause, const Text& text, hookline_range extent,
                  hookline_tags tags) {
  if (clause.given.kind == HOOKLINE_CLAUSE_TAG_IS) return (tags & clause.given.tags) != 0;
  if (clause.given.kind != HOOKLINE_CLAUSE_LINES && clause.given.kind != HOOKLINE_CLAUSE_INDICES)
    return true;
  return lies_in(
      clause, HOOKLINE_OVERLAPS,
      {measure(clause, text, extent).first, measure(clause, text, {extent.end, extent.end}).first});
}

bool holds_for(const Clause& clause, const Source& source) {
  if (clause.source_serial != 0) return clause.source_serial == source.serial;
  if (clause.given.kind == HOOKLINE_CLAUSE_SOURCE) return has_name(clause, source.name);
  return clause.given.kind != HOOKLINE_CLAUSE_MIME_TYPE || has_name(clause, source.mime_type);
}

}  // namespace

const char* Filter::read(const hookline_filter& given) {
  if (given.count > max_clauses) return "a filter has at most 256 clauses";
  if (given.count != 0 && given.clauses == nullptr) return "the filter has a count and no clauses";
  for (const hookline_clause& clause : std::span{given.clauses, given.count}) {
    if (const char* fault = read_clause(clauses_.emplace_back(Clause{clause}))) return fault;
  }
  return nullptr;
}

bool Filter::has(hookline_clause_kind kind) const {
  return std::ranges::any_of(clauses_,
                             [kind](const Clause& clause) { return clause.given.kind == kind; });
}

bool Filter::is_about_sections() const {
  return std::ranges::any_of(clauses_, [](const Clause& clause) {
    return clause.given.kind >= HOOKLINE_CLAUSE_ROOT_NAME;
  });
}

bool Filter::admits(const Source& source) const {
  return std::ranges::all_of(clauses_, [&source](const Clause& clause) {
    return clause.given.kind == HOOKLINE_CLAUSE_INTERNAL
               ? clause.given.internal == source.info.internal
               : holds_for(clause, source);
  });
}

bool Filter::may_match_in(const Source& source) const {
  const hookline_range whole{0, static_cast<uint32_t>(source.text.bytes().size())};
  return std::ranges::all_of(clauses_, [&](const Clause& clause) {
    if (clause.given.kind == HOOKLINE_CLAUSE_INTERNAL)
      return clause.given.internal || !source.info.internal;
    return holds_for(clause, source) && may_hold_for(clause, source.text, whole, source.tags);
  });
}

bool Filter::may_match_in(const Root& root) const {
  return root.first != nullptr && std::ranges::all_of(clauses_, [&root](const Clause& clause) {
           if (clause.given.kind == HOOKLINE_CLAUSE_INTERNAL)
             return clause.given.internal == root.internal;
           if (clause.given.kind == HOOKLINE_CLAUSE_ROOT_NAME) return has_name(clause, root.name);
           if (clause.given.kind == HOOKLINE_CLAUSE_SECTION)
             return static_cast<const Section*>(clause.given.section)->root == &root;
           return may_hold_for(clause, root.source->text, root.extent, root.tags);
         });
}

bool Filter::matches(const Section& section, hookline_tags tags) const {
  ++catalog().sections_examined;
  return std::ranges::all_of(clauses_, [&](const Clause& clause) {
    const hookline_clause& given = clause.given;
    if (given.kind == HOOKLINE_CLAUSE_TAG_IS) return (tags & given.tags) != 0;
    if (given.kind == HOOKLINE_CLAUSE_TAG_IS_NOT) return (tags & given.tags) == 0;
    if (given.kind == HOOKLINE_CLAUSE_SECTION) return given.section == &section;
    return clause.intervals.empty() || range_matches(clause, section.source().text, section.range);
  });
}

std::vector<Source*> Filter::candidates() const {
  const Catalog& code = catalog();
  const auto naming = std::ranges::find_if(clauses_, [](const Clause& clause) {
    return clause.source_serial != 0 || (clause.given.kind == HOOKLINE_CLAUSE_SOURCE &&
                                         std::ranges::none_of(clause.names, is_pattern));
  });
  std::vector<Source*> found;
  if (naming == clauses_.end()) {
    for (const auto& [serial, source] : code.sources) found.push_back(source.get());
    return found;
  }
  std::set<uint64_t> serials{naming->source_serial};
  for (const std::string& name : naming->names) {
    for (auto entry = code.sources_by_name.lower_bound({name, 0});
         entry != code.sources_by_name.end() && entry->first == name; ++entry)
      serials.insert(entry->second);
  }
  for (const uint64_t serial : serials) {
    if (const auto entry = code.sources.find(serial); entry != code.sources.end())
      found.push_back(entry->second.get());
  }
  return found;
}

std::vector<Section*> Filter::sections_in(Source& source) const {
  std::vector<Section*> found;
  if (!may_match_in(source)) return found;
  for (const Root& root : source.roots) {
    for (Section* section = may_match_in(root) ? root.first : nullptr; section != nullptr;
         section = section->next_in_root) {
      if (matches(*section, section->tags)) found.push_back(section);
    }
  }
  return found;
}

}  // namespace hookline::impl::code
