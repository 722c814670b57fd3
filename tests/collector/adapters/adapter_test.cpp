#include "adapters/adapter_file.h"
#include "adapters/command_name.h"
#include "adapters/label_text.h"
#include "session/built_in.h"
#include "sources/uprobe/bridges.h"
#include "support.h"

namespace hookline {
namespace {

using testing::HasSubstr;

constexpr std::string_view start = "runtime = \"db\"\n[[event]]\nname = \"query\"\n";

std::string error_in(std::string_view rest) {
  return error_of([rest] { parse_adapter(std::string{start}.append(rest), "db.toml"); });
}

TEST(Adapter, AMistakeNamesItsFileLineAndKey) {
  const std::pair<const char*, const char*> cases[] = {
      {"prboe = \"a\"", "db.toml:4: key 'prboe': unknown key"},
      {"", "db.toml:2: key 'begin': is missing"},
      {"begin = \"a\"", "db.toml:2: key 'end': is missing"},
      {"probe = 3", "db.toml:4: key 'probe': must be a string"},
      {"probe = []", "db.toml:4: key 'probe': must name a probe"},
      {"probe = [\"a\", \"db:a\"]", "db.toml:4: key 'probe': names a probe twice"},
      {"probe = \"a\"\nend = \"b\"", "db.toml:5: key 'end': belongs to a span"},
      {"probe = \"a\"\nhot = \"yes\"", "db.toml:5: key 'hot': must be true or false"},
      {"probe = \"a\"\nwhen = \"arg0 >= 1\"",
       "db.toml:5: key 'when': 'arg0 >= 1' is not a condition"},
      {"probe = \"a\"\nswitch = \"on\"", "db.toml:5: key 'switch': there is no [switches.on]"},
      {"probe = \"a\"\nlabels.x = \"{arg12}\"", "db.toml:5: key 'x': 'arg12' is not an argument"},
      {"probe = \"a\"\nlabels.x = \"{string(arg0)}\"",
       "db.toml:5: key 'x': '{string(arg0)}' is not one of"},
      {"probe = \"a\"\nlabels.x = \"{arg0\"", "db.toml:5: key 'x': a brace has no partner"},
      {"probe = \"a\"\nlabels.x = \"str(arg0)\"", "db.toml:5: key 'x': 'str(arg0)' is plain text"},
      {"probe = \"a\"\nlabels.x = { txet = \"a\" }", "db.toml:5: key 'txet': unknown key"},
      {"begin = \"a\"\nend = \"b\"\npairing = \"nested\"",
       "db.toml:6: key 'pairing': 'nested' is not one of"},
      {"probe = 'a'\nduration = 'ns'", "db.toml:5: key 'duration': 'ns' is not an argument"},
      {"begin = 'a'\nend = 'b'\nduration = 'arg0'", "key 'duration': belongs to a single 'probe'"},
      {"probe = 'a'\ncoroutine.number = 'arg0'", "key 'coroutine': belongs to a span"},
      {"begin = 'a'\nend = 'b'\ncoroutine.number = 'arg0'", "key 'coroutine': belongs to a method"},
      {"probe = a", "db.toml:4: not valid TOML"}};
  for (const auto& [text, expected] : cases) EXPECT_THAT(error_in(text), HasSubstr(expected));
}

TEST(Adapter, AMistakeInItsSwitchOfCoroutinesIsNamed) {
  const auto error_with = [](const std::string& keys) {
    return error_in(
        "probe = 'a'\n[[event]]\nname = 'method'\nbegin = 'b'\nend = 'e'\n"
        "coroutine = { number = 'arg0', " +
        keys + " }");
  };
  EXPECT_EQ(error_with("switch_probe = 's'"), "nothing was thrown");
  EXPECT_THAT(error_with("switch_probe = []"), HasSubstr("must name a probe"));
  EXPECT_THAT(error_with("switch_probe = 's', depth = 'arg1'"),
              HasSubstr("key 'depth': cannot stand beside switch_probe"));
  EXPECT_EQ(error_with("switch_probe = 's', from = 'arg1', start_probe = 'n'"),
            "nothing was thrown");
  EXPECT_THAT(error_with("from = 'arg1'"), HasSubstr("key 'from': needs switch_probe"));
}

TEST(Adapter, AMistakeInItsPausesIsNamed) {
  const std::string probes = "probe = 'a'\n[pauses]\nbegin = 'b'\nend = 'e'\n";
  const std::string named = probes + "operation = 'o'\noperation_name = '{str(arg0)}'\n";
  const std::string whole = named + "gc_prefixes = 'GC'\n";
  const std::pair<std::string, const char*> cases[] = {
      {whole, "nothing was thrown"},
      {probes, "key 'operation': is missing"},
      {probes + "operation = 'b'", "db.toml:8: key 'operation': names db:b, which another key"},
      {probes + "operation = 'o'\noperation_name = '{arg0}'", "'{arg0}' is not one of {str(argN)}"},
      {named, "key 'gc_prefixes': must list 1 to 32"},
      {named + "gc_prefixes = ['']", "strings that are not empty"},
      {named + "gc_prefixes = ['SeventeenByteName']", "is longer than 16 bytes"},
      {named + "gc_prefixes = ['G1*']", "db.toml:10: key 'gc_prefixes': 'G1*' must be the plain"},
      {whole + "exti = 'x'", "key 'exti': unknown key"},
      {whole + "[[event]]\nname = 'gc_pause'\nprobe = 'g'",
       "gives gc_pause, so drop the [[event]]"}};
  for (const auto& [text, expected] : cases) EXPECT_THAT(error_in(text), HasSubstr(expected));
}

TEST(Adapter, OnlyItsEncodingMakesALabelModifiedUtf8) {
  const auto label_under = [](const std::string& encoding, const std::string& bytes) {
    const std::string text =
        encoding + std::string{start} + "probe = 'a'\nlabels.x = '{str(arg0)}'";
    return polish(bytes, parse_adapter(text, "db.toml").events.at(0).labels.at(0));
  };
  const std::string java = "encoding = 'modified-utf-8'\n";
  const std::string high = "\xed\xa0\xb5";
  const std::string low = "\xed\xb0\x80";
  EXPECT_EQ(label_under(java, "é日" + high + low + "🙂"), "é日𝐀🙂");
  EXPECT_EQ(label_under(java, "\xed\xaf\xbf\xed\xbf\xbf"), "\U0010ffff");
  EXPECT_EQ(label_under(java, "a\xc0\x80z"), std::string("a\0z", 3));
  EXPECT_EQ(label_under(java, low + high + high + low), "\\udc00\\ud835𝐀");
  EXPECT_EQ(label_under(java, "\xed\x9f\xbf\xed\xa0"), "\ud7ff��");
  EXPECT_EQ(label_under("", high + low), "������");
  EXPECT_THAT(error_of([&] { label_under("encoding = 'ebcdic'\n", ""); }),
              HasSubstr("db.toml:1: key 'encoding': 'ebcdic' is not one of"));
}

TEST(Adapter, ALabelCanHaveItsOwnEncoding) {
  using std::string_literals::operator""s;
  const auto label_in = [](const std::string& encoding, const std::string& bytes) {
    const std::string text =
        fmt::format("{}probe = 'a'\nlabels.x = {{ text = '{{str(arg0, arg1)}}', encoding = '{}' }}",
                    start, encoding);
    return polish(bytes, parse_adapter(text, "db.toml").events.at(0).labels.at(0));
  };
  EXPECT_EQ(label_in("latin-1", "cr\xe8me"), "crème");
  EXPECT_EQ(label_in("utf-16", "a\0\x21\x6a\x3d\xd8\x42\xde"s), "a模🙂");
  EXPECT_EQ(label_in("utf-16", "a\0…"s), "a…");
}

TEST(Adapter, DeepNestingIsRefusedQuickly) {
  std::string dotted;
  for (int level = 0; level < 100'000; ++level) dotted += "a.";
  EXPECT_THAT(error_in(dotted + "a = 1"), HasSubstr("db.toml:4: a line may hold at most"));
  EXPECT_THAT(error_in("a = " + std::string(100'000, '[')), HasSubstr("db.toml:4: not valid TOML"));
}

TEST(Adapter, ALaterVersionIsRefusedBeforeItsKeys) {
  EXPECT_THAT(error_of([] { parse_adapter("novel = 1\nversion = 2", "a"); }),
              HasSubstr("reads version 1, not 2"));
}

TEST(Adapter, AByteOrderMarkAndCrlfChangeNothing) {
  const Adapter plain = parse_adapter(std::string{start} + "probe = \"a\"\n", "a");
  const Adapter saved = parse_adapter(
      "\xef\xbb\xbfruntime = \"db\"\r\n[[event]]\r\nname = \"query\"\r\nprobe = \"a\"\r\n", "a");
  EXPECT_EQ(plain.events, saved.events);
  EXPECT_EQ(plain.events.at(0).name, "db.query");
  EXPECT_THAT(plain.events.at(0).probes, testing::ElementsAre("db:a"));
}

TEST(Adapter, ABridgeIsMarkedByOneProbe) {
  const std::string rest = std::string{start} + "probe = \"a\"\n";
  EXPECT_EQ(parse_adapter("bridge = \"here\"\n" + rest, "a").bridge, "db:here");
  EXPECT_THAT(error_of([&rest] { parse_adapter("bridge = []\n" + rest, "db.toml"); }),
              HasSubstr("db.toml:1: key 'bridge': must name one probe"));
}

TEST(Bridge, FillsOnlyTheGapsOfTheRuntimesOwnProbes) {
  const EventRule own_gc{.runtime = "db", .name = "gc"};
  const EventRule bridged_gc{.runtime = "db", .name = "gc", .bridged = true};
  const EventRule method{.runtime = "db", .name = "method", .bridged = true};

  std::map<EventId, const EventRule*> watched{{1, &bridged_gc}};
  EXPECT_FALSE(reconcile_bridge({.was_bridged_alone = true}, watched));
  EXPECT_EQ(watched.size(), 1);

  watched.insert({{2, &own_gc}, {3, &method}});
  auto again = watched;
  EXPECT_FALSE(reconcile_bridge({}, watched));
  EXPECT_THAT(watched, testing::ElementsAre(testing::Key(2), testing::Key(3)));
  EXPECT_TRUE(reconcile_bridge({.was_bridged_alone = true}, again));
}

TEST(CommandName, IsTheExecutableAndItsProgramAndNoSecret) {
  const std::vector<Adapter> adapters = load_adapters({});
  const std::pair<std::vector<std::string>, const char*> cases[] = {
      {{"java", "-cp", "secret", "-Dkey=secret", "-verbose:gc", "com.x.Main", "secret"},
       "java com.x.Main"},
      {{"java", "--add-opens=a/b=c", "-jar", "/srv/app.jar", "secret"}, "java app.jar"},
      {{"java", "@options", "secret"}, "java"},
      {{"java", "--novel", "key=secret", "Main"}, "java"},
      {{"python3", "-W", "secret", "-u", "/srv/app.py", "secret"}, "python3 app.py"},
      {{"python3", "-uc", "secret"}, "python3 -c"},
      {{"python3", "-mhttp.server", "secret"}, "python3 http.server"},
      {{"python3", "-", "secret"}, "python3"},
      {{"ruby", "-rjson", "-I", "secret", "-ne", "secret"}, "ruby -e"},
      {{"ruby", "-W:no-deprecated", "app.rb"}, "ruby app.rb"},
      {{"php", "-d", "secret", "-f", "index.php"}, "php index.php"},
      {{"php", "--", "secret"}, "php"},
      {{"node", "-r", "secret", "/srv/app.js", "secret"}, "node app.js"},
      {{"dotnet", "exec", "--depsfile", "secret", "Shop.dll", "secret"}, "dotnet Shop.dll"},
      {{"server", "secret"}, "server"}};
  for (const auto& [words, expected] : cases)
    EXPECT_EQ(command_name("/usr/bin/" + words[0], words, adapters), expected);
}

}  // namespace
}  // namespace hookline
