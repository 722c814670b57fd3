#include "kernel/site_tables.h"

#include <bpf/bpf.h>

#include <cerrno>

namespace hookline {
namespace {

template <typename Value>
Numbering<std::string>::Ticket store(Numbering<std::string>& numbering, int map,
                                     std::span<const Value> values) {
  auto ticket = numbering.take({reinterpret_cast<const char*>(values.data()), values.size_bytes()},
                               static_cast<std::uint32_t>(values.size()));
  if (!ticket) {
    throw TableFull{
        "the traced files have more than {} distinct sites, {} arguments or {} steps of function "
        "probes, the limit; narrow --events",
        int{HL_MAX_SITES}, int{HL_MAX_ARGUMENTS}, int{HL_MAX_STEPS}};
  }
  if (ticket.use_count() > 1) return ticket;
  std::uint32_t number = ticket->first;
  for (const Value& value : values) {
    if (bpf_map_update_elem(map, &number, &value, BPF_ANY) != 0)
      throw Error{"cannot write to a BPF map: {}", reason(errno)};
    ++number;
  }
  return ticket;
}

}  // namespace

SiteEntry SiteTables::describe(hl_site site, std::span<const hl_argument> arguments,
                               std::span<const hl_step> recipe,
                               std::span<const hl_step> stack_recipe,
                               std::span<const hl_step> holder_recipe) {
  auto list = store(arguments_, arguments_map_, arguments);
  site.first_argument = list->first;
  auto steps = store(steps_, steps_map_, recipe);
  site.first_step = steps->first;
  const auto store_if_any = [this](std::span<const hl_step> own, __u16& first) {
    auto ticket = own.empty() ? nullptr : store(steps_, steps_map_, own);
    if (ticket) first = static_cast<__u16>(ticket->first);
    return ticket;
  };
  auto of_stack = store_if_any(stack_recipe, site.first_stack_step);
  auto of_holder = store_if_any(holder_recipe, site.first_holder_step);
  return {std::move(list), std::move(steps), std::move(of_stack), std::move(of_holder),
          store(sites_, sites_map_, std::span<const hl_site>{&site, 1})};
}

}  // namespace hookline
