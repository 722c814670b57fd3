#include "outputs/profiles/pprof.h"

#include <algorithm>
#include <array>
#include <protozero/pbf_builder.hpp>
#include <unordered_map>

#include "base/gzip.h"
#include "base/text.h"
#include "model/call_tree.h"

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
enum class Line : Tag { function_id = 1 };
enum class Function : Tag { id = 1, name = 2 };

template <typename Message>
using Builder = protozero::pbf_builder<Message>;

constexpr std::uint64_t only_mapping = 1;

// Messages can be joined end to end, and so can gzip members. All but a huge profile is one.
constexpr size_t member_size = 32 << 20;

std::int64_t as_value(std::uint64_t number) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(number, INT64_MAX));
}

class ProfileWriter {
 public:
  ProfileWriter(double seconds, const Sink& sink) : sink_{sink} {
    string("");
    add_sample_type("calls", "count");
    add_sample_type("time", "nanoseconds");
    profile_.add_int64(Profile::default_sample_type, string("time"));
    profile_.add_int64(Profile::duration_nanos, static_cast<std::int64_t>(seconds * 1e9));
    // It tells pprof that there is no binary to look for.
    Builder<MappingField> mapping{profile_, Profile::mapping};
    mapping.add_uint64(MappingField::id, only_mapping);
    mapping.add_bool(MappingField::has_functions, true);
  }

  void add_comment(const std::string& text) {
    profile_.add_int64(Profile::comment, string(printable(text)));
  }

  void add_process(const ProcessReport& process, bool as_frame) {
    const CallTree tree = merge_equal_paths(process.calls);
    if (tree.paths.empty()) return;
    const std::array labels{std::pair{string("pid"), string(std::to_string(process.pid))},
                            std::pair{string("command"), string(printable(process.command))},
                            std::pair{string("runtime"), string(printable(process.runtime))}};
    const std::uint64_t root = as_frame ? location(process_frame(process)) : 0;
    std::vector<std::uint64_t> locations(tree.methods.size());
    for (const CallPath& path : tree.paths) {
      if (locations[path.method] == 0) locations[path.method] = location(tree.methods[path.method]);
    }

    std::vector<std::uint64_t> stack;
    for (const CallPath& path : tree.paths) {
      if (path.calls == 0 && path.self_ns == 0) continue;
      stack.assign(1, locations[path.method]);
      for (auto at = path.caller; at != CallPath::no_caller; at = tree.paths[at].caller)
        stack.push_back(locations[tree.paths[at].method]);
      if (as_frame) stack.push_back(root);
      add_sample(stack, path, labels);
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

  std::uint64_t location(const std::string& method) {
    const std::int64_t name = string(method.empty() ? "\"\"" : printable(method));
    const auto [entry, is_new] = locations_.try_emplace(name, locations_.size() + 1);
    const std::uint64_t id = entry->second;
    if (!is_new) return id;
    {
      // Without a system name, pprof does not take this one for a C++ symbol and shorten it.
      Builder<Function> function{profile_, Profile::function};
      function.add_uint64(Function::id, id);
      function.add_int64(Function::name, name);
    }
    Builder<Location> place{profile_, Profile::location};
    place.add_uint64(Location::id, id);
    place.add_uint64(Location::mapping_id, only_mapping);
    Builder<Line>{place, Location::line}.add_uint64(Line::function_id, id);
    return id;
  }

  void add_sample_type(const std::string& type, const std::string& unit) {
    const std::pair names{string(type), string(unit)};
    Builder<ValueType> value_type{profile_, Profile::sample_type};
    value_type.add_int64(ValueType::type, names.first);
    value_type.add_int64(ValueType::unit, names.second);
  }

  void add_sample(const std::vector<std::uint64_t>& stack, const CallPath& path,
                  const ProcessLabels& labels) {
    const std::array values{as_value(path.calls), as_value(path.self_ns)};
    Builder<SampleField> sample{profile_, Profile::sample};
    sample.add_packed_uint64(SampleField::location_id, stack.begin(), stack.end());
    sample.add_packed_int64(SampleField::value, values.begin(), values.end());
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
  std::unordered_map<std::int64_t, std::uint64_t> locations_;  // by name
};

}  // namespace

void write_pprof(const Snapshot& snapshot, const Sink& sink) {
  ProfileWriter writer{snapshot.seconds, sink};
  const bool names_processes = several_have_paths(snapshot);
  for (const ProcessReport& process : snapshot.processes) {
    writer.add_process(process, names_processes);
    if (std::ranges::any_of(process.rows, [](const Row& row) {
          return row.kind() == EventKind::method && row.observed_fraction;
        })) {
      writer.add_comment(process_frame(process) + " was observed for only a share of the time");
    }
  }
  writer.flush();
}

}  // namespace hookline
