// What a .NET process sends: its answer, and then its stream. It is read twice, since the result
// must not depend on the pieces in which the bytes come.
#include "fuzzing.h"
#include "outputs/json/json.h"
#include "runtimes/dotnet/events.h"

namespace hookline::fuzz {
namespace {

Snapshot read_in_pieces(std::string_view input, size_t piece_bytes) {
  TallySettings settings{
      .gauges = {std::string{heap_after_gc_bytes}}, .names_classes = true, .max_rows = 8};
  for (const EventRule& event : find_adapter(built_in_adapters(), "dotnet")->events) {
    if (is_standard_event(event.name) && event.unavailable.empty())
      settings.wanted.emplace(event.kind(), event.is_span());
  }
  EventTally tally{settings, [](const Occurrence& /*event*/) {}};
  const std::unique_ptr<Translator> translator = dotnet::make_translator(tally, true);
  NettraceReader reader{dotnet::subscribe(settings, "10.0.0").provider,
                        [&](const PipeEvent& event) { translator->take(event); }};
  unless_refused([&] {
    std::string bytes{input};
    if (!take_answer(bytes)) return false;
    for (size_t at = 0; at < bytes.size(); at += piece_bytes)
      reader.add(std::string_view{bytes}.substr(at, piece_bytes));
    return true;
  });
  reader.release_all();
  translator->end_stream(moment_at(1'000'000), reader.is_whole());
  tally.add_losses({.unwatched = reader.dropped()});
  Snapshot snapshot{.seconds = 1,
                    .backend = "none",
                    .processes = {{1, "dotnet", "dotnet", {}, 1}},
                    .notices = {}};
  tally.add_to(snapshot.processes.front());
  return snapshot;
}

}  // namespace

void event_pipe(std::string_view input) {
  const Snapshot snapshot = read_in_pieces(input, input.size());
  require(render_json(snapshot) == render_json(read_in_pieces(input, 1 + input.size() % 7)),
          "a stream reads the same in any pieces");
  check_table_and_json(snapshot);
}

}  // namespace hookline::fuzz
