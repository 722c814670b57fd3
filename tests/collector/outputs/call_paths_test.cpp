#include <zlib.h>

#include <protozero/pbf_reader.hpp>
#include <random>

#include "adapters/expression.h"
#include "model/call_tree.h"
#include "model/filter.h"
#include "outputs/profiles/event_stacks.h"
#include "outputs/profiles/folded.h"
#include "outputs/profiles/pprof.h"
#include "sources/uprobe/tally.h"
#include "support.h"

namespace hookline {
namespace {

using testing::HasSubstr;

constexpr std::uint32_t outermost = CallPath::no_caller;

Snapshot with_calls(CallTree calls) {
  Snapshot snapshot{1, "", {{7, "app", "hookline"}}, {}};
  snapshot.processes[0].calls = std::move(calls);
  return snapshot;
}

std::string folded(const Snapshot& snapshot) {
  std::string text;
  write_folded(snapshot, [&text](std::string_view piece) { text += piece; });
  return text;
}

using Stacks = std::map<std::vector<std::string>, std::pair<std::uint64_t, std::uint64_t>>;

Stacks stacks_of(const CallTree& tree) {
  Stacks stacks;
  for (const CallPath& path : tree.paths) {
    std::vector<std::string> stack{tree.methods.at(path.method)};
    for (auto at = path.caller; at != outermost; at = tree.paths.at(at).caller)
      stack.push_back(tree.methods.at(tree.paths.at(at).method));
    stacks[stack].first += path.calls;
    stacks[stack].second += path.self_ns;
  }
  return stacks;
}

TEST(CallTree, MergingLeavesEachStackOnceWithItsSums) {
  std::mt19937 random{5};
  for (int round = 0; round < 200; ++round) {
    CallTree tree{{"b", "a", "c", "a"}, {}};
    for (std::uint32_t path = 0, size = random() % 200; path < size; ++path) {
      const auto caller = static_cast<std::uint32_t>(random() % (path + 3));
      tree.paths.push_back({caller < path ? caller : outermost,
                            static_cast<std::uint32_t>(random() % 4), random() % 9, random() % 9});
    }
    const CallTree merged = merge_equal_paths(tree);
    ASSERT_EQ(stacks_of(merged), stacks_of(tree));
    ASSERT_EQ(merged.paths.size(), stacks_of(tree).size());
  }
}

TEST(Folded, AMillionPathsOfManyThreadsBecomeThoseOfOne) {
  CallTree tree{{"f"}, {}};
  for (std::uint32_t path = 0; path < 1'000'000; ++path)
    tree.paths.push_back({path % 250 == 0 ? outermost : path - 1, 0, 1, 1});
  const std::string text = folded(with_calls(std::move(tree)));
  EXPECT_TRUE(text.starts_with("f 4000\nf;f 4000\n"));
  EXPECT_EQ(std::ranges::count(text, '\n'), 250);
}

TEST(Folded, ALargeFileComesInPieces) {
  CallTree tree{{std::string(200, 'x')}, {}};
  for (std::uint32_t path = 0; path < 256; ++path) tree.paths.push_back({path - 1, 0, 1, 5});
  size_t pieces = 0;
  long lines = 0;
  write_folded(with_calls(tree), [&](std::string_view piece) {
    ++pieces;
    lines += std::ranges::count(piece, '\n');
  });
  EXPECT_GT(pieces, 1);
  EXPECT_EQ(lines, 256);
}

// A process with stacks of every kind, and with no methods.
Snapshot with_event_stacks() {
  Snapshot snapshot = with_calls({});
  ProcessReport& process = snapshot.processes[0];
  process.rows = {{.name = "exception",
                   .labels = {{"type", "E;F"}},
                   .count = 9,
                   .stacks = {{3, {"get (db.py:7)", "main"}},
                              {1, {}},
                              {4, {"get (db.py:7)", "main"}},
                              {0, {"never"}}}},
                  {.name = "gc_cause",
                   .labels = {{"collector", "generation 2"}, {"cause", "gc.collect()"}},
                   .count = 2,
                   .stacks = {{2, {"tidy"}}}},
                  {.name = "gc_cause",
                   .labels = {{"cause", "threshold"}},
                   .count = 50,
                   .stacks = {{50, {"allocate"}}}},
                  {.name = "lock_wait",
                   .count = 5,
                   .stacks = {{5, {"wait"}, 700}},
                   .holders = {{5, {"hold"}}}}};
  process.slow_pauses.add({.duration_ns = 30, .verdict = PauseVerdict::paging, .stack = {"fill"}});
  process.slow_pauses.add(SlowPause{.duration_ns = 20});
  return snapshot;
}

TEST(Folded, EachKindOfStackStandsUnderItsMeasure) {
  EXPECT_EQ(folded(with_event_stacks()),
            "[exceptions];[exception E\\x3bF] 1\n"
            "[exceptions];main;get (db.py:7);[exception E\\x3bF] 7\n"
            "[explicit_collections];tidy;[gc_cause gc.collect()] 2\n"
            "[lock_wait_time];wait;[lock_wait] 700\n"
            "[lock_holders];hold;[holding the lock] 5\n"
            "[slow_pause_time];fill;[gc_pause paging] 30\n");
}

TEST(Folded, BesideMethodsAStackWeighsNothing) {
  Snapshot snapshot = with_event_stacks();
  snapshot.processes[0].rows.resize(1);
  snapshot.processes[0].rows[0].stacks.resize(1);
  snapshot.processes[0].slow_pauses = {};
  snapshot.processes.push_back(snapshot.processes[0]);
  snapshot.processes[1].pid = 8;
  snapshot.processes[1].calls = {{"main"}, {{outermost, 0, 1, 40}}};
  EXPECT_EQ(folded(snapshot),
            "main 40\n"
            "[exceptions];app (pid 7, hookline);main;get (db.py:7);[exception E\\x3bF];[3] 0\n"
            "[exceptions];app (pid 8, hookline);main;get (db.py:7);[exception E\\x3bF];[3] 0\n");
}

// The sample type that pprof shows unless it is told otherwise.
std::string default_sample_type(const Snapshot& snapshot) {
  std::vector<Bytef> packed;
  write_pprof(snapshot, [&packed](std::string_view piece) {
    packed.insert(packed.end(), piece.begin(), piece.end());
  });
  std::string bytes(1 << 16, '\0');
  z_stream stream{.next_in = packed.data(),
                  .avail_in = static_cast<uInt>(packed.size()),
                  .next_out = reinterpret_cast<Bytef*>(bytes.data()),
                  .avail_out = static_cast<uInt>(bytes.size())};
  EXPECT_EQ(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
  EXPECT_EQ(inflate(&stream, Z_FINISH), Z_STREAM_END);
  inflateEnd(&stream);

  constexpr protozero::pbf_tag_type string_table = 6;
  constexpr protozero::pbf_tag_type default_type = 14;
  protozero::pbf_reader profile{bytes.data(), stream.total_out};
  std::vector<std::string> strings;
  for (auto all = profile; all.next(string_table);) strings.push_back(all.get_string());
  return profile.next(default_type) ? strings.at(profile.get_uint64()) : "";
}

TEST(Pprof, WithoutMethodsItOpensOnTheFirstKindOfStack) {
  Snapshot snapshot = with_event_stacks();
  EXPECT_EQ(default_sample_type(snapshot), "exceptions");
  snapshot.processes[0].rows.clear();
  EXPECT_EQ(default_sample_type(snapshot), "slow_pause_time");
  snapshot.processes[0].calls = {{"main"}, {{outermost, 0, 1, 40}}};
  EXPECT_EQ(default_sample_type(snapshot), "time");
}

TEST(EventStacks, EventsWithoutAStackAreCountedToo) {
  const ProcessReport process = with_event_stacks().processes[0];
  EXPECT_EQ(count_stack_events(process, StackKind::exception), 9);
  EXPECT_EQ(count_stack_events(process, StackKind::explicit_collection), 2);
  EXPECT_EQ(count_stack_events(process, StackKind::slow_pause), 2);
}

TEST(Filter, KeepsTheOverflowRowOtherEventsAndTheCalleesOfAMatch) {
  Snapshot snapshot = with_calls({{"main", "db.get", "io", CallTree::cut},
                                  {{outermost, 0, 1, 1},
                                   {0, 2, 1, 2},
                                   {0, 1, 1, 3},
                                   {2, 2, 1, 4},
                                   {outermost, 3},
                                   {4, 2, 10, 5},
                                   {4, 1, 20, 6}}});
  ProcessReport& process = snapshot.processes[0];
  process.rows = {{"gc", {}, 1},
                  {"method", {{"method", "main"}}, 1},
                  {"method", {{"method", "db.get"}}, 21},
                  {"method", {{"overflow", "true"}}, 4}};
  keep_methods(snapshot, {"db.*", "get", "*truncated*"});
  EXPECT_EQ(folded(snapshot), "[truncated];db.get 6\nmain;db.get 3\nmain;db.get;io 4\n");
  EXPECT_EQ(count_cut_calls(process.calls), 20);
  ASSERT_EQ(process.rows.size(), 3);
  EXPECT_EQ(process.rows[1].count, 21);
  ASSERT_EQ(snapshot.notices.size(), 2);
  EXPECT_THAT(snapshot.notices[0].text, HasSubstr("'get'"));
}

TEST(Tally, CallsThatNoPathHasGoUnderTheCut) {
  EventRule event{"vm", "method", {"vm:enter"}, {"vm:leave"}};
  event.labels = {{"method", parse_label_text("{str(arg0)}")}};
  RawCounts counts;
  counts.texts = {{1, "outer"}, {2, "inner"}};
  counts.rows[{0, 100}].totals = {1, 0, 1, 90, 90, 0, {1}, 20};
  counts.rows[{0, 200}].totals = {7, 0, 7, 70, 10, 0, {2}, 70};
  counts.paths = {
      {0, 12, {44, 200, 4, 40}}, {0, 44, {HL_NO_CALLER, 100, 1, 20}}, {0, 20, {999, 200, 1, 10}}};
  ProcessReport report;
  tally(report, counts, {{0, &event}}, true);
  EXPECT_EQ(folded(with_calls(report.calls)), "[truncated];inner 30\nouter 20\nouter;inner 40\n");
  EXPECT_EQ(count_cut_calls(report.calls), 3);
}

}  // namespace
}  // namespace hookline
