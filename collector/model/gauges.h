// Finds and joins the gauges of a list.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/gauge.h"

namespace hookline {

inline constexpr std::array<std::pair<const char*, std::int64_t Gauge::*>, 3> gauge_figures{
    {{"last", &Gauge::last}, {"min", &Gauge::min}, {"max", &Gauge::max}}};

// What tells a gauge from the others: its name, and its labels in sorted order.
using GaugeKey = std::pair<std::string, Labels>;
GaugeKey key_of(const Gauge& gauge);

// The gauge of this name that has no labels, or null.
const Gauge* find_whole(std::span<const Gauge> gauges, std::string_view name);

// Joins the gauges of equal name and labels, and puts those of one name together, the one without
// labels first. Levels that were read at different moments do not add up, so a joined gauge has the
// lowest `min`, the highest `max` and the highest `last`. Each of those was really read.
void consolidate(std::vector<Gauge>& gauges);

}  // namespace hookline
