#include "inspect/script/offers.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "adapters/hook_rule.h"
#include "base/error.h"
#include "sources/uprobe/plan/offered_events.h"

namespace hookline::bpftrace {
namespace {

// hookline never uses this probe, since PHP's functions give more and need no switch. bpftrace can
// seldom reach those.
EventRule php_compiled_files() {
  EventRule rule{"php", "class_load", {"php:compile__file__return"}};
  rule.labels = {{"class", {{.kind = Piece::Kind::text, .argument = 1}}}};
  rule.lacks = "its USDT probe misses the files that come from opcache";
  rule.switch_name = "dtrace";
  rule.is_fallback = true;
  return rule;
}

// The fallbacks that follow a table, each with its own tables.
std::vector<std::vector<EventRule>> fallbacks_after(const EventRule& table,
                                                    const std::vector<Adapter>& adapters) {
  std::vector<std::vector<EventRule>> fallbacks;
  const Adapter* adapter = find_adapter(adapters, table.runtime);
  if (adapter == nullptr) return fallbacks;
  std::vector<EventRule> tables = adapter->events;
  if (adapter->runtime == "php" && adapter->switches.contains("dtrace"))
    tables.push_back(php_compiled_files());
  bool is_later = false;
  for (const EventRule& other : tables) {
    if (is_later && other.name == table.name) {
      if (other.is_fallback) fallbacks.emplace_back();
      if (!fallbacks.empty()) fallbacks.back().push_back(other);
    }
    is_later = is_later || other == table;
  }
  return fallbacks;
}

class FileOffers {
 public:
  FileOffers(const ProbedFile& file, const std::vector<Adapter>& adapters)
      : file_{file}, adapters_{adapters}, index_{file.surveyed->probes} {}

  std::vector<Offer> list() {
    const std::vector<EventRule> rules = events_of(file_.surveyed->probes, adapters_);
    std::vector<Offer> offers;
    std::set<std::pair<std::string, std::string>> done;
    for (const EventRule& rule : rules) {
      if (rule.from_hook) {
        offers.push_back(offer(rule));
      } else if (done.emplace(rule.runtime, rule.name).second) {
        std::vector<EventRule> tables = rules;
        std::erase_if(tables, [&rule](const EventRule& other) {
          return other.from_hook || other.runtime != rule.runtime || other.name != rule.name;
        });
        std::ranges::move(choose(tables), std::back_inserter(offers));
      }
    }
    add_undescribed(offers);
    return offers;
  }

 private:
  [[nodiscard]] Offer offer(const EventRule& rule) const {
    Offer offer{file_, rule, index_.sites_of(rule.probes), index_.sites_of(rule.end_probes)};
    if (rule.pause) offer.operation_sites = index_.sites_of(rule.pause->operation_probes);
    for (Offer::Sites sites : {offer.sites, offer.end_sites, offer.operation_sites}) {
      std::erase_if(sites, [](const ProbeSite* site) { return !is_function_site(*site); });
      try {
        BlockWriter{file_, ""}.write(sites, {});
      } catch (const Error& why) {
        if (offer.refusal.empty()) offer.refusal = why.what();
      }
    }
    // A hook's calls pair by their tokens, on any coroutine.
    if (rule.stack_switch && !rule.from_hook) add_switches(offer, *rule.stack_switch);
    if (rule.coroutine)
      offer.refusal = "its calls belong to coroutines, which a script cannot follow";
    if (offer.sites.empty()) offer.refusal = index_.why_missing(rule.probes);
    if (offer.refusal.empty() && offer.end_sites.empty())
      offer.refusal = index_.why_missing(rule.end_probes);
    return offer;
  }

  void add_switches(Offer& offer, const StackSwitchRule& rule) const {
    const Offer::Sites sites = index_.sites_of(rule.probes);
    try {
      if (sites.empty()) throw Error{"the file has no probe {}", rule.probes.front()};
      BlockWriter{file_, ""}.write(
          sites, {read_argument(sites, rule.number_argument),
                  read_argument(sites, rule.from_argument.value_or(rule.number_argument))});
      offer.switch_sites = sites;
    } catch (const Error& why) {
      offer.why_no_switches = why.what();
    }
  }

  [[nodiscard]] std::vector<Offer> offer_each(const std::vector<EventRule>& tables) const {
    std::vector<Offer> offers;
    offers.reserve(tables.size());
    for (const EventRule& table : tables) offers.push_back(offer(table));
    return offers;
  }

  // `tables` are those by which hookline reads one event.
  [[nodiscard]] std::vector<Offer> choose(const std::vector<EventRule>& tables) const {
    const auto is_refused = [](const Offer& offer) {
      return !offer.refusal.empty() && !offer.sites.empty();
    };
    std::vector<Offer> offers = offer_each(tables);
    const auto refused = std::ranges::find_if(offers, is_refused);
    if (refused == offers.end()) return offers;
    for (const std::vector<EventRule>& fallback : fallbacks_after(tables.back(), adapters_)) {
      std::vector<Offer> others = offer_each(fallback);
      if (others.front().sites.empty() || std::ranges::any_of(others, is_refused)) continue;
      others.front().why_fallback = refused->refusal;
      return others;
    }
    // The later tables only add rare cases to the first, and would pass for the whole event.
    if (refused == offers.begin()) offers.erase(offers.begin() + 1, offers.end());
    return offers;
  }

  // A probe that nothing describes is an event of its own. Where an adapter passed it over, it may
  // fire without bound, as the JVM's hundreds do.
  void add_undescribed(std::vector<Offer>& offers) const {
    std::set<std::string> probes;
    for (const ProbeSite& site : file_.surveyed->probes.sites) probes.insert(site.probe());
    bool has_adapter = false;
    for (const Offer& offer : offers) {
      has_adapter = has_adapter || offer.rule.runtime != own_hooks_runtime;
      for (const auto* sites :
           {&offer.sites, &offer.end_sites, &offer.operation_sites, &offer.switch_sites}) {
        for (const ProbeSite* site : *sites) probes.erase(site->probe());
      }
    }
    for (const std::string& probe : probes) {
      const Offer::Sites sites = index_.sites_of({probe});
      EventRule rule{"", fmt::format("{}.{}", sites[0]->provider, sites[0]->name), {probe}};
      rule.hot = has_adapter;
      offers.push_back({file_, rule, sites, {}, false});
    }
  }

  const ProbedFile& file_;
  const std::vector<Adapter>& adapters_;
  SiteIndex index_;
};

// As in a report, a runtime's own probes come before its bridge, which fills their gaps.
void keep_one_source(std::vector<Offer>& offers) {
  std::set<std::pair<std::string, std::string>> own;
  std::set<std::pair<std::string, std::string>> bridged;
  for (const Offer& offer : offers) {
    if (!offer.sites.empty() && offer.refusal.empty())
      (offer.rule.bridged ? bridged : own).emplace(offer.rule.runtime, offer.rule.name);
  }
  std::erase_if(offers, [&](const Offer& offer) {
    const std::pair event{offer.rule.runtime, offer.rule.name};
    return offer.rule.bridged ? own.contains(event)
                              : !own.contains(event) && bridged.contains(event);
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

}  // namespace

std::vector<Offer> offers_of(const std::vector<ProbedFile>& files,
                             const std::vector<Adapter>& adapters) {
  std::vector<Offer> offers;
  for (const ProbedFile& file : files)
    std::ranges::move(FileOffers{file, adapters}.list(), std::back_inserter(offers));
  keep_one_source(offers);
  drop_what_another_file_gives(offers);
  return offers;
}

}  // namespace hookline::bpftrace
