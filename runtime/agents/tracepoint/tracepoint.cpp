// An agent that prints when a place in the guest's program is reached, for any runtime that reports
// its sections.
//
//   HOOKLINE_AGENTS=hookline-tracepoint.so=fib.lua:12,util.lua:7:15 ./runtime
//   HOOKLINE_AGENTS=hookline-tracepoint.so=quiet,all=fib.lua ./runtime
//
// What a binding selects also fires code::section, so with `quiet` it only points tracers at code.
#include <deque>
#include <map>
#include <optional>

#include "../common/output.h"
#include "../common/tool.h"

namespace hookline::agents {
namespace {

// Without a line, it is every statement of the file.
struct Place {
  std::string file;
  hookline_position position{};
};

// Takes ":NUMBER" off the end, if that is there. One that is too large reads as 0.
std::optional<uint32_t> take_number(std::string& text) {
  const size_t colon = text.find_last_not_of("0123456789");
  if (colon == std::string::npos || text[colon] != ':' || colon + 1 == text.size())
    return std::nullopt;
  uint32_t number = 0;
  std::from_chars(text.data() + colon + 1, text.data() + text.size(), number);
  text.resize(colon);
  return number;
}

// Returns what is wrong with it, or null.
const char* read_place(const std::string& option, Place& place) {
  place.file = option;
  const std::optional<uint32_t> last = take_number(place.file);
  if (!last) return "use FILE:LINE, FILE:LINE:COLUMN, all=FILE, quiet and file=PATH";
  const std::optional<uint32_t> first = take_number(place.file);
  if (last == 0U || first == 0U) return "lines and columns count from 1 to 4294967295";
  place.position = first ? hookline_position{*first, *last} : hookline_position{*last, 0};
  return place.file.empty() ? "it names no file" : nullptr;
}

// The end of a path, in whole components: as it is spelled, and as a glob.
code::Filter sources_ending_in(std::string_view file) {
  while (file.starts_with("./")) file.remove_prefix(2);
  std::string spelled = "*/";
  for (const char letter : file) (spelled += letter == '/' ? "" : "\\") += letter;
  return code::Filter{}.source({std::string{file}, std::string{"*/"}.append(file), spelled});
}

std::string where_is(const hookline_section* section) {
  const hookline_section_details details = code::describe(section);
  std::string text = printable(details.source_name);
  append_number(text += ':', details.first.line);
  append_number(text += ':', details.first.column);
  if (*details.root_name != 0) (text += " in ") += printable(details.root_name);
  return text;
}

// What a pointer leads to is the runtime's own affair.
std::string text_of(hookline_result result) {
  const auto& value = result.value;
  std::string text;
  switch (result.kind) {
    case HOOKLINE_RESULT_VOID: break;
    case HOOKLINE_RESULT_BOOL: text = value.as_bool ? "bool true" : "bool false"; break;
    case HOOKLINE_RESULT_BYTE: append_number(text += "byte ", value.as_byte); break;
    case HOOKLINE_RESULT_SHORT: append_number(text += "short ", value.as_short); break;
    case HOOKLINE_RESULT_INT: append_number(text += "int ", value.as_int); break;
    case HOOKLINE_RESULT_LONG: append_number(text += "long ", value.as_long); break;
    case HOOKLINE_RESULT_CHAR: append_number(text += "char 0x", value.as_char, 16); break;
    case HOOKLINE_RESULT_FLOAT: append_number(text += "float ", value.as_float); break;
    case HOOKLINE_RESULT_DOUBLE: append_number(text += "double ", value.as_double); break;
    case HOOKLINE_RESULT_OBJECT:
      append_number(text += "object 0x", reinterpret_cast<uintptr_t>(value.as_object), 16);
      break;
    case HOOKLINE_RESULT_EXCEPTION: text = "an exception"; break;
  }
  return text;
}

class Tracepoint {
 public:
  Tracepoint(const std::string& option, Place place)
      : label_{printable(option)}, place_{std::move(place)} {}

  void attach(const Agent& agent, Output& output, bool is_quiet, Bindings& bindings) {
    const auto [line, column] = place_.position;
    const code::Filter sources = sources_ending_in(place_.file);
    const code::Filter sections = code::Filter{sources}.tag_is(
        HOOKLINE_TAG_STATEMENT | (column != 0 ? HOOKLINE_TAG_CALL | HOOKLINE_TAG_EXPRESSION : 0));

    const auto note_source = [this](const code::Event&) { has_source_ = true; };
    bindings.add(code::on_source_loaded(sources, note_source).replay().by(agent).attach());
    const auto note_section = [this](const code::Event& event) { resolve_to(event.section); };
    bindings.add(code::on_section_loaded(sections, note_section)
                     .nearest(line, column)
                     .replay()
                     .by(agent)
                     .attach());

    code::Request execution = code::on_execution(sections);
    if (!is_quiet) {
      execution.enter([this, &output](const code::Event& event) {
        say(output, {"hit ", std::to_string(++hits_), " at ", where_is(event.section)});
      });
      execution.leave([this, &output](const code::Event& event) {
        if (event.result.kind != HOOKLINE_RESULT_VOID)
          say(output, {"left ", where_is(event.section), " with ", text_of(event.result)});
      });
    }
    bindings.add(execution.nearest(line, column).by(agent).attach());
  }

  void restart() noexcept { hits_ = 0; }
  [[nodiscard]] bool was_hit() const { return hits_ != 0; }
  [[nodiscard]] bool is_resolved() const { return !resolved_.empty(); }

  void summarise(Output& output) const {
    if (!has_source_)
      return say(output, {"never resolved: no source's name ends in ", printable(place_.file)});
    if (!is_resolved()) return say(output, {"never resolved: the source has no statement there"});
    std::string places;
    for (const auto& [source, place] : resolved_) (places += places.empty() ? "" : ", ") += place;
    const uint64_t hits = hits_;
    say(output, {std::to_string(hits), hits == 1 ? " hit" : " hits", " in all, at ", places});
  }

 private:
  // Each source has one winner, which closer code replaces.
  void resolve_to(const hookline_section* section) {
    const char* source = code::describe(section).source_name;
    std::string place = place_.position.line != 0 ? where_is(section) : printable(source);
    const std::scoped_lock lock{tools_mutex()};
    resolved_[source] = std::move(place);
  }

  void say(Output& output, std::initializer_list<std::string_view> message) const {
    std::string line = "tracepoint ";
    (line += label_) += ": ";
    for (const std::string_view part : message) line += part;
    output.write(line += '\n');
  }

  std::string label_;
  Place place_;
  std::atomic<uint64_t> hits_{0};
  std::atomic<bool> has_source_{false};
  std::map<std::string, std::string> resolved_;
};

class Tracepoints final : public Tool {
 public:
  Error read(const char* options) {
    std::string file;
    for (const std::string& option : split_options(options)) {
      if (option == "file=" || option == "all=") return refuse({option, " needs a value"});
      if (option == "quiet") {
        is_quiet_ = true;
      } else if (option.starts_with("file=")) {
        file = value_of(option);
      } else if (option.starts_with("all=")) {
        points_.emplace_back(option, Place{value_of(option)});
      } else {
        Place place;
        if (const char* fault = read_place(option, place))
          return refuse({"bad option '", option, "': ", fault});
        points_.emplace_back(option, std::move(place));
      }
    }
    if (points_.empty()) return refuse({"name a place, with FILE:LINE[:COLUMN] or all=FILE"});
    output_ = Output::open(file);
    return output_ ? HOOKLINE_OK : HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  }

  Error attach(hookline_agent agent) override {
    for (Tracepoint& point : points_)
      point.attach(Agent::with_id(agent), *output_, is_quiet_, bindings_);
    return bindings_.error();
  }

  void restart_in_child() noexcept override {
    is_child_ = true;
    for (Tracepoint& point : points_) point.restart();
  }

  // A child leaves it to its parent to say that nothing has happened.
  void finish() override {
    for (const Tracepoint& point : points_) {
      if (is_child_ ? point.was_hit() : !is_quiet_ || !point.is_resolved())
        point.summarise(*output_);
    }
  }

 private:
  std::deque<Tracepoint> points_;
  std::unique_ptr<Output> output_;
  bool is_quiet_ = false;
  bool is_child_ = false;
  Bindings bindings_;  // last, so that they go first
};

hookline_error load(hookline_agent agent, const char* options) {
  auto tool = std::make_unique<Tracepoints>();
  if (const Error error = tool->read(options)) return error;
  return start_tool(agent, std::move(tool));
}

}  // namespace
}  // namespace hookline::agents

HOOKLINE_AGENT_PLUGIN(hookline::agents::load, hookline::agents::unload_tool);
