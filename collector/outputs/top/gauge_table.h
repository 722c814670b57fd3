// The gauges on a process's page.
#pragma once

#include <span>
#include <string_view>

#include "model/gauge.h"
#include "outputs/top/lines.h"

namespace hookline::top {

// Of those whose name or labels have the text `match`. It is empty if there are none.
Lines gauge_table(std::span<const Gauge> gauges, std::string_view match, size_t width,
                  Charset charset);

}  // namespace hookline::top
