#include "outputs/profiles/pprof.h"

#include <algorithm>
#include <array>
#include <protozero/pbf_builder.hpp>
#include <unordered_map>

#include "base/gzip.h"
#include "base/text.h"
#include "model/call_tree.h"
#include "outputs/profiles/event_stacks.h"

namespace hookline {
namespace {

// The field numbers of profile.proto, by message.
using Tag = protozero::pbf_tag_type;
enum class Profile : Tag {
  sample_type = 1,
  sample = 2,
  mapping = 3,
  location = 4,
  function = 5,
  string_table = 6,
  duration_nanos = 10,
  comment = 13,
  default_sample_type = 14
};
enum class ValueType : Tag { type = 1, unit = 2 };
enum class SampleField : Tag { location_id = 1, value = 2, label = 3 };
enum class Label : Tag { key = 1, str = 2 };
enum class MappingField : Tag { id = 1, has_functions = 7 };
enum class Location : Tag { id = 1, mapping_id = 2, line = 4 };
enum class Line : Tag { function_id = 1, line = 2 };
enum class Function : Tag { id = 1, name = 2, filename = 4 };

template <typename Message>
using Builder = protozero::pbf_builder<Message>;

constexpr std::uint64_t only_mapping = 1;

// Messages can be joined end to end, and so can gzip members. All but a huge profile is one.
constexpr size_t member_size = 32 << 20;

std::int64_t as_value(std::uint64_t number) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(number, INT64_MAX));
}

struct SourcePlace {
  std::string_view function;
  std::string_view file{};
  std::uint32_t line = 0;
};

// Takes "f (app.py:12)" apart. A frame in any other form is all function.
SourcePlace place_of(std::string_view frame) {
  const size_t open = frame.find(" (");
  const size_t colon = frame.rfind(':');
  if (!frame.ends_with(')') || open == 0 || colon == std::string_view::npos || open > colon)
    return {frame};
  const auto line = parse_integer<std::uint32_t>(frame.substr(colon + 1, frame.size() - colon - 2));
  if (!line) return {frame};
  return {frame.substr(0, open), frame.substr(open + 2, colon - open - 2), *line};
}

// Where a tree's figures go among the values of a sample.
struct SampleColumns {
  size_t count = 0;
  bool has_time = true;  // in the next column

  [[nodiscard]] bool are_of_methods() const { return count == 0; }
};

class ProfileWriter {
 public:
  ProfileWriter(const Snapshot& snapshot, const std::vector<StackSet>& sets, const Sink& sink)
      : sink_{sink} {
    string("");
    add_sample_type("calls", "count");
    add_sample_type("time", "nanoseconds");
    for (const StackSet& set : sets) {
      columns_.at(static_cast<size_t>(set.names.kind)) = {values_.size(), set.is_timed};
      add_sample_type(set.names.count, "count");
      if (set.is_timed) add_sample_type(set.names.time, "nanoseconds");
    }
    const char* shown_first = "time";
    if (!sets.empty() && !has_call_paths(snapshot))
      shown_first = sets.front().is_timed ? sets.front().names.time : sets.front().names.count;
    profile_.add_int64(Profile::default_sample_type, string(shown_first));
    profile_.add_int64(Profile::duration_nanos, static_cast<std::int64_t>(snapshot.seconds * 1e9));
    // It tells pprof that there is no binary to look for.
    Builder<MappingField> mapping{profile_, Profile::mapping};
    mapping.add_uint64(MappingField::id, only_mapping);
    mapping.add_bool(MappingField::has_functions, true);
  }

  void add_comment(const std::string& text) {
    profile_.add_int64(Profile::comment, string(printable(text)));
  }

  [[nodiscard]] SampleColumns columns_of(StackKind kind) const {
    return columns_.at(static_cast<size_t>(kind));
  }

  // With `as_frame`, the process is the outermost frame of each sample.
  void add_tree(const CallTree& tree, SampleColumns columns, const ProcessReport& process,
                bool as_frame) {
    if (tree.paths.empty()) return;
    const std::array labels{std::pair{string("pid"), string(std::to_string(process.pid))},
                            std::pair{string("command"), string(printable(process.command))},
                            std::pair{string("runtime"), string(printable(process.runtime))}};
    const std::uint64_t root = as_frame ? location(process_frame(process), false) : 0;
    std::vector<std::uint64_t> locations(tree.methods.size());
    for (const CallPath& path : tree.paths) {
      if (locations[path.method] == 0)
        locations[path.method] = location(tree.methods[path.method], !columns.are_of_methods());
    }

    std::vector<std::uint64_t> stack;
    for (const CallPath& path : tree.paths) {
      if (path.calls == 0 && path.self_ns == 0) continue;
      stack.assign(1, locations[path.method]);
      for (auto at = path.caller; at != CallPath::no_caller; at = tree.paths[at].caller)
        stack.push_back(locations[tree.paths[at].method]);
      if (as_frame) stack.push_back(root);
      std::ranges::fill(values_, 0);
      values_.at(columns.count) = as_value(path.calls);
      if (columns.has_time) values_.at(columns.count + 1) = as_value(path.self_ns);
      add_sample(stack, labels);
      if (bytes_.size() > member_size) flush();
    }
  }

  void flush() {
    sink_(gzip(bytes_));
    bytes_.clear();
  }

 private:
  using ProcessLabels = std::array<std::pair<std::int64_t, std::int64_t>, 3>;

  // These two add to the profile, so no part of it may be open.
  std::int64_t string(const std::string& text) {
    const auto [entry, is_new] = strings_.try_emplace(text, std::ssize(strings_));
    if (is_new) profile_.add_string(Profile::string_table, text);
    return entry->second;
  }

  std::uint64_t location(const std::string& frame, bool may_have_line) {
    const std::string text = frame.empty() ? "\"\"" : printable(frame);
    const auto [entry, is_new] = locations_.try_emplace(text, locations_.size() + 1);
    const std::uint64_t id = entry->second;
    if (!is_new) return id;
    const SourcePlace source = may_have_line ? place_of(text) : SourcePlace{text};
    const std::int64_t name = string(std::string{source.function});
    const std::int64_t file = string(std::string{source.file});
    {
      // Without a system name, pprof does not take this one for a C++ symbol and shorten it.
      Builder<Function> function{profile_, Profile::function};
      function.add_uint64(Function::id, id);
      function.add_int64(Function::name, name);
      if (!source.file.empty()) function.add_int64(Function::filename, file);
    }
    Builder<Location> place{profile_, Profile::location};
    place.add_uint64(Location::id, id);
    place.add_uint64(Location::mapping_id, only_mapping);
    Builder<Line> line{place, Location::line};
    line.add_uint64(Line::function_id, id);
    if (source.line != 0) line.add_int64(Line::line, source.line);
    return id;
  }

  void add_sample_type(const std::string& type, const std::string& unit) {
    const std::pair names{string(type), string(unit)};
    Builder<ValueType> value_type{profile_, Profile::sample_type};
    value_type.add_int64(ValueType::type, names.first);
    value_type.add_int64(ValueType::unit, names.second);
    values_.push_back(0);
  }

  void add_sample(const std::vector<std::uint64_t>& stack, const ProcessLabels& labels) {
    Builder<SampleField> sample{profile_, Profile::sample};
    sample.add_packed_uint64(SampleField::location_id, stack.begin(), stack.end());
    sample.add_packed_int64(SampleField::value, values_.begin(), values_.end());
    for (const auto& [key, text] : labels) {
      Builder<Label> label{sample, SampleField::label};
      label.add_int64(Label::key, key);
      label.add_int64(Label::str, text);
    }
  }

  const Sink& sink_;
  std::string bytes_;
  Builder<Profile> profile_{bytes_};
  std::unordered_map<std::string, std::int64_t> strings_;
  std::unordered_map<std::string, std::uint64_t> locations_;  // by the text of the frame
  std::vector<std::int64_t> values_;  // of the next sample, one for each sample type
  std::array<SampleColumns, stack_kinds.size()> columns_{};
};

}  // namespace

void write_pprof(const Snapshot& snapshot, const Sink& sink) {
  const std::vector<StackSet> sets = find_stack_sets(snapshot);
  ProfileWriter writer{snapshot, sets, sink};
  const bool names_processes = several_have_paths(snapshot);
  for (const ProcessReport& process : snapshot.processes) {
    writer.add_tree(merge_equal_paths(process.calls), {}, process, names_processes);
    if (std::ranges::any_of(process.rows, [](const Row& row) {
          return row.kind() == EventKind::method && row.observed_fraction;
        })) {
      writer.add_comment(process_frame(process) + " was observed for only a share of the time");
    }
  }
  for (const StackSet& set : sets) {
    const bool are_several = is_of_several(set);
    for (size_t at = 0; at < set.trees.size(); ++at)
      writer.add_tree(set.trees[at], writer.columns_of(set.names.kind), snapshot.processes[at],
                      are_several);
  }
  writer.flush();
}

}  // namespace hookline
