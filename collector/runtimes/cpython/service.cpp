#include "runtimes/cpython/service.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>

#include "base/text.h"
#include "processes/start_up.h"

namespace hookline::cpython {
namespace {

// Every other option of gunicorn takes a value, which may be a secret.
constexpr auto gunicorn_flags = std::to_array<std::string_view>(
    {"-D", "-R", "--", "--daemon", "--preload", "--reload", "--spew", "--reuse-port",
     "--no-sendfile", "--capture-output", "--log-syslog", "--proxy-protocol", "--initgroups",
     "--enable-stdio-inheritance", "--disable-redirect-access-to-syslog"});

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

// As in --workers=4 and -w4. In -Dw, the value of w is the next word.
bool has_attached_value(std::string_view option) {
  if (option.starts_with("--")) return option.find('=') != std::string_view::npos;
  return option.size() > 2 && std::ranges::count(gunicorn_flags, option.substr(0, 2)) == 0;
}

ServiceClue clue_in_arguments(std::span<const std::string> arguments) {
  std::string_view name;
  std::string_view application;
  for (size_t at = 0; at < arguments.size(); ++at) {
    std::string_view word = arguments[at];
    if (!word.starts_with('-')) {
      if (application.empty()) application = word;
    } else if (word == "-n" || word == "--name") {
      if (++at < arguments.size()) name = arguments[at];
    } else if (consume(word, "--name=") || consume(word, "-n")) {
      name = word;
    } else if (std::ranges::count(gunicorn_flags, word) == 0) {
      if (!has_attached_value(word)) ++at;
    }
  }
  // This is what the title will have, so the name stays the same when the title is set.
  if (!name.empty()) return clue_in_name(name);
  return clue_in_name(application_named(application));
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
  // It is the script or the module, so only the interpreter's own options stand before it.
  const std::span<const std::string> words = start_up.words;
  if (words.empty()) return {};
  const auto program = std::find_if(words.begin() + 1, words.end(),
                                    [](const std::string& word) { return !word.starts_with('-'); });
  if (program == words.end() ||
      (base_name(*program) != "gunicorn" && base_name(*program) != "gunicorn3"))
    return {};
  ServiceClue clue = clue_in_arguments({program + 1, words.end()});
  clue.title = Title::imminent;
  return clue;
}

}  // namespace hookline::cpython
