// What the user is looking at, and what each key does to that.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "outputs/top/listing.h"

namespace hookline::top {

// A key below these is a byte that was typed.
enum Key : int {
  enter = '\n',
  escape = 0x1b,
  backspace = 0x7f,
  up = 0x100,
  down,
  left,
  right,
  page_up,
  page_down,
  home,
  end
};

enum class Page : std::uint8_t { processes, process, notices, help };

enum class RowColumn : std::uint8_t { name, count, now, self, total, p50, p99, max };

// For the events and methods of one process.
struct RowQuery {
  RowColumn sort = RowColumn::self;
  bool is_reversed = false;
  std::string match{};
};

struct ViewSettings {
  Query query{};
  std::vector<double> windows{10, 60, whole_watch};
  double interval = 1;
  std::string scope{};  // as it follows "no process"
  bool has_methods = false;
  Charset charset = Charset::ascii;
  std::string runtimes{};  // those that can be seen, as a list with "or"
};

// The part of a page that fits on the screen.
struct Scroll {
  size_t first = 0;
  size_t height = 1;
};

class View {
 public:
  static constexpr size_t max_match_bytes = 200;

  explicit View(ViewSettings settings);

  // While the view is paused, the latest one waits.
  void show(std::shared_ptr<const Frame> frame);

  // Returns false to quit.
  bool press(int key);

  // Moves the page's scroll as little as its new length and height allow.
  Scroll fit_scroll(size_t length, size_t height);

  [[nodiscard]] const ViewSettings& settings() const { return settings_; }
  [[nodiscard]] const Query& query() const { return settings_.query; }
  [[nodiscard]] const RowQuery& row_query() const { return row_query_; }
  [[nodiscard]] const Frame& frame() const { return *frame_; }
  [[nodiscard]] const std::vector<Listed>& listing() const { return listing_; }
  [[nodiscard]] size_t cursor() const { return cursor_; }
  [[nodiscard]] Page page() const { return pages_.back().page; }
  [[nodiscard]] bool is_paused() const { return is_paused_; }
  [[nodiscard]] bool is_typing() const { return is_typing_; }
  [[nodiscard]] const std::string& match() const;

  // On its page. It stays as it was last seen, when it has left the table.
  [[nodiscard]] const std::shared_ptr<const Process>& opened() const { return chosen_; }

 private:
  struct OpenPage {
    Page page;
    Scroll scroll{};
  };

  void type(int key);
  void set_match(std::string text);
  void move(long lines);
  void step_sort(int step);
  void toggle_page(Page wanted);
  void go_back();
  void relist();
  [[nodiscard]] bool has_opened() const;
  [[nodiscard]] bool can_sort() const {
    return page() == Page::processes || page() == Page::process;
  }

  ViewSettings settings_;
  RowQuery row_query_;
  std::shared_ptr<const Frame> frame_ = std::make_shared<const Frame>();
  std::shared_ptr<const Frame> waiting_;
  std::vector<Listed> listing_;
  std::shared_ptr<const Process> chosen_;  // until there is one, the cursor stays on the first row
  size_t cursor_ = 0;
  std::vector<OpenPage> pages_{{Page::processes}};
  bool is_paused_ = false;
  bool is_typing_ = false;
};

}  // namespace hookline::top
