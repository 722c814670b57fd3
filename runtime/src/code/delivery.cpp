#include "delivery.h"

#include <algorithm>

#include "nearest.h"

namespace hookline::impl::code {
namespace {

bool is_on_sources(const Binding& binding) {
  return binding.is(HOOKLINE_ON_SOURCE_LOADED) || binding.is(HOOKLINE_ON_SOURCE_EXECUTED);
}

bool is_on_sections(const Binding& binding) {
  return !is_on_sources(binding) && !binding.is(HOOKLINE_ON_ALLOCATION);
}

bool seeks_nearest(const Binding& binding) { return binding.request.nearest.line != 0; }

// Returns the winner before this one.
Section* choose_nearest(Binding& binding, Source& source) {
  Section* winner =
      find_nearest(source, binding.filter.sections_in(source), binding.request.nearest);
  return std::exchange(binding.share_in(source).nearest, winner);
}

}  // namespace

void Delivery::add(const std::shared_ptr<Listener>& listener, Source& source,
                   std::vector<Item> items) {
  const Binding& binding = binding_of(*listener);
  if (!items.empty() || is_on_sources(binding) || seeks_nearest(binding))
    matches_.push_back({listener, source.shared_from_this(), std::move(items)});
}

void Delivery::note_source(Source& source, hookline_code_kind kind) {
  for (const auto& [order, listener] : catalog().attached) {
    if (binding_of(*listener).is(kind) && binding_of(*listener).filter.admits(source))
      add(listener, source);
  }
}

void Delivery::note_new_sections(Root& root, std::span<Section* const> sections) {
  for (const auto& [order, listener] : catalog().attached) {
    const Binding& binding = binding_of(*listener);
    if (!is_on_sections(binding) || !binding.may_match_in(*root.source)) continue;
    if (seeks_nearest(binding) && !may_hold_nearest(root, binding.request.nearest)) continue;
    std::vector<Item> items;
    for (Section* section : !seeks_nearest(binding) && binding.filter.may_match_in(root)
                                ? sections
                                : sections.first(0)) {
      if (binding.filter.matches(*section, section->tags))
        items.push_back({section, section->tags});
    }
    add(listener, *root.source, std::move(items));
  }
  for (Section* section : sections) invalidations_.review_input(*section);
}

// Tags only grow, so a section comes to match a filter once at most.
void Delivery::note_new_tags(Section& section, hookline_tags old_tags) {
  for (const auto& [order, listener] : catalog().attached) {
    const Binding& binding = binding_of(*listener);
    const Filter& filter = binding.filter;
    if (!is_on_sections(binding) || !binding.may_match_in(section.source())) continue;
    if (seeks_nearest(binding)) {
      if (may_hold_nearest(*section.root, binding.request.nearest)) add(listener, section.source());
    } else if (binding.is(HOOKLINE_ON_PROBES)) {
      add(listener, section.source(), {{&section, section.tags & ~old_tags, false}});
    } else if (!filter.may_match_in(*section.root) || !filter.matches(section, section.tags)) {
      invalidations_.unlink(binding, section);
    } else if (!filter.matches(section, old_tags)) {
      add(listener, section.source(), {{&section}});
    }
  }
  invalidations_.review_input(section);
}

void Delivery::note_new_binding(const std::shared_ptr<Listener>& listener) {
  Binding& binding = binding_of(*listener);
  const bool replays = binding.executes() || (binding.request.flags & HOOKLINE_CODE_REPLAY) != 0;
  if (binding.is(HOOKLINE_ON_ALLOCATION) || (!replays && !seeks_nearest(binding))) return;
  for (Source* source : binding.filter.candidates()) {
    if (is_on_sources(binding)) {
      if (binding.filter.admits(*source) &&
          (binding.is(HOOKLINE_ON_SOURCE_LOADED) || source->has_run))
        add(listener, *source);
    } else if (!binding.may_match_in(*source)) {
      continue;
    } else if (!seeks_nearest(binding)) {
      std::vector<Item> items;
      for (Section* section : binding.filter.sections_in(*source))
        items.push_back({section, section->tags});
      add(listener, *source, std::move(items));
    } else {
      replays ? add(listener, *source) : static_cast<void>(choose_nearest(binding, *source));
    }
  }
}

// A test that fails does not match.
bool Delivery::passes_tests(const Binding& binding, hookline_clause_kind kind,
                            hookline_code_event event) {
  return std::ranges::all_of(binding.filter.clauses(), [&](const Clause& clause) {
    bool holds = clause.given.kind != kind;
    return holds ||
           (binding.listener->attached && event.source->is_loaded &&
            failures_.run(binding, event,
                          [&] { holds = clause.given.test(&event, clause.given.test_data); }) &&
            holds);
  });
}

// The answer is kept, so that a source that fails is passed over from then on.
bool Delivery::passes_source_tests(const Listener& listener,
                                   const std::shared_ptr<Source>& source) {
  Binding& binding = binding_of(listener);
  if (!binding.filter.has(HOOKLINE_CLAUSE_SOURCE_IF)) return true;
  std::unique_lock lock{registry().mutex};
  if (!listener.attached || !source->is_loaded) return false;
  if (const std::optional<bool> known = binding.share_in(*source).passes_tests) return *known;
  lock.unlock();
  hookline_code_event event{};
  event.source = source.get();
  const bool passes = passes_tests(binding, HOOKLINE_CLAUSE_SOURCE_IF, event);
  lock.lock();
  if (listener.attached && source->is_loaded) binding.share_in(*source).passes_tests = passes;
  return passes;
}

void Delivery::test_sources(const Listener& listener) {
  const Binding& binding = binding_of(listener);
  if (!is_on_sections(binding) || !binding.filter.has(HOOKLINE_CLAUSE_SOURCE_IF)) return;
  std::vector<std::shared_ptr<Source>> sources;
  {
    const std::scoped_lock lock{registry().mutex};
    for (Source* source : binding.filter.candidates()) {
      if (binding.may_match_in(*source)) sources.push_back(source->shared_from_this());
    }
  }
  for (const auto& source : sources) {
    if (Guard guard; guard.name(listener) && guard.hold(*source))
      passes_source_tests(listener, source);
  }
}

// The tags may have changed while the tests ran.
void Delivery::link(const Match& match) {
  const std::scoped_lock lock{registry().mutex};
  if (!match.listener->attached || !match.source->is_loaded) return;
  const Filter& filter = binding_of(*match.listener).filter;
  const bool may_have_left = filter.has(HOOKLINE_CLAUSE_TAG_IS_NOT);
  for (const Item& item : match.items) {
    if (!may_have_left || filter.matches(*item.section, item.section->tags))
      invalidations_.link(match.listener, *item.section);
  }
}

// Leaves a new winner among the items, unless the binding has been moved to it.
void Delivery::move_to_nearest(Match& match) {
  const std::scoped_lock lock{registry().mutex};
  if (!match.listener->attached || !match.source->is_loaded) return;
  Binding& binding = binding_of(*match.listener);
  Section* loser = choose_nearest(binding, *match.source);
  Section* winner = binding.shares.at(match.source.get()).nearest;
  if (winner == loser) return;
  if (loser != nullptr) invalidations_.unlink(binding, *loser);
  if (winner == nullptr) return;
  binding.executes() ? invalidations_.link(match.listener, *winner)
                     : match.items.push_back({winner});
}

void Delivery::tell(const Binding& binding, Source& source, const Item& item) {
  hookline_code_event event{};
  event.source = &source;
  event.section = item.section;
  if (item.is_new) failures_.call(binding, binding.request.found, event);
  for (hookline_tags rest = item.new_tags;
       rest != 0 && binding.request.tagged != nullptr && binding.listener->attached;
       rest &= rest - 1) {
    event.tag = rest & (0 - rest);
    failures_.call(binding, binding.request.tagged, event);
  }
}

void Delivery::run(Match& match) {
  Guard guard;
  const Binding& binding = binding_of(*match.listener);
  hookline_code_event event{};
  event.source = match.source.get();
  if (!guard.name(*match.listener) || !guard.hold(*match.source) ||
      !passes_source_tests(*match.listener, match.source))
    return;
  if (is_on_sources(binding)) return tell(binding, *match.source, {nullptr});
  if (binding.filter.has(HOOKLINE_CLAUSE_SECTION_IF)) {
    std::erase_if(match.items, [&](const Item& item) {
      event.section = item.section;
      return !passes_tests(binding, HOOKLINE_CLAUSE_SECTION_IF, event);
    });
  }
  if (seeks_nearest(binding)) move_to_nearest(match);
  if (binding.executes()) return link(match);
  for (const Item& item : match.items) {
    if (match.listener->attached && match.source->is_loaded) tell(binding, *match.source, item);
  }
}

hookline_error Delivery::run() {
  for (Match& match : matches_) run(match);
  invalidations_.tell();
  return failures_.hand_over();
}

}  // namespace hookline::impl::code
