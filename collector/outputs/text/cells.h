// Figures and labels as the tables for people show them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "model/snapshot.h"

namespace hookline {

// Such as 1.2k/s or 36/h, and "-" if there is none.
std::string format_rate(std::uint64_t count, double seconds);

std::string format_per_second(double rate);

std::string format_share(double fraction);

// A gauge's value: as a size if its name ends in `_bytes`, or else with commas.
std::string format_level(std::string_view gauge_name, std::int64_t value);

// Of relative_change: "+12.5%".
std::string format_change(double change);

// Of an event or a field. Printable, and cut to the width of a cell.
std::string describe_name(const std::string& name);

// Printable and whole.
std::string labels_text(std::string_view event, const Labels& labels);

// Of a row or a gauge. Printable, and cut to the width of a cell.
template <typename Labelled>
std::string describe_labels(const Labelled& labelled) {
  return shorten(labels_text(labelled.name, labelled.labels), 60);
}

// A row's sums, and what qualifies its figures.
std::string remarks_on(const Row& row);

// Paragraphs under a table. `kind` is the first word of each.
std::string describe_notices(const char* kind, const std::vector<Notice>& notices);
std::string as_paragraph(const std::string& text);

}  // namespace hookline
