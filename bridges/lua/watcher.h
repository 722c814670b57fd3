// Notices a tracer that arrives or leaves in mid-run.
#pragma once

namespace hookline::lua {

void start_watcher();
void stop_watcher();

// It does nothing on another thread than the script's.
void look_for_tracers();

bool is_scripts_thread();

}  // namespace hookline::lua
