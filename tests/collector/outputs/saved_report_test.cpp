// Reading a report back, comparing two, and --fail-if.
#include <random>

#include "model/gauges.h"
#include "model/merge.h"
#include "outputs/checks/judgement.h"
#include "outputs/comparison/comparison_table.h"
#include "outputs/json/json.h"
#include "outputs/json/reader.h"
#include "outputs/page/page_data.h"
#include "outputs/profiles/folded.h"
#include "outputs/profiles/pprof.h"
#include "outputs/text/table.h"
#include "support.h"

namespace hookline {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class ReportMaker {
 public:
  explicit ReportMaker(unsigned seed) : random_{seed} {}

  Snapshot make() {
    Snapshot snapshot{seconds(), "perf", {}, {}, losses()};
    if (sometimes()) snapshot.started_unix_ms = 1'700'000'000'000 + below(1'000'000);
    for (auto left = below(4); left != 0; --left) snapshot.processes.push_back(process());
    for (auto left = below(3); left != 0; --left)
      snapshot.notices.push_back({static_cast<int>(below(3)), NoticeCode::named("code"), text()});
    return snapshot;
  }

 private:
  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }
  bool sometimes() { return below(3) == 0; }
  std::uint64_t number() { return random_() >> (16 + below(48)); }
  double seconds() { return in_seconds(number()); }
  std::optional<std::uint64_t> perhaps_number() {
    return sometimes() ? std::nullopt : std::optional{number()};
  }
  Losses losses() {
    return sometimes() ? Losses{number(), below(2), below(2), number()} : Losses{};
  }

  std::string text() {
    constexpr std::array pieces{"a",         "B.c", " ", "\"", "\\", "\x1b[2J",
                                "</script>", "é",   "😀", ";",  "\n", "{["};
    std::string made;
    for (auto left = below(4); left != 0; --left) made += pieces.at(below(pieces.size()));
    return made;
  }

  Row row() {
    constexpr std::array names{"gc", "gc_pause", "method", "shop.sale"};
    Row made{names.at(below(names.size())), {}, number()};
    if (!sometimes())
      made.labels = {{"z", text() + (sometimes() ? "\xe2\x82" : "")}, {"a", text()}};
    if (sometimes()) made.sums["bytes"] = static_cast<std::int64_t>(random_());
    if (sometimes()) made.observed_fraction = static_cast<double>(below(1000)) / 1000;
    if (sometimes()) made.trapped = below(3);
    if (!made.trapped && sometimes())
      made.source = sometimes() ? RowSource::events : RowSource::counter;
    for (auto left = below(2) * below(4); left != 0; --left) {
      (sometimes() ? made.holders : made.stacks)
          .push_back({number(), {text(), text()}, perhaps_number()});
    }
    if (sometimes()) return made;
    Durations& durations = made.durations.emplace();
    if (made.is_polled()) {
      durations.total_ns = number();
      return made;
    }
    for (auto left = below(6); left != 0; --left) durations.histogram[number()] += 1 + below(200);
    made.count = durations.samples() + (sometimes() ? below(50) : 0);
    if (durations.histogram.empty()) return made;
    durations.total_ns = number();
    durations.max_ns = number();
    if (sometimes()) durations.sampled = below(made.count + 1);
    if (made.name == "method") made.self_ns = number();
    return made;
  }

  Gauge gauge() {
    constexpr std::array names{"heap_after_gc_bytes", "heap_limit_bytes", "threads", "my.depth"};
    const auto level = [this] {
      return static_cast<std::int64_t>(sometimes() ? random_() : number());
    };
    Gauge made{names.at(below(names.size())), {}, level()};
    if (!sometimes()) made.labels = {{"pool", text()}};
    for (auto left = below(4); left != 0; --left) made.add_reading(level());
    return made;
  }

  void add_causes(ProcessReport& made) {
    if (sometimes()) made.service = text();
    made.slow_pauses.are_judged = true;
    for (auto left = below(30); left != 0; --left) {
      made.slow_pauses.add(SlowPause{
          sometimes() ? EventKind::vm_pause : EventKind::gc_pause, number(), number() >> 5U, text(),
          pause_verdicts.at(below(pause_verdicts.size())).verdict, perhaps_number(),
          perhaps_number(), perhaps_number(), perhaps_number(),
          sometimes() ? std::nullopt : std::optional{sometimes()}, Frames(below(3), text())});
    }
    for (std::uint64_t at = 0; at < below(400); ++at) {
      (sometimes() ? made.memory.resident : made.memory.heap_after_gc)
          .add(at << 20U, static_cast<std::int64_t>(number()));
    }
    made.memory.resident_bytes = perhaps_number();
    made.memory.cgroup_limit_bytes = perhaps_number();
    if (sometimes()) made.cpu_periods = {number(), number()};
    made.memory.was_killed = sometimes();
  }

  ProcessReport process() {
    ProcessReport made{static_cast<int>(1 + below(99'999)), text(), "hotspot", std::nullopt,
                       seconds()};
    made.has_vm_pauses = true;
    if (sometimes()) made.container_id = "0123abcd";
    if (sometimes()) made.since_seconds = seconds();
    made.lost = losses();
    for (auto left = below(sometimes() ? 90 : 6); left != 0; --left) made.rows.push_back(row());
    consolidate(made.rows);
    for (auto left = below(sometimes() ? 90 : 4); left != 0; --left) made.gauges.push_back(gauge());
    consolidate(made.gauges);
    if (sometimes()) made.runtime_version = text();
    if (sometimes()) add_causes(made);
    if (sometimes()) {
      std::erase_if(made.rows, [](const Row& row) { return is_pause(row.kind()); });
      made.polled_stopped_ns = number();
    }
    if (sometimes()) {
      made.timeline = {4'000'000,
                       {{0, 1, number(), 2}, {12'000'000, 0, 0, number()}},
                       {{5, number()}, {9, number()}},
                       {{7, 8, number()}}};
    }
    if (sometimes()) made.calls.methods = {CallTree::cut, text(), text(), text()};
    for (std::uint32_t path = 0; !made.calls.methods.empty() && path < 12; ++path) {
      made.calls.paths.push_back(
          {path == 0 || sometimes() ? CallPath::no_caller : static_cast<std::uint32_t>(below(path)),
           static_cast<std::uint32_t>(below(4)), number(), number()});
    }
    return made;
  }

  std::mt19937_64 random_;
};

std::string profiles_of(const Snapshot& snapshot) {
  std::string bytes;
  const Sink sink = [&bytes](std::string_view piece) { bytes += piece; };
  write_folded(snapshot, sink);
  write_pprof(snapshot, sink);
  return bytes;
}

std::string why_not_read(std::string_view text) {
  return error_of([text] { parse_report(text); });
}

std::string report_with(std::string_view events, std::string_view more = "") {
  return fmt::format(R"({{"version":1,"duration_seconds":2,"processes":[
      {{"pid":7,"command":"a","runtime":"r","events":[{}]{}}}]}})",
                     events, more);
}

TEST(SavedReport, GivesTheSameOutputsAgain) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    const Snapshot made = ReportMaker{seed}.make();
    const Snapshot read = parse_report(render_json(made));
    ASSERT_EQ(render_json(read), render_json(made)) << seed;
    ASSERT_EQ(render_table(read), render_table(made)) << seed;
    ASSERT_EQ(profiles_of(read), profiles_of(made)) << seed;
    ASSERT_EQ(page_data(read), page_data(made)) << seed;
    for (const char* text : {"threads.max > 1M", "my.depth{pool=*}.min < 0", "stopped.total > 1s",
                             "gc.total > 1s", "gc.max > 1s"}) {
      const FailCondition condition = parse_fail_condition(text);
      ASSERT_EQ(judge(condition, read).outcome, judge(condition, made).outcome) << text << seed;
    }
    ASSERT_EQ(read.started_unix_ms, made.started_unix_ms);
    for (size_t at = 0; at < made.processes.size(); ++at) {
      ASSERT_EQ(read.processes[at].gauges, made.processes[at].gauges);
      ASSERT_EQ(read.processes[at].polled_stopped_ns, made.processes[at].polled_stopped_ns);
      ASSERT_EQ(read.processes[at].timeline, made.processes[at].timeline);
      ASSERT_EQ(read.processes[at].since_seconds, made.processes[at].since_seconds);
    }
  }
}

TEST(SavedReport, IsCalledCutShortWhereverItIsCut) {
  const std::string whole =
      report_with(R"({"name":"g\u00e9","count":12,"seconds":1.5e-3,"max_seconds":0.001})",
                  R"(,"container_id":null)");
  for (size_t size = 1; size < whole.size(); ++size)
    ASSERT_THAT(why_not_read(whole.substr(0, size)), HasSubstr("cut short")) << size;
}

TEST(SavedReport, WithAnyNumberInAnyPlaceIsRefusedOrShownWithoutNonsense) {
  constexpr std::array numbers{
      "0", "-1", "0.5", "1e-320", "1e18", "18446744073709551615", "4294967295", "1e300", "null"};
  std::mt19937 random{3};
  int opened = 0;
  for (unsigned round = 0; round < 600; ++round) {
    std::string text = render_json(ReportMaker{round}.make());
    const size_t digit = text.find_first_of("0123456789", 20 + random() % text.size());
    if (digit == text.npos) continue;
    const size_t start = text.find_last_of(":,[", digit) + 1;
    text.replace(start, text.find_first_of(",]}", digit) - start,
                 numbers.at(random() % numbers.size()));
    Snapshot read;
    if (error_of([&] { read = parse_report(text); }) != "nothing was thrown") continue;
    ++opened;
    profiles_of(read);
    const std::string tables = render_table(read) + render_table(compare_reports(read, read));
    for (const char* nonsense : {" nan", " inf", "\x1b"})
      ASSERT_EQ(tables.find(nonsense), tables.npos) << round;
    ASSERT_EQ(render_table(parse_report(render_json(read))), render_table(read)) << round;
  }
  EXPECT_GT(opened, 100);
}

TEST(SavedReport, WithoutHistogramsHasNoPercentileAcrossRows) {
  const std::string row =
      R"("count":2,"seconds":0.5,"p50_seconds":0.1,"p99_seconds":0.3,"max_seconds":0.4})";
  const std::string table = render_table(parse_report(
      report_with(R"({"name":"gc","labels":{"c":"x"},)" + row +
                  R"(,{"name":"a.b","count":1},{"name":"gc","labels":{"c":"y"},)" + row)));
  EXPECT_THAT(table, ContainsRegex("gc +4 +2/s +1.00 s +- +- +400 ms +-\n"));
  EXPECT_THAT(table, ContainsRegex("y +2 +1/s +500 ms +100 ms +300 ms +400 ms +-\n"));
}

TEST(SavedReport, AnEditedPercentileOutweighsTheHistogram) {
  const Snapshot read = parse_report(report_with(
      R"({"name":"gc","count":2,"seconds":1,"p99_seconds":0.25,"max_seconds":0.5,"histogram_ns":[[9,2]]})"));
  EXPECT_THAT(render_table(read), ContainsRegex("1.00 s +- +250 ms +500 ms"));
}

TEST(SavedReport, IgnoresUnknownMembersAndTheirOrder) {
  const Snapshot read = parse_report(
      "\xef\xbb\xbf{\"new\":{\"version\":[9,{\"processes\":1}]},\r\n\"processes\":[{\"events\":[{"
      "\"count\":3.0,"
      "\"x\":[[]],\"name\":\"gc\"}],\"runtime\":\"r\",\"command\":\"a\",\"pid\":1}],\"duration_"
      "seconds\":2,\"version\":1}\r\n");
  EXPECT_EQ(read.processes.at(0).rows.at(0).count, 3);
  EXPECT_EQ(read.processes.at(0).seconds, 2);
}

TEST(SavedReport, IsRefusedWithTheReason) {
  std::string deep_paths = "[null,0,1,1]";
  for (int caller = 0; caller < 512; ++caller) deep_paths += fmt::format(",[{},0,1,1]", caller);
  const auto with_paths = [](const std::string& paths) {
    return report_with("", R"(,"calls":{"methods":["m"],"paths":[)" + paths + "]}");
  };
  const std::vector<std::pair<std::string, const char*>> cases{
      {" \n", "empty"},
      {"<!doctype html>", "line 1, column 1; give the file that --json wrote"},
      {"\x1f\x8b\x08", "not valid JSON"},
      {R"({"traceEvents":[]})", "not a report"},
      {"\xff\xfe{", "saved as UTF-8"},
      {"[1]", "not a report"},
      {R"({"a":1})", "not a report"},
      {"{\"a\":1}\n{\"a\":2}\n", "not a report"},
      {R"({"version":"1.0.0","name":"package"})", "not a report"},
      {R"({"processes":7,"version":2})", "version 2"},
      {R"({"version":3,"proc)", "version 3"},
      {render_json(compare_reports({}, {})), "a comparison"},
      {"{\"version\":1,\n  oops}", "line 2, column 3"},
      {report_with("") + report_with(""), "not valid JSON"},
      {report_with(R"({"name":"gc"})"), "processes[0].events[0] lacks \"count\""},
      {report_with(R"({"name":"gc","count":-1})"), "events[0].count is not a whole number"},
      {report_with(R"({"name":"gc","count":"1"})"), "count is not a number"},
      {report_with(R"({"name":"gc","count":1,"count":2})"), "count occurs twice"},
      {report_with(R"({"name":"gc","count":1,"seconds":1e30})"), "seconds is not a time"},
      {report_with("", R"(,"timeline":{"slice_ns":0})"), "slice_ns"},
      {with_paths("[0,0,1,1]"), "before its caller"},
      {with_paths("[null,1,1,1]"), "no method 1"},
      {with_paths("[null,0]"), "fewer than 4"},
      {with_paths(deep_paths), "512 deep"}};
  for (const auto& [text, reason] : cases) EXPECT_THAT(why_not_read(text), HasSubstr(reason));
}

Row spans_of(std::string name, Labels labels, std::uint64_t count, std::uint64_t milliseconds) {
  const std::uint64_t ns = milliseconds * 1'000'000;
  return {std::move(name), std::move(labels), count,
          count == 0 ? Durations{} : Durations{count * ns, ns, {{ns, count}}}};
}

ProcessReport jvm(int pid, std::string command, std::vector<Row> rows, double seconds = 10) {
  ProcessReport process{pid, std::move(command), "hotspot", std::nullopt, seconds, std::move(rows)};
  process.has_vm_pauses = true;
  return process;
}

Snapshot report_on(std::vector<ProcessReport> processes) {
  return {10, "perf", std::move(processes), {}};
}

TEST(Comparison, ShowsEachFigureWithItsChange) {
  const Snapshot before = report_on(
      {jvm(1, "java A",
           {spans_of("gc", {{"collector", "old"}}, 2, 10), spans_of("gc_pause", {}, 100, 10)})});
  const Snapshot after = report_on(
      {jvm(2, "java A",
           {spans_of("gc", {{"collector", "new"}}, 2, 10), spans_of("gc_pause", {}, 50, 30)})});
  const std::string table = render_table(compare_reports(before, after));
  for (const char* line : {"gc_pause +count +100 +50 +-50.0%\n", "rate +10/s +5/s +-50.0%\n",
                           "share +10% +15% +\\+50.0%\n", "total +1.00 s +1.50 s +\\+50.0%\n",
                           "p99 +10.0 ms +30.0 ms +\\+200%\n", "old +count +2 +- +- +only before\n",
                           "new +count +- +2 +- +only after\n", "Nothing was lost"})
    EXPECT_THAT(table, ContainsRegex(line));
}

TEST(Comparison, AddsUpEqualCommandsAndPairsTheRestOnlyWithoutAChoice) {
  const Row pauses = spans_of("gc_pause", {}, 100, 10);
  const Comparison comparison = compare_reports(
      report_on({jvm(1, "java A", {pauses}), jvm(2, "java17 B", {}), jvm(3, "java A", {pauses}),
                 jvm(4, "java C", {}), jvm(5, "java D", {})}),
      report_on({jvm(6, "java21 B", {}), jvm(7, "java A", {pauses}), jvm(8, "java E", {})}));
  const std::string table = render_table(comparison);
  for (const char* line : {"count +200 +100 ", "share +10% +10% +0%", "java17 B -> java21 B",
                           "java C .hotspot.: only before", "java E .hotspot.: only after",
                           "commands_differ", "processes_differ"})
    EXPECT_THAT(table, ContainsRegex(line));
}

TEST(Comparison, WarnsOfWhatMakesAChangeDoubtful) {
  Snapshot after = report_on({jvm(2, "java A", {spans_of("gc", {}, 1, 1)}, 20)});
  after.processes[0].rows[0].observed_fraction = 0.5;
  after.processes[0].lost.map_full = 3;
  std::vector<NoticeCode> codes;
  const Comparison comparison = compare_reports(
      report_on({jvm(1, "java A", {spans_of("gc", {}, 1, 1), {"compile"}})}), after);
  codes.reserve(comparison.warnings.size());
  for (const Notice& warning : comparison.warnings) codes.push_back(warning.code);
  EXPECT_THAT(codes, testing::ElementsAre(Code::durations_differ, Code::partly_observed,
                                          Code::events_differ, Code::lost));
}

template <typename Subject>
std::string lines_judging(std::string_view condition, const Subject& subject) {
  const Judgement judgement = judge(parse_fail_condition(condition), subject);
  EXPECT_EQ(judgement.outcome == Judgement::Outcome::passed,
            judgement.lines.at(0).starts_with("passed"));
  std::string text;
  for (const std::string& line : judgement.lines) text += line + '\n';
  return text;
}

Snapshot two_jvms() {
  Row sales{"shop.sale", {{"country", "NZ"}}, 30};
  sales.sums["cents"] = -250;
  Snapshot snapshot =
      report_on({jvm(1, "java A",
                     {spans_of("gc", {{"collector", "G1 Young"}}, 99, 10),
                      spans_of("gc", {{"collector", "G1 \"Old\""}}, 1, 200),
                      spans_of("gc_pause", {}, 100, 10), spans_of("compile", {}, 0, 0)}),
                 jvm(2, "java B",
                     {spans_of("gc_pause", {}, 10, 80), spans_of("gc", {}, 0, 0),
                      spans_of("compile", {}, 0, 0)})});
  snapshot.processes[1].lost.unpaired = 2;
  snapshot.processes.push_back({3, "shop", "hookline", std::nullopt, 10, {sales}});
  return snapshot;
}

TEST(FailIf, HoldsExactlyWhenTheFigureSaysSo) {
  for (const char* condition :
       {"gc_pause.p99>50ms", " gc_pause.p99_seconds >= 0.08 s ", "gc_pause.p50 < 10001us",
        "gc.count == 100", "gc.count >= 0.1k", "gc.rate > 599/min", "gc_pause.share >= 10%",
        "gc.total == 1s190ms", "gc.max != 0", "gc{collector=G1*}.count == 100",
        R"(gc{collector="G1 \"Old\""}.p90 > 100ms)", "shop.sale{country=NZ}.sum(cents) < -249",
        "shop.sale{country=DE}.count < 1", "compile.count < 1", "lost > 1", "lost.unpaired == 2"})
    EXPECT_THAT(lines_judging(condition, two_jvms()), testing::StartsWith("failed"));
  for (const char* condition :
       {"gc_pause.p99 > 80ms", "gc.p99 > 10.5ms", "gc.count == 99", "gc.rate > 10/s",
        "gc_pause.share > 10%", "gc.total > 1min", "gc{collector = G1 Young}.max > 10ms",
        "shop.sale.sum(cents) < -250", "compile.p99 < 1ms", "lost.map_full > 0"})
    EXPECT_THAT(lines_judging(condition, two_jvms()), testing::StartsWith("passed"));
}

TEST(FailIf, NamesTheProcessAndTheValue) {
  EXPECT_EQ(lines_judging("gc_pause.p99 > 50ms", two_jvms()),
            "failed 'gc_pause.p99 > 50ms': 80.0 ms in java B (pid 2, hotspot)\n");
}

TEST(FailIf, DoesNotPassWhatItCannotJudge) {
  Snapshot snapshot = two_jvms();
  snapshot.processes[1].rows[0].observed_fraction = 0.25;
  snapshot.processes[2].rows.push_back({"a.untimed", {}, 5, Durations{}});
  snapshot.processes[0].rows.push_back({"exception"});
  snapshot.processes[1].rows.push_back({"exception", {{"overflow", "true"}}, 5});
  snapshot.processes[1].rows.push_back({"exception", {{"type", "A"}}, 5});
  for (const auto& [condition, reason] : std::vector<std::pair<const char*, const char*>>{
           {"shop.sael.count > 99", "did you mean 'shop.sale'"},
           {"method.count > 1", "--methods"},
           {"shop.sale.p99 > 1s", "no duration"},
           {"gc.self > 9s", "no self time"},
           {"gc.p99 > 10ms", "known only to its bucket"},
           {"shop.sale.sum(cent) > 0", "did you mean 'cents'"},
           {"gc{colector=x}.count > 0", "did you mean 'collector'"},
           {"gc{collector=G1 Yuong}.p99 > 1s", "did you mean 'G1 Young'"},
           {"a.untimed.max > 1s", "5 of its 5 spans did not end"},
           {"exception{type=B}.count > 0", "overflow"},
           {"gc_pause.count > 500", "observed for only 25%"},
           {"gc_pause.share > 50%", "observed for only 25%"}})
    EXPECT_THAT(lines_judging(condition, snapshot),
                testing::AllOf(testing::StartsWith("cannot judge"), HasSubstr(reason)));
  EXPECT_THAT(lines_judging("gc_pause.max > 50ms", snapshot), HasSubstr("at least 80.0 ms"));
  EXPECT_THAT(lines_judging("gc.count > 0", Snapshot{}), testing::StartsWith("cannot judge"));
}

TEST(FailIf, APassOnLabelsThatNothingHasSaysSo) {
  EXPECT_THAT(lines_judging("shop.sale{country=NX}.count > 0", two_jvms()),
              ContainsRegex("^passed.*there is NZ"));
}

TEST(FailIf, JudgesAChangeBetweenPairs) {
  const Comparison comparison = compare_reports(
      report_on({jvm(1, "java A", {spans_of("gc", {}, 0, 0), spans_of("gc_pause", {}, 100, 10)})}),
      report_on({jvm(2, "java A",
                     {spans_of("gc", {}, 1, 1), spans_of("gc_pause", {}, 50, 11), {"compile"}})}));
  for (const char* condition :
       {"gc_pause.p99 >= +10%", "gc_pause.p99 > +999us", "gc_pause.count < -49%",
        "gc_pause.count == -50", "gc.max > +1000%"})
    EXPECT_THAT(lines_judging(condition, comparison), testing::StartsWith("failed"));
  for (const char* condition :
       {"gc_pause.p99 > +11%", "gc_pause.p99 > +1.1ms", "gc_pause.count > +0%", "lost > +0"})
    EXPECT_THAT(lines_judging(condition, comparison), testing::StartsWith("passed"));
  EXPECT_THAT(lines_judging("gc_pause.p99 > +10%", comparison),
              ContainsRegex("^cannot judge.*bucket"));
  EXPECT_THAT(lines_judging("gc_pause.p99 > +5%", comparison),
              HasSubstr("10.0 ms became 11.0 ms (+10.0%) in java A"));
  EXPECT_THAT(lines_judging("compile.count > +5%", comparison),
              ContainsRegex("^cannot judge.*before, compile was not watched"));
}

TEST(FailIf, AMistakeGetsItsCause) {
  for (const auto& [condition, reason] : std::vector<std::pair<const char*, const char*>>{
           {"", "EVENT.MEASURE"},
           {"gc_puase.p99 > 1ms", "did you mean 'gc_pause'"},
           {"gc.cuont > 1", "did you mean 'count'"},
           {"gc_pause > 1ms", "no measure"},
           {"gc.p99", "quotes"},
           {"gc.p99 = 1ms", ">="},
           {"gc.p99 >", "missing"},
           {"gc.p99 > 50", "unit"},
           {"gc.p99 > 10%", "+10%"},
           {"gc.p99 > nan", "unit"},
           {"gc.count > 5ms", "a number"},
           {"gc.share > 0.05", "5%"},
           {"gc.rate > 5", "/s"},
           {"gc.p100 > 1s", "p1 to p99"},
           {"gc.sum > 1", "field"},
           {"gc{a=b.count > 1", "lack"},
           {"gc{a=\"b}.count > 1", "closing quote"},
           {"gc{a!=b}.count > 1", "name=value"},
           {"gc.p99{a=b} > 1s", "labels come before"},
           {"lost.unpared > 0", "did you mean 'unpaired'"},
           {":gc.count > 1", "before the colon"},
           {"stopped_fraction > 5", "5%"},
           {"gc*.count > 1", "glob"},
           {"gc.count > 1 || gc.max > 1s", "repeat --fail-if"}}) {
    EXPECT_THAT(error_of([text = condition] { parse_fail_condition(text); }), HasSubstr(reason));
  }
}

}  // namespace
}  // namespace hookline
