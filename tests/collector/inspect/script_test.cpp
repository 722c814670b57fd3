#include "adapters/adapter_file.h"
#include "inspect/script/program.h"
#include "inspect/script/syntax.h"
#include "support.h"

namespace hookline::bpftrace {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::vector<Adapter>& adapters() {
  static const std::vector<Adapter> all{parse_adapter(R"toml(
    runtime = "db"
    [switches.verbose]
    variable = "DB_PROBES"
    value = "1"
    [[event]]
    name = "query"
    begin = "start"
    end = "done"
    labels.kind = "{arg0}"
    [[event]]
    name = "row"
    probe = "row"
    when = "arg0 > 0"
    hot = true
    switch = "verbose"
  )toml",
                                                      "db.toml")};
  return all;
}

ProbeSite site(const char* name, const char* arguments = "8@$1", const char* provider = "db") {
  return {provider, name, parse_arguments(arguments, Machine::x86_64)};
}

Subject file_with(std::vector<ProbeSite> sites, const char* path = "/bin/db") {
  ProbeFile probes;
  probes.machine = this_machine;
  probes.needs_loader = true;
  probes.sites = std::move(sites);
  return {{{path, std::move(probes)}}};
}

std::string text_of(const Subject& subject, std::vector<std::string> patterns = {}) {
  return write_program(subject, adapters(), {std::move(patterns)}).text;
}

TEST(ScriptSyntax, NamesAreIdentifiersAndEachIsGivenOnce) {
  Names names;
  EXPECT_EQ(names.claim("a.b"), "a_b");
  EXPECT_EQ(names.claim("a;b"), "a_b_2");
  EXPECT_EQ(names.claim("1\n}"), "_1__");
}

TEST(ScriptSyntax, TextCannotLeaveALiteralOrAComment) {
  EXPECT_EQ(string_literal("é\"\\"), R"("é\"\\")");
  EXPECT_EQ(string_literal("a\n\x1b\xff"), R"("a\x0a\x1b\xff")");
  EXPECT_EQ(comment("a\nBEGIN {}\r"), "// a\\x0aBEGIN {}\\x0d\n");
  const std::string word(120, 'x');
  EXPECT_EQ(comment("a " + word + " b"), "// a\n// " + word + "\n// b\n");
}

TEST(ScriptSyntax, AStringThatIsNeededLaterIsNeverALoneKey) {
  EXPECT_THAT(keep_alive({"@a[$s] = 1;", "@b[$s, 1] = 1;", "@c[$s] = 1;", "@d[$s_2] = 1;"}, "s"),
              ElementsAre(HasSubstr("@a[1 ? $s : $s] = 1;"), "@b[$s, 1] = 1;", "@c[$s] = 1;",
                          "@d[$s_2] = 1;"));
}

TEST(ScriptSyntax, AnArgumentThatBpftraceCannotNumberIsReadFromItsPlace) {
  if (this_machine != Machine::x86_64) GTEST_SKIP() << "the registers are those of x86-64";
  const ProbeSite plain = site("p", "8@%rax 8@$0 8@$0 8@$0 8@$0 8@$0 -4@-8(%rbp,%rdx,4)");
  const ProbeSite spoiled = site("p", "8@%rbx 8f@%rcx");
  EXPECT_EQ(read_argument({&plain}, 0), "arg0");
  EXPECT_EQ(read_argument({&plain}, 6), R"(*uptr((int32 *)(reg("bp") + reg("dx") * 4 - 8)))");
  EXPECT_EQ(read_argument({&spoiled}, 0), R"(reg("bx"))");
  EXPECT_THAT(error_of([&] { read_argument({&plain, &spoiled}, 0); }), HasSubstr("differs"));
}

TEST(Script, AnUnreadableLabelIsLeftOutAndAnUnreadableConditionTakesItsEvent) {
  const Subject subject = file_with({site("start", "8@%xmm0"), site("done"), site("row", "")});
  const Program program = write_program(subject, adapters(), {{"db.*"}});
  EXPECT_THAT(program.text, AllOf(HasSubstr("// The label kind is left out: arg0 is at '8@%xmm0'"),
                                  HasSubstr("@db_query = count();"), Not(HasSubstr("@db_row"))));
  EXPECT_THAT(program.omissions, ElementsAre("db.row is left out: db:row has no arg0"));
}

TEST(Script, ASpanWithoutItsEndIsAnError) {
  EXPECT_THAT(error_of([] { text_of(file_with({site("start")})); }),
              HasSubstr("db.query is left out: /bin/db has no probe db:done"));
}

TEST(Script, AProbeThatAnAdapterPassedOverWaitsToBeAskedFor) {
  const Subject subject = file_with({site("start"), site("done"), site("extra")});
  EXPECT_THAT(text_of(subject), Not(HasSubstr("@db_extra")));
  EXPECT_THAT(text_of(subject, {"db.*"}), Not(HasSubstr("@db_extra")));
  EXPECT_THAT(text_of(subject, {"db.ex*"}), HasSubstr("@db_extra = count();"));
  EXPECT_THAT(text_of(file_with({site("extra")})), HasSubstr("@db_extra = count();"));
}

TEST(Script, AProbeWhoseNameWouldBeCodeOrAWildcardIsLeftOut) {
  const Subject subject =
      file_with({site("fine"), site("a\"{ exit(); }\nBEGIN"), site("any", "", "*")});
  const Program program = write_program(subject, adapters(), {});
  EXPECT_EQ(program.omissions.size(), 2U);
  EXPECT_THAT(program.text.substr(program.text.find("\nusdt")),
              "\nusdt:/bin/db:db:fine\n{\n  @db_fine = count();\n}\n");
  EXPECT_THAT(program.text, Not(HasSubstr("\nBEGIN")));
}

TEST(Script, SitesWithDifferentSemaphoresGetAWarning) {
  Subject subject = file_with({site("p"), site("p")});
  EXPECT_THAT(text_of(subject), Not(HasSubstr("may be short")));
  subject.files[0].probes.sites[1].semaphore_offset = 8;
  EXPECT_THAT(text_of(subject), HasSubstr("may be short"));
}

TEST(Script, APathIsQuotedOrLeftToTheProcess) {
  EXPECT_THAT(text_of(file_with({site("p")}, "/a b")), HasSubstr("usdt:\"/a b\":db:p\n"));
  EXPECT_THAT(text_of(file_with({site("p")}, "/a*")),
              AllOf(HasSubstr("usdt::db:p\n"), Not(HasSubstr(" -c "))));
}

TEST(Script, TheHeaderNamesASwitchUnlessTheProcessHasIt) {
  Subject subject = file_with({site("row")});
  EXPECT_THAT(text_of(subject, {"db.row"}), HasSubstr("DB_PROBES=1"));
  subject.pid = 7;
  subject.start_up.environment = {"DB_PROBES=1"};
  EXPECT_THAT(text_of(subject, {"db.row"}),
              AllOf(HasSubstr("-p 7 hookline.bt"), Not(HasSubstr("DB_PROBES"))));
}

TEST(Script, TheHeaderLimitsTheProbesToItsOwn) {
  EXPECT_THAT(text_of(file_with({site("p")})), HasSubstr("sudo BPFTRACE_MAX_PROBES=1 bpftrace"));
  EXPECT_THAT(text_of(file_with(std::vector(600, site("p")))),
              HasSubstr("BPFTRACE_MAX_PROBES=600 BPFTRACE_MAX_BPF_PROGS=600"));
}

}  // namespace
}  // namespace hookline::bpftrace
