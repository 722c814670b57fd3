#include "launch/audit/runtimes.h"

#include <dlfcn.h>

#include "launch/audit/objects.h"
#include "launch/audit/php_probes.h"
#include "launch/audit/restart.h"
#include "launch/audit/system.h"
#include "launch/audit/waiting.h"

/* JNI's JavaVMOption and JavaVMInitArgs. */
struct jvm_option {
  const char* text;
  void* extra;
};

struct jvm_arguments {
  int version;
  int option_count;
  struct jvm_option* options;
  unsigned char ignores_unknown;
};

enum { JNI_WITH_OPTIONS = 0x10002, MAX_GIFTS = 16 };

static char* (*real_getenv)(const char*);
static int (*real_create_jvm)(void*, void*, struct jvm_arguments*);
static void* (*real_dlmopen)(Lmid_t, const char*, int);
static int (*real_open)(const char*, int, ...);
static any_function open_of_libpthread;

/* Each is `runtime:event=value`. Nested runs may each have added some. */
static char* gifts[MAX_GIFTS + 1];

/* A runtime's file is known by a function that it exports, whatever its name. */
static struct runtime {
  const char* prefix;
  const char* symbol;
  const struct link_map* file;
} python = {"cpython:", "Py_Initialize", NULL}, ruby = {"ruby:", "rb_sourceline", NULL},
  php = {"php:", "dtrace_compile_file", NULL}, hotspot = {"hotspot:", "JNI_CreateJavaVM", NULL};

static struct runtime* const runtimes[] = {&python, &ruby, &php, &hotspot, NULL};

void find_gifts(char** environment) {
  static char usual_room[1024];
  const char* list = value_of(environment, HL_GIFTS_VARIABLE "=");
  if (list == NULL) return;
  const size_t size = length_of(list) + 1;
  char* next = size <= sizeof usual_room ? usual_room : allocate(size);
  for (size_t count = 0; next != NULL && list != NULL && count < MAX_GIFTS;
       list = next_item(list, ',')) {
    gifts[count++] = next;
    next = append_part(next, list, item_length(list, ',')) + 1;
  }
}

static const char* gift_for(const struct runtime* runtime) {
  char* const* gift = find_variable(gifts, runtime->prefix);
  return gift != NULL ? next_item(*gift, '=') : NULL;
}

bool note_runtime(const struct link_map* object) {
  bool is_runtime = false;
  for (struct runtime* const* each = runtimes; *each != NULL; ++each) {
    if (gift_for(*each) == NULL || find_symbol(object, (*each)->symbol) == NULL) continue;
    (*each)->file = object;
    is_runtime = true;
  }
  return is_runtime;
}

void forget_runtime(const struct link_map* object) {
  for (struct runtime* const* each = runtimes; *each != NULL; ++each) {
    if ((*each)->file == object) (*each)->file = NULL;
  }
}

/* The variable's value with an item in front. The memory is never freed, as getenv's is not. */
static char* prefixed(char* value, const char* option, const char* path, const char* separator) {
  const char* rest = value != NULL ? value : "";
  char* text = allocate(length_of(option) + length_of(path) + length_of(rest) + 2);
  if (text == NULL) return value;
  append(append(append(append(text, option), path), *rest != 0 ? separator : ""), rest);
  return text;
}

/* Under -S nothing would load the bridge, nor take its folder off sys.path again. */
static bool python_skips_site(void) {
  for (char** word = start_words + 1; *start_words != NULL && *word != NULL && **word == '-';
       ++word) {
    for (const char* letter = *word + 1; *letter != 0 && *letter != '-'; ++letter) {
      if (*letter == 'S' || *letter == 'c' || *letter == 'm') return *letter == 'S';
      if (*letter != 'W' && *letter != 'X') continue;
      if (letter[1] == 0 && word[1] != NULL) ++word;
      break;
    }
  }
  return false;
}

static char* python_getenv(const char* name) {
  char* value = real_getenv(name);
  if (!equals(name, "PYTHONPATH") || python_skips_site() || !can_read(gift_for(&python)))
    return value;
  return prefixed(value, "", gift_for(&python), ":");
}

static void ignore_ruby_event(void) {}

/* Ruby loads RubyGems, and what the command line's -r names, before what RUBYOPT's does. Some of
 * their calls would fire a return and no entry. A hook in C has the same effect as the switch's
 * TracePoint, and has it at once. */
static void trace_ruby_calls_at_once(void) {
  enum { CALLS_AND_RETURNS = 0x8 | 0x10 };
  void (*add_hook)(void (*)(void), unsigned, uintptr_t) = (void (*)(
      void (*)(void), unsigned, uintptr_t))(uintptr_t)find_symbol(ruby.file, "rb_add_event_hook");
  if (add_hook != NULL) add_hook(ignore_ruby_event, CALLS_AND_RETURNS, 0);
}

/* ENV["RUBYOPT"] comes this way too, but Ruby reads its options before any line of a program. */
static char* ruby_getenv(const char* name) {
  static bool has_started;
  char* value = real_getenv(name);
  if (has_started || ruby.file == NULL || !equals(name, "RUBYOPT")) return value;
  has_started = true;
  int (*current_line)(void) = (int (*)(void))(uintptr_t)find_symbol(ruby.file, ruby.symbol);
  if (current_line() != 0 || !can_read(gift_for(&ruby))) return value;
  char* longer = prefixed(value, "-r", gift_for(&ruby), " ");
  if (longer == value) return value;
  trace_ruby_calls_at_once();
  wait_for_collectors(HL_SWITCHED_RUBY);
  return longer;
}

static void* find_in_php(const char* name) { return find_symbol(php.file, name); }

static char* php_getenv(const char* name) {
  char* value = real_getenv(name);
  if (!equals(name, "USE_ZEND_DTRACE") || php.file == NULL || real_dlmopen == NULL) return value;
  if (value != NULL && number_at(value) != 0) return value; /* PHP fires the probes itself */
  const struct link_map* library =
      can_read(gift_for(&php)) ? real_dlmopen(LM_ID_BASE, gift_for(&php), RTLD_NOW) : NULL;
  hl_php_watcher* watch =
      library != NULL ? (hl_php_watcher*)(uintptr_t)find_symbol(library, HL_WATCH_PHP) : NULL;
  if (watch != NULL && watch(find_in_php, find_variable(gifts, "php:method=") != NULL))
    wait_for_collectors(HL_SWITCHED_PHP);
  return value;
}

/* Ours come first, so that the user's own options win. A recent JVM that was built without probes
 * would refuse to start with them. */
static int create_jvm(void* machine, void* thread, struct jvm_arguments* given) {
  if (hotspot.file == NULL || given == NULL || given->version < JNI_WITH_OPTIONS ||
      given->option_count < 0 || !has_probes_of(hotspot.file->l_name, "hotspot"))
    return real_create_jvm(machine, thread, given);
  struct jvm_arguments all = *given;
  all.options =
      (struct jvm_option*)allocate((MAX_GIFTS + (size_t)given->option_count) * sizeof *all.options);
  if (all.options == NULL) return real_create_jvm(machine, thread, given);
  all.option_count = 0;
  for (char** gift = gifts; *gift != NULL; ++gift) {
    const char* option = after_prefix(*gift, hotspot.prefix) != NULL ? next_item(*gift, '=') : NULL;
    if (option != NULL) all.options[all.option_count++].text = option;
  }
  for (int index = 0; index < given->option_count; ++index)
    all.options[all.option_count++] = given->options[index];
  wait_for_collectors(HL_SWITCHED_HOTSPOT);
  return real_create_jvm(machine, thread, &all);
}

/* .NET loads no library between opening its diagnostics socket and its first event. */
static int dotnet_open(const char* path, int flags, unsigned mode) {
  static bool has_waited;
  if (!has_waited && path != NULL && equals(last_name_in(path), HL_FIRST_DOTNET_ASSEMBLY)) {
    has_waited = true;
    wait_for_collectors(HL_LOADED);
  }
  return real_open(path, flags, mode);
}

static bool is_dotnet(const struct link_map* caller) {
  return equals(last_name_in(caller->l_name), HL_DOTNET_LIBRARY);
}

static bool is_python(const struct link_map* caller) { return caller == python.file; }
static bool is_ruby(const struct link_map* caller) { return caller == ruby.file; }
static bool is_php(const struct link_map* caller) { return caller == php.file; }

static bool starts_jvm(const struct link_map* caller) {
  (void)caller;
  return hotspot.file != NULL;
}

const struct stand_in runtime_stand_ins[] = {
    {LIBC, "getenv", (any_function)python_getenv, &real_getenv, is_python},
    {LIBC, "getenv", (any_function)ruby_getenv, &real_getenv, is_ruby},
    {LIBC, "getenv", (any_function)php_getenv, &real_getenv, is_php},
    {"libjvm.so", "JNI_CreateJavaVM", (any_function)create_jvm, &real_create_jvm, starts_jvm},
    {LIBC, "open64", (any_function)dotnet_open, &real_open, is_dotnet},
    {LIBC, "dlmopen", NULL, &real_dlmopen, NULL},
    /* These two are for glibc before 2.34. */
    {"libpthread.so.0", "open64", (any_function)dotnet_open, &open_of_libpthread, is_dotnet},
    {"libdl.so.2", "dlmopen", NULL, &real_dlmopen, NULL},
    {NULL, NULL, NULL, NULL, NULL}};
