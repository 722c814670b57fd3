#include "tool.h"

#include <pthread.h>
#include <unistd.h>

#include <map>

#include "options.h"

namespace hookline::agents {
namespace {

struct Running {
  std::map<hookline_agent, std::unique_ptr<Tool>> tools;
  pid_t process = getpid();
};

constinit std::mutex running_mutex;

// Not destroyed at exit, when other threads may be inside a tool's listeners.
constinit Running* running = nullptr;

void after_fork_in_child() {
  if (running != nullptr) {
    running->process = getpid();
    for (const auto& [agent, tool] : running->tools) tool->restart_in_child();
  }
  running_mutex.unlock();
}

// A child that was made by `clone` has not been restarted, and would repeat its parent's counts.
void finish(Tool& tool) noexcept {
  if (running->process != getpid()) return;
#ifdef __cpp_exceptions
  try {
    tool.finish();
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, HOOKLINE_AGENT_NAME ": the report is lost: %s\n", error.what());
  }
#else
  tool.finish();
#endif
}

// It comes after the program's own destructors, which may still run guest code.
__attribute__((destructor)) void finish_all() {
  const std::scoped_lock lock{running_mutex};
  if (running == nullptr) return;
  for (const auto& [agent, tool] : running->tools) finish(*tool);
}

}  // namespace

std::mutex& tools_mutex() { return running_mutex; }

Error start_tool(hookline_agent agent, std::unique_ptr<Tool> tool) {
  static const int fork_error = pthread_atfork([] { running_mutex.lock(); },
                                               [] { running_mutex.unlock(); }, after_fork_in_child);
  if (fork_error != 0) return HOOKLINE_ERROR_OUT_OF_MEMORY;
  if (const Error error = tool->attach(agent)) {
    complain({"cannot attach: ", hookline_code_reason()});
    return error;
  }
  const std::scoped_lock lock{running_mutex};
  if (running == nullptr) running = new Running;
  running->tools[agent] = std::move(tool);
  return HOOKLINE_OK;
}

void unload_tool(hookline_agent agent) {
  std::unique_ptr<Tool> tool;  // its bindings are disposed of outside the lock
  const std::scoped_lock lock{running_mutex};
  tool = std::move(running->tools.extract(agent).mapped());
  finish(*tool);
  if (running->tools.empty()) delete std::exchange(running, nullptr);
}

}  // namespace hookline::agents
