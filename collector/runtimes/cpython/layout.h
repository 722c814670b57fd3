// Where CPython keeps what its function probes read. The interpreter's own accessors and type
// objects tell most of it, and the rest follows from its minor version.
#pragma once

#include <array>
#include <string>

#include "binary/code/finder.h"

namespace hookline::cpython {

inline constexpr int oldest_minor = 9;
inline constexpr int newest_minor = 15;
inline constexpr size_t generations = 3;

// The members that take no Recipe are offsets. All throw NotFound.
class Layout {
 public:
  explicit Layout(CodeFile& code);

  [[nodiscard]] const std::string& version() const { return version_; }
  [[nodiscard]] int minor() const;  // of a version that is known
  [[nodiscard]] bool is_known() const;
  [[nodiscard]] bool is_free_threaded() const { return header_bytes_ > plain_header_bytes; }
  // Its collector of 3.14.0 to 3.14.4 also has steps that count as no collection.
  [[nodiscard]] bool collects_in_steps() const;

  // In an object, a type and a module.
  [[nodiscard]] std::uint64_t type() const { return header_bytes_ - 8; }
  [[nodiscard]] std::uint64_t type_name() const { return header_bytes_ + 8; }
  [[nodiscard]] std::uint64_t module_dict() const { return header_bytes_; }
  [[nodiscard]] std::uint64_t hash_of_string() const { return header_bytes_ + 8; }
  // In a thread's state, and in an interpreter's.
  static constexpr std::uint64_t interpreter = 16;
  [[nodiscard]] std::uint64_t collecting() const;
  // In a frame, up to 3.11.
  [[nodiscard]] Value::Read last_instruction() const;
  // Where the running thread's state has its pending exception: the type up to 3.11, and then the
  // object.
  [[nodiscard]] Value pending_exception() const;

  // The address of a generation's counts: of collections, of objects collected, and of those that
  // could not be.
  Term statistics(Recipe& recipe, const Term& interpreter_state, size_t generation) const;

  // The UTF-8 of a string object, or unreadable_text if it has not been asked for that.
  Term text_of(Recipe& recipe, const Term& string) const;
  // Whether a constant of the file is the interpreter's identifier with that text.
  [[nodiscard]] bool is_identifier(Address address, std::string_view text) const;

  // The entries of a dict from which nothing has been deleted.
  struct Entries {
    Term count;
    Term first_key;  // its address. The value follows each key
    Term stride;
  };
  Entries entries_of(Recipe& recipe, const Term& dict) const;
  [[nodiscard]] std::uint64_t ascii_text() const;

 private:
  static constexpr std::uint64_t plain_header_bytes = 16;

  [[nodiscard]] std::uint64_t gc_enabled() const;

  CodeFile& code_;
  std::string version_;
  std::array<int, 3> numbers_{};
  std::uint64_t header_bytes_ = 0;
  mutable std::optional<std::uint64_t> gc_enabled_;
};

}  // namespace hookline::cpython
