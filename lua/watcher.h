// Notices a tracer that arrives or leaves in mid-run.
#pragma once

namespace hookline::lua {

void start_watcher();
void stop_watcher();

bool is_scripts_thread();

}  // namespace hookline::lua
