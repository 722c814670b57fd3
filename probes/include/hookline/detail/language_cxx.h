/* Declarations in C++17: a hook is an aggregate with static member functions. The expansion holds
 * no template, so it may stand inside `extern "C"`, and no static data, which would pin a plugin
 * in memory. */
#ifndef HOOKLINE_DETAIL_LANGUAGE_CXX_H
#define HOOKLINE_DETAIL_LANGUAGE_CXX_H

#include <hookline/detail/fire.h>

#define HOOKLINE_EXTERN_ extern "C"
#define HOOKLINE_FUNCTION_ HOOKLINE_HIDDEN_ static
#define HOOKLINE_NOEXCEPT_ noexcept
#define HOOKLINE_VOID_
#define HOOKLINE_DEFINE_(id, function) hookline_##function
#define HOOKLINE_CALL_(hook, function) hook::hookline_##function
#define HOOKLINE_ZEROED_(type, name) \
  type name {}

/* A result is passed by reference. */
#define HOOKLINE_PARAMETER_1_(type) type&
#define HOOKLINE_VALUE_1_(name) field_##name
#define HOOKLINE_ARGUMENT_1_(value) value

#define HOOKLINE_TYPE_OF_(type) (::hookline::detail::type_of<type>())
#define HOOKLINE_PACK_(type, words, value) \
  ::hookline::detail::pack<std::remove_cv_t<type>>(words, value)
#define HOOKLINE_UNPACK_(type, words, value) value = ::hookline::detail::Reader{words}.next<type>()

extern "C++" {
namespace hookline::detail {

template <typename Field>
constexpr int type_of() noexcept {
  using T = std::remove_cv_t<Field>;
  if constexpr (std::is_same_v<T, bool>) {
    return HOOKLINE_TYPE_BOOL;
  } else if constexpr (std::is_enum_v<T>) {
    return type_of<std::underlying_type_t<T>>();
  } else if constexpr (std::is_integral_v<T>) {
    constexpr int first = std::is_signed_v<T> ? HOOKLINE_TYPE_I8 : HOOKLINE_TYPE_U8;
    return sizeof(T) > 8 ? 0 : first + (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
  } else {
    return std::is_same_v<T, float>              ? HOOKLINE_TYPE_FLOAT
           : std::is_same_v<T, double>           ? HOOKLINE_TYPE_DOUBLE
           : std::is_same_v<T, const char*>      ? HOOKLINE_TYPE_C_STRING
           : std::is_same_v<T, std::string_view> ? HOOKLINE_TYPE_STRING
           : std::is_same_v<T, Symbol>           ? HOOKLINE_TYPE_SYMBOL
           : std::is_same_v<T, Amount>           ? HOOKLINE_TYPE_AMOUNT
           : std::is_same_v<T, Level>            ? HOOKLINE_TYPE_LEVEL
           : std::is_pointer_v<T>                ? HOOKLINE_TYPE_POINTER
                                                 : HOOKLINE_TYPE_UNSUPPORTED;
  }
}

/* Fields cross module and language borders as words, never as a struct, because C, libstdc++ and
 * libc++ each lay a string view out in their own way. */
template <typename T>
HOOKLINE_INLINE_ void pack([[maybe_unused]] uint64_t* words,
                           [[maybe_unused]] const T& value) noexcept {
  if constexpr (std::is_same_v<T, std::string_view>) {
    pack(words, value.data());
    words[1] = value.size();
  } else if constexpr (std::is_same_v<T, Symbol>) {
    pack(words, value.c_str());
  } else if constexpr (std::is_pointer_v<T>) {
    words[0] = reinterpret_cast<uintptr_t>(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t> bits = 0;
    memcpy(&bits, &value, sizeof bits);
    words[0] = bits;
  } else if constexpr (type_of<T>() != 0) {
    words[0] = static_cast<uint64_t>(static_cast<int64_t>(value));
  }
}

struct Reader {
  const uint64_t* words;

  template <typename Field, typename T = std::remove_cv_t<Field>>
  HOOKLINE_INLINE_ T next() noexcept {
    if constexpr (std::is_same_v<T, std::string_view>) {
      const char* data = next<const char*>();
      return {data, next<size_t>()};
    } else if constexpr (std::is_same_v<T, Symbol>) {
      return Symbol::from_stable(next<const char*>());
    } else if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(next<uintptr_t>());
    } else if constexpr (std::is_floating_point_v<T>) {
      const auto bits = next<std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>();
      T value = 0;
      memcpy(&value, &bits, sizeof bits);
      return value;
    } else if constexpr (type_of<T>() != 0) {
      return static_cast<T>(*words++);
    } else {
      return T{};
    }
  }
};

template <typename Span>
class Scope {
 public:
  HOOKLINE_HIDDEN_ HOOKLINE_INLINE_ explicit Scope(hookline_token token) noexcept : token_{token} {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  HOOKLINE_HIDDEN_ HOOKLINE_INLINE_ ~Scope() {
    if (HOOKLINE_WAS_BEGUN_(token_)) Span::hookline_end_with(token_, &at_end);
  }

  typename Span::end at_end{};

 private:
  hookline_token token_;
};

}  // namespace hookline::detail
}

#define HOOKLINE_MEMBER_(type, name, flags, is_result) HOOKLINE_MEMBER_##is_result##_ type name;
#define HOOKLINE_MEMBER_0_
#define HOOKLINE_MEMBER_1_ mutable
#define HOOKLINE_READ_FIELD_(type, name, flags, is_result) hookline_reader.next<type>(),
#define HOOKLINE_WRITE_FIELD_(type, name, flags, is_result) \
  if (is_result) HOOKLINE_PACK_(type, hookline_at, name);   \
  hookline_at += HOOKLINE_TYPE_WORDS(HOOKLINE_TYPE_OF_(type));

/* clang-format off */
/* The fields of one part, and what hookline::listen needs to rebuild them from words. */
#define HOOKLINE_PAYLOAD_(self, part, kind, provider, name, ...)                       \
  HOOKLINE_FIELDS_(part, HOOKLINE_MEMBER_, __VA_ARGS__)                                \
  HOOKLINE_IDENTITY_FUNCTION_(kind, part, self, provider, name, __VA_ARGS__)            \
  static HOOKLINE_INLINE_ struct self hookline_read(                                   \
      [[maybe_unused]] ::hookline::detail::Reader hookline_reader) noexcept {          \
    return {HOOKLINE_FIELDS_(part, HOOKLINE_READ_FIELD_, __VA_ARGS__)};                \
  }                                                                                    \
  HOOKLINE_INLINE_ void hookline_write_results(uint64_t* hookline_at) const noexcept { \
    HOOKLINE_FIELDS_(part, HOOKLINE_WRITE_FIELD_, __VA_ARGS__)                         \
    (void)hookline_at;                                                                 \
  }

#define HOOKLINE_DECLARE_EVENT_(id, provider, name, ...)              \
  HOOKLINE_EXTERNS_(id, provider, name)                               \
  HOOKLINE_QUIET_BEGIN_                                               \
  struct name {                                                       \
    HOOKLINE_PAYLOAD_(name, MAIN, EVENT, provider, name, __VA_ARGS__) \
    HOOKLINE_EVENT_FUNCTIONS_(id, provider, name, __VA_ARGS__)        \
  };                                                                  \
  HOOKLINE_QUIET_END_                                                 \
  using id = struct name;                                             \
  HOOKLINE_EVENT_CHECKS_(__VA_ARGS__)

#define HOOKLINE_DECLARE_SPAN_WITH_(functions, id, provider, name, ...)                 \
  HOOKLINE_EXTERNS_(id, provider, name)                                                 \
  HOOKLINE_QUIET_BEGIN_                                                                 \
  struct name {                                                                         \
    struct begin { HOOKLINE_PAYLOAD_(begin, MAIN, SPAN, provider, name, __VA_ARGS__) }; \
    struct end { HOOKLINE_PAYLOAD_(end, END, SPAN, provider, name, __VA_ARGS__) };      \
    HOOKLINE_IDENTITY_FUNCTION_(SPAN, MAIN, id, provider, name, __VA_ARGS__)            \
    HOOKLINE_SPAN_FUNCTIONS_(functions, id, end, provider, name, __VA_ARGS__)           \
  };                                                                                    \
  HOOKLINE_QUIET_END_                                                                   \
  using id = struct name;                                                               \
  using id##_begin = id::begin;                                                         \
  using id##_end = id::end;                                                             \
  HOOKLINE_CHECKS_(__VA_ARGS__)
/* clang-format on */

#define HOOKLINE_SCOPE_VARIABLE_(variable, span, ...) \
  ::hookline::detail::Scope<span> variable { HOOKLINE_BEGIN_(span, __VA_ARGS__) }

#endif
