// The turns of the event loop that kept it busy for long.
//
// In each turn, just before the loop waits, libuv calls a function of Node.js. The time between two
// such calls is one wait and one turn. libuv adds up the time that it waits, so the rest is the
// turn. That is how eventLoopUtilization counts too, and it takes one probe, which is in Node.js
// itself even where libuv is a library that other programs share.
#include "runtimes/node/functions.h"

namespace hookline::node {
namespace {

constexpr std::uint64_t shortest_stall_ns = 10'000'000;
constexpr std::uint64_t loop_in_handle = 8;
constexpr std::uint64_t metrics_in_loop = 40;

// libuv 1.45 put counts before the two times. The first word tells which layout it is: the number
// of turns, or else the start of a wait, which is 0 between waits. In the first turn both give 0.
Term idle_time(Recipe& recipe, const Term& metrics) {
  constexpr std::uint64_t first_word = 8;
  constexpr std::uint64_t before_1_45 = 16;
  constexpr std::uint64_t from_1_45 = 144;
  Term idle = recipe.read(metrics + before_1_45);
  recipe.when(recipe.read(metrics + first_word) != 0,
              [&] { recipe.assign(idle, recipe.read(metrics + from_1_45)); });
  return idle;
}

// The note has the time, the idle time and the loop's metrics at the end of the last turn. The
// collector tells turns apart by its first word (loop_watch.h).
void end_turn(Recipe& recipe, const Recipe::Note& last, const Term& metrics) {
  const Term now = recipe.now();
  const Term idle = idle_time(recipe, metrics);
  recipe.keep_note(turn_note, {now, idle, metrics});
  recipe.skip_if(last.was_there == 0);
  const Term elapsed = recipe.subtract(now, last.words[0]);
  const Term waited = recipe.subtract(idle, last.words[1]);
  recipe.skip_if(elapsed < waited + shortest_stall_ns);
  recipe.finish({recipe.subtract(elapsed, waited)});
}

const Function& find_callback(CodeFile& code) {
  const std::optional<Address> own = code.symbols().find_export("uv_prepare_start");
  for (const Call& call :
       code.named_function("_ZN4node11Environment25StartProfilerIdleNotifierEv").calls()) {
    const std::optional<Address> callback = call.before.argument(1).number();
    if (callback && (own ? call.callee.number() == own
                         : calls_import(code.image(), call.callee, "uv_prepare_start")))
      return code.function_at(*callback);
  }
  throw NotFound{"the function that its event loop calls before each wait was not found"};
}

}  // namespace

void find_stalls(Finder& finder, int major) {
  require_known(major);
  CodeFile& code = finder.code();
  const Spot spot = Spot::at_entry(find_callback(code));
  finder.add("stall", "the event loop's last step before it waits", spot, [&](Recipe& recipe) {
    end_turn(recipe, recipe.take_note(turn_note),
             recipe.get(spot.argument(0).plus(loop_in_handle).read().plus(metrics_in_loop).read()));
  });

  // No wait comes before the first turn, nor after the last.
  constexpr std::string_view inner = "_ZN4node21SpinEventLoopInternalE*";
  const Function& loop =
      code.named_function(code.symbols().find(inner) ? inner : "_ZN4node13SpinEventLoopE*");
  finder.add("stall", "the start of SpinEventLoop", Spot::at_entry(loop), [](Recipe& recipe) {
    recipe.keep_note(turn_note, {recipe.now(), 0, 0});
    recipe.skip();
  });
  for (const auto& [title, symbol] :
       {std::pair{"EmitProcessBeforeExit", "_ZN4node21EmitProcessBeforeExitE*"},
        std::pair{"Environment::Exit", "_ZN4node11Environment4ExitE*"}}) {
    finder.add("stall", fmt::format("the start of {}", title),
               Spot::at_entry(code.named_function(symbol)), [](Recipe& recipe) {
                 const Recipe::Note last = recipe.read_note(turn_note);
                 recipe.skip_if(last.words[2] == 0);
                 end_turn(recipe, last, last.words[2]);
               });
  }
}

}  // namespace hookline::node
