// What the lane offers to a bridge: a module that links its own copy of the lane on
// behalf of a stock runtime, and gives that runtime's name in hookline_runtime_name.
#pragma once

#pragma GCC visibility push(hidden)
extern "C" {

// It is empty unless a bridge defines it. That default is in controls.h, because gold gives an
// undefined weak symbol an address.
extern const char hookline_runtime_name[];

// The stand-in for a function (confinement.h), or else the function itself. A runtime's foreign
// function interface may have saved an address before the lane opened, so its bridge must pass the
// address of each foreign call through here.
void* hookline_lane_redirect(void* function) noexcept;

// Whether any thread has added a seccomp filter since the lane opened.
bool hookline_lane_saw_filter() noexcept;
}
#pragma GCC visibility pop
