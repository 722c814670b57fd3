// Names each function of a chunk after the place where its definition puts it.
#pragma once

#include <string>
#include <vector>

#include "internals.h"

namespace hookline::lua {

struct Origin {
  std::string_view file;    // or what stands for one
  std::string_view module;  // if `require` loads it
  bool is_main_script;
};

struct NamedPrototype {
  const Prototype* prototype;
  std::string name;
};

// Every prototype that can run, the chunk's own first.
std::vector<NamedPrototype> name_functions(const Prototype& chunk, const Origin& origin);

}  // namespace hookline::lua
