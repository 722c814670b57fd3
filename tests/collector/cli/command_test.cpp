// The command line, its suggestions and the progress line.
#include <wordexp.h>

#include "base/suggestion.h"
#include "base/text.h"
#include "cli/command_line.h"
#include "cli/parser.h"
#include "cli/progress.h"
#include "session/built_in.h"
#include "sources/budget.h"
#include "support.h"

namespace hookline {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The words after `hookline`, as a shell reads them, up to a pipe or a redirection.
std::vector<std::string> arguments_in(std::string text) {
  text = text.substr(0, std::min(text.find(" | "), text.find(" > ", text.rfind('\'') + 1)));
  wordexp_t expansion{};
  if (wordexp(text.c_str(), &expansion, WRDE_NOCMD) != 0) throw Error{"not a shell's: {}", text};
  std::vector<std::string> words{expansion.we_wordv, expansion.we_wordv + expansion.we_wordc};
  wordfree(&expansion);
  const auto program = std::ranges::find(words, "hookline");
  if (program == words.end()) throw Error{"not hookline's: {}", text};
  return {program + 1, words.end()};
}

void parse_line(CommandLine& line, const std::string& text) {
  const std::vector<std::string> words = arguments_in(text);
  parse_words(line.grammar.command(words.at(0)), {words.begin() + 1, words.end()});
}

std::string complaint_about(const std::string& arguments) {
  CommandLine line;
  return error_of([&] { parse_line(line, "hookline " + arguments); });
}

// What the commands check for themselves, after parsing.
void check_values(const CommandLine& line) {
  for (const auto& duration :
       {line.attach.duration, line.serve.linger, line.top.interval,
        line.run.trace.stream.slower_than, line.attach.trace.stream.slower_than}) {
    if (duration) parse_duration(*duration);
  }
  for (const TraceOptions* trace :
       {&line.run.trace, &line.attach.trace, &line.serve.trace, &line.top.trace}) {
    if (trace->max_overhead) parse_budget(*trace->max_overhead);
    check_event_names(trace->selection, load_adapters({}), {});
  }
  check_event_names(line.script.selection, load_adapters({}), {});
}

TEST(CommandLine, EveryCommandHasExamplesAndEveryExampleParses) {
  const CommandLine described;
  std::vector<usage::Example> examples = described.grammar.examples;
  for (const usage::Command& command : described.grammar.commands) {
    EXPECT_GE(command.examples.size(), 2) << command.name;
    for (const usage::Example& example : command.examples) {
      EXPECT_EQ(arguments_in(example.line).at(0), command.name);
      examples.push_back(example);
    }
  }
  for (const usage::Example& example : examples) {
    CommandLine line;
    const auto parse_and_check = [&] {
      parse_line(line, example.line);
      check_values(line);
    };
    EXPECT_EQ(error_of(parse_and_check), "nothing was thrown") << example.line;
  }
}

TEST(CommandLine, ListsGrowByRepetitionAndByCommas) {
  CommandLine line;
  parse_line(line,
             "hookline attach --pid 1 2 --events 'gc, compile' --pid=3,4 --events=method "
             "--filter '[ab],c' --filter d");
  EXPECT_THAT(line.attach.scope.pids, ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(line.attach.trace.selection.patterns, ElementsAre("gc", "compile", "method"));
  EXPECT_THAT(line.attach.trace.selection.filters, ElementsAre("[ab],c", "d"));
  EXPECT_TRUE(line.attach.trace.selection.methods);
}

TEST(CommandLine, WhatFollowsTheMarkIsNeverAnOption) {
  CommandLine line;
  parse_line(line, "hookline run --follow --classes=false -- java --methods -- x");
  EXPECT_THAT(line.run.command, ElementsAre("java", "--methods", "--", "x"));
  EXPECT_EQ(line.run.trace.stream.follow, FollowFormat::text);
  EXPECT_FALSE(line.run.trace.selection.methods || line.run.trace.selection.classes);
  parse_line(line, "hookline report - --pprof out -- -b.json");
  EXPECT_THAT(line.report.paths, ElementsAre("-", "-b.json"));
}

TEST(CommandLine, AMistakeIsNamedInTheUsersWords) {
  for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
           {"atach", "'atach' is not a command; did you mean 'attach'?"},
           {"xyzzy", "'xyzzy' is not a command; see hookline --help"},
           {"--verison", "did you mean '--version'?"},
           {"attach --dur=5s", "'--dur=5s' is not an option of attach; did you mean '--duration'?"},
           {"attach -pid 1", "did you mean '--pid'?"},
           {"attach --zzz", "'--zzz' is not an option of attach; see hookline attach --help"},
           {"attach --follow json", "did you mean '--follow=json'?"},
           {"attach --follow=jsno",
            "--follow: 'jsno' is not one of text, json; did you mean 'json'?"},
           {"attach --lane", "--lane needs a value, as in --lane auto|on|off"},
           {"attach --json a --json b", "--json takes one value, and was given 2"},
           {"attach --pid ''", "'' is not a process ID"},
           {"attach --max-rows 010", "'010' is not a whole number from 1 to 1000000"},
           {"run java Main", "'java' is not an option of run, and the command must follow --"},
           {"report a b c", "'c' is one word too many for report"},
           {"completion fish", "'fish' is not one of bash, zsh"}}) {
    EXPECT_THAT(complaint_about(arguments), HasSubstr(message));
  }
}

TEST(Suggestion, AShortWordIsNotTakenForAnyOther) {
  EXPECT_EQ(word_meant("xy", {"gc", "on"}), std::nullopt);
  EXPECT_EQ(word_meant("", {"gc"}), std::nullopt);
  EXPECT_EQ(word_meant("per", {"per-file", "per-process"}), std::nullopt);
}

TEST(Suggestion, AnEventIsFoundFromASlipOrFromAPartOfItsName) {
  const std::set<std::string> events{"gc", "gc_pause", "class_load", "shop.checkout", "shop.sale"};
  for (const auto& [typed, meant] :
       std::vector<std::pair<std::string, std::string>>{{"gcc", "gc"},
                                                        {"GC_PAUSE", "gc_pause"},
                                                        {"pause", "gc_pause"},
                                                        {"vm.gc", "gc"},
                                                        {"classload", "class_load"},
                                                        {"checkout", "shop.checkout"},
                                                        {"chekout", "shop.checkout"},
                                                        {"shop:sale", "shop.sale"},
                                                        {"shpo.*", "shop.*"}}) {
    EXPECT_EQ(suggest_event(typed, events), "; did you mean '" + meant + "'?");
  }
  for (const char* typed : {"class_unload", "db.query", "db.*", "*"})
    EXPECT_EQ(suggest_event(typed, events), "") << typed;
}

TEST(Progress, TheLineGivesUpItsBarBeforeItsNumbersAndNeverWraps) {
  using namespace std::chrono_literals;
  EXPECT_EQ(progress_text(2500ms, 10s, 1, 79),
            "[#####---------------] 0:02 gone, 0:08 left, 1 process");
  EXPECT_EQ(progress_text(2h, 3661s, 0, 50), "1:01:01 gone, 0:00 left, 0 processes");
  for (size_t width = 0; width < 80; ++width)
    EXPECT_LE(progress_text(1s, 24h, 200, width).size(), width);
}

}  // namespace
}  // namespace hookline
