/* Assert on a runtime's events, with no root and no BPF. C++17; link hookline::testing.
 *
 *   hookline::testing::Recorder recorder{"vm::gc"};
 *   run_the_collector();
 *   EXPECT_THAT(recorder.events(), ElementsAre(Fired<vm::gc::begin>(HasField("collector",
 * "young")), Fired<vm::gc::end>()));
 */
#ifndef HOOKLINE_TESTING_H
#define HOOKLINE_TESTING_H

#include <gmock/gmock.h>
#include <hookline/registry.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <ostream>
#include <string>
#include <thread>
#include <variant>
#include <vector>

namespace hookline::testing {

/* Integers, enums, bools, amounts and levels are int64_t; every kind of string is a copy. */
using Value = std::variant<int64_t, double, const void*, std::string>;

struct RecordedField {
  std::string name;
  int type; /* a hookline_type */
  Value value;
};

struct RecordedEvent {
  std::string path;
  std::vector<RecordedField> fields;
  std::thread::id thread;
  uint64_t span_id = 0; /* of an async span */

  /* Null if it has no such field. */
  [[nodiscard]] const RecordedField* field(std::string_view name) const {
    const auto found = std::find_if(fields.begin(), fields.end(),
                                    [name](const RecordedField& f) { return f.name == name; });
    return found == fields.end() ? nullptr : &*found;
  }
};

inline std::ostream& operator<<(std::ostream& out, const RecordedField& field) {
  out << field.name << ": ";
  if (field.type == HOOKLINE_TYPE_BOOL)
    return out << (std::get<int64_t>(field.value) != 0 ? "true" : "false");
  if (field.type == HOOKLINE_TYPE_U64)
    return out << static_cast<uint64_t>(std::get<int64_t>(field.value));
  return out << std::visit([](const auto& value) { return ::testing::PrintToString(value); },
                           field.value);
}

inline std::ostream& operator<<(std::ostream& out, const RecordedEvent& event) {
  out << event.path << '{';
  for (const RecordedField& field : event.fields)
    out << (&field == event.fields.data() ? "" : ", ") << field;
  return out << '}';
}

using EventMatcher = ::testing::Matcher<const RecordedEvent&>;

/* Copies the events of some paths or groups, from any thread, in the order in which they came.
 *
 * A name that no hook has fails the test, since a misspelt one would record nothing and pass. That
 * is checked when the recorder ends, because a library may be loaded meanwhile. */
class Recorder {
 public:
  Recorder() : Recorder{"all"} {}
  Recorder(Names names)
      : binding_{Agent::last().listen(names, [this](const Event& event) { record(event); })} {
    EXPECT_EQ(binding_.error(), HOOKLINE_OK)
        << "the recorder cannot listen: " << hookline_error_text(binding_.error());
    if (binding_) names_.assign(names.begin(), names.end());
  }

  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  ~Recorder() {
    for (const std::string& name : names_) {
      if (!hookline_name_has_hooks_(name.c_str())) {
        ADD_FAILURE() << "the recorder listened to \"" << name
                      << "\", but no hook has that path or "
                      << "is in such a group. Write a path as provider::name. A hook exists only "
                      << "if some loaded code fires it.";
      }
    }
  }

  [[nodiscard]] std::vector<RecordedEvent> events() const {
    const std::scoped_lock lock{mutex_};
    return events_;
  }

  void clear() {
    const std::scoped_lock lock{mutex_};
    events_.clear();
  }

  /* Succeeds once a matching event has been recorded, before this call or during it. */
  [[nodiscard]] ::testing::AssertionResult wait_for(
      const EventMatcher& matcher,
      std::chrono::milliseconds timeout = std::chrono::seconds{10}) const {
    std::unique_lock lock{mutex_};
    const auto has_come = [&] {
      return std::any_of(events_.begin(), events_.end(), ::testing::Matches(matcher));
    };
    if (changed_.wait_for(lock, timeout, has_come)) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure()
           << "waited " << timeout.count() << " ms for an event that "
           << ::testing::DescribeMatcher<const RecordedEvent&>(matcher) << ", and got "
           << ::testing::PrintToString(events_);
  }

 private:
  static Value copy_of(const hookline_value& value) {
    switch (value.type) {
      case HOOKLINE_TYPE_FLOAT:
      case HOOKLINE_TYPE_DOUBLE: return value.real;
      case HOOKLINE_TYPE_POINTER: return value.pointer;
      case HOOKLINE_TYPE_C_STRING:
      case HOOKLINE_TYPE_SYMBOL:
      case HOOKLINE_TYPE_STRING: return std::string{value.text, value.size};
      default: return value.integer;
    }
  }

  void record(const Event& event) {
    RecordedEvent copy{std::string{event.path()}, {}, std::this_thread::get_id(), event.span_id()};
    while (const hookline_field* field = event.field(copy.fields.size())) {
      copy.fields.push_back(
          {field->name, field->type, copy_of(event.get(field->name).value_or(hookline_value{}))});
    }
    const std::scoped_lock lock{mutex_};
    events_.push_back(std::move(copy));
    changed_.notify_all();
  }

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  std::vector<RecordedEvent> events_;
  std::vector<std::string> names_;
  Binding binding_; /* last, so that it is disposed of first */
};

namespace detail {

template <typename T>
class FieldMatcher {
 public:
  using is_gtest_matcher = void;

  FieldMatcher(std::string name, ::testing::Matcher<const T&> inner)
      : name_{std::move(name)}, inner_{std::move(inner)} {}

  bool MatchAndExplain(const RecordedEvent& event,
                       ::testing::MatchResultListener* explanation) const {
    const RecordedField* field = event.field(name_);
    const T* value = field != nullptr ? std::get_if<T>(&field->value) : nullptr;
    if (value == nullptr)
      *explanation << "which has no field " << name_ << (field != nullptr ? " of that type" : "");
    return value != nullptr && inner_.MatchAndExplain(*value, explanation);
  }
  void DescribeTo(std::ostream* out) const {
    inner_.DescribeTo(&(*out << "has a field " << name_ << " that "));
  }
  void DescribeNegationTo(std::ostream* out) const {
    inner_.DescribeTo(&(*out << "has no field " << name_ << " that "));
  }

 private:
  std::string name_;
  ::testing::Matcher<const T&> inner_;
};

class OrderMatcher {
 public:
  using is_gtest_matcher = void;

  explicit OrderMatcher(std::vector<EventMatcher> steps) : steps_{std::move(steps)} {}

  bool MatchAndExplain(const std::vector<RecordedEvent>& events,
                       ::testing::MatchResultListener* explanation) const {
    size_t found = 0;
    for (const RecordedEvent& event : events) {
      if (found < steps_.size() && steps_[found].Matches(event)) ++found;
    }
    if (found < steps_.size())
      *explanation << "where only the first " << found << " came in that order";
    return found == steps_.size();
  }
  void DescribeTo(std::ostream* out) const {
    *out << "has, in this order and among others:";
    for (const EventMatcher& step : steps_) step.DescribeTo(&(*out << "\n  an event that "));
  }
  void DescribeNegationTo(std::ostream* out) const { DescribeTo(&(*out << "never ")); }

 private:
  std::vector<EventMatcher> steps_;
};

}  // namespace detail

/* HasField("id", 7), HasField("country", "NZ") */
template <typename Expected>
EventMatcher HasField(std::string name, const Expected& expected) {
  if constexpr (std::is_convertible_v<Expected, std::string_view>) {
    return detail::FieldMatcher<std::string>{std::move(name), ::testing::Eq(std::string{expected})};
  } else if constexpr (std::is_floating_point_v<Expected>) {
    return detail::FieldMatcher<double>{std::move(name), ::testing::DoubleEq(expected)};
  } else if constexpr (std::is_pointer_v<Expected>) {
    return detail::FieldMatcher<const void*>{std::move(name),
                                             ::testing::Eq(static_cast<const void*>(expected))};
  } else { /* a matcher? Use HasFieldThat */
    return detail::FieldMatcher<int64_t>{std::move(name),
                                         ::testing::Eq(static_cast<int64_t>(expected))};
  }
}

/* HasFieldThat<int64_t>("bytes", Gt(0)). T is one of Value's types. */
template <typename T>
EventMatcher HasFieldThat(std::string name, ::testing::Matcher<const T&> matcher) {
  return detail::FieldMatcher<T>{std::move(name), std::move(matcher)};
}

template <typename... Matchers>
EventMatcher Fired(const std::string& path, const Matchers&... matchers) {
  return ::testing::AllOf(::testing::Field("path", &RecordedEvent::path, path), matchers...);
}

template <typename Hook, typename... Matchers>
EventMatcher Fired(const Matchers&... matchers) {
  return Fired(hookline_path(find<Hook>()), matchers...);
}

/* Other events may come before, between and after these. */
template <typename... Matchers>
::testing::Matcher<const std::vector<RecordedEvent>&> InOrder(const Matchers&... steps) {
  return detail::OrderMatcher{{EventMatcher{steps}...}};
}

/* Puts the registry back as it found it, so that tests do not leak into one another. */
class RegistryTest : public ::testing::Test {
 public:
  RegistryTest() { EXPECT_EQ(hookline_save_registry(), HOOKLINE_OK); }
  ~RegistryTest() override { EXPECT_EQ(hookline_restore_registry(), HOOKLINE_OK); }
};

}  // namespace hookline::testing

#endif
