/* <hookline/instrument.h> for C++: thin wrappers, compiled with your flags.
 *
 * A listener or a filter may throw. The exception of one that belongs to the language is thrown
 * again from the wrapper that ran it, and any other is logged. */
#ifndef HOOKLINE_DETAIL_INSTRUMENT_CXX_H
#define HOOKLINE_DETAIL_INSTRUMENT_CXX_H

#include <hookline/registry.h>

#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace hookline::code {

using Event = hookline_code_event;
using Listener = std::function<void(const Event&)>;
using Test = std::function<bool(const Event&)>;

inline hookline_section_details describe(const hookline_section* probe) noexcept {
  hookline_section_details details{};
  details.size = sizeof details;
  hookline_code_describe_section(probe, &details);
  return details;
}

namespace detail {

#ifdef __cpp_exceptions
struct Thrown {
  std::exception_ptr exception;
  std::string message;
};

inline hookline_failure failure_of_exception(const char* what) noexcept {
  try {
    auto* thrown = new Thrown{std::current_exception(), std::string{"it threw: "} + what};
    return {thrown->message.c_str(), thrown, [](void* kept) { delete static_cast<Thrown*>(kept); },
            true};
  } catch (const std::bad_alloc&) {
    return {"it threw, and then memory ran out", nullptr, nullptr, false};
  }
}

template <typename Action>
void keep_exception(Event& event, Action action) noexcept {
  try {
    action();
  } catch (const std::exception& error) {
    event.failure = failure_of_exception(error.what());
  } catch (...) {
    event.failure = failure_of_exception("something that is no std::exception");
  }
}

[[noreturn]] __attribute__((noinline)) inline void throw_failure() {
  hookline_failure failure{"", nullptr, nullptr, false};
  hookline_code_take_failure(&failure);
  const std::unique_ptr<void, void (*)(void*)> owner{
      failure.release != nullptr ? failure.payload : nullptr, failure.release};
  if (failure.is_exception_)
    std::rethrow_exception(static_cast<Thrown*>(failure.payload)->exception);
  throw std::runtime_error{failure.message};
}
#else
template <typename Action>
void keep_exception(Event&, Action action) noexcept {
  action();
}
#endif

}  // namespace detail

/* For the result of any call in the C API. It throws what is meant for the guest, and returns the
 * rest. Without exceptions it can only drop that, so such a runtime should use the C API. */
inline Error check(Error error) {
#ifdef __cpp_exceptions
  if (__builtin_expect(error == HOOKLINE_ERROR_FOR_GUEST, 0)) detail::throw_failure();
#else
  if (hookline_failure dropped{}; error == HOOKLINE_ERROR_FOR_GUEST &&
                                  hookline_code_take_failure(&dropped) == HOOKLINE_OK &&
                                  dropped.release != nullptr)
    dropped.release(dropped.payload);
#endif
  return error;
}

/* ---- For a runtime ---- */

/* A type of the runtime's own gets a `result_of` in its own namespace. */
template <typename Value,
          typename = std::enable_if_t<std::is_arithmetic_v<Value> || std::is_pointer_v<Value>>>
hookline_result result_of(Value value) noexcept {
  if constexpr (std::is_pointer_v<Value>) {
    return hookline_object_result(value);
  } else if constexpr (std::is_same_v<Value, bool>) {
    return hookline_bool_result(value);
  } else if constexpr (std::is_same_v<Value, char> || std::is_same_v<Value, char16_t> ||
                       std::is_same_v<Value, char32_t>) {
    return hookline_char_result(static_cast<std::make_unsigned_t<Value>>(value));
  } else if constexpr (std::is_same_v<Value, float>) {
    return hookline_float_result(value);
  } else if constexpr (std::is_floating_point_v<Value>) {
    return hookline_double_result(static_cast<double>(value));
  } else if constexpr (sizeof value == 1) {
    return hookline_byte_result(static_cast<int8_t>(value));
  } else if constexpr (sizeof value == 2) {
    return hookline_short_result(static_cast<int16_t>(value));
  } else if constexpr (sizeof value == 4) {
    return hookline_int_result(static_cast<int32_t>(value));
  } else {
    return hookline_long_result(static_cast<int64_t>(value));
  }
}

/* Runs `body(visit)` between the enter and the leave of a section, and returns what it does. If it
 * throws, the leave has the address of the exception, or null if that is no `Exception`. */
template <typename Exception = std::exception, typename Body>
auto execute(hookline_section* probe, void* node, void* frame, const hookline_visit* outer,
             Body&& body) {
  hookline_visit visit;
  const auto run = [&] {
#ifdef __cpp_exceptions
    try {
      check(hookline_code_enter(&visit, probe, node, frame, outer));
      return body(std::as_const(visit));
    } catch (const Exception& thrown) {
      check(hookline_code_leave(&visit, hookline_exception_result(&thrown)));
      throw;
    } catch (...) {
      check(hookline_code_leave(&visit, hookline_exception_result(nullptr)));
      throw;
    }
#else
    check(hookline_code_enter(&visit, probe, node, frame, outer));
    return body(std::as_const(visit));
#endif
  };
  if constexpr (std::is_void_v<decltype(run())>) {
    run();
    check(hookline_code_leave(&visit, hookline_void_result()));
  } else {
    auto value = run();
    check(hookline_code_leave(&visit, result_of(value)));
    return value;
  }
}

/* ---- For a tool ---- */

/* Each call adds a clause, which holds if any of its values does. */
class Filter {
 public:
  using Texts = std::vector<std::string>;
  using Intervals = std::vector<hookline_interval>;

  Filter& source(Texts names) {
    return add(HOOKLINE_CLAUSE_SOURCE, &Clause::texts, std::move(names));
  }
  Filter& this_source(hookline_source* one) {
    return add(HOOKLINE_CLAUSE_SOURCE, &hookline_clause::source, one);
  }
  Filter& mime_type(Texts names) {
    return add(HOOKLINE_CLAUSE_MIME_TYPE, &Clause::texts, std::move(names));
  }
  Filter& internal(bool is) {
    return add(HOOKLINE_CLAUSE_INTERNAL, &hookline_clause::internal, is);
  }
  Filter& source_if(Test test) {
    return add(HOOKLINE_CLAUSE_SOURCE_IF, &Clause::function, std::move(test));
  }
  Filter& root_name(Texts names) {
    return add(HOOKLINE_CLAUSE_ROOT_NAME, &Clause::texts, std::move(names));
  }
  Filter& tag_is(hookline_tags any) {
    return add(HOOKLINE_CLAUSE_TAG_IS, &hookline_clause::tags, any);
  }
  Filter& tag_is_not(hookline_tags any) {
    return add(HOOKLINE_CLAUSE_TAG_IS_NOT, &hookline_clause::tags, any);
  }
  Filter& lines(hookline_relation relation, Intervals any) {
    return add(HOOKLINE_CLAUSE_LINES, relation, std::move(any));
  }
  Filter& columns(hookline_relation relation, Intervals any) {
    return add(HOOKLINE_CLAUSE_COLUMNS, relation, std::move(any));
  }
  Filter& indices(hookline_relation relation, Intervals any) {
    return add(HOOKLINE_CLAUSE_INDICES, relation, std::move(any));
  }
  Filter& this_section(hookline_section* one) {
    return add(HOOKLINE_CLAUSE_SECTION, &hookline_clause::section, one);
  }
  Filter& section_if(Test test) {
    return add(HOOKLINE_CLAUSE_SECTION_IF, &Clause::function, std::move(test));
  }

  /* The same filter for the C API. It is valid while this one lives and does not change. */
  hookline_filter compile() {
    compiled_.clear();
    for (Clause& clause : clauses_) {
      hookline_clause& raw = compiled_.emplace_back(clause);
      clause.pointers.clear();
      for (const std::string& name : clause.texts) clause.pointers.push_back(name.c_str());
      raw.count = clause.texts.size() + clause.ranges.size();
      raw.names = clause.pointers.data();
      raw.intervals = clause.ranges.data();
      raw.test = clause.function ? run_test : nullptr;
      raw.test_data = &clause.function;
    }
    return {compiled_.data(), compiled_.size()};
  }

 private:
  struct Clause : hookline_clause {
    Texts texts;
    std::vector<const char*> pointers;
    Intervals ranges;
    Test function;
  };

  static bool run_test(Event* event, void* test) {
    bool holds = false;
    detail::keep_exception(*event, [&] { holds = (*static_cast<Test*>(test))(*event); });
    return holds;
  }

  template <typename Member, typename Value>
  Filter& add(hookline_clause_kind kind, Member member, Value value) {
    clauses_.emplace_back().kind = kind;
    clauses_.back().*member = std::move(value);
    return *this;
  }

  Filter& add(hookline_clause_kind kind, hookline_relation relation, Intervals any) {
    add(kind, &Clause::ranges, std::move(any)).clauses_.back().relation = relation;
    return *this;
  }

  std::vector<Clause> clauses_;
  std::vector<hookline_clause> compiled_;
};

/* What a factory makes for one node. */
class NodeListener {
 public:
  virtual ~NodeListener() = default;
  virtual void enter(const Event&) {}
  virtual void input(const Event&) {}
  virtual void leave(const Event&) {}
};

/* Describes a binding. One of the on_ functions below begins it, and `attach` or `prepare` ends it.
 */
class Request {
 public:
  using Factory = std::function<std::unique_ptr<NodeListener>(const Event&)>;

  Request(hookline_code_kind kind, Filter filter, Listener found = {})
      : kept_{std::make_unique<Kept>()} {
    raw_.size = sizeof raw_;
    raw_.kind = kind;
    kept_->filter = std::move(filter);
    kept_->found = std::move(found);
  }

  Request& enter(Listener listener) { return set(kept_->enter, std::move(listener)); }
  Request& leave(Listener listener) { return set(kept_->leave, std::move(listener)); }
  Request& tagged(Listener listener) { return set(kept_->tagged, std::move(listener)); }

  /* With a factory, its listeners get them, and `listener` may be left out. */
  Request& inputs(Filter children, Listener listener = {}) {
    kept_->inputs = std::move(children);
    raw_.input = call<&Kept::input, &NodeListener::input>;
    return set(kept_->input, std::move(listener));
  }

  /* It may return null for a node that is of no interest. */
  Request& for_each_node(Factory factory) { return set(kept_->factory, std::move(factory)); }

  Request& nearest(uint32_t line, uint32_t column = 0) {
    return set(raw_.nearest, hookline_position{line, column});
  }
  Request& replay() { return set(raw_.flags, raw_.flags | HOOKLINE_CODE_REPLAY); }
  Request& of_the_language() { return set(raw_.flags, raw_.flags | HOOKLINE_CODE_LANGUAGE); }
  Request& language(std::string name) { return set(kept_->language, std::move(name)); }
  Request& by(const Agent& agent) {
    agent_ = agent.id();
    return set(has_agent_, agent.error() == HOOKLINE_OK);
  }

  /* These two use the request up. After this one, hookline_code_attach attaches the binding. */
  Binding prepare(Source line = Source::here()) {
    if (!has_agent_) return {0, HOOKLINE_ERROR_INVALID_AGENT};
    Kept& kept = *kept_;
    raw_.filter = kept.filter.compile();
    raw_.inputs = kept.inputs.compile();
    raw_.language = kept.language.empty() ? nullptr : kept.language.c_str();
    if (kept.found) raw_.found = call<&Kept::found, nullptr>;
    if (kept.tagged) raw_.tagged = call<&Kept::tagged, nullptr>;
    if (kept.enter || kept.factory) raw_.enter = call<&Kept::enter, &NodeListener::enter>;
    if (kept.leave || kept.factory) raw_.leave = call<&Kept::leave, &NodeListener::leave>;
    if (kept.factory) {
      raw_.make_node_data = [](Event* event, void* data) {
        detail::keep_exception(*event, [&] {
          event->node_data = static_cast<Kept*>(data)->factory(*event).release();
        });
      };
      raw_.destroy_node_data = [](void* listener, void*) {
        delete static_cast<NodeListener*>(listener);
      };
    }
    const hookline_listen_options options{
        sizeof options, agent_, line.line,
        line.file,      0,      [](void* data) { delete static_cast<Kept*>(data); },
        nullptr};
    hookline_binding id = 0;
    const Error error = hookline_code_make_binding(&raw_, &kept, &options, &id);
    if (error == HOOKLINE_OK) static_cast<void>(kept_.release());
    return {id, error};
  }

  Binding attach(Source line = Source::here()) {
    Binding binding = prepare(line);
    const Error error = binding ? check(hookline_code_attach(binding.id())) : binding.error();
    return error == HOOKLINE_OK ? std::move(binding) : Binding{0, error};
  }

 private:
  struct Kept {
    Filter filter, inputs;
    Listener found, tagged, enter, leave, input;
    Factory factory;
    std::string language;
  };

  template <Listener Kept::*Own, auto OfNode>
  static void call(Event* event, void* data) {
    detail::keep_exception(*event, [&] {
      if constexpr (!std::is_null_pointer_v<decltype(OfNode)>) {
        if (event->node_data != nullptr)
          (static_cast<NodeListener*>(event->node_data)->*OfNode)(*event);
      }
      if (const Listener& listener = static_cast<Kept*>(data)->*Own) listener(*event);
    });
  }

  template <typename Member, typename Value>
  Request& set(Member& member, Value value) {
    member = std::move(value);
    return *this;
  }

  hookline_code_request raw_{};
  std::unique_ptr<Kept> kept_;
  hookline_agent agent_ = HOOKLINE_AGENT_DEFAULT;
  bool has_agent_ = true;
};

inline Request on_source_loaded(Filter filter, Listener found) {
  return {HOOKLINE_ON_SOURCE_LOADED, std::move(filter), std::move(found)};
}
inline Request on_source_executed(Filter filter, Listener found) {
  return {HOOKLINE_ON_SOURCE_EXECUTED, std::move(filter), std::move(found)};
}
inline Request on_section_loaded(Filter filter, Listener found) {
  return {HOOKLINE_ON_SECTION_LOADED, std::move(filter), std::move(found)};
}
inline Request on_probes(Listener found) { return {HOOKLINE_ON_PROBES, {}, std::move(found)}; }
inline Request on_execution(Filter filter) { return {HOOKLINE_ON_EXECUTION, std::move(filter)}; }
inline Request on_tag_trap(hookline_tags tag) {
  return {HOOKLINE_ON_TAG_TRAP, Filter{}.tag_is(tag)};
}
inline Request on_allocation() { return {HOOKLINE_ON_ALLOCATION, {}}; }

inline void dispose_all(std::vector<Binding> bindings) {
  std::vector<hookline_binding> ids;
  ids.reserve(bindings.size());
  for (Binding& binding : bindings) ids.push_back(binding.release());
  hookline_code_dispose_all(ids.data(), ids.size());
}

}  // namespace hookline::code

#endif
