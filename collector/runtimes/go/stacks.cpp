// Go keeps a frame pointer in every function that has a frame, so a recipe follows those. It gives
// addresses as the file was linked, and stack_names.h names them.
#include "binary/code/frame_rules.h"
#include "runtimes/go/functions.h"
#include "runtimes/go/stack_names.h"

namespace hookline::go {
namespace {

Predicate lies_in(Recipe& recipe, const Term& address, const Extent& code) {
  return recipe.subtract(address, code.start) < code.end - code.start;
}

// `next` is a return address in the process, and `record` the frame pointer of the function there.
// A goroutine's stack ends in goexit. Any code but Go's, such as C, cuts it short.
void follow_go_frames(Recipe& recipe, const Program& program, const Term& next,
                      const Term& record) {
  const Extent text = program.table().text();
  const TableEntry* sigpanic = program.find("sigpanic");
  const Term address = recipe.subtract(next, recipe.in_file(0));
  recipe.repeat_while(
      [&] { return lies_in(recipe, address, text); },
      [&] {
        recipe.give_address(address);
        recipe.when(lies_in(recipe, address, program.entry("goexit").code),
                    [&] { recipe.finish(); });
        if (sigpanic != nullptr && program.machine() == Machine::x86_64) {
          recipe.when(lies_in(recipe, address, sigpanic->code), [&] {
            const Term word = recipe.subtract(recipe.read(record + 16), recipe.in_file(0));
            recipe.when(lies_in(recipe, word, text),
                        [&] { recipe.give_address(word + top_of_stack_mark); });
          });
        }
        recipe.assign(address, recipe.subtract(recipe.read(record + 8), recipe.in_file(0)));
        recipe.assign(record, recipe.read(record));
      });
  recipe.fail();
}

// For a probe in a function whose frame is set up, or that leaves its caller out.
void follow_from_record(Recipe& recipe, const Program& program, const Value& frame_pointer) {
  const Term record = recipe.get(frame_pointer);
  follow_go_frames(recipe, program, recipe.read(record + 8), recipe.read(record));
}

Value own_frame_pointer(const Program& program) {
  return Value::at_start(frame_pointer_of(program.machine()));
}

// The probe stands before gopanic has made its frame.
void write_stack_of_panic(Recipe& recipe, const Program& program) {
  const Spot spot = past_stack_check(program.function("gopanic"));
  const Machine machine = program.machine();
  recipe.give_address(spot.address() + 1);
  follow_go_frames(
      recipe, program,
      recipe.get(spot.translate(machine == Machine::x86_64 ? stack_pointer(machine).read()
                                                           : Value::at_start(arm64_link_register))),
      recipe.variable(recipe.get(spot.translate(own_frame_pointer(program)))));
}

// A pause ends on the thread's own stack, which the goroutine has entered through systemstack.
// Before 1.21 that had no frame on x86-64, but it has saved the goroutine's registers.
void write_stack_of_pause(Recipe& recipe, const Program& program) {
  constexpr std::uint64_t thread_in_goroutine = 48;
  constexpr std::uint64_t goroutine_in_thread = 192;
  constexpr std::uint64_t saved_frame_pointer_in_goroutine = 104;
  if (program.version().is_at_least(21) || program.machine() != Machine::x86_64)
    return follow_from_record(recipe, program, own_frame_pointer(program));
  const Term thread =
      recipe.get(current_goroutine(program.machine()).plus(thread_in_goroutine).read());
  const Term goroutine = recipe.read(thread + goroutine_in_thread);
  follow_go_frames(recipe, program,
                   recipe.read(recipe.read(goroutine + saved_stack_pointer_in_goroutine)),
                   recipe.read(goroutine + saved_frame_pointer_in_goroutine));
}

// The probe stands before startCycle has made its frame, so the first record is that of gcStart.
void write_stack_of_cause(Recipe& recipe, const Program& program) {
  constexpr std::uint64_t explicit_trigger = 2;
  recipe.skip_if(recipe.event_argument(0) != explicit_trigger);
  const Spot spot = past_stack_check(program.function(start_of_cycle));
  follow_from_record(recipe, program, spot.translate(own_frame_pointer(program)));
}

}  // namespace

void find_stacks(const Program& program) {
  Finder& finder = program.finder();
  finder.set_stack_namer_maker([](const Fd& file) -> StackNamer {
    return [names = std::make_shared<StackNames>(file)](const TakenStack& stack) {
      return names->name(stack);
    };
  });
  for (const auto& entry : {std::pair{"panic", &write_stack_of_panic},
                            {"start", &write_stack_of_pause},
                            {"cause", &write_stack_of_cause}}) {
    finder.add_stacks(entry.first, [&](Recipe& recipe, const ProbeSite&) {
      program.version().require_known();
      entry.second(recipe, program);
    });
  }
}

}  // namespace hookline::go
