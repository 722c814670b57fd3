// Every pause lies between stopTheWorldWithSema and startTheWorldWithSema.
//
// The second of these wakes the program's threads, which may then take its core for a long time. A
// probe at its start or its end would get the pause quite wrong. So the probes read the two times
// by which the runtime itself measures the pause.
#include "runtimes/go/functions.h"

namespace hookline::go {
namespace {

constexpr std::string_view stopper = "stopTheWorldWithSema";
constexpr std::string_view starter = "startTheWorldWithSema";
constexpr std::uint64_t string_bytes = 16;  // an address and a length

// stopTheWorld looks its reason up in this array of strings.
Address find_reasons(const Program& program) {
  constexpr std::string_view second_reason = "GC mark termination";
  const Image& image = program.finder().image();
  const Function& function = program.function("stopTheWorld");
  for (const Instruction& instruction : function.instructions()) {
    if (instruction.effects().empty()) continue;
    const Operand& source = instruction.effects().front().left;
    const auto table = function.state_before(instruction.address).evaluate(source).number();
    if (table &&
        image.bytes(image.pointer(*table + string_bytes), second_reason.size()) == second_reason)
      return *table;
  }
  throw NotFound{"the names of its reasons to pause were not found"};
}

void keep_reason(Recipe& recipe, const Term& text, const Term& length) {
  recipe.keep_note(reason_note, {text, length});
  recipe.finish();
}

// The name of a function of the runtime is a text that the process has in its memory.
void keep_name_as_reason(Recipe& recipe, const TableEntry& function) {
  const size_t skipped = function.name.find('.') + 1;
  keep_reason(recipe, recipe.in_file(function.name_address + skipped),
              function.name.size() - skipped);
}

// Only the collector stops the world without going through stopTheWorld.
void write_reason(Recipe& recipe, const Program& program, const Spot& spot) {
  const Machine machine = program.machine();
  const TableEntry* const for_others = program.find("stopTheWorld");
  if (for_others != nullptr && program.version().is_at_least(21)) {
    const Term reason = recipe.mask(recipe.get(spot.translate(argument(machine, 0))), UINT8_MAX);
    const Term text =
        recipe.add(recipe.multiply(reason, string_bytes), recipe.in_file(find_reasons(program)));
    return keep_reason(recipe, recipe.read(text), recipe.read(text + sizeof(Address)));
  }
  if (for_others != nullptr) {
    constexpr RegisterNumber link_register = 30;
    const Term caller =
        recipe.get(spot.translate(machine == Machine::x86_64 ? stack_pointer(machine).read()
                                                             : Value::at_start(link_register)));
    const Extent& closure = program.entry("stopTheWorld.func1").code;
    recipe.when(
        recipe.subtract(caller, recipe.in_file(closure.start)) < closure.end - closure.start,
        [&] { keep_name_as_reason(recipe, *for_others); });
  }
  keep_name_as_reason(recipe, program.entry("gcStart"));
}

// The reason is at hand only at the stopper's start, and the world has stopped only at its end.
void add_stop(const Program& program) {
  const Function& function = program.function(stopper);
  const Spot start = past_stack_check(function);
  program.finder().add("stop", fmt::format("the start of runtime.{}", stopper), start,
                       [&](Recipe& recipe) { write_reason(recipe, program, start); });
  for (const Address exit : returns_of(function)) {
    program.finder().add("reason", fmt::format("the end of runtime.{}", stopper),
                         Spot::at(function, exit), [](Recipe& recipe) {
                           const Recipe::Note reason = recipe.take_note(reason_note);
                           recipe.finish({reason.words[0], reason.words[1]});
                         });
  }
}

void note_third_argument(Recipe& recipe, const Program::Arguments& argument) {
  recipe.keep_note(pause_note, {argument(2), 0});
  recipe.skip();
}

// The note has the pause's start, and its end if that is earlier than `now`. With no note, the
// duration is 0, and the probes' own clock is used.
void add_end(const Program& program, const Spot& spot, const Value& now) {
  program.finder().add(
      "start", fmt::format("the end of runtime.{}", starter), spot, [&](Recipe& recipe) {
        const Recipe::Note note = recipe.take_note(pause_note);
        const auto& words = note.words;
        recipe.when(note.was_there == 0, [&] { recipe.finish({0}); });
        recipe.when(words[1] == 0,
                    [&] { recipe.assign(words[1], recipe.get(spot.translate(now))); });
        recipe.finish({recipe.subtract(words[1], words[0])});
      });
}

// The starter is given the time of the stop, and returns that of the start.
void add_start(const Program& program) {
  program.add_start("start", starter, note_third_argument);
  const Function& function = program.function(starter);
  for (const Address exit : function.exits())
    add_end(program, Spot::at(function, exit), argument(program.machine(), 0));
}

// The collector tells its limiter of both times. Any other pause is timed by the probes, at the
// place where the starter reads its own clock.
void add_start_before_1_22(const Program& program) {
  program.add_start("start", "(*gcCPULimiterState).startGCTransition", note_third_argument);
  program.add_start("start", "(*gcCPULimiterState).finishGCTransition",
                    [](Recipe& recipe, const Program::Arguments& argument) {
                      const auto [was_there, words] = recipe.take_note(pause_note);
                      recipe.skip_if(was_there == 0);
                      recipe.keep_note(pause_note, {words[0], argument(1)});
                      recipe.skip();
                    });
  const Function& function = program.function(starter);
  const Address after = instruction_after(function, program.only_call(function, "nanotime1"));
  // That function is in assembly, and so leaves its result on the stack.
  const std::uint64_t result = program.machine() == Machine::x86_64 ? 0 : sizeof(Address);
  add_end(program, at_or_after(function, after),
          stack_pointer(program.machine()).plus(result).read());
}

}  // namespace

void find_pauses(const Program& program) {
  program.version().require_known();
  add_stop(program);
  program.version().is_at_least(22) ? add_start(program) : add_start_before_1_22(program);
}

}  // namespace hookline::go
