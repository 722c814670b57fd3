// Fires vm::class_load for each module that is imported.
#pragma once

namespace hookline::python {

// Returns false with an exception set.
bool report_imports();

}  // namespace hookline::python
