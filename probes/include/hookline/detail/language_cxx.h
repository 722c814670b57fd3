/* Declarations in C++: a hook is an aggregate that describes itself to the templates here. They are
 * instantiated only for the hooks that a file uses. The expansion of a declaration holds no
 * template, so it may stand inside `extern "C"`, and no static data, which would pin a plugin in
 * memory. */
#ifndef HOOKLINE_DETAIL_LANGUAGE_CXX_H
#define HOOKLINE_DETAIL_LANGUAGE_CXX_H

#include <hookline/detail/fire.h>

#define HOOKLINE_EXTERN_ extern "C"
#define HOOKLINE_GATE_(hook) hook::hookline_gate()
#define HOOKLINE_IDENTITY_(hook) hook::hookline_part::identify()
#define HOOKLINE_READ_(hook, words) ::hookline::detail::read<hook>(words)
#define HOOKLINE_CALL_FIRE_(hook, ...) hook::hookline_part::hookline_fire(__VA_ARGS__)
#define HOOKLINE_CALL_BEGIN_(span, ...) span::hookline_part::hookline_begin(__VA_ARGS__)
#define HOOKLINE_CALL_END_(span, ...) ::hookline::detail::LastPart<span>::hookline_end(__VA_ARGS__)
#define HOOKLINE_END_WITH_ZEROS_(span, token, last)               \
  do {                                                            \
    const ::hookline::detail::Scope<span> hookline_ending{token}; \
  } while (0)
#define HOOKLINE_SCOPE_VARIABLE_(variable, span, ...) \
  ::hookline::detail::Scope<span> variable { HOOKLINE_BEGIN_(span, __VA_ARGS__) }

#define HOOKLINE_FIELD_TYPES_                                                            \
  "an integer, an enum, bool, float, double, a pointer, const char*, std::string_view, " \
  "hookline::Symbol, hookline::Amount or hookline::Level"
#define HOOKLINE_NAME_TYPE_(type, key) \
  enum { hookline_code_of_##key = ::hookline::detail::Codec<type>::code };

extern "C++" {
namespace hookline {
namespace detail {

/* A type's hookline_type, and its way to words and back. Fields cross module and language borders
 * as words, never as a struct, because C, libstdc++ and libc++ each lay a string view out in their
 * own way. */
template <typename T, int Code>
struct NumberCodec {
  static constexpr int code = Code;
  static HOOKLINE_INLINE_ void pack(uint64_t* words, T value) noexcept {
    words[0] = static_cast<uint64_t>(static_cast<int64_t>(value));
  }
  static HOOKLINE_INLINE_ T read(const uint64_t* words) noexcept {
    return static_cast<T>(words[0]);
  }
};

template <typename T, int Code>
struct PointerCodec {
  static constexpr int code = Code;
  static HOOKLINE_INLINE_ void pack(uint64_t* words, T value) noexcept {
    words[0] = reinterpret_cast<uintptr_t>(value);
  }
  static HOOKLINE_INLINE_ T read(const uint64_t* words) noexcept {
    return reinterpret_cast<T>(words[0]);
  }
};

template <typename T, typename Bits, int Code>
struct RealCodec {
  static constexpr int code = Code;
  static HOOKLINE_INLINE_ void pack(uint64_t* words, T value) noexcept {
    Bits bits = 0;
    HOOKLINE_LIBC_(memcpy)(&bits, &value, sizeof bits);
    words[0] = bits;
  }
  static HOOKLINE_INLINE_ T read(const uint64_t* words) noexcept {
    const Bits bits = NumberCodec<Bits, 0>::read(words);
    T value = 0;
    HOOKLINE_LIBC_(memcpy)(&value, &bits, sizeof bits);
    return value;
  }
};

constexpr int integer_code(bool is_signed, size_t size) noexcept {
  return size > 8 ? 0
                  : (is_signed ? HOOKLINE_TYPE_I8 : HOOKLINE_TYPE_U8) + (size > 1) + (size > 2) +
                        (size > 4);
}

/* An unsupported type has an error of its own, so this one only has to add none. */
template <typename T, bool IsInteger = std::is_integral<T>::value,
          bool IsEnum = std::is_enum<T>::value>
struct OtherCodec {
  static constexpr int code = HOOKLINE_TYPE_UNSUPPORTED;
  static void pack(uint64_t*, const T&) noexcept;
  static T read(const uint64_t*) noexcept;
};

/* With `Same`, no specialisation is explicit, so none costs a file that does not use it. */
template <typename T, typename Same = T>
struct Codec : OtherCodec<T> {};

template <typename T>
struct OtherCodec<T, true, false> : NumberCodec<T, integer_code(T(-1) < T(1), sizeof(T))> {};
template <typename T>
struct OtherCodec<T, false, true> : NumberCodec<T, Codec<std::underlying_type_t<T>>::code> {};

template <typename T, typename Same>
struct Codec<const T, Same> : Codec<T> {};
template <typename T, typename Same>
struct Codec<T*, Same> : PointerCodec<Same, HOOKLINE_TYPE_POINTER> {};
template <typename Same>
struct Codec<const char*, Same> : PointerCodec<Same, HOOKLINE_TYPE_C_STRING> {};
template <typename Same>
struct Codec<bool, Same> : NumberCodec<Same, HOOKLINE_TYPE_BOOL> {};
template <typename Same>
struct Codec<float, Same> : RealCodec<Same, uint32_t, HOOKLINE_TYPE_FLOAT> {};
template <typename Same>
struct Codec<double, Same> : RealCodec<Same, uint64_t, HOOKLINE_TYPE_DOUBLE> {};
template <typename Same>
struct Codec<Amount, Same> : NumberCodec<Same, HOOKLINE_TYPE_AMOUNT> {};
template <typename Same>
struct Codec<Level, Same> : NumberCodec<Same, HOOKLINE_TYPE_LEVEL> {};

template <typename Same>
struct Codec<Symbol, Same> {
  static constexpr int code = HOOKLINE_TYPE_SYMBOL;
  static HOOKLINE_INLINE_ void pack(uint64_t* words, Same value) noexcept {
    words[0] = reinterpret_cast<uintptr_t>(value.c_str());
  }
  static HOOKLINE_INLINE_ Same read(const uint64_t* words) noexcept {
    return Same::from_stable(reinterpret_cast<const char*>(words[0]));
  }
};

template <typename Same>
struct Codec<hookline_str, Same> {
  static constexpr int code = HOOKLINE_TYPE_STRING;
  static HOOKLINE_INLINE_ void pack(uint64_t* words, Same value) noexcept {
    words[0] = reinterpret_cast<uintptr_t>(value.data());
    words[1] = value.size();
  }
  static HOOKLINE_INLINE_ Same read(const uint64_t* words) noexcept {
    return {reinterpret_cast<const char*>(words[0]),
            static_cast<typename Same::size_type>(words[1])};
  }
};

/* One field of a Payload. A result is passed by reference. Each function moves `at` past it. */
template <typename T, int Flags, typename Payload, T Payload::*Member>
struct Field {
  static constexpr bool is_result = (Flags & HOOKLINE_FIELD_RESULT) != 0;
  using Parameter = std::conditional_t<is_result, T&, T>;
  static constexpr int words = HOOKLINE_TYPE_WORDS(Codec<T>::code);

  static constexpr hookline_field describe() noexcept { return {nullptr, Codec<T>::code, Flags}; }

  template <typename Word>
  static HOOKLINE_INLINE_ Word* take(Word*& at) noexcept {
    at += words;
    return at - words;
  }

  static HOOKLINE_INLINE_ Parameter of(Payload& payload) noexcept { return payload.*Member; }
  static HOOKLINE_INLINE_ T read(const uint64_t*& at) noexcept { return Codec<T>::read(take(at)); }

  static HOOKLINE_INLINE_ void pack(uint64_t*& at, const T& value) noexcept {
    Codec<T>::pack(take(at), value);
  }

  static HOOKLINE_INLINE_ void write_result(uint64_t*& at, const Payload& payload) noexcept {
    if (is_result) Codec<T>::pack(at, payload.*Member);
    at += words;
  }

  static HOOKLINE_INLINE_ void return_result(uint64_t*& at, const T& value) noexcept {
    assign(value, take(at), std::integral_constant<bool, is_result>{});
  }

  static HOOKLINE_INLINE_ void assign(const T&, const uint64_t*, std::false_type) noexcept {}
  static HOOKLINE_INLINE_ void assign(const T& result, const uint64_t* at,
                                      std::true_type) noexcept {
    const_cast<T&>(result) = Codec<T>::read(at);
  }

#if HOOKLINE_ACTIVE
  static HOOKLINE_INLINE_ void touch(uint64_t*& at) noexcept {
    hookline_touch_(Codec<T>::code, take(at));
  }
#endif
};

/* Evaluates an expression for each element of a pack, in order. */
#define HOOKLINE_FOR_PACK_(expression)                     \
  {                                                        \
    const int hookline_each[] = {0, ((expression), 0)...}; \
    (void)hookline_each;                                   \
  }

template <typename... Numbers>
constexpr int sum(Numbers... numbers) noexcept {
  int total = 0;
  HOOKLINE_FOR_PACK_(total += numbers)
  return total;
}

#if HOOKLINE_ACTIVE
/* What a part has in its hook's group. */
template <hookline_state_& State, const hookline_record& Record, hookline_site_& Site,
          hookline_site_& Twin>
struct Group {
  template <int Flags, int Which, typename... Fields, size_t Size>
  static HOOKLINE_INLINE_ uint64_t deliver(uint64_t (&hookline_words)[Size], uint64_t hookline_bits,
                                           int hookline_how) noexcept {
    constexpr int count = sum(Fields::words...);
    uint64_t* at = hookline_words;
    HOOKLINE_DELIVER_(Flags, Which, State, Record, count, int{Size},
                      HOOKLINE_FOR_PACK_(Fields::touch(at)), call<Twin>(hookline_words),
                      call<Site>(hookline_words))
    (void)at;
    return hookline_bits;
  }

  template <hookline_site_& Function>
  static HOOKLINE_INLINE_ void call(const uint64_t (&words)[HOOKLINE_FEW_]) noexcept {
    Function(HOOKLINE_FEW_OF_(words));
  }
  template <hookline_site_& Function>
  static HOOKLINE_INLINE_ void call(const uint64_t (&words)[HOOKLINE_ALL_]) noexcept {
    Function(HOOKLINE_ALL_OF_(words));
  }
};
#endif

template <typename... Given>
hookline_token refuse(const Given&...) noexcept {
  static_assert(sizeof...(Given) == 0,
                "hookline: the number of values is wrong; give one argument for each declared "
                "field, and those flagged at_end to HOOKLINE_END");
  return {};
}

/* What the macros call. The last parameter is the dispatch flags. It also gives a hook without
 * fields a macro argument to pass. These functions show in stacks, so their names are short of the
 * fields' details. */
HOOKLINE_QUIET_BEGIN_
template <typename Hook, typename Payload, typename... Parameters>
struct HOOKLINE_HIDDEN_ Calls {
  static HOOKLINE_COLD_ void hookline_fire(Parameters... values, int how) noexcept {
    static_assert(std::is_same<Hook, Payload>::value, HOOKLINE_FIRE_IS_FOR_EVENTS_);
    Payload::hookline_part::send(0, how, values...);
  }

  static HOOKLINE_COLD_ hookline_token hookline_begin(Parameters... values, int) noexcept {
    static_assert(!std::is_same<Hook, Payload>::value, HOOKLINE_ONLY_SPANS_BEGIN_);
    return {Payload::hookline_part::send(0, 0, values...)};
  }

  static HOOKLINE_COLD_ void hookline_end(hookline_token token, Parameters... values,
                                          int) noexcept {
    static_assert(!std::is_same<Hook, Payload>::value, HOOKLINE_ONLY_SPANS_BEGIN_);
    Payload::hookline_part::send(token.bits, 0, values...);
  }

  /* These are chosen when the number of values is wrong. */
  template <typename... Given,
            std::enable_if_t<sizeof...(Given) != sizeof...(Parameters) + 1, int> = 0>
  static void hookline_fire(const Given&... given) noexcept {
    refuse(given...);
  }
  template <typename... Given,
            std::enable_if_t<sizeof...(Given) != sizeof...(Parameters) + 1, int> = 0>
  static hookline_token hookline_begin(const Given&... given) noexcept {
    return refuse(given...);
  }
  template <typename... Given,
            std::enable_if_t<sizeof...(Given) != sizeof...(Parameters) + 2, int> = 0>
  static void hookline_end(const Given&... given) noexcept {
    refuse(given...);
  }
};

#if HOOKLINE_ACTIVE
/* The same for vm::method alone, whose one field is its name. */
template <typename Hook, typename Payload, typename... Parameters>
struct HOOKLINE_HIDDEN_ ShortcutCalls : Calls<Hook, Payload, Parameters...> {
  static HOOKLINE_COLD_ uint64_t hookline_begin_in_full(uint64_t name) noexcept {
    Symbol symbol = Symbol::from_stable(reinterpret_cast<const char*>(name));
    return Payload::hookline_part::send(0, 0, symbol);
  }

  static HOOKLINE_COLD_ void hookline_end_in_full(uint64_t token) noexcept {
    Payload::hookline_part::send(token, 0);
  }

  static HOOKLINE_INLINE_ hookline_token hookline_begin(Symbol name, int) noexcept {
    const uint64_t gate = hookline_load_gate_(Hook::hookline_gate());
    return {hookline_shortcut_.begin(reinterpret_cast<uintptr_t>(name.c_str()), gate,
                                     hookline_begin_in_full)};
  }

  static HOOKLINE_INLINE_ void hookline_end(hookline_token token, int) noexcept {
    hookline_shortcut_.end(token.bits, hookline_end_in_full);
  }
};
#else
template <typename Hook, typename Payload, typename... Parameters>
struct ShortcutCalls : Calls<Hook, Payload, Parameters...> {};
#endif
HOOKLINE_QUIET_END_

/* The end of a span, or an event itself. */
template <typename Hook, typename = typename Hook::hookline_span>
typename Hook::end::hookline_part* last_part(int);
template <typename Hook>
typename Hook::hookline_part* last_part(...);
template <typename Hook>
using LastPart = std::remove_pointer_t<decltype(last_part<Hook>(0))>;

/* An event, or one half of a span. Payload is the struct of its fields. */
template <typename Hook, int Flags, int Which, typename InGroup, typename Payload,
          typename... Fields>
struct HOOKLINE_HIDDEN_ Part
    : std::conditional_t<(Flags & HOOKLINE_HOOK_HAS_SHORTCUT) != 0,
                         ShortcutCalls<Hook, Payload, typename Fields::Parameter...>,
                         Calls<Hook, Payload, typename Fields::Parameter...>> {
  using Values = Payload;
  static constexpr int words = sum(Fields::words...);

  /* The hook's names are its provider's, its own and its fields', each with a NUL after it. In
   * front of a field's name is the digit of its part. */
  static hookline_identity identify() noexcept {
    hookline_field parts[2][HOOKLINE_MAX_ARGUMENTS] = {};
    Hook::hookline_part::describe(parts[0]);
    LastPart<Hook>::describe(parts[1]);
    const hookline_field* next[2] = {parts[0], parts[1]};
    const char* name = Hook::hookline_names;
    hookline_identity identity = {name, after(name), Flags, Which, {}};
    name = identity.name;
    for (hookline_field* field = identity.fields; *(name = after(name)) != 0; ++field) {
      *field = *next[*name - '0']++;
      field->name = name + 1;
    }
    return identity;
  }

  static const char* after(const char* name) noexcept {
    return name + HOOKLINE_LIBC_(strlen)(name) + 1;
  }

  static HOOKLINE_INLINE_ void describe(hookline_field* field) noexcept {
    HOOKLINE_FOR_PACK_(*field++ = Fields::describe())
    (void)field;
  }

  static HOOKLINE_INLINE_ Payload read(const uint64_t* at) noexcept {
    (void)at;
    return {Fields::read(at)...};
  }

  static HOOKLINE_INLINE_ void write_results(const Payload& payload, uint64_t* at) noexcept {
    HOOKLINE_FOR_PACK_(Fields::write_result(at, payload))
    (void)payload, (void)at;
  }

  static HOOKLINE_INLINE_ void end_with(hookline_token token, Payload& payload) noexcept {
    Part::hookline_end(token, Fields::of(payload)..., 0);
    (void)payload;
  }

#if HOOKLINE_ACTIVE
  /* `token` is that of an end. It returns the token of a begin. */
  static HOOKLINE_INLINE_ uint64_t send(uint64_t token, int how,
                                        typename Fields::Parameter&... values) noexcept {
    const hookline_gate_word_* const gate = Hook::hookline_gate();
    uint64_t packed[words < HOOKLINE_FEW_ ? HOOKLINE_FEW_ : HOOKLINE_ALL_];
    uint64_t* at = packed;
    HOOKLINE_FOR_PACK_(Fields::pack(at, values))
    if (words == 0) packed[0] = 0;
    token = InGroup::template deliver<Flags, Which, Fields...>(
        packed, Which == HOOKLINE_PART_END ? token : hookline_load_gate_(gate), how);
    at = packed;
    if (token & HOOKLINE_TOKEN_LISTENED) HOOKLINE_FOR_PACK_(Fields::return_result(at, values))
    (void)at;
    return token;
  }
#else
  static HOOKLINE_INLINE_ uint64_t send(uint64_t, int, typename Fields::Parameter&...) noexcept {
    return 0;
  }
#endif
};

template <typename Payload>
HOOKLINE_INLINE_ Payload read(const uint64_t* words) noexcept {
  using Values = typename Payload::hookline_part::Values;
  static_assert(std::is_same<Payload, Values>::value,
                "hookline: a span has no fields of its own; name its ::begin or its ::end");
  return Payload::hookline_part::read(words);
}

template <typename Span>
class Scope {
 public:
  HOOKLINE_HIDDEN_ HOOKLINE_INLINE_ explicit Scope(hookline_token token) noexcept : token_{token} {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  HOOKLINE_HIDDEN_ HOOKLINE_INLINE_ ~Scope() {
    if (HOOKLINE_WAS_BEGUN_(token_)) LastPart<Span>::end_with(token_, at_end);
  }

  typename LastPart<Span>::Values at_end{};

 private:
  hookline_token token_;
};

}  // namespace detail
}  // namespace hookline
}

/* clang-format off */

#if HOOKLINE_ACTIVE
#define HOOKLINE_GROUP_(id, part)                                               \
  ::hookline::detail::Group<hookline_state_##id, hookline_record_##id,          \
                            hookline_site_##part##id, hookline_twin_##part##id>
#define HOOKLINE_GATE_FUNCTION_(kind, id, provider, name, symbol, flags, ...)   \
  static HOOKLINE_INLINE_ const hookline_gate_word_* hookline_gate() noexcept { \
    HOOKLINE_EMIT_HOOK_(kind, symbol, provider, name, flags, __VA_ARGS__)       \
    return &hookline_gate_##id;                                                 \
  }
#else
#define HOOKLINE_GROUP_(id, part) void
#define HOOKLINE_GATE_FUNCTION_(...)
#endif

/* For Part::identify. This is much cheaper to compile than a hookline_identity. */
#define HOOKLINE_NAME_FIELD_(type, name, key, flags, is_result, is_label, is_at_end) \
  "\0" #is_at_end #name
#define HOOKLINE_NAMES_(provider, name, n, ...)                                          \
  HOOKLINE_UNUSED_ static constexpr const char* hookline_names =                         \
      #provider "\0" #name HOOKLINE_PP_EACH_##n(HOOKLINE_NAME_FIELD_, __VA_ARGS__) "\0";

#define HOOKLINE_MEMBER_(type, name, key, flags, is_result, ...) \
  HOOKLINE_PP_IF_##is_result(mutable) type name;
#define HOOKLINE_DESCRIBE_FIELD_(type, name, key, flags, ...) \
  , ::hookline::detail::Field<type, flags, hookline_own, &hookline_own::name>
#define HOOKLINE_PAYLOAD_(self, hook, id, flags, part, n, ...)                    \
  using hookline_own = struct self;                                               \
  HOOKLINE_PP_EACH_##n(HOOKLINE_MEMBER_, __VA_ARGS__)                             \
  using hookline_part = ::hookline::detail::Part<hook, flags, HOOKLINE_IN_##part, \
      HOOKLINE_GROUP_(id, part), hookline_own                                     \
      HOOKLINE_PP_EACH_##n(HOOKLINE_DESCRIBE_FIELD_, __VA_ARGS__)>;

#define HOOKLINE_DEFINE_EVENT_(id, provider, name, symbol, flags, n, ...)              \
  HOOKLINE_CHECK_EVENT_(flags, n, __VA_ARGS__)                                         \
  HOOKLINE_EXTERNS_(id, symbol)                                                        \
  struct name {                                                                        \
    HOOKLINE_PAYLOAD_(name, hookline_own, id, flags, MAIN_, n, __VA_ARGS__)            \
    HOOKLINE_NAMES_(provider, name, n, __VA_ARGS__)                                    \
    HOOKLINE_GATE_FUNCTION_(EVENT_, id, provider, name, symbol, flags, n, __VA_ARGS__) \
  };                                                                                   \
  using id = struct name;

#define HOOKLINE_DEFINE_SPAN_(kind, id, provider, name, symbol, flags, all, main, at_end) \
  HOOKLINE_CHECK_SPAN_(flags, all, main, at_end)                                          \
  HOOKLINE_EXTERNS_(id, symbol)                                                           \
  HOOKLINE_SITES_(END_, id, symbol ".END")                                                \
  struct name {                                                                           \
    using hookline_span = struct name;                                                    \
    struct begin {                                                                        \
      HOOKLINE_WITH_(HOOKLINE_PAYLOAD_, main, begin, hookline_span, id, flags, MAIN_)     \
    };                                                                                    \
    struct end {                                                                          \
      HOOKLINE_WITH_(HOOKLINE_PAYLOAD_, at_end, end, hookline_span, id, flags, END_)      \
    };                                                                                    \
    using hookline_part = begin::hookline_part;                                           \
    HOOKLINE_WITH_(HOOKLINE_NAMES_, all, provider, name)                                  \
    HOOKLINE_WITH_(HOOKLINE_GATE_FUNCTION_, all, kind, id, provider, name, symbol, flags) \
  };                                                                                      \
  using id = struct name;                                                                 \
  using id##_begin = id::begin;                                                           \
  using id##_end = id::end;

/* clang-format on */

#endif
