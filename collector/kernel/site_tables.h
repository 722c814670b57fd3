// Tells the BPF program what to do at a site. Sites that are alike share one entry.
#pragma once

#include <hookline_bpf/recipe_abi.h>

#include <span>
#include <string>

#include "base/error.h"
#include "base/numbering.h"

namespace hookline {

// There may be room again later.
class TableFull : public Error {
 public:
  using Error::Error;
};

// The entry lasts as long as this does.
struct SiteEntry {
  Numbering<std::string>::Ticket arguments;
  Numbering<std::string>::Ticket recipe;
  Numbering<std::string>::Ticket stack_recipe;
  Numbering<std::string>::Ticket holder_recipe;
  Numbering<std::string>::Ticket site;

  // For the cookie.
  [[nodiscard]] std::uint32_t number() const { return site->first; }
};

class SiteTables {
 public:
  SiteTables(int sites_map, int arguments_map, int steps_map)
      : sites_map_{sites_map}, arguments_map_{arguments_map}, steps_map_{steps_map} {}

  // Throws TableFull.
  SiteEntry describe(hl_site site, std::span<const hl_argument> arguments,
                     std::span<const hl_step> recipe = {},
                     std::span<const hl_step> stack_recipe = {},
                     std::span<const hl_step> holder_recipe = {});

 private:
  int sites_map_;
  int arguments_map_;
  int steps_map_;
  Numbering<std::string> sites_{HL_MAX_SITES};  // by their bytes
  Numbering<std::string> arguments_{HL_MAX_ARGUMENTS};
  Numbering<std::string> steps_{HL_MAX_STEPS};
};

}  // namespace hookline
