// Reports a chunk as a source, each function as a root, and each line with code as a statement.
#pragma once

#include "chunks.h"

namespace hookline::lua {

// May change line ends in `text`.
bool load_source(Chunk& chunk, const std::string& name, std::string& text);
void add_sections(Function& function, const Prototype& prototype);
void unload_source(Chunk& chunk);

}  // namespace hookline::lua
