// Where Ruby keeps what its function probes read. Its own accessors tell most of it, and the rest
// follows from its minor version.
#pragma once

#include <string>

#include "binary/code/finder.h"

namespace hookline::ruby {

struct RubyText {
  Term bytes;  // or unreadable_text
  Term length;
};

// All members throw NotFound.
class Layout {
 public:
  explicit Layout(CodeFile& code);

  [[nodiscard]] const std::string& version() const { return version_; }
  // 301 for 3.1, of a version that is known.
  [[nodiscard]] int series() const;

  // The text of an object, which is empty unless it is a String.
  RubyText text_of(Recipe& recipe, const Term& object) const;
  // The name of an object's class, or of the nearest superclass that has one. It ends in a NUL.
  Term class_name_of(Recipe& recipe, const Term& object) const;

 private:
  [[nodiscard]] std::uint64_t offset_returned_by(std::string_view getter) const;
  Term name_id(Recipe& recipe) const;
  Term own_name(Recipe& recipe, const Term& module) const;
  Term name_in_table(Recipe& recipe, const Term& module) const;
  Term name_by_shape(Recipe& recipe, const Term& module) const;

  CodeFile& code_;
  std::string version_;
  int series_ = 0;
};

}  // namespace hookline::ruby
