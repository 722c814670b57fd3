// The text of a frame, which the kernel has copied in the runtime's own encoding.
#pragma once

#include <hookline_bpf/stack_abi.h>

#include <string>

namespace hookline {

// Valid UTF-8, whatever the bytes are. One that was too long ends in cut_text_mark.
std::string spell_frame_text(const hl_frame_text& text);

}  // namespace hookline
