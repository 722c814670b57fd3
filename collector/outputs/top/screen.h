// The live screen, and its keyboard. Only this knows of ncurses.
#pragma once

#include <functional>

#include "outputs/top/display.h"
#include "outputs/top/view.h"

namespace hookline::top {

// Takes the character set from the environment. Call it before any thread is started.
Charset adopt_locale();

// Loads ncurses. Throws Error if that fails, or if it cannot move the cursor of standard output.
void require_screen();

// Returns when the user quits, on the order to end, or on a hang-up. Throws Error.
void run_screen(Mailbox& mailbox, const ViewSettings& settings);

// Gives a function that puts the terminal's modes back as they are now, and never blocks.
std::function<void()> remember_terminal_modes();

}  // namespace hookline::top
