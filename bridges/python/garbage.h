// Fires vm::gc and vm::gc_pause.
#pragma once

namespace hookline::python {

// Returns false with an exception set.
bool report_collections();

}  // namespace hookline::python
