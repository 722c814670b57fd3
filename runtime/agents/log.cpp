// An agent that writes events as JSON lines.
//
//   HOOKLINE_AGENTS=hookline-log.so=prefix=vm::gc,prefix=shop,file=events.jsonl ./program
//
// The default is every hook, to standard error.
#include <hookline/registry.h>
#include <unistd.h>

#include <chrono>
#include <cmath>

#include "common/output.h"

namespace {

using namespace hookline::agents;

void append_text(std::string& line, std::string_view text) {
  line += '"';
  while (!text.empty()) {
    const size_t size = character_size(text);
    const unsigned char code = code_of(text.substr(0, std::max<size_t>(size, 1)));
    if (size == 0) {
      line += "\\ufffd";
    } else if (is_control(code) || code == '"' || code == '\\') {
      line += code < 0x10 ? "\\u000" : "\\u00";
      append_number(line, unsigned{code}, 16);
    } else {
      line += text.substr(0, size);
    }
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  line += '"';
}

void append_value(std::string& line, const hookline_value& value) {
  switch (value.type) {
    case HOOKLINE_TYPE_BOOL: line += value.integer != 0 ? "true" : "false"; break;
    case HOOKLINE_TYPE_U64: append_number(line, static_cast<uint64_t>(value.integer)); break;
    case HOOKLINE_TYPE_FLOAT:
    case HOOKLINE_TYPE_DOUBLE:
      std::isfinite(value.real) ? append_number(line, value.real)
                                : static_cast<void>(line += "null");
      break;
    case HOOKLINE_TYPE_POINTER:
      append_number(line += "\"0x", reinterpret_cast<uintptr_t>(value.pointer), 16);
      line += '"';
      break;
    case HOOKLINE_TYPE_C_STRING:
    case HOOKLINE_TYPE_SYMBOL:
    case HOOKLINE_TYPE_STRING: append_text(line, {value.text, value.size}); break;
    default: append_number(line, value.integer);
  }
}

std::string line_of(const hookline::Event& event) {
  std::string line = "{\"time_ns\":";
  append_number(
      line, std::chrono::nanoseconds{std::chrono::system_clock::now().time_since_epoch()}.count());
  append_number(line += ",\"thread\":", gettid());
  append_text(line += ",\"event\":", event.path());
  line += ",\"fields\":{";
  for (size_t index = 0; const hookline_field* field = event.field(index); ++index) {
    append_text(line += index == 0 ? "" : ",", field->name);
    append_value(line += ':', event.get(field->name).value_or(hookline_value{}));
  }
  line += '}';
  if (const uint64_t id = event.span_id()) {
    append_number(line += ",\"span\":\"0x", id, 16);
    line += '"';
  }
  line += "}\n";
  return line;
}

hookline_error load(hookline_agent agent, const char* options) {
  std::vector<std::string> prefixes;
  std::string file;
  for (const std::string& option : split_options(options)) {
    const std::string value = value_of(option);
    if (option.starts_with("file=")) {
      file = value;
    } else if (option.starts_with("prefix=") || value == option) {
      prefixes.push_back(value);
    } else {
      return refuse({"unknown option '", option, "'; use prefix= and file="});
    }
  }
  std::unique_ptr<Output> output = Output::open(file);
  if (!output) return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;

  if (prefixes.empty()) prefixes.emplace_back("all");
  auto binding = hookline::Agent::with_id(agent).listen(
      prefixes[0].c_str(), [output = std::move(output)](const hookline::Event& event) {
        const int saved_errno = errno;
        output->write(line_of(event));
        errno = saved_errno;
      });
  if (!binding) return binding.error();
  for (const std::string& prefix : prefixes) {
    if (const auto error = binding.add(prefix.c_str())) return error;
  }
  binding.release();
  return HOOKLINE_OK;
}

}  // namespace

HOOKLINE_AGENT_PLUGIN(load, nullptr);
