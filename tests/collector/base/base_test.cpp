#include "base/numbering.h"
#include "base/text.h"
#include "base/time.h"
#include "processes/proc_text.h"
#include "support.h"

namespace hookline {
namespace {

using namespace std::chrono_literals;

TEST(Text, EachInvalidByteBecomesAReplacementCharacter) {
  EXPECT_EQ(valid_utf8("größe 日本 🙂"), "größe 日本 🙂");
  EXPECT_EQ(valid_utf8("a\xff"), "a�");
  EXPECT_EQ(valid_utf8("\xc0\x80"), "��");            // overlong
  EXPECT_EQ(valid_utf8("\xed\xa0\x80"), "���");       // a surrogate
  EXPECT_EQ(valid_utf8("\xf4\x90\x80\x80"), "����");  // past the last code point
  EXPECT_EQ(valid_utf8("\xe6\x97"), "��");            // cut short
}

TEST(Text, NothingPrintableSteersATerminal) {
  EXPECT_EQ(printable("a\x1b[2J\n\x7f"), "a\\x1b[2J\\x0a\\x7f");
  EXPECT_EQ(printable(std::string{"\xc2\x9b\xe2\x80"} + '\xae'), "\\u009b\\u202e");
}

TEST(Text, ShorteningKeepsBothEndsAndWholeCharacters) {
  EXPECT_EQ(shorten("αβγδεζ", 6), "αβγδεζ");
  EXPECT_EQ(shorten("αβγδεζηθ", 6), "αβ…ζηθ");
}

TEST(Duration, TakesAnyUnitAndTheirSums) {
  EXPECT_EQ(parse_duration("10s"), 10s);
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration("1.5m"), 90s);
  EXPECT_EQ(parse_duration("1h 30m"), 90min);
}

TEST(Duration, RefusesWhatItWouldHaveToGuess) {
  for (const char* text :
       {"", "10", "s", "-1s", "0s", "1e3s", "1,5s", "infs", "nans", "10x", "400d"}) {
    EXPECT_THAT(error_of([text] { parse_duration(text); }), testing::StartsWith("bad duration"))
        << text;
  }
}

TEST(Duration, IsShownWithThreeDigits) {
  EXPECT_EQ(format_seconds(812e-9), "812 ns");
  EXPECT_EQ(format_seconds(0.00241), "2.41 ms");
  EXPECT_EQ(format_seconds(0.9996), "1.00 s");
  EXPECT_EQ(format_seconds(13), "13.0 s");
  EXPECT_EQ(format_seconds(1800), "30.0 min");
}

TEST(ProcText, OnlyPrivateFileMappingsAreKept) {
  const auto mappings = parse_mappings(
      "1000-2000 r-xp 00003000 fe:00 42      /opt/my app/lib.so (deleted)\n"
      "2000-3000 rw-s 00000000 00:01 7       /dev/shm/shared\n"
      "3000-4000 rw-p 00000000 00:00 0       [heap]\n"
      "garbage\n");
  ASSERT_EQ(mappings.size(), 1);
  EXPECT_EQ(mappings[0].path, "/opt/my app/lib.so");
  EXPECT_EQ(
      std::tie(mappings[0].end, mappings[0].offset, mappings[0].file.inode, mappings[0].executable),
      std::tuple(0x2000, 0x3000, 42, true));
}

TEST(ProcText, TheStartTimeIsField22WhateverTheName) {
  EXPECT_EQ(parse_start_ticks("7 (a) 1 2) S 1 7 7 0 -1 0 9 0 0 0 3 4 0 0 20 0 1 0 4711 8192 2\n"),
            4711);
  EXPECT_EQ(parse_start_ticks("7 (a) S 1"), 0);
}

TEST(ProcText, AContainerAndItsPodComeFromTheCgroupPath) {
  const std::string id(64, 'a');
  const std::string uid = "0f8fad5b-d9cb-469f-a165-70867728950e";
  const auto parsed = [&](const char* line) {
    return parse_container(
        fmt::format(fmt::runtime(line), id, uid, "0f8fad5b_d9cb_469f_a165_70867728950e"));
  };
  for (const char* line :
       {"0::/system.slice/docker-{0}.scope", "4:cpu:/\n3:pids:/docker/{0}\n", "0::/../{0}",
        "0::/machine.slice/libpod-{0}.scope/container", "5:memory:/libpod_parent/libpod-{0}"})
    EXPECT_EQ(parsed(line), (Container{id, std::nullopt})) << line;
  for (const char* line :
       {"3:pids:/kubepods/burstable/pod{1}/{0}", "0::/kubepods/pod{1}/crio-{0}",
        "0::/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod{2}.slice/"
        "cri-containerd-{0}.scope",
        "0::/../../kubepods-pod{2}.slice/crio-{0}.scope/container",
        "1:name=systemd:/system.slice/containerd.service/"
        "kubepods-burstable-pod{2}.slice:cri-containerd:{0}",
        "0::/docker/bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb/kubelet/"
        "kubepods/pod{1}/{0}"})
    EXPECT_EQ(parsed(line), (Container{id, uid})) << line;
  for (const char* line : {"0::/user.slice/session-1.scope",
                           "0::/machine.slice/libpod-conmon-{0}.scope", "0::/podman/x{0}"})
    EXPECT_EQ(parsed(line), Container{}) << line;
}

TEST(ProcText, AVersionOneHierarchyIsFoundByItsControllers) {
  const char* mounts =
      "30 25 0:27 / /sys/fs/cgroup/cpu rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n"
      "31 25 0:28 / /sys/fs/cgroup/systemd rw - cgroup cgroup rw,xattr,name=systemd\n";
  const char* cgroups = "7:cpuset:/\n4:cpu,cpuacct:/a\n1:name=systemd:/\n0::/\n";
  EXPECT_EQ(find_hierarchy("0:27", mounts, cgroups), 4);
  EXPECT_EQ(find_hierarchy("0:28", mounts, cgroups), 1);
  EXPECT_EQ(find_hierarchy("0:29", mounts, cgroups), std::nullopt);
}

TEST(Numbering, SharesAKeysNumbersAndReusesThemLast) {
  Numbering<std::string> numbering{5};
  auto a = numbering.take("a", 2);
  const auto b = numbering.take("b", 2);
  EXPECT_EQ(numbering.take("a", 2), a);
  EXPECT_EQ(numbering.take("c", 2), nullptr);
  a.reset();
  EXPECT_EQ(numbering.find(0), nullptr);
  EXPECT_EQ(*numbering.find(2)->key, "b");
  EXPECT_EQ(numbering.take("d")->first, 4);
  EXPECT_EQ(numbering.take("c", 2)->first, 0);
}

}  // namespace
}  // namespace hookline
