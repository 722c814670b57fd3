// /proc/PID/environ shows the memory in which a program was given its environment. A server that
// sets a title moves its variables elsewhere, and writes the title over that memory. They can then
// be found only through the C library's `environ`.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hookline {

// The variables whose names start with `prefix`, each as NAME=VALUE. Of the others, no more is read
// than that many bytes. Nothing if the process has no `environ` that can be found.
std::optional<std::vector<std::string>> read_live_environment(int thread, std::string_view prefix);

}  // namespace hookline
