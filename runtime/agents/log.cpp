// An agent that writes events as JSON lines.
//
//   HOOKLINE_AGENTS=hookline-log.so=prefix=vm::gc,prefix=shop,file=events.jsonl ./program
//
// The default is every hook, to standard error. A line is one write, so threads and forked
// children do not mix theirs.
#include <fcntl.h>
#include <hookline/registry.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

namespace {

// The size of the valid UTF-8 character at the front, or 0.
size_t character_size(std::string_view text) {
  const auto byte = [text](size_t at) {
    return at < text.size() ? static_cast<unsigned char>(text[at]) : 0U;
  };
  const unsigned first = byte(0);
  if (first < 0x80) return 1;
  const unsigned lowest = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
  const unsigned highest = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
  if (first < 0xc2 || first > 0xf4 || byte(1) < lowest || byte(1) > highest) return 0;
  const size_t size = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  for (size_t at = 2; at < size; ++at) {
    if (byte(at) >> 6U != 2) return 0;
  }
  return size;
}

template <typename Number, typename... Format>
void append_number(std::string& line, Number number, Format... format) {
  std::array<char, 32> digits{};
  line.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number, format...).ptr);
}

void append_text(std::string& line, std::string_view text) {
  line += '"';
  while (!text.empty()) {
    const size_t size = character_size(text);
    // The last byte of an ASCII character or of a C1 control is its code.
    const auto code = static_cast<unsigned char>(text[size == 2 && text[0] == '\xc2' ? 1 : 0]);
    if (size == 0) {
      line += "\\ufffd";
    } else if (code < 0x20 || (code >= 0x7f && code < 0xa0) || code == '"' || code == '\\') {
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

class Log {
 public:
  explicit Log(int descriptor) : descriptor_{descriptor} {}
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log() { close(descriptor_); }

  void write(const hookline::Event& event) {
    const int saved_errno = errno;
    std::string line = "{\"time_ns\":";
    append_number(
        line,
        std::chrono::nanoseconds{std::chrono::system_clock::now().time_since_epoch()}.count());
    append_number(line += ",\"thread\":", gettid());
    append_text(line += ",\"event\":", event.path());
    line += ",\"fields\":{";
    for (size_t index = 0; const hookline_field* field = event.field(index); ++index) {
      append_text(line += index == 0 ? "" : ",", field->name);
      append_value(line += ':', event.get(field->name).value_or(hookline_value{}));
    }
    line += "}}\n";
    for (std::string_view rest = line; !rest.empty();) {
      const ssize_t size = ::write(descriptor_, rest.data(), rest.size());
      if (size < 0 && errno != EINTR) {
        if (!has_failed_.exchange(true)) std::perror("hookline-log: events are being lost");
        break;
      }
      rest.remove_prefix(static_cast<size_t>(std::max<ssize_t>(size, 0)));
    }
    errno = saved_errno;
  }

 private:
  int descriptor_;
  std::atomic<bool> has_failed_{false};
};

hookline_error load(hookline_agent agent, const char* options) {
  std::vector<std::string> prefixes;
  std::string file;
  for (std::string_view rest = options; !rest.empty();) {
    const std::string option{rest.substr(0, rest.find(','))};
    rest.remove_prefix(std::min(option.size() + 1, rest.size()));
    const std::string value = option.substr(option.find('=') + 1);
    if (option.starts_with("file=")) {
      file = value;
    } else if (option.starts_with("prefix=") || value == option) {
      prefixes.push_back(value);
    } else {
      (void)std::fprintf(stderr, "hookline-log: unknown option '%s'; use prefix= and file=\n",
                         option.c_str());
      return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
    }
  }
  const int descriptor = file.empty()
                             ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3)
                             : open(file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor < 0) {
    (void)std::fprintf(stderr, "hookline-log: cannot write %s: %s\n", file.c_str(),
                       std::strerror(errno));
    return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
  }

  if (prefixes.empty()) prefixes.emplace_back("all");
  auto binding = hookline::Agent::with_id(agent).listen(
      prefixes[0].c_str(), [log = std::make_unique<Log>(descriptor)](const hookline::Event& event) {
        log->write(event);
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
