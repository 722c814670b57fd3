#include "runtimes/cpython/stacks.h"

#include "binary/code/getters.h"

namespace hookline::cpython {
namespace {

// In the state of the lock.
constexpr std::uint64_t holder_in_lock = 8;
constexpr std::uint64_t locked_in_lock = 16;
// In a thread's state.
constexpr std::uint64_t next_thread = 8;

// Each minor version keeps these as they are, from its first release on.
hl_python_layout frame_layout(const Layout& layout) {
  const int minor = layout.minor();
  if (layout.is_free_threaded() && minor != 13 && minor != 14)
    throw NotFound{"hookline knows the frames of a free-threaded CPython only for 3.13 and 3.14"};
  constexpr auto by_version = std::to_array<hl_python_layout>({
      {9, 16, 24, 32, 48, 104, 0, 0, 40, 104, 112, 120, 0, 0, 0, 0},
      {10, 16, 24, 32, 48, 96, 0, 0, 40, 104, 112, 120, 0, 0, 0, 0},
      {11, 16, 48, 32, 8, 56, 69, 0, 72, 112, 128, 136, 184, 168, 0, 0},
      {12, 16, 8, 0, 24, 56, 70, 0, 68, 112, 128, 136, 192, 176, 92, 0},
      {13, 16, 8, 0, 24, 56, 70, 0, 68, 112, 128, 136, 200, 184, 92, 0},
      {14, 16, 8, 0, 24, 56, 74, 0, 68, 112, 128, 136, 208, 192, 92, 0},
      {15, 16, 8, 0, 24, 56, 74, 0, 68, 112, 128, 136, 208, 192, 92, 0},
  });
  constexpr auto free_threaded = std::to_array<hl_python_layout>({
      {13, 32, 8, 0, 24, 56, 70, 0, 84, 128, 144, 152, 216, 200, 108, 0},
      {14, 32, 8, 0, 24, 56, 78, 72, 84, 128, 144, 152, 232, 208, 108, 224},
  });
  return layout.is_free_threaded() ? free_threaded.at(static_cast<size_t>(minor - 13))
                                   : by_version.at(static_cast<size_t>(minor - oldest_minor));
}

// Writes the steps that lead from the interpreters to one thread's frames.
class Threads {
 public:
  Threads(Finder& finder, const Layout& layout, Recipe& recipe)
      : finder_{finder}, layout_{layout}, recipe_{recipe}, frames_{frame_layout(layout)} {}

  void give_frames(const Term& thread) {
    const int minor = frames_.minor;
    Term frame = recipe_.read(thread + (minor <= 10 ? 24 : minor <= 12 ? 56 : 72));
    if (minor == 11 || minor == 12) frame = recipe_.read(frame + (minor == 11 ? 8 : 0));
    recipe_.give_python_frames(frame, recipe_.get_export(finder_.code(), "PyCode_Type"), frames_);
  }

  // From 3.12 the running thread's state is in thread-local storage, which BPF cannot reach. But
  // such a thread holds the lock of one interpreter, if there are locks.
  Term running() {
    if (frames_.minor <= 11) {
      const Value pending = layout_.pending_exception();
      return recipe_.get(pending.plus(0 - pending.offset));
    }
    if (layout_.is_free_threaded()) return search(true);
    const Term own_id = recipe_.thread_id();
    return find_in_interpreters([&](const Term& interpreter, const Term& found) {
      const Term lock = recipe_.read(interpreter + (frames_.minor == 12 ? 384 : 16));
      recipe_.when(lock != 0, [&] {
        recipe_.when(recipe_.read(lock + locked_in_lock, 4) == 1, [&] {
          const Term holder = recipe_.read(lock + holder_in_lock);
          recipe_.when(id_of(holder) == own_id, [&] { recipe_.assign(found, holder); });
        });
      });
    });
  }

  // take_gil is given the thread's state. If the compiler has inlined it, the first argument may be
  // something else, so it must be seen to belong to an interpreter.
  Term waiting(const std::optional<Value>& first_argument) {
    if (!first_argument) return search(false);
    const Term thread = recipe_.get(*first_argument);
    const Term own_interpreter = recipe_.read(thread + Layout::interpreter);
    return find_in_interpreters([&](const Term& interpreter, const Term& found) {
      recipe_.when(interpreter == own_interpreter, [&] { recipe_.assign(found, thread); });
    });
  }

 private:
  [[nodiscard]] Value field_of(std::string_view getter) const {
    return returned_field(finder_.image(), finder_.symbols().exported(getter));
  }

  Term id_of(const Term& thread) {
    const int minor = frames_.minor;
    if (minor <= 10) throw NotFound{"the state of a waiting thread is not at hand in its take_gil"};
    return recipe_.read(thread + (minor == 12 ? 144 : minor == 15 ? 184 : 160));
  }

  // The body may set `found`. The recipe fails if it never does.
  Term find_in_interpreters(const std::function<void(const Term&, const Term& found)>& body) {
    Term found = recipe_.variable(0);
    const Term interpreter = recipe_.get(field_of("PyInterpreterState_Head").read());
    const std::uint64_t next = field_of("PyInterpreterState_Next").offset;
    recipe_.repeat_while([&] { return found == 0; },
                         [&] {
                           body(interpreter, found);
                           recipe_.assign(interpreter, recipe_.read(interpreter + next));
                         });
    return found;
  }

  // Looks at every thread. One that has a state in several interpreters runs only the active one.
  Term search(bool must_be_active) {
    constexpr std::uint64_t status_in_thread = 32;
    constexpr std::uint64_t is_active = 0x10;
    const Term own_id = recipe_.thread_id();
    const std::uint64_t first = field_of("PyInterpreterState_ThreadHead").offset;
    return find_in_interpreters([&](const Term& interpreter, const Term& found) {
      const Term thread = recipe_.read(interpreter + first);
      const auto take = [&] {
        recipe_.assign(found, thread);
        recipe_.assign(thread, 0);
      };
      const auto take_if_active = [&] {
        recipe_.when(recipe_.mask(recipe_.read(thread + status_in_thread, 1), is_active) != 0,
                     take);
      };
      recipe_.repeat_while([&] { return thread != 0; },
                           [&] {
                             const Term next = recipe_.read(thread + next_thread);
                             recipe_.when(id_of(thread) == own_id,
                                          [&] { must_be_active ? take_if_active() : take(); });
                             recipe_.when(thread != 0, [&] { recipe_.assign(thread, next); });
                           });
    });
  }

  Finder& finder_;
  const Layout& layout_;
  Recipe& recipe_;
  hl_python_layout frames_;
};

// As bridges/python/names.cpp names a call.
Frames name_python_stack(const TakenStack& stack) {
  Frames frames;
  for (const auto& [module, name, file, line] : stack.texts)
    frames.push_back(spell_frame((module.empty() ? file : module) + '.' + name, file, line));
  if (stack.is_cut) frames.emplace_back(cut_stack_frame);
  return frames;
}

}  // namespace

void find_stacks(Finder& finder, const Layout& layout) {
  finder.set_stack_namer(name_python_stack);
  const auto write = [&](Recipe& recipe, const ProbeSite&) {
    Threads threads{finder, layout, recipe};
    threads.give_frames(threads.running());
    recipe.finish();
  };
  for (const char* probe : {"exception", "pause_end", "python:gc__done"})
    finder.add_stacks(probe, write);
  finder.add_stacks("cause", [&](Recipe& recipe, const ProbeSite& site) {
    recipe.skip_if(recipe.event_argument(0) == 0);  // it is automatic
    write(recipe, site);
  });
}

void add_stacks_of_lock(Finder& finder, const Layout& layout,
                        const std::map<Address, std::optional<Value>>& ends) {
  finder.add_stacks("lock_wait_end", [&](Recipe& recipe, const ProbeSite& site) {
    Threads threads{finder, layout, recipe};
    threads.give_frames(threads.waiting(ends.at(site.address)));
    recipe.finish();
  });
  // If the lock is free, its last holder has stopped where it let go. Nobody else can take it
  // meanwhile, since this thread has the condition's mutex.
  finder.add_holders("lock_wait_end", [&](Recipe& recipe, const ProbeSite&) {
    const Recipe::Note wait = recipe.read_note(wait_note);
    recipe.skip_if(wait.was_there == 0);
    recipe.give_start_of_wait(wait.words[1]);
    const Term lock = wait.words[0] - locked_before_condition - locked_in_lock;
    Threads{finder, layout, recipe}.give_frames(recipe.read(lock + holder_in_lock));
    recipe.finish();
  });
}

}  // namespace hookline::cpython
