// Giving up, for good, the rights that a collector does not need.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/rights.h"
#include "kernel/loader.h"

namespace hookline {

// All that a collector with these settings can come to use on this kernel.
std::vector<Capability> capabilities_for(const KernelSettings& settings);

// Nothing that the process executes afterwards has any capability, or gains one. Each thread has
// its own, so call it before there is a second. Returns a message if the kernel refuses a step.
[[nodiscard]] std::optional<std::string> give_up_all_but(std::span<const Capability> needed);

}  // namespace hookline
