// HotSpot's function probes. hotspot.toml says which events they make. They are found by their
// symbols, and most stand just where a JVM with USDT probes has those.
#pragma once

#include "binary/code/finder.h"
#include "runtimes/hotspot/layout.h"

namespace hookline::hotspot {

inline constexpr std::string_view collection_begin = "_ZN15GCMemoryManager8gc_beginE*";
inline constexpr std::string_view collection_end = "_ZN15GCMemoryManager6gc_endE*";

void find_probes(Finder& finder);

void find_collections(Finder& finder, const Layout& layout);

}  // namespace hookline::hotspot
