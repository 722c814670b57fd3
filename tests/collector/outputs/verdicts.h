// What --fail-if says of a report, or of a change between two.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "outputs/checks/judgement.h"
#include "outputs/comparison/comparison.h"

namespace hookline {

template <typename Judged>
std::string verdict_of(std::string_view condition, const Judged& judged) {
  return fmt::to_string(fmt::join(judge(parse_fail_condition(condition), judged).lines, "\n"));
}

}  // namespace hookline
