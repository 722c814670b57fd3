// The bytes of the slots that hold Ruby's objects. What an object has from malloc is not among
// them.
#pragma once

#include "runtimes/ruby/layout.h"

namespace hookline::ruby {

// Ruby 3.2 has slots of several sizes, and counts only all objects together.
bool counts_objects_by_size(const Layout& layout);

// Without such counts, the most that it can be. The arguments are the addresses of the collector's
// flags and of its count.
Term live_bytes(Recipe& recipe, const Layout& layout, const Term& flags, const Term& count);

}  // namespace hookline::ruby
