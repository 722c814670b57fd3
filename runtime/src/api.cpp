// The exported functions, and the election of one registry for the process.
//
// A program and its plugins may each hold a copy of this library, with their symbols hidden from
// one another. Each copy is marked by a note. The first call of any copy looks for one that has
// been chosen, and otherwise chooses the first that was loaded, and pins it in memory.
#include "api.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>

#include "../lane/for_registry.h"
#include "modules.h"
#include "no_throw.h"

#pragma weak dlopen

namespace hookline::impl {

struct Table {
#define HOOKLINE_MEMBER(name, Result, failure, parameters, arguments) \
  Result(*name) parameters noexcept;
  HOOKLINE_TABLE(HOOKLINE_MEMBER)
};

struct Copy {
  const Table* own;
  std::atomic<const Table*> chosen;
};

namespace {

#define HOOKLINE_GUARDED(name, Result, failure, parameters, arguments)     \
  [] parameters noexcept -> Result {                                       \
    return or_on_failure<Result>(failure, [&] { return name arguments; }); \
  },
constexpr Table own_table{HOOKLINE_TABLE(HOOKLINE_GUARDED)};

}  // namespace

extern "C" {
__attribute__((used, visibility("hidden"))) constinit Copy hookline_this_copy{&own_table, nullptr};
}

#define HOOKLINE_COPY_NOTE_TYPE 0x201
// A copy from 0.1.0 calls the rows for <hookline/instrument.h> only in a copy with this note.
#define HOOKLINE_CODE_NOTE_TYPE 0x202
asm(".pushsection .note.hookline.registry,\"a\",%note\n"
    ".balign 4\n"
    ".long 9, 4, " HOOKLINE_PP_TEXT(HOOKLINE_COPY_NOTE_TYPE) "\n"
    ".asciz \"" HOOKLINE_NOTE_OWNER "\"\n"
    ".balign 4\n"
    ".long hookline_this_copy - .\n"
    ".long 9, 0, " HOOKLINE_PP_TEXT(HOOKLINE_CODE_NOTE_TYPE) "\n"
    ".asciz \"" HOOKLINE_NOTE_OWNER "\"\n"
    ".balign 4\n"
    ".popsection");

namespace {

Copy& copy_in(const void* note) { return *follow<Copy>(*static_cast<const int32_t*>(note)); }

const Table* find_chosen() {
  const Table* chosen = hookline_this_copy.chosen.load(std::memory_order_acquire);
  if (chosen != nullptr) return chosen;
  for_each_object([&chosen](const LoadedObject& object) {
    const void* note = object.find_note(HOOKLINE_COPY_NOTE_TYPE);
    if (chosen == nullptr && note != nullptr) chosen = copy_in(note).chosen.load();
  });
  if (chosen != nullptr) hookline_this_copy.chosen.store(chosen);
  return chosen;
}

// The walk holds the loader's lock, so two elections cannot overlap.
__attribute__((noinline)) const Table* elect() {
  const Table* chosen = nullptr;
  const char* file_to_pin = "";
  for_each_object([&](const LoadedObject& object) {
    const void* note = object.find_note(HOOKLINE_COPY_NOTE_TYPE);
    if (chosen != nullptr || note == nullptr || (chosen = find_chosen()) != nullptr) return;
    chosen = copy_in(note).own;
    copy_in(note).chosen.store(chosen);
    file_to_pin = object.path();
  });
  if (*file_to_pin != 0 && &dlopen != nullptr)
    dlopen(file_to_pin, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  if (chosen == nullptr) chosen = &own_table;  // a linker script has dropped the note
  hookline_this_copy.chosen.store(chosen);
  return chosen;
}

const Table& table() {
  const Table* chosen = hookline_this_copy.chosen.load(std::memory_order_acquire);
  return chosen != nullptr ? *chosen : *elect();
}

// After the modules' announcements, and before the program's own constructors.
// A copy that comes after the election, as an agent's does, never interns.
__attribute__((constructor(101))) void start_copy() {
  if (const Table* chosen = find_chosen(); chosen == nullptr || chosen == &own_table)
    hookline_lane_expect_forks();
  const char* list = secure_getenv("HOOKLINE_AGENTS");
  if (list != nullptr && *list != 0) table().load_agents_from(list);
}

}  // namespace
}  // namespace hookline::impl

#define HOOKLINE_EXPORT(name, Result, failure, parameters, arguments) \
  Result hookline_##name parameters { return hookline::impl::table().name arguments; }
HOOKLINE_FUNCTIONS(HOOKLINE_EXPORT)
HOOKLINE_CODE_FUNCTIONS(HOOKLINE_EXPORT)

// Each module's constructor calls this through a weak reference. Until somebody listens there is
// no registry, and the first listener finds the module by its note.
extern "C" HOOKLINE_API void hookline_module_loaded(const hookline_module* module) {
  hookline_lane_connect(module);
  if (const auto* chosen = hookline::impl::find_chosen()) chosen->add_module(module);
}

const char* hookline_error_text(hookline_error error) {
  switch (error) {
    case HOOKLINE_OK: return "no error";
    case HOOKLINE_ERROR_DISABLED: return "the hook is disabled, or the registry is shut down";
    case HOOKLINE_ERROR_IN_USE: return "it is in use";
    case HOOKLINE_ERROR_INVALID_AGENT: return "the agent is unknown, released or cannot be loaded";
    case HOOKLINE_ERROR_INVALID_EVENT: return "there is no such hook or field";
    case HOOKLINE_ERROR_ILLEGAL_ARGUMENT: return "an argument is not allowed";
    case HOOKLINE_ERROR_THREAD_NOT_ALIVE: return "the thread is not alive";
    case HOOKLINE_ERROR_OUT_OF_MEMORY: return "out of memory";
    case HOOKLINE_ERROR_FOR_GUEST: return "a listener of the language has failed";
  }
  return "unknown error";
}
