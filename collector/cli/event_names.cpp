// The event names that a shell offers: the adapters', and the hooks of whatever its line names.
#include <algorithm>
#include <cctype>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "inspect/survey.h"
#include "launch/child.h"
#include "session/built_in.h"
#include "sources/uprobe/plan/plan.h"

namespace hookline {
namespace {

// The shell puts a name on its line as it is, and a target chooses its own names.
bool is_plain_word(const std::string& name) {
  return std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.' || letter == '-';
  });
}

void add_names(const std::vector<EventRule>& events, std::set<std::string>& names) {
  for (const EventRule& event : events) names.insert(event.name);
}

// `option` is the word before `value`, if that is an option or `--`.
void add_names_behind(std::string_view option, const std::string& value, bool takes_file,
                      const std::vector<Adapter>& adapters, std::set<std::string>& names) {
  std::vector<SurveyedFile> files;
  if (option == "--adapter") {
    for (const Adapter& adapter : load_adapters({value})) add_names(adapter.events, names);
  } else if (option == "--pid") {
    for (const std::string_view pid : split(value, ',')) {
      for (SurveyedFile& file : survey_process(parse_integer<int>(pid).value_or(0), adapters))
        files.push_back(std::move(file));
    }
  } else if (option == "--") {
    files.push_back(
        survey_file(find_program(value, Environment::inherited()).value_or(value), adapters));
  } else if (option == "--exe" || takes_file) {
    files.push_back(survey_file(value, adapters));
  }
  for (const SurveyedFile& file : files) add_names(events_of(file.probes, adapters), names);
}

}  // namespace

int event_names_command(const std::vector<std::string>& words) {
  const std::vector<Adapter> adapters = load_adapters({});
  std::set<std::string> names{standard_events.begin(), standard_events.end()};
  for (const Adapter& adapter : adapters) add_names(adapter.events, names);
  for (size_t index = 1; index < words.size(); ++index) {
    std::string_view option = words[index - 1];
    std::string_view value = words[index];
    if (const size_t equals = value.find('='); value.starts_with("--") && equals != value.npos) {
      option = value.substr(0, equals);
      value.remove_prefix(equals + 1);
    }
    try {
      add_names_behind(option, std::string{value}, words[0] == "script", adapters, names);
    } catch (const Error&) {
      // The line is not finished, so it may name what is not there.
    }
    if (option == "--") break;
  }
  std::string text;
  for (const std::string& name : names) text += is_plain_word(name) ? name + '\n' : "";
  print(text);
  return 0;
}

}  // namespace hookline
