// Input past a limit is refused. bench/limits.py has the cost.
#include <elf.h>
#include <sys/mman.h>

#include <cstring>

#include "adapters/adapter_file.h"
#include "binary/probe_file.h"
#include "outputs/json/reader.h"
#include "support.h"

namespace hookline {
namespace {

using testing::HasSubstr;

template <typename Speller>
std::string joined_items(size_t count, Speller spell) {
  std::string text;
  for (size_t item = 0; item < count; ++item) text += (item == 0 ? "" : " , ") + spell(item);
  return text;
}

std::string report_of_second_process(const std::string& members) {
  return R"({"version":1,"duration_seconds":1,"other":{"processes":[]},"processes":[
    {"pid":1,"command":"a,[","runtime":"r","events":[]},{"pid":2,"command":"a","runtime":"r",)" +
         members + "}]}";
}

std::string report_of_fields(const char* key, const char* value, size_t count) {
  const auto field = [value](size_t item) { return fmt::format(R"("f,{}":{})", item, value); };
  return report_of_second_process(fmt::format(R"("events":[{{"name":"a","count":1,"{}":{{{}}}}}])",
                                              key, joined_items(count, field)));
}

std::string report_of_timeline(const char* key, size_t count) {
  const auto tuple = [](size_t item) { return fmt::format("[{0},{0},1,1]", item * 1'000'000); };
  return report_of_second_process(
      fmt::format(R"("events":[],"timeline":{{"slice_ns":1000000,"{}":[{}]}})", key,
                  joined_items(count, tuple)));
}

std::string report_of_chain(size_t depth) {
  const auto path = [](size_t item) {
    return item == 0 ? "[null,0,1,1]" : fmt::format("[{},0,1,1]", item - 1);
  };
  return report_of_second_process(fmt::format(
      R"("events":[],"calls":{{"methods":["m"],"paths":[{}]}})", joined_items(depth, path)));
}

TEST(Limits, AReportsListOpensAtItsLimitAndIsRefusedPastIt) {
  const std::tuple<std::function<std::string(size_t)>, size_t, const char*> lists[] = {
      {[](size_t n) { return report_of_fields("labels", "\"a\"", n); }, 64, "events[0].labels"},
      {[](size_t n) { return report_of_fields("sums", "1", n); }, 64, "events[0].sums"},
      {[](size_t n) { return report_of_timeline("slices", n); }, 256, "timeline.slices"},
      {[](size_t n) { return report_of_timeline("pauses", n); }, 1000, "timeline.pauses"},
      {[](size_t n) { return report_of_timeline("gaps", n); }, 100, "timeline.gaps"},
      {[](size_t n) { return report_of_chain(n); }, 512, "calls"}};
  for (const auto& [make, limit, place] : lists) {
    EXPECT_EQ(parse_report(make(limit)).processes.size(), 2) << place;
    const std::string past = make(limit + 1);
    EXPECT_THAT(error_of([&past] { parse_report(past); }),
                testing::AllOf(HasSubstr(fmt::format("processes[1].{}", place)),
                               HasSubstr(fmt::format(" {}", limit))));
  }
}

TEST(Limits, DeepNestingInAReportTakesNoStack) {
  constexpr size_t depth = 500'000;
  const std::string nested = std::string(depth, '[') + std::string(depth, ']');
  EXPECT_EQ(
      parse_report(report_of_second_process(R"("events":[],"other":)" + nested)).processes.size(),
      2);
}

TEST(Limits, AReportMayNotGoOnForLongWithoutAValue) {
  for (const char filler : {'\n', '[', '1', 'a'}) {
    const std::string text =
        (filler == 'a' ? R"({"a":")" : R"({"a":)") + std::string(2 << 20, filler);
    EXPECT_THAT(error_of([&text] { parse_report(text); }), HasSubstr("1 MiB")) << filler;
  }
}

TEST(Limits, AnUnknownMemberOfAReportHasNoListLimit) {
  EXPECT_EQ(parse_report(report_of_fields("labels_to_come", "1", 65)).processes.size(), 2);
}

// Its sections are its names, which begin with that of its notes, and its notes.
std::string why_not_listed(const std::string& notes, size_t names_size) {
  std::string names = ".note.stapsdt";
  names.resize(names_size);
  Elf64_Ehdr header{.e_type = ET_DYN, .e_shoff = sizeof header, .e_shnum = 3, .e_shstrndx = 1};
  std::memcpy(header.e_ident, ELFMAG "\2\1\1", 7);
  const size_t names_at = sizeof header + 3 * sizeof(Elf64_Shdr);
  const Fd file{memfd_create("test", MFD_CLOEXEC)};
  write_all(
      file.get(),
      bytes_of(header) + bytes_of(Elf64_Shdr{}) +
          bytes_of(
              Elf64_Shdr{.sh_type = SHT_STRTAB, .sh_offset = names_at, .sh_size = names_size}) +
          bytes_of(Elf64_Shdr{
              .sh_type = SHT_NOTE, .sh_offset = names_at + names_size, .sh_size = notes.size()}) +
          names + notes);
  return error_of([&] { read_probe_file(file, "sample"); });
}

TEST(Limits, NotesAreCountedBeforeTheyAreDecoded) {
  EXPECT_EQ(why_not_listed(std::string(100'000 * sizeof(Elf64_Nhdr), '\0'), 16),
            "nothing was thrown");
  EXPECT_THAT(why_not_listed(std::string(100'001 * sizeof(Elf64_Nhdr), '\0'), 16),
              HasSubstr("more than 100000 probes"));
}

TEST(Limits, AFileWithHugeSectionNamesIsRefused) {
  EXPECT_THAT(why_not_listed("", (16 << 20) + 4), HasSubstr("16 MiB of section names"));
}

TEST(Limits, AnAdapterCannotGiveARowMoreLabelsThanAReportMayHave) {
  const auto with_labels = [](size_t count) {
    return "runtime = 'a'\n[[event]]\nname = 'e'\nprobe = 'p'\nlabels = {" +
           joined_items(count, [](size_t item) { return fmt::format("l{} = 'a'", item); }) + "}";
  };
  EXPECT_EQ(parse_adapter(with_labels(32), "a.toml").events.at(0).labels.size(), 32);
  EXPECT_THAT(error_of([&] { parse_adapter(with_labels(33), "a.toml"); }),
              HasSubstr("a.toml:5: key 'l32': is past the limit of 32"));
}

}  // namespace
}  // namespace hookline
