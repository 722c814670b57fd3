/* Has just enough of one runtime's shape for the analysis of its functions to go to work.
 *
 * With -DPHP it is also a program: for each number on its standard input it collects that often,
 * and prints its own count. Further macros give it one flaw each. */
#define KEEP __attribute__((noinline, used))
#define INLINE __attribute__((always_inline)) inline

/* They stand for calls into the C library, which a file for the fuzzer does without. */
static const char* volatile said;
KEEP static void say(const char* text) { said = text; }

#ifdef PHP
#ifndef VERSION
#define VERSION "8.3.1"
#endif

KEEP void send_header(void) { say("X-Powered-By: PHP/" VERSION); }

static struct {
  void* buffer;
  _Bool is_enabled;
  char others[23];
  unsigned runs;
} gc;

KEEP void gc_enable(_Bool is_enabled) { gc.is_enabled = is_enabled; }
KEEP _Bool gc_enabled(void) { return gc.is_enabled; }

KEEP int zend_gc_collect_cycles(void) {
  if (!gc.is_enabled) return 0;
#ifndef INLINED
  say("marking");
  ++gc.runs;
#endif
  say("sweeping");
  return 3;
}

KEEP static int collect_on_request(void) {
  said = "asked";
  return zend_gc_collect_cycles();
}

const struct {
  const char* name;
  int (*handler)(void);
} builtin_functions[] = {{"gc_collect_cycles", collect_on_request}};

struct object {
  long header[2];
  struct {
    long type;
    const char* name;
  } * class;
};

KEEP void zend_throw_exception_internal(const struct object* exception) {
  say(exception ? "thrown" : "Exception thrown without a stack frame");
}

#ifdef AMBIGUOUS
KEEP void throw_again(void) {
  say("again");
  say("Exception thrown without a stack frame");
}
#endif

void* (*zend_compile_file)(void* handle, int type);

KEEP int compile_filename(const char* name) {
  const char* handle[8] = {[5] = name};
  return zend_compile_file(handle, 1) != 0;
}

#if __STDC_HOSTED__
#include <stdio.h>
#include <stdlib.h>

/* As if the compiler had made a second copy of the collector, which the program then uses. */
KEEP static void collect_elsewhere(void) { ++gc.runs; }

int main(int count, char** words) {
  const int misses_one_in = count > 1 ? (int)strtol(words[1], NULL, 10) : 0;
  char line[32];
  gc_enable(1);
  do {
    printf("runs: %u\n", gc.runs);
    (void)fflush(stdout);
    if (fgets(line, sizeof line, stdin) == NULL) return 0;
    for (long left = strtol(line, NULL, 10); left > 0; --left) {
      if (misses_one_in != 0 && left % misses_one_in == 0) {
        collect_elsewhere();
      } else {
        zend_gc_collect_cycles();
      }
    }
  } while (1);
}
#endif
#endif

#ifdef RUBY
const char ruby_version[] = "3.3.0";
const int ruby_api_version[] = {3, 3, 0};

struct objspace {
  long limits[2];
  unsigned mode : 5, during_gc : 1;
  long pools[40];
  long count;
};

struct {
  long others[9];
  struct objspace* objspace;
} * ruby_vm;

KEEP long rb_gc_count(void) { return ruby_vm->objspace->count; }
KEEP int rb_during_gc(void) { return ruby_vm->objspace->during_gc; }

KEEP void gc_start(struct objspace* objspace) {
  if (objspace->during_gc) say("during_gc != 0");
  objspace->during_gc = 1;
  say("marking");
  ++objspace->count;
  objspace->during_gc = 0;
}

KEEP long rb_mod_name(const long* module) { return module[19] != 0 ? module[19] : 4; }
KEEP long rb_class_get_superclass(const long* module) { return module[2]; }
KEEP void setup_exception(void) { say("Exception '%s'"); }

KEEP long rb_str_encode_ospath(long name) { return name + (said != 0); }
KEEP static int require_internal(long name) {
  say((const char*)rb_str_encode_ospath(name));
  return said != 0;
}
KEEP long rb_require_string(long name) { return require_internal(name) ? 20 : 0; }

KEEP long rb_find_file(long name) { return name + (said == 0); }
KEEP static long load(long name) {
#ifdef COPIED
  if (name & 1) say((const char*)rb_find_file(name + 1));
#endif
  say((const char*)rb_find_file(name));
  return said != 0;
}

static long (*volatile defined)(long);
KEEP void rb_define_global_function(const char* name, long (*method)(long)) {
  say(name);
  defined = method;
}
KEEP void Init_load(void) {
  rb_define_global_function("load", load);
  say("$LOADED_FEATURES");
}
#endif

#ifdef PYTHON
/* NOLINTBEGIN(bugprone-reserved-identifier): these are the names that CPython has */
#ifndef VERSION
#define VERSION 0x030c01f0
#endif

const unsigned long Py_Version = VERSION;

struct type {
  long references;
  const struct type* type;
  long size;
  const char* name;
} PyType_Type = {1, &PyType_Type, 0, "type"};
long _Py_NoneStruct;

struct thread {
  long links[2];
  struct interpreter {
    char others[124];
    int gc_enabled;
    char generations[184];
    int collecting;
  } * interpreter;
  long more[9];
  struct exception {
    long references;
    const struct type* type;
    long others[3];
    long traceback;
  } * exception;
} * current_thread;

struct interpreter* main_interpreter;

KEEP struct interpreter* PyInterpreterState_Main(void) { return main_interpreter; }
KEEP int PyGC_IsEnabled(void) { return current_thread->interpreter->gc_enabled; }

KEEP static long gc_collect_main(const struct thread* thread) {
  say("gc: collecting generation %d...");
  return thread->interpreter->gc_enabled;
}

#ifdef AMBIGUOUS
KEEP void collect_again(void) {
  say("again");
  say("gc: collecting generation %d...");
}
#endif

KEEP long PyGC_Collect(void) {
  current_thread->interpreter->collecting = 1;
  return gc_collect_main(current_thread) + 1;
}

struct type PyTraceBack_Type = {1, &PyType_Type, 0, "traceback"};

#if VERSION >= 0x030c0000
KEEP const struct type* PyErr_Occurred(void) {
  return current_thread->exception ? current_thread->exception->type : 0;
}

INLINE static int add_traceback(struct thread* thread, int tests_first) {
  const struct exception* exception = thread->exception;
  *(struct exception* volatile*)&thread->exception = 0;
  if (tests_first && exception == 0) return 0;
  const long traceback = *(const volatile long*)&exception->traceback;
  say(PyTraceBack_Type.name);
  return traceback != 0;
}
#else
KEEP const void* PyErr_Occurred(void) { return current_thread->exception; }

INLINE static int add_traceback(const void* frame, int tests_first) {
  struct thread* thread = current_thread;
  const struct exception* exception = thread->exception;
  *(struct exception* volatile*)&thread->exception = 0;
  if (tests_first && exception == 0) return 0;
  const long last_instruction = ((const volatile long*)frame)[7];
  say(PyTraceBack_Type.name);
  return last_instruction != 0;
}
#endif

KEEP int PyTraceBack_Here(struct thread* thread) { return add_traceback(thread, 0); }
KEEP int _PyTraceback_Add(struct thread* thread) { return PyTraceBack_Here(thread) + 1; }
KEEP int call_trampoline(struct thread* thread) { return PyTraceBack_Here(thread) + 2; }

static const struct {
  long header[VERSION >= 0x030c0000 ? 5 : 6];
  char text[16];
} find_and_load = {.text = "_find_and_load"};

KEEP long PyObject_CallMethodObjArgs(long object, const void* method, long argument) {
  say(method);
  return object + argument;
}

KEEP long import_module(long name) {
  say("import time: self");
  return PyObject_CallMethodObjArgs(0, &find_and_load, name) + 1;
}

int pthread_cond_timedwait(void* condition, void* mutex, const void* until);

INLINE static void take_gil(void) {
  if (pthread_cond_timedwait(main_interpreter, 0, 0) != 0) say("PyCOND_WAIT(gil->cond) failed");
}

KEEP void PyEval_RestoreThread(void) { take_gil(); }

#ifdef TAIL_CALLS
#define HANDLER KEEP
#else
#define HANDLER INLINE
#endif

HANDLER static int handle_error(struct thread* thread) {
#ifdef INLINED
  return add_traceback(thread, 0);
#elif defined(UNRECOGNISED)
  return add_traceback(thread, 1);
#else
  return PyTraceBack_Here(thread) + 3;
#endif
}

KEEP int _PyEval_EvalFrameDefault(struct thread* thread, int opcode) {
#ifdef HUGE
  if (opcode == 1) {
    __asm__ volatile(".rept 100000\nnop\n.endr");
    return 1;
  }
#endif
#ifdef INLINED
  if (opcode == 2) take_gil();
#endif
  return handle_error(thread) + opcode;
}
/* NOLINTEND(bugprone-reserved-identifier) */
#endif
