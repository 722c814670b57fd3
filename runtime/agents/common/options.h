// An agent's options, and its complaints.
#pragma once

#include <hookline/c_api.h>

#include <cstdio>
#include <initializer_list>
#include <vector>

#include "text.h"

namespace hookline::agents {

inline std::vector<std::string> split_options(std::string_view list) {
  std::vector<std::string> options;
  while (!list.empty()) {
    const std::string& option = options.emplace_back(list.substr(0, list.find(',')));
    list.remove_prefix(std::min(option.size() + 1, list.size()));
  }
  return options;
}

// What follows the first '=', or else the whole option.
inline std::string value_of(const std::string& option) {
  return option.substr(option.find('=') + 1);
}

// The build gives each agent its HOOKLINE_AGENT_NAME.
inline void complain(std::initializer_list<std::string_view> message) {
  std::string line;
  for (const std::string_view part : message) line += printable(part);
  (void)std::fprintf(stderr, HOOKLINE_AGENT_NAME ": %s\n", line.c_str());
}

inline hookline_error refuse(std::initializer_list<std::string_view> message) {
  complain(message);
  return HOOKLINE_ERROR_ILLEGAL_ARGUMENT;
}

}  // namespace hookline::agents
