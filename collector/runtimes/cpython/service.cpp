#include "runtimes/cpython/service.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <span>

#include "base/text.h"
#include "processes/start_up.h"

namespace hookline::cpython {
namespace {

// Any other option of gunicorn, and any abbreviation, may take a value, which may be a secret.
constexpr std::string_view short_gunicorn_flags = "DR";
constexpr auto gunicorn_flags =
    std::to_array<std::string_view>({"--daemon",
                                     "--preload",
                                     "--reload",
                                     "--spew",
                                     "--reuse-port",
                                     "--no-sendfile",
                                     "--capture-output",
                                     "--log-syslog",
                                     "--proxy-protocol",
                                     "--initgroups",
                                     "--enable-stdio-inheritance",
                                     "--disable-redirect-access-to-syslog",
                                     "--check-config",
                                     "--print-config",
                                     "--suppress-ragged-eofs",
                                     "--do-handshake-on-connect",
                                     "--strip-header-spaces",
                                     "--tolerate-dangerous-framing",
                                     "--permit-obsolete-folding",
                                     "--permit-unconventional-http-method",
                                     "--permit-unconventional-http-version",
                                     "--casefold-http-method"});

// An application is MODULE, MODULE:VARIABLE or MODULE:FACTORY(ARGUMENTS). Arguments are left out.
std::string application_named(std::string_view text) {
  text = text.substr(0, text.find('('));
  const auto is_plain = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || byte == '_' || byte == '.' || byte == ':';
  };
  return std::ranges::all_of(text, is_plain) ? service_name_from(text) : "";
}

// The title has the name that gunicorn was given, or else its application or the path of its
// settings. Many applications are called app:app.
ServiceClue clue_in_name(std::string_view name) {
  if (name.find_first_of(":(/") != std::string_view::npos || name == "app" || name == "main" ||
      name == "wsgi")
    return {.fallback = application_named(name)};
  return {.name = service_name_from(name)};
}

// A lone dash and a negative number are values.
bool is_option(std::string_view word) {
  return word.size() > 1 && word[0] == '-' &&
         std::isdigit(static_cast<unsigned char>(word[1])) == 0;
}

struct GunicornOption {
  std::string_view name;  // without its dashes; empty for one that takes no value
  std::optional<std::string_view> value;
};

// The value may be attached, as in --workers=4, -w4 and -Dw4.
GunicornOption split_option(std::string_view word) {
  if (std::ranges::count(gunicorn_flags, word) != 0) return {};
  if (consume(word, "--")) {
    const size_t sign = word.find('=');
    if (sign == std::string_view::npos) return {word, std::nullopt};
    return {word.substr(0, sign), word.substr(sign + 1)};
  }
  word.remove_prefix(std::min(word.find_first_not_of(short_gunicorn_flags, 1), word.size()));
  if (word.size() <= 1) return {word, std::nullopt};
  return {word.substr(0, 1), word.substr(1)};
}

// No option is taken for the value of the one before it. So a flag that is not listed can hide the
// application, but cannot make a value pass for it.
ServiceClue clue_in_arguments(std::span<const std::string> arguments) {
  std::string_view name;
  std::string_view application;
  bool has_options = true;
  for (size_t at = 0; at < arguments.size(); ++at) {
    const std::string_view word = arguments[at];
    if (!has_options || !is_option(word)) {
      if (application.empty()) application = word;
    } else if (word == "--") {
      has_options = false;
    } else if (GunicornOption option = split_option(word); !option.name.empty()) {
      if (!option.value && at + 1 < arguments.size() && !is_option(arguments[at + 1]))
        option.value = arguments[++at];
      if (option.name == "n" || option.name == "name") name = option.value.value_or("");
    }
  }
  // This is what the title will have, so the name stays the same when the title is set.
  if (!name.empty()) return clue_in_name(name);
  return clue_in_name(application_named(application));
}

// The words after the script or the module, if that is gunicorn. Only the interpreter's own options
// stand before it.
std::optional<std::span<const std::string>> gunicorn_arguments(std::span<const std::string> words) {
  for (size_t at = 1; at < words.size(); ++at) {
    std::string_view program = words[at];
    if (program.starts_with("--")) continue;
    if (program.starts_with('-')) {
      const size_t with_value = program.find_first_of("cmWX");
      if (with_value == std::string_view::npos) continue;
      const char option = program[with_value];
      program.remove_prefix(with_value + 1);
      if (program.empty() && ++at < words.size()) program = words[at];
      if (option == 'c') break;
      if (option != 'm') continue;
    }
    if (base_name(program) != "gunicorn" && base_name(program) != "gunicorn3") break;
    return words.subspan(at + 1);
  }
  return std::nullopt;
}

}  // namespace

// With the module setproctitle, the titles are "gunicorn: master [NAME]" and "gunicorn: worker
// [NAME]". Without it, the command line stays.
ServiceClue name_service(const StartUp& start_up) {
  std::string_view title = start_up.title();
  if (consume(title, "gunicorn: master [") || consume(title, "gunicorn: worker [")) {
    ServiceClue clue = clue_in_name(title.substr(0, title.rfind(']')));
    clue.title = Title::set;
    return clue;
  }
  const auto arguments = gunicorn_arguments(start_up.words);
  if (!arguments) return {};
  ServiceClue clue = clue_in_arguments(*arguments);
  clue.title = Title::imminent;
  return clue;
}

}  // namespace hookline::cpython
