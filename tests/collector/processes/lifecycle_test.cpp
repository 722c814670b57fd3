// Sequences of events and scans, replayed with no kernel.
#include <gmock/gmock.h>

#include "replay.h"

namespace hookline {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

constexpr std::uint64_t shell_file = 10;
constexpr std::uint64_t vm_file = 11;
constexpr std::uint64_t library_file = 12;

TEST(Lifecycle, WhatRanBeforeTheWatchIsNoLoss) {
  Replay replay;
  replay.found(1, {vm_file});
  replay.tell(Happening::exited, 1, 100);
  EXPECT_THAT(replay.take_codes(), ElementsAre(Pair(1, IsEmpty())));
  EXPECT_EQ(replay.lifecycle.unseen_processes(), 0);
}

TEST(Lifecycle, ALibraryIsLateAndItsDelayIsMeasuredFromTheMapping) {
  Replay replay;
  replay.found(1, {});
  replay.tell(Happening::mapping, 1, 50);
  EXPECT_EQ(replay.lifecycle.next_scan(), at_ms(51));
  replay.scan(1, {library_file}, 54);
  EXPECT_THAT(replay.codes_of(1), ElementsAre("late_attach"));
  EXPECT_THAT(replay.delays, ElementsAre(at_ms(54.001) - at_ms(51)));
}

TEST(Lifecycle, TheDelayOfALibraryThatTheFirstScanMissedIsStillMeasured) {
  Replay replay;
  replay.found(1, {});
  replay.tell(Happening::mapping, 1, 50);
  replay.scan(1, {}, 51);
  replay.scan(1, {library_file}, 71);
  EXPECT_THAT(replay.delays, ElementsAre(at_ms(71.001) - at_ms(51)));
}

TEST(Lifecycle, ALinkFromAnEarlierProgramIsInTime) {
  Replay replay;
  replay.found(1, {vm_file});
  replay.exec(1, vm_file, 10);
  replay.scan(1, {vm_file}, 300);
  EXPECT_THAT(replay.codes_of(1), IsEmpty());
}

TEST(Lifecycle, AScanThatOvertakesAnExecStillLeavesItsProgramLate) {
  Replay replay;
  replay.found(1, {});
  replay.scan(1, {library_file}, 15);
  replay.exec(1, vm_file, 10);
  replay.scan(1, {library_file}, 300);
  EXPECT_THAT(replay.codes_of(1), ElementsAre("late_attach"));
}

TEST(Lifecycle, TheLatenessOfAnExecutableMovesToItsOwnProgram) {
  Replay replay;
  replay.found(1, {});
  replay.scan(1, {vm_file}, 15);
  replay.exec(1, vm_file, 10);
  EXPECT_THAT(replay.codes_of(1), ElementsAre("late_attach"));
}

TEST(Lifecycle, AScanOfAnotherExecutableWaitsForTheExecButNotForOneThatWasLost) {
  Replay replay;
  replay.found(1, {});
  Process& process = *replay.lifecycle.find(1);
  EXPECT_FALSE(process.awaits_exec(shell_file, at_ms(1)));
  EXPECT_TRUE(process.awaits_exec(vm_file, at_ms(15)));
  replay.exec(1, vm_file, 10);
  EXPECT_FALSE(process.awaits_exec(vm_file, at_ms(16)));

  EXPECT_TRUE(process.awaits_exec(shell_file, at_ms(1000)));
  EXPECT_TRUE(process.awaits_exec(shell_file, at_ms(1100)));
  EXPECT_FALSE(process.awaits_exec(shell_file, at_ms(1300)));
}

TEST(Lifecycle, AChildIsLateIfItsPerFileLinkIsNewerThanItsFork) {
  Replay replay{{}, true};
  replay.found(1, {});
  replay.scan(1, {vm_file}, 15);
  replay.fork(1, 2, 10);
  replay.fork(1, 3, 20);
  replay.scan(2, {vm_file}, 21);
  replay.scan(3, {vm_file}, 21);
  EXPECT_THAT(replay.codes_of(2), ElementsAre("late_attach"));
  EXPECT_THAT(replay.codes_of(3), IsEmpty());
}

TEST(Lifecycle, AChildOfAProcessWithItsOwnLinksIsLateUnlessItWaitedOrSharesMemory) {
  Replay replay{{.holds = true}};
  replay.found(1, {vm_file});
  replay.fork(1, 2, 10);
  replay.fork(1, 3, 10, true);
  replay.fork(1, 4, 10);
  replay.scan(4, {vm_file}, 11, Moment::held);
  replay.lifecycle.find(4)->coverage().on_fresh_start();
  EXPECT_THAT(replay.codes_of(2), ElementsAre("late_attach"));
  EXPECT_THAT(replay.codes_of(3), IsEmpty());
  EXPECT_THAT(replay.codes_of(4), IsEmpty());
  replay.tell(Happening::exited, 2, 12);
  EXPECT_EQ(replay.lifecycle.unseen_processes(), 1);
}

TEST(Lifecycle, AGrandchildIsLateThoughItsParentHasNoLinkYet) {
  Replay replay;
  replay.found(1, {vm_file});
  replay.fork(1, 2, 10);
  replay.fork(2, 3, 10.1);
  EXPECT_THAT(replay.codes_of(3), ElementsAre("late_attach"));
}

TEST(Lifecycle, AProcessThatStopsWaitingIsLateForWhatTheLastScanAttached) {
  Replay replay{{.holds = true}};
  replay.exec(1, vm_file, 0);
  replay.scan(1, {vm_file}, 1, Moment::held);
  Coverage& coverage = replay.lifecycle.find(1)->coverage();
  coverage.on_fresh_start();
  replay.scan(1, {vm_file, library_file}, 10, Moment::held);
  EXPECT_THAT(replay.codes_of(1), IsEmpty());
  coverage.on_gave_up();
  EXPECT_THAT(replay.lifecycle.find(1)->entries().at(0).notices.at(0).text,
              testing::StartsWith("code in /file12 ran"));
}

TEST(Lifecycle, AProgramIsInDoubtUntilAScanHasSeenItFullyLoaded) {
  Replay replay;
  replay.exec(1, shell_file, 0);
  replay.scan(1, {}, 1);
  EXPECT_THAT(replay.codes_of(1), ElementsAre("not_held"));
  replay.scan(1, {}, 300);
  EXPECT_THAT(replay.codes_of(1), IsEmpty());

  Replay polling{{.loads = Loads::polled}};
  polling.exec(1, shell_file, 0);
  polling.scan(1, {}, 300);
  EXPECT_THAT(polling.codes_of(1), ElementsAre("not_held"));

  Replay without_probes{{.loads = Loads::unhurried}};
  without_probes.exec(1, shell_file, 0);
  without_probes.tell(Happening::exited, 1, 1);
  EXPECT_THAT(without_probes.take_codes(), IsEmpty());
}

TEST(Lifecycle, AProgramThatEndsBetweenALoadAndItsScanIsReported) {
  for (const bool by_exec : {false, true}) {
    Replay replay;
    replay.found(1, {vm_file});
    replay.tell(Happening::mapping, 1, 50);
    if (by_exec) {
      replay.exec(1, shell_file, 50.5);
      replay.scan(1, {}, 300);
    }
    replay.tell(Happening::exited, 1, by_exec ? 400 : 50.5);
    EXPECT_THAT(replay.take_codes(), ElementsAre(Pair(1, ElementsAre("not_held"))));
  }
}

TEST(Lifecycle, AShortRunOfAnExecutableThatIsKnownToHaveProbesIsLate) {
  Replay replay;
  replay.exec(1, vm_file, 0);
  replay.scan(1, {vm_file}, 1);
  replay.exec(2, vm_file, 5);
  replay.tell(Happening::exited, 2, 6);
  const std::vector<Entry> ended = replay.lifecycle.take_ended();
  EXPECT_EQ(ended.at(0).command, "file11");
  EXPECT_EQ(ended.at(0).order, 0);
  EXPECT_THAT(ended.at(0).notices, testing::Contains(describe_end_before_attach(2)));
  EXPECT_EQ(replay.lifecycle.unseen_processes(), 1);
}

TEST(Lifecycle, TheEventsOfAnEarlierProcessLeaveAListedOneAlone) {
  Replay replay;
  replay.found(1, {});
  const std::uint64_t listed = replay.lifecycle.admit(2, at_ms(20)).serial();
  replay.tell(Happening::exited, 2, 10);
  replay.fork(1, 2, 15);
  EXPECT_EQ(replay.lifecycle.find(2)->serial(), listed);
  EXPECT_THAT(replay.lifecycle.take_ended(), IsEmpty());
}

TEST(Lifecycle, AForkOrAnotherSubjectShowsThatAPidWasReusedUnheard) {
  Replay replay{{}, true};
  replay.found(1, {});
  const auto hit = [&replay](std::uint32_t subject, double ms) {
    replay.lifecycle.apply(
        {.kind = Happening::first_hit, .pid = 2, .time = at_ms(ms), .subject = subject});
    return replay.lifecycle.find(2)->serial();
  };
  const std::uint64_t first = hit(7, 1);
  EXPECT_EQ(hit(7, 2), first);
  const std::uint64_t second = hit(8, 3);
  replay.fork(1, 2, 4);
  const std::vector<Entry> ended = replay.lifecycle.take_ended();
  ASSERT_EQ(ended.size(), 2);
  EXPECT_EQ(std::pair(ended[0].process, ended[0].until), std::pair(first, std::optional{at_ms(3)}));
  EXPECT_EQ(std::pair(ended[1].process, ended[1].until),
            std::pair(second, std::optional{at_ms(4)}));
}

TEST(Lifecycle, OnlyTheExitOfTheThreadThatHasTheLinksIsReportedAndAnExecExcusesIt) {
  Replay replay;
  replay.found(1, {vm_file});
  const auto end_thread = [&replay](int thread) {
    replay.lifecycle.apply(
        {.kind = Happening::thread_exited, .pid = 1, .time = at_ms(5), .thread = thread});
  };
  end_thread(9);
  EXPECT_THAT(replay.codes_of(1), IsEmpty());
  end_thread(1);
  EXPECT_THAT(replay.codes_of(1), ElementsAre("leader_exited"));
  replay.exec(1, vm_file, 6, true);
  replay.scan(1, {vm_file}, 300);
  replay.tell(Happening::exited, 1, 400);
  EXPECT_THAT(replay.take_codes(), ElementsAre(Pair(1, IsEmpty())));
}

TEST(Lifecycle, AChildOutsideTheScopeIsReportedOnItsParent) {
  Replay replay{{.follows_children = false}};
  replay.found(1, {vm_file});
  replay.fork(1, 2, 5, true);
  EXPECT_THAT(replay.codes_of(1), IsEmpty());
  replay.fork(1, 3, 6);
  EXPECT_THAT(replay.codes_of(1), ElementsAre("children_not_counted"));
  EXPECT_EQ(replay.lifecycle.processes().size(), 1);
}

TEST(Lifecycle, AnEntryEndsAtAnExecAndGoesOnIfItsRuntimeComesBack) {
  Replay replay{{}, true};
  replay.found(1, {vm_file});
  replay.fork(1, 2, 5);
  replay.scan(2, {vm_file}, 6);
  replay.exec(2, shell_file, 10);
  const Entry left = replay.lifecycle.find(2)->entries().back();
  EXPECT_TRUE(left.until == at_ms(10) && left.inherited && left.fleeting);
  replay.exec(2, vm_file, 20);
  replay.scan(2, {vm_file}, 300);
  const Entry back = replay.lifecycle.find(2)->entries().at(0);
  EXPECT_TRUE(back.order == left.order && !back.until && !back.inherited && !back.fleeting);
}

TEST(Lifecycle, AChildThatOnlyRunsAnotherProgramIsSparedTheFlawsOfItsParentsFiles) {
  Replay replay;
  replay.found(1, {});
  replay.fork(1, 2, 5);
  Process& child = *replay.lifecycle.find(2);
  child.tell_of_file({0, Code::bad_note, "text"});
  child.set_standing(Code::no_probes, {{"text", "vm"}});
  EXPECT_THAT(replay.codes_of(2), ElementsAre("bad_note", "no_probes"));
  replay.exec(2, shell_file, 10);
  replay.scan(2, {}, 300);
  replay.tell(Happening::exited, 2, 400);
  EXPECT_THAT(replay.take_codes(), IsEmpty());
}

TEST(Lifecycle, ANoticeThatARuntimeIsNotWatchedGoesWhenItGetsAnEntry) {
  Replay replay;
  Process& process = replay.found(1, {});
  process.set_standing(Code::no_probes, {{"text", "vm"}});
  EXPECT_EQ(process.entries().at(0).runtime, "vm");
  EXPECT_THAT(replay.codes_of(1), ElementsAre("no_probes"));
  process.open_entry("vm");
  EXPECT_THAT(replay.codes_of(1), IsEmpty());
}

TEST(Lifecycle, AProgramBehindAStaticLauncherNamesIt) {
  Replay replay{{.loads = Loads::polled, .holds = true}};
  replay.exec(1, shell_file, 0);
  replay.lifecycle.find(1)->coverage().on_executable(false, "starter");
  replay.fork(1, 2, 5, true);
  replay.exec(2, vm_file, 6);
  replay.lifecycle.find(2)->coverage().on_executable(true, std::nullopt);
  EXPECT_THAT(replay.codes_of(1), IsEmpty());
  EXPECT_THAT(replay.codes_of(2), ElementsAre("behind_launcher", "not_held"));
}

}  // namespace
}  // namespace hookline
