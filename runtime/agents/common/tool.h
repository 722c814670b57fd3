// The life of an agent that has something to say at the end: at exit, or when it is unloaded.
#pragma once

#include <hookline/instrument.h>

#include <memory>
#include <mutex>
#include <vector>

namespace hookline::agents {

class Tool {
 public:
  virtual ~Tool() = default;

  // Returns the first error. The tool is then destroyed, and must dispose of what it has attached.
  virtual Error attach(hookline_agent agent) = 0;

  // These two run under tools_mutex. Other threads may still be executing guest code.
  virtual void restart_in_child() noexcept = 0;
  virtual void finish() = 0;
};

// It guards what a tool's listeners collect, and is free again in a forked child. Nothing that
// takes the registry's lock may be called under it.
std::mutex& tools_mutex();

// Attaches the tool, and keeps it until unload_tool. A plugin may be loaded several times.
Error start_tool(hookline_agent agent, std::unique_ptr<Tool> tool);
void unload_tool(hookline_agent agent);

// Keeps a tool's bindings, and the first error among them.
class Bindings {
 public:
  void add(Binding binding) {
    if (error_ == HOOKLINE_OK) error_ = binding.error();
    all_.push_back(std::move(binding));
  }
  [[nodiscard]] Error error() const { return error_; }

 private:
  std::vector<Binding> all_;
  Error error_ = HOOKLINE_OK;
};

}  // namespace hookline::agents
