/* The field types that hookline adds to the language's own, and the token of an open span. */
#ifndef HOOKLINE_TYPES_H
#define HOOKLINE_TYPES_H

#include <stddef.h>
#include <stdint.h>

/* Every file pays for what this one includes, and <string.h> is large in C++. */
#if defined(__cplusplus) && defined(__GNUC__)
#define HOOKLINE_LIBC_(function) __builtin_##function
#else
#include <string.h>
#define HOOKLINE_LIBC_(function) function
#endif

/* What HOOKLINE_BEGIN returns and HOOKLINE_END takes. A zeroed token ends nothing. */
typedef struct hookline_token {
  uint64_t bits;
} hookline_token;

typedef struct hookline_field {
  const char* name;
  int type;  /* a hookline_type */
  int flags; /* hookline_field_flag bits */
} hookline_field;

/* How a listener names a hook. The declaration makes it. */
typedef struct hookline_identity {
  const char* provider;
  const char* name;
  int flags;                 /* hookline_hook_flag bits */
  int part;                  /* a hookline_part */
  hookline_field fields[25]; /* of both parts; a null name ends them */
} hookline_identity;

#ifdef __cplusplus
extern "C++" {

#include <type_traits>

#if __cplusplus >= 201703L || (defined(_MSVC_LANG) && _MSVC_LANG >= 201703L)
#define HOOKLINE_NODISCARD_ [[nodiscard]]

#include <string_view>

using hookline_str = std::string_view;
#else
#define HOOKLINE_NODISCARD_

/* C++14 has no std::string_view. This has the part of it that a field needs. */
class hookline_str {
 public:
  using size_type = size_t;

  constexpr hookline_str() noexcept = default;
  constexpr hookline_str(const char* first, size_t count) noexcept : data_{first}, size_{count} {}
  constexpr hookline_str(const char* text) noexcept : data_{text} {
    while (text != nullptr && text[size_] != 0) ++size_;
  }

  /* Such as a std::string. */
  template <typename Text, typename = typename Text::traits_type>
  constexpr hookline_str(const Text& text) noexcept : data_{text.data()}, size_{text.size()} {}

  constexpr const char* data() const noexcept { return data_; }
  constexpr size_t size() const noexcept { return size_; }

  friend constexpr bool operator==(hookline_str a, hookline_str b) noexcept {
    size_t same = 0;
    while (same < a.size_ && same < b.size_ && a.data_[same] == b.data_[same]) ++same;
    return same == a.size_ && same == b.size_;
  }
  friend constexpr bool operator!=(hookline_str a, hookline_str b) noexcept { return !(a == b); }

 private:
  const char* data_ = nullptr;
  size_t size_ = 0;
};
#endif

namespace hookline {

/* A name whose text never moves or changes, so that its address can stand for it. */
class Symbol {
 public:
  constexpr Symbol() noexcept = default;

  template <size_t Size>
  constexpr Symbol(const char (&literal)[Size]) noexcept : text_{literal} {}

  /* A buffer can change: use hookline::intern, or from_stable if this one never will. */
  template <size_t Size>
  Symbol(char (&buffer)[Size]) = delete;

  /* For text that the caller keeps unchanged for as long as the process lives. */
  static constexpr Symbol from_stable(const char* text) noexcept {
    Symbol symbol;
    symbol.text_ = text;
    return symbol;
  }

  HOOKLINE_NODISCARD_ constexpr const char* c_str() const noexcept { return text_; }
  HOOKLINE_NODISCARD_ constexpr hookline_str view() const noexcept {
    return text_ != nullptr ? text_ : "";
  }

  /* Equal literals may have different addresses, so the text decides. */
  friend constexpr bool operator==(Symbol a, Symbol b) noexcept { return a.view() == b.view(); }
  friend constexpr bool operator!=(Symbol a, Symbol b) noexcept { return !(a == b); }

 private:
  const char* text_ = "";
};

/* An integer that the collector adds up. */
struct Amount {
  constexpr Amount() noexcept = default;

  template <typename Integer, typename = std::enable_if_t<std::is_integral<Integer>::value>>
  constexpr Amount(Integer number) noexcept : value{static_cast<int64_t>(number)} {}

  constexpr operator int64_t() const noexcept { return value; }

  int64_t value = 0;
};

/* An integer that goes up and down. The collector keeps its last, lowest and highest value. */
struct Level {
  constexpr Level() noexcept = default;

  template <typename Integer, typename = std::enable_if_t<std::is_integral<Integer>::value>>
  constexpr Level(Integer number) noexcept : value{static_cast<int64_t>(number)} {}

  constexpr operator int64_t() const noexcept { return value; }

  int64_t value = 0;
};

}  // namespace hookline

using hookline_symbol = hookline::Symbol;
using hookline_amount = hookline::Amount;
using hookline_level = hookline::Level;

constexpr hookline_symbol hookline_symbol_of(const char* stable_text) noexcept {
  return hookline_symbol::from_stable(stable_text);
}
}
#else

#include <stdbool.h>

typedef struct hookline_str {
  const char* data;
  size_t size;
} hookline_str;

typedef struct hookline_symbol {
  const char* text;
} hookline_symbol;

typedef struct hookline_amount {
  int64_t value;
} hookline_amount;

typedef struct hookline_level {
  int64_t value;
} hookline_level;

static inline hookline_symbol hookline_symbol_of(const char* stable_text) {
  const hookline_symbol symbol = {stable_text};
  return symbol;
}

#endif

/* These, and hookline_symbol_of, read the same in C and in C++. */
static inline hookline_str hookline_str_n(const char* data, size_t size) {
  const hookline_str text = {data, size};
  return text;
}

static inline hookline_str hookline_str_of(const char* text) {
  return hookline_str_n(text, text ? HOOKLINE_LIBC_(strlen)(text) : 0);
}

static inline hookline_amount hookline_amount_of(int64_t value) {
  const hookline_amount amount = {value};
  return amount;
}

static inline hookline_level hookline_level_of(int64_t value) {
  const hookline_level level = {value};
  return level;
}

#endif
