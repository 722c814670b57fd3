#include "outputs/stream/event.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "model/events.h"

namespace hookline {

const std::string* StreamEvent::method() const {
  if (kind_of(name) != EventKind::method) return nullptr;
  const auto found = std::ranges::find(fields, "method", &Field::name);
  return found == fields.end() ? nullptr : &found->value;
}

std::string Lapse::cause() const {
  return lost != 0 ? fmt::format("{} lost, because the ring was full", lost)
                   : printable(suspended_event) + " was not observed, to keep to --max-overhead";
}

}  // namespace hookline
