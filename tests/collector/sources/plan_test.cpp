#include "sources/uprobe/plan/plan.h"

#include "adapters/adapter_file.h"
#include "adapters/hook_rule.h"
#include "sources/uprobe/plan/lane_sites.h"
#include "support.h"

namespace hookline {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::vector<Adapter>& adapters() {
  static const std::vector<Adapter> all{parse_adapter(R"toml(
    runtime = "db"
    [[event]]
    name = "query"
    begin = "start"
    end = "done"
    labels.kind = "{arg0}"
    [[event]]
    name = "row"
    probe = "row"
    hot = true
  )toml",
                                                      "db.toml")};
  return all;
}

ProbeSite site(const char* name, std::uint64_t offset, const char* arguments = "8@$1",
               std::uint64_t semaphore = 0) {
  return {"db", name, parse_arguments(arguments, Machine::x86_64), offset, semaphore};
}

ProbeFile file_of(std::vector<ProbeSite> sites) {
  ProbeFile file;
  file.machine = this_machine;
  file.sites = std::move(sites);
  return file;
}

Plan plan_of(std::vector<ProbeSite> sites, const Selection& selection = {}) {
  return make_plan(file_of(std::move(sites)), "file", adapters(), selection);
}

std::vector<std::uint64_t> offsets_of(const Plan& plan) {
  std::vector<std::uint64_t> offsets;
  for (const PlannedSite& planned : plan.sites) offsets.push_back(planned.offset);
  return offsets;
}

TEST(Plan, AHotEventWaitsToBeAskedForAndEndsComeFirst) {
  const std::vector sites{site("start", 1), site("done", 2), site("row", 3)};
  EXPECT_THAT(offsets_of(plan_of(sites)), ElementsAre(2, 1));
  EXPECT_THAT(offsets_of(plan_of(sites, {{"db.row"}})), ElementsAre(3));
  EXPECT_THAT(offsets_of(plan_of(sites, {{"db.*"}})), ElementsAre(2, 1, 3));
}

TEST(Plan, OnlyASiteWhoseNeededArgumentIsUnreadableIsSkipped) {
  const Plan plan = plan_of({site("start", 1, "8@%xmm0"), site("start", 2, "8@%rax 8@%xmm0"),
                             site("done", 3, "8@%xmm0")});
  EXPECT_THAT(offsets_of(plan), ElementsAre(3, 2));
  EXPECT_THAT(plan.notices,
              ElementsAre(testing::Field(&Notice::text, HasSubstr("arg0 is at '8@%xmm0'"))));
}

TEST(Plan, ASpanWithoutItsEndIsNotCounted) {
  const Plan plan = plan_of({site("start", 1)});
  EXPECT_THAT(plan.sites, IsEmpty());
  EXPECT_THAT(plan.notices, ElementsAre(testing::Field(&Notice::code, Code::missing_probe)));
}

TEST(Plan, AProbeIsMissingOnlyIfNoFileOfTheProcessHasIt) {
  const Selection all{{"*"}};
  MissingProbes of_process = plan_of({site("row", 3)}, all).missing_probes;
  EXPECT_THAT(of_process.notices(7),
              ElementsAre(Notice{7, Code::missing_probe,
                                 "db.query is not counted: file has no probe db:start"}));
  of_process.add(plan_of({site("start", 1), site("done", 2)}, all).missing_probes);
  EXPECT_THAT(of_process.notices(7), IsEmpty());
}

TEST(Plan, ThePausesShareTheirSitesAndTheirBeginComesLast) {
  const std::vector<Adapter> pausing{parse_adapter(R"toml(
    runtime = "db"
    [pauses]
    begin = "stop"
    end = "go"
    operation = "work"
    operation_name = "{str(arg0)}"
    gc_prefixes = ["GC"]
  )toml",
                                                   "db.toml")};
  const auto plan_with = [&pausing](const char* name_argument) {
    std::vector sites{site("stop", 1), site("work", 2, name_argument), site("go", 3)};
    return make_plan(file_of(std::move(sites)), "file", pausing, {});
  };
  EXPECT_THAT(offsets_of(plan_with("8@%rax")), ElementsAre(2, 3, 1));
  // A pause whose operation cannot be read must not pass for a vm_pause.
  const Plan blind = plan_with("8@%xmm0");
  EXPECT_THAT(blind.events, IsEmpty());
  EXPECT_THAT(blind.notices,
              ElementsAre(testing::Field(&Notice::text, HasSubstr("gc_pause misses")),
                          testing::Field(&Notice::text, HasSubstr("vm_pause misses"))));
}

TEST(Plan, ASecondSemaphoreOnOneAddressIsSkipped) {
  const Plan plan =
      plan_of({site("start", 1, "8@$1", 100), site("done", 2), site("row", 1, "", 102)}, {{"*"}});
  EXPECT_THAT(offsets_of(plan), ElementsAre(2, 1));
  EXPECT_THAT(plan.notices, ElementsAre(testing::Field(&Notice::text, HasSubstr("folded"))));
}

TEST(HookRule, StringsAreLabelsAndAmountsAreSumsUnlessFlagged) {
  const EventRule rule = rule_for({"shop",
                                   "sale",
                                   0,
                                   {{"id", HOOKLINE_TYPE_U64, 0},
                                    {"country", HOOKLINE_TYPE_STRING, 0},
                                    {"note", HOOKLINE_TYPE_C_STRING, HOOKLINE_FIELD_NO_LABEL},
                                    {"size", HOOKLINE_TYPE_I8, HOOKLINE_FIELD_LABEL},
                                    {"cents", HOOKLINE_TYPE_AMOUNT, 0}}});
  EXPECT_EQ(rule.name, "shop.sale");
  EXPECT_THAT(rule.labels, ElementsAre(testing::Field(&LabelRule::name, "country"),
                                       testing::Field(&LabelRule::name, "size")));
  EXPECT_THAT(rule.sums, ElementsAre(SumRule{"cents", 5, false}));
}

// A note may list the token or not, whatever the schema says, where a module has objects from
// several versions of the headers.
TEST(HookRule, TheTokenFollowsTheFieldsWhateverTheNotesList) {
  for (const char* end_arguments : {"", "8@%rdi"}) {
    ProbeFile file = file_of({site("job_begin", 1, "8@%rdi"), site("job_end", 2, end_arguments)});
    file.hooks = {
        {"db", "job", HOOKLINE_HOOK_SPAN | HOOKLINE_HOOK_ASYNC, {{"id", HOOKLINE_TYPE_U64}}}};
    const Plan plan = make_plan(file, "file", {}, {});
    ASSERT_THAT(offsets_of(plan), ElementsAre(2, 1));
    EXPECT_EQ(plan.sites[0].arguments.at(0).base, parameter_location(0, this_machine).base);
    EXPECT_EQ(plan.sites[1].arguments.at(0).base, parameter_location(1, this_machine).base);
  }
}

TEST(Plan, SwitchesGoIntoTheLaneOnlyWithTheCallsEvenFromAnotherFile) {
  ProbeFile file =
      file_of({{"vm", "switch_stack", parse_arguments("8@%rdi", Machine::x86_64), 64}});
  file.hooks = {{"vm", "switch_stack", HOOKLINE_HOOK_HOT, {{"id", HOOKLINE_TYPE_U64}}}};
  file.twinned = {64};
  const auto offsets_for = [&file](const Selection& selection) {
    Plan plan = make_plan(file, "file", {}, selection);
    take_lane(plan, file, {});
    return offsets_of(plan);
  };
  EXPECT_THAT(offsets_for({}), IsEmpty());
  EXPECT_THAT(offsets_for({.patterns = {"method"}}), ElementsAre(64 + HOOKLINE_TWIN_DISTANCE));
  EXPECT_THAT(offsets_for({.patterns = {"method"}, .streams = true}), ElementsAre(64));
}

TEST(Selection, OnlyANameOrAFlagSetsASwitch) {
  EXPECT_FALSE(Selection{}.names("class_load"));
  EXPECT_FALSE(Selection{{"*"}}.names("method"));
  EXPECT_TRUE(Selection{{"method"}}.names("method"));
  EXPECT_TRUE((Selection{{}, false, true}.names("class_load")));
}

TEST(Selection, AnUnknownNameIsRefusedUnlessALibraryCouldBringIt) {
  const auto check = [](const char* name) {
    return error_of([name] { check_event_names({{name}}, adapters(), {"shop.sale"}); });
  };
  EXPECT_THAT(check("gcc"), HasSubstr("unknown event 'gcc'"));
  EXPECT_THAT(check("db.qurey"), HasSubstr("its provider has db.query, db.row"));
  EXPECT_THAT(check("shop.sael"), HasSubstr("its provider has shop.sale"));
  for (const char* name : {"gc", "shop.sale", "shop.x*", "plugin.event"})
    EXPECT_EQ(check(name), "nothing was thrown");
}

}  // namespace
}  // namespace hookline
