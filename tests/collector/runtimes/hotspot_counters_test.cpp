#include <gmock/gmock.h>

#include "perf_block.h"
#include "runtimes/hotspot/perf_counters.h"
#include "sources/counters/counter_tally.h"
#include "support.h"

namespace hookline {
namespace {

using hotspot::PerfCounters;
using testing::HasSubstr;

PerfBlock generational_jvm(const std::string& policy, const std::string& release) {
  PerfBlock block;
  block.texts = {{"sun.gc.policy.name", policy},
                 {"java.property.java.vm.specification.version", release}};
  for (const char* name : {"sun.rt.safepoints", "sun.rt.safepointTime", "sun.rt.safepointSyncTime",
                           "sun.os.hrt.ticks", "sun.gc.generation.0.space.0.used",
                           "sun.gc.generation.0.space.1.used", "sun.gc.generation.1.space.0.used"})
    block.numbers[name] = 0;
  for (const char* collector : {"0.", "1.", "2."}) {
    for (const char* name : {"invocations", "time", "lastEntryTime", "lastExitTime"})
      block.numbers[std::string{"sun.gc.collector."} + collector + name] = 0;
  }
  block.numbers["sun.gc.generation.0.maxCapacity"] = 4096;
  block.numbers["sun.gc.generation.1.maxCapacity"] = 8192 + 8;
  return block;
}

struct PolledJvm {
  PerfBlock block;
  PerfCounters counters{block.bytes()};
  CounterValues values{};

  // Changes some counters, and reads them all.
  const CounterValues& after(const std::map<std::string, std::int64_t>& changes) {
    for (const auto& [name, value] : changes) block.numbers.at("sun." + name) = value;
    counters.read(block.bytes(), values);
    return values;
  }
};

std::optional<std::int64_t> whole_level(const CounterValues& values, std::string_view gauge) {
  for (const auto& level : values.levels) {
    if (level.gauge == gauge && level.pool.empty()) return level.value;
  }
  return std::nullopt;
}

TEST(PerfCounters, WhatDependsOnTheReleaseFollowsIt) {
  const std::map<std::string, std::int64_t> paused{{"rt.safepointTime", 100},
                                                   {"rt.safepointSyncTime", 7}};
  PolledJvm old{generational_jvm("GarbageFirst", "1.8")};
  PolledJvm recent{generational_jvm("GarbageFirst", "21")};
  EXPECT_EQ(old.after(paused).stopped_ns, 100);
  EXPECT_EQ(recent.after(paused).stopped_ns, 107);
  EXPECT_EQ(old.values.totals.back().collector, "G1 Old Generation");
  EXPECT_EQ(recent.values.totals.back().collector, "G1 Concurrent GC");
  EXPECT_EQ(whole_level(old.values, heap_limit_bytes), 8192);

  PerfBlock serial = generational_jvm("Copy:MSC", "25");
  EXPECT_TRUE(PerfCounters{serial.bytes()}.facts().limits.empty());
  serial.numbers.erase("sun.os.hrt.ticks");
  PolledJvm unsampled{serial};
  EXPECT_EQ(unsampled.counters.facts().limits.at(0).code, Code::stale_gauge);
  EXPECT_EQ(whole_level(unsampled.after({}), heap_used_bytes), std::nullopt);
  EXPECT_EQ(whole_level(unsampled.values, heap_limit_bytes), 4096 + 8192);
}

TEST(PerfCounters, TheHeapAfterACollectionIsReadOnlyOnceItsSafepointHasEnded) {
  PolledJvm jvm{generational_jvm("Copy:MSC", "17")};
  EXPECT_EQ(whole_level(jvm.after({{"gc.generation.0.space.0.used", 3000},
                                   {"gc.generation.1.space.0.used", 5000}}),
                        heap_used_bytes),
            8000);

  jvm.after({{"rt.safepoints", 1},
             {"gc.collector.1.invocations", 1},
             {"gc.collector.1.lastEntryTime", 10}});
  EXPECT_TRUE(jvm.values.is_collecting);
  EXPECT_EQ(whole_level(jvm.values, heap_used_bytes), std::nullopt);

  jvm.after({{"gc.collector.1.lastExitTime", 60}, {"gc.collector.1.time", 50}});
  EXPECT_TRUE(jvm.values.is_in_pause && !jvm.values.is_collecting);
  EXPECT_EQ(whole_level(jvm.values, heap_after_gc_bytes), std::nullopt);

  jvm.after({{"rt.safepointTime", 55},
             {"gc.generation.0.space.0.used", 70},
             {"gc.generation.1.space.0.used", 900}});
  EXPECT_FALSE(jvm.values.is_in_pause);
  EXPECT_EQ(whole_level(jvm.values, heap_after_gc_bytes), 900);
  EXPECT_EQ(whole_level(jvm.after({}), heap_after_gc_bytes), std::nullopt);
}

TEST(PerfCounters, EachSignOfLargeObjectsMakesTheHeapAfterCollectionsDoubtful) {
  const std::string old = "gc.generation.1.space.0.used";
  const std::string collections = "gc.collector.0.invocations";
  const auto doubts_after = [&](const std::map<std::string, std::int64_t>& changes,
                                const char* cause) {
    PerfBlock block = generational_jvm("GarbageFirst", "17");
    block.numbers["sun.gc.generation.0.space.0.capacity"] = 800;
    block.texts["sun.gc.lastCause"] = "G1 Evacuation Pause....";
    PolledJvm jvm{block};
    jvm.after({});
    jvm.after({{old, 100}});
    jvm.after({{collections, 1}, {old, 900}});
    jvm.block.texts["sun.gc.lastCause"] = cause;
    jvm.after(changes);
    jvm.after({});
    return std::ranges::count(jvm.counters.facts().limits, NoticeCode{Code::high_gauge},
                              &Notice::code);
  };
  const char* usual = "G1 Evacuation Pause....";
  EXPECT_EQ(doubts_after({{old, 800}}, usual), 0);
  EXPECT_EQ(doubts_after({{collections, 2}, {old, 1700}}, usual), 0);
  EXPECT_EQ(doubts_after({{collections, 3}, {old, 2500}}, usual), 0);
  EXPECT_EQ(doubts_after({{old, 901}}, usual), 1);
  EXPECT_EQ(doubts_after({{collections, 2}, {old, 1701}}, usual), 1);
  EXPECT_EQ(doubts_after({{collections, 2}}, "G1 Humongous Allocation"), 1);
}

TEST(PerfCounters, ASafepointThatDoesNotEndShowsAsAPause) {
  PolledJvm jvm{generational_jvm("GarbageFirst", "17")};
  EXPECT_FALSE(jvm.after({{"rt.safepoints", 4}, {"rt.safepointTime", 10}}).is_in_pause);
  EXPECT_TRUE(jvm.after({{"rt.safepoints", 5}}).is_in_pause);
  EXPECT_TRUE(jvm.after({}).is_in_pause);
  EXPECT_FALSE(jvm.after({{"rt.safepointTime", 900}}).is_in_pause);
}

TEST(PerfCounters, AHeaderIsRefusedWithItsCause) {
  const auto error_with = [](size_t at, char byte) {
    std::string bytes = PerfBlock{}.bytes();
    bytes[at] = byte;
    return error_of([&] { hotspot::perf_bytes_in_use(bytes), PerfCounters{bytes}; });
  };
  EXPECT_THAT(error_with(0, 0), HasSubstr("do not begin"));
  EXPECT_THAT(error_with(5, 3), HasSubstr("version 3"));
  EXPECT_THAT(error_with(11, 1), HasSubstr("the limit is 2 MiB"));
  EXPECT_THAT(error_with(12, 1), HasSubstr("-XX:PerfDataMemorySize"));
  EXPECT_THAT(error_with(31, 1), HasSubstr("the limit is 10000"));
  EXPECT_THAT(error_with(35, 1), HasSubstr("impossible size"));
  std::string starting = PerfBlock{}.bytes();
  starting[7] = 0;
  EXPECT_EQ(hotspot::perf_bytes_in_use(starting), std::nullopt);
}

TEST(PerfCounters, AJvmHasNotStartedJustBecauseItsBlockMayBeRead) {
  PerfBlock block{.numbers = {{"sun.rt.createVmEndTime", 0}, {"sun.rt.safepoints", 0}}};
  EXPECT_FALSE(hotspot::has_started(block.bytes()));
  block.numbers["sun.rt.createVmEndTime"] = 1;
  const std::string earlier = block.bytes();
  EXPECT_TRUE(hotspot::has_started(earlier));
  block.numbers["sun.zero"] = 0;
  EXPECT_FALSE(hotspot::has_started(block.bytes().substr(0, earlier.size())));
}

TEST(CounterTally, AddsGainsAcrossRestartsAndRuntimes) {
  const auto reading = [](std::uint64_t collections, std::int64_t used) {
    return CounterValues{.totals = {{EventKind::gc, "young", collections, 10 * collections},
                                    {EventKind::gc, "old", 0, 0}},
                         .levels = {{heap_used_bytes, "", used}},
                         .stopped_ns = 20 * collections};
  };
  CounterTally tally;
  tally.add(reading(5, 1));
  tally.restart();
  EXPECT_THAT(tally.rows(), testing::ElementsAre(testing::Field(&Row::count, 0)));
  tally.add(reading(7, 300));
  EXPECT_THAT(error_of([&] { CounterTally{tally}.add(reading(6, 0)); }), HasSubstr("gone down"));
  tally.on_new_runtime();
  tally.add(reading(1, 200));

  ASSERT_EQ(tally.rows().size(), 1);
  const Row row = tally.rows().front();
  EXPECT_TRUE(row.is_polled() && row.count == 3 && row.durations->total_ns == 30);
  EXPECT_EQ(row.labels, (Labels{{"collector", "young"}}));
  EXPECT_EQ(tally.stopped_ns(), 60);
  EXPECT_THAT(tally.gauges(), testing::ElementsAre(Gauge{"heap_used_bytes", {}, 200, 200, 300}));
}

}  // namespace
}  // namespace hookline
