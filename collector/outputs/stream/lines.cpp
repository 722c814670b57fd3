#include "outputs/stream/lines.h"

#include <fmt/compile.h>

#include <array>

#include "base/text.h"
#include "base/time.h"
#include "model/snapshot.h"
#include "outputs/stream/json_text.h"

namespace hookline {
namespace {

constexpr std::uint64_t giga = 1'000'000'000;

void append_seconds(std::string& json, std::string_view name, std::uint64_t nanoseconds) {
  fmt::format_to(std::back_inserter(json), FMT_COMPILE(",\"{}\":{}.{:09}"), name,
                 nanoseconds / giga, nanoseconds % giga);
}

// In quotes where it could pass for several fields, or for none.
void append_value(std::string& line, const Field& field) {
  if (field.kind == Field::Kind::unreadable) {
    line += '?';
  } else if (!field.value.empty() && field.value.find_first_of(" \"=?\\") == std::string::npos) {
    line += printable(field.value);
  } else {
    std::string quoted;
    for (const char letter : field.value)
      quoted.append(letter == '"' || letter == '\\' ? "\\" : "").append(1, letter);
    line.append(1, '"').append(printable(quoted)).append(1, '"');
  }
}

void append_cell(std::string& line, std::string_view text, size_t width, bool pads_left = false) {
  const size_t padding = width - std::min(width, count_characters(text));
  line.append(2 + (pads_left ? padding : 0), ' ').append(text).append(pads_left ? 0 : padding, ' ');
}

constexpr size_t thread_width = 15;
constexpr size_t event_width = 12;
constexpr size_t duration_width = 8;

}  // namespace

LineWriter::LineWriter(FollowFormat format, std::uint64_t started_unix_ns)
    : is_json_{format == FollowFormat::json}, started_unix_ns_{started_unix_ns} {
  if (is_json_) return;
  text_ = fmt::format("{:<15} {:>7}", "TIME", "PID");
  append_cell(text_, "THREAD", thread_width);
  append_cell(text_, "EVENT", event_width);
  text_ += "  DURATION  FIELDS\n";
}

// People read local time, and programs UTC.
void LineWriter::append_time(std::uint64_t at_ns) {
  const std::uint64_t unix_ns = started_unix_ns_ + at_ns;
  if (const auto second = static_cast<std::time_t>(unix_ns / giga); second != second_) {
    second_ = second;
    std::tm parts{};
    is_json_ ? gmtime_r(&second, &parts) : localtime_r(&second, &parts);
    std::array<char, 32> text{};
    second_text_.assign(text.data(),
                        std::strftime(text.data(), text.size(), is_json_ ? "%FT%T" : "%T", &parts));
  }
  fmt::format_to(std::back_inserter(text_), FMT_COMPILE("{}.{:06}"), second_text_,
                 unix_ns % giga / 1000);
}

void LineWriter::begin_line(const Origin& origin, std::uint64_t at_ns) {
  if (is_json_) {
    text_ += R"({"time":")";
    append_time(at_ns);
    text_ += "Z\"";
    append_seconds(text_, "at_seconds", at_ns);
    fmt::format_to(std::back_inserter(text_), FMT_COMPILE(R"(,"pid":{},"command":)"), origin.pid);
    append_json_string(text_, origin.command);
    text_ += R"(,"runtime":)";
    return append_json_string(text_, origin.runtime);
  }
  if (std::string& command = commands_[origin.pid]; command != origin.command) {
    command = origin.command;
    text_ += fmt::format("# pid {} is {}\n", origin.pid, printable(command));
  }
  append_time(at_ns);
  fmt::format_to(std::back_inserter(text_), FMT_COMPILE(" {:>7}"), origin.pid);
}

void LineWriter::add_text(const StreamEvent& event) {
  append_cell(text_, printable(event.thread_name), thread_width);
  append_cell(text_, printable(event.name), event_width);
  append_cell(text_, event.duration_ns ? format_seconds(in_seconds(*event.duration_ns)) : "-",
              duration_width, true);
  for (const Field& field : event.fields) {
    text_.append(&field == event.fields.data() ? 2 : 1, ' ').append(printable(field.name)) += '=';
    append_value(text_, field);
  }
  for (const std::string& frame : event.stack) text_.append("\n    at ").append(printable(frame));
}

void LineWriter::add_json(const StreamEvent& event) {
  fmt::format_to(std::back_inserter(text_), FMT_COMPILE(R"(,"tid":{},"thread":)"), event.thread);
  append_json_string(text_, event.thread_name);
  text_ += R"(,"name":)";
  append_json_string(text_, event.name);
  if (event.duration_ns) append_seconds(text_, "seconds", *event.duration_ns);
  text_ += R"(,"fields":)";
  append_json_object(text_, event.fields);
  for (const std::string& frame : event.stack) {
    text_ += &frame == event.stack.data() ? R"(,"stack":[)" : ",";
    append_json_string(text_, frame);
  }
  text_ += event.stack.empty() ? "}" : "]}";
}

void LineWriter::add(const Origin& origin, const StreamEvent& event) {
  begin_line(origin, event.at_ns);
  is_json_ ? add_json(event) : add_text(event);
  text_ += '\n';
}

void LineWriter::add(const Origin& origin, const Lapse& lapse) {
  begin_line(origin, lapse.from_ns);
  const std::uint64_t length_ns = lapse.until_ns - lapse.from_ns;
  if (is_json_) {
    append_seconds(text_, "seconds", length_ns);
    if (lapse.lost != 0) {
      text_ += fmt::format(R"(,"gap":{{"ring_full":{})", lapse.lost);
    } else {
      text_ += R"(,"gap":{"not_observed":)";
      append_json_string(text_, lapse.suspended_event);
    }
    text_ += "}}\n";
    return;
  }
  text_ += fmt::format("  gap of {}: {}\n", format_seconds(in_seconds(length_ns)), lapse.cause());
}

}  // namespace hookline
