#include "outputs/top/screen.h"

#include <langinfo.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <clocale>
#include <cstdlib>

#include "base/error.h"
#include "base/library.h"
#include "base/terminal.h"
#include "outputs/top/layout.h"

#define NCURSES_NOMACROS
#include <curses.h>

// From term.h, which would also define hundreds of macros such as `lines`.
extern "C" int setupterm(const char* name, int descriptor, int* status);

namespace hookline::top {
namespace {

constexpr int escape_delay_ms = 50;
constexpr int most_keys_at_once = 256;

enum Pair : short { red = 1, yellow, cyan };

struct Ncurses {
  Library library{{"draw the screen", "ncursesw", "libncursesw6", "6"}, {"libncursesw.so.6"}};
  HOOKLINE_LIBRARY_FUNCTION(library, , newterm);
  HOOKLINE_LIBRARY_FUNCTION(library, , delscreen);
  HOOKLINE_LIBRARY_FUNCTION(library, , endwin);
  HOOKLINE_LIBRARY_FUNCTION(library, , isendwin);
  HOOKLINE_LIBRARY_FUNCTION(library, , cbreak);
  HOOKLINE_LIBRARY_FUNCTION(library, , noecho);
  HOOKLINE_LIBRARY_FUNCTION(library, , keypad);
  HOOKLINE_LIBRARY_FUNCTION(library, , nodelay);
  HOOKLINE_LIBRARY_FUNCTION(library, , leaveok);
  HOOKLINE_LIBRARY_FUNCTION(library, , typeahead);
  HOOKLINE_LIBRARY_FUNCTION(library, , set_escdelay);
  HOOKLINE_LIBRARY_FUNCTION(library, , curs_set);
  HOOKLINE_LIBRARY_FUNCTION(library, , has_colors);
  HOOKLINE_LIBRARY_FUNCTION(library, , start_color);
  HOOKLINE_LIBRARY_FUNCTION(library, , use_default_colors);
  HOOKLINE_LIBRARY_FUNCTION(library, , init_pair);
  HOOKLINE_LIBRARY_FUNCTION(library, , is_term_resized);
  HOOKLINE_LIBRARY_FUNCTION(library, , resize_term);
  HOOKLINE_LIBRARY_FUNCTION(library, , reset_prog_mode);
  HOOKLINE_LIBRARY_FUNCTION(library, , clearok);
  HOOKLINE_LIBRARY_FUNCTION(library, , werase);
  HOOKLINE_LIBRARY_FUNCTION(library, , wmove);
  HOOKLINE_LIBRARY_FUNCTION(library, , whline);
  HOOKLINE_LIBRARY_FUNCTION(library, , wattrset);
  HOOKLINE_LIBRARY_FUNCTION(library, , waddstr);
  HOOKLINE_LIBRARY_FUNCTION(library, , wrefresh);
  HOOKLINE_LIBRARY_FUNCTION(library, , wgetch);
  HOOKLINE_LIBRARY_FUNCTION(library, , napms);
  HOOKLINE_LIBRARY_FUNCTION(library, , COLOR_PAIR);
  HOOKLINE_LIBRARY_FUNCTION(library, , setupterm);
  HOOKLINE_LIBRARY_FUNCTION(library, , tigetstr);
};

// Throws Error.
const Ncurses& nc() {
  static const Ncurses functions;
  return functions;
}

Size size_of_terminal() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0)
    return {};
  return {size.ws_col, size.ws_row};
}

int key_for(int code) {
  switch (code) {
    case KEY_UP: return Key::up;
    case KEY_DOWN: return Key::down;
    case KEY_LEFT: return Key::left;
    case KEY_RIGHT: return Key::right;
    case KEY_PPAGE: return Key::page_up;
    case KEY_NPAGE: return Key::page_down;
    case KEY_HOME: return Key::home;
    case KEY_END: return Key::end;
    case KEY_ENTER:
    case '\r': return Key::enter;
    case KEY_BACKSPACE:
    case '\b': return Key::backspace;
    case KEY_F(1): return '?';
    default: return code < KEY_MIN ? code : 0;
  }
}

class Curses {
 public:
  Curses() : screen_{nc().newterm(nullptr, stdout, stdin)} {
    if (screen_ == nullptr) throw Error{"cannot use this terminal; --frames N prints plain text"};
    window_ = *static_cast<WINDOW**>(nc().library.look_up("stdscr"));
    nc().cbreak();
    nc().noecho();
    nc().keypad(window_, true);
    nc().nodelay(window_, true);
    nc().leaveok(window_, true);
    nc().typeahead(-1);
    nc().set_escdelay(escape_delay_ms);
    nc().curs_set(0);
    has_colour_ = wants_colour(STDOUT_FILENO) && nc().has_colors() && nc().start_color() == OK &&
                  nc().use_default_colors() == OK;
    if (!has_colour_) return;
    nc().init_pair(red, COLOR_RED, -1);
    nc().init_pair(yellow, COLOR_YELLOW, -1);
    nc().init_pair(cyan, COLOR_CYAN, -1);
  }
  Curses(const Curses&) = delete;
  Curses& operator=(const Curses&) = delete;
  ~Curses() {
    release();
    nc().delscreen(screen_);
  }

  // The next paint takes the terminal again.
  static void release() {
    if (!nc().isendwin()) nc().endwin();
  }

  void paint(View& view, bool has_keyboard, bool from_scratch) const {
    const Size size = size_of_terminal();
    const auto height = static_cast<int>(size.height);
    const auto width = static_cast<int>(size.width);
    if (nc().is_term_resized(height, width)) nc().resize_term(height, width);
    if (from_scratch) {
      nc().reset_prog_mode();
      nc().clearok(window_, true);
    }
    nc().werase(window_);
    int row = 0;
    for (const Line& line : draw_screen(view, size, has_keyboard)) {
      nc().wmove(window_, row++, 0);
      if (line.is_selected) nc().whline(window_, ' ' | A_REVERSE, width);
      for (const Span& span : line.spans) {
        nc().wattrset(window_,
                      static_cast<int>(line.is_selected ? A_REVERSE : look_of(span.style)));
        nc().waddstr(window_, span.text.c_str());
      }
      nc().wattrset(window_, A_NORMAL);
    }
    nc().wrefresh(window_);
  }

  // ERR when none is waiting.
  [[nodiscard]] int read_key() const { return nc().wgetch(window_); }

 private:
  [[nodiscard]] attr_t look_of(Style style) const {
    const auto colour = [this](Pair pair) {
      return has_colour_ ? static_cast<attr_t>(nc().COLOR_PAIR(pair)) : A_NORMAL;
    };
    switch (style) {
      case Style::plain: return A_NORMAL;
      case Style::faint: return A_DIM;
      case Style::strong: return A_BOLD;
      case Style::heading: return has_colour_ ? A_REVERSE | colour(cyan) : A_UNDERLINE;
      case Style::sorted: return A_BOLD | (has_colour_ ? A_REVERSE | colour(yellow) : A_UNDERLINE);
      case Style::chart: return colour(cyan);
      case Style::warning: return colour(yellow);
      case Style::alarm: return A_BOLD | colour(red);
    }
    return A_NORMAL;
  }

  SCREEN* screen_;
  WINDOW* window_ = nullptr;
  bool has_colour_ = false;
};

// Returns false to quit.
bool take_keys(const Curses& curses, View& view, bool& must_repaint) {
  constexpr int redraw_key = '\f';
  for (int count = 0; count < most_keys_at_once; ++count) {
    const int code = curses.read_key();
    if (code == ERR) {
      // Input can be ready and yet unreadable, as it is in the background.
      if (count == 0) nc().napms(escape_delay_ms);
      break;
    }
    must_repaint = must_repaint || code == redraw_key;
    if (!view.press(key_for(code))) return false;
  }
  return true;
}

}  // namespace

Charset adopt_locale() {
  if (std::setlocale(LC_CTYPE, "") == nullptr) {
    // Containers and ssh often name a locale that is not installed.
    for (const char* variable : {"LC_ALL", "LC_CTYPE", "LANG"}) {
      const char* name = std::getenv(variable);
      if (name == nullptr || *name == '\0') continue;
      if (contains_text(name, "utf-8") || contains_text(name, "utf8"))
        static_cast<void>(std::setlocale(LC_CTYPE, "C.UTF-8"));
      break;
    }
  }
  return std::string_view{nl_langinfo(CODESET)} == "UTF-8" ? Charset::utf8 : Charset::ascii;
}

void require_screen() {
  int status = 0;
  if (nc().setupterm(nullptr, STDOUT_FILENO, &status) != OK || nc().tigetstr("cup") == nullptr)
    throw Error{
        "cannot draw the screen: terminfo has no way to move this terminal's cursor (try "
        "TERM=xterm)"};
}

void run_screen(Mailbox& mailbox, const ViewSettings& settings) {
  View view{settings};
  std::optional<Curses> curses;
  const bool has_keyboard = isatty(STDIN_FILENO) != 0;
  for (bool is_shown = false;; mailbox.confirm()) {
    std::array<pollfd, 3> waits{{{mailbox.descriptor(), POLLIN, 0},
                                 {STDOUT_FILENO, 0, 0},
                                 {has_keyboard && is_shown ? STDIN_FILENO : -1, POLLIN, 0}}};
    poll(waits.data(), waits.size(), -1);
    Orders orders = mailbox.take();
    if (orders.must_end || waits[1].revents != 0 || (waits[2].revents & ~POLLIN) != 0) return;
    is_shown = orders.holds_terminal;
    // A key means the rows that were on the screen, so it goes before a new frame.
    if (is_shown && curses && waits[2].revents != 0 &&
        !take_keys(*curses, view, orders.must_repaint))
      return;
    if (orders.frame) view.show(orders.frame);
    if (is_shown) {
      (curses ? *curses : curses.emplace()).paint(view, has_keyboard, orders.must_repaint);
    } else if (curses) {
      Curses::release();
    }
  }
}

std::function<void()> remember_terminal_modes() {
  termios modes{};
  if (tcgetattr(STDOUT_FILENO, &modes) != 0) return [] {};
  return [modes] { tcsetattr(STDOUT_FILENO, TCSANOW, &modes); };
}

}  // namespace hookline::top
