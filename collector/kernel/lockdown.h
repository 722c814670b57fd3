// Recognises a kernel that is locked down for confidentiality, where BPF may not read kernel
// memory.
#pragma once

namespace hookline {

// Throws Error if it is. It needs the right to load BPF, and says nothing without it.
void require_no_lockdown();

}  // namespace hookline
