// HotSpot's function probes. hotspot.toml says which events they make. They are found by their
// symbols, and most stand just where a JVM with USDT probes has those.
#pragma once

#include "binary/code/finder.h"
#include "runtimes/hotspot/layout.h"

namespace hookline::hotspot {

void find_probes(Finder& finder);

void find_collections(Finder& finder, const Layout& layout);

}  // namespace hookline::hotspot
