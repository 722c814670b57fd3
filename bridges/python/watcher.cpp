#include "watcher.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <optional>
#include <utility>

#include "../../runtime/lane/for_bridges.h"
#include "calls.h"

namespace hookline::python {
namespace {

constexpr timespec watch_interval{0, 20'000'000};

bool allowed = false;
int pauses = 0;
std::optional<pthread_t> watcher;

// A watcher runs until this changes.
std::atomic<unsigned> shift{0};

pid_t this_thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

// It needs no GIL.
void end_shift() {
  ++shift;
  syscall(SYS_futex, &shift, FUTEX_WAKE_PRIVATE, INT_MAX);
}

// Returns its thread ID.
void* watch(void* argument) {
  const auto own_shift = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(argument));
  pthread_setname_np(pthread_self(), "hookline");
  while (shift == own_shift) {
    if (calls_are_wanted() != counts_calls() && Py_IsInitialized() != 0) {
      const PyGILState_STATE state = PyGILState_Ensure();
      if (shift == own_shift) follow_gate();
      PyGILState_Release(state);
    }
    syscall(SYS_futex, &shift, FUTEX_WAIT_PRIVATE, own_shift, &watch_interval);
  }
  return reinterpret_cast<void*>(std::intptr_t{this_thread_id()});
}

void join(pthread_t thread) {
  void* id = nullptr;
  if (pthread_join(thread, &id) != 0 || id == nullptr) return;
  // A join returns a moment before the thread leaves the process, or longer under a debugger.
  constexpr timespec moment{0, 20'000};
  for (int tries = 0; tries < 1000 && syscall(SYS_tgkill, getpid(), id, 0) == 0; ++tries)
    nanosleep(&moment, nullptr);
}

void stop_watcher() {
  const std::optional<pthread_t> thread = std::exchange(watcher, {});
  if (!thread) return;
  end_shift();
  PyThreadState* state = PyEval_SaveThread();
  join(*thread);
  PyEval_RestoreThread(state);
}

// The child of a fork from a thread ends with that thread, and the watcher must not keep it alive.
void end_with_this_thread() {
  static const pthread_key_t at_thread_exit = [] {
    pthread_key_t key = PTHREAD_KEYS_MAX;
    pthread_key_create(&key, [](void*) { end_shift(); });
    return key;
  }();
  pthread_setspecific(at_thread_exit, &shift);
}

// Python 3.12 warns of a fork with threads, and may count them after this. The main thread runs a
// pending call as soon as the fork has returned; any other has company anyway.
void resume_in_parent() {
  const auto resume = [](void*) {
    resume_watcher();
    return 0;
  };
  if (this_thread_id() != getpid() || Py_AddPendingCall(resume, nullptr) != 0) resume_watcher();
}

void resume_in_child() {
  end_with_this_thread();
  pauses = 0;
  follow_gate();
  start_watcher();
}

template <void Action()>
PyObject* callable_for() {
  static PyMethodDef definition{"hookline",
                                [](PyObject*, PyObject*) {
                                  Action();
                                  Py_RETURN_NONE;
                                },
                                METH_NOARGS, nullptr};
  return PyCFunction_New(&definition, nullptr);
}

// Takes over `arguments` and `keywords`.
bool call(const char* module_name, const char* name, PyObject* arguments, PyObject* keywords) {
  PyObject* module = PyErr_Occurred() == nullptr ? PyImport_ImportModule(module_name) : nullptr;
  PyObject* function = module != nullptr ? PyObject_GetAttrString(module, name) : nullptr;
  const bool called =
      function != nullptr && succeeded(PyObject_Call(function, arguments, keywords));
  for (PyObject* object : {module, function, arguments, keywords}) Py_XDECREF(object);
  return called;
}

}  // namespace

bool allow_watcher() {
  // C code can fork without telling Python.
  [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, [] { watcher = {}; });
  // In case the program has cleared its atexit functions.
  Py_AtExit([] {
    allowed = false;
    watcher = {};
    end_shift();
  });
  pauses = 0;
  allowed =
      call("atexit", "register", Py_BuildValue("(N)", callable_for<forbid_watcher>()), nullptr) &&
      call("posix", "register_at_fork", PyTuple_New(0),
           Py_BuildValue("{sNsNsN}", "before", callable_for<pause_watcher>(), "after_in_parent",
                         callable_for<resume_in_parent>(), "after_in_child",
                         callable_for<resume_in_child>()));
  return allowed;
}

bool watcher_is_allowed() { return allowed; }

void start_watcher() {
  if (!allowed || pauses > 0 || watcher || counts_calls()) return;
  if (hookline_lane_saw_filter()) return;  // which might kill the process for a new thread
  const int programs_errno = errno;
  sigset_t all;
  sigset_t earlier;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &earlier);
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, watch, reinterpret_cast<void*>(std::uintptr_t{shift})) == 0)
    watcher = thread;
  pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
  errno = programs_errno;
}

void forbid_watcher() {
  allowed = false;
  stop_watcher();
}

void pause_watcher() {
  ++pauses;
  stop_watcher();
}

void resume_watcher() {
  if (pauses > 0) --pauses;
  start_watcher();
}

}  // namespace hookline::python
