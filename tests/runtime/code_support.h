#pragma once

#include <hookline/instrument.h>

#include "support.h"

inline constexpr hookline_tags statement = HOOKLINE_TAG_STATEMENT;
inline constexpr hookline_tags expression = HOOKLINE_TAG_EXPRESSION;

// A source with one root over all of it.
class Program {
 public:
  explicit Program(std::string text, const char* name = "main.toy",
                   const char* mime_type = "text/x-toy", bool internal = false)
      : text_{std::move(text)} {
    const hookline_source_info info{sizeof info,
                                    name,
                                    mime_type,
                                    text_.data(),
                                    text_.size(),
                                    internal,
                                    [](hookline_section* section, void* list) {
                                      static_cast<Sections*>(list)->push_back(section);
                                    },
                                    invalidated.get()};
    EXPECT_EQ(hookline::code::check(hookline_code_load_source(&info, &source)), HOOKLINE_OK);
    root = add_root("main", text_);
  }
  Program(const Program&) = delete;
  ~Program() { unload(); }

  void unload() {
    if (source != nullptr) hookline_code_unload_source(std::exchange(source, nullptr));
  }

  // Of the first place where the text has it.
  [[nodiscard]] hookline_range range_of(std::string_view part) const {
    const auto start = static_cast<uint32_t>(text_.find(part));
    return {start, start + static_cast<uint32_t>(part.size())};
  }

  hookline_root* add_root(const char* name, std::string_view part, bool internal = false) const {
    hookline_root* made = nullptr;
    EXPECT_EQ(hookline_code_add_root(source, name, range_of(part), internal, &made), HOOKLINE_OK);
    return made;
  }

  hookline_section* add(std::string_view part, hookline_tags tags = statement,
                        hookline_section* parent = nullptr, hookline_root* in = nullptr) const {
    const hookline_section_info info{range_of(part), tags, parent, 0};
    hookline_section* made = nullptr;
    EXPECT_EQ(hookline::code::check(
                  hookline_code_add_sections(in != nullptr ? in : root, &info, 1, &made)),
              HOOKLINE_OK);
    return made;
  }

  using Sections = std::vector<hookline_section*>;

  hookline_source* source = nullptr;
  hookline_root* root = nullptr;
  std::unique_ptr<Sections> invalidated = std::make_unique<Sections>();

 private:
  std::string text_;
};

inline std::string text_of(const hookline_section* section) {
  const auto details = hookline::code::describe(section);
  return {hookline_code_describe_source(details.source)->text + details.range.start,
          details.range.end - details.range.start};
}

inline void run_section(hookline_section* section, void* node = nullptr) {
  hookline::code::execute(section, node, nullptr, nullptr, [](const hookline_visit&) {});
}

// The sections that a request is told of at once.
inline std::vector<hookline_section*> replayed(const hookline::code::Filter& filter,
                                               hookline_position nearest = {}) {
  std::vector<hookline_section*> found;
  const hookline::Binding binding =
      hookline::code::on_section_loaded(filter,
                                        [&](const auto& event) { found.push_back(event.section); })
          .nearest(nearest.line, nearest.column)
          .replay()
          .attach();
  EXPECT_TRUE(binding) << hookline_code_reason();
  return found;
}

inline hookline_code_statistics code_statistics() {
  hookline_code_statistics statistics{sizeof statistics, 0, 0, 0};
  hookline_code_get_statistics(&statistics);
  return statistics;
}
