// What a terminal may be sent.
#pragma once

namespace hookline {

// A terminal that can move its cursor.
bool is_capable_terminal(int descriptor);

// The same, unless NO_COLOR is set and not empty.
bool wants_colour(int descriptor);

}  // namespace hookline
