// What code instrumentation is made of. It shares the registry's lock, and its rules: executing
// reads only atomics and immutable chains, and no listener or test of a filter runs under the lock.
//
// A binding is one of the registry's listeners, so agents, disposal and the wait for running calls
// are the registry's. Who hears of what is decided under the lock, at the moment when the code or
// the binding is added, which is why a replay has each item exactly once. A Delivery then runs it.
#pragma once

#include <deque>
#include <unordered_map>

#include "../registry.h"
#include "filter.h"
#include "text.h"

namespace hookline::impl::code {

using Source = hookline_source;
using Root = hookline_root;
struct Chain;

// A million of them must stay under a hundred bytes each.
struct Section : hookline_section {
  std::atomic<hookline_tags> tags;
  hookline_range range;
  Root* root;
  Section* parent;
  Section* next_in_root;
  Section* last_child;
  Section* earlier_sibling;

  [[nodiscard]] Source& source() const;
  [[nodiscard]] const Chain* chain() const {
    return static_cast<const Chain*>(__atomic_load_n(&chain_, __ATOMIC_ACQUIRE));
  }
};

}  // namespace hookline::impl::code

struct hookline_root {
  hookline_source* source;
  std::string name;
  hookline_range range;
  bool internal;
  hookline_range extent{UINT32_MAX, 0};  // of its sections together, and so are the tags
  hookline_tags tags = 0;
  hookline::impl::code::Section* first = nullptr;
  hookline::impl::code::Section* last = nullptr;
};

struct hookline_source : std::enable_shared_from_this<hookline_source> {
  explicit hookline_source(const hookline_source_info& given);

  std::string name;
  std::string mime_type;
  hookline::impl::code::Text text;
  hookline_source_info info;  // it points at those three
  uint64_t serial = 0;
  std::atomic<bool> has_run{false};
  std::atomic<bool> is_loaded{true};

  hookline_tags tags = 0;
  std::deque<hookline_root> roots;
  std::deque<hookline::impl::code::Section> sections;
};

namespace hookline::impl::code {

inline Source& Section::source() const { return *root->source; }

// What a factory has made. A list of them only grows until its instrument ends.
struct NodeData {
  std::atomic<const void*> node;
  void* data;
  NodeData* next;
};

struct Binding;

// One binding's place on one probe.
struct Instrument {
  std::shared_ptr<Listener> listener;
  Binding* binding;
  Section* section;
  uint64_t serial;

  // Set if it is there to give the section's result to its parent's instrument.
  std::shared_ptr<Instrument> parent{};
  uint32_t input_index = 0;

  uint32_t inputs_found = 0;
  bool is_linked = true;
  std::atomic<NodeData*> nodes{nullptr};
};

using Instruments = std::vector<std::shared_ptr<Instrument>>;

struct Chain {
  Instruments instruments;  // the trap, and then in the order of attaching
  uint64_t newest = 0;
  bool is_selected = false;
  bool is_left = false;  // whether a leave or an input has anything to do
  Chain* next_retired = nullptr;
};

// What a binding has in one source.
struct Share {
  std::shared_ptr<Source> source;
  Instruments instruments{};
  Section* nearest = nullptr;
  std::optional<bool> passes_tests{};
};

struct Binding : Extension {
  void detach() noexcept override;
  void let_go() noexcept override;

  [[nodiscard]] bool is(hookline_code_kind kind) const { return request.kind == kind; }
  [[nodiscard]] bool executes() const {
    return is(HOOKLINE_ON_EXECUTION) || is(HOOKLINE_ON_TAG_TRAP);
  }

  Share& share_in(Source& source) {
    return shares.try_emplace(&source, Share{source.shared_from_this()}).first->second;
  }

  // As far as can be told without running a test.
  [[nodiscard]] bool may_match_in(const Source& source) const {
    const auto share = shares.find(&source);
    return filter.may_match_in(source) &&
           (share == shares.end() || share->second.passes_tests != false);
  }

  hookline_code_request request{};  // without what it pointed at
  Filter filter;
  Filter inputs;
  std::optional<std::string> language;
  void* data = nullptr;
  void (*destroy)(void* data) = nullptr;
  Listener* listener = nullptr;
  uint64_t order = 0;  // 0 until it is attached
  std::unordered_map<const Source*, Share> shares;
};

struct Catalog {
  std::vector<std::string> tags{"root", "statement", "call", "expression"};
  std::map<uint64_t, std::shared_ptr<Source>> sources;
  std::set<std::pair<std::string_view, uint64_t>> sources_by_name;
  std::map<uint64_t, std::shared_ptr<Listener>> attached;  // by order
  Chain* retired = nullptr;
  uint64_t last_serial = HOOKLINE_VISIT_IN_SPAN_;  // of sources, orders and instruments alike
  uint64_t sections = 0;
  uint64_t sections_examined = 0;

  [[nodiscard]] bool knows(hookline_tags some) const {
    return tags.size() == 64 || some >> tags.size() == 0;
  }
};

// Never destroyed. Its members need the lock.
Catalog& catalog();

inline Binding& binding_of(const Listener& listener) {
  return static_cast<Binding&>(*listener.extension);
}

// Keeps the reason, a literal, for hookline_code_reason.
hookline_error refuse(const char* reason,
                      hookline_error error = HOOKLINE_ERROR_ILLEGAL_ARGUMENT) noexcept;

template <typename Struct>
bool is_of_known_size(const Struct* given) {
  return given != nullptr && has_known_size(given, given->size, sizeof *given);
}

}  // namespace hookline::impl::code
