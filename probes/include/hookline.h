/* hookline.h, version 0.1.0: hooks for language runtimes, in one file.
 *
 * SPDX-License-Identifier: Apache-2.0 OR MIT
 * Use it under the Apache License, Version 2.0, or under the MIT licence at the end of this comment.
 *
 * Include it wherever you fire a hook. In one C or C++ file of the program, best one of its own, say
 *
 *   #define HOOKLINE_IMPLEMENTATION
 *   #include "hookline.h"
 *
 * The program then has the fast lane, hookline_intern and hookline_retire, and needs only libc.
 *
 *   HOOKLINE_SCOPE(vm_method, hookline_symbol_of("Cart.total"));   a call, until the scope ends
 *   HOOKLINE_SWITCH_STACK((uintptr_t)coroutine);                   this thread runs that one now
 *
 * `hookline run --methods -- your-program` counts the calls. The first two parts below describe the
 * standard events and the macros. scripts/single-header in hookline's sources generates this file.
 *
 * MIT License
 *
 * Copyright (c) The hookline authors
 *
 * Permission is hereby granted, free of charge, to any person obtaining a copy
 * of this software and associated documentation files (the "Software"), to deal
 * in the Software without restriction, including without limitation the rights
 * to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
 * copies of the Software, and to permit persons to whom the Software is
 * furnished to do so, subject to the following conditions:
 *
 * The above copyright notice and this permission notice shall be included in all
 * copies or substantial portions of the Software.
 *
 * THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR
 * IMPLIED, INCLUDING BUT NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY,
 * FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE
 * AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER
 * LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM,
 * OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE
 * SOFTWARE.
 */
#ifndef HOOKLINE_H
#define HOOKLINE_H

#define HOOKLINE_VERSION "0.1.0"
#define HOOKLINE_VERSION_NUMBER 100 /* two digits for each part */

/* ---- probes/include/hookline/vm.h ---- */
/* The standard events of a language runtime. The collector reports them under the names that it
 * uses for HotSpot, CPython, Ruby and PHP. A hook that a program never fires costs it nothing.
 *
 * C++ names them hookline::vm::gc and so on; both languages accept vm_gc. */
#ifndef HOOKLINE_VM_H
#define HOOKLINE_VM_H

/* ---- probes/include/hookline/hook.h ---- */
/* Declare a hook once, and fire it anywhere. Header-only, for C99 and C++14.
 *
 *   namespace shop {
 *   HOOKLINE_HOOK(shop, order_placed, (std::uint64_t, id), (std::string_view, country));
 *   HOOKLINE_SPAN(shop, checkout, (std::string_view, payment));
 *   }
 *
 *   void buy() {
 *     HOOKLINE_SCOPE(shop::checkout, "card");
 *     HOOKLINE_FIRE(shop::order_placed, next_id(), "NZ");
 *   }
 *
 * C names the same hooks shop_order_placed and shop_checkout, and so may C++.
 *
 *   HOOKLINE_FIRE --- gate shut: two instructions, and no argument is evaluated
 *                 \-- gate open --+-- USDT probe shop:order_placed (hookline run, bpftrace)
 *                                 +-- listeners (<hookline/registry.h>)
 *
 * A field is (type, name, flags...). Its type is an integer, an enum, bool, float, double, a
 * pointer, const char*, or one of those in <hookline/types.h>. Its flags are:
 *
 *   label      the collector keeps a row for each value; strings and Symbols have it already
 *   no_label   a string or Symbol that would make too many rows
 *   result     a listener may write it; pass a variable in C++, and its address in C
 *   at_end     the span's end carries it
 *
 * A bare word among the fields is a flag of the hook:
 *
 *   hot        it may fire on every call or object, so the collector never traps it unasked
 *   reversed   agents hear it in reverse order
 *   async      the span may end on another thread
 *
 * Hooks are real on 64-bit Linux for x86-64 and arm64, where HOOKLINE_ACTIVE is 1. Elsewhere, and
 * under -DHOOKLINE_DISABLE, they are still type-checked and compile to nothing. */
#ifndef HOOKLINE_HOOK_H
#define HOOKLINE_HOOK_H

/* ---- probes/include/hookline/detail/fire.h ---- */
/* The test of a gate, and the cold path that runs once it is open. C and C++ share them.
 *
 * A part is an event, or one half of a span. Its fields travel as 64-bit words, and its token
 * follows the last of them. Only an async span shows the token in its notes, and to listeners. */
#ifndef HOOKLINE_DETAIL_FIRE_H
#define HOOKLINE_DETAIL_FIRE_H

/* ---- probes/include/hookline/detail/items.h ---- */
/* Reads a declaration, and checks it.
 *
 * After the provider and the name come the items: a bare word is a flag of the hook, and a tuple is
 * a field. Every file pays for every declaration that it includes, so the items are read just once.
 * That gives the hook's flags and three lists of fields: all of them, those of the event or the
 * begin, and those of the end. The language's header gets these.
 *
 * A list is `n, ~, fields...`, where n counts the `~` too. HOOKLINE_PP_EACH_n walks it. A field is
 *
 *   (type, name, key, flag bits, is_result, is_label, is_at_end)
 *
 * where `key` is an identifier that no other field of any hook has.
 *
 * An item that cannot be read becomes a sentence, and is left out of the lists. The rest of the
 * declaration therefore compiles, and the one error is a static assertion with that sentence. */
#ifndef HOOKLINE_DETAIL_ITEMS_H
#define HOOKLINE_DETAIL_ITEMS_H

/* ---- probes/include/hookline/detail/preprocessor.h ---- */
/* General preprocessor tools, in strict C99 and C++14: no __VA_OPT__, no empty variadic list. */
#ifndef HOOKLINE_DETAIL_PREPROCESSOR_H
#define HOOKLINE_DETAIL_PREPROCESSOR_H

#define HOOKLINE_PP_CAT(a, b) HOOKLINE_PP_CAT_(a, b)
#define HOOKLINE_PP_CAT_(a, b) a##b
#define HOOKLINE_PP_TEXT(x) HOOKLINE_PP_TEXT_(x)
#define HOOKLINE_PP_TEXT_(x) #x
#define HOOKLINE_PP_UNPACK(...) __VA_ARGS__
#define HOOKLINE_PP_DROP(...)
#define HOOKLINE_PP_IF_0(...)
#define HOOKLINE_PP_IF_1(...) __VA_ARGS__

/* A macro that expands to `~, x,` in front of a default makes x the second argument. */
#define HOOKLINE_PP_SECOND(...) HOOKLINE_PP_SECOND_(__VA_ARGS__)
#define HOOKLINE_PP_SECOND_(first, second, ...) second

/* Each gives `yes` or `no`. IF_TUPLE asks only whether x starts with a parenthesis. */
#define HOOKLINE_PP_IF_TUPLE(x, yes, no) HOOKLINE_PP_THIRD_(HOOKLINE_PP_SHIFT_ x, yes, no, ~)
#define HOOKLINE_PP_IF_EMPTY(x, yes, no) \
  HOOKLINE_PP_THIRD_(HOOKLINE_PP_FIRST_ x(HOOKLINE_PP_SHIFT_)(), yes, no, ~)
#define HOOKLINE_PP_IF_ONE_TUPLE(x, yes, no) \
  HOOKLINE_PP_THIRD_(HOOKLINE_PP_SKIP_ x(HOOKLINE_PP_SHIFT_)(), yes, no, ~)
#define HOOKLINE_PP_SKIP_(...) HOOKLINE_PP_FIRST_
#define HOOKLINE_PP_SHIFT_(...) ~,
#define HOOKLINE_PP_FIRST_(...) HOOKLINE_PP_FIRST_OF_(__VA_ARGS__, ~)
#define HOOKLINE_PP_FIRST_OF_(first, ...) first
#define HOOKLINE_PP_THIRD_(...) HOOKLINE_PP_THIRD_OF_(__VA_ARGS__)
#define HOOKLINE_PP_THIRD_OF_(first, second, third, ...) third

#define HOOKLINE_PP_COUNT(...)                                                                    \
  HOOKLINE_PP_COUNT_(__VA_ARGS__, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, \
                     12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, ~)
#define HOOKLINE_PP_COUNT_(a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16,  \
                           a17, a18, a19, a20, a21, a22, a23, a24, a25, a26, a27, a28, count, ...) \
  count

/* clang-format off */

/* HOOKLINE_PP_MAP_n(m, c, n arguments) gives `, m(c, x)` for each argument but the last. */
#define HOOKLINE_PP_MAP_1(m, c, last)
#define HOOKLINE_PP_MAP_2(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_1(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_3(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_2(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_4(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_3(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_5(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_4(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_6(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_5(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_7(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_6(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_8(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_7(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_9(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_8(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_10(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_9(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_11(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_10(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_12(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_11(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_13(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_12(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_14(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_13(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_15(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_14(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_16(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_15(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_17(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_16(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_18(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_17(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_19(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_18(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_20(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_19(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_21(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_20(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_22(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_21(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_23(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_22(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_24(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_23(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_25(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_24(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_26(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_25(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_27(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_26(m, c, __VA_ARGS__)
#define HOOKLINE_PP_MAP_28(m, c, x, ...) , m(c, x) HOOKLINE_PP_MAP_27(m, c, __VA_ARGS__)

/* HOOKLINE_PP_EACH_n(m, n arguments) gives `m x` for each argument but the first, so a list with
 * no tuples still has one argument. Taking three at a time keeps a compiler's notes short. */
#define HOOKLINE_PP_EACH_1(m, h)
#define HOOKLINE_PP_EACH_2(m, h, a) m a
#define HOOKLINE_PP_EACH_3(m, h, a, b) m a m b
#define HOOKLINE_PP_EACH_4(m, h, a, b, c) m a m b m c
#define HOOKLINE_PP_EACH_5(m, h, a, b, c, d) m a m b m c m d
#define HOOKLINE_PP_EACH_6(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_3(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_7(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_4(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_8(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_5(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_9(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_6(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_10(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_7(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_11(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_8(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_12(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_9(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_13(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_10(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_14(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_11(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_15(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_12(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_16(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_13(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_17(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_14(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_18(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_15(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_19(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_16(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_20(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_17(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_21(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_18(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_22(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_19(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_23(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_20(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_24(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_21(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_25(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_22(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_26(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_23(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_27(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_24(m, ~, __VA_ARGS__)
#define HOOKLINE_PP_EACH_28(m, h, a, b, c, ...) m a m b m c HOOKLINE_PP_EACH_25(m, ~, __VA_ARGS__)

/* clang-format on */

#endif

/* ---- probes/include/hookline/layout.h ---- */
/* The binary layout of hooks: what a compiled program shows to tracers, to the collector and to
 * the registry. Programs built against one version stay readable for ever, so a change here needs
 * a new HOOKLINE_LAYOUT_VERSION. docs/embedding/layout.md describes the same bytes in prose. */
#ifndef HOOKLINE_LAYOUT_H
#define HOOKLINE_LAYOUT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define HOOKLINE_STATIC_ASSERT_ static_assert
#elif defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L
#define HOOKLINE_STATIC_ASSERT_ _Static_assert
#elif defined(__GNUC__)
/* In C99 glibc has a macro of this name, which drops the message. The empty word hides it. */
#define HOOKLINE_STATIC_ASSERT_ __extension__ _Static_assert HOOKLINE_NOTHING_
#define HOOKLINE_NOTHING_
#else
#define HOOKLINE_STATIC_ASSERT_(holds, message) extern char hookline_assertion_[(holds) ? 1 : -1]
#endif

#define HOOKLINE_LAYOUT_VERSION 1

/* Both notes have this owner. The type of a schema note is its layout version. */
#define HOOKLINE_NOTE_OWNER "hookline"
#define HOOKLINE_MODULE_NOTE_BASE 0x100

/* The most arguments that USDT gives one probe. */
#define HOOKLINE_MAX_ARGUMENTS 12

/* A schema is these bytes, with no padding:
 *
 *   u8 hookline_hook_flag bits, u8 field count, provider NUL, name NUL,
 *   and for each field: u8 hookline_type, u8 hookline_field_flag bits, name NUL. */
enum hookline_hook_flag {
  HOOKLINE_HOOK_SPAN = 1,
  HOOKLINE_HOOK_HOT = 2,
  HOOKLINE_HOOK_REVERSED = 4,
  HOOKLINE_HOOK_HAS_LANE = 8, /* the headers always set it; a collector refuses a hook without it */
  HOOKLINE_HOOK_ASYNC = 16,   /* a span that may end on another thread; its notes list the token */
  HOOKLINE_HOOK_HAS_SHORTCUT = 32 /* vm::method, whose call sites use hookline_shortcut */
};

enum hookline_field_flag {
  HOOKLINE_FIELD_LABEL = 1,
  HOOKLINE_FIELD_NO_LABEL = 2,
  HOOKLINE_FIELD_RESULT = 4,
  HOOKLINE_FIELD_AT_END = 8
};

/* A field travels as one 64-bit word. Bit 7 of its type says that the word is signed, and bit 6
 * that a second word, the length, follows. */
enum hookline_type {
  HOOKLINE_TYPE_UNSUPPORTED = 0x00,
  HOOKLINE_TYPE_BOOL = 0x01,
  HOOKLINE_TYPE_U8 = 0x02,
  HOOKLINE_TYPE_U16 = 0x03,
  HOOKLINE_TYPE_U32 = 0x04,
  HOOKLINE_TYPE_U64 = 0x05,
  HOOKLINE_TYPE_FLOAT = 0x06,
  HOOKLINE_TYPE_DOUBLE = 0x07,
  HOOKLINE_TYPE_POINTER = 0x08,
  HOOKLINE_TYPE_C_STRING = 0x09,
  HOOKLINE_TYPE_SYMBOL = 0x0a,
  HOOKLINE_TYPE_STRING = 0x4b,
  HOOKLINE_TYPE_I8 = 0x82,
  HOOKLINE_TYPE_I16 = 0x83,
  HOOKLINE_TYPE_I32 = 0x84,
  HOOKLINE_TYPE_I64 = 0x85,
  HOOKLINE_TYPE_AMOUNT = 0x8c,
  HOOKLINE_TYPE_LEVEL = 0x8d
};

#define HOOKLINE_TYPE_IS_SIGNED(type) (((type) >> 7) & 1)
#define HOOKLINE_TYPE_WORDS(type) (1 + (((type) >> 6) & 1))

/* One for each hook and module, in section `.probes`. The two halves of a span share one, so an
 * interest in either opens both. A call site tests all 64 bits at once. The kernel updates a
 * semaphore with a plain write, so each party writes its own bytes and no others. */
struct hookline_gate {
  uint16_t tracers;   /* the USDT semaphore */
  uint16_t lane;      /* the semaphore of the twin sites */
  uint32_t listeners; /* hookline_gate_bit, which the runtime library changes atomically */
};

enum hookline_gate_bit {
  HOOKLINE_GATE_LISTENED = 1,
  HOOKLINE_GATE_LEASED = 0x10000 /* the lane counts it for a collector that cannot use probes */
};

/* A hook has a twin this many bytes after each USDT site. The twin runs only for an event that the
 * lane does not take, so a collector that probes it and reads the lane sees each event exactly
 * once. */
#define HOOKLINE_TWIN_DISTANCE 16

/* The registry's end of one hook. It gets the fields as words, and may rewrite results. */
struct hookline_channel {
  void (*dispatch)(const struct hookline_channel* self, uint64_t* words, int flags);
};

enum hookline_dispatch_flag { HOOKLINE_DISPATCH_REVERSED = 1, HOOKLINE_DISPATCH_ONCE = 2 };

enum hookline_part { HOOKLINE_PART_MAIN = 0, HOOKLINE_PART_END = 1 };

/* A hook's zero-filled state, one for each module. */
struct hookline_slot {
  const struct hookline_channel* channels[2]; /* by hookline_part; null while nobody listens */
  uint64_t traced_spans;                      /* makes tokens unique */
};

/* Section `hookline_hooks` is a row of these, each followed by its schema. An offset counts from
 * its own address, so the table needs no relocation at start-up. The last four bytes are the
 * offset of the module's pointer to its hookline_lane. With HOOKLINE_HOOK_HAS_SHORTCUT, the four
 * before those are the offset of the module's hookline_shortcut. */
struct hookline_record {
  uint32_t size; /* with the schema and its padding; a lone zero word is filler */
  int32_t gate;
  int32_t slot;
  int32_t site;
};

/* The runtime library's end of the fast lane. `key` is a zero-filled word of the hook's. */
struct hookline_lane {
  /* Returns 0 unless it has taken the event. A begin gets the token for its end. */
  uint64_t (*take)(uint64_t* key, const uint64_t* words, const struct hookline_record* record);
  void (*end)(uint64_t token, const uint64_t* words);
};

/* A call site of vm::method calls through this table, of which each module has one. The functions
 * in it at first only jump to `in_full`, which is the way that every other hook takes. The lane
 * puts its own there. Those count a call at once if nobody else wants it, and otherwise jump
 * likewise. `gate` is the hook's whole hookline_gate. */
struct hookline_shortcut {
  uint64_t (*begin)(uint64_t name, uint64_t gate, uint64_t (*in_full)(uint64_t name));
  void (*end)(uint64_t token, void (*in_full)(uint64_t token));
};

/* The low bits of a token say who was offered the begin. Nobody else gets the end. */
enum hookline_token_bit {
  HOOKLINE_TOKEN_TRACED = 1,
  HOOKLINE_TOKEN_LISTENED = 2,
  HOOKLINE_TOKEN_IN_LANE = 4,
  HOOKLINE_TOKEN_AT_TWIN = 8
};

/* The body of a module's one loaded note, by which the registry finds the table. */
struct hookline_module {
  int32_t records_begin;
  int32_t records_end;
  int32_t state;
};

struct hookline_module_state {
  void (*unloading)(const struct hookline_module* module); /* set by the registry */
};

HOOKLINE_STATIC_ASSERT_(sizeof(struct hookline_gate) == 8, "a gate is one word");
HOOKLINE_STATIC_ASSERT_(offsetof(struct hookline_gate, lane) == 2, "gate layout");
HOOKLINE_STATIC_ASSERT_(offsetof(struct hookline_gate, listeners) == 4, "gate layout");
HOOKLINE_STATIC_ASSERT_(sizeof(struct hookline_slot) <= 24, "a site reserves 24 bytes");
HOOKLINE_STATIC_ASSERT_(sizeof(struct hookline_record) == 16, "record layout");
HOOKLINE_STATIC_ASSERT_(sizeof(struct hookline_module) == 12, "module layout");

#endif

/* clang-format off */

/* ---- One item. It becomes (hook's flag, slip, is_in_main, is_at_end, field). ---- */

#define HOOKLINE_ITEM_(id, item) \
  HOOKLINE_PP_IF_ONE_TUPLE(item, HOOKLINE_FIELD_ITEM_, HOOKLINE_OTHER_ITEM_)(id, item)
#define HOOKLINE_OTHER_ITEM_(id, item) \
  HOOKLINE_PP_IF_TUPLE(item, HOOKLINE_LACKS_COMMA_, HOOKLINE_WORD_ITEM_)(id, item)
#define HOOKLINE_SLIP_(sentence) (0, " " sentence, 0, 0, ~)
#define HOOKLINE_LACKS_COMMA_(unused, item) HOOKLINE_SLIP_("a comma is missing in `" #item "`.")

/* The empty word allows a comma after the last item. */
#define HOOKLINE_HOOK_FLAG_ ~, HOOKLINE_KNOWN_WORD_, 0,
#define HOOKLINE_HOOK_FLAG_hot ~, HOOKLINE_KNOWN_WORD_, HOOKLINE_HOOK_HOT,
#define HOOKLINE_HOOK_FLAG_reversed ~, HOOKLINE_KNOWN_WORD_, HOOKLINE_HOOK_REVERSED,
#define HOOKLINE_HOOK_FLAG_async ~, HOOKLINE_KNOWN_WORD_, HOOKLINE_HOOK_ASYNC,

#define HOOKLINE_WORD_ITEM_(id, item) \
  HOOKLINE_WORD_SPREAD_(item, HOOKLINE_HOOK_FLAG_##item, HOOKLINE_UNKNOWN_WORD_, ~, ~, ~)
#define HOOKLINE_WORD_SPREAD_(...) HOOKLINE_WORD_(__VA_ARGS__)
#define HOOKLINE_WORD_(item, unused, read, flag, rest, ...) read(item, flag, rest)
#define HOOKLINE_KNOWN_WORD_(item, flag, rest) \
  HOOKLINE_PP_IF_EMPTY(rest, HOOKLINE_FLAG_ITEM_, HOOKLINE_LACKS_COMMA_)(flag, item)
#define HOOKLINE_FLAG_ITEM_(flag, item) (flag, , 0, 0, ~)
#define HOOKLINE_UNKNOWN_WORD_(item, flag, rest)                                     \
  HOOKLINE_SLIP_("`" #item "` is neither a flag of a hook (hot, reversed or async) " \
                 "nor a field, which is (type, name, flags...).")

#define HOOKLINE_FIELD_ITEM_(id, item) \
  HOOKLINE_FIELD_SPREAD_(id, #item, HOOKLINE_PP_UNPACK item, , , , , ~)
#define HOOKLINE_FIELD_SPREAD_(...) HOOKLINE_FIELD_(__VA_ARGS__)
#define HOOKLINE_FIELD_(id, text, type, name, a, b, c, d, ...)                      \
  HOOKLINE_PP_SECOND(HOOKLINE_NO_FLAGS_##a##b##c(name), HOOKLINE_FLAGGED_FIELD_, ~) \
  (text, type, name, id, a, b, c, d)
#define HOOKLINE_NO_FLAGS_(name) \
  HOOKLINE_NO_NAME_##name name##_HOOKLINE_LAST_ ~, HOOKLINE_PLAIN_FIELD_,
#define HOOKLINE_PLAIN_FIELD_(text, type, name, id, ...) \
  (0, , 1, 0, (type, name, id##_field_##name, 0, 0, 0, 0))

/* What stands in the name's place in (int n), (n, int), (int n, int m) and (int, n label). A flag's
 * word alone is a name like any other. */
#define HOOKLINE_NO_NAME_ ~, HOOKLINE_NAMELESS_FIELD_,
#define HOOKLINE_NO_NAME_bool ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_char ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_const ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_double ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_float ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_int ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_long ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_unsigned ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_size_t ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_int32_t ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_int64_t ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_uint32_t ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_uint64_t ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_hookline_str ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_hookline_symbol ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_hookline_amount ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_hookline_level ~, HOOKLINE_MISPLACED_TYPE_,
#define HOOKLINE_NO_NAME_label ~, HOOKLINE_PLAIN_FIELD_,
#define HOOKLINE_NO_NAME_no_label ~, HOOKLINE_PLAIN_FIELD_,
#define HOOKLINE_NO_NAME_result ~, HOOKLINE_PLAIN_FIELD_,
#define HOOKLINE_NO_NAME_at_end ~, HOOKLINE_PLAIN_FIELD_,
#define label_HOOKLINE_LAST_ ~, HOOKLINE_UNPARTED_FLAG_,
#define no_label_HOOKLINE_LAST_ ~, HOOKLINE_UNPARTED_FLAG_,
#define result_HOOKLINE_LAST_ ~, HOOKLINE_UNPARTED_FLAG_,
#define at_end_HOOKLINE_LAST_ ~, HOOKLINE_UNPARTED_FLAG_,
#define HOOKLINE_NAMELESS_FIELD_(text, ...) \
  HOOKLINE_SLIP_("the field " text " needs a comma and a name after its type: (type, name).")
#define HOOKLINE_MISPLACED_TYPE_(text, ...) \
  HOOKLINE_SLIP_("the field " text " must be one type and then one name: (type, name).")
#define HOOKLINE_UNPARTED_FLAG_(text, ...) HOOKLINE_SLIP_("a comma is missing in `" text "`.")

/* A flag becomes its hookline_field_flag as a digit, or 9 if it is unknown. A field has at most
 * three, since label and no_label exclude each other. */
#define HOOKLINE_FLAG_BIT_ ~, 0,
#define HOOKLINE_FLAG_labelBIT_ ~, 1,
#define HOOKLINE_FLAG_no_labelBIT_ ~, 2,
#define HOOKLINE_FLAG_resultBIT_ ~, 4,
#define HOOKLINE_FLAG_at_endBIT_ ~, 8,

#define HOOKLINE_FLAGGED_FIELD_(text, type, name, id, a, b, c, d)                 \
  HOOKLINE_FLAGS_SPREAD_(text, type, name, id##_field_##name,                     \
                         HOOKLINE_PP_SECOND(HOOKLINE_FLAG_##a##BIT_, 9, ~),    \
                         HOOKLINE_PP_SECOND(HOOKLINE_FLAG_##b##BIT_, 9, ~),    \
                         HOOKLINE_PP_SECOND(HOOKLINE_FLAG_##c##d##BIT_, 9, ~))
#define HOOKLINE_FLAGS_SPREAD_(...) HOOKLINE_FLAGS_(__VA_ARGS__)
#define HOOKLINE_FLAGS_(text, type, name, key, a, b, c)                                    \
  HOOKLINE_PP_SECOND(HOOKLINE_READ_WITH_##a HOOKLINE_READ_WITH_##b HOOKLINE_READ_WITH_##c, \
                     HOOKLINE_KNOWN_FLAGS_, ~)                                             \
  (text, type, name, key, a, b, c)
#define HOOKLINE_READ_WITH_9 ~, HOOKLINE_UNKNOWN_FLAG_,
#define HOOKLINE_UNKNOWN_FLAG_(text, ...)                                                      \
  HOOKLINE_SLIP_("the field " text " has an unknown flag. After its name may come label, "     \
                 "no_label, result and at_end, with commas between them. A type with a comma " \
                 "in it needs an alias.")
#define HOOKLINE_KNOWN_FLAGS_(text, type, name, key, a, b, c)                      \
  HOOKLINE_FIELD_IN_PART_(HOOKLINE_HAS_(8, a, b, c), type, name, key, (a | b | c), \
                          HOOKLINE_HAS_(4, a, b, c), HOOKLINE_HAS_(1, a, b, c))
#define HOOKLINE_FIELD_IN_PART_(is_at_end, ...) \
  (0, , HOOKLINE_PP_CAT_(HOOKLINE_NOT_, is_at_end), is_at_end, (__VA_ARGS__, is_at_end))
#define HOOKLINE_NOT_0 1
#define HOOKLINE_NOT_1 0
#define HOOKLINE_HAS_(flag, a, b, c) \
  HOOKLINE_PP_SECOND(HOOKLINE_SAME_##flag##a HOOKLINE_SAME_##flag##b HOOKLINE_SAME_##flag##c, 0, ~)
#define HOOKLINE_SAME_11 ~, 1,
#define HOOKLINE_SAME_44 ~, 1,
#define HOOKLINE_SAME_88 ~, 1,

/* ---- The whole declaration. `kind` is EVENT_, SPAN_, or CALLS_ for vm::method. ----
 *
 * Such words end in an underscore, because a program may well have a macro named END or SPAN. */

/* HOOKLINE_DECLARE_(HOOKLINE_READ_DECLARATION_(kind, provider, name, items..., )) declares a hook.
 * The reading is done inside an argument, so that a compiler's notes on a slip are few. */
#define HOOKLINE_DECLARE_(...) HOOKLINE_DEFINE_(__VA_ARGS__)
#define HOOKLINE_DEFINE_(what, slips, ...)                        \
  HOOKLINE_DEFINE_##what(__VA_ARGS__)                             \
  HOOKLINE_STATIC_ASSERT_(!(sizeof slips - 1), "hookline:" slips)
#define HOOKLINE_DEFINE_NOTHING_(...)

/* With more than 27 items, the count is an item instead. Where the name is no word, such as a
 * string, pasting it fails and leaves HOOKLINE_NO_WORD_ alone. */
#define HOOKLINE_READ_DECLARATION_(kind, provider, name, ...)          \
  HOOKLINE_PP_IF_TUPLE(name, HOOKLINE_NAMELESS_, HOOKLINE_READ_NAMED_) \
  (kind, provider, name, HOOKLINE_PP_COUNT(__VA_ARGS__), __VA_ARGS__)
#define HOOKLINE_READ_NAMED_(kind, provider, name, n, ...)                                 \
  HOOKLINE_PP_SECOND(name##HOOKLINE_NO_WORD_ HOOKLINE_IS_ITEM_ n, HOOKLINE_READ_ITEMS_, ~) \
  (kind, provider, name, n, __VA_ARGS__)
#define HOOKLINE_NO_WORD_ ~, HOOKLINE_NAMELESS_,
#define HOOKLINE_IS_ITEM_(...) ~, HOOKLINE_OVERLONG_,
#define HOOKLINE_OVERLONG_(...) NOTHING_, " " HOOKLINE_TOO_MANY_ARGUMENTS_, ~
#define HOOKLINE_NAMELESS_(...) \
  NOTHING_, " a declaration starts with two bare words and their commas: (provider, name, ...).", ~

#define HOOKLINE_READ_ITEMS_(kind, provider, name, n, ...)                                         \
  HOOKLINE_##kind##SORTED_(provider##_##name, provider, name, HOOKLINE_PP_EACH_##n,                \
                            ~ HOOKLINE_PP_MAP_##n(HOOKLINE_ITEM_, provider##_##name, __VA_ARGS__))

#define HOOKLINE_SLIP_IN_SPAN_(flag, slip, ...) slip
#define HOOKLINE_SLIP_IN_EVENT_(flag, slip, is_main, is_end, field) \
  slip HOOKLINE_EVENT_WITH_##flag##_##is_end
#define HOOKLINE_EVENT_WITH_0_0
#define HOOKLINE_EVENT_WITH_HOOKLINE_HOOK_HOT_0
#define HOOKLINE_EVENT_WITH_HOOKLINE_HOOK_REVERSED_0
#define HOOKLINE_EVENT_WITH_HOOKLINE_HOOK_ASYNC_0 \
  " only a span can be async; use HOOKLINE_SPAN or drop async."
#define HOOKLINE_EVENT_WITH_0_1 " only a span has an end; use HOOKLINE_SPAN or drop at_end."

#define HOOKLINE_FLAG_OF_(flag, ...) | flag
#define HOOKLINE_MAIN_OF_(flag, slip, is_main, is_end, field) HOOKLINE_PP_IF_##is_main(, field)
#define HOOKLINE_END_OF_(flag, slip, is_main, is_end, field) HOOKLINE_PP_IF_##is_end(, field)
#define HOOKLINE_ANY_OF_(flag, slip, is_main, is_end, field) HOOKLINE_ANY_##is_main##is_end(field)
#define HOOKLINE_ANY_00(field)
#define HOOKLINE_ANY_01(field) , field
#define HOOKLINE_ANY_10(field) , field
#define HOOKLINE_LIST_(...) HOOKLINE_PP_COUNT(__VA_ARGS__), __VA_ARGS__

/* An event has one list, and a span has three, each in parentheses. `symbol` is a string. */
#define HOOKLINE_EVENT_SORTED_(id, provider, name, each, ...)                                     \
  EVENT_, "" each(HOOKLINE_SLIP_IN_EVENT_, __VA_ARGS__),                                          \
  id, provider, name, HOOKLINE_SYMBOL_(provider, name), (0 each(HOOKLINE_FLAG_OF_, __VA_ARGS__)), \
  HOOKLINE_LIST_(~ each(HOOKLINE_ANY_OF_, __VA_ARGS__))
#define HOOKLINE_SPAN_SORTED_(...) HOOKLINE_HALVES_SORTED_(SPAN_, HOOKLINE_HOOK_SPAN, __VA_ARGS__)
#define HOOKLINE_CALLS_SORTED_(...) \
  HOOKLINE_HALVES_SORTED_(CALLS_, HOOKLINE_HOOK_SPAN | HOOKLINE_HOOK_HAS_SHORTCUT, __VA_ARGS__)
#define HOOKLINE_HALVES_SORTED_(kind, flags, id, provider, name, each, ...) \
  SPAN_, "" each(HOOKLINE_SLIP_IN_SPAN_, __VA_ARGS__), kind,                \
  id, provider, name, HOOKLINE_SYMBOL_(provider, name),                     \
  (flags each(HOOKLINE_FLAG_OF_, __VA_ARGS__)),                             \
  (HOOKLINE_LIST_(~ each(HOOKLINE_ANY_OF_, __VA_ARGS__))),                  \
  (HOOKLINE_LIST_(~ each(HOOKLINE_MAIN_OF_, __VA_ARGS__))),                 \
  (HOOKLINE_LIST_(~ each(HOOKLINE_END_OF_, __VA_ARGS__)))
#define HOOKLINE_SYMBOL_(provider, name) HOOKLINE_PP_TEXT_(hookline.v1.provider.name)

/* HOOKLINE_WITH_(m, (list), arguments...) gives m(arguments..., list). */
#define HOOKLINE_WITH_(m, list, ...) HOOKLINE_WITH_SPREAD_(m, __VA_ARGS__, HOOKLINE_PP_UNPACK list)
#define HOOKLINE_WITH_SPREAD_(m, ...) m(__VA_ARGS__)

/* ---- What only the compiler can check ----
 *
 * The language's HOOKLINE_NAME_TYPE_ declares hookline_code_of_KEY, the field's hookline_type. No
 * assertion is a bare comparison, for which g++ would print all of its notes a second time. */

#define HOOKLINE_CHECK_FIELD_(type, name, key, flags, is_result, is_label, ...)            \
  HOOKLINE_NAME_TYPE_(type, key)                                                           \
  HOOKLINE_STATIC_ASSERT_(!(hookline_code_of_##key == 0),                                  \
                          "hookline: the field " #name " must be " HOOKLINE_FIELD_TYPES_); \
  HOOKLINE_CHECK_LABEL_##is_label(type, name, key, flags)
#define HOOKLINE_CHECK_LABEL_0(...)
#define HOOKLINE_CHECK_LABEL_1(type, name, key, flags)                                         \
  HOOKLINE_STATIC_ASSERT_(!(flags & HOOKLINE_FIELD_NO_LABEL),                                  \
                          "hookline: the field " #name " is flagged both label and no_label"); \
  HOOKLINE_STATIC_ASSERT_(!(+hookline_code_of_##key == HOOKLINE_TYPE_LEVEL),                   \
                          "hookline: the field " #name " is a level, which is measured and "   \
                          "cannot be a label; drop the flag, or use an integer");

#define HOOKLINE_CHECK_FIELDS_(unused, n, ...) \
  HOOKLINE_PP_EACH_##n(HOOKLINE_CHECK_FIELD_, __VA_ARGS__)

/* Five fields and a token always fit. */
#define HOOKLINE_CHECK_ROOM_(flags, n, ...) \
  HOOKLINE_PP_SECOND(HOOKLINE_FITS_##n, HOOKLINE_COUNT_WORDS_, ~)(flags, n, __VA_ARGS__)
#define HOOKLINE_FITS_1 ~, HOOKLINE_PP_DROP,
#define HOOKLINE_FITS_2 ~, HOOKLINE_PP_DROP,
#define HOOKLINE_FITS_3 ~, HOOKLINE_PP_DROP,
#define HOOKLINE_FITS_4 ~, HOOKLINE_PP_DROP,
#define HOOKLINE_FITS_5 ~, HOOKLINE_PP_DROP,
#define HOOKLINE_FITS_6 ~, HOOKLINE_PP_DROP,
#define HOOKLINE_COUNT_WORDS_(flags, n, ...) \
  HOOKLINE_CHECK_WORDS_(flags, (0 HOOKLINE_PP_EACH_##n(HOOKLINE_PLUS_WORDS_, __VA_ARGS__)))
#define HOOKLINE_PLUS_WORDS_(type, name, key, ...) + HOOKLINE_TYPE_WORDS(hookline_code_of_##key)
#define HOOKLINE_CHECK_WORDS_(flags, words)                                                      \
  HOOKLINE_STATIC_ASSERT_(!(words > HOOKLINE_MAX_ARGUMENTS),                                     \
                          "hookline: " HOOKLINE_TOO_MANY_ARGUMENTS_);                            \
  HOOKLINE_STATIC_ASSERT_(words != HOOKLINE_MAX_ARGUMENTS || (flags & HOOKLINE_HOOK_ASYNC) == 0, \
                          "hookline: an async span needs one of a probe's 12 arguments for "     \
                          "its token; drop a field or split the hook");
#define HOOKLINE_TOO_MANY_ARGUMENTS_ \
  "a probe has at most 12 arguments, and a string takes two; drop a field or split the hook"

#define HOOKLINE_CHECK_EVENT_(flags, n, ...)               \
  HOOKLINE_PP_EACH_##n(HOOKLINE_CHECK_FIELD_, __VA_ARGS__) \
  HOOKLINE_CHECK_ROOM_(flags, n, __VA_ARGS__)
#define HOOKLINE_CHECK_SPAN_(flags, all, main, at_end) \
  HOOKLINE_WITH_(HOOKLINE_CHECK_FIELDS_, all, ~)       \
  HOOKLINE_WITH_(HOOKLINE_CHECK_ROOM_, main, flags)    \
  HOOKLINE_WITH_(HOOKLINE_CHECK_ROOM_, at_end, flags)

/* clang-format on */

#endif

/* ---- probes/include/hookline/detail/platform.h ---- */
/* Decides whether hooks are real on this platform, and names the attributes that they need. */
#ifndef HOOKLINE_DETAIL_PLATFORM_H
#define HOOKLINE_DETAIL_PLATFORM_H

#if !defined(HOOKLINE_DISABLE) && defined(__linux__) && defined(__GNUC__) && defined(__LP64__) && \
    (defined(__x86_64__) || defined(__AARCH64EL__))
#define HOOKLINE_ACTIVE 1
#else
#define HOOKLINE_ACTIVE 0
#endif

#ifdef __GNUC__
#define HOOKLINE_UNUSED_ __attribute__((unused))
#define HOOKLINE_INLINE_ __attribute__((always_inline, unused)) inline
#else
#define HOOKLINE_UNUSED_
#define HOOKLINE_INLINE_ inline
#endif

#if HOOKLINE_ACTIVE
/* Gates belong to a module, so no function that names one may be interposed by another module. */
#define HOOKLINE_HIDDEN_ __attribute__((visibility("hidden")))
/* Without `inline`, gcc may keep the function of a hook that is never used. */
#define HOOKLINE_COLD_ __attribute__((noinline, unused)) inline
#else
#define HOOKLINE_HIDDEN_
#define HOOKLINE_COLD_ HOOKLINE_INLINE_
#endif

/* gcc remarks on `noinline` beside `inline`. */
#if HOOKLINE_ACTIVE && !defined(__clang__)
#define HOOKLINE_QUIET_BEGIN_ \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wattributes\"")
#define HOOKLINE_QUIET_END_ _Pragma("GCC diagnostic pop")
#else
#define HOOKLINE_QUIET_BEGIN_
#define HOOKLINE_QUIET_END_
#endif

#ifdef __cplusplus
#define HOOKLINE_BIT_CAST_(type, value) reinterpret_cast<type>(value)
#define HOOKLINE_NUMBER_CAST_(type, value) static_cast<type>(value)
#define HOOKLINE_NULL_ nullptr
#else
#define HOOKLINE_BIT_CAST_(type, value) ((type)(value))
#define HOOKLINE_NUMBER_CAST_(type, value) ((type)(value))
#define HOOKLINE_NULL_ NULL
#endif

#endif

/* ---- probes/include/hookline/types.h ---- */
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

static HOOKLINE_INLINE_ hookline_token hookline_token_of_(uint64_t bits) {
  const hookline_token token = {bits};
  return token;
}

#define HOOKLINE_IN_MAIN_ HOOKLINE_PART_MAIN
#define HOOKLINE_IN_END_ HOOKLINE_PART_END

#if HOOKLINE_ACTIVE

/* ---- probes/include/hookline/detail/site.h ---- */
/* The assembly behind a hook.
 *
 * Everything that a hook needs (gate, slot, USDT sites, notes, table record) is one COMDAT group,
 * written by an assembly statement in each function that uses the hook. That gives three things
 * that C cannot express: a hook that is declared and never used leaves no trace; C and C++ files,
 * however many, share one gate and one site; and no optimiser can clone, fold or inline the site.
 *
 * A site is a function that does nothing, so its arguments sit where the calling convention puts
 * them, in forms that every tracer reads. Sites live in a section named like a C identifier, which
 * linkers exempt from identical code folding.
 *
 * One more group exists once in each module. It holds a constructor that announces the module to
 * the registry if there is one, a note by which a later registry finds it, and three pads. lld
 * lets segments share a file page, and the kernel miscounts a semaphore when the page of the gate
 * or of the site is mapped twice. The pads give both their own pages. */
#ifndef HOOKLINE_DETAIL_SITE_H
#define HOOKLINE_DETAIL_SITE_H

/* clang-format off */

#define HOOKLINE_PREFIX_ "hookline.v" HOOKLINE_PP_TEXT(HOOKLINE_LAYOUT_VERSION) "."
#define HOOKLINE_MODULE_ HOOKLINE_PREFIX_ "module"
#define HOOKLINE_MODULE_LANE_ HOOKLINE_MODULE_ ".lane"
#define HOOKLINE_MODULE_SHORTCUT_ HOOKLINE_MODULE_ ".shortcut"

#ifdef __x86_64__

#ifndef HOOKLINE_PAGE_SIZE
#define HOOKLINE_PAGE_SIZE 4096
#endif
/* The note names the one-byte nop, which every kernel can probe. Newer kernels turn a probe on
 * the ten-byte one into a call, and the collector moves there when it finds that they do. */
#define HOOKLINE_ASM_SITE_CODE_ ".byte 0x90, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0\n" "ret\n"
#define HOOKLINE_ASM_PLACES_                                                              \
  "\"%%rdi\",\"%%rsi\",\"%%rdx\",\"%%rcx\",\"%%r8\",\"%%r9\",\"8(%%rsp)\",\"16(%%rsp)\"," \
  "\"24(%%rsp)\",\"32(%%rsp)\",\"40(%%rsp)\",\"48(%%rsp)\""
#define HOOKLINE_ASM_NO_RELOCATION_ "R_X86_64_NONE"
/* Bytes, so that the code is the same under -masm=intel. */
#define HOOKLINE_ASM_NOTIFY_(load)                                               \
  ".byte 0xf3, 0x0f, 0x1e, 0xfa\n"                /* endbr64 */                  \
  ".byte 0x48, 0x8b, 0x05\n" load                 /* mov function(%rip), %rax */ \
  ".byte 0x48, 0x8d, 0x3d\n"                      /* lea module(%rip), %rdi */   \
  ".long " HOOKLINE_MODULE_ " - . - 4\n"                                         \
  ".byte 0x48, 0x85, 0xc0, 0x74, 0x02\n"          /* test %rax, %rax; jz 1f */   \
  ".byte 0xff, 0xe0, 0xc3\n"                      /* jmp *%rax; 1: ret */
#define HOOKLINE_ASM_LOAD_WEAK_(symbol) \
  ".reloc ., R_X86_64_GOTPCREL, " symbol " - 4\n" ".long 0\n"
#define HOOKLINE_ASM_LOAD_LOCAL_(symbol) ".long " symbol " - . - 4\n"
#define HOOKLINE_ASM_JUMP_TO_SECOND_ ".byte 0xf3, 0x0f, 0x1e, 0xfa, 0xff, 0xe6\n" /* jmp *%rsi */
#define HOOKLINE_ASM_JUMP_TO_THIRD_ ".byte 0xf3, 0x0f, 0x1e, 0xfa, 0xff, 0xe2\n"  /* jmp *%rdx */

#else

#ifndef HOOKLINE_PAGE_SIZE
#define HOOKLINE_PAGE_SIZE 65536
#endif
#define HOOKLINE_ASM_SITE_CODE_ "nop\n" "ret\n"
#define HOOKLINE_ASM_PLACES_                                                                   \
  "\"x0\",\"x1\",\"x2\",\"x3\",\"x4\",\"x5\",\"x6\",\"x7\",\"[sp]\",\"[sp, 8]\",\"[sp, 16]\"," \
  "\"[sp, 24]\""
#define HOOKLINE_ASM_NO_RELOCATION_ "R_AARCH64_NONE"
#define HOOKLINE_ASM_NOTIFY_(load)           \
  "hint 34\n" /* bti c */                    \
  load                                       \
  "adrp x0, " HOOKLINE_MODULE_ "\n"          \
  "add x0, x0, :lo12:" HOOKLINE_MODULE_ "\n" \
  "cbz x16, . + 8\n"                         \
  "br x16\n"                                 \
  "ret\n"
#define HOOKLINE_ASM_LOAD_WEAK_(symbol) \
  "adrp x16, :got:" symbol "\n" "ldr x16, [x16, :got_lo12:" symbol "]\n"
#define HOOKLINE_ASM_LOAD_LOCAL_(symbol) \
  "adrp x16, " symbol "\n" "ldr x16, [x16, :lo12:" symbol "]\n"
#define HOOKLINE_ASM_JUMP_TO_SECOND_ "hint 34\n" "mov x16, x1\n" "br x16\n"
#define HOOKLINE_ASM_JUMP_TO_THIRD_ "hint 34\n" "mov x16, x2\n" "br x16\n"

#endif

#define HOOKLINE_ASM_KEEP_(symbol) ".reloc ., " HOOKLINE_ASM_NO_RELOCATION_ ", " symbol "\n"
#define HOOKLINE_ASM_SECTION_(name, flags, type, group) \
  ".pushsection " name ",\"" flags "G\",%%" type "," group ",comdat\n"
#define HOOKLINE_ASM_LABEL_(symbol) ".weak " symbol "\n.hidden " symbol "\n" symbol ":\n"
#define HOOKLINE_ASM_PAGE_ ".balign " HOOKLINE_PP_TEXT(HOOKLINE_PAGE_SIZE) "\n"

#define HOOKLINE_ASM_NOTE_(section, flags, group, owner, type, body) \
  HOOKLINE_ASM_SECTION_(section, flags, "note", group)               \
  ".balign 4\n"                                                      \
  ".long 7702f - 7701f, 7704f - 7703f, " type "\n"                   \
  "7701: .asciz \"" owner "\"\n"                                     \
  "7702: .balign 4\n"                                                \
  "7703:\n" body                                                     \
  "7704: .balign 4\n"                                                \
  ".popsection\n"

/* Tracers compare this symbol with its section to detect prelinking. <sys/sdt.h> shares it. */
#define HOOKLINE_ASM_BASE_                                                 \
  ".ifndef _.stapsdt.base\n"                                               \
  HOOKLINE_ASM_SECTION_(".stapsdt.base", "a", "progbits", ".stapsdt.base") \
  HOOKLINE_ASM_LABEL_("_.stapsdt.base") ".byte 0\n"                        \
  ".popsection\n"                                                          \
  ".endif\n"

/* Priority 100 runs before, and ends after, every constructor that a program may declare. The
 * constructor is a root for --gc-sections, and keeps the pads and the base alive. */
#define HOOKLINE_ASM_MODULE_                                                              \
  ".ifndef " HOOKLINE_MODULE_ "\n"                                                        \
  ".weak hookline_module_loaded\n"                                                        \
  ".hidden __start_hookline_hooks\n"                                                      \
  ".hidden __stop_hookline_hooks\n"                                                       \
  HOOKLINE_ASM_SECTION_("hookline_sites", "ax", "progbits", HOOKLINE_MODULE_)             \
  HOOKLINE_ASM_PAGE_                                                                      \
  "7710:\n"                                                                               \
  HOOKLINE_ASM_KEEP_("_.stapsdt.base")                                                    \
  HOOKLINE_ASM_KEEP_(HOOKLINE_MODULE_ ".gates")                                           \
  HOOKLINE_ASM_KEEP_(HOOKLINE_MODULE_ ".sites_end")                                       \
  HOOKLINE_ASM_NOTIFY_(HOOKLINE_ASM_LOAD_WEAK_("hookline_module_loaded"))                 \
  "7711:\n"                                                                               \
  HOOKLINE_ASM_NOTIFY_(HOOKLINE_ASM_LOAD_LOCAL_(HOOKLINE_MODULE_ ".state"))               \
  ".popsection\n"                                                                         \
  HOOKLINE_ASM_SECTION_("hookline_sites_end", "ax", "progbits", HOOKLINE_MODULE_)         \
  HOOKLINE_ASM_PAGE_ HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_ ".sites_end") "ret\n"           \
  ".popsection\n"                                                                         \
  HOOKLINE_ASM_SECTION_(".probes", "aw", "progbits", HOOKLINE_MODULE_)                    \
  HOOKLINE_ASM_PAGE_ HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_ ".gates") ".quad 0\n"           \
  ".popsection\n"                                                                         \
  HOOKLINE_ASM_SECTION_(".bss.hookline", "aw", "nobits", HOOKLINE_MODULE_)                \
  ".balign 8\n" HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_ ".state") ".zero 8\n"                \
  ".popsection\n"                                                                         \
  HOOKLINE_ASM_SECTION_("hookline_hooks", "a", "progbits", HOOKLINE_MODULE_)              \
  ".balign 4\n.long 0\n"                                                                  \
  ".popsection\n"                                                                         \
  HOOKLINE_ASM_SECTION_(".init_array.00100", "aw", "init_array", HOOKLINE_MODULE_)        \
  ".balign 8\n.quad 7710b\n"                                                              \
  ".popsection\n"                                                                         \
  HOOKLINE_ASM_SECTION_(".fini_array.00100", "aw", "fini_array", HOOKLINE_MODULE_)        \
  ".balign 8\n.quad 7711b\n"                                                              \
  ".popsection\n"                                                                         \
  HOOKLINE_ASM_NOTE_(".note.hookline.module", "a", HOOKLINE_MODULE_, HOOKLINE_NOTE_OWNER, \
      HOOKLINE_PP_TEXT(HOOKLINE_MODULE_NOTE_BASE + HOOKLINE_LAYOUT_VERSION),              \
      HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_)                                               \
      ".long __start_hookline_hooks - .\n"                                                \
      ".long __stop_hookline_hooks - .\n"                                                 \
      ".long " HOOKLINE_MODULE_ ".state - .\n")                                           \
  ".endif\n"

#define HOOKLINE_ASM_MODULE_LANE_                                               \
  ".ifndef " HOOKLINE_MODULE_LANE_ "\n"                                         \
  HOOKLINE_ASM_SECTION_(".bss.hookline", "aw", "nobits", HOOKLINE_MODULE_LANE_) \
  ".balign 8\n" HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_LANE_) ".zero 8\n"          \
  ".popsection\n"                                                               \
  ".endif\n"

#define HOOKLINE_ASM_FUNCTION_(symbol, code)                        \
  ".type " symbol ",%%function\n" HOOKLINE_ASM_LABEL_(symbol) code \
  ".size " symbol ", . - " symbol "\n"

/* The module's hookline_shortcut, as it is until a lane takes it over. Its code needs symbols: BOLT
 * takes nameless code for bad padding, and leaves the function before it calling the old sites. */
#define HOOKLINE_ASM_MODULE_SHORTCUT_                                                     \
  ".ifndef " HOOKLINE_MODULE_SHORTCUT_ "\n"                                               \
  HOOKLINE_ASM_SECTION_(".text.hookline", "ax", "progbits", HOOKLINE_MODULE_SHORTCUT_)    \
  ".balign 16\n"                                                                          \
  HOOKLINE_ASM_FUNCTION_(HOOKLINE_MODULE_SHORTCUT_ ".begin", HOOKLINE_ASM_JUMP_TO_THIRD_) \
  HOOKLINE_ASM_FUNCTION_(HOOKLINE_MODULE_SHORTCUT_ ".end", HOOKLINE_ASM_JUMP_TO_SECOND_)  \
  ".popsection\n"                                                                         \
  HOOKLINE_ASM_SECTION_(".data.hookline", "aw", "progbits", HOOKLINE_MODULE_SHORTCUT_)    \
  ".balign 16\n" HOOKLINE_ASM_LABEL_(HOOKLINE_MODULE_SHORTCUT_)                           \
  ".quad " HOOKLINE_MODULE_SHORTCUT_ ".begin, " HOOKLINE_MODULE_SHORTCUT_ ".end\n"        \
  ".popsection\n"                                                                         \
  ".endif\n"

/* `__inline__` tells the compiler not to judge a statement's cost by the length of its text. */
#define HOOKLINE_EMIT_ __asm__ __volatile__ __inline__

static HOOKLINE_INLINE_ void hookline_emit_module_(void) {
  HOOKLINE_EMIT_(HOOKLINE_ASM_BASE_ HOOKLINE_ASM_MODULE_ HOOKLINE_ASM_MODULE_LANE_ : :);
}

static HOOKLINE_INLINE_ void hookline_emit_shortcut_(void) {
  HOOKLINE_EMIT_(HOOKLINE_ASM_MODULE_SHORTCUT_ : :);
}

#define HOOKLINE_EMIT_MODULE_FOR_EVENT_ hookline_emit_module_()
#define HOOKLINE_EMIT_MODULE_FOR_SPAN_ hookline_emit_module_()
#define HOOKLINE_EMIT_MODULE_FOR_CALLS_ hookline_emit_module_(), hookline_emit_shortcut_()

/* The rest is expanded for every hook that a file declares, so it is spelled out in few tokens and
 * without the macros above. `hook` is the start of the hook's symbols, as one string. */
#if HOOKLINE_LAYOUT_VERSION != 1 || HOOKLINE_TWIN_DISTANCE != 16
#error "the text below spells out layout 1"
#endif

/* Only the compiler knows a field's type, so it hands the type and flags over as an operand, and
 * the assembler writes the text that depends on them. */
#define HOOKLINE_ASM_OPERAND_(type, name, key, flags, ...) \
  , [field_##name] "i"(hookline_code_of_##key + 256 * flags)
#define HOOKLINE_ASM_LIST_FIELD_(type, name, ...) ",%c[field_" #name "]"
#define HOOKLINE_ASM_SCHEMA_FIELD_(type, name, ...) \
  ".2byte %c[field_" #name "]\n.asciz \"" #name "\"\n"

/* The two functions of one part, and its USDT note, whose last string lists the arguments. An async
 * span has its token among them. The note names a local label: ThinLTO can keep two copies of a
 * group, and two notes with one address would make a tracer count twice. */
#define HOOKLINE_ASM_SITE_(hook, part, at_end, probe, operands)                      \
  ".pushsection hookline_sites,\"axG\",%%progbits," hook ".key,comdat\n"             \
  ".reloc ., " HOOKLINE_ASM_NO_RELOCATION_ ", " hook ".gate\n"                       \
  ".balign 16\n7720:\n"                                                              \
  ".irp function," hook part ".site," hook part ".twin\n"                            \
  ".balign 16\n.type \\function,%%function\n.weak \\function\n.hidden \\function\n"  \
  "\\function:\n7721:\n" HOOKLINE_ASM_SITE_CODE_ ".size \\function, . - 7721b\n"     \
  ".endr\n.popsection\n"                                                             \
  ".pushsection .note.stapsdt,\"G\",%%note," hook ".key,comdat\n"                    \
  ".balign 4\n.long 8, 7723f - 7722f, 3\n.asciz \"stapsdt\"\n"                       \
  "7722: .8byte 7720b, _.stapsdt.base, " hook ".gate\n"                              \
  ".asciz \"" probe "\"\n"                                                           \
  ".set .Lhl_signs, 0\n.set .Lhl_words, 0\n"                                         \
  ".irp field,0" operands "\n.if \\field && (((\\field >> 11) & 1) == " at_end ")\n" \
  ".set .Lhl_signs, .Lhl_signs + (((\\field >> 7) & 1) << .Lhl_words)\n"             \
  ".set .Lhl_words, .Lhl_words + 1 + ((\\field >> 6) & 1)\n.endif\n.endr\n"          \
  ".set .Lhl_words, .Lhl_words + ((%c[flags] >> 4) & 1)\n.set .Lhl_word, 0\n"        \
  ".irp place," HOOKLINE_ASM_PLACES_ "\n.if .Lhl_word < .Lhl_words\n"                \
  ".if .Lhl_word\n.ascii \" \"\n.endif\n"                                            \
  ".if (.Lhl_signs >> .Lhl_word) & 1\n.ascii \"-\"\n.endif\n"                        \
  ".ascii \"8@\\place\"\n.endif\n.set .Lhl_word, .Lhl_word + 1\n.endr\n"             \
  ".byte 0\n7723: .balign 4\n.popsection\n"

#define HOOKLINE_ASM_EVENT_SITES_(hook, probe, operands) \
  HOOKLINE_ASM_SITE_(hook, ".MAIN", "0", probe, operands)
#define HOOKLINE_ASM_CALLS_SITES_ HOOKLINE_ASM_SPAN_SITES_
#define HOOKLINE_ASM_SPAN_SITES_(hook, probe, operands)            \
  HOOKLINE_ASM_SITE_(hook, ".MAIN", "0", probe "_begin", operands) \
  HOOKLINE_ASM_SITE_(hook, ".END", "1", probe "_end", operands)

/* In order: the gate, the slot and the lane's key, the sites, the record, and the schema's note.
 * <sys/sdt.h> leaves the assembler's other macro syntax on. */
#define HOOKLINE_ASM_HOOK_(sites, hook, probe, count, operands, fields)              \
  ".ifndef " hook ".gate\n.noaltmacro\n"                                             \
  ".irp symbol," hook ".gate," hook ".slot," hook ".key," hook ".record\n"           \
  ".weak \\symbol\n.hidden \\symbol\n.endr\n"                                        \
  ".pushsection .probes,\"awG\",%%progbits," hook ".key,comdat\n"                    \
  ".balign 8\n" hook ".gate: .quad 0\n"                                              \
  ".type " hook ".gate,%%object\n.size " hook ".gate, 8\n.popsection\n"              \
  ".pushsection .bss.hookline,\"awG\",%%nobits," hook ".key,comdat\n"                \
  ".balign 8\n" hook ".slot: .zero 24\n" hook ".key: .zero 8\n.popsection\n"         \
  sites(hook, probe, operands)                                                       \
  ".pushsection hookline_hooks,\"aG\",%%progbits," hook ".key,comdat\n"              \
  ".balign 4\n" hook ".record:\n7730: .long 7731f - 7730b\n"                         \
  ".long " hook ".gate - .\n.long " hook ".slot - .\n.long " hook ".MAIN.site - .\n" \
  ".byte %c[flags], " count " - 1\n.asciz \"" probe "\"\n" fields                    \
  ".balign 4\n.if %c[flags] & 32\n.long hookline.v1.module.shortcut - .\n.endif\n"   \
  ".long hookline.v1.module.lane - .\n7731:\n.popsection\n"                          \
  ".pushsection .note.hookline,\"G\",%%note," hook ".key,comdat\n"                   \
  ".balign 4\n.long 9, 7733f - 7732f, 1\n.asciz \"hookline\"\n.balign 4\n"           \
  "7732: .byte %c[flags], " count " - 1\n.asciz \"" probe "\"\n" fields              \
  "7733: .balign 4\n.popsection\n.endif\n"

/* clang -Wpedantic holds assembly text to C's limit on the length of a string. */
#if defined(__clang__) && !defined(__cplusplus)
#define HOOKLINE_LONG_TEXT_BEGIN_ __extension__({
#define HOOKLINE_LONG_TEXT_END_ });
#else
#define HOOKLINE_LONG_TEXT_BEGIN_
#define HOOKLINE_LONG_TEXT_END_
#endif

/* The statements that define a hook's group. They add no instruction. */
#define HOOKLINE_EMIT_HOOK_(kind, hook, provider, name, hook_flags, n, ...)                 \
  HOOKLINE_LONG_TEXT_BEGIN_                                                                 \
    HOOKLINE_EMIT_MODULE_FOR_##kind;                                                        \
    HOOKLINE_EMIT_(                                                                         \
        HOOKLINE_ASM_HOOK_(HOOKLINE_ASM_##kind##SITES_, hook, #provider "\", \"" #name, #n, \
                           HOOKLINE_PP_EACH_##n(HOOKLINE_ASM_LIST_FIELD_, __VA_ARGS__),     \
                           HOOKLINE_PP_EACH_##n(HOOKLINE_ASM_SCHEMA_FIELD_, __VA_ARGS__))   \
        :                                                                                   \
        : [flags] "i"(hook_flags | HOOKLINE_HOOK_HAS_LANE)                                  \
          HOOKLINE_PP_EACH_##n(HOOKLINE_ASM_OPERAND_, __VA_ARGS__));                        \
  HOOKLINE_LONG_TEXT_END_

/* clang-format on */

#endif

union hookline_gate_word_ {
  uint64_t word;
  struct hookline_gate parts;
};

/* What a hook's group reserves for the registry and the lane. */
struct hookline_state_ {
  struct hookline_slot slot;
  uint64_t key;
};

typedef void hookline_site_(uint64_t, ...);

/* clang-format off */
#define HOOKLINE_EXTERNS_(id, symbol)                            \
  HOOKLINE_EXTERN_ HOOKLINE_HIDDEN_ union hookline_gate_word_    \
      hookline_gate_##id __asm__(symbol ".gate");                \
  HOOKLINE_EXTERN_ HOOKLINE_HIDDEN_ struct hookline_state_       \
      hookline_state_##id __asm__(symbol ".slot");               \
  HOOKLINE_EXTERN_ HOOKLINE_HIDDEN_ const struct hookline_record \
      hookline_record_##id __asm__(symbol ".record");            \
  HOOKLINE_SITES_(MAIN_, id, symbol ".MAIN")
#define HOOKLINE_SITES_(part, id, symbol)               \
  HOOKLINE_EXTERN_ HOOKLINE_HIDDEN_ hookline_site_      \
      hookline_site_##part##id __asm__(symbol ".site"), \
      hookline_twin_##part##id __asm__(symbol ".twin");
/* clang-format on */

extern const struct hookline_lane* hookline_lane_ __asm__(HOOKLINE_MODULE_LANE_) HOOKLINE_HIDDEN_;

extern struct hookline_shortcut hookline_shortcut_ __asm__(HOOKLINE_MODULE_SHORTCUT_)
    HOOKLINE_HIDDEN_;

static HOOKLINE_INLINE_ uint64_t hookline_load_gate_(const union hookline_gate_word_* gate) {
  return __atomic_load_n(&gate->word, __ATOMIC_RELAXED);
}

static HOOKLINE_INLINE_ bool hookline_is_open_(const union hookline_gate_word_* gate) {
#ifdef __x86_64__
  /* A compiler would load the word first, and compare it in a register. */
  bool is_open;
  __asm__ __volatile__("{cmpq $0, %1|cmp qword ptr %1, 0}" : "=@ccne"(is_open) : "m"(gate->word));
  return is_open;
#else
  return hookline_load_gate_(gate) != 0;
#endif
}

/* A tracer cannot fault a page in, so a string that nothing has read yet would come out empty. */
static HOOKLINE_INLINE_ void hookline_touch_(int type, const uint64_t* words) {
  const uint64_t most = 4096;
  const volatile char* text = HOOKLINE_BIT_CAST_(const volatile char*, words[0]);
  if (type == HOOKLINE_TYPE_STRING && text && words[1] != 0) {
    const char first = text[0];
    const char last = text[(words[1] < most ? words[1] : most) - 1];
    (void)first, (void)last;
  } else if ((type == HOOKLINE_TYPE_C_STRING || type == HOOKLINE_TYPE_SYMBOL) && text) {
    uint64_t length = 0;
    while (length < most && text[length] != 0) ++length;
  }
}

/* Unique among a hook's open spans, in any module, so a tracer can pair them in any order. */
static HOOKLINE_INLINE_ uint64_t hookline_new_token_(struct hookline_slot* slot) {
  const uint64_t serial = __atomic_add_fetch(&slot->traced_spans, 1, __ATOMIC_RELAXED);
  return (HOOKLINE_BIT_CAST_(uintptr_t, slot) << 28) + (serial << 4);
}

/* The functions below take the hook's flags and the part, which are constants. `asked` says who
 * wants the part: it is the gate's word for an event or a begin, and the token for an end. */

/* Its value when only listeners do. An async span needs a token even then, so it has none. */
static HOOKLINE_INLINE_ uint64_t hookline_only_listened_(int flags, int part) {
  const uint64_t one = 1;
  if ((flags & HOOKLINE_HOOK_ASYNC) != 0) return UINT64_MAX;
  return part == HOOKLINE_PART_END ? one * HOOKLINE_TOKEN_LISTENED
                                   : one * HOOKLINE_GATE_LISTENED << 32;
}

/* Offers a part to the lane, and returns a token that says who else is to have it. */
static HOOKLINE_INLINE_ uint64_t hookline_admit_(int flags, int part,
                                                 const volatile uint64_t* asked,
                                                 struct hookline_state_* state,
                                                 const struct hookline_record* record,
                                                 const uint64_t* words) {
  const uint64_t tracers = 0xffff;
  const uint64_t twin = tracers << 16;
  const uint64_t listened = UINT64_C(1) * HOOKLINE_GATE_LISTENED << 32;
  const uint64_t leased = UINT64_C(1) * HOOKLINE_GATE_LEASED << 32;
  const uint64_t pairing = tracers | twin | ((flags & HOOKLINE_HOOK_ASYNC) != 0 ? listened : 0);
  uint64_t token = 0;
  uint64_t open;
  if (part == HOOKLINE_PART_END) {
    token = *asked;
    if ((token & HOOKLINE_TOKEN_IN_LANE) != 0 && hookline_lane_) hookline_lane_->end(token, words);
    return *asked;
  }
  if ((*asked & (twin | leased)) != 0 && hookline_lane_)
    token = hookline_lane_->take(&state->key, words, record);
  open = *asked;
  if (__builtin_expect(token != 0 && (open & (tracers | listened)) == 0, 1)) return token;
  if (token == 0 && (open & pairing) != 0) {
    if ((flags & HOOKLINE_HOOK_SPAN) != 0) token = hookline_new_token_(&state->slot);
    if ((open & twin) != 0) token |= HOOKLINE_TOKEN_AT_TWIN;
  }
  if ((open & tracers) != 0) token |= HOOKLINE_TOKEN_TRACED;
  if ((open & listened) != 0) token |= HOOKLINE_TOKEN_LISTENED;
  return token;
}

static HOOKLINE_INLINE_ void hookline_dispatch_(struct hookline_state_* state, int part,
                                                uint64_t* words, int dispatch_flags) {
  const struct hookline_channel* channel =
      __atomic_load_n(&state->slot.channels[part], __ATOMIC_ACQUIRE);
  if (__builtin_expect(channel != HOOKLINE_NULL_, 1))
    __atomic_load_n(&channel->dispatch, __ATOMIC_RELAXED)(channel, words, dispatch_flags);
}

/* A site takes a fixed number of words: few, which fit in registers, or as many as there can be. */
enum { HOOKLINE_FEW_ = 6, HOOKLINE_ALL_ = HOOKLINE_MAX_ARGUMENTS + 1 };
#define HOOKLINE_FEW_OF_(w) w[0], w[1], w[2], w[3], w[4], w[5]
#define HOOKLINE_ALL_OF_(w) HOOKLINE_FEW_OF_(w), w[6], w[7], w[8], w[9], w[10], w[11], w[12]

/* Puts the token after the fields, and zeros after that. */
static HOOKLINE_INLINE_ void hookline_pad_(uint64_t* words, int count, int size, uint64_t token) {
  __builtin_memset(words + count, 0, sizeof *words * HOOKLINE_NUMBER_CAST_(size_t, size - count));
  words[count] = token;
}

/* Offers the `count` words in `hookline_words` to the lane, to tracers, and then to listeners.
 * `hookline_bits` goes in as `asked`, and comes out as the token. `hookline_how` is the dispatch
 * flags. This is a macro because a site must be called by name: it has no landing pad for an
 * indirect call.
 *
 * What has to outlive a call is kept in volatile variables. Otherwise the function would save
 * registers on entry, and the first branch would pay for the second. */
/* clang-format off */
#define HOOKLINE_DELIVER_(flags, part, state, record, count, size, touch, call_twin, call_site) \
  if (__builtin_expect(hookline_bits == hookline_only_listened_(flags, part), 1)) {             \
    hookline_dispatch_(&state, part, hookline_words, hookline_how);                             \
    hookline_bits = HOOKLINE_TOKEN_LISTENED;                                                    \
  } else {                                                                                      \
    const volatile int hookline_kept_how = hookline_how;                                        \
    volatile uint64_t hookline_kept = hookline_bits;                                            \
    hookline_kept = hookline_bits =                                                             \
        hookline_admit_(flags, part, &hookline_kept, &state, &record, hookline_words);          \
    if (__builtin_expect((hookline_bits & HOOKLINE_BEYOND_LANE_) != 0, 0)) {                    \
      hookline_pad_(hookline_words, count, size, hookline_bits);                                \
      if (hookline_bits & HOOKLINE_PROBED_) { touch }                                           \
      if (hookline_bits & HOOKLINE_TOKEN_AT_TWIN) call_twin;                                    \
      if (hookline_kept & HOOKLINE_TOKEN_TRACED) call_site;                                     \
      if (hookline_kept & HOOKLINE_TOKEN_LISTENED)                                              \
        hookline_dispatch_(&state, part, hookline_words, hookline_kept_how);                    \
      hookline_bits = hookline_kept;                                                            \
    }                                                                                           \
  }
/* clang-format on */

enum {
  HOOKLINE_PROBED_ = HOOKLINE_TOKEN_TRACED | HOOKLINE_TOKEN_AT_TWIN,
  HOOKLINE_BEYOND_LANE_ = HOOKLINE_TOKEN_TRACED | HOOKLINE_TOKEN_AT_TWIN | HOOKLINE_TOKEN_LISTENED
};

#else

#define HOOKLINE_EXTERNS_(id, symbol)
#define HOOKLINE_SITES_(part, id, symbol)

#endif

#endif

/* HOOKLINE_HOOK(provider, name, fields and flags...) declares an event, at namespace scope. */
#define HOOKLINE_HOOK(...) HOOKLINE_DECLARE_(HOOKLINE_READ_DECLARATION_(EVENT_, __VA_ARGS__, ))

/* HOOKLINE_SPAN(provider, name, fields and flags...) declares a begin and its end. */
#define HOOKLINE_SPAN(...) HOOKLINE_DECLARE_(HOOKLINE_READ_DECLARATION_(SPAN_, __VA_ARGS__, ))

/* HOOKLINE_FIRE(hook, values...) fires an event. */
#define HOOKLINE_FIRE(...) HOOKLINE_FIRE_(__VA_ARGS__, 0)

/* The same, but agents hear this one in reverse order. */
#define HOOKLINE_FIRE_REVERSED(...) HOOKLINE_FIRE_(__VA_ARGS__, HOOKLINE_DISPATCH_REVERSED)

/* HOOKLINE_SCOPE(span, values...) begins a span, and ends it with the enclosing scope. */
#define HOOKLINE_SCOPE(...) \
  HOOKLINE_NAMED_SCOPE(HOOKLINE_PP_CAT(hookline_scope_, __COUNTER__), __VA_ARGS__)

/* The same, with a variable whose `at_end` member holds the fields for the end. */
#define HOOKLINE_NAMED_SCOPE(variable, ...) HOOKLINE_SCOPE_(variable, __VA_ARGS__, 0)

/* HOOKLINE_BEGIN(span, values...) returns the hookline_token for HOOKLINE_END. */
#define HOOKLINE_BEGIN(...) HOOKLINE_BEGIN_(__VA_ARGS__, 0)

/* HOOKLINE_END(span, token, at_end values...) ends a span, if its begin fired. Unless the span is
 * `async`, end it on the thread that began it. Give all of the values, or none for zeros. The token
 * is always evaluated, once. */
#define HOOKLINE_END(...)                                                                 \
  HOOKLINE_PP_SECOND(HOOKLINE_PP_CAT(HOOKLINE_END_WITH_, HOOKLINE_PP_COUNT(__VA_ARGS__)), \
                     HOOKLINE_END_, ~)                                                    \
  (__VA_ARGS__, 0)

/* True while somebody looks at an event or a span. It guards costly preparation. */
#if HOOKLINE_ACTIVE
#define HOOKLINE_ENABLED(hook) (__builtin_expect(hookline_is_open_(HOOKLINE_GATE_(hook)), 0) != 0)
#define HOOKLINE_WAS_BEGUN_(token) (__builtin_expect((token).bits != 0, 0) != 0)
#else
#define HOOKLINE_ENABLED(hook) (sizeof(HOOKLINE_IDENTITY_(hook)) == 0)
#define HOOKLINE_WAS_BEGUN_(token) (sizeof(token) == 0)
#endif

#define HOOKLINE_SCOPE_(...) HOOKLINE_SCOPE_VARIABLE_(__VA_ARGS__)

/* A complaint about the number of arguments here means that the values do not match the declared
 * fields. The compiler counts one more than you wrote. */
#define HOOKLINE_FIRE_(hook, ...) \
  (HOOKLINE_ENABLED(hook) ? HOOKLINE_CALL_FIRE_(hook, __VA_ARGS__) : (void)0)
#define HOOKLINE_BEGIN_(span, ...) \
  (HOOKLINE_ENABLED(span) ? HOOKLINE_CALL_BEGIN_(span, __VA_ARGS__) : hookline_token_of_(0))
#define HOOKLINE_END_(span, token, ...)                       \
  do {                                                        \
    const hookline_token hookline_ending = (token);           \
    if (HOOKLINE_WAS_BEGUN_(hookline_ending))                 \
      HOOKLINE_CALL_END_(span, hookline_ending, __VA_ARGS__); \
  } while (0)
#define HOOKLINE_END_WITH_2 ~, HOOKLINE_END_WITH_ZEROS_
#define HOOKLINE_END_WITH_1 ~, HOOKLINE_END_WITHOUT_TOKEN_
#define HOOKLINE_END_WITHOUT_TOKEN_(...)                                                 \
  do {                                                                                   \
    HOOKLINE_STATIC_ASSERT_(0,                                                           \
                            "hookline: HOOKLINE_END takes the span, and then the token " \
                            "that HOOKLINE_BEGIN returned");                             \
  } while (0)

#define HOOKLINE_FIRE_IS_FOR_EVENTS_ \
  "hookline: HOOKLINE_FIRE is for events; begin a span with HOOKLINE_SCOPE or HOOKLINE_BEGIN"
#define HOOKLINE_ONLY_SPANS_BEGIN_ \
  "hookline: only a span begins and ends; use HOOKLINE_FIRE, or declare it with HOOKLINE_SPAN"

#ifdef __cplusplus

/* ---- probes/include/hookline/detail/language_cxx.h ---- */
/* Declarations in C++: a hook is an aggregate that describes itself to the templates here. They are
 * instantiated only for the hooks that a file uses. The expansion of a declaration holds no
 * template, so it may stand inside `extern "C"`, and no static data, which would pin a plugin in
 * memory. */
#ifndef HOOKLINE_DETAIL_LANGUAGE_CXX_H
#define HOOKLINE_DETAIL_LANGUAGE_CXX_H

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
#else

/* ---- probes/include/hookline/detail/language_c.h ---- */
/* Declarations in C: a hook is a typedef and static functions named after it. */
#ifndef HOOKLINE_DETAIL_LANGUAGE_C_H
#define HOOKLINE_DETAIL_LANGUAGE_C_H

/* clang-format off */

/* ---- Using a hook. In parentheses, an undeclared function is an error and not a warning. ---- */

#define HOOKLINE_EXTERN_ extern
#define HOOKLINE_GATE_(hook) (hookline_gate_of_##hook)()
#define HOOKLINE_IDENTITY_(hook) (hookline_identify_of_##hook)()
#define HOOKLINE_READ_(hook, words) (hookline_read_of_##hook)(words)
#define HOOKLINE_CALL_FIRE_(hook, ...)                                        \
  (HOOKLINE_REQUIRE_(!hookline_is_span_##hook, HOOKLINE_FIRE_IS_FOR_EVENTS_), \
   (hookline_fire_of_##hook)(__VA_ARGS__))
#define HOOKLINE_CALL_BEGIN_(span, ...)                                    \
  (HOOKLINE_REQUIRE_(hookline_is_span_##span, HOOKLINE_ONLY_SPANS_BEGIN_), \
   (hookline_begin_of_##span)(__VA_ARGS__))
#define HOOKLINE_CALL_END_(span, ...)                                      \
  (HOOKLINE_REQUIRE_(hookline_is_span_##span, HOOKLINE_ONLY_SPANS_BEGIN_), \
   (hookline_end_of_##span)(__VA_ARGS__))
#define HOOKLINE_END_WITH_ZEROS_(span, begun, last)                               \
  do {                                                                            \
    HOOKLINE_STATIC_ASSERT_(hookline_is_span_##span, HOOKLINE_ONLY_SPANS_BEGIN_); \
    struct hookline_scope_of_##span hookline_ending;                              \
    memset(&hookline_ending, 0, sizeof hookline_ending);                          \
    hookline_ending.token = (begun);                                              \
    (hookline_leave_of_##span)(&hookline_ending);                                 \
  } while (0)

#ifdef __GNUC__
#define HOOKLINE_REQUIRE_(holds, message) \
  __extension__({ HOOKLINE_STATIC_ASSERT_(holds, message); })
#define HOOKLINE_SCOPE_VARIABLE_(variable, span, ...)                                             \
  HOOKLINE_STATIC_ASSERT_(hookline_is_span_##span, HOOKLINE_ONLY_SPANS_BEGIN_);                   \
  struct hookline_scope_of_##span variable __attribute__((                                        \
      cleanup(hookline_leave_of_##span), unused)) = {.token = HOOKLINE_BEGIN_(span, __VA_ARGS__)}
#else
#define HOOKLINE_REQUIRE_(holds, message) (void)0
#define HOOKLINE_SCOPE_VARIABLE_(variable, span, ...)                                   \
  HOOKLINE_STATIC_ASSERT_(0, "hookline: this C compiler has no cleanup attribute; use " \
                             "HOOKLINE_BEGIN and HOOKLINE_END")
#endif

/* ---- Fields ---- */

#define HOOKLINE_FIELD_TYPES_                                                        \
  "an integer, an enum, bool, float, double, a pointer, const char*, hookline_str, " \
  "hookline_symbol, hookline_amount or hookline_level"

#ifdef __GNUC__
#define HOOKLINE_GENERIC_ __extension__ _Generic
#define HOOKLINE_IS_POINTER_(type) \
  (__builtin_classify_type(*(type*)0) == 5 && sizeof(type) == sizeof(void*))
#else
#define HOOKLINE_GENERIC_ _Generic
#define HOOKLINE_IS_POINTER_(type) (sizeof(type) == sizeof(void*))
#endif

enum {
  HOOKLINE_TYPE_CHAR_ = (char)-1 < 0 ? HOOKLINE_TYPE_I8 : HOOKLINE_TYPE_U8,
  HOOKLINE_TYPE_LONG_ = sizeof(long) == 8 ? HOOKLINE_TYPE_I64 : HOOKLINE_TYPE_I32,
  HOOKLINE_TYPE_ULONG_ = sizeof(long) == 8 ? HOOKLINE_TYPE_U64 : HOOKLINE_TYPE_U32
};

#if defined(__GNUC__) || (defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L)
/* An enum matches the integer type that it is compatible with. */
#define HOOKLINE_TYPE_OF_(type)                                                                \
  HOOKLINE_GENERIC_(*(type*)0,                                                                 \
      _Bool: HOOKLINE_TYPE_BOOL,                                                               \
      char: HOOKLINE_TYPE_CHAR_,                                                               \
      signed char: HOOKLINE_TYPE_I8,                                                           \
      unsigned char: HOOKLINE_TYPE_U8,                                                         \
      short: HOOKLINE_TYPE_I16,                                                                \
      unsigned short: HOOKLINE_TYPE_U16,                                                       \
      int: HOOKLINE_TYPE_I32,                                                                  \
      unsigned: HOOKLINE_TYPE_U32,                                                             \
      long: HOOKLINE_TYPE_LONG_,                                                               \
      unsigned long: HOOKLINE_TYPE_ULONG_,                                                     \
      long long: HOOKLINE_TYPE_I64,                                                            \
      unsigned long long: HOOKLINE_TYPE_U64,                                                   \
      float: HOOKLINE_TYPE_FLOAT,                                                              \
      double: HOOKLINE_TYPE_DOUBLE,                                                            \
      const char*: HOOKLINE_TYPE_C_STRING,                                                     \
      hookline_str: HOOKLINE_TYPE_STRING,                                                      \
      hookline_symbol: HOOKLINE_TYPE_SYMBOL,                                                   \
      hookline_amount: HOOKLINE_TYPE_AMOUNT,                                                   \
      hookline_level: HOOKLINE_TYPE_LEVEL,                                                     \
      default: HOOKLINE_IS_POINTER_(type) ? HOOKLINE_TYPE_POINTER : HOOKLINE_TYPE_UNSUPPORTED)
#else
/* This compiler cannot tell types apart, and its hooks are never real. */
#define HOOKLINE_TYPE_OF_(type) HOOKLINE_TYPE_U64
#endif

/* A field's type is named once, so that a mistake in it gives one error. */
#define HOOKLINE_NAME_TYPE_(type, key)                                         \
  typedef type hookline_type_of_##key;                                         \
  enum { hookline_code_of_##key = HOOKLINE_TYPE_OF_(hookline_type_of_##key) };

/* An enumeration numbers the words: each field has its first and its last. */
#define HOOKLINE_NUMBER_WORDS_(type, name, key, ...)                                   \
  hookline_word_of_##key,                                                              \
  hookline_last_of_##key = hookline_word_of_##key + (hookline_code_of_##key >> 6 & 1),

/* C has no empty struct, so a part without fields gets a filler. */
#define HOOKLINE_MEMBER_(type, name, key, ...) hookline_type_of_##key name;
#define HOOKLINE_FILLER_1 ~, char hookline_no_fields;,
#define HOOKLINE_STRUCT_(self, n, ...)                  \
  typedef struct self {                                 \
    HOOKLINE_PP_EACH_##n(HOOKLINE_MEMBER_, __VA_ARGS__) \
    HOOKLINE_PP_SECOND(HOOKLINE_FILLER_##n, , ~)        \
  } self;

#define HOOKLINE_DESCRIBE_FIELD_(type, name, key, flags, ...) \
  {#name, hookline_code_of_##key, flags},
#define HOOKLINE_DESCRIBE_(id, provider, name, flags, n, ...)                               \
  static HOOKLINE_INLINE_ hookline_identity hookline_describe_of_##id(int hookline_which) { \
    const hookline_identity hookline_self = {                                               \
        #provider, #name, flags, hookline_which,                                            \
        {HOOKLINE_PP_EACH_##n(HOOKLINE_DESCRIBE_FIELD_, __VA_ARGS__) {NULL, 0, 0}}};        \
    return hookline_self;                                                                   \
  }

/* The fields of one part, and what a listener needs to rebuild them from words. */
#define HOOKLINE_READ_FIELD_(type, name, key, ...)                       \
  memcpy(&hookline_fields.name, hookline_words + hookline_word_of_##key, \
         sizeof hookline_fields.name);
#define HOOKLINE_PAYLOAD_(self, id, part, n, ...)                                              \
  HOOKLINE_STRUCT_(self, n, __VA_ARGS__)                                                       \
  enum { HOOKLINE_PP_EACH_##n(HOOKLINE_NUMBER_WORDS_, __VA_ARGS__) hookline_words_of_##self }; \
  static HOOKLINE_INLINE_ hookline_identity hookline_identify_of_##self(void) {                \
    return hookline_describe_of_##id(HOOKLINE_IN_##part);                                      \
  }                                                                                            \
  static HOOKLINE_INLINE_ self hookline_read_of_##self(const uint64_t* hookline_words) {       \
    self hookline_fields;                                                                      \
    memset(&hookline_fields, 0, sizeof hookline_fields);                                       \
    HOOKLINE_PP_EACH_##n(HOOKLINE_READ_FIELD_, __VA_ARGS__)                                    \
    (void)hookline_words;                                                                      \
    return hookline_fields;                                                                    \
  }

/* A result is passed by address. The last parameter is the dispatch flags. It also absorbs the
 * comma after the last field, and gives a hook without fields a macro argument to pass. */
#define HOOKLINE_PARAMETER_(type, name, key, flags, is_result, ...) \
  hookline_type_of_##key HOOKLINE_PP_IF_##is_result(*) field_##name,
#define HOOKLINE_PARAMETERS_(n, ...) \
  HOOKLINE_PP_EACH_##n(HOOKLINE_PARAMETER_, __VA_ARGS__) int hookline_how
#define HOOKLINE_AT_END_(type, name, key, flags, is_result, ...) \
  HOOKLINE_PP_IF_##is_result(&) hookline_scope->at_end.name,
#define HOOKLINE_AT_ENDS_(n, ...) HOOKLINE_PP_EACH_##n(HOOKLINE_AT_END_, __VA_ARGS__)

/* ---- Sending a part ---- */

#if HOOKLINE_ACTIVE

/* Active platforms are little-endian and 64-bit, so a value's bytes are already its words. */
static HOOKLINE_INLINE_ void hookline_pack_(int type, uint64_t* words, const void* value,
                                            size_t size) {
  words[0] = 0;
  memcpy(words, value, size);
  if (HOOKLINE_TYPE_IS_SIGNED(type) && size < 8) {
    const uint64_t sign = UINT64_C(1) << (8 * size - 1);
    words[0] = (words[0] ^ sign) - sign;
  }
}

#define HOOKLINE_PACK_FIELD_(type, name, key, flags, is_result, ...)                         \
  hookline_pack_(hookline_code_of_##key, hookline_words + hookline_word_of_##key,            \
                 HOOKLINE_ADDRESS_##is_result field_##name, sizeof(hookline_type_of_##key));
#define HOOKLINE_ADDRESS_0 &
#define HOOKLINE_ADDRESS_1
#define HOOKLINE_TOUCH_FIELD_(type, name, key, ...) \
  hookline_touch_(hookline_code_of_##key, hookline_words + hookline_word_of_##key);
#define HOOKLINE_RETURN_FIELD_(type, name, key, flags, is_result, ...) \
  HOOKLINE_RETURN_##is_result(field_##name, hookline_word_of_##key)
#define HOOKLINE_RETURN_0(address, word)
#define HOOKLINE_RETURN_1(address, word)                     \
  if (hookline_bits & HOOKLINE_TOKEN_LISTENED)               \
    memcpy(address, hookline_words + word, sizeof *address);

/* Up to two fields and the token are few words, whatever their types. */
#define HOOKLINE_SIZE_FOR_1 ~, FEW_,
#define HOOKLINE_SIZE_FOR_2 ~, FEW_,
#define HOOKLINE_SIZE_FOR_3 ~, FEW_,
#define HOOKLINE_SEND_(self, id, flags, part, asked, n, ...)                                \
  HOOKLINE_SEND_SPREAD_(self, id, flags, part, asked,                                       \
                        HOOKLINE_PP_SECOND(HOOKLINE_SIZE_FOR_##n, ALL_, ~), n, __VA_ARGS__)
#define HOOKLINE_SEND_SPREAD_(...) HOOKLINE_SEND_SIZED_(__VA_ARGS__)
#define HOOKLINE_SEND_SIZED_(self, id, flags, part, asked, size, n, ...)                  \
  const union hookline_gate_word_* const hookline_gate = hookline_gate_of_##id();         \
  uint64_t hookline_bits = asked;                                                         \
  uint64_t hookline_words[HOOKLINE_##size];                                               \
  (void)hookline_gate;                                                                    \
  HOOKLINE_PP_EACH_##n(HOOKLINE_PACK_FIELD_, __VA_ARGS__)                                 \
  if (n == 1) hookline_words[0] = 0;                                                      \
  HOOKLINE_DELIVER_(flags, HOOKLINE_IN_##part, hookline_state_##id, hookline_record_##id, \
                    hookline_words_of_##self, HOOKLINE_##size,                            \
                    HOOKLINE_PP_EACH_##n(HOOKLINE_TOUCH_FIELD_, __VA_ARGS__),             \
                    hookline_twin_##part##id(HOOKLINE_##size##OF_(hookline_words)),       \
                    hookline_site_##part##id(HOOKLINE_##size##OF_(hookline_words)))       \
  HOOKLINE_PP_EACH_##n(HOOKLINE_RETURN_FIELD_, __VA_ARGS__)

#define HOOKLINE_GATE_FUNCTION_(kind, id, provider, name, symbol, flags, ...)            \
  static HOOKLINE_INLINE_ const union hookline_gate_word_* hookline_gate_of_##id(void) { \
    HOOKLINE_EMIT_HOOK_(kind, symbol, provider, name, flags, __VA_ARGS__)                \
    return &hookline_gate_##id;                                                          \
  }

/* For vm::method alone, whose one field is `name`. */
#define HOOKLINE_CALLS_HALVES_(id, flags, main, at_end)                                     \
  static HOOKLINE_COLD_ uint64_t hookline_begin_in_full_of_##id(uint64_t hookline_name) {   \
    const int hookline_how = 0;                                                             \
    const hookline_symbol field_name = {(const char*)hookline_name};                        \
    HOOKLINE_WITH_(HOOKLINE_SEND_, main, id##_begin, id, flags, MAIN_, HOOKLINE_GATE_WORD_) \
    return hookline_bits;                                                                   \
  }                                                                                         \
  static HOOKLINE_COLD_ void hookline_end_in_full_of_##id(uint64_t hookline_begun) {        \
    const int hookline_how = 0;                                                             \
    HOOKLINE_WITH_(HOOKLINE_SEND_, at_end, id##_end, id, flags, END_, hookline_begun)       \
  }                                                                                         \
  static HOOKLINE_INLINE_ hookline_token hookline_begin_of_##id(hookline_symbol field_name, \
                                                                int hookline_how) {         \
    (void)hookline_how;                                                                     \
    return hookline_token_of_(hookline_shortcut_.begin(                                     \
        (uintptr_t)field_name.text, hookline_load_gate_(&hookline_gate_##id),               \
        hookline_begin_in_full_of_##id));                                                   \
  }                                                                                         \
  static HOOKLINE_INLINE_ void hookline_end_of_##id(hookline_token hookline_begun,          \
                                                    int hookline_how) {                     \
    (void)hookline_how;                                                                     \
    hookline_shortcut_.end(hookline_begun.bits, hookline_end_in_full_of_##id);              \
  }
#define HOOKLINE_GATE_WORD_ hookline_load_gate_(hookline_gate)

#else

#define HOOKLINE_IGNORE_FIELD_(type, name, ...) (void)field_##name;
#define HOOKLINE_SEND_(self, id, flags, part, asked, n, ...) \
  const uint64_t hookline_bits = 0;                          \
  (void)hookline_bits, (void)hookline_how;                   \
  HOOKLINE_PP_EACH_##n(HOOKLINE_IGNORE_FIELD_, __VA_ARGS__)
#define HOOKLINE_GATE_FUNCTION_(...)
#define HOOKLINE_CALLS_HALVES_ HOOKLINE_SPAN_HALVES_
#define HOOKLINE_GATE_WORD_ 0

#endif

#define HOOKLINE_SPAN_HALVES_(id, flags, main, end)                                         \
  static HOOKLINE_COLD_ hookline_token hookline_begin_of_##id(HOOKLINE_PARAMETERS_ main) {  \
    HOOKLINE_WITH_(HOOKLINE_SEND_, main, id##_begin, id, flags, MAIN_, HOOKLINE_GATE_WORD_) \
    return hookline_token_of_(hookline_bits);                                               \
  }                                                                                         \
  static HOOKLINE_COLD_ void hookline_end_of_##id(hookline_token hookline_begun,            \
                                                  HOOKLINE_PARAMETERS_ end) {               \
    HOOKLINE_WITH_(HOOKLINE_SEND_, end, id##_end, id, flags, END_, hookline_begun.bits)     \
    (void)hookline_begun;                                                                   \
  }

/* ---- Declaring a hook ---- */

#define HOOKLINE_DEFINE_EVENT_(id, provider, name, symbol, flags, n, ...)                  \
  enum { hookline_is_span_##id = 0 };                                                      \
  HOOKLINE_CHECK_EVENT_(flags, n, __VA_ARGS__)                                             \
  HOOKLINE_EXTERNS_(id, symbol)                                                            \
  HOOKLINE_GATE_FUNCTION_(EVENT_, id, provider, name, symbol, flags, n, __VA_ARGS__)       \
  HOOKLINE_DESCRIBE_(id, provider, name, flags, n, __VA_ARGS__)                            \
  HOOKLINE_PAYLOAD_(id, id, MAIN_, n, __VA_ARGS__)                                         \
  HOOKLINE_QUIET_BEGIN_                                                                    \
  static HOOKLINE_COLD_ void hookline_fire_of_##id(HOOKLINE_PARAMETERS_(n, __VA_ARGS__)) { \
    HOOKLINE_SEND_(id, id, flags, MAIN_, HOOKLINE_GATE_WORD_, n, __VA_ARGS__)              \
  }                                                                                        \
  HOOKLINE_QUIET_END_

#define HOOKLINE_DEFINE_SPAN_(kind, id, provider, name, symbol, flags, all, main, end)  \
  enum { hookline_is_span_##id = 1 };                                                   \
  HOOKLINE_CHECK_SPAN_(flags, all, main, end)                                           \
  HOOKLINE_EXTERNS_(id, symbol)                                                         \
  HOOKLINE_SITES_(END_, id, symbol ".END")                                              \
  HOOKLINE_WITH_(HOOKLINE_GATE_FUNCTION_, all, kind, id, provider, name, symbol, flags) \
  HOOKLINE_WITH_(HOOKLINE_DESCRIBE_, all, id, provider, name, flags)                    \
  HOOKLINE_WITH_(HOOKLINE_STRUCT_, all, id)                                             \
  HOOKLINE_WITH_(HOOKLINE_PAYLOAD_, main, id##_begin, id, MAIN_)                        \
  HOOKLINE_WITH_(HOOKLINE_PAYLOAD_, end, id##_end, id, END_)                            \
  static HOOKLINE_INLINE_ hookline_identity hookline_identify_of_##id(void) {           \
    return hookline_describe_of_##id(HOOKLINE_PART_MAIN);                               \
  }                                                                                     \
  HOOKLINE_QUIET_BEGIN_                                                                 \
  HOOKLINE_##kind##HALVES_(id, flags, main, end)                                        \
  HOOKLINE_QUIET_END_                                                                   \
  struct hookline_scope_of_##id {                                                       \
    hookline_token token;                                                               \
    id##_end at_end;                                                                    \
  };                                                                                    \
  static HOOKLINE_INLINE_ void                                                          \
  hookline_leave_of_##id(struct hookline_scope_of_##id* hookline_scope) {               \
    if (HOOKLINE_WAS_BEGUN_(hookline_scope->token))                                     \
      hookline_end_of_##id(hookline_scope->token, HOOKLINE_AT_ENDS_ end 0);             \
  }

/* clang-format on */

#endif
#endif

#endif

#ifdef __cplusplus
namespace hookline {
namespace vm {
#endif

/* One collection, concurrent phases included. It may end on another thread. */
HOOKLINE_SPAN(vm, gc, async, (hookline_str, collector), (hookline_amount, freed_bytes, at_end));

/* Time for which the collector stops the program. */
HOOKLINE_SPAN(vm, gc_pause);

/* A class, module or file of code. */
HOOKLINE_HOOK(vm, class_load, (hookline_str, name));
HOOKLINE_HOOK(vm, class_unload, (hookline_str, name));

/* One call. It is HOOKLINE_SPAN(vm, method, hot, (hookline_symbol, name)), with a shorter way into
 * the fast lane. */
HOOKLINE_DECLARE_(HOOKLINE_READ_DECLARATION_(CALLS_, vm, method, hot, (hookline_symbol, name), ));

/* This thread now runs the coroutine `id`, where 0 is the thread's own stack. Calls nest within one
 * coroutine, whichever thread runs it. Say it on the thread itself, between the two coroutines'
 * calls, and not in a signal handler. */
#define HOOKLINE_SWITCH_STACK(id) HOOKLINE_FIRE(vm_switch_stack, id)
HOOKLINE_HOOK(vm, switch_stack, hot, (uintptr_t, id));

/* The runtime's life: it can run native code, then guest code, and then no more. */
HOOKLINE_HOOK(vm, start);
HOOKLINE_HOOK(vm, init);
HOOKLINE_HOOK(vm, death, reversed);

/* The life of a guest thread. */
HOOKLINE_SPAN(vm, thread, (hookline_str, name, no_label));

/* A class's bytes, before they are parsed. A listener may point the results at others. */
HOOKLINE_HOOK(vm, class_file_load, (hookline_str, name, no_label), (const void*, bytes, result),
              (size_t, size, result));

/* The class is linked, and its members can be examined. */
HOOKLINE_HOOK(vm, class_prepare, (hookline_str, name, no_label));

/* A `location` is an offset in the method's code, in the runtime's own unit. */
HOOKLINE_HOOK(vm, exception, (hookline_str, type), (hookline_symbol, method, no_label),
              (int64_t, location));
HOOKLINE_HOOK(vm, exception_catch, (hookline_str, type), (hookline_symbol, method, no_label),
              (int64_t, location));

HOOKLINE_HOOK(vm, single_step, hot, (hookline_symbol, method), (int64_t, location));
HOOKLINE_HOOK(vm, frame_pop, hot, (hookline_symbol, method), (bool, by_exception));
HOOKLINE_HOOK(vm, breakpoint, (hookline_symbol, method), (int64_t, location));
HOOKLINE_HOOK(vm, field_access, hot, (hookline_symbol, field), (const void*, object),
              (hookline_symbol, method, no_label));
HOOKLINE_HOOK(vm, field_modification, hot, (hookline_symbol, field), (const void*, object),
              (hookline_symbol, method, no_label), (uint64_t, new_bits));

/* A listener may bind the method to other code. */
HOOKLINE_HOOK(vm, native_method_bind, (hookline_symbol, method, no_label),
              (const void*, address, result));

HOOKLINE_HOOK(vm, compiled_method_load, (hookline_symbol, method, no_label), (const void*, address),
              (hookline_amount, bytes));
HOOKLINE_HOOK(vm, compiled_method_unload, (hookline_symbol, method, no_label),
              (const void*, address));

/* Code that belongs to no method, such as a stub or the interpreter. */
HOOKLINE_HOOK(vm, dynamic_code_generated, (hookline_str, name, no_label), (const void*, address),
              (hookline_amount, bytes));

/* The user asks agents to write out what they have. */
HOOKLINE_HOOK(vm, data_dump_request);

HOOKLINE_SPAN(vm, monitor_wait, hot, (const void*, object), (int64_t, timeout_ns),
              (bool, timed_out, at_end));
HOOKLINE_SPAN(vm, monitor_contended, hot, (const void*, object));

HOOKLINE_HOOK(vm, resource_exhausted, (hookline_str, resource),
              (hookline_str, description, no_label));

HOOKLINE_HOOK(vm, object_alloc, hot, (hookline_symbol, type), (const void*, object),
              (hookline_amount, bytes));
HOOKLINE_HOOK(vm, object_free, hot, (const void*, object), (hookline_amount, bytes));

#ifdef __cplusplus
}  // namespace vm
}  // namespace hookline

using hookline::vm::vm_breakpoint;
using hookline::vm::vm_class_file_load;
using hookline::vm::vm_class_load;
using hookline::vm::vm_class_prepare;
using hookline::vm::vm_class_unload;
using hookline::vm::vm_compiled_method_load;
using hookline::vm::vm_compiled_method_unload;
using hookline::vm::vm_data_dump_request;
using hookline::vm::vm_death;
using hookline::vm::vm_dynamic_code_generated;
using hookline::vm::vm_exception;
using hookline::vm::vm_exception_catch;
using hookline::vm::vm_field_access;
using hookline::vm::vm_field_modification;
using hookline::vm::vm_frame_pop;
using hookline::vm::vm_gc;
using hookline::vm::vm_gc_begin;
using hookline::vm::vm_gc_end;
using hookline::vm::vm_gc_pause;
using hookline::vm::vm_gc_pause_begin;
using hookline::vm::vm_gc_pause_end;
using hookline::vm::vm_init;
using hookline::vm::vm_method;
using hookline::vm::vm_method_begin;
using hookline::vm::vm_method_end;
using hookline::vm::vm_monitor_contended;
using hookline::vm::vm_monitor_contended_begin;
using hookline::vm::vm_monitor_contended_end;
using hookline::vm::vm_monitor_wait;
using hookline::vm::vm_monitor_wait_begin;
using hookline::vm::vm_monitor_wait_end;
using hookline::vm::vm_native_method_bind;
using hookline::vm::vm_object_alloc;
using hookline::vm::vm_object_free;
using hookline::vm::vm_resource_exhausted;
using hookline::vm::vm_single_step;
using hookline::vm::vm_start;
using hookline::vm::vm_switch_stack;
using hookline::vm::vm_thread;
using hookline::vm::vm_thread_begin;
using hookline::vm::vm_thread_end;
#endif

#endif

/* ---- probes/include/hookline/names.h ---- */
/* Names that a runtime makes as it runs, such as those of the methods that it compiles. These two
 * functions come with the fast lane. Any thread may call them, but no signal handler. */
#ifndef HOOKLINE_NAMES_H
#define HOOKLINE_NAMES_H

#include <stddef.h>

#ifdef __GNUC__
#define HOOKLINE_API __attribute__((visibility("default")))
#else
#define HOOKLINE_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The one copy of this text, up to its first NUL. Null without memory. The copy is kept until it
 * has been retired as often as it was interned. */
HOOKLINE_API const char* hookline_intern(const char* text, size_t size);

/* Gives back what hookline_intern returned. For a Symbol whose text you keep yourself, it says that
 * you are about to free or change that text. Either way, no hook may be given the name afterwards.
 * Calls that have begun under it still end as usual, and its row keeps its counts. */
HOOKLINE_API void hookline_retire(const char* name);

#ifdef __cplusplus
}
#endif

#endif

#endif

#if defined(HOOKLINE_IMPLEMENTATION) && !defined(HOOKLINE_IS_IMPLEMENTED_)
#define HOOKLINE_IS_IMPLEMENTED_

/* These warnings are about the style of the file that includes this, or about its names. */
#ifdef __GNUC__
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wunknown-warning-option"
#pragma GCC diagnostic ignored "-Wshadow"
#pragma GCC diagnostic ignored "-Wdeclaration-after-statement"
#pragma GCC diagnostic ignored "-Wredundant-decls"
#pragma GCC diagnostic ignored "-Wbad-function-cast"
#pragma GCC diagnostic ignored "-Wcast-align"
#pragma GCC diagnostic ignored "-Wold-style-cast"
#pragma GCC diagnostic ignored "-Wuseless-cast"
#pragma GCC diagnostic ignored "-Wzero-as-null-pointer-constant"
#endif

/* ---- runtime/lane/alone.c ---- */
/* The lane in a program that links no registry. If it does link one after all, the registry's
 * versions of these two functions take their place. */

/* ---- runtime/lane/lane.c ---- */
/* The fast lane: hooks count into shared memory, where a collector reads them.
 *
 * An event that the lane does not take traps at its twin site instead, so the lane may refuse one
 * at any time. That is how it starts:
 *
 *   events trap  -- wanted -->  the collector sees that the thread has no seccomp filter
 *   a file opens <-- offer ---  and says so, while the thread waits for a moment
 *   events trap  -- made ---->  it maps the file, so that a crash can lose nothing
 *   events count <-- counting
 *
 * Under `hookline run` a process hands its file over before its own code runs (launcher.h).
 *
 * Counting makes no system call, takes no lock and does not call malloc, so a hook may fire in a
 * signal handler or a sandbox. Only growing needs the kernel (space.h), and a thread first gets a
 * collector's consent for that (consent.h). The clock is read only while the process is known to
 * allow it (confinement.h). Nothing that is read from the file is used as an address.
 *
 * Each copy of this code has a lane of its own, and needs nothing but libc. Its parts are headers
 * with static functions, so that they can become one file. */

#ifdef __cplusplus
extern "C" {
#endif

/* ---- runtime/lane/interning.h ---- */
/* One copy of each name, for as long as somebody holds it. Unlike the rest of the lane, this is
 * there on every platform, and with hooks disabled.
 *
 * A fork does not wait for the lock (see hookline_lane_expect_forks). So each change takes effect
 * in one store, and a child finds the table whole wherever another thread had got to. */
#ifndef HKL_INTERNING_H
#define HKL_INTERNING_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* ---- runtime/lane/for_registry.h ---- */
/* What the lane offers to the registry, which exports the first two under other names. */
#ifndef HKL_FOR_REGISTRY_H
#define HKL_FOR_REGISTRY_H

#ifdef __ELF__
#pragma GCC visibility push(hidden)
#endif
#ifdef __cplusplus
extern "C" {
#endif

/* Points the hooks of a module that has just been loaded at this copy's lane. */
void hookline_lane_connect(const struct hookline_module* hooks);

const char* hookline_lane_intern(const char* text, size_t size);

/* For a constructor of a copy that may come to intern.
 *
 * It registers one fork handler, for the child alone. A copy may be unloaded while another thread
 * forks. glibc would then run a handler for the parent in code that is gone, and 2.36 aborts if two
 * handlers go at once. */
void hookline_lane_expect_forks(void);

#ifdef __cplusplus
}
#endif
#ifdef __ELF__
#pragma GCC visibility pop
#endif

#endif

#ifdef _WIN32
#include <intrin.h>

#define HKL_COLD static
#define HKL_APART static
#define HKL_PEEK(word) (word)
#define HKL_PUBLISH(word, value) ((word) = (value))

static volatile long hkl_names_lock;

static void hkl_lock_names(void) {
  while (_InterlockedExchange(&hkl_names_lock, 1) != 0) {
  }
}

static void hkl_unlock_names(void) { _InterlockedExchange(&hkl_names_lock, 0); }
#else
#include <pthread.h>

/* ---- runtime/lane/compiler.h ---- */
/* Short names for the attributes and atomics of gcc and clang. */
#ifndef HKL_COMPILER_H
#define HKL_COMPILER_H

/* What runs rarely is compiled for size. */
#ifdef __clang__
#define HKL_COLD static __attribute__((cold, minsize))
#else
#define HKL_COLD static __attribute__((cold))
#endif
#define HKL_APART static __attribute__((noinline))
#define HKL_INLINE static inline __attribute__((always_inline))
#define HKL_IN_MODULE __attribute__((visibility("hidden")))
#define HKL_LIKELY(condition) (__builtin_expect((condition), 1) != 0)
#define HKL_UNLIKELY(condition) (__builtin_expect((condition), 0) != 0)

/* PEEK and POKE promise only that the word is read or written whole. */
#define HKL_PEEK(word) __atomic_load_n(&(word), __ATOMIC_RELAXED)
#define HKL_POKE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELAXED)
#define HKL_LOAD(word) __atomic_load_n(&(word), __ATOMIC_SEQ_CST)
#define HKL_PUBLISH(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)
#define HKL_ADD(word, amount) __atomic_add_fetch(&(word), amount, __ATOMIC_SEQ_CST)
#define HKL_SUBTRACT(word, amount) __atomic_sub_fetch(&(word), amount, __ATOMIC_SEQ_CST)
#define HKL_EXCHANGE(word, value) __atomic_exchange_n(&(word), value, __ATOMIC_SEQ_CST)
/* If it fails, `expected` gets what the word holds. */
#define HKL_REPLACE(word, expected, value)                                          \
  __atomic_compare_exchange_n(&(word), &(expected), value, false, __ATOMIC_SEQ_CST, \
                              __ATOMIC_SEQ_CST)
#define HKL_SIGNAL_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)

#endif

static pthread_mutex_t hkl_names_lock = PTHREAD_MUTEX_INITIALIZER;

static void hkl_lock_names(void) { pthread_mutex_lock(&hkl_names_lock); }
static void hkl_unlock_names(void) { pthread_mutex_unlock(&hkl_names_lock); }
static void hkl_unlock_names_in_child(void) { pthread_mutex_init(&hkl_names_lock, NULL); }

void hookline_lane_expect_forks(void) { pthread_atfork(NULL, NULL, hkl_unlock_names_in_child); }
#endif

/* Its text follows. */
struct hkl_name {
  struct hkl_name* next[2]; /* in each of the two tables */
  size_t hash;
  size_t holders; /* it stays for good once this has reached SIZE_MAX */
};

/* One is in use. To grow, the other is filled and then takes over. */
static struct hkl_name_table {
  struct hkl_name** buckets;
  size_t size; /* a power of two */
  size_t side; /* which of a name's links are this table's */
} hkl_name_tables[2];

static struct hkl_name_table* hkl_names; /* null while there is no name */
static size_t hkl_name_count;

HKL_APART size_t hkl_hash_text(const char* text, size_t size) {
  size_t hash = 2166136261U;
  while (size-- > 0) hash = (hash ^ (unsigned char)*text++) * 16777619U;
  return hash ^ hash >> 15;
}

/* The link that leads to that text, or else the null at the end of its bucket. */
HKL_APART struct hkl_name** hkl_link_to_name(const char* text, size_t size, size_t hash) {
  struct hkl_name** link = &hkl_names->buckets[hash & (hkl_names->size - 1)];
  for (; *link != NULL; link = &(*link)->next[hkl_names->side]) {
    const char* own = (const char*)(*link + 1);
    if ((*link)->hash == hash && strncmp(own, text, size) == 0 && own[size] == 0) break;
  }
  return link;
}

/* Without memory the chains grow longer. */
HKL_COLD void hkl_add_name_buckets(void) {
  const struct hkl_name_table none = {NULL, 0, 0};
  const struct hkl_name_table old = hkl_names != NULL ? *hkl_names : none;
  struct hkl_name_table* larger = &hkl_name_tables[1 - old.side];
  larger->side = 1 - old.side;
  larger->size = old.size != 0 ? 2 * old.size : 64;
  larger->buckets = (struct hkl_name**)calloc(larger->size, sizeof(void*));
  if (larger->buckets == NULL) return;
  for (size_t index = 0; index < old.size; ++index) {
    for (struct hkl_name* name = old.buckets[index]; name != NULL; name = name->next[old.side]) {
      struct hkl_name** bucket = &larger->buckets[name->hash & (larger->size - 1)];
      name->next[larger->side] = *bucket;
      *bucket = name;
    }
  }
  HKL_PUBLISH(hkl_names, larger);
  free(old.buckets);
}

/* With the lock. */
static struct hkl_name* hkl_find_or_add_name(const char* text, size_t size) {
  const size_t hash = hkl_hash_text(text, size);
  if (hkl_names == NULL || hkl_name_count >= hkl_names->size) hkl_add_name_buckets();
  if (hkl_names == NULL) return NULL;
  struct hkl_name** link = hkl_link_to_name(text, size, hash);
  if (*link != NULL) return *link;
  struct hkl_name* name = (struct hkl_name*)calloc(1, sizeof *name + size + 1);
  if (name == NULL) return NULL;
  name->hash = hash;
  memcpy(name + 1, text, size);
  ++hkl_name_count;
  HKL_PUBLISH(*link, name);
  return name;
}

const char* hookline_lane_intern(const char* text, size_t size) {
  size_t length = 0;
  while (text != NULL && length < size && text[length] != 0) ++length;
  hkl_lock_names();
  struct hkl_name* name = hkl_find_or_add_name(text != NULL ? text : "", length);
  if (name != NULL && name->holders != (size_t)-1) ++name->holders;
  hkl_unlock_names();
  return name != NULL ? (const char*)(name + 1) : NULL;
}

/* With the lock. An empty table is freed, since this copy may be about to be unloaded. */
static void hkl_remove_name(struct hkl_name** link) {
  HKL_PUBLISH(*link, (*link)->next[hkl_names->side]);
  if (--hkl_name_count != 0) return;
  struct hkl_name** buckets = hkl_names->buckets;
  HKL_PUBLISH(hkl_names, (struct hkl_name_table*)NULL);
  free(buckets);
}

/* Returns whether somebody still holds it. If it was this table's, and its last holder has let go,
 * `*to_free` gets its memory. */
static bool hkl_release_name(const char* text, void** to_free) {
  /* A copy that never interns has no fork handler, and so must not take its lock. */
  if (HKL_PEEK(hkl_names) == NULL) return false;
  const size_t size = strlen(text);
  bool is_held = false;
  hkl_lock_names();
  struct hkl_name** link =
      hkl_names != NULL ? hkl_link_to_name(text, size, hkl_hash_text(text, size)) : NULL;
  struct hkl_name* name = link != NULL ? *link : NULL;
  if (name != NULL && (const char*)(name + 1) == text) {
    is_held = name->holders == (size_t)-1 || --name->holders != 0;
    if (!is_held) {
      hkl_remove_name(link);
      *to_free = name;
    }
  }
  hkl_unlock_names();
  return is_held;
}

#endif

#if HOOKLINE_ACTIVE

/* ---- runtime/lane/copies.h ---- */
/* Takes a retired name to every copy of the lane in the process.
 *
 * A program and its libraries may each hold a copy. A name may then be interned in one, and be
 * counted in another. So each copy is marked by a note, which leads to its two functions for this.
 */
#ifndef HKL_COPIES_H
#define HKL_COPIES_H

/* ---- runtime/lane/modules.h ---- */
/* The program and its libraries, read from memory: their segments, notes and dynamic tables. */
#ifndef HKL_MODULES_H
#define HKL_MODULES_H

#include <elf.h>

/* ---- runtime/lane/base.h ---- */
/* The lane's tools: system calls and the few functions of libc that it uses.
 *
 * The lane is compiled inside somebody else's file, as C99 or as C++, perhaps in a strict mode in
 * which libc's headers hide most of their names. So it declares what it needs itself, and all of
 * its own names begin with hkl_ or HKL_. */
#ifndef HKL_BASE_H
#define HKL_BASE_H

#include <errno.h>

/* ---- runtime/include/hookline/lane_layout.h ---- */
/* The binary layout of the fast lane: what a program and the collector share.
 *
 * A lane is a sealed memfd. The file has its full size from the start, but it is sparse, and the
 * process maps only as much of it as it needs. It holds the header, then the ring of slow calls,
 * and then chunks of records. One thread at a time appends records to a chunk.
 *
 * Some records only name a thing: a hook, a row, a call path. The process has one of each. The
 * others are *tallies*, which hold the counters of such a thing. It may have many, usually one for
 * each thread, and the collector adds them up.
 *
 * A record refers to another by its *offset*. That counts through the file without the ring, and as
 * if the header filled a chunk. The record that is referred to always has the lower serial number.
 *
 * A collector reads one version of this layout, and a program with any other traps instead. So the
 * layout can grow within a version, in three ways:
 *
 * - A record of a new kind, for figures that an older collector can do without. That collector
 *   skips it.
 * - A word that is reserved here. It is 0 until somebody gives it a meaning.
 * - A bit of the header's `features`, for a change that an older collector would misread. That
 *   collector refuses the lane.
 */
#ifndef HOOKLINE_LANE_LAYOUT_H
#define HOOKLINE_LANE_LAYOUT_H

#include <stdint.h>

/* Section `.note.hookline.lane` has one note of this type for each copy of the lane. Its body is a
 * hookline_lane_control for each hookline_lane_control_kind. */
#define HOOKLINE_LANE_VERSION 3

#define HOOKLINE_LANE_FILE_NAME "hookline-lane"
#define HOOKLINE_LANE_MAGIC 0x656e616cU
#define HOOKLINE_LANE_MAX_BYTES (UINT64_C(64) << 20)
#define HOOKLINE_LANE_CHUNK_BYTES UINT64_C(4096)
#define HOOKLINE_LANE_RING_BYTES (15 * HOOKLINE_LANE_CHUNK_BYTES)

/* A site and its semaphore, as addresses. A collector raises a semaphore by probing the site. */
struct hookline_lane_control {
  uint64_t site;
  uint64_t semaphore;
};

enum hookline_lane_control_kind {
  HOOKLINE_LANE_WANTED,   /* runs now and then while events trap for want of a lane */
  HOOKLINE_LANE_MADE,     /* runs when the lane needs a collector's attention */
  HOOKLINE_LANE_OFFER,    /* never runs; raised to 2, it tells the asking thread that it is safe */
  HOOKLINE_LANE_TIME_ALL, /* never runs; raised, it has every call timed */
  HOOKLINE_LANE_CONTROLS
};

/* How to read the time, which the collector has found out. A *reading* is in the unit of that
 * clock: cycles, or the nanoseconds of the process's CLOCK_MONOTONIC. */
struct hookline_lane_clock {
  uint64_t ns_per_cycle; /* times 2^32; 0 means clock_gettime */
  uint64_t reading_ns;   /* what one reading adds to a duration */
};

static inline uint64_t hookline_lane_read_cycles(void) {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  uint64_t cycles = 0;
  __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(cycles));
  return cycles;
#else
  return 0;
#endif
}

enum hookline_lane_state {
  HOOKLINE_LANE_UNREAD, /* no collector has the file yet, so a crash would lose its counts */
  HOOKLINE_LANE_COUNTING
};

/* The process's threads when its lane was opened. One that was already running may have given up
 * its clock, which only the thread itself can find out, by a system call. */
enum hookline_lane_threads {
  HOOKLINE_LANE_ONE_THREAD,
  HOOKLINE_LANE_SEVERAL_THREADS,
  HOOKLINE_LANE_SOME_CONFINED /* by seccomp, so that call could be fatal */
};

/* A thread asks whether it may make system calls, and spins until a collector has looked at its
 * seccomp filters. The answer repeats the question, with HOOKLINE_LANE_YES if it may. */
struct hookline_lane_question {
  uint64_t asked; /* a serial number times 2^32, the topic, and the thread's ID as it knows it */
  uint64_t answer;
};

#define HOOKLINE_LANE_MAY_GROW UINT64_C(0)
#define HOOKLINE_LANE_MAY_CHILD_OPEN (UINT64_C(1) << 31)
#define HOOKLINE_LANE_ASKER_MASK UINT64_C(0x7fffffff)
#define HOOKLINE_LANE_YES (UINT64_C(1) << 63)
#define HOOKLINE_LANE_QUESTIONS 32U

/* A collector that wants calls stores a reading in the header's `tick` at this interval. A tick
 * that stood for longer than HOOKLINE_LANE_LATE_NS is logged as a stall. */
#define HOOKLINE_LANE_TICK_NS UINT64_C(2000000)
#define HOOKLINE_LANE_LATE_NS (2 * HOOKLINE_LANE_TICK_NS)
#define HOOKLINE_LANE_STALLS 32U

/* No call of this length is missed, unless the tick stood still for as long. */
#define HOOKLINE_LANE_SLOW_NS UINT64_C(20000000)

struct hookline_lane_stall {
  uint64_t tick;  /* written last */
  uint64_t until; /* a reading by which the tick had changed */
};

/* `magic`, `version` and `state` have the same places in every version. */
struct hookline_lane_header {
  uint32_t magic;
  uint32_t version;
  char runtime[24]; /* whose rows these are; empty for a program's own hooks */
  uint64_t chunks;  /* in use, the header's included */
  uint64_t features;
  uint64_t reserved_for_process[4];

  /* A collector writes the first three once, and `state` last. */
  uint64_t state;
  struct hookline_lane_clock clock;
  uint64_t threads;
  uint64_t shortest_streamed_ns; /* of a call that goes into the ring; 0 means that none does */
  uint64_t gauge_round;          /* a collector adds one, to get extremes from now on */

  /* Every call reads this, so nothing else may share its cache line. */
  uint64_t tick;
  uint64_t beside_tick[7];

  /* What the process could not record. */
  uint64_t uncounted;
  uint64_t ends_without_begin;
  uint64_t left_to_twin; /* events of a leased hook that only a collector with probes has had */
  uint64_t unbucketed;   /* durations that are in a total, but in no histogram */
  uint64_t clock_denied; /* times that a thread wanted to read the clock, and could not */
  uint64_t forks_unanswered;
  uint64_t doubtful_calls; /* that may have been slow, but began while the tick stalled */
  uint64_t reserved_for_losses[9];

  uint64_t records;  /* the last serial number that was given out */
  uint64_t readings; /* of gauges, which this puts in order */
  uint64_t streamed; /* calls that have been given a place in the ring */
  uint64_t stall_count;
  struct hookline_lane_stall stalls[HOOKLINE_LANE_STALLS];

  uint64_t answer_rounds; /* a collector adds one whenever it has answered something */
  struct hookline_lane_question questions[HOOKLINE_LANE_QUESTIONS];
};

/* The ring is never read destructively, so any number of collectors can follow it. Call number n,
 * counted from 1, has the place (n - 1) % HOOKLINE_LANE_RING_PLACES. */
struct hookline_lane_slow_call {
  uint64_t number; /* 0 while the rest is being written */
  uint32_t row;    /* an offset */
  uint32_t thread; /* its ID as it knows it */
  uint64_t coroutine;
  uint64_t end; /* a reading */
  uint64_t duration_ns;
};

#define HOOKLINE_LANE_RING_PLACES \
  (HOOKLINE_LANE_RING_BYTES / sizeof(struct hookline_lane_slow_call))

/* A chunk begins with one word: the bytes of its whole records, and of that word. */
struct hookline_lane_record {
  uint16_t kind;
  uint16_t bytes;  /* a multiple of 8, with this head and what follows it */
  uint32_t serial; /* from 1 */
  uint32_t parent; /* an offset */
  uint32_t detail;
};

enum hookline_lane_kind {
  /* It has no parent. The hook's schema follows. */
  HOOKLINE_LANE_HOOK = 1,

  /* The parent of a row is its hook. That of an end row, which has the labels that come with a
   * span's end, is the row of the begin. Each label of that part follows: a number as one word, and
   * a text as a word for its length and then its bytes, padded to a word. */
  HOOKLINE_LANE_ROW,
  HOOKLINE_LANE_END_ROW,
  HOOKLINE_LANE_OVERFLOW_ROW,

  /* One method under one chain of callers. Its parent is the method's row, and its detail is the
   * caller's path, or 0. A cut path stands for the calls whose chain was too long or found no room,
   * and has no caller. Either may have HOOKLINE_LANE_RECURSIVE added to its detail. */
  HOOKLINE_LANE_PATH,
  HOOKLINE_LANE_CUT_PATH,

  /* The tallies. hookline_lane_calls belongs to a path, and the others to a row. */
  HOOKLINE_LANE_TOTALS,
  HOOKLINE_LANE_CALLS,
  HOOKLINE_LANE_OCTAVE,
  HOOKLINE_LANE_FIXED,
  HOOKLINE_LANE_LEVELS,

  /* Kinds up to this one are reserved for records that a collector may skip. */
  HOOKLINE_LANE_LAST_KIND = 63
};

/* A text whose length is one more went on. */
#define HOOKLINE_LANE_MAX_TEXT UINT64_C(256)
#define HOOKLINE_LANE_MAX_PATH_DEPTH 256U
#define HOOKLINE_LANE_RECURSIVE 1U /* the method is among its own callers */

/* One word for each of the hook's Amounts follows. */
struct hookline_lane_totals {
  struct hookline_lane_record head;
  uint64_t count;
  uint64_t moved; /* of count, the spans that went on to an end row */
  uint64_t ended;
  uint64_t total_ns;
};

/* A call may begin in one tally of its path and end in another. */
struct hookline_lane_calls {
  struct hookline_lane_record head;
  uint64_t calls;
  uint64_t ended;
  uint64_t timed;      /* by reading the clock at both ends */
  uint64_t weight;     /* the calls that the timed ones stand for, without the slow ones */
  uint64_t total_ns;   /* of those */
  uint64_t slow;       /* calls so long that all of them are noticed; each stands for itself */
  uint64_t slow_ns;    /* of those */
  uint64_t cut_ns;     /* spent in callees that went to a cut path */
  uint64_t outside_ns; /* spent after its caller had ended, which none of the above includes */
  uint64_t dropped;    /* calls that found no frame, and so can never be ended */
};

/* Part of a row's histogram, whose number is the detail. Octave 0 holds 0 to 15 ns, and octave n
 * holds 2^(n+3) to 2^(n+4) ns in equal parts. */
struct hookline_lane_octave {
  struct hookline_lane_record head;
  uint64_t max_ns;
  uint64_t counts[16];
};

/* The same durations once more, in the buckets of the metrics. Methods have none. */
#define HOOKLINE_LANE_DECADE_(ns) UINT64_C(ns), UINT64_C(ns) * 5 / 2, UINT64_C(ns) * 5
#define HOOKLINE_LANE_FIXED_BOUNDS_NS                                                          \
  HOOKLINE_LANE_DECADE_(10000), HOOKLINE_LANE_DECADE_(100000), HOOKLINE_LANE_DECADE_(1000000), \
      HOOKLINE_LANE_DECADE_(10000000), HOOKLINE_LANE_DECADE_(100000000),                       \
      HOOKLINE_LANE_DECADE_(1000000000), UINT64_C(10000000000)
#define HOOKLINE_LANE_FIXED_BOUNDS 19U

struct hookline_lane_fixed {
  struct hookline_lane_record head;
  uint64_t counts[HOOKLINE_LANE_FIXED_BOUNDS + 1];
};

/* The gauges of one part of a hook. Its detail is twice the header's `gauge_round`, plus the
 * hookline_part. A hookline_lane_level follows for each Level of that part. */
struct hookline_lane_levels {
  struct hookline_lane_record head;
  uint64_t order; /* the header's `readings` at the last of them */
};

struct hookline_lane_level {
  int64_t last;
  int64_t min;
  int64_t max;
};

/* Under `hookline run`, this variable lists abstract sockets, separated by commas. A name starts
 * with the number of seccomp filters under which it is safe to call, or with `*`. A process
 * connects and sends one byte, its HOOKLINE_LANE_VERSION. Its lane comes with that, unless it
 * cannot make one. It then waits for one byte with a hookline_lane_lease. A copy that could be
 * unloaded makes no lane, and sends HOOKLINE_LANE_IN_PLUGIN. */
#define HOOKLINE_LANE_SOCKETS_VARIABLE "HOOKLINE_LANE_SOCKETS"
#define HOOKLINE_LANE_IN_PLUGIN 127
#define HOOKLINE_LANE_MAX_COLLECTORS 4U

/* A collector's read-only page. */
struct hookline_lane_lease {
  /* A robust futex that the collector holds, so the kernel clears its thread if it dies. */
  uint32_t holder;
  uint32_t holders_own[15];
  uint32_t time_all;

  /* The hooks that the process is to turn on by itself, for a collector that cannot use probes. */
  uint32_t all_but_hot;
  char
      globs[4024]; /* for provider.name, with * and ?; each has a NUL, and an empty one ends them */
};

#define HOOKLINE_LANE_HOLDER_MASK 0x3fffffffU

#endif
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

/* In a library, glibc's usual model may allocate, which a signal handler must not. musl's never
 * does, and musl refuses to load a plugin that asks for the other. */
#if defined(__GLIBC__) && defined(__PIC__) && !defined(__PIE__)
#define HKL_PER_THREAD static __thread __attribute__((tls_model("initial-exec")))
#else
#define HKL_PER_THREAD static __thread
#endif

#define HKL_COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define HKL_ADDRESS(pointer) ((uintptr_t)(pointer))
#define HKL_KIB ((size_t)1024)
#define HKL_MIB (1024 * HKL_KIB)
#define HKL_GOLDEN UINT64_C(0x9e3779b97f4a7c15)

__extension__ typedef unsigned __int128 hkl_uint128;

HKL_INLINE uint64_t hkl_min(uint64_t a, uint64_t b) { return a < b ? a : b; }
HKL_INLINE uint64_t hkl_max(uint64_t a, uint64_t b) { return a > b ? a : b; }
HKL_INLINE size_t hkl_round_up(size_t bytes, size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

/* The address that an offset in the hooks' tables stands for. */
HKL_INLINE void* hkl_follow(const int32_t* offset) {
  return (void*)(HKL_ADDRESS(offset) + (uintptr_t)(intptr_t)*offset);
}

/* It does not go through libc. So it leaves errno alone, and it adds no import by which a collector
 * would take the program for one that confines itself or moves its own code. The nop has the same
 * purpose: a collector knows a mapping call by its number just before it. Returns minus the error's
 * number if it fails. */
HKL_APART long hkl_kernel6(long number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d,
                           uintptr_t e, uintptr_t f) {
#ifdef __x86_64__
  register uintptr_t fourth __asm__("r10") = d;
  register uintptr_t fifth __asm__("r8") = e;
  register uintptr_t sixth __asm__("r9") = f;
  __asm__ __volatile__("nop\nsyscall"
                       : "+a"(number)
                       : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                       : "rcx", "r11", "memory");
  return number;
#else
  register long which __asm__("x8") = number;
  register uintptr_t first __asm__("x0") = a;
  register uintptr_t second __asm__("x1") = b;
  register uintptr_t third __asm__("x2") = c;
  register uintptr_t fourth __asm__("x3") = d;
  register uintptr_t fifth __asm__("x4") = e;
  register uintptr_t sixth __asm__("x5") = f;
  __asm__ __volatile__("nop\nsvc 0"
                       : "+r"(first)
                       : "r"(which), "r"(second), "r"(third), "r"(fourth), "r"(fifth), "r"(sixth)
                       : "memory");
  return (long)first;
#endif
}

HKL_APART long hkl_kernel(long number, uintptr_t a, uintptr_t b, uintptr_t c) {
  return hkl_kernel6(number, a, b, c, 0, 0, 0);
}

HKL_APART void hkl_close(long file) { hkl_kernel(SYS_close, (uintptr_t)file, 0, 0); }

/* The kernel's constants, which are the same on x86-64 and arm64. */
enum {
  HKL_PROT_READ = 1,
  HKL_PROT_WRITE = 2,
  HKL_PROT_EXEC = 4,
  HKL_MAP_SHARED = 1,
  HKL_MAP_PRIVATE_ANONYMOUS = 0x22,
  HKL_MAP_NORESERVE = 0x4000,
  HKL_MREMAP_MAYMOVE = 1,
  HKL_MADV_DONTFORK = 10,
  HKL_MADV_NOHUGEPAGE = 15,
  HKL_MADV_DONTDUMP = 16,
  HKL_MADV_WIPEONFORK = 18,
  HKL_MADV_POPULATE_READ = 22,
  HKL_RLIMIT_FSIZE = 1,
  HKL_RLIMIT_AS = 9,
  HKL_AF_UNIX = 1,
  HKL_SOCK_SEQPACKET = 5,
  HKL_SOL_SOCKET = 1,
  HKL_SCM_RIGHTS = 1,
  HKL_NONBLOCK = 0x800,
  HKL_CLOEXEC = 0x80000,
  HKL_MFD_CLOEXEC_AND_SEALING = 3,
  HKL_F_DUPFD_CLOEXEC = 1030,
  HKL_F_ADD_SEALS = 1033,
  HKL_SEALS_ON_SIZE = 7,
  HKL_FUTEX_WAIT_PRIVATE = 128,
  HKL_FUTEX_WAKE_PRIVATE = 129,
  HKL_FUTEX_WAKE_OP_PRIVATE = 133,
  HKL_CLOCK_MONOTONIC = 1,
  HKL_PR_SET_SECCOMP = 22,
  HKL_PR_GET_TSC = 25,
  HKL_PR_SET_TSC = 26,
  HKL_PR_TSC_ENABLE = 1,
  HKL_PR_TSC_SIGSEGV = 2,
  HKL_SECCOMP_MODE_STRICT = 1,
  HKL_SECCOMP_MODE_FILTER = 2,
  HKL_SECCOMP_SET_MODE_STRICT = 0,
  HKL_SECCOMP_SET_MODE_FILTER = 1,
  HKL_SECCOMP_FILTER_FLAG_TSYNC = 1
};

struct hkl_timespec {
  long seconds;
  long nanoseconds;
};

extern int hkl_clock_gettime(int clock, struct hkl_timespec* time) __asm__("clock_gettime");
extern int hkl_getcpuclockid(pthread_t thread, int* clock) __asm__("pthread_getcpuclockid");
extern void* hkl_memmem(const void* bytes, size_t size, const void* wanted,
                        size_t wanted_size) __asm__("memmem");
extern size_t hkl_strnlen(const char* text, size_t most) __asm__("strnlen");

/* gettid is a system call, but libc also encodes the ID in that of the thread's CPU clock. */
HKL_COLD uint32_t hkl_own_thread_id(void) {
  int cpu_clock = 0;
  return hkl_getcpuclockid(pthread_self(), &cpu_clock) == 0 ? (uint32_t)~cpu_clock >> 3 : 0;
}

#endif

/* How dl_phdr_info begins. */
struct hkl_module {
  uintptr_t base;
  const char* path;
  const Elf64_Phdr* segments;
  uint16_t segment_count;
  unsigned long long loads;
  unsigned long long unloads;
};

/* The loader cannot unmap a module during its visit. The program comes first. A visitor ends the
 * walk by returning anything but 0, which is then the walk's result. */
typedef int hkl_visitor(const struct hkl_module* module, size_t size, void* data);
extern int hkl_for_each_module(hkl_visitor* visit, void* data) __asm__("dl_iterate_phdr");

#define HKL_VISITOR(name)                                                                 \
  HKL_COLD int name(const struct hkl_module* module, __attribute__((unused)) size_t size, \
                    __attribute__((unused)) void* data)
#define HKL_FOR_EACH_SEGMENT(segment, module)          \
  for (const Elf64_Phdr* segment = (module)->segments; \
       segment != (module)->segments + (module)->segment_count; ++segment)

HKL_VISITOR(hkl_tell_loader_changes) { return (int)((module->loads + module->unloads) << 1 | 1); }

/* Changes whenever the process loads or unloads a library. */
HKL_COLD int hkl_loader_changes(void) { return hkl_for_each_module(hkl_tell_loader_changes, NULL); }

HKL_COLD const Elf64_Phdr* hkl_segment_of(const struct hkl_module* module, uintptr_t address) {
  HKL_FOR_EACH_SEGMENT(segment, module) {
    if (segment->p_type == PT_LOAD && address - module->base - segment->p_vaddr < segment->p_memsz)
      return segment;
  }
  return NULL;
}

/* The body of its first loaded note of hookline's with this type, or null. */
HKL_COLD const void* hkl_find_note(const struct hkl_module* module, uint32_t type) {
  HKL_FOR_EACH_SEGMENT(segment, module) {
    const uintptr_t notes = module->base + segment->p_vaddr;
    const size_t unit = segment->p_align == 8 ? 8 : 4;
    for (size_t at = 0;
         segment->p_type == PT_NOTE && at + sizeof(Elf64_Nhdr) <= segment->p_memsz;) {
      const Elf64_Nhdr* note = (const Elf64_Nhdr*)(notes + at);
      const size_t body = hkl_round_up(at + sizeof *note + note->n_namesz, unit);
      if (body + note->n_descsz > segment->p_memsz) break;
      if (note->n_type == type && note->n_namesz == sizeof HOOKLINE_NOTE_OWNER &&
          memcmp(note + 1, HOOKLINE_NOTE_OWNER, sizeof HOOKLINE_NOTE_OWNER) == 0)
        return (const void*)(notes + body);
      at = hkl_round_up(body + note->n_descsz, unit);
    }
  }
  return NULL;
}

HKL_COLD const void* hkl_hooks_of(const struct hkl_module* module) {
  return hkl_find_note(module, HOOKLINE_MODULE_NOTE_BASE + HOOKLINE_LAYOUT_VERSION);
}

/* Pass null for the first. Returns null after the last. */
HKL_COLD const struct hookline_record* hkl_next_hook(const struct hookline_module* hooks,
                                                     const struct hookline_record* previous) {
  uintptr_t at = previous != NULL ? HKL_ADDRESS(previous) + previous->size
                                  : HKL_ADDRESS(hkl_follow(&hooks->records_begin));
  for (; at < HKL_ADDRESS(hkl_follow(&hooks->records_end)); at += sizeof(uint32_t)) {
    if (*(const uint32_t*)at != 0) return (const struct hookline_record*)at;
  }
  return NULL;
}

HKL_INLINE const char* hkl_schema_of(const struct hookline_record* hook) {
  return (const char*)(hook + 1);
}

HKL_INLINE struct hookline_gate* hkl_gate_of(const struct hookline_record* hook) {
  return (struct hookline_gate*)hkl_follow(&hook->gate);
}

HKL_COLD uintptr_t hkl_dynamic_value(const struct hkl_module* module, Elf64_Sxword tag) {
  HKL_FOR_EACH_SEGMENT(segment, module) {
    if (segment->p_type != PT_DYNAMIC) continue;
    for (const Elf64_Dyn* entry = (const Elf64_Dyn*)(module->base + segment->p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
  }
  return 0;
}

/* Some loaders have added the base already. */
HKL_COLD void* hkl_dynamic_table(const struct hkl_module* module, Elf64_Sxword tag) {
  const uintptr_t place = hkl_dynamic_value(module, tag);
  return (void*)(place == 0 || hkl_segment_of(module, place) != NULL ? place
                                                                     : module->base + place);
}

/* The symbols of the name's bucket in a GNU hash table, or else all of them. Returns the index
 * after the last. */
HKL_COLD size_t hkl_candidates_for(const struct hkl_module* module, const char* name,
                                   size_t* first) {
  const uint32_t* words = (const uint32_t*)hkl_dynamic_table(module, DT_GNU_HASH);
  *first = 0;
  if (words == NULL || words[0] == 0) {
    words = (const uint32_t*)hkl_dynamic_table(module, DT_HASH);
    return words != NULL ? words[1] : 0;
  }
  uint32_t hash = 5381;
  for (; *name != 0; ++name) hash = hash * 33 + (unsigned char)*name;
  const uint32_t bucket_count = words[0];
  const uint32_t first_hashed = words[1];
  const uint32_t* buckets = words + 4 + (size_t)2 * words[2]; /* behind the Bloom filter */
  size_t last = *first = buckets[hash % bucket_count];
  if (last == 0) return 0;
  while ((buckets[bucket_count + last - first_hashed] & 1) == 0) ++last;
  return last + 1;
}

/* The module's next definition of that name. Pass null for the first. */
HKL_COLD Elf64_Sym* hkl_next_definition(const struct hkl_module* module, const char* name,
                                        const Elf64_Sym* previous) {
  Elf64_Sym* symbols = (Elf64_Sym*)hkl_dynamic_table(module, DT_SYMTAB);
  const char* names = (const char*)hkl_dynamic_table(module, DT_STRTAB);
  size_t index = 0;
  const size_t end = hkl_candidates_for(module, name, &index);
  if (previous != NULL) index = (size_t)(previous - symbols) + 1;
  for (; index < end; ++index) {
    if (symbols[index].st_shndx != SHN_UNDEF && strcmp(names + symbols[index].st_name, name) == 0)
      return &symbols[index];
  }
  return NULL;
}

HKL_COLD bool hkl_defines(const struct hkl_module* module, const char* name) {
  return hkl_next_definition(module, name, NULL) != NULL;
}

/* The next relocation by which the loader fills a word from that symbol. `cursor` starts as 0. */
HKL_COLD const Elf64_Rela* hkl_next_import(const struct hkl_module* module, const char* name,
                                           size_t* cursor) {
  const Elf64_Sym* symbols = (const Elf64_Sym*)hkl_dynamic_table(module, DT_SYMTAB);
  const char* names = (const char*)hkl_dynamic_table(module, DT_STRTAB);
  const Elf64_Rela* of_data = (const Elf64_Rela*)hkl_dynamic_table(module, DT_RELA);
  const Elf64_Rela* of_calls = (const Elf64_Rela*)hkl_dynamic_table(module, DT_JMPREL);
  const size_t data = of_data != NULL ? hkl_dynamic_value(module, DT_RELASZ) / sizeof *of_data : 0;
  const size_t calls =
      of_calls != NULL ? hkl_dynamic_value(module, DT_PLTRELSZ) / sizeof *of_calls : 0;
  if (symbols == NULL || names == NULL) return NULL;
  /* The first ones name no symbol. */
  for (size_t at = hkl_max(*cursor, hkl_dynamic_value(module, DT_RELACOUNT)); at < data + calls;
       ++at) {
    const Elf64_Rela* relocation = at < data ? &of_data[at] : &of_calls[at - data];
    const char* own = names + symbols[ELF64_R_SYM(relocation->r_info)].st_name;
    if (*own != *name || strcmp(own, name) != 0 || relocation->r_offset % sizeof(uintptr_t) != 0)
      continue;
    *cursor = at + 1;
    return relocation;
  }
  return NULL;
}

HKL_COLD bool hkl_imports(const struct hkl_module* module, const char* name) {
  size_t cursor = 0;
  return hkl_next_import(module, name, &cursor) != NULL;
}

#endif

/* ---- runtime/lane/paths.h ---- */
/* Finds the tally for a call: that of its method under its chain of callers.
 *
 * The process has one *node* for each such chain. A thread has its own tallies of the nodes that it
 * uses, and each of those has a small hash table of its callees, by the address of their names.
 * That table is all that the shortcut looks at. Whatever it does not find is looked up here by the
 * name's text, and is then put into the table.
 *
 * A name can be retired, and its address be used for another. So a method's row lists the tallies
 * that are in such tables, and any thread may wipe the address in them. The tally then waits for
 * the next address with the same text. */
#ifndef HKL_PATHS_H
#define HKL_PATHS_H

/* ---- runtime/lane/rows.h ---- */
/* Hooks, and their rows by the values of their labels. The process has one of each, so the number
 * of threads has no bearing on how many there can be. */
#ifndef HKL_ROWS_H
#define HKL_ROWS_H

/* ---- runtime/lane/table.h ---- */
/* Makes entries with their records, and finds them again.
 *
 * There is one table for the process, and one for each thread's own tallies. A table is a tree in
 * which the bits of a hash choose the way. An entry is only ever added at an empty place, by one
 * atomic store. So no table is locked or resized, and any thread may read one at any time. */
#ifndef HKL_TABLE_H
#define HKL_TABLE_H

/* ---- runtime/lane/space.h ---- */
/* Who gets the lane's memory.
 *
 * Growing takes system calls, for which the thread needs a collector's consent (consent.h). Without
 * it the lane stays as it is.
 *
 * Whether the lane has reached its limit or only cannot grow, it gives up the least important
 * things first. The first to go are the threads' own tallies, which only make counting faster. A
 * flood of methods leaves room for the collections and their durations. */
#ifndef HKL_SPACE_H
#define HKL_SPACE_H

/* ---- runtime/lane/consent.h ---- */
/* Asks a collector whether this thread may make system calls, without making one.
 *
 * A seccomp filter may kill a thread for any system call, even one that asks about filters. But a
 * collector can read the filters in /proc. So the thread writes a question into the lane's header,
 * runs the site that wakes the collector, and spins until the answer comes. It runs none of the
 * program's code meanwhile, so it cannot have confined itself since the collector looked. */
#ifndef HKL_CONSENT_H
#define HKL_CONSENT_H

/* ---- runtime/lane/controls.h ---- */
/* What collectors tell the lane outside its file: semaphores, and under `hookline run`, leases. */
#ifndef HKL_CONTROLS_H
#define HKL_CONTROLS_H

/* A bridge defines it (for_bridges.h). It is not constant, or GCC would take this value for final.
 */
extern HKL_IN_MODULE __attribute__((weak)) char hookline_runtime_name[24];
char hookline_runtime_name[24];

HKL_IN_MODULE void hookline_lane_wanted(void);
HKL_IN_MODULE void hookline_lane_made(void);
extern HKL_IN_MODULE uint16_t hookline_lane_semaphores[HOOKLINE_LANE_CONTROLS];

/* They lie among the hooks' sites and gates, which have pages of their own. They have no USDT note,
 * so that a tracer that takes every probe cannot make the offer. */
/* clang-format off */
#define HKL_ASM_FUNCTION(name, code)                                          \
  ".balign 16\n.globl " name "\n.hidden " name "\n.type " name ",%function\n" \
  name ":\n" code ".size " name ", . - " name "\n"

__asm__(".pushsection hookline_sites,\"ax\",%progbits\n"
        HKL_ASM_FUNCTION("hookline_lane_wanted", "nop\nret\n")
        HKL_ASM_FUNCTION("hookline_lane_made", "nop\nret\n")
        HKL_ASM_FUNCTION("hookline_lane_offered", "nop\nret\n")
        HKL_ASM_FUNCTION("hookline_lane_times_all", "nop\nret\n")
        ".popsection\n"
        ".pushsection .probes,\"aw\",%progbits\n"
        ".balign 8\n"
        ".globl hookline_lane_semaphores\n"
        ".hidden hookline_lane_semaphores\n"
        "hookline_lane_semaphores: .quad 0\n"
        ".popsection\n"
        ".pushsection .note.hookline.lane,\"\",%note\n"
        ".balign 4\n"
        ".long 9, 64, " HOOKLINE_PP_TEXT(HOOKLINE_LANE_VERSION) "\n"
        ".asciz \"" HOOKLINE_NOTE_OWNER "\"\n"
        ".balign 4\n"
        ".8byte hookline_lane_wanted, hookline_lane_semaphores\n"
        ".8byte hookline_lane_made, hookline_lane_semaphores + 2\n"
        ".8byte hookline_lane_offered, hookline_lane_semaphores + 4\n"
        ".8byte hookline_lane_times_all, hookline_lane_semaphores + 6\n"
        ".popsection");
/* clang-format on */

HKL_INLINE bool hkl_is_raised(enum hookline_lane_control_kind control) {
  return HKL_PEEK(hookline_lane_semaphores[control]) != 0;
}

/* Those of the collectors that started this process, and then a null. They outlive a fork. */
static const struct hookline_lane_lease* hkl_leases[HOOKLINE_LANE_MAX_COLLECTORS + 1];

HKL_INLINE bool hkl_is_held(const struct hookline_lane_lease* lease) {
  return (HKL_PEEK(lease->holder) & HOOKLINE_LANE_HOLDER_MASK) != 0;
}

HKL_INLINE bool hkl_are_all_leases_held(void) {
  for (const struct hookline_lane_lease** at = hkl_leases; *at != NULL; ++at) {
    if (!hkl_is_held(*at)) return false;
  }
  return true;
}

enum { HKL_UNDER_RUN = 1, HKL_TIMES_ALL = 2, HKL_TURNS_HOOKS_ON = 4 };

/* Whether a lease that is still held says that. */
static bool hkl_any_lease(unsigned wanted) {
  for (const struct hookline_lane_lease** at = hkl_leases; *at != NULL; ++at) {
    const struct hookline_lane_lease* lease = *at;
    const unsigned says =
        (unsigned)(HKL_UNDER_RUN | (lease->time_all != 0 ? HKL_TIMES_ALL : 0) |
                   (lease->all_but_hot != 0 || lease->globs[0] != 0 ? HKL_TURNS_HOOKS_ON : 0));
    if ((says & wanted) != 0 && hkl_is_held(lease)) return true;
  }
  return false;
}

#endif

/* ---- runtime/lane/state.h ---- */
/* What the lane keeps in its *arena*, which is the process's private memory. The kernel wipes the
 * arena in a forked child, which so starts afresh. Nothing in it is ever freed or moved. */
#ifndef HKL_STATE_H
#define HKL_STATE_H

/* A record of the file, as the process knows it. Entries are found in tables (table.h). */
struct hkl_entry {
  uint64_t key;
  const void* scope; /* what it belongs to */
  struct hkl_entry* children[2];
  uint32_t offset; /* of the record */
  bool is_shared;  /* by all threads, so its counters need atomic additions */
  void* record;
};

/* Where the next entries and records go. */
struct hkl_writer {
  char* block; /* of the arena */
  char* chunk; /* of the file */
  uint32_t block_bytes_left;
  uint32_t chunk_offset;
  uint32_t chunk_bytes_used;
  bool is_taken;
};

/* One place in a table of callees: the first of a chain, and that one's record. */
struct hkl_bucket {
  struct hkl_path* first;
  struct hookline_lane_calls* counters;
};

/* A tally of one call path (paths.h). Its scope is the path's hkl_node. */
struct hkl_path {
  struct hkl_entry entry;
  uint64_t name; /* the address of the Symbol by which its caller's table has it */
  struct hkl_path* next_in_bucket;
  struct hkl_bucket* callees;
  uint32_t callee_mask; /* for a place's offset in bytes */
  int32_t calls_until_timed;

  uint32_t gap; /* the calls that the next timed one stands for */
  int32_t credit_ns;
  uint32_t callee_count;
  uint32_t name_hash; /* by which that table has it, even once the name is retired */
  bool is_listed;     /* in its row */
  struct hkl_path* namesake;
  struct hkl_path* next_of_row;
  struct hkl_bucket only_callee; /* its first table */
};

/* A call that has begun. The shortcut fills in only the first four. */
struct hkl_call {
  uint64_t token;
  struct hkl_path* path;
  struct hookline_lane_calls* counters; /* the path's record, one load nearer */
  uint64_t tick;                        /* at its begin, or HKL_TIMED */
  /* Two readings between which it began. They are valid if `stamp` equals the token. */
  uint64_t earliest;
  uint64_t latest;
  uint64_t stamp;
  uint64_t weight; /* of a timed call */
};

#define HKL_TIMED UINT64_MAX

/* One place on a stack of calls. Those above the top wait for the next calls. */
struct hkl_frame {
  struct hkl_call call;
  struct hkl_frame* next;
  struct hkl_frame* previous;
  struct hkl_stack* stack;
  struct hkl_frame* below_repeats; /* see hkl_is_open */
  uint32_t depth;
  uint32_t next_free; /* an offset in the arena */
};

/* The open calls of a thread's own stack, or of a coroutine. */
struct hkl_stack {
  struct hkl_frame bottom; /* it stands for no caller */
  struct hkl_frame* top;   /* while no thread runs it */
  struct hkl_thread* last_thread;
  uint64_t id;
};

#define HKL_THREAD_ROOT_BITS 5
#define HKL_SHARED_ROOT_BITS 9
#define HKL_BERTH_ROOT_BITS 8

/* It passes to another thread when its own ends, tallies and all. */
struct hkl_thread {
  const void* owner; /* the address of the thread's hkl_self, or null */
  struct hkl_thread* next;
  struct hkl_frame* top; /* during an update; otherwise hkl_top has it */
  struct hkl_stack* stack;
  struct hookline_lane_header* header;
  struct hookline_lane_clock clock;
  uint64_t last_reading;
  uint64_t random;
  bool has_clock;         /* when the thread first counted; it may have lost it since */
  uint32_t lacks_counter; /* 1 unless it has a clock, and that is the cycle counter */
  struct hkl_parked* parked;
  struct hkl_stack* spare_stack;
  struct hkl_writer* open_writer;
  struct hkl_writer writer;
  struct hkl_path root; /* the caller of its outermost calls */
  struct hkl_stack own_stack;
  struct hkl_stack full_stack; /* takes no calls; for a coroutine that found no room */
  struct hkl_entry* table[1 << HKL_THREAD_ROOT_BITS];
};

/* Memory is counted under three heads, so that none can take the room of another. */
enum hkl_account { HKL_FOR_THREADS, HKL_FOR_ALL, HKL_FOR_STACKS, HKL_ACCOUNTS };

/* The start of the arena. */
struct hkl_arena {
  struct hookline_lane_header* header; /* null until the file is open */
  bool was_tried;
  bool has_no_heirs; /* no thread has pointers into it from before a fork */
  bool is_growing;
  bool may_not_sleep;
  uint32_t threads_waiting; /* to grow the lane */
  uint32_t consents_used;   /* a futex, on which further threads sleep */
  uint32_t questions_asked;
  int32_t questions_to_skip;
  uint32_t late_answers;
  uint64_t silent_since;

  uint64_t salt; /* in every token */
  size_t file_taken[HKL_ACCOUNTS];
  size_t arena_taken[HKL_ACCOUNTS];
  struct hkl_thread* threads;
  struct hkl_row* rows_with_paths;
  uint64_t free_frames; /* a count of changes times 2^32, and an offset */
  struct hkl_writer writers[8];
  struct hkl_entry* table[1 << HKL_SHARED_ROOT_BITS];
  struct hkl_berth* berths[1 << HKL_BERTH_ROOT_BITS];
};

static struct hkl_arena* hkl_memory;

/* The header's tick. */
static const uint64_t* hkl_tick;

/* It has no next frame and no token, so the shortcut refuses every call on it. So does a frame that
 * a fork has wiped. */
static struct hkl_frame hkl_no_frame;

/* The thread's innermost call. It is hkl_no_frame before the thread has counted, and during an
 * update, which a signal handler must not join. */
HKL_PER_THREAD struct hkl_frame* hkl_top = &hkl_no_frame;
HKL_PER_THREAD struct hkl_thread* hkl_self;
HKL_PER_THREAD uint64_t hkl_coroutine; /* the last that the thread has named, even before a lane */

/* From its lowest bit, a token has the hookline_token_bit values, these two flags, the offset in
 * the arena of its frame or span, the lane's salt, and a serial number of that frame or span. */
#define HKL_TOKEN_AUDIENCE UINT64_C(15)
#define HKL_TOKEN_IS_CALL UINT64_C(16)
#define HKL_TOKEN_IS_DROPPED UINT64_C(32) /* so its end has nothing to add */
#define HKL_TOKEN_OFFSET UINT64_C(0xfffffc0)
#define HKL_TOKEN_SALT UINT64_C(0xfff0000000)
#define HKL_TOKEN_STEP (UINT64_C(1) << 40)

static struct hookline_lane_header* hkl_open_header(void) {
  struct hkl_arena* memory = HKL_LOAD(hkl_memory);
  return memory != NULL ? HKL_LOAD(memory->header) : NULL;
}

/* A collector reads the counter while it changes, which is safe for an aligned word. */
HKL_INLINE void hkl_count(const struct hkl_entry* tally, uint64_t* counter, uint64_t amount) {
  if (HKL_UNLIKELY(tally->is_shared)) {
    HKL_ADD(*counter, amount);
  } else {
    *counter += amount;
  }
}

#endif

enum hkl_answer { HKL_YES, HKL_NO, HKL_NO_ANSWER };

HKL_COLD bool hkl_has_collector(void) {
  return hkl_is_raised(HOOKLINE_LANE_MADE) || hkl_any_lease(HKL_UNDER_RUN);
}

/* How many times a thread may go round a short loop while it waits for the lane. Rounds and not
 * time, because the thread may have no clock. `run` may have no traps to fall back on, so it is
 * worth about a second. Any other collector gets a few milliseconds. */
HKL_COLD uint32_t hkl_rounds_of_patience(void) {
  return hkl_any_lease(HKL_UNDER_RUN) ? 400000000 : 4000000;
}

/* Another thread takes the question's place only if very many are asking at once. */
HKL_COLD enum hkl_answer hkl_await_answer(struct hookline_lane_header* header, uint64_t topic) {
  enum { rounds_between_checks = 1 << 20 };
  struct hookline_lane_question* place = NULL;
  uint64_t asked = 0;
  for (uint32_t left = hkl_rounds_of_patience(); left != 0; --left) {
    if (place != NULL) {
      const uint64_t answer = HKL_PEEK(place->answer);
      if ((answer & ~HOOKLINE_LANE_YES) == asked) return answer != asked ? HKL_YES : HKL_NO;
    }
    if (!hkl_has_collector()) break;
    if (place != NULL && (HKL_PEEK(place->asked) == asked || left % rounds_between_checks != 0))
      continue;
    const uint64_t serial = HKL_ADD(hkl_memory->questions_asked, 1);
    asked = (serial << 32 | topic | hkl_own_thread_id()) & ~HOOKLINE_LANE_YES;
    place = &header->questions[serial % HOOKLINE_LANE_QUESTIONS];
    (void)HKL_EXCHANGE(place->asked, asked);
    hookline_lane_made();
  }
  return HKL_NO_ANSWER;
}

/* Once a question has gone unanswered, nobody waits again until a collector has shown some life. */
HKL_COLD enum hkl_answer hkl_ask_collector(uint64_t topic) {
  struct hkl_arena* memory = hkl_memory;
  const uint64_t signs_of_life = HKL_PEEK(memory->header->answer_rounds) + 1;
  if (!hkl_has_collector() || HKL_PEEK(memory->silent_since) == signs_of_life) return HKL_NO_ANSWER;
  if (HKL_PEEK(memory->questions_to_skip) > 0) {
    HKL_SUBTRACT(memory->questions_to_skip, 1);
    return HKL_NO_ANSWER;
  }
  const enum hkl_answer answer = hkl_await_answer(memory->header, topic);
  if (answer != HKL_NO_ANSWER) return answer;
  HKL_POKE(memory->silent_since, signs_of_life);
  /* A collector that is always just too late must not keep the program waiting for ever. */
  if (!hkl_any_lease(HKL_UNDER_RUN))
    HKL_POKE(memory->questions_to_skip, 32 << hkl_min(HKL_ADD(memory->late_answers, 1), 21));
  return answer;
}

#endif

/* ---- runtime/lane/mappings.h ---- */
/* The system calls that make and extend the lane's two regions: the file that it shares with
 * collectors, and the arena.
 *
 * Each starts as one small mapping, because address space counts against RLIMIT_AS and against what
 * mlockall may lock. When one runs low, a further mapping is added. Nothing ever moves, so other
 * threads count on meanwhile. */
#ifndef HKL_MAPPINGS_H
#define HKL_MAPPINGS_H

/* ---- runtime/lane/confinement.h ---- */
/* Keeps the lane from killing a process that confines itself.
 *
 * Strict seccomp and PR_SET_TSC make reading the cycle counter fatal for the thread that asks for
 * them. A seccomp filter can make any system call fatal, and clock_gettime may be one. A thread
 * cannot find out about either without a system call, so the lane has to see the request itself,
 * before it returns.
 *
 * Requests go through libc's prctl or syscall; libseccomp uses those too. When a lane opens, and no
 * sooner, both functions are rebound to stand-ins (rebinding.h). A stand-in notes a request and
 * passes it on. From then on the lane counts as before, but does not read the clock that the
 * request has made dangerous.
 *
 * Some requests pass no stand-in: those of a static program, those in inline assembly, and those
 * through an address that was saved before the lane opened. The kernel tells nobody of them before
 * the thread runs on. So a process whose code shows that it may make one gets no clock at all
 * (unseen_requests.h). Code can hide that too, which is why the system calls that grow a lane rely
 * on a collector's look at the thread instead (consent.h). */
#ifndef HKL_CONFINEMENT_H
#define HKL_CONFINEMENT_H

/* ---- runtime/lane/unseen_requests.h ---- */
/* Judges from a process's code whether it may ask for confinement in a way that no stand-in sees
 * (confinement.h). Such a process gets no clock. A false alarm costs durations, and a miss may cost
 * the process its life, so doubt counts as a yes.
 *
 * There are three such ways:
 *
 * - A static program calls prctl or syscall directly.
 * - Inline assembly makes the system call. Its number is then a constant shortly before a system
 *   call instruction. Only the program and the modules with hooks are searched for that.
 * - A module has saved the address of prctl or syscall before the lane opened. The copy could be
 *   anywhere, even in a register, so the search is for where it would have come from: a relocation
 *   that is not only called, the function's name beside dlsym, or a foreign function interface.
 *   Many libraries keep the address of syscall for the sake of futex, and many have such a name in
 *   a message. So those count only in a module whose code also has the arguments of a request.
 *
 * What stays hidden is a request whose numbers, or a lookup whose name, the program works out as it
 * runs. */
#ifndef HKL_UNSEEN_REQUESTS_H
#define HKL_UNSEEN_REQUESTS_H

/* ---- runtime/lane/machine_code.h ---- */
/* Searches machine code for the few patterns that compilers make of a call with constant arguments.
 *
 * It decodes nothing from a function's start, so it may take other bytes for an instruction. It
 * knows x86-64 and arm64. */
#ifndef HKL_MACHINE_CODE_H
#define HKL_MACHINE_CODE_H

struct hkl_bytes {
  const char* data;
  size_t size;
};

/* Where an instruction puts a constant. */
enum hkl_place {
  HKL_FIRST_ARGUMENT,
  HKL_SECOND_ARGUMENT,
  HKL_SYSTEM_CALL, /* wherever the number of a system call may be on its way to the kernel */
  HKL_ANYWHERE
};

/* In bytes, and enough for code that was not optimised. */
#define HKL_REACH_OF_CALL ((size_t)64)
#define HKL_REACH_OF_WRAPPER ((size_t)128)

HKL_INLINE uint32_t hkl_word_at(struct hkl_bytes code, size_t offset) {
  uint32_t word = 0;
  memcpy(&word, code.data + offset, sizeof word);
  return word;
}

HKL_COLD struct hkl_bytes hkl_part_of(struct hkl_bytes code, size_t offset, size_t size) {
  offset = hkl_min(offset, code.size);
  code.data += offset;
  code.size = hkl_min(size, code.size - offset);
  return code;
}

HKL_INLINE bool hkl_contains(struct hkl_bytes code, const char* wanted, size_t size) {
  return hkl_memmem(code.data, code.size, wanted, size) != NULL;
}

#ifdef __x86_64__
#define HKL_INSTRUCTION_ALIGNMENT 1
#define HKL_CALL_BYTES 5

/* `before` is the four bytes that precede a constant, the nearest as the highest. */
HKL_INLINE bool hkl_moves_constant(uint32_t before, enum hkl_place place) {
  enum { eax = 0, esi = 6, edi = 7, none = 8 };
  const uint32_t last = before >> 24;
  const uint32_t target =
      (last & 0xf8) == 0xb8 || (before >> 16 & 0xf8ff) == 0xc0c7 ? last & 7 : (uint32_t)none;
  if (place == HKL_FIRST_ARGUMENT) return target == edi;
  if (place == HKL_SECOND_ARGUMENT) return target == esi;
  const bool to_stack = (before >> 8 & 0xffff) == 0x45c7 || (before & 0xffffff) == 0x2444c7;
  return to_stack || (place == HKL_ANYWHERE ? target != none : target == eax || target == edi);
}

/* Finds the next instruction from `from` on that puts the number there. Returns the offset of its
 * end, or 0. */
static size_t hkl_find_constant(struct hkl_bytes code, uint32_t number, enum hkl_place place,
                                size_t from) {
  for (size_t at = hkl_max(from, 4); at + 4 <= code.size; ++at) {
    const char* found =
        (const char*)memchr(code.data + at, (int)(number & 0xff), code.size - at - 3);
    if (found == NULL) break;
    at = (size_t)(found - code.data);
    if (hkl_word_at(code, at) == number && hkl_moves_constant(hkl_word_at(code, at - 4), place))
      return at + 4;
  }
  return 0;
}

HKL_COLD bool hkl_has_system_call(struct hkl_bytes code) {
  return hkl_contains(code, "\x0f\x05", 2);
}

/* The offset that an instruction there calls or jumps to, or one beyond the code. */
HKL_COLD size_t hkl_callee_at(struct hkl_bytes code, size_t offset) {
  const unsigned char operation = (unsigned char)code.data[offset];
  if (operation == 0xeb) return offset + 2 + (size_t)(int64_t)(int8_t)code.data[offset + 1];
  if (operation != 0xe8 && operation != 0xe9) return code.size;
  const size_t callee = offset + HKL_CALL_BYTES + (size_t)(int32_t)hkl_word_at(code, offset + 1);
  const bool is_in_plt = hkl_contains(hkl_part_of(code, callee, 8), "\xff\x25", 2);
  return is_in_plt ? code.size : callee;
}

/* Whether the code may do anything else with the pointer at that address than call what it points
 * to. An instruction names the pointer by its distance from the instruction's end. */
static __attribute__((hot)) bool hkl_may_copy_pointer(struct hkl_bytes code, uintptr_t pointer) {
  const uint32_t distance = (uint32_t)(pointer - HKL_ADDRESS(code.data) - 4);
  for (size_t at = 2; at + 4 <= code.size; ++at) {
    if (HKL_LIKELY(hkl_word_at(code, at) + (uint32_t)at != distance)) continue;
    const uint32_t operation = hkl_word_at(code, at - 2) & 0xffff;
    const bool is_relative = (operation & 0xc700) == 0x0500;
    if (is_relative && operation != 0x15ff && operation != 0x25ff) return true; /* call, jmp */
  }
  return false;
}
#else
#define HKL_INSTRUCTION_ALIGNMENT 4
#define HKL_CALL_BYTES 4

static size_t hkl_find_constant(struct hkl_bytes code, uint32_t number, enum hkl_place place,
                                size_t from) {
  /* A bit for each register, by hkl_place. */
  static const uint32_t registers[] = {1, 2, 1 | 1 << 8, UINT32_MAX};
  const uint32_t move = 0x52800000U | number << 5; /* of either width, to any register */
  for (size_t at = from; at + 4 <= code.size; at += 4) {
    const uint32_t instruction = hkl_word_at(code, at);
    if ((instruction & 0x7fffffe0) == move && (registers[place] >> (instruction & 31) & 1) != 0)
      return at + 4;
  }
  return 0;
}

HKL_COLD bool hkl_has_system_call(struct hkl_bytes code) {
  return hkl_contains(code, "\x01\x00\x00\xd4", 4); /* svc 0 */
}

HKL_COLD size_t hkl_callee_at(struct hkl_bytes code, size_t offset) {
  const uint32_t instruction = hkl_word_at(code, offset);
  if ((instruction & 0x7c000000) != 0x14000000) return code.size; /* b or bl */
  return offset + (size_t)((int32_t)(instruction << 6) / 16);
}

/* Even a call loads the pointer into a register. */
HKL_COLD bool hkl_may_copy_pointer(struct hkl_bytes code, uintptr_t pointer) {
  (void)code, (void)pointer;
  return true;
}
#endif

/* Whether such an instruction is near enough to the offset to belong to the same call. */
HKL_COLD bool hkl_has_constant_near(struct hkl_bytes code, size_t offset, uint32_t number,
                                    enum hkl_place place) {
  const struct hkl_bytes around =
      hkl_part_of(code, offset - hkl_min(offset, HKL_REACH_OF_CALL), 2 * HKL_REACH_OF_CALL);
#ifdef __x86_64__
  if (number == 0 && place == HKL_SECOND_ARGUMENT && hkl_contains(around, "\x31\xf6", 2))
    return true; /* xor %esi, %esi */
#endif
  return hkl_find_constant(around, number, place, 0) != 0;
}

/* Whether a system call follows shortly, either in line or at the start of a function that is
 * called. */
HKL_COLD bool hkl_leads_to_system_call(struct hkl_bytes code, size_t offset) {
  if (hkl_has_system_call(hkl_part_of(code, offset, HKL_REACH_OF_CALL))) return true;
  const size_t end = hkl_min(offset + HKL_REACH_OF_CALL, code.size);
  for (size_t at = offset; at + HKL_CALL_BYTES <= end; at += HKL_INSTRUCTION_ALIGNMENT) {
    if (hkl_has_system_call(hkl_part_of(code, hkl_callee_at(code, at), HKL_REACH_OF_WRAPPER)))
      return true;
  }
  return false;
}

#endif

/* ---- runtime/lane/rebinding.h ---- */
/* Leads every later call of a libc function to a stand-in, in a process that is already running.
 *
 * A module calls such a function through a pointer that the dynamic loader has filled in. So two
 * things are changed: the function's entry in the dynamic symbol table, from which the loader and
 * dlsym fill pointers from now on, and each pointer that the loader has filled so far. Each change
 * is one atomic store, and no code is rewritten, so other threads may run meanwhile. The stand-in
 * passes calls on to whatever had the name before: libc, a preloaded library, an audit library such
 * as that of `hookline run`, or the stand-in of another copy of the lane.
 *
 * It cannot reach a copy of the function's address that the program has already made for itself.
 * unseen_requests.h looks for signs of those. */
#ifndef HKL_REBINDING_H
#define HKL_REBINDING_H

/* ---- runtime/lane/loader.h ---- */
/* Lets a hook look at the loaded modules without ever waiting for the dynamic loader.
 *
 * dl_iterate_phdr takes a lock of the loader's, which keeps modules from being unloaded. A hook
 * must not wait for that lock. Its holder may be a thread that a garbage collector has suspended
 * until the hook returns, or the very thread that a signal handler with the hook has interrupted.
 *
 * libc has no call that only tries. But in glibc the lock is an ordinary recursive mutex, which a
 * constructor can find: it is the one in the loader's state whose count rises during a walk. A hook
 * tries that mutex, and once it has it, its own walks cannot block. Where the mutex is not known,
 * as under another libc, a hook must not walk the modules at all. */
#ifndef HKL_LOADER_H
#define HKL_LOADER_H

/* It has no segments if the program has a dynamic loader. A static one is read without any lock. */
static struct hkl_module hkl_static_program;
static pthread_mutex_t* hkl_loaders_mutex;
static bool hkl_may_hold_mutex;

#ifdef __GLIBC__
HKL_INLINE bool hkl_is_locked(const pthread_mutex_t* mutex) {
  return HKL_PEEK(mutex->__data.__lock) != 0;
}

HKL_VISITOR(hkl_tell_lock_count) {
  (void)module;
  return (int)HKL_PEEK(((const pthread_mutex_t*)data)->__data.__count);
}

/* For a visitor of a walk. The loader's other locks may be held as well, by any thread, so the
 * count has to follow further walks exactly. */
HKL_COLD bool hkl_is_taken_by_walks(pthread_mutex_t* mutex) {
  if (mutex->__data.__kind != PTHREAD_MUTEX_RECURSIVE_NP || !hkl_is_locked(mutex)) return false;
  const unsigned before = HKL_PEEK(mutex->__data.__count);
  for (int round = 0; round < 4; ++round) {
    if ((unsigned)hkl_for_each_module(hkl_tell_lock_count, mutex) != before + 1 ||
        HKL_PEEK(mutex->__data.__count) != before)
      return false;
  }
  return true;
}

HKL_COLD void hkl_find_mutex_in(const struct hkl_module* loader) {
  const Elf64_Sym* state = hkl_next_definition(loader, "_rtld_global", NULL);
  for (size_t offset = 0; state != NULL && offset + sizeof(pthread_mutex_t) <= state->st_size;
       offset += __alignof__(pthread_mutex_t)) {
    pthread_mutex_t* mutex = (pthread_mutex_t*)(loader->base + state->st_value + offset);
    if (hkl_loaders_mutex == NULL && hkl_is_taken_by_walks(mutex))
      HKL_PUBLISH(hkl_loaders_mutex, mutex);
  }
}

/* Another thread may fork while a hook has the lock, and not every glibc frees it in the child. */
HKL_COLD void hkl_free_mutex_in_child(void) {
  if (!HKL_EXCHANGE(hkl_may_hold_mutex, false)) return;
  memset(hkl_loaders_mutex, 0, sizeof(pthread_mutex_t));
  hkl_loaders_mutex->__data.__kind = PTHREAD_MUTEX_RECURSIVE_NP;
}
#else
HKL_INLINE bool hkl_is_locked(const pthread_mutex_t* mutex) { return mutex != NULL; }
HKL_INLINE void hkl_find_mutex_in(const struct hkl_module* loader) { (void)loader; }
HKL_INLINE void hkl_free_mutex_in_child(void) {}
#endif

HKL_COLD bool hkl_has_interpreter(const struct hkl_module* program) {
  HKL_FOR_EACH_SEGMENT(segment, program) {
    if (segment->p_type == PT_INTERP) return true;
  }
  return false;
}

HKL_VISITOR(hkl_look_for_loader) {
  const uintptr_t loader = getauxval(AT_BASE); /* 0 also if the loader was run as the command */
  bool* is_program = (bool*)data;
  if (*is_program && loader == 0 && !hkl_has_interpreter(module)) {
    hkl_static_program = *module;
    return 1;
  }
  *is_program = false;
  if (loader == 0 || module->base == loader) hkl_find_mutex_in(module);
  return 0;
}

/* For the first constructor. It makes no system call. */
HKL_COLD void hkl_meet_loader(void) {
  bool is_program = true;
  hkl_for_each_module(hkl_look_for_loader, &is_program);
}

/* Whatever precedes the loader was loaded with the program. */
HKL_VISITOR(hkl_find_early_address) {
  const uintptr_t loader = getauxval(AT_BASE);
  if (hkl_segment_of(module, HKL_ADDRESS(data)) != NULL) return 1;
  return loader == 0 || module->base == loader ? -1 : 0;
}

/* Whether this copy of the lane is in the program, or in a library that was loaded before it
 * started. */
HKL_COLD bool hkl_came_with_program(void) {
  return hkl_for_each_module(hkl_find_early_address, &hkl_static_program) > 0;
}

#ifdef __GLIBC__
HKL_VISITOR(hkl_is_never_unloaded) {
  return hkl_segment_of(module, HKL_ADDRESS(data)) != NULL &&
         (hkl_dynamic_value(module, DT_FLAGS_1) & DF_1_NODELETE) != 0;
}

HKL_COLD bool hkl_stays_loaded(void) {
  return hkl_came_with_program() ||
         hkl_for_each_module(hkl_is_never_unloaded, &hkl_static_program) != 0;
}
#else
HKL_INLINE bool hkl_stays_loaded(void) { return true; } /* musl unloads nothing */
#endif

HKL_COLD void hkl_set_signal_mask(uintptr_t how, uint64_t mask, uint64_t* earlier) {
  hkl_kernel6(SYS_rt_sigprocmask, how, HKL_ADDRESS(&mask), HKL_ADDRESS(earlier), sizeof mask, 0, 0);
}

/* For a hook that may make system calls. Returns false without running the action if somebody else
 * has the lock. Signals wait meanwhile, so that this thread is not suspended with the lock either.
 *
 * A recursive mutex would also yield to a thread that was interrupted while it had it, in the
 * middle of a change to the list. So only one that is quite free is tried. */
HKL_COLD bool hkl_with_loaders_lock(bool (*action)(void)) {
  enum { block = 0, set = 2, rounds_of_a_millisecond = 1000000 };
  /* SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV and SIGSYS. The kernel resets the handler of a signal
   * that an instruction raises while it is blocked. */
  const uint64_t raised_by_instructions = 1 << 3 | 1 << 4 | 1 << 6 | 1 << 7 | 1 << 10 | 1 << 30;
  pthread_mutex_t* mutex = HKL_LOAD(hkl_loaders_mutex);
  if (mutex == NULL) return action();
  uint64_t programs_mask = 0;
  hkl_set_signal_mask(block, ~raised_by_instructions, &programs_mask);
  (void)HKL_EXCHANGE(hkl_may_hold_mutex, true);
  bool is_held = false;
  for (int round = 0; round < rounds_of_a_millisecond && !is_held; ++round)
    is_held = !hkl_is_locked(mutex) && pthread_mutex_trylock(mutex) == 0;
  const bool result = is_held && action();
  if (is_held) pthread_mutex_unlock(mutex);
  HKL_PUBLISH(hkl_may_hold_mutex, false);
  hkl_set_signal_mask(set, programs_mask, NULL);
  return result;
}

#endif

/* A hook may fire anywhere, even in a signal handler, so it must not call dlsym. */
enum hkl_caller { HKL_BY_CONSTRUCTOR, HKL_BY_HOOK };

/* It is null in a program that lacks the function. */
static void* hkl_dlsym(void* library, const char* name) __attribute__((weakref("dlsym")));

/* It has the kernel add 0 to the word. */
HKL_COLD bool hkl_is_writable(const uintptr_t* word) {
  const uintptr_t add_zero = 1 << 28;
  const uint32_t nobody = 0;
  return hkl_kernel6(SYS_futex, HKL_ADDRESS(&nobody), HKL_FUTEX_WAKE_OP_PRIVATE, 0, 0,
                     HKL_ADDRESS(word), add_zero) >= 0;
}

/* As the loader leaves it. */
HKL_COLD unsigned hkl_protection_of(const struct hkl_module* module, uintptr_t address,
                                    uintptr_t page_bytes) {
  HKL_FOR_EACH_SEGMENT(segment, module) {
    const uintptr_t start = module->base + segment->p_vaddr;
    if (segment->p_type == PT_GNU_RELRO && address / page_bytes >= start / page_bytes &&
        address / page_bytes < (start + segment->p_memsz) / page_bytes)
      return HKL_PROT_READ;
  }
  const Elf64_Phdr* own = hkl_segment_of(module, address);
  const unsigned flags = own != NULL ? own->p_flags : 0;
  return (unsigned)(HKL_PROT_READ | ((flags & PF_W) != 0 ? HKL_PROT_WRITE : 0) |
                    ((flags & PF_X) != 0 ? HKL_PROT_EXEC : 0));
}

/* Leaves a word alone that holds anything but `from`. Returns false if it cannot be written. */
HKL_COLD bool hkl_replace_word(const struct hkl_module* module, uintptr_t* word, uintptr_t from,
                               uintptr_t to) {
  if (HKL_PEEK(*word) != from) return true;
  const uintptr_t page_bytes = getauxval(AT_PAGESZ);
  const uintptr_t page = HKL_ADDRESS(word) / page_bytes * page_bytes;
  const unsigned protection = hkl_protection_of(module, HKL_ADDRESS(word), page_bytes);
  /* Another thread may be loading this module, and be about to protect the page. */
  const struct hkl_timespec millisecond = {0, 1000000};
  for (int left = 20; left > 0 && (protection & HKL_PROT_WRITE) == 0 && hkl_is_writable(word);
       --left)
    hkl_kernel(SYS_nanosleep, HKL_ADDRESS(&millisecond), 0, 0);
  const bool is_protected = !hkl_is_writable(word);
  if (is_protected && hkl_kernel(SYS_mprotect, page, page_bytes, protection | HKL_PROT_WRITE) != 0)
    return false;
  HKL_REPLACE(*word, from, to);
  if (is_protected) hkl_kernel(SYS_mprotect, page, page_bytes, protection);
  return true;
}

HKL_VISITOR(hkl_has_address) { return hkl_segment_of(module, HKL_ADDRESS(data)) != NULL; }

struct hkl_rebinding {
  const char* name;
  uintptr_t stand_in;
  uintptr_t* next;
  void* found;       /* by dlsym, if it was asked */
  uintptr_t defined; /* by the first module that has the name */
  const struct hkl_module* program;
  bool is_whole;
};

/* Returns 1 for a plain function. */
HKL_VISITOR(hkl_find_definition) {
  struct hkl_rebinding* rebinding = (struct hkl_rebinding*)data;
  const Elf64_Sym* symbol = hkl_next_definition(module, rebinding->name, NULL);
  if (symbol == NULL) return 0;
  rebinding->defined = module->base + symbol->st_value;
  return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ? 1 : -1;
}

HKL_VISITOR(hkl_rebind_definitions) {
  struct hkl_rebinding* rebinding = (struct hkl_rebinding*)data;
  for (Elf64_Sym* symbol = NULL;
       (symbol = hkl_next_definition(module, rebinding->name, symbol)) != NULL;) {
    if (!hkl_replace_word(module, &symbol->st_value, rebinding->defined - module->base,
                          rebinding->stand_in - module->base))
      rebinding->is_whole = false;
  }
  return 0;
}

/* Whether a pointer that does not hold the stand-in will lead there all the same. Either the loader
 * has yet to fill it, or it holds the entry in the program's own PLT. */
HKL_COLD bool hkl_leads_through_loader(uintptr_t value, const struct hkl_module* module,
                                       const struct hkl_module* program) {
  return value == 0 || hkl_segment_of(module, value) != NULL ||
         hkl_segment_of(module, module->base + value) != NULL ||
         hkl_segment_of(program, value) != NULL;
}

HKL_VISITOR(hkl_rebind_pointers) {
  struct hkl_rebinding* rebinding = (struct hkl_rebinding*)data;
  size_t cursor = 0;
  for (const Elf64_Rela* import;
       (import = hkl_next_import(module, rebinding->name, &cursor)) != NULL;) {
    uintptr_t* pointer = (uintptr_t*)(module->base + import->r_offset);
    hkl_replace_word(module, pointer, rebinding->defined, rebinding->stand_in);
    hkl_replace_word(module, pointer, *rebinding->next, rebinding->stand_in);
    const uintptr_t value = HKL_PEEK(*pointer);
    if (value != rebinding->stand_in &&
        !hkl_leads_through_loader(value, module, rebinding->program))
      rebinding->is_whole = false;
  }
  return 0;
}

/* It visits only the program. That walk holds the loader's lock, so no module goes, and no other
 * copy rebinds meanwhile. */
HKL_VISITOR(hkl_rebind_alone) {
  struct hkl_rebinding* rebinding = (struct hkl_rebinding*)data;
  rebinding->program = module;
  rebinding->is_whole = hkl_for_each_module(hkl_find_definition, data) > 0;
  if (!rebinding->is_whole) return 1;
  /* An audit library is in no module that is listed here. */
  const bool is_audited =
      rebinding->found != NULL && hkl_for_each_module(hkl_has_address, rebinding->found) == 0;
  *rebinding->next = is_audited ? HKL_ADDRESS(rebinding->found) : rebinding->defined;
  hkl_for_each_module(hkl_rebind_definitions, data);
  hkl_for_each_module(hkl_rebind_pointers, data);
  return 1;
}

/* `next` gets the address of the function, before anything can call the stand-in. Returns false if
 * a change was refused or is not safe. A hook must hold the loader's lock. */
HKL_COLD bool hkl_rebind(const char* name, uintptr_t stand_in, uintptr_t* next,
                         enum hkl_caller caller) {
  struct hkl_rebinding rebinding = {name, stand_in, next, NULL, 0, NULL, false};
  if (caller == HKL_BY_CONSTRUCTOR && getauxval(AT_BASE) != 0 && hkl_dlsym != NULL)
    rebinding.found = hkl_dlsym(NULL, name);
  hkl_for_each_module(hkl_rebind_alone, &rebinding);
  return rebinding.is_whole;
}

#endif

/* They are writable, which keeps them out of the search for those very names. */
static __attribute__((used)) char hkl_prctl_name[] = "prctl";
static __attribute__((used)) char hkl_syscall_name[] = "syscall";

/* Volatile, or the lane's own code would look like a request. */
static const volatile uint16_t hkl_prctl_number = SYS_prctl;
static const volatile uint16_t hkl_seccomp_number = SYS_seccomp;

/* The linker leaves prctl out of a static program that never calls it, and then this pointer is
 * null. The mark tells it from a pointer of the program's, in every copy of the lane. */
#define HKL_MARK_OF_OWN_POINTER UINT64_C(0x9d1ca7e50b5e55ed)
static int hkl_prctl(int option, ...) __attribute__((weakref("prctl")));
static const volatile struct hkl_marked_pointer {
  uintptr_t mark;
  int (*function)(int, ...);
} hkl_linked_prctl = {HKL_MARK_OF_OWN_POINTER, hkl_prctl};

/* The first two arguments of each call that asks for confinement. A zero ends them. */
static const volatile uint16_t hkl_requests_to_prctl[] = {HKL_PR_SET_SECCOMP,
                                                          HKL_SECCOMP_MODE_STRICT,
                                                          HKL_PR_SET_SECCOMP,
                                                          HKL_SECCOMP_MODE_FILTER,
                                                          HKL_PR_SET_TSC,
                                                          HKL_PR_TSC_SIGSEGV,
                                                          0};
static const volatile uint16_t hkl_requests_to_syscall[] = {SYS_prctl,
                                                            HKL_PR_SET_SECCOMP,
                                                            SYS_prctl,
                                                            HKL_PR_SET_TSC,
                                                            SYS_seccomp,
                                                            HKL_SECCOMP_SET_MODE_STRICT,
                                                            SYS_seccomp,
                                                            HKL_SECCOMP_SET_MODE_FILTER,
                                                            0};

HKL_COLD struct hkl_bytes hkl_bytes_of(const struct hkl_module* module, const Elf64_Phdr* segment) {
  const struct hkl_bytes bytes = {(const char*)(module->base + segment->p_vaddr),
                                  segment->p_filesz};
  return bytes;
}

/* The program may have unmapped or protected a part of itself. Asking the kernel for the pages is
 * also quicker than faulting them in. Before Linux 5.14 it does not know the advice. */
HKL_COLD bool hkl_can_read(struct hkl_bytes bytes) {
  const uintptr_t page_bytes = getauxval(AT_PAGESZ);
  const uintptr_t start = HKL_ADDRESS(bytes.data) / page_bytes * page_bytes;
  const uintptr_t end = HKL_ADDRESS(bytes.data) + bytes.size;
  return hkl_kernel(SYS_madvise, start, end - start, HKL_MADV_POPULATE_READ) == 0 ||
         hkl_kernel(SYS_madvise, start, 0, HKL_MADV_POPULATE_READ) != 0;
}

HKL_INLINE bool hkl_is_code(const Elf64_Phdr* segment) {
  return segment->p_type == PT_LOAD && (segment->p_flags & PF_X) != 0;
}

/* A segment that cannot be read might have anything in it. */
HKL_COLD bool hkl_may_code_have(const struct hkl_module* module,
                                bool (*test)(struct hkl_bytes code, uintptr_t what),
                                uintptr_t what) {
  HKL_FOR_EACH_SEGMENT(segment, module) {
    const struct hkl_bytes code = hkl_bytes_of(module, segment);
    if (hkl_is_code(segment) &&
        ((segment->p_flags & PF_R) == 0 || !hkl_can_read(code) || test(code, what)))
      return true;
  }
  return false;
}

HKL_COLD bool hkl_has_request_in_assembly(struct hkl_bytes code, uintptr_t unused) {
  (void)unused;
  for (size_t at = 0;
       (at = hkl_find_constant(code, hkl_seccomp_number, HKL_SYSTEM_CALL, at)) != 0;) {
    if (hkl_leads_to_system_call(code, at)) return true;
  }
  for (size_t at = 0; (at = hkl_find_constant(code, hkl_prctl_number, HKL_SYSTEM_CALL, at)) != 0;) {
    if (!hkl_leads_to_system_call(code, at)) continue;
    for (const volatile uint16_t* request = hkl_requests_to_prctl; *request != 0; request += 2) {
      if (hkl_has_constant_near(code, at, *request, HKL_ANYWHERE)) return true;
    }
  }
  return false;
}

HKL_COLD bool hkl_passes_any(struct hkl_bytes code, uintptr_t requests) {
  for (const volatile uint16_t* request = (const volatile uint16_t*)requests; *request != 0;
       request += 2) {
    for (size_t at = 0; (at = hkl_find_constant(code, request[0], HKL_FIRST_ARGUMENT, at)) != 0;) {
      if (hkl_has_constant_near(code, at, request[1], HKL_SECOND_ARGUMENT)) return true;
    }
  }
  return false;
}

/* Whether the loader gives the module the function's address for more than calling it. */
HKL_COLD bool hkl_takes_address(const struct hkl_module* module, const char* name) {
#ifdef __x86_64__
  enum { for_calls = R_X86_64_JUMP_SLOT, for_code = R_X86_64_GLOB_DAT };
#else
  enum { for_calls = R_AARCH64_JUMP_SLOT, for_code = R_AARCH64_GLOB_DAT };
#endif
  size_t cursor = 0;
  for (const Elf64_Rela* import; (import = hkl_next_import(module, name, &cursor)) != NULL;) {
    const uintptr_t pointer = module->base + import->r_offset;
    const uintptr_t before = pointer - sizeof pointer;
    const bool is_own = hkl_segment_of(module, before) != NULL &&
                        *(const uintptr_t*)before == HKL_MARK_OF_OWN_POINTER;
    if (ELF64_R_TYPE(import->r_info) == for_calls || is_own) continue;
    if (ELF64_R_TYPE(import->r_info) != for_code ||
        hkl_may_code_have(module, hkl_may_copy_pointer, pointer))
      return true;
  }
  return false;
}

/* The table of symbols has the name too, if the module imports the function. */
HKL_COLD bool hkl_has_name_as_constant(const struct hkl_module* module, const char* name,
                                       size_t most_bytes) {
  const uintptr_t symbols = HKL_ADDRESS(hkl_dynamic_table(module, DT_STRTAB));
  HKL_FOR_EACH_SEGMENT(segment, module) {
    if (segment->p_type != PT_LOAD || (segment->p_flags & PF_W) != 0 ||
        segment->p_filesz > most_bytes)
      continue;
    struct hkl_bytes bytes = hkl_bytes_of(module, segment);
    if ((segment->p_flags & PF_R) == 0 || !hkl_can_read(bytes)) return true;
    for (const void* found;
         (found = hkl_memmem(bytes.data, bytes.size, name, strlen(name) + 1)) != NULL;) {
      if (HKL_ADDRESS(found) - symbols >= hkl_dynamic_value(module, DT_STRSZ)) return true;
      bytes = hkl_part_of(bytes, HKL_ADDRESS(found) - HKL_ADDRESS(bytes.data) + 1, SIZE_MAX);
    }
  }
  return false;
}

/* A module that defines the function is libc or wraps it, and calls reach it through the stand-in.
 */
HKL_COLD bool hkl_may_have_saved_address(const struct hkl_module* module, size_t most_bytes) {
  const bool looks_up = hkl_imports(module, "dlsym") || hkl_imports(module, "dlvsym");
  const bool has_bridge = hookline_runtime_name[0] != 0;
  if (looks_up && !has_bridge &&
      (hkl_imports(module, "ffi_call") || hkl_defines(module, "ffi_call")))
    return true;
  if (!hkl_defines(module, hkl_prctl_name) &&
      (hkl_takes_address(module, hkl_prctl_name) ||
       (looks_up && hkl_has_name_as_constant(module, hkl_prctl_name, most_bytes) &&
        hkl_may_code_have(module, hkl_passes_any, HKL_ADDRESS(hkl_requests_to_prctl)))))
    return true;
  return !hkl_defines(module, hkl_syscall_name) &&
         (hkl_takes_address(module, hkl_syscall_name) ||
          (looks_up && hkl_has_name_as_constant(module, hkl_syscall_name, most_bytes))) &&
         hkl_may_code_have(module, hkl_passes_any, HKL_ADDRESS(hkl_requests_to_syscall));
}

/* syscall is in nearly every static program, so there its first argument tells. */
HKL_COLD bool hkl_has_static_request(struct hkl_bytes code, uintptr_t unused) {
  return hkl_find_constant(code, hkl_prctl_number, HKL_FIRST_ARGUMENT, 0) != 0 ||
         hkl_find_constant(code, hkl_seccomp_number, HKL_FIRST_ARGUMENT, 0) != 0 ||
         hkl_has_request_in_assembly(code, unused);
}

/* This and the next are for the thread that opens a lane, and make system calls. */
HKL_COLD bool hkl_may_static_program_request(void) {
  return hkl_linked_prctl.function != NULL ||
         hkl_may_code_have(&hkl_static_program, hkl_has_static_request, 0);
}

struct hkl_search {
  bool is_at_program;
  bool has_program_run;
};

HKL_VISITOR(hkl_may_module_request) {
  /* The constants of a larger library are not searched for names, unless it has hooks. Some have
   * gigabytes of them. */
  const size_t most_bytes_of_constants = 2 * HKL_MIB;
  struct hkl_search* search = (struct hkl_search*)data;
  const bool has_run = search->has_program_run || !search->is_at_program;
  const bool is_searched_in_full = search->is_at_program || hkl_hooks_of(module) != NULL;
  search->is_at_program = false;
  return (is_searched_in_full && hkl_may_code_have(module, hkl_has_request_in_assembly, 0)) ||
         (has_run && hkl_may_have_saved_address(
                         module, is_searched_in_full ? SIZE_MAX : most_bytes_of_constants));
}

HKL_COLD bool hkl_may_any_module_request(enum hkl_caller caller) {
  struct hkl_search search = {true, caller == HKL_BY_HOOK || !hkl_came_with_program()};
  return hkl_for_each_module(hkl_may_module_request, &search) != 0;
}

/* For a module that has just been loaded. It makes no system call. */
HKL_COLD bool hkl_requests_without_libc(const struct hkl_module* module) {
  HKL_FOR_EACH_SEGMENT(segment, module) {
    if (hkl_is_code(segment) && ((segment->p_flags & PF_R) == 0 ||
                                 hkl_has_request_in_assembly(hkl_bytes_of(module, segment), 0)))
      return true;
  }
  return false;
}

#endif

/* All of these outlive a fork, as confinement and the stand-ins do. */
static uint32_t hkl_counter_bans; /* requests that took the cycle counter, or are under way */
static uint32_t hkl_filters_added;
static uint32_t hkl_requests_begun = 1;
static uint32_t hkl_requests_ended = 1;
static bool hkl_has_tried_to_watch;
static bool hkl_sees_requests;
static bool hkl_counter_was_banned; /* by a request that can no longer fail */
static int hkl_modules_judged;      /* as of that value of hkl_loader_changes */
static uintptr_t hkl_next_prctl;

extern HKL_IN_MODULE uintptr_t hookline_lane_next_syscall;
__attribute__((used)) uintptr_t hookline_lane_next_syscall;

/* The stand-in for syscall. It leaves no frame behind for any other call than prctl and seccomp,
 * because some, such as clone and vfork, depend on the stack as their caller left it. */
HKL_IN_MODULE void hookline_lane_syscall(void);

/* clang-format off */
#ifdef __x86_64__
/* Bytes, so that the code is the same under -masm=intel. */
#define HKL_ASM_DIVERT(number)                                                \
  ".byte 0x81, 0xff\n.long " HOOKLINE_PP_TEXT(number) "\n" /* cmp $n, %edi */ \
  "je hookline_lane_confining_syscall\n"
#define HKL_ASM_SYSCALL_STAND_IN                                              \
  "endbr64\n" HKL_ASM_DIVERT(SYS_prctl) HKL_ASM_DIVERT(SYS_seccomp)           \
  ".byte 0xff, 0x25\n.long hookline_lane_next_syscall - . - 4\n" /* jmp * */
#else
#define HKL_ASM_DIVERT(number) "cmp w0, " HOOKLINE_PP_TEXT(number) "\nb.eq 1f\n"
#define HKL_ASM_SYSCALL_STAND_IN                                              \
  "hint 34\n" /* bti c */                                                     \
  HKL_ASM_DIVERT(SYS_prctl) HKL_ASM_DIVERT(SYS_seccomp)                       \
  "adrp x16, hookline_lane_next_syscall\n"                                    \
  "ldr x16, [x16, :lo12:hookline_lane_next_syscall]\n"                        \
  "br x16\n"                                                                  \
  "1: b hookline_lane_confining_syscall\n"
#endif
__asm__(".pushsection .text\n"
        HKL_ASM_FUNCTION("hookline_lane_syscall",
                         ".cfi_startproc\n" HKL_ASM_SYSCALL_STAND_IN ".cfi_endproc\n")
        ".popsection");
/* clang-format on */

/* One thread can put a filter on all the others. Its stand-in waits for the threads that are on a
 * *visit* to the kernel, so a check that is made during a visit holds until the visit ends. Threads
 * that read the time by clock_gettime visit often, so they do not all share one counter. */
static struct hkl_visitors { uint32_t count; } __attribute__((aligned(64))) hkl_all_visitors[16];

static struct hkl_visitors* hkl_begin_visit(void) {
  struct hkl_visitors* visitors = &hkl_all_visitors[(uintptr_t)pthread_self() * HKL_GOLDEN >> 60];
  HKL_ADD(visitors->count, 1);
  return visitors;
}

HKL_INLINE void hkl_end_visit(struct hkl_visitors* visitors) { HKL_SUBTRACT(visitors->count, 1); }

/* It spins, since this thread may be confined already. A visitor that a signal has suspended might
 * never return, so the wait is limited. */
HKL_COLD void hkl_wait_for_visitors(void) {
  uint32_t rounds_left = 2000000000;
  for (size_t index = 0; index < HKL_COUNT_OF(hkl_all_visitors); ++index) {
    while (HKL_LOAD(hkl_all_visitors[index].count) != 0 && rounds_left != 0) --rounds_left;
  }
}

enum hkl_request { HKL_HARMLESS, HKL_COUNTER_BAN, HKL_FILTER, HKL_FILTER_FOR_ALL };

HKL_COLD enum hkl_request hkl_request_by_prctl(int option, int argument) {
  if (option == HKL_PR_SET_SECCOMP)
    return argument == HKL_SECCOMP_MODE_STRICT ? HKL_COUNTER_BAN : HKL_FILTER;
  return option == HKL_PR_SET_TSC && argument == HKL_PR_TSC_SIGSEGV ? HKL_COUNTER_BAN
                                                                    : HKL_HARMLESS;
}

/* libseccomp tries the kernel out with flags that strict mode forbids, and with null filters. */
HKL_COLD enum hkl_request hkl_request_by_seccomp(unsigned operation, unsigned flags,
                                                 unsigned long filter) {
  if (operation == HKL_SECCOMP_SET_MODE_STRICT && flags == 0) return HKL_COUNTER_BAN;
  if (operation != HKL_SECCOMP_SET_MODE_FILTER || filter == 0) return HKL_HARMLESS;
  return (flags & HKL_SECCOMP_FILTER_FLAG_TSYNC) != 0 ? HKL_FILTER_FOR_ALL : HKL_FILTER;
}

HKL_INLINE uint32_t* hkl_count_of_granted(enum hkl_request request) {
  return request == HKL_COUNTER_BAN ? &hkl_counter_bans : &hkl_filters_added;
}

HKL_COLD void hkl_begin_request(enum hkl_request request) {
  if (request == HKL_HARMLESS) return;
  HKL_ADD(*hkl_count_of_granted(request), 1);
  HKL_ADD(hkl_requests_begun, 1);
  if (request == HKL_FILTER_FOR_ALL) hkl_wait_for_visitors();
}

HKL_COLD long hkl_end_request(enum hkl_request request, long result) {
  if (request == HKL_HARMLESS) return result;
  if (result == -1) HKL_SUBTRACT(*hkl_count_of_granted(request), 1);
  if (result != -1 && request == HKL_COUNTER_BAN) HKL_PUBLISH(hkl_counter_was_banned, true);
  HKL_ADD(hkl_requests_ended, 1);
  return result;
}

HKL_COLD int hkl_prctl_stand_in(int option, unsigned long a, unsigned long b, unsigned long c,
                                unsigned long d) {
  const enum hkl_request request = hkl_request_by_prctl(option, (int)a);
  hkl_begin_request(request);
  return (int)hkl_end_request(request, ((int (*)(int, ...))hkl_next_prctl)(option, a, b, c, d));
}

HKL_IN_MODULE long hookline_lane_confining_syscall(long number, unsigned long a, unsigned long b,
                                                   unsigned long c, unsigned long d,
                                                   unsigned long e);
__attribute__((used, cold)) long hookline_lane_confining_syscall(long number, unsigned long a,
                                                                 unsigned long b, unsigned long c,
                                                                 unsigned long d, unsigned long e) {
  const enum hkl_request request = (int)number == SYS_prctl
                                       ? hkl_request_by_prctl((int)a, (int)b)
                                       : hkl_request_by_seccomp((unsigned)a, (unsigned)b, c);
  hkl_begin_request(request);
  return hkl_end_request(request,
                         ((long (*)(long, ...))hookline_lane_next_syscall)(number, a, b, c, d, e));
}

/* Whether any thread has asked for any kind of confinement. Ask it during a visit. */
HKL_INLINE bool hkl_may_be_confined(void) {
  return HKL_LOAD(hkl_counter_bans) != 0 || HKL_LOAD(hkl_filters_added) != 0;
}

HKL_COLD void hkl_ban_counter_for_good(void) {
  HKL_ADD(hkl_counter_bans, 1);
  HKL_PUBLISH(hkl_counter_was_banned, true);
}

HKL_COLD bool hkl_is_counter_banned_here(void) {
  int mode = HKL_PR_TSC_ENABLE; /* a kernel that cannot ban it does not know the question either */
  hkl_kernel(hkl_prctl_number, HKL_PR_GET_TSC, HKL_ADDRESS(&mode), 0);
  return mode != HKL_PR_TSC_ENABLE;
}

/* Returns whether every request will pass through them. They come before the search, which takes
 * longer, so that a filter for all threads waits for its end. */
HKL_COLD bool hkl_install_stand_ins(enum hkl_caller caller) {
  if (hkl_static_program.segments != NULL) return !hkl_may_static_program_request();
  if (caller == HKL_BY_HOOK && HKL_LOAD(hkl_loaders_mutex) == NULL) return false;
  HKL_PUBLISH(hkl_modules_judged, hkl_loader_changes());
  return hkl_rebind(hkl_prctl_name, (uintptr_t)hkl_prctl_stand_in, &hkl_next_prctl, caller) &&
         hkl_rebind(hkl_syscall_name, (uintptr_t)hookline_lane_syscall, &hookline_lane_next_syscall,
                    caller) &&
         !hkl_may_any_module_request(caller);
}

/* For the thread that opens a lane, which may make system calls. */
HKL_COLD void hkl_watch_confinement(enum hkl_caller caller) {
  if (!HKL_EXCHANGE(hkl_has_tried_to_watch, true))
    HKL_PUBLISH(hkl_sees_requests, hkl_install_stand_ins(caller));
  if (hkl_is_counter_banned_here()) hkl_ban_counter_for_good();
}

/* For a process that is about to open its lane. If it is a forked child, then what its parent's
 * other threads were doing will never end here. */
HKL_COLD void hkl_forget_threads_of_parent(void) {
  if (!HKL_LOAD(hkl_has_tried_to_watch)) return;
  for (size_t index = 0; index < HKL_COUNT_OF(hkl_all_visitors); ++index)
    HKL_POKE(hkl_all_visitors[index].count, 0);
  HKL_PUBLISH(hkl_requests_ended, HKL_LOAD(hkl_requests_begun));
}

HKL_VISITOR(hkl_judge_new_module) {
  if (hkl_hooks_of(module) != data || !HKL_LOAD(hkl_sees_requests) ||
      !hkl_requests_without_libc(module))
    return 0;
  HKL_PUBLISH(hkl_sees_requests, false);
  hkl_ban_counter_for_good(); /* for the threads that have a clock already */
  return 1;
}

/* For the constructor of a module with hooks, which may have come after the lane. The walk waits
 * for a hook that is opening the lane just now. */
HKL_COLD void hkl_watch_new_module(const struct hookline_module* hooks) {
  if (HKL_LOAD(hkl_has_tried_to_watch) && hkl_loader_changes() != HKL_LOAD(hkl_modules_judged))
    hkl_for_each_module(hkl_judge_new_module, (void*)HKL_ADDRESS(hooks));
}

/* For each thread, when it first counts. Whether it may use the clock until a stand-in objects. */
HKL_COLD bool hkl_may_use_clock(uint64_t threads_at_opening) {
  if (!HKL_LOAD(hkl_sees_requests)) return false;
  if (threads_at_opening == HOOKLINE_LANE_ONE_THREAD || HKL_LOAD(hkl_counter_was_banned))
    return true;
  struct hkl_visitors* visit = hkl_begin_visit();
  const bool may = threads_at_opening == HOOKLINE_LANE_SEVERAL_THREADS && !hkl_may_be_confined() &&
                   !hkl_is_counter_banned_here();
  hkl_end_visit(visit);
  return may;
}

/* A thread that has learnt that system calls are safe for it may rely on that for as long as the
 * stamp that it took beforehand is valid, which is until the next request for confinement. The
 * stamp 0 is never valid. */
HKL_COLD uint32_t hkl_confinement_stamp(void) {
  const uint32_t ended = HKL_LOAD(hkl_requests_ended);
  return HKL_LOAD(hkl_requests_begun) == ended ? ended : 0;
}

HKL_INLINE bool hkl_is_still_valid(uint32_t stamp) {
  return stamp != 0 && HKL_LOAD(hkl_requests_begun) == stamp;
}

/* These two are described in for_bridges.h. */
HKL_IN_MODULE void* hookline_lane_redirect(void* function);
void* hookline_lane_redirect(void* function) {
  if (function == NULL) return function;
  if (HKL_ADDRESS(function) == hkl_next_prctl) return (void*)(uintptr_t)hkl_prctl_stand_in;
  if (HKL_ADDRESS(function) == hookline_lane_next_syscall)
    return (void*)(uintptr_t)hookline_lane_syscall;
  return function;
}

HKL_IN_MODULE bool hookline_lane_saw_filter(void);
bool hookline_lane_saw_filter(void) { return HKL_LOAD(hkl_filters_added) != 0; }

#endif

/* ---- runtime/lane/region.h ---- */
/* Memory that grows by whole mappings, and is handed out from its start to its end. An offset
 * counts through the mappings as if they were one. Any thread may take from it, but only one may
 * extend it.
 */
#ifndef HKL_REGION_H
#define HKL_REGION_H

struct hkl_mapping {
  char* memory;
  size_t start;
  size_t end;
};

struct hkl_region {
  size_t size;
  size_t used;
  size_t limit; /* it is lowered when the kernel refuses more */
  size_t count;
  struct hkl_mapping mappings[32];
};

HKL_COLD void hkl_extend(struct hkl_region* region, void* memory, size_t bytes) {
  const struct hkl_mapping mapping = {(char*)memory, region->size, region->size + bytes};
  region->mappings[region->count] = mapping;
  HKL_PUBLISH(region->count, region->count + 1);
  HKL_PUBLISH(region->size, mapping.end);
}

/* The first place from `*offset` on that has that many bytes in one piece, or null. The rest of a
 * mapping is passed over if it is too short. */
HKL_APART char* hkl_find_room(const struct hkl_region* region, size_t* offset, size_t bytes) {
  const size_t count = HKL_LOAD(region->count);
  for (const struct hkl_mapping* at = region->mappings; at != region->mappings + count; ++at) {
    *offset = hkl_max(*offset, at->start);
    if (*offset + bytes <= at->end) return at->memory + (*offset - at->start);
  }
  return NULL;
}

/* Whether `bytes` cannot be taken in one piece with `spare` bytes left behind it. */
HKL_COLD bool hkl_lacks(const struct hkl_region* region, size_t bytes, size_t spare) {
  size_t offset = HKL_LOAD(region->used);
  return hkl_find_room(region, &offset, bytes) == NULL ||
         offset + bytes + spare > HKL_LOAD(region->size);
}

HKL_COLD char* hkl_take_piece(struct hkl_region* region, size_t bytes, size_t* offset) {
  for (size_t used = HKL_LOAD(region->used);;) {
    *offset = used;
    char* memory = hkl_find_room(region, offset, bytes);
    if (memory == NULL || HKL_REPLACE(region->used, used, *offset + bytes)) return memory;
  }
}

#endif

#define HKL_CACHE_LINE ((size_t)64)
#define HKL_LARGEST_PAGE (64 * HKL_KIB)
#define HKL_FIRST_BYTES (256 * HKL_KIB)
#define HKL_FIRST_FILE_BYTES (HKL_FIRST_BYTES + HKL_LARGEST_PAGE) /* with the ring */
#define HKL_MAX_ARENA_BYTES (256 * HKL_MIB)

/* These outlive a fork. So does the descriptor, and the child uses the arena's mappings again. */
static struct hkl_region hkl_file;
static struct hkl_region hkl_private;
static long hkl_descriptor = -1;
static uint64_t hkl_identity[2]; /* the file's device and inode */
static uint64_t hkl_lanes_made;

/* 0 if it cannot be read. */
HKL_COLD uint64_t hkl_limit_of(uintptr_t resource) {
  uint64_t limits[2] = {0, 0};
  hkl_kernel6(SYS_prlimit64, 0, resource, 0, HKL_ADDRESS(limits), 0, 0);
  return limits[0];
}

/* Of the program's address space, the lane takes a sixteenth at most. */
HKL_COLD bool hkl_fits_address_space(size_t more_bytes) {
  return hkl_file.size + hkl_private.size + more_bytes <= hkl_limit_of(HKL_RLIMIT_AS) / 16;
}

/* Null if the kernel refuses either call. */
HKL_COLD void* hkl_map(size_t bytes, uintptr_t flags, long file, uintptr_t advice) {
  const long memory = hkl_kernel6(SYS_mmap, 0, bytes, HKL_PROT_READ | HKL_PROT_WRITE,
                                  flags | HKL_MAP_NORESERVE, (uintptr_t)file, 0);
  if (memory < 0) return NULL;
  hkl_kernel(SYS_madvise, (uintptr_t)memory, bytes, HKL_MADV_NOHUGEPAGE);
  hkl_kernel(SYS_madvise, (uintptr_t)memory, bytes, HKL_MADV_DONTDUMP);
  if (hkl_kernel(SYS_madvise, (uintptr_t)memory, bytes, advice) == 0) return (void*)memory;
  hkl_kernel(SYS_munmap, (uintptr_t)memory, bytes, 0);
  return NULL;
}

HKL_COLD void* hkl_map_for_arena(size_t bytes) {
  return hkl_map(bytes, HKL_MAP_PRIVATE_ANONYMOUS, -1, HKL_MADV_WIPEONFORK);
}

/* The program may have closed the descriptor. But mremap makes a second mapping of a shared file
 * from a first, and that may reach further into the file. */
HKL_COLD void* hkl_map_more_of_file(size_t bytes) {
  const struct hkl_mapping* last = &hkl_file.mappings[hkl_file.count - 1];
  const uintptr_t last_page =
      HKL_ADDRESS(last->memory) + last->end - last->start - HKL_LARGEST_PAGE;
  const long overlapping =
      hkl_kernel6(SYS_mremap, last_page, 0, HKL_LARGEST_PAGE + bytes, HKL_MREMAP_MAYMOVE, 0, 0);
  if (overlapping < 0) return NULL;
  hkl_kernel(SYS_munmap, (uintptr_t)overlapping, HKL_LARGEST_PAGE, 0);
  return (char*)overlapping + HKL_LARGEST_PAGE;
}

/* By half its size, or else by as little as makes sense. */
HKL_COLD void hkl_grow(struct hkl_region* region, size_t least) {
  for (size_t wish = region->size / 2; region->count < HKL_COUNT_OF(region->mappings); wish = 0) {
    const size_t bytes =
        hkl_min(hkl_round_up(hkl_max(hkl_max(wish, least), HKL_FIRST_BYTES), HKL_LARGEST_PAGE),
                region->limit - region->size);
    void* memory = !hkl_fits_address_space(bytes) ? NULL
                   : region == &hkl_file          ? hkl_map_more_of_file(bytes)
                                                  : hkl_map_for_arena(bytes);
    if (memory != NULL) {
      /* After mlockall, the right to lock more is the program's. */
      hkl_kernel(SYS_munlock, HKL_ADDRESS(memory), bytes, 0);
      hkl_extend(region, memory, bytes);
      return;
    }
    if (wish == 0) break;
  }
  HKL_PUBLISH(region->limit, region->size);
}

HKL_COLD bool hkl_identify(long file, uint64_t* identity) {
  uint64_t status[18] = {0}; /* struct stat begins with the device and the inode */
  const bool is_known = hkl_kernel(SYS_fstat, (uintptr_t)file, HKL_ADDRESS(status), 0) == 0;
  memcpy(identity, status, sizeof hkl_identity);
  return is_known;
}

/* The program may have closed it, and used its number again. */
HKL_COLD void hkl_close_file_of_parent(void) {
  uint64_t identity[2];
  if (hkl_descriptor >= 0 && hkl_identify(hkl_descriptor, identity) &&
      identity[0] == hkl_identity[0] && identity[1] == hkl_identity[1])
    hkl_close(hkl_descriptor);
  hkl_descriptor = -1;
}

HKL_COLD long hkl_make_file(void) {
  /* Past this limit the kernel would send a fatal signal. */
  const size_t bytes = hkl_min(hkl_limit_of(HKL_RLIMIT_FSIZE) / HKL_LARGEST_PAGE * HKL_LARGEST_PAGE,
                               HOOKLINE_LANE_MAX_BYTES);
  if (bytes < HKL_FIRST_FILE_BYTES) return -1;
  hkl_file.limit = bytes;
  const long lowest = hkl_kernel(SYS_memfd_create, HKL_ADDRESS(HOOKLINE_LANE_FILE_NAME),
                                 HKL_MFD_CLOEXEC_AND_SEALING, 0);
  if (lowest < 0) return -1;
  /* The program may count on getting the lowest numbers. */
  long file = hkl_kernel(SYS_fcntl, (uintptr_t)lowest, HKL_F_DUPFD_CLOEXEC, 63);
  if (file < 0) file = hkl_kernel(SYS_fcntl, (uintptr_t)lowest, HKL_F_DUPFD_CLOEXEC, 3);
  hkl_close(lowest);
  if (file < 0 || (hkl_kernel(SYS_ftruncate, (uintptr_t)file, bytes, 0) == 0 &&
                   hkl_identify(file, hkl_identity) &&
                   hkl_kernel(SYS_fcntl, (uintptr_t)file, HKL_F_ADD_SEALS, HKL_SEALS_ON_SIZE) == 0))
    return file;
  hkl_close(file);
  return -1;
}

/* A child that was made without libc's fork has a thread whose hkl_top still leads into the arena.
 * That memory must stay wiped, so the child takes a new arena. Returns null unless this is the
 * first try in this process. */
HKL_COLD struct hkl_arena* hkl_prepare_arena(void) {
  struct hkl_arena* memory = HKL_LOAD(hkl_memory);
  if (memory != NULL && HKL_EXCHANGE(memory->was_tried, true)) return NULL;
  if (memory != NULL && memory->has_no_heirs) return memory;
  memory = (struct hkl_arena*)(hkl_fits_address_space(HKL_FIRST_BYTES + HKL_FIRST_FILE_BYTES)
                                   ? hkl_map_for_arena(HKL_FIRST_BYTES)
                                   : NULL);
  if (memory == NULL) return NULL;
  memory->was_tried = true;
  hkl_private.size = hkl_private.count = 0;
  hkl_extend(&hkl_private, memory, HKL_FIRST_BYTES);
  HKL_PUBLISH(hkl_memory, memory);
  return memory;
}

/* Makes the file, once in a process, and by one thread at a time. Returns its descriptor, which
 * stays open, or a negative number. */
HKL_COLD long hkl_open_file(enum hkl_caller caller) {
  struct hkl_arena* memory = hkl_prepare_arena();
  if (memory == NULL) return -1;
  hkl_close_file_of_parent();
  const long file = hkl_make_file();
  if (file < 0) return -1;
  struct hookline_lane_header* header = (struct hookline_lane_header*)hkl_map(
      HKL_FIRST_FILE_BYTES, HKL_MAP_SHARED, file, HKL_MADV_DONTFORK);
  if (header == NULL) {
    hkl_close(file);
    return -1;
  }
  hkl_watch_confinement(caller);
  header->version = HOOKLINE_LANE_VERSION;
  memcpy(header->runtime, hookline_runtime_name,
         hkl_strnlen(hookline_runtime_name, sizeof header->runtime - 1));
  header->chunks = 1;
  HKL_PUBLISH(header->magic, HOOKLINE_LANE_MAGIC);
  hkl_tick = &header->tick;
  hkl_file.size = hkl_file.count = 0;
  hkl_extend(&hkl_file, header, HKL_FIRST_FILE_BYTES);
  hkl_file.used = HOOKLINE_LANE_CHUNK_BYTES + HOOKLINE_LANE_RING_BYTES;
  hkl_private.used = hkl_round_up(sizeof *memory, HKL_CACHE_LINE);
  hkl_private.limit = HKL_MAX_ARENA_BYTES;
  /* It differs from the parent's, and most likely from that of another copy of the lane. */
  memory->salt =
      ((HKL_ADDRESS(&hkl_file) * HKL_GOLDEN >> 52) + ++hkl_lanes_made) << 28 & HKL_TOKEN_SALT;
  HKL_PUBLISH(memory->header, header);
  return hkl_descriptor = file;
}

#endif

/* What memory is wanted for, the least important first. A detail is a row's tally. */
enum hkl_need {
  HKL_OWN_TALLY,
  HKL_PATH,
  HKL_HOT_ROW,
  HKL_HOT_DETAIL,
  HKL_FRAME,
  HKL_ROW,
  HKL_DETAIL,
  HKL_THREAD,
  HKL_ESSENTIAL
};

/* By hkl_need. */
static const struct hkl_allowance {
  uint8_t account;
  uint8_t limit_mib; /* on that account's use of the file; it may use twice as much of the arena */
  uint8_t spare_kib; /* what must stay free in both, for the needs that follow */
} hkl_allowances[] = {{HKL_FOR_THREADS, 30, 112}, {HKL_FOR_ALL, 16, 96},    {HKL_FOR_ALL, 24, 80},
                      {HKL_FOR_ALL, 26, 64},      {HKL_FOR_STACKS, 32, 64}, {HKL_FOR_ALL, 28, 48},
                      {HKL_FOR_ALL, 30, 32},      {HKL_FOR_STACKS, 48, 32}};

/* A seccomp filter is for life, so a thread that has been refused does not ask again. */
HKL_PER_THREAD bool hkl_was_refused;

/* What a thread is waiting for. */
struct hkl_want {
  size_t file_bytes;
  size_t arena_bytes;
  size_t spare;
  bool has_other_way; /* so it is not worth sleeping for */
};

HKL_COLD bool hkl_cannot_give(const struct hkl_region* region, size_t bytes, size_t spare) {
  return HKL_LOAD(region->size) + bytes + spare > HKL_LOAD(region->limit) &&
         hkl_lacks(region, bytes, spare);
}

HKL_COLD bool hkl_is_hopeless(const struct hkl_want* want) {
  return hkl_cannot_give(&hkl_file, want->file_bytes, want->spare) ||
         hkl_cannot_give(&hkl_private, want->arena_bytes, want->spare);
}

/* Returns whether it is worth looking again. */
HKL_COLD bool hkl_ask_and_grow(struct hkl_arena* memory, const struct hkl_want* want) {
  const uint32_t stamp = hkl_confinement_stamp();
  const enum hkl_answer answer = hkl_ask_collector(HOOKLINE_LANE_MAY_GROW);
  if (answer == HKL_NO) HKL_POKE(memory->may_not_sleep, hkl_was_refused = true);
  if (answer != HKL_YES) return false;
  for (uint32_t left = hkl_rounds_of_patience();
       HKL_PEEK(memory->is_growing) || HKL_EXCHANGE(memory->is_growing, true); --left) {
    if (left == 0) return false;
  }
  struct hkl_visitors* visit = hkl_begin_visit();
  const bool is_safe = hkl_is_still_valid(stamp);
  if (is_safe && hkl_lacks(&hkl_file, want->file_bytes, want->spare) && !hkl_is_hopeless(want))
    hkl_grow(&hkl_file, want->file_bytes + want->spare);
  if (is_safe && hkl_lacks(&hkl_private, want->arena_bytes, want->spare) && !hkl_is_hopeless(want))
    hkl_grow(&hkl_private, want->arena_bytes + want->spare);
  HKL_PUBLISH(memory->is_growing, false);
  HKL_ADD(memory->consents_used, 1);
  if (is_safe)
    hkl_kernel(SYS_futex, HKL_ADDRESS(&memory->consents_used), HKL_FUTEX_WAKE_PRIVATE, INT32_MAX);
  hkl_end_visit(visit);
  return is_safe;
}

/* A thread that cannot trap would lose its event by going on, so it sleeps until it may ask. This
 * is the one system call without consent. It is the one that every threaded program makes itself,
 * and it is left out once there is any sign of confinement. */
HKL_COLD bool hkl_sleep_in_crowd(struct hkl_arena* memory, uint32_t consents_used) {
  if (HKL_PEEK(memory->may_not_sleep) || !hkl_any_lease(HKL_TURNS_HOOKS_ON) ||
      HKL_PEEK(memory->header->threads) == HOOKLINE_LANE_SOME_CONFINED)
    return false;
  struct hkl_visitors* visit = hkl_begin_visit();
  const bool is_free = HKL_LOAD(hkl_sees_requests) && !hkl_may_be_confined();
  const struct hkl_timespec longest = {0, 500000000};
  if (is_free)
    hkl_kernel6(SYS_futex, HKL_ADDRESS(&memory->consents_used), HKL_FUTEX_WAIT_PRIVATE,
                consents_used, HKL_ADDRESS(&longest), 0, 0);
  hkl_end_visit(visit);
  return is_free;
}

/* A thread spins while it waits for consent, so a crowd of them would keep the collector from ever
 * answering. Only a few may ask at once. */
HKL_COLD bool hkl_provide(const struct hkl_want* want) {
  enum { most_waiting = 4 };
  struct hkl_arena* memory = hkl_memory;
  int sleeps_left = 60;
  for (bool is_worth_it = true; hkl_lacks(&hkl_file, want->file_bytes, want->spare) ||
                                hkl_lacks(&hkl_private, want->arena_bytes, want->spare);) {
    if (!is_worth_it || hkl_was_refused || hkl_is_hopeless(want)) return false;
    const uint32_t consents_used = HKL_LOAD(memory->consents_used);
    const bool may_ask = HKL_ADD(memory->threads_waiting, 1) <= most_waiting;
    if (may_ask) is_worth_it = hkl_ask_and_grow(memory, want);
    HKL_SUBTRACT(memory->threads_waiting, 1);
    if (may_ask) continue;
    /* A signal has suspended those who ask. */
    if (sleeps_left-- == 0) HKL_POKE(memory->may_not_sleep, true);
    is_worth_it = !want->has_other_way && hkl_sleep_in_crowd(memory, consents_used);
  }
  return true;
}

/* Whether a few more records may be made for that need, and `arena_bytes` be taken at once. This
 * and the next two grow the lane if they must. */
HKL_COLD bool hkl_has_room_for(enum hkl_need need, size_t arena_bytes) {
  if (need == HKL_ESSENTIAL) return true;
  const struct hkl_allowance allowance = hkl_allowances[need];
  const size_t limit = allowance.limit_mib * HKL_MIB;
  const struct hkl_want want = {0, arena_bytes, allowance.spare_kib * HKL_KIB,
                                need == HKL_OWN_TALLY};
  return HKL_PEEK(hkl_memory->file_taken[allowance.account]) < limit &&
         HKL_PEEK(hkl_memory->arena_taken[allowance.account]) + arena_bytes < 2 * limit &&
         hkl_provide(&want);
}

/* Both give zeroed memory that is aligned to a cache line, or null. */
HKL_COLD char* hkl_take_from_arena(enum hkl_account account, size_t bytes, size_t* offset) {
  const struct hkl_want want = {0, hkl_round_up(bytes, HKL_CACHE_LINE), 0, false};
  char* memory = NULL;
  while ((memory = hkl_take_piece(&hkl_private, want.arena_bytes, offset)) == NULL) {
    if (!hkl_provide(&want)) return NULL;
  }
  HKL_ADD(hkl_memory->arena_taken[account], want.arena_bytes);
  return memory;
}

HKL_COLD char* hkl_take_chunk(enum hkl_account account, size_t* offset) {
  const struct hkl_want want = {HOOKLINE_LANE_CHUNK_BYTES, 0, 0, false};
  char* memory = NULL;
  while ((memory = hkl_take_piece(&hkl_file, want.file_bytes, offset)) == NULL) {
    if (!hkl_provide(&want)) return NULL;
  }
  HKL_ADD(hkl_memory->file_taken[account], want.file_bytes);
  *offset -= HOOKLINE_LANE_RING_BYTES;
  /* Another thread may have taken the next chunk, and not have said so yet. */
  const uint64_t chunks = *offset / HOOKLINE_LANE_CHUNK_BYTES + 1;
  uint64_t shown = HKL_PEEK(hkl_memory->header->chunks);
  while (shown < chunks && !HKL_REPLACE(hkl_memory->header->chunks, shown, chunks)) {
  }
  return memory;
}

/* For what no record stands behind: threads, frames and open spans. `first_token` may be null, and
 * otherwise gets a token that leads to the memory. */
HKL_COLD void* hkl_take_cell(enum hkl_need need, size_t bytes, uint64_t* first_token) {
  size_t offset = 0;
  char* cell =
      hkl_has_room_for(need, bytes) ? hkl_take_from_arena(HKL_FOR_STACKS, bytes, &offset) : NULL;
  if (first_token != NULL) *first_token = hkl_memory->salt | offset | HOOKLINE_TOKEN_IN_LANE;
  return cell;
}

/* The frame or span that a token names, if the token is of this lane. It may since have been given
 * to another call, so its own token must be compared. */
HKL_INLINE void* hkl_cell_of(uint64_t token) {
  size_t offset = token & HKL_TOKEN_OFFSET;
  return (token & HKL_TOKEN_SALT) == hkl_memory->salt
             ? hkl_find_room(&hkl_private, &offset, HKL_CACHE_LINE)
             : NULL;
}

#endif

#define HKL_BLOCK_BYTES ((size_t)4096)

HKL_INLINE uint64_t hkl_hash_of(const void* scope, uint64_t key) {
  return (key + HKL_ADDRESS(scope) * 0x51ed27) * HKL_GOLDEN;
}

HKL_INLINE struct hkl_entry* hkl_find_in(struct hkl_entry** roots, int root_bits, const void* scope,
                                         uint64_t key) {
  uint64_t hash = hkl_hash_of(scope, key);
  struct hkl_entry* entry = HKL_LOAD(roots[hash >> (64 - root_bits)]);
  for (hash <<= root_bits; entry != NULL && (entry->key != key || entry->scope != scope);
       hash <<= 1)
    entry = HKL_LOAD(entry->children[hash >> 63]);
  return entry;
}

HKL_APART struct hkl_entry* hkl_find_shared(const void* scope, uint64_t key) {
  return hkl_find_in(hkl_memory->table, HKL_SHARED_ROOT_BITS, scope, key);
}

HKL_APART struct hkl_entry* hkl_find_own(struct hkl_thread* thread, const void* scope,
                                         uint64_t key) {
  return hkl_find_in(thread->table, HKL_THREAD_ROOT_BITS, scope, key);
}

/* If the table has one like it, as when another thread was quicker, it returns that one. */
HKL_COLD struct hkl_entry* hkl_insert(struct hkl_thread* thread, struct hkl_entry* entry) {
  const int root_bits = entry->is_shared ? HKL_SHARED_ROOT_BITS : HKL_THREAD_ROOT_BITS;
  uint64_t hash = hkl_hash_of(entry->scope, entry->key);
  struct hkl_entry** place =
      &(entry->is_shared ? &hkl_memory->table[0] : &thread->table[0])[hash >> (64 - root_bits)];
  for (hash <<= root_bits;; hash <<= 1) {
    struct hkl_entry* there = HKL_LOAD(*place);
    if (there == NULL && HKL_REPLACE(*place, there, entry)) return entry;
    if (there->key == entry->key && there->scope == entry->scope) return there;
    place = &there->children[hash >> 63];
  }
}

/* The key of an entry that its kind and detail tell from the others of its parent. It is even, and
 * those of rows are odd. */
HKL_INLINE uint64_t hkl_key_of(enum hookline_lane_kind kind, uint32_t detail) {
  return (uint64_t)detail << 8 | (uint64_t)kind << 1;
}

HKL_INLINE enum hkl_account hkl_account_of(struct hkl_thread* thread, struct hkl_writer* writer) {
  return writer == &thread->writer ? HKL_FOR_THREADS : HKL_FOR_ALL;
}

/* Zeroed memory of the arena, or null. */
HKL_COLD void* hkl_allocate(struct hkl_thread* thread, struct hkl_writer* writer, size_t bytes) {
  size_t offset = 0;
  if (bytes > HKL_BLOCK_BYTES / 2)
    return hkl_take_from_arena(hkl_account_of(thread, writer), bytes, &offset);
  if (bytes > writer->block_bytes_left) {
    char* block = hkl_take_from_arena(hkl_account_of(thread, writer), HKL_BLOCK_BYTES, &offset);
    if (block == NULL) return NULL;
    writer->block = block;
    writer->block_bytes_left = HKL_BLOCK_BYTES;
  }
  writer->block_bytes_left -= (uint32_t)bytes;
  return writer->block + writer->block_bytes_left;
}

HKL_COLD bool hkl_make_room_in_chunk(struct hkl_thread* thread, struct hkl_writer* writer,
                                     size_t bytes) {
  if (writer->chunk != NULL && bytes <= HOOKLINE_LANE_CHUNK_BYTES - writer->chunk_bytes_used)
    return true;
  size_t offset = 0;
  char* chunk = bytes <= HOOKLINE_LANE_CHUNK_BYTES - sizeof(uint64_t)
                    ? hkl_take_chunk(hkl_account_of(thread, writer), &offset)
                    : NULL;
  if (chunk == NULL) return false;
  writer->chunk = chunk;
  writer->chunk_offset = (uint32_t)offset;
  writer->chunk_bytes_used = sizeof(uint64_t);
  HKL_PUBLISH(*(uint64_t*)(void*)chunk, sizeof(uint64_t));
  return true;
}

/* The threads share a few writers for what they make for all, so that each need not begin a chunk.
 */
HKL_COLD struct hkl_writer* hkl_take_writer(struct hkl_thread* thread) {
  for (size_t index = 0; index < HKL_COUNT_OF(hkl_memory->writers); ++index) {
    if (!HKL_EXCHANGE(hkl_memory->writers[index].is_taken, true))
      return &hkl_memory->writers[index];
  }
  return &thread->writer;
}

/* Begins an entry whose scope is its parent. It is the thread's own for HKL_OWN_TALLY, and shared
 * for any other need. The caller fills both it and its record in, and then calls hkl_finish_entry.
 * Returns null if there is no room. */
HKL_COLD struct hkl_entry* hkl_begin_entry(struct hkl_thread* thread, enum hkl_need need,
                                           const struct hkl_entry* parent,
                                           enum hookline_lane_kind kind, uint32_t detail,
                                           size_t entry_bytes, size_t record_bytes) {
  if (!hkl_has_room_for(need, 0)) return NULL;
  struct hkl_writer* writer = need == HKL_OWN_TALLY ? &thread->writer : hkl_take_writer(thread);
  record_bytes = hkl_round_up(record_bytes, sizeof(uint64_t));
  struct hkl_entry* entry = (struct hkl_entry*)(hkl_make_room_in_chunk(thread, writer, record_bytes)
                                                    ? hkl_allocate(thread, writer, entry_bytes)
                                                    : NULL);
  if (entry == NULL) {
    HKL_PUBLISH(writer->is_taken, false);
    return NULL;
  }
  const struct hookline_lane_record head = {(uint16_t)kind, (uint16_t)record_bytes,
                                            (uint32_t)HKL_ADD(thread->header->records, 1),
                                            parent != NULL ? parent->offset : 0, detail};
  entry->key = hkl_key_of(kind, detail);
  entry->scope = parent;
  entry->offset = writer->chunk_offset + writer->chunk_bytes_used;
  entry->is_shared = need != HKL_OWN_TALLY;
  entry->record = writer->chunk + writer->chunk_bytes_used;
  memcpy(entry->record, &head, sizeof head);
  writer->chunk_bytes_used += (uint32_t)record_bytes;
  thread->open_writer = writer;
  return entry;
}

/* Shows the record to the collector, and returns what hkl_insert does. */
HKL_COLD struct hkl_entry* hkl_finish_entry(struct hkl_thread* thread, struct hkl_entry* entry) {
  struct hkl_writer* writer = thread->open_writer;
  HKL_PUBLISH(*(uint64_t*)(void*)writer->chunk, writer->chunk_bytes_used);
  HKL_PUBLISH(writer->is_taken, false);
  return hkl_insert(thread, entry);
}

/* The shared entry of that kind and detail, whose record starts as zeros. Null without room. */
HKL_COLD struct hkl_entry* hkl_shared_entry(struct hkl_thread* thread, enum hkl_need need,
                                            const struct hkl_entry* parent,
                                            enum hookline_lane_kind kind, uint32_t detail,
                                            size_t record_bytes) {
  struct hkl_entry* entry = hkl_find_shared(parent, hkl_key_of(kind, detail));
  if (entry != NULL) return entry;
  entry = hkl_begin_entry(thread, need, parent, kind, detail, sizeof *entry, record_bytes);
  return entry != NULL ? hkl_finish_entry(thread, entry) : NULL;
}

#endif

/* The key of a hook in the shared table. Two hooks have the same one in every module. */
enum { HKL_METHOD_KEY = 1, HKL_SWITCH_KEY };

/* These three count the rows of one hook. */
#define HKL_MAX_ROWS 100000U
/* Of a hook that is not hot, such as a runtime's collectors. */
#define HKL_ESSENTIAL_ROWS 16U
/* A hook with more has flooded the lane by itself, and would flood the kernel's table too. */
#define HKL_ROWS_WORTH_A_TRAP 4096U

/* What the lane does with a field. */
enum hkl_role { HKL_LABEL, HKL_AMOUNT, HKL_LEVEL, HKL_ROLES };

struct hkl_field {
  uint8_t type;
  uint8_t word; /* within its part */
  uint8_t sum;  /* an amount's number among those of both parts */
};

struct hkl_fields {
  uint8_t count;
  struct hkl_field at[HOOKLINE_MAX_ARGUMENTS];
};

#define HKL_FOR_EACH_FIELD(field, list) \
  for (const struct hkl_field* field = (list).at; field != (list).at + (list).count; ++field)

struct hkl_hook {
  struct hkl_entry entry;
  uint32_t rows;
  uint8_t flags; /* hookline_hook_flag bits */
  uint8_t sums;
  bool is_standard;                       /* its provider is vm */
  struct hkl_fields fields[2][HKL_ROLES]; /* by hookline_part */
};

struct hkl_row {
  struct hkl_entry entry;
  enum hkl_need details;  /* how much its tallies matter */
  struct hkl_path* paths; /* of a method: the tallies that are found by a name's address */
  struct hkl_row* next_with_paths;
};

static uint64_t hkl_keys_made = HKL_SWITCH_KEY;

/* A module that is loaded again gets new keys, even at its old address. */
HKL_COLD uint64_t hkl_new_key(const struct hookline_record* record) {
  static const char method[] = "\1vm\0method\0\n\0name";
  static const char switch_stack[] = "\1vm\0switch_stack\0\5\0id";
  const char* schema = hkl_schema_of(record);
  const size_t size = record->size - sizeof *record - 1;
  if ((*schema & HOOKLINE_HOOK_SPAN) != 0) {
    if (size >= sizeof method && memcmp(schema + 1, method, sizeof method) == 0)
      return HKL_METHOD_KEY;
  } else if (size >= sizeof switch_stack &&
             memcmp(schema + 1, switch_stack, sizeof switch_stack) == 0) {
    return HKL_SWITCH_KEY;
  }
  return HKL_ADD(hkl_keys_made, 1);
}

HKL_INLINE bool hkl_is_text(int type) {
  return type == HOOKLINE_TYPE_STRING || type == HOOKLINE_TYPE_C_STRING ||
         type == HOOKLINE_TYPE_SYMBOL;
}

/* The schema is the compiler's own work, so it needs no checks. */
HKL_COLD void hkl_read_schema(struct hkl_hook* hook, const char* schema) {
  uint8_t next_word[2] = {0, 0};
  hook->flags = (uint8_t)*schema++;
  int left = (uint8_t)*schema++;
  hook->is_standard = strcmp(schema, "vm") == 0;
  for (schema += strlen(schema) + 1; left > 0; --left) {
    schema += strlen(schema) + 1;
    const uint8_t type = (uint8_t)*schema++;
    const uint8_t flags = (uint8_t)*schema++;
    const bool at_end = (flags & HOOKLINE_FIELD_AT_END) != 0;
    const struct hkl_field field = {type, next_word[at_end], hook->sums};
    const bool has_role[HKL_ROLES] = {
        (flags & HOOKLINE_FIELD_LABEL) != 0 ||
            (hkl_is_text(type) && (flags & HOOKLINE_FIELD_NO_LABEL) == 0),
        type == HOOKLINE_TYPE_AMOUNT, type == HOOKLINE_TYPE_LEVEL};
    for (int role = 0; role < HKL_ROLES; ++role) {
      struct hkl_fields* list = &hook->fields[at_end][role];
      if (has_role[role]) list->at[list->count++] = field;
    }
    next_word[at_end] = (uint8_t)(field.word + HOOKLINE_TYPE_WORDS(type));
    if (type == HOOKLINE_TYPE_AMOUNT) ++hook->sums;
  }
}

HKL_INLINE bool hkl_is_hot(const struct hkl_hook* hook) {
  return (hook->flags & HOOKLINE_HOOK_HOT) != 0;
}

HKL_COLD struct hkl_row* hkl_overflow_row(struct hkl_thread* thread, struct hkl_hook* hook) {
  struct hkl_entry* row = hkl_find_shared(hook, hkl_key_of(HOOKLINE_LANE_OVERFLOW_ROW, 0));
  if (row != NULL) return (struct hkl_row*)row;
  row = hkl_begin_entry(thread, HKL_ESSENTIAL, &hook->entry, HOOKLINE_LANE_OVERFLOW_ROW, 0,
                        sizeof(struct hkl_row), sizeof(struct hookline_lane_record));
  if (row == NULL) return NULL;
  ((struct hkl_row*)row)->details = HKL_ESSENTIAL;
  return (struct hkl_row*)hkl_finish_entry(thread, row);
}

HKL_INLINE bool hkl_is_overflow(const struct hkl_row* row) { return row->entry.key % 2 == 0; }

HKL_COLD struct hkl_hook* hkl_make_hook(struct hkl_thread* thread, uint64_t key,
                                        const struct hookline_record* record) {
  const size_t size = record->size - sizeof *record;
  struct hkl_entry* hook = hkl_begin_entry(thread, HKL_ESSENTIAL, NULL, HOOKLINE_LANE_HOOK, 0,
                                           hkl_round_up(sizeof(struct hkl_hook), sizeof(uint64_t)),
                                           sizeof(struct hookline_lane_record) + size);
  if (hook == NULL) return NULL;
  hook->key = key;
  memcpy((struct hookline_lane_record*)hook->record + 1, hkl_schema_of(record), size);
  hkl_read_schema((struct hkl_hook*)hook, hkl_schema_of(record));
  return (struct hkl_hook*)hkl_finish_entry(thread, hook);
}

/* This and the functions for rows give null when the lane is full. */
HKL_INLINE struct hkl_hook* hkl_hook_for(struct hkl_thread* thread, uint64_t key,
                                         const struct hookline_record* record) {
  struct hkl_entry* hook = hkl_find_shared(NULL, key);
  return hook != NULL ? (struct hkl_hook*)hook : hkl_make_hook(thread, key, record);
}

/* One byte past the limit says that the text goes on. */
HKL_INLINE size_t hkl_length_of(const struct hkl_field* field, const uint64_t* words) {
  if (words[field->word] == 0) return 0;
  return field->type == HOOKLINE_TYPE_STRING
             ? hkl_min(words[field->word + 1], HOOKLINE_LANE_MAX_TEXT + 1)
             : hkl_strnlen((const char*)words[field->word], HOOKLINE_LANE_MAX_TEXT + 1);
}

HKL_INLINE uint64_t hkl_mix(uint64_t hash, uint64_t word) {
  const hkl_uint128 product = (hkl_uint128)(hash ^ word) * UINT64_C(0xd6e8feb86659fd93);
  return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* The last word of a text may overlap the one before. */
HKL_INLINE uint64_t hkl_mix_text(uint64_t hash, const char* text, size_t size) {
  uint64_t word = 0;
  if (size < sizeof word) {
    while (size > 0) word = word << 8 | (unsigned char)text[--size];
    return hkl_mix(hash, word);
  }
  for (const char* last = text + size - sizeof word;; text += sizeof word) {
    memcpy(&word, text < last ? text : last, sizeof word);
    hash = hkl_mix(hash, word);
    if (text >= last) return hash;
  }
}

HKL_APART uint64_t hkl_key_of_labels(const struct hkl_fields* labels, const uint64_t* words) {
  uint64_t hash = HKL_ADDRESS(labels) * HKL_GOLDEN;
  HKL_FOR_EACH_FIELD(field, *labels) {
    const uint64_t word = words[field->word];
    const size_t length = hkl_is_text(field->type) ? hkl_length_of(field, words) : 0;
    hash = hkl_is_text(field->type) ? hkl_mix_text(hkl_mix(hash, length), (const char*)word,
                                                   hkl_min(length, HOOKLINE_LANE_MAX_TEXT))
                                    : hkl_mix(hash, word);
  }
  return hash | 1;
}

HKL_COLD struct hkl_row* hkl_make_row(struct hkl_thread* thread, struct hkl_hook* hook,
                                      const struct hkl_row* begin, uint64_t key,
                                      const uint64_t* words) {
  const struct hkl_fields* labels = &hook->fields[begin != NULL][HKL_LABEL];
  const uint32_t rows = HKL_PEEK(hook->rows);
  const bool is_essential = rows < (hkl_is_hot(hook) ? 1 : HKL_ESSENTIAL_ROWS);
  if (rows >= HKL_MAX_ROWS) return NULL;
  /* Another thread may be changing a text, so it is measured once. */
  size_t lengths[HOOKLINE_MAX_ARGUMENTS];
  size_t bytes = sizeof(struct hookline_lane_record);
  for (size_t index = 0; index < labels->count; ++index) {
    lengths[index] =
        hkl_is_text(labels->at[index].type) ? hkl_length_of(&labels->at[index], words) : 0;
    bytes += 8 + hkl_round_up(hkl_min(lengths[index], HOOKLINE_LANE_MAX_TEXT), 8);
  }
  struct hkl_row* row = (struct hkl_row*)hkl_begin_entry(
      thread,
      is_essential       ? HKL_ESSENTIAL
      : hkl_is_hot(hook) ? HKL_HOT_ROW
                         : HKL_ROW,
      begin != NULL ? &begin->entry : &hook->entry,
      begin != NULL ? HOOKLINE_LANE_END_ROW : HOOKLINE_LANE_ROW, 0, sizeof *row, bytes);
  if (row == NULL) return NULL;
  row->entry.key = key;
  row->details = hkl_is_hot(hook) ? HKL_HOT_DETAIL : is_essential ? HKL_ESSENTIAL : HKL_DETAIL;
  uint64_t* at = (uint64_t*)(void*)((struct hookline_lane_record*)row->entry.record + 1);
  for (size_t index = 0; index < labels->count; ++index) {
    const uint64_t word = words[labels->at[index].word];
    const size_t kept = hkl_min(lengths[index], HOOKLINE_LANE_MAX_TEXT);
    *at++ = hkl_is_text(labels->at[index].type) ? lengths[index] : word;
    if (kept != 0) memcpy(at, (const char*)word, kept);
    at += (kept + 7) / 8;
  }
  HKL_ADD(hook->rows, 1);
  return (struct hkl_row*)hkl_finish_entry(thread, &row->entry);
}

/* With `begin`, the row for the labels that come with a span's end. */
HKL_APART struct hkl_row* hkl_labelled_row(struct hkl_thread* thread, struct hkl_hook* hook,
                                           const struct hkl_row* begin, const uint64_t* words) {
  const uint64_t key = hkl_key_of_labels(&hook->fields[begin != NULL][HKL_LABEL], words);
  struct hkl_entry* row = hkl_find_shared(begin != NULL ? &begin->entry : &hook->entry, key);
  return row != NULL ? (struct hkl_row*)row : hkl_make_row(thread, hook, begin, key, words);
}

/* Whether a collector probes the hook's twin site, and so gets the events that the lane refuses. */
HKL_INLINE bool hkl_can_trap(const struct hookline_record* record) {
  return HKL_PEEK(hkl_gate_of(record)->lane) != 0;
}

/* A trap keeps the event's labels, which the overflow row would lose. */
HKL_INLINE struct hkl_row* hkl_row_for(struct hkl_thread* thread, struct hkl_hook* hook,
                                       const uint64_t* words,
                                       const struct hookline_record* record) {
  struct hkl_row* row = hkl_labelled_row(thread, hook, NULL, words);
  if (HKL_LIKELY(row != NULL)) return row;
  return HKL_PEEK(hook->rows) < HKL_ROWS_WORTH_A_TRAP && hkl_can_trap(record)
             ? NULL
             : hkl_overflow_row(thread, hook);
}

/* The token of a span whose begin is counted, but that has found no place to wait for its end. */
HKL_COLD uint64_t hkl_dropped_token(void) {
  return HKL_ADD(hkl_keys_made, 1) * 64 | HKL_TOKEN_IS_DROPPED | HOOKLINE_TOKEN_IN_LANE;
}

/* For an event that the lane cannot count. Returns its token, which is 0 if it can trap instead. */
HKL_COLD uint64_t hkl_refuse(const struct hookline_record* record) {
  struct hookline_lane_header* header = hkl_memory->header;
  if (!hkl_can_trap(record)) {
    HKL_ADD(header->uncounted, 1);
    return hkl_dropped_token();
  }
  if ((HKL_PEEK(hkl_gate_of(record)->listeners) & HOOKLINE_GATE_LEASED) != 0)
    HKL_ADD(header->left_to_twin, 1);
  return 0;
}

#endif

/* No text lies there. */
#define HKL_NO_NAME UINT64_C(1)

/* Its scope is the method's row. */
struct hkl_node {
  struct hkl_entry entry;
  uint32_t depth;
  bool is_cut;
  bool is_repeat; /* a cut path for calls that are among their own callers */
};

/* It fills the empty places of the tables of callees. It also stands for a tally that found no
 * room, and has no node. */
static struct hkl_path hkl_no_path;
static struct hookline_lane_calls hkl_uncounted_calls;

#define HKL_CALLS(path) ((struct hookline_lane_calls*)(path)->entry.record)

/* Null for a thread's root. */
HKL_INLINE const struct hkl_node* hkl_node_of(const struct hkl_path* path) {
  return (const struct hkl_node*)path->entry.scope;
}

HKL_INLINE struct hkl_row* hkl_row_of(const struct hkl_node* node) {
  return (struct hkl_row*)HKL_ADDRESS(node->entry.scope);
}

HKL_COLD void hkl_start_path(struct hkl_path* path) {
  path->name = HKL_NO_NAME;
  path->only_callee.first = &hkl_no_path;
  path->callees = &path->only_callee;
}

/* For the first constructor. */
HKL_COLD void hkl_prepare_paths(void) {
  hkl_start_path(&hkl_no_path);
  hkl_no_path.entry.is_shared = true;
  hkl_no_path.entry.record = &hkl_uncounted_calls;
}

HKL_INLINE uint32_t hkl_hash_of_name(uint64_t name) { return (uint32_t)(name * 0x61c88647 >> 24); }

HKL_INLINE struct hkl_bucket* hkl_bucket_for(const struct hkl_path* caller, uint32_t name_hash) {
  const uint32_t offset = name_hash & caller->callee_mask;
  HKL_SIGNAL_FENCE(); /* a handler may put a larger table in place */
  return (struct hkl_bucket*)(HKL_ADDRESS(caller->callees) + offset);
}

HKL_INLINE struct hkl_path* hkl_find_in_chain(struct hkl_path* path, uint64_t name) {
  while (path != NULL && path->name != name) path = path->next_in_bucket;
  return path;
}

/* At the end of its chain, so that a bucket whose first is in use never changes. */
HKL_COLD void hkl_link_callee(struct hkl_path* caller, struct hkl_path* path) {
  struct hkl_bucket* bucket = hkl_bucket_for(caller, path->name_hash);
  struct hkl_path** link = &bucket->first;
  while (*link != &hkl_no_path) link = &(*link)->next_in_bucket;
  path->next_in_bucket = &hkl_no_path;
  *link = path;
  bucket->counters = HKL_CALLS(bucket->first);
}

/* A collision costs a call a tenth more, so a table grows to avoid one, and a small table further
 * than a large one. Returns false if it stays as it is. */
HKL_COLD bool hkl_grow_callees(struct hkl_thread* thread, struct hkl_path* caller) {
  const struct hkl_bucket* old = caller->callees;
  const size_t old_size = caller->callee_mask / sizeof *old + 1;
  const size_t bytes = 4 * old_size * sizeof *old;
  if (old_size > hkl_max(caller->callee_count, hkl_min(16 * (size_t)caller->callee_count, 64)) ||
      !hkl_has_room_for(HKL_OWN_TALLY, bytes))
    return false;
  struct hkl_bucket* larger = (struct hkl_bucket*)hkl_allocate(thread, &thread->writer, bytes);
  if (larger == NULL) return false;
  for (size_t index = 0; index < 4 * old_size; ++index) larger[index].first = &hkl_no_path;
  caller->callees = larger;
  caller->callee_mask = (uint32_t)(bytes - sizeof *old);
  for (size_t index = 0; index < old_size; ++index) {
    for (struct hkl_path *path = old[index].first, *next; path != &hkl_no_path; path = next) {
      next = path->next_in_bucket;
      hkl_link_callee(caller, path);
    }
  }
  return true;
}

HKL_COLD void hkl_list_in_row(struct hkl_path* path) {
  struct hkl_row* row = hkl_row_of(hkl_node_of(path));
  while (!HKL_REPLACE(row->paths, path->next_of_row, path)) {
  }
  while (path->next_of_row == NULL &&
         !HKL_REPLACE(hkl_memory->rows_with_paths, row->next_with_paths, row)) {
  }
}

/* Takes the tallies whose names are retired out of one bucket. An address that is used again and
 * again would otherwise leave a long chain there. */
HKL_COLD void hkl_sweep_bucket(struct hkl_path* caller, uint32_t name_hash) {
  struct hkl_bucket* bucket = hkl_bucket_for(caller, name_hash);
  for (struct hkl_path** link = &bucket->first; *link != &hkl_no_path;) {
    struct hkl_path* path = *link;
    if (HKL_PEEK(path->name) != HKL_NO_NAME) {
      link = &path->next_in_bucket;
      continue;
    }
    *link = path->next_in_bucket;
    path->next_in_bucket = NULL;
    --caller->callee_count;
  }
  bucket->counters = HKL_CALLS(bucket->first);
}

/* For a tally that has no name. */
HKL_COLD void hkl_give_name(struct hkl_thread* thread, struct hkl_path* caller,
                            struct hkl_path* path, uint64_t name) {
  if (!path->is_listed) hkl_list_in_row(path);
  path->is_listed = true;
  hkl_sweep_bucket(caller, path->name_hash);
  path->name_hash = hkl_hash_of_name(name);
  hkl_sweep_bucket(caller, path->name_hash);
  HKL_POKE(path->name, name);
  ++caller->callee_count;
  while (hkl_bucket_for(caller, path->name_hash)->first != &hkl_no_path &&
         hkl_grow_callees(thread, caller)) {
  }
  hkl_link_callee(caller, path);
}

HKL_COLD void hkl_forget_in_row(const struct hkl_row* row, const char* name) {
  for (struct hkl_path* path = HKL_LOAD(row->paths); path != NULL; path = path->next_of_row) {
    if (name == NULL || HKL_PEEK(path->name) == HKL_ADDRESS(name))
      HKL_POKE(path->name, HKL_NO_NAME);
  }
}

/* For any thread, which need not be in an update. Null stands for all names. */
HKL_COLD void hkl_forget_name(const char* name) {
  if (hkl_open_header() == NULL) return;
  if (name == NULL) {
    for (const struct hkl_row* row = HKL_LOAD(hkl_memory->rows_with_paths); row != NULL;
         row = row->next_with_paths)
      hkl_forget_in_row(row, NULL);
    return;
  }
  const uint64_t word = HKL_ADDRESS(name);
  const struct hkl_hook* hook = (const struct hkl_hook*)hkl_find_shared(NULL, HKL_METHOD_KEY);
  const struct hkl_entry* row =
      hook != NULL ? hkl_find_shared(hook, hkl_key_of_labels(&hook->fields[0][HKL_LABEL], &word))
                   : NULL;
  if (row != NULL) hkl_forget_in_row((const struct hkl_row*)row, name);
}

/* Calls that take this long on average are all timed, which costs them about a hundredth. */
#define HKL_PRICE_OF_TIMING_NS 2000

/* Returns the new tally, even if the thread's table has another like it. */
HKL_COLD struct hkl_path* hkl_make_path(struct hkl_thread* thread, enum hkl_need need,
                                        const struct hkl_node* node, uint64_t key) {
  struct hkl_path* path =
      (struct hkl_path*)hkl_begin_entry(thread, need, &node->entry, HOOKLINE_LANE_CALLS, 0,
                                        sizeof *path, sizeof(struct hookline_lane_calls));
  if (path == NULL) return NULL;
  hkl_start_path(path);
  path->entry.key = key;
  path->gap = 1;
  path->credit_ns = 256 * HKL_PRICE_OF_TIMING_NS;
  struct hkl_path* first = (struct hkl_path*)hkl_finish_entry(thread, &path->entry);
  if (first == path || first->entry.is_shared) return first;
  path->namesake = first->namesake;
  return first->namesake = path;
}

/* A tally of that node for this thread, or null. With a name, it is the one that the caller's table
 * gets for that address, since several that are in use at once may have the same text. */
HKL_COLD struct hkl_path* hkl_path_at(struct hkl_thread* thread, const struct hkl_node* node,
                                      struct hkl_path* caller, uint64_t name) {
  enum { most_namesakes = 32 }; /* further addresses are looked up by their text each time */
  const uint64_t key = node->is_cut ? 0 : HKL_ADDRESS(caller);
  const bool takes_name = name != HKL_NO_NAME && !node->is_cut && !caller->entry.is_shared &&
                          !hkl_is_overflow(hkl_row_of(node));
  struct hkl_path* path = (struct hkl_path*)hkl_find_own(thread, node, key);
  for (int left = most_namesakes; takes_name && path != NULL && HKL_PEEK(path->name) != HKL_NO_NAME;
       path = path->namesake) {
    if (--left == 0) return path;
  }
  if (path == NULL) path = hkl_make_path(thread, HKL_OWN_TALLY, node, key);
  if (path != NULL) {
    if (takes_name) hkl_give_name(thread, caller, path, name);
    return path;
  }
  path = (struct hkl_path*)hkl_find_shared(node, 0);
  return path != NULL
             ? path
             : hkl_make_path(thread, node->is_cut ? hkl_row_of(node)->details : HKL_PATH, node, 0);
}

HKL_INLINE bool hkl_is_repeat(const struct hkl_frame* frame) {
  const struct hkl_node* node = hkl_node_of(frame->call.path);
  return node != NULL && node->is_repeat;
}

/* Whether that method is among the open calls. A deep recursion is passed over in one step: a frame
 * that repeats a method knows the nearest one below it that does not. */
static bool hkl_is_open(const struct hkl_frame* top, const struct hkl_row* row) {
  for (; top->previous != NULL; top = hkl_is_repeat(top) ? top->below_repeats : top->previous) {
    const struct hkl_node* node = hkl_node_of(top->call.path);
    if (node != NULL && hkl_row_of(node) == row) return true;
  }
  return false;
}

HKL_COLD const struct hkl_node* hkl_node_for(struct hkl_thread* thread, struct hkl_row* row,
                                             enum hookline_lane_kind kind, uint32_t detail,
                                             uint32_t depth) {
  struct hkl_node* node = (struct hkl_node*)hkl_find_shared(row, hkl_key_of(kind, detail));
  if (node != NULL) return node;
  const bool is_cut = kind == HOOKLINE_LANE_CUT_PATH;
  node =
      (struct hkl_node*)hkl_begin_entry(thread, is_cut ? row->details : HKL_PATH, &row->entry, kind,
                                        detail, sizeof *node, sizeof(struct hookline_lane_record));
  if (node == NULL) return NULL;
  node->depth = depth;
  node->is_cut = is_cut;
  node->is_repeat = is_cut && detail != 0;
  if (!is_cut && hkl_is_open(thread->top, row))
    ((struct hookline_lane_record*)node->entry.record)->detail |= HOOKLINE_LANE_RECURSIVE;
  return (const struct hkl_node*)hkl_finish_entry(thread, &node->entry);
}

/* For a call that its caller's table lacks. Null if the lane is full. */
HKL_COLD struct hkl_path* hkl_path_for(struct hkl_thread* thread, const uint64_t* words,
                                       const struct hookline_record* record) {
  struct hkl_hook* hook = hkl_hook_for(thread, HKL_METHOD_KEY, record);
  struct hkl_row* row = hook != NULL ? hkl_row_for(thread, hook, words, record) : NULL;
  if (row == NULL) return NULL;
  struct hkl_path* caller = thread->top->call.path;
  const struct hkl_node* outer = hkl_node_of(caller);
  const uint32_t depth = outer != NULL ? outer->depth + 1 : 1;
  const struct hkl_node* node = depth <= HOOKLINE_LANE_MAX_PATH_DEPTH
                                    ? hkl_node_for(thread, row, HOOKLINE_LANE_PATH,
                                                   outer != NULL ? outer->entry.offset : 0, depth)
                                    : NULL;
  struct hkl_path* path = node != NULL ? hkl_path_at(thread, node, caller, words[0]) : NULL;
  if (path != NULL) return path;
  node = hkl_node_for(thread, row, HOOKLINE_LANE_CUT_PATH, hkl_is_open(thread->top, row),
                      HOOKLINE_LANE_MAX_PATH_DEPTH);
  return node != NULL ? hkl_path_at(thread, node, caller, words[0]) : NULL;
}

#endif

#define HKL_COPY_NOTE_TYPE 0x203

/* Copies of different releases meet, so this can only grow. The functions are null before the
 * copy's constructor, when its module may not even be relocated. */
struct hkl_copy {
  bool (*release)(const char* name, void** to_free);
  void (*forget)(const char* name);
  bool has_company;
};

extern HKL_IN_MODULE struct hkl_copy hookline_lane_copy;
__attribute__((used)) struct hkl_copy hookline_lane_copy;

/* clang-format off */
__asm__(".pushsection .note.hookline.names,\"a\",%note\n"
        ".balign 4\n"
        ".long 9, 4, " HOOKLINE_PP_TEXT(HKL_COPY_NOTE_TYPE) "\n"
        ".asciz \"" HOOKLINE_NOTE_OWNER "\"\n"
        ".balign 4\n"
        ".long hookline_lane_copy - .\n"
        ".popsection");
/* clang-format on */

/* Null unless the module has another copy than this, and that is running. */
HKL_COLD struct hkl_copy* hkl_other_copy_in(const struct hkl_module* module) {
  const int32_t* note = (const int32_t*)hkl_find_note(module, HKL_COPY_NOTE_TYPE);
  struct hkl_copy* copy = note != NULL ? (struct hkl_copy*)hkl_follow(note) : NULL;
  return copy != NULL && copy != &hookline_lane_copy && HKL_LOAD(copy->forget) != NULL ? copy
                                                                                       : NULL;
}

HKL_VISITOR(hkl_greet_copy) {
  struct hkl_copy* copy = hkl_other_copy_in(module);
  if (copy == NULL) return 0;
  HKL_PUBLISH(copy->has_company, true);
  HKL_PUBLISH(hookline_lane_copy.has_company, true);
  return 0;
}

HKL_COLD __attribute__((constructor(101))) void hkl_announce_copy(void) {
  hookline_lane_copy.release = hkl_release_name;
  HKL_PUBLISH(hookline_lane_copy.forget, &hkl_forget_name);
  hkl_for_each_module(hkl_greet_copy, NULL);
}

struct hkl_retirement {
  const char* name;
  void* to_free;
};

HKL_VISITOR(hkl_release_in_copy) {
  struct hkl_retirement* retirement = (struct hkl_retirement*)data;
  const struct hkl_copy* copy = hkl_other_copy_in(module);
  return copy != NULL && copy->release(retirement->name, &retirement->to_free);
}

HKL_VISITOR(hkl_forget_in_copy) {
  const struct hkl_copy* copy = hkl_other_copy_in(module);
  if (copy != NULL) copy->forget(((struct hkl_retirement*)data)->name);
  return 0;
}

/* For a name that nobody holds in this copy. */
static void hkl_retire_everywhere(const char* name, void** to_free) {
  struct hkl_retirement retirement = {name, *to_free};
  if (HKL_LOAD(hookline_lane_copy.has_company)) {
    if (hkl_for_each_module(hkl_release_in_copy, &retirement) != 0) return;
    hkl_for_each_module(hkl_forget_in_copy, &retirement);
  }
  hkl_forget_name(name);
  *to_free = retirement.to_free;
}

#endif

/* ---- runtime/lane/entrances.h ---- */
/* The functions that hooks call, and what joins a module's hooks to them. */
#ifndef HKL_ENTRANCES_H
#define HKL_ENTRANCES_H

/* ---- runtime/lane/events.h ---- */
/* Counts and times every hook but vm::method. Its spans may end in any order, and all are timed. */
#ifndef HKL_EVENTS_H
#define HKL_EVENTS_H

/* ---- runtime/lane/clock.h ---- */
/* Reads the time, on a thread that may (confinement.h). */
#ifndef HKL_CLOCK_H
#define HKL_CLOCK_H

/* In place of a reading or a duration. */
#define HKL_UNTIMED (UINT64_C(1) << 63)

HKL_INLINE bool hkl_has_lost_clock(const struct hkl_thread* thread) {
  return thread->clock.ns_per_cycle != 0 ? HKL_PEEK(hkl_counter_bans) != 0 : hkl_may_be_confined();
}

/* clock_gettime may read the cycle counter, or it may be a real system call. */
HKL_APART uint64_t hkl_now_without_counter(const struct hkl_thread* thread) {
  if (thread->has_clock && thread->clock.ns_per_cycle == 0) {
    struct hkl_timespec now = {0, 0};
    struct hkl_visitors* visit = hkl_begin_visit();
    const bool is_read =
        !hkl_may_be_confined() && hkl_clock_gettime(HKL_CLOCK_MONOTONIC, &now) == 0;
    hkl_end_visit(visit);
    if (is_read) return (uint64_t)(now.seconds * 1000000000 + now.nanoseconds);
  }
  HKL_ADD(thread->header->clock_denied, 1);
  return HKL_UNTIMED;
}

HKL_INLINE uint64_t hkl_now(const struct hkl_thread* thread) {
  return HKL_LIKELY((thread->lacks_counter | HKL_PEEK(hkl_counter_bans)) == 0)
             ? hookline_lane_read_cycles()
             : hkl_now_without_counter(thread);
}

/* Between two readings, and 0 if they are the wrong way round. */
HKL_INLINE uint64_t hkl_nanoseconds(const struct hkl_thread* thread, uint64_t from,
                                    uint64_t until) {
  const uint64_t scale = thread->clock.ns_per_cycle;
  if (HKL_UNLIKELY(until < from)) return 0;
  return scale != 0 ? (uint64_t)((hkl_uint128)(until - from) * scale >> 32) : until - from;
}

#endif

/* ---- runtime/lane/tallies.h ---- */
/* A row's counters. A thread gets tallies of its own while there is room, and adds to them with
 * plain instructions. After that it adds to the one that all threads share, which is slower but as
 * exact.
 */
#ifndef HKL_TALLIES_H
#define HKL_TALLIES_H

HKL_COLD struct hkl_entry* hkl_make_tally(struct hkl_thread* thread, const struct hkl_row* row,
                                          enum hookline_lane_kind kind, uint32_t detail,
                                          size_t bytes) {
  struct hkl_entry* own =
      hkl_begin_entry(thread, HKL_OWN_TALLY, &row->entry, kind, detail, sizeof *own, bytes);
  return own != NULL ? hkl_finish_entry(thread, own)
                     : hkl_shared_entry(thread, row->details, &row->entry, kind, detail, bytes);
}

/* Null when the lane is full. */
HKL_INLINE struct hkl_entry* hkl_tally(struct hkl_thread* thread, const struct hkl_row* row,
                                       enum hookline_lane_kind kind, uint32_t detail,
                                       size_t bytes) {
  struct hkl_entry* own = hkl_find_own(thread, row, hkl_key_of(kind, detail));
  return HKL_LIKELY(own != NULL) ? own : hkl_make_tally(thread, row, kind, detail, bytes);
}

/* A duration that finds no room is still in the total, and is reported as a loss. */
HKL_APART void hkl_add_to_histogram(struct hkl_thread* thread, const struct hkl_row* row,
                                    uint64_t nanoseconds, uint64_t weight) {
  const uint32_t dropped_bits = (uint32_t)(59 - __builtin_clzll(nanoseconds | 16));
  struct hkl_entry* tally =
      hkl_tally(thread, row, HOOKLINE_LANE_OCTAVE, dropped_bits + (nanoseconds >= 16 ? 1 : 0),
                sizeof(struct hookline_lane_octave));
  if (HKL_UNLIKELY(tally == NULL)) {
    HKL_ADD(thread->header->unbucketed, 1);
    return;
  }
  struct hookline_lane_octave* octave = (struct hookline_lane_octave*)tally->record;
  uint64_t longest = HKL_PEEK(octave->max_ns);
  while (HKL_UNLIKELY(longest < nanoseconds) &&
         !HKL_REPLACE(octave->max_ns, longest, nanoseconds)) {
  }
  hkl_count(tally, &octave->counts[nanoseconds >> dropped_bits & 15], weight);
}

static void hkl_add_to_fixed_buckets(struct hkl_thread* thread, const struct hkl_row* row,
                                     uint64_t nanoseconds) {
  static const uint64_t bounds[] = {HOOKLINE_LANE_FIXED_BOUNDS_NS};
  struct hkl_entry* tally =
      hkl_tally(thread, row, HOOKLINE_LANE_FIXED, 0, sizeof(struct hookline_lane_fixed));
  if (HKL_UNLIKELY(tally == NULL)) {
    HKL_ADD(thread->header->unbucketed, 1);
    return;
  }
  size_t bucket = 0;
  while (bucket < HKL_COUNT_OF(bounds) && bounds[bucket] < nanoseconds) ++bucket;
  hkl_count(tally, &((struct hookline_lane_fixed*)tally->record)->counts[bucket], 1);
}

HKL_INLINE struct hookline_lane_level* hkl_levels_in(const struct hkl_entry* tally) {
  return (struct hookline_lane_level*)(void*)((struct hookline_lane_levels*)tally->record + 1);
}

/* A gauge has one last value, so all threads share its tally. */
HKL_COLD void hkl_note_levels(struct hkl_thread* thread, const struct hkl_hook* hook,
                              const struct hkl_row* row, enum hookline_part part,
                              const uint64_t* words) {
  const struct hkl_fields* fields = &hook->fields[part][HKL_LEVEL];
  const uint32_t detail = (uint32_t)HKL_PEEK(thread->header->gauge_round) * 2 + (uint32_t)part;
  struct hkl_entry* tally = hkl_find_shared(row, hkl_key_of(HOOKLINE_LANE_LEVELS, detail));
  if (tally == NULL) {
    tally = hkl_begin_entry(
        thread, row->details, &row->entry, HOOKLINE_LANE_LEVELS, detail, sizeof *tally,
        sizeof(struct hookline_lane_levels) + fields->count * sizeof(struct hookline_lane_level));
    if (tally == NULL) {
      HKL_ADD(thread->header->uncounted, 1);
      return;
    }
    for (size_t index = 0; index < fields->count; ++index) {
      hkl_levels_in(tally)[index].min = INT64_MAX;
      hkl_levels_in(tally)[index].max = INT64_MIN;
    }
    tally = hkl_finish_entry(thread, tally);
  }
  struct hookline_lane_level* level = hkl_levels_in(tally);
  HKL_FOR_EACH_FIELD(field, *fields) {
    const int64_t value = (int64_t)words[field->word];
    for (int64_t old = HKL_PEEK(level->min); value < old && !HKL_REPLACE(level->min, old, value);) {
    }
    for (int64_t old = HKL_PEEK(level->max); value > old && !HKL_REPLACE(level->max, old, value);) {
    }
    HKL_POKE(level->last, value);
    ++level;
  }
  HKL_PUBLISH(((struct hookline_lane_levels*)tally->record)->order,
              HKL_ADD(thread->header->readings, 1));
}

#endif

#define HKL_MAX_OPEN_SPANS 16384U /* of one hook, that one thread has begun */

/* The places that one thread has for the open spans of one hook, which is its scope. */
struct hkl_spans {
  struct hkl_entry entry;
  struct hkl_thread* thread;
  struct hkl_span* unused;
  struct hkl_span* returned; /* by other threads, which have ended them */
  struct hkl_span* newest;   /* of a ring of all */
  uint32_t count;
};

/* The begin's amounts follow, where the end's labels will move them to another row. */
struct hkl_span {
  uint64_t token; /* the next one, while it is not open */
  struct hkl_spans* home;
  struct hkl_row* row;
  uint64_t start;
  struct hkl_span* next_unused;
  struct hkl_span* next_in_ring;
};

HKL_INLINE uint64_t* hkl_amounts_of(struct hkl_span* span) { return (uint64_t*)(void*)(span + 1); }

HKL_INLINE struct hkl_entry* hkl_totals_of(struct hkl_thread* thread, const struct hkl_hook* hook,
                                           const struct hkl_row* row) {
  return hkl_tally(thread, row, HOOKLINE_LANE_TOTALS, 0,
                   sizeof(struct hookline_lane_totals) + hook->sums * sizeof(uint64_t));
}

#define HKL_TOTALS(tally) ((struct hookline_lane_totals*)(tally)->record)
#define HKL_SUMS(tally) ((uint64_t*)(void*)(HKL_TOTALS(tally) + 1))

/* When all are in use, the oldest is most likely one that will never end. */
HKL_COLD struct hkl_span* hkl_make_span(struct hkl_thread* thread, const struct hkl_hook* hook,
                                        struct hkl_spans* spans) {
  const enum hkl_need need =
      spans != NULL ? (hkl_is_hot(hook) ? HKL_FRAME : HKL_THREAD) : HKL_THREAD;
  if (spans == NULL) {
    spans = (struct hkl_spans*)hkl_take_cell(need, sizeof *spans, NULL);
    if (spans == NULL) return NULL;
    spans->entry.scope = hook;
    spans->thread = thread;
    hkl_insert(thread, &spans->entry);
  }
  struct hkl_span* span = HKL_EXCHANGE(spans->returned, (struct hkl_span*)NULL);
  if (span != NULL) {
    spans->unused = span->next_unused;
    return span;
  }
  uint64_t token = 0;
  if (spans->count < HKL_MAX_OPEN_SPANS)
    span = (struct hkl_span*)hkl_take_cell(need, sizeof *span + hook->sums * sizeof token, &token);
  if (span != NULL) {
    span->token = token;
    span->home = spans;
    span->next_in_ring = spans->count++ == 0 ? span : spans->newest->next_in_ring;
    if (spans->newest != NULL) spans->newest->next_in_ring = span;
    return spans->newest = span;
  }
  if (spans->newest == NULL) return NULL;
  span = spans->newest = spans->newest->next_in_ring;
  /* Another thread may be ending it just now. */
  token = HKL_PEEK(span->token);
  return token / HKL_TOKEN_STEP % 2 != 0 && HKL_REPLACE(span->token, token, token + HKL_TOKEN_STEP)
             ? span
             : NULL;
}

/* The serial number in a span's token is odd while the span is open. */
HKL_INLINE uint64_t hkl_begin_span(struct hkl_thread* thread, const struct hkl_hook* hook,
                                   struct hkl_row* row, const uint64_t* words) {
  struct hkl_spans* spans = (struct hkl_spans*)hkl_find_own(thread, hook, 0);
  struct hkl_span* span = spans != NULL ? spans->unused : NULL;
  if (HKL_LIKELY(span != NULL)) {
    spans->unused = span->next_unused;
  } else if ((span = hkl_make_span(thread, hook, spans)) == NULL) {
    return hkl_dropped_token();
  }
  HKL_FOR_EACH_FIELD(field, hook->fields[HOOKLINE_PART_MAIN][HKL_AMOUNT]) {
    hkl_amounts_of(span)[field->sum] = words[field->word];
  }
  const uint64_t token = span->token + HKL_TOKEN_STEP;
  span->row = row;
  span->start = hkl_now(thread);
  HKL_PUBLISH(span->token, token);
  return token;
}

/* A trap gets a span's duration from the kernel, but a collector may sample traps that are
 * frequent. So a thread that has lost its clock leaves only the runtime's own spans, such as
 * pauses, to traps. One that was never given a clock leaves all that are not hot. */
HKL_INLINE bool hkl_is_better_trapped(const struct hkl_thread* thread, const struct hkl_hook* hook,
                                      const struct hookline_record* record) {
  return (hook->flags & (HOOKLINE_HOOK_SPAN | HOOKLINE_HOOK_HOT)) == HOOKLINE_HOOK_SPAN &&
         (!thread->has_clock || (hook->is_standard && hkl_has_lost_clock(thread))) &&
         hkl_can_trap(record);
}

HKL_INLINE void hkl_add_fields(struct hkl_thread* thread, const struct hkl_hook* hook,
                               const struct hkl_entry* totals, enum hookline_part part,
                               const uint64_t* words) {
  HKL_FOR_EACH_FIELD(field, hook->fields[part][HKL_AMOUNT]) {
    hkl_count(totals, &HKL_SUMS(totals)[field->sum], words[field->word]);
  }
  if (hook->fields[part][HKL_LEVEL].count != 0)
    hkl_note_levels(thread, hook, (const struct hkl_row*)totals->scope, part, words);
}

HKL_APART uint64_t hkl_count_event(struct hkl_thread* thread, uint64_t key, const uint64_t* words,
                                   const struct hookline_record* record) {
  struct hkl_hook* hook = hkl_hook_for(thread, key, record);
  struct hkl_row* row = hook != NULL && !hkl_is_better_trapped(thread, hook, record)
                            ? hkl_row_for(thread, hook, words, record)
                            : NULL;
  struct hkl_entry* totals = row != NULL ? hkl_totals_of(thread, hook, row) : NULL;
  if (HKL_UNLIKELY(totals == NULL)) return hkl_refuse(record);
  hkl_count(totals, &HKL_TOTALS(totals)->count, 1);
  hkl_add_fields(thread, hook, totals, HOOKLINE_PART_MAIN, words);
  return (hook->flags & HOOKLINE_HOOK_SPAN) != 0 ? hkl_begin_span(thread, hook, row, words)
                                                 : (uint64_t)HOOKLINE_TOKEN_IN_LANE;
}

/* Returns the tally that has the span from now on. */
HKL_COLD struct hkl_entry* hkl_move_to_end_row(struct hkl_thread* thread, struct hkl_hook* hook,
                                               struct hkl_span* span, struct hkl_entry* from,
                                               const uint64_t* words) {
  if (hkl_is_overflow(span->row)) return from;
  struct hkl_row* row = hkl_labelled_row(thread, hook, span->row, words);
  if (row == NULL) row = hkl_overflow_row(thread, hook);
  struct hkl_entry* to = row != NULL ? hkl_totals_of(thread, hook, row) : NULL;
  if (to == NULL) return from;
  HKL_ADD(HKL_TOTALS(from)->moved, 1);
  HKL_ADD(HKL_TOTALS(to)->count, 1);
  HKL_FOR_EACH_FIELD(field, hook->fields[HOOKLINE_PART_MAIN][HKL_AMOUNT]) {
    HKL_SUBTRACT(HKL_SUMS(from)[field->sum], hkl_amounts_of(span)[field->sum]);
    HKL_ADD(HKL_SUMS(to)[field->sum], hkl_amounts_of(span)[field->sum]);
  }
  return to;
}

HKL_INLINE void hkl_finish_span(struct hkl_thread* thread, struct hkl_hook* hook,
                                struct hkl_span* span, const uint64_t* words) {
  const uint64_t now = hkl_now(thread);
  const uint64_t nanoseconds = now == HKL_UNTIMED || span->start == HKL_UNTIMED
                                   ? HKL_UNTIMED
                                   : hkl_nanoseconds(thread, span->start, now);
  struct hkl_entry* totals = hkl_totals_of(thread, hook, span->row);
  if (HKL_UNLIKELY(totals == NULL)) return; /* its begin shows as one without an end */
  if (hook->fields[HOOKLINE_PART_END][HKL_LABEL].count != 0)
    totals = hkl_move_to_end_row(thread, hook, span, totals, words);
  const struct hkl_row* row = (const struct hkl_row*)totals->scope;
  hkl_add_fields(thread, hook, totals, HOOKLINE_PART_END, words);
  hkl_count(totals, &HKL_TOTALS(totals)->ended, 1);
  /* The metrics count spans by their buckets, and only the last, which has no end, is sure to fit.
   */
  hkl_add_to_fixed_buckets(thread, row, nanoseconds);
  if (nanoseconds == HKL_UNTIMED) return;
  hkl_count(totals, &HKL_TOTALS(totals)->total_ns, nanoseconds);
  hkl_add_to_histogram(thread, row, nanoseconds, 1);
}

HKL_APART void hkl_end_span(struct hkl_thread* thread, uint64_t token, const uint64_t* words) {
  struct hkl_span* span = (struct hkl_span*)hkl_cell_of(token);
  /* The end of a span that has lost its place is no second loss. */
  if (span != NULL && HKL_LOAD(span->token) != token) return;
  struct hkl_spans* home = span != NULL ? span->home : NULL;
  struct hkl_hook* hook = span != NULL ? (struct hkl_hook*)HKL_ADDRESS(home->entry.scope) : NULL;
  const bool is_own = span != NULL && home->thread == thread;
  if (HKL_LIKELY(is_own)) {
    HKL_POKE(span->token, token + HKL_TOKEN_STEP);
  } else if (span == NULL || (hook->flags & HOOKLINE_HOOK_ASYNC) == 0) {
    HKL_ADD(thread->header->ends_without_begin, 1);
    return;
  } else if (!HKL_REPLACE(span->token, token, token + HKL_TOKEN_STEP)) {
    return;
  }
  hkl_finish_span(thread, hook, span, words);
  if (HKL_LIKELY(is_own)) {
    span->next_unused = home->unused;
    home->unused = span;
    return;
  }
  span->next_unused = HKL_PEEK(home->returned);
  while (!HKL_REPLACE(home->returned, span->next_unused, span)) {
  }
}

#endif

/* ---- runtime/lane/launcher.h ---- */
/* What the lane does under `hookline run`: it opens before the program's own code runs, and again
 * in each forked child, and it turns hooks on for a collector that cannot use probes. */
#ifndef HKL_LAUNCHER_H
#define HKL_LAUNCHER_H

#include <stdlib.h>

/* ---- runtime/lane/handover.h ---- */
/* Hands the lane's file to a collector's socket, and gets that collector's lease in return. */
#ifndef HKL_HANDOVER_H
#define HKL_HANDOVER_H

/* In place of the lane's descriptor, from a copy that could be unloaded. No error has this number.
 */
#define HKL_NONE_IN_PLUGIN (-4096L)

/* A sockaddr_un, and its length. */
struct hkl_socket {
  uint16_t family;
  char path[108];
  size_t size;
};

HKL_COLD long hkl_open_to_read(const char* path) {
  const long working_directory = -100;
  return hkl_kernel(SYS_openat, (uintptr_t)working_directory, HKL_ADDRESS(path), HKL_CLOEXEC);
}

/* By SIGSTOP, Ctrl-Z or a debugger. */
HKL_COLD bool hkl_is_peer_stopped(long connection) {
  enum { peer_credentials = 17 };
  uint32_t peer[3] = {0, 0, 0}; /* its PID comes first */
  uint32_t size = sizeof peer;
  if (hkl_kernel6(SYS_getsockopt, (uintptr_t)connection, HKL_SOL_SOCKET, peer_credentials,
                  HKL_ADDRESS(peer), HKL_ADDRESS(&size), 0) != 0)
    return false;
  char text[64] = "/proc/";
  char* at = text + strlen(text);
  for (uint32_t unit = 1000000000; unit != 0; unit /= 10) {
    if (unit <= peer[0]) *at++ = (char)('0' + peer[0] / unit % 10);
  }
  memcpy(at, "/stat", sizeof "/stat");
  const long file = hkl_open_to_read(text);
  if (file < 0) return false;
  memset(text, 0, sizeof text);
  hkl_kernel(SYS_read, (uintptr_t)file, HKL_ADDRESS(text), sizeof text - 3);
  hkl_close(file);
  at = strrchr(text, ')');
  return at != NULL && (at[2] == 'T' || at[2] == 't');
}

/* It waits for five seconds, or for half a second if the collector is stopped. */
HKL_COLD bool hkl_is_answered_in_time(long connection) {
  enum { readable = 1 };
  for (int slices = 0, stopped = 0; slices < 20 && stopped < 2; ++slices) {
    struct hkl_timespec left = {0, 250000000}; /* the kernel counts it down */
    long ready = -EINTR;
    while (ready == -EINTR) {
      int32_t wanted[2] = {(int32_t)connection, readable}; /* a struct pollfd */
      ready = hkl_kernel(SYS_ppoll, HKL_ADDRESS(wanted), 1, HKL_ADDRESS(&left));
    }
    if (ready != 0) return true;
    stopped = hkl_is_peer_stopped(connection) ? stopped + 1 : 0;
  }
  return false;
}

/* Returns the connection, or a negative number. */
HKL_COLD long hkl_dial(const struct hkl_socket* address) {
  const long connection =
      hkl_kernel(SYS_socket, HKL_AF_UNIX, HKL_SOCK_SEQPACKET | HKL_CLOEXEC | HKL_NONBLOCK, 0);
  if (connection < 0 ||
      hkl_kernel(SYS_connect, (uintptr_t)connection, HKL_ADDRESS(address), address->size) == 0)
    return connection;
  hkl_close(connection);
  return -1;
}

/* Every later process is then refused at once, until the collector runs again and empties the
 * queue.
 */
HKL_COLD void hkl_fill_queue(const struct hkl_socket* address) {
  for (int left = 8192; left > 0; --left) {
    const long connection = hkl_dial(address);
    if (connection < 0) return;
    hkl_close(connection);
  }
}

/* Sends or receives one byte, with a descriptor unless that is negative. Returns false if no byte
 * went, and otherwise leaves the descriptor that came in `*file`. */
HKL_COLD bool hkl_pass_parcel(long call, long connection, uintptr_t flags, long* file) {
  char byte = *file == HKL_NONE_IN_PLUGIN ? HOOKLINE_LANE_IN_PLUGIN : HOOKLINE_LANE_VERSION;
  uintptr_t body[2] = {HKL_ADDRESS(&byte), 1}; /* a struct iovec */
  struct {
    size_t size;
    int32_t level;
    int32_t type;
    int32_t file;
  } control = {20, HKL_SOL_SOCKET, HKL_SCM_RIGHTS, (int32_t)*file};
  const bool has_control = *file >= 0 || call == SYS_recvmsg;
  /* A struct msghdr. */
  uintptr_t message[7] = {
      0, 0, HKL_ADDRESS(body), 1, HKL_ADDRESS(&control), has_control ? control.size : 0, 0};
  const bool went = hkl_kernel(call, (uintptr_t)connection, HKL_ADDRESS(message), flags) == 1;
  *file = went && control.type == HKL_SCM_RIGHTS ? control.file : -1;
  return went;
}

/* Returns the descriptor of the collector's lease, or a negative number. */
HKL_COLD long hkl_hand_over(const struct hkl_socket* address, long file) {
  enum { no_signal = 0x4000, close_on_exec = 0x40000000 };
  const long connection = hkl_dial(address);
  long lease = -1;
  if (connection < 0) return lease;
  if (hkl_pass_parcel(SYS_sendmsg, connection, no_signal, &file)) {
    if (!hkl_is_answered_in_time(connection)) hkl_fill_queue(address);
    hkl_pass_parcel(SYS_recvmsg, connection, close_on_exec, &lease);
  }
  hkl_close(connection);
  return lease;
}

#endif

/* ---- runtime/lane/thread.h ---- */
/* Gives a thread its part of the lane, and takes it back when the thread ends.
 *
 * Whatever the shortcut cannot do is done in an *update*. A signal handler that interrupts one is
 * refused, and its event traps instead. */
#ifndef HKL_THREAD_H
#define HKL_THREAD_H

/* ---- runtime/lane/stacks.h ---- */
/* The stacks of open calls: one for each thread, and one for each coroutine that has any.
 *
 * A stack is a chain of frames, so it takes memory only for its depth, and a switch copies nothing.
 * While no thread runs a coroutine, its stack lies in a *berth*, where any thread can find it by
 * the coroutine's id. A coroutine that has no open call leaves nothing behind. */
#ifndef HKL_STACKS_H
#define HKL_STACKS_H

/* ---- runtime/lane/durations.h ---- */
/* How long a call took.
 *
 * Reading the clock twice costs several times what counting does. So a path earns the right to be
 * timed by the time that its calls take, and one that has spent it is timed at random gaps. A
 * sample stands for the calls in the gap before it, which was chosen without knowing them.
 *
 * Samples would miss the one slow call in a million. So every call also loads the *tick* at its
 * begin and its end. That is a word into which the collector stores the time every 2 ms. A call
 * that sees it change reads the clock after all. It began no earlier than the tick that it saw, nor
 * than the thread's last reading of the clock, so a thread that is busy with calls knows the begin
 * to a microsecond or so. If the call was slow it is recorded, and stands for itself alone. */
#ifndef HKL_DURATIONS_H
#define HKL_DURATIONS_H

/* A power of two. A path that has had many calls has had thousands of samples, and needs fewer. */
HKL_INLINE uint32_t hkl_longest_gap(const struct hkl_path* path) {
  const uint64_t calls = HKL_CALLS(path)->calls;
  return calls < 1 << 16 ? 128 : calls < 1 << 19 ? 256 : 512;
}

/* Calls of this length are all recorded while the tick is on time, so samples leave them out. */
#define HKL_NOTICED_NS (2 * HOOKLINE_LANE_LATE_NS)

HKL_INLINE bool hkl_is_stamped(const struct hkl_frame* frame) {
  return frame->call.stamp == frame->call.token;
}

/* The calls that have begun since the thread's last reading began before `latest`. One frame among
 * them may look stamped, if a signal has interrupted the shortcut that was filling it. */
HKL_INLINE void hkl_stamp_calls(struct hkl_thread* thread, uint64_t latest) {
  for (struct hkl_frame* frame = thread->top; frame->previous != NULL; frame = frame->previous) {
    if (!hkl_is_stamped(frame)) {
      frame->call.stamp = frame->call.token;
      frame->call.earliest = thread->last_reading;
      frame->call.latest = latest;
    } else if (hkl_is_stamped(frame->previous)) {
      return;
    }
  }
}

HKL_INLINE uint64_t hkl_read_clock_for_calls(struct hkl_thread* thread) {
  const uint64_t now = hkl_now(thread);
  hkl_stamp_calls(thread, now);
  if (HKL_LIKELY(now != HKL_UNTIMED)) thread->last_reading = now;
  return now;
}

/* Without a tick that moves, only timing every call finds the slow ones. */
HKL_INLINE bool hkl_must_time_all(const struct hkl_thread* thread) {
  return hkl_is_raised(HOOKLINE_LANE_TIME_ALL) ||
         (hkl_leases[0] != NULL && hkl_any_lease(HKL_TIMES_ALL)) ||
         hkl_nanoseconds(thread, HKL_PEEK(*hkl_tick), thread->last_reading) > HKL_NOTICED_NS;
}

/* For the call at the top of the stack. Cut paths and shared tallies have all their calls timed. */
HKL_INLINE void hkl_start_timing(struct hkl_thread* thread, struct hkl_call* call) {
  struct hkl_path* path = call->path;
  const uint64_t now = hkl_read_clock_for_calls(thread);
  call->tick = HKL_TIMED;
  call->earliest = now;
  call->weight = path->gap;
  if (path->entry.is_shared) return;
  path->gap = 1;
  if (now == HKL_UNTIMED) {
    path->gap = hkl_longest_gap(path);
  } else if (path->credit_ns == 0 && !hkl_must_time_all(thread) && !hkl_node_of(path)->is_cut) {
    thread->random = thread->random * UINT64_C(6364136223846793005) + 1;
    path->gap += (uint32_t)(thread->random >> 40) & (hkl_longest_gap(path) - 1);
  }
  path->calls_until_timed = (int32_t)path->gap - 1;
}

HKL_INLINE void hkl_give_credit(struct hkl_path* path, uint64_t nanoseconds) {
  const uint64_t credit = hkl_min((uint64_t)path->credit_ns + nanoseconds, INT32_MAX);
  path->credit_ns = (int32_t)(credit - hkl_min(credit, HKL_PRICE_OF_TIMING_NS));
}

/* For a call that was not timed. Returns 0 unless it was slow. */
HKL_COLD uint64_t hkl_duration_by_tick(struct hkl_thread* thread, const struct hkl_call* call,
                                       uint64_t now) {
  const uint64_t earliest = hkl_max(call->earliest, call->tick);
  const uint64_t longest = hkl_nanoseconds(thread, earliest, now);
  if (HKL_LIKELY(longest < HKL_NOTICED_NS)) return 0;
  /* How much later it may have begun. */
  uint64_t doubt = HOOKLINE_LANE_LATE_NS;
  for (size_t index = 0; index < HOOKLINE_LANE_STALLS; ++index) {
    const struct hookline_lane_stall* stall = &thread->header->stalls[index];
    if (HKL_LOAD(stall->tick) == call->tick)
      doubt = hkl_max(doubt, hkl_nanoseconds(thread, earliest, HKL_PEEK(stall->until)));
  }
  doubt = hkl_min(doubt, hkl_nanoseconds(thread, earliest, hkl_min(call->latest, now)));
  if (doubt <= hkl_min(longest, HOOKLINE_LANE_SLOW_NS) / 2) return longest;
  if (longest >= HOOKLINE_LANE_SLOW_NS) HKL_ADD(thread->header->doubtful_calls, 1);
  return longest - doubt >= HKL_NOTICED_NS ? longest - doubt : 0;
}

HKL_COLD void hkl_stream_call(struct hkl_thread* thread, const struct hkl_row* row, uint64_t end,
                              uint64_t nanoseconds) {
  struct hookline_lane_slow_call* ring =
      (struct hookline_lane_slow_call*)(HKL_ADDRESS(thread->header) + HOOKLINE_LANE_CHUNK_BYTES);
  const uint64_t number = HKL_ADD(thread->header->streamed, 1);
  struct hookline_lane_slow_call* place = &ring[(number - 1) % HOOKLINE_LANE_RING_PLACES];
  HKL_POKE(place->number, 0);
  __atomic_thread_fence(__ATOMIC_RELEASE);
  place->row = row->entry.offset;
  place->thread = hkl_own_thread_id();
  place->coroutine = thread->stack->id;
  place->end = end;
  place->duration_ns = nanoseconds;
  HKL_PUBLISH(place->number, number);
}

/* Counts the end of a call, and its time if that is known. `left_at` is 0, or the reading at which
 * its caller ended before it. */
HKL_APART void hkl_finish_call(struct hkl_thread* thread, const struct hkl_call* call,
                               struct hkl_path* caller, uint64_t left_at) {
  struct hkl_path* path = call->path;
  const struct hkl_entry* tally = &path->entry;
  const struct hkl_node* node = hkl_node_of(path);
  struct hookline_lane_calls* calls = HKL_CALLS(path);
  hkl_count(tally, &calls->ended, 1);
  if (call->tick == HKL_PEEK(*hkl_tick) || node == NULL) return;
  const uint64_t now = hkl_read_clock_for_calls(thread);
  if (HKL_UNLIKELY(now == HKL_UNTIMED || call->earliest == HKL_UNTIMED)) return;

  uint64_t nanoseconds = 0;
  if (HKL_LIKELY(call->tick == HKL_TIMED)) {
    nanoseconds = hkl_nanoseconds(thread, call->earliest, now);
    hkl_count(tally, &calls->timed, 1);
    if (!tally->is_shared) hkl_give_credit(path, nanoseconds);
  } else if ((nanoseconds = hkl_duration_by_tick(thread, call, now)) == 0) {
    return;
  }
  const bool is_slow = nanoseconds >= HKL_NOTICED_NS;
  const uint64_t weight = is_slow ? 1 : call->weight;
  /* The calls that were not timed did not read the clock. */
  if (weight != 1) nanoseconds -= hkl_min(nanoseconds, thread->clock.reading_ns);
  uint64_t inside = nanoseconds;
  if (HKL_UNLIKELY(left_at != 0)) {
    inside -= hkl_min(inside, hkl_nanoseconds(thread, left_at, now));
    HKL_ADD(calls->outside_ns, weight * (nanoseconds - inside));
  }
  hkl_count(tally, is_slow ? &calls->slow : &calls->weight, weight);
  hkl_count(tally, is_slow ? &calls->slow_ns : &calls->total_ns, weight * inside);
  if (HKL_UNLIKELY(node->is_cut) && hkl_node_of(caller) != NULL)
    HKL_ADD(HKL_CALLS(caller)->cut_ns, inside);
  hkl_add_to_histogram(thread, hkl_row_of(node), nanoseconds, weight);
  if (HKL_UNLIKELY(nanoseconds > HKL_PEEK(thread->header->shortest_streamed_ns) - 1))
    hkl_stream_call(thread, hkl_row_of(node), now, nanoseconds);
}

#endif

#define HKL_MAX_DEPTH 65535U

/* They form a tree like that of table.h. A stack takes the first free berth on its id's way. */
struct hkl_berth {
  struct hkl_stack* stack;
  uint64_t id; /* 0 until the stack may be taken */
  struct hkl_berth* children[4];
};

/* A frame has the room of a stack, so that it can serve as either. */
HKL_COLD struct hkl_frame* hkl_take_frame(void) {
  uint64_t token = 0;
  struct hkl_frame* frame = NULL;
  for (uint64_t first = HKL_LOAD(hkl_memory->free_frames); (uint32_t)first != 0;) {
    frame = (struct hkl_frame*)hkl_cell_of(hkl_memory->salt | (uint32_t)first);
    if (HKL_REPLACE(hkl_memory->free_frames, first,
                    ((first >> 32) + 1) << 32 | HKL_PEEK(frame->next_free)))
      return frame;
  }
  frame = (struct hkl_frame*)hkl_take_cell(HKL_FRAME, sizeof(struct hkl_stack), &token);
  if (frame != NULL) frame->call.token = token | HKL_TOKEN_IS_CALL;
  return frame;
}

/* With those above it. */
HKL_COLD void hkl_free_frames(struct hkl_frame* frame) {
  while (frame != NULL) {
    struct hkl_frame* next = frame->next;
    const uint64_t offset = frame->call.token & HKL_TOKEN_OFFSET;
    frame->next = NULL;
    frame->call.token += HKL_TOKEN_STEP; /* so that its last call's token leads nowhere */
    uint64_t first = HKL_LOAD(hkl_memory->free_frames);
    do {
      HKL_POKE(frame->next_free, (uint32_t)first);
    } while (!HKL_REPLACE(hkl_memory->free_frames, first, ((first >> 32) + 1) << 32 | offset));
    frame = next;
  }
}

HKL_COLD struct hkl_frame* hkl_add_frame(struct hkl_thread* thread) {
  struct hkl_frame* top = thread->top;
  struct hkl_frame* frame = top->depth < HKL_MAX_DEPTH ? hkl_take_frame() : NULL;
  if (frame == NULL) return NULL;
  frame->call.path = &thread->root;
  frame->previous = top;
  frame->stack = thread->stack;
  frame->depth = top->depth + 1;
  return top->next = frame;
}

HKL_COLD void hkl_start_stack(struct hkl_thread* thread, struct hkl_stack* stack) {
  stack->bottom.call.path = &thread->root;
  stack->bottom.call.stamp = stack->bottom.call.token;
  stack->bottom.previous = NULL;
  stack->bottom.stack = stack;
  stack->bottom.depth = 0;
  stack->top = &stack->bottom;
  stack->last_thread = thread;
}

#define HKL_FOR_EACH_BERTH(place, hash, id)                                           \
  uint64_t hash = (id)*HKL_GOLDEN;                                                    \
  struct hkl_berth** place = &hkl_memory->berths[hash >> (64 - HKL_BERTH_ROOT_BITS)]; \
  for (hash <<= HKL_BERTH_ROOT_BITS;; place = &HKL_LOAD(*place)->children[hash >> 62], hash <<= 2)

/* Returns false if there is no room. */
static bool hkl_put_in_berth(struct hkl_stack* stack) {
  struct hkl_berth* made = NULL;
  HKL_FOR_EACH_BERTH(place, hash, stack->id) {
    struct hkl_berth* berth = HKL_LOAD(*place);
    if (HKL_UNLIKELY(berth == NULL)) {
      if (made == NULL) made = (struct hkl_berth*)hkl_take_cell(HKL_FRAME, sizeof *made, NULL);
      if (made == NULL) return false;
      if (HKL_REPLACE(*place, berth, made)) berth = made, made = NULL;
    }
    struct hkl_stack* none = NULL;
    if (HKL_PEEK(berth->stack) != NULL || !HKL_REPLACE(berth->stack, none, stack)) continue;
    HKL_PUBLISH(berth->id, stack->id);
    return true;
  }
}

static struct hkl_stack* hkl_take_from_berth(uint64_t id) {
  HKL_FOR_EACH_BERTH(place, hash, id) {
    struct hkl_berth* berth = HKL_LOAD(*place);
    if (berth == NULL) return NULL;
    uint64_t expected = id;
    if (HKL_PEEK(berth->id) != id || !HKL_REPLACE(berth->id, expected, 0)) continue;
    struct hkl_stack* stack = berth->stack;
    HKL_PUBLISH(berth->stack, (struct hkl_stack*)NULL);
    return stack;
  }
}

/* Its calls go on in this thread's tallies, since no thread may write those of another. */
HKL_COLD void hkl_adopt_stack(struct hkl_thread* thread, struct hkl_stack* stack) {
  stack->last_thread = thread;
  stack->bottom.call.path = &thread->root;
  for (struct hkl_frame* frame = stack->bottom.next; frame != NULL; frame = frame->next) {
    const struct hkl_node* node =
        frame->depth <= stack->top->depth ? hkl_node_of(frame->call.path) : NULL;
    struct hkl_path* path =
        node != NULL ? hkl_path_at(thread, node, frame->previous->call.path, HKL_NO_NAME) : NULL;
    frame->call.path = path != NULL ? path : &hkl_no_path;
    frame->call.counters = HKL_CALLS(frame->call.path);
    /* The shortcut must not end a call in a shared tally, and it leaves one whose tick is old. */
    if (frame->call.path->entry.is_shared && frame->call.tick != HKL_TIMED)
      frame->call.tick -= frame->call.tick != 0;
  }
}

/* When stacks take much memory, none keeps frames for calls that it may never make again. The frame
 * above the top stays, because the shortcut may have been interrupted on its way there. */
HKL_INLINE void hkl_trim_above(struct hkl_frame* top) {
  if (HKL_LIKELY(top->next == NULL ||
                 HKL_PEEK(hkl_memory->arena_taken[HKL_FOR_STACKS]) <= 4 * HKL_MIB))
    return;
  hkl_free_frames(top->next->next);
  top->next->next = NULL;
}

/* The calls of a stack that finds no berth are never ended. The latest empty stack is the spare, so
 * a thread that switches away and back has the same one again. */
static void hkl_put_stack_away(struct hkl_thread* thread, struct hkl_stack* stack) {
  if (stack == &thread->own_stack || stack == &thread->full_stack) return;
  if (stack->top != &stack->bottom) {
    hkl_trim_above(stack->top);
    if (hkl_put_in_berth(stack)) return;
  } else {
    struct hkl_stack* older = thread->spare_stack;
    thread->spare_stack = stack;
    if ((stack = older) == NULL) return;
  }
  hkl_free_frames(&stack->bottom);
}

HKL_INLINE struct hkl_stack* hkl_empty_stack(struct hkl_thread* thread) {
  struct hkl_stack* stack = thread->spare_stack;
  thread->spare_stack = NULL;
  if (HKL_LIKELY(stack != NULL)) return stack;
  stack = (struct hkl_stack*)hkl_take_frame();
  if (stack == NULL) return &thread->full_stack;
  hkl_start_stack(thread, stack);
  return stack;
}

HKL_APART void hkl_switch_stack(struct hkl_thread* thread, uint64_t id) {
  /* The thread's later readings say nothing about when these calls began. */
  hkl_stamp_calls(thread, UINT64_MAX);
  thread->stack->top = thread->top;
  hkl_put_stack_away(thread, thread->stack);
  struct hkl_stack* stack = id == 0 ? &thread->own_stack : hkl_take_from_berth(id);
  if (stack == NULL) stack = hkl_empty_stack(thread);
  if (stack->last_thread != thread) hkl_adopt_stack(thread, stack);
  HKL_POKE(stack->id, id);
  thread->stack = stack;
  thread->top = stack->top;
}

#endif

/* These outlive a fork. */
static bool hkl_has_exit_key;
static pthread_key_t hkl_exit_key;

/* In a forked child, hkl_self may lead to wiped memory. */
HKL_INLINE bool hkl_has_own_thread(void) {
  return hkl_self != NULL && HKL_PEEK(hkl_self->owner) == &hkl_self;
}

/* For a thread whose hkl_top is known to be a real frame. */
HKL_INLINE struct hkl_thread* hkl_enter_update(void) {
  struct hkl_frame* top = hkl_top;
  hkl_top = &hkl_no_frame;
  HKL_SIGNAL_FENCE();
  hkl_self->top = top;
  return hkl_self;
}

/* Null if the thread has no part yet, or is in an update. */
HKL_INLINE struct hkl_thread* hkl_begin_update(void) {
  return HKL_LIKELY(hkl_top != &hkl_no_frame && hkl_has_own_thread()) ? hkl_enter_update() : NULL;
}

HKL_INLINE void hkl_end_update(struct hkl_thread* thread) {
  struct hkl_frame* top = thread->top;
  HKL_SIGNAL_FENCE();
  hkl_top = top;
}

/* A coroutine that it was running may go on elsewhere. The calls of its own stack never end. */
HKL_COLD void hkl_on_thread_exit(void* stale_after_a_fork) {
  (void)stale_after_a_fork;
  struct hkl_thread* thread = hkl_begin_update();
  if (thread == NULL) return;
  hkl_switch_stack(thread, 0);
  thread->top = &thread->own_stack.bottom;
  hkl_self = NULL;
  HKL_PUBLISH(thread->owner, (const void*)NULL);
}

/* For the first constructor. A key that is taken late makes libc allocate. */
HKL_COLD void hkl_prepare_for_threads(void) {
  HKL_PUBLISH(hkl_has_exit_key, pthread_key_create(&hkl_exit_key, hkl_on_thread_exit) == 0);
}

HKL_COLD struct hkl_thread* hkl_adopt_thread(void) {
  for (struct hkl_thread* thread = HKL_LOAD(hkl_memory->threads); thread != NULL;
       thread = thread->next) {
    const void* nobody = NULL;
    if (HKL_PEEK(thread->owner) == NULL &&
        HKL_REPLACE(thread->owner, nobody, (const void*)&hkl_self))
      return thread;
  }
  return NULL;
}

HKL_COLD struct hkl_thread* hkl_make_thread(struct hookline_lane_header* header) {
  struct hkl_thread* thread = (struct hkl_thread*)hkl_take_cell(HKL_THREAD, sizeof *thread, NULL);
  if (thread == NULL) return NULL;
  thread->owner = &hkl_self;
  thread->header = header;
  thread->clock = header->clock;
  thread->random = HKL_ADDRESS(thread) * HKL_GOLDEN;
  hkl_start_path(&thread->root);
  hkl_start_stack(thread, &thread->own_stack);
  hkl_start_stack(thread, &thread->full_stack);
  thread->full_stack.bottom.depth = HKL_MAX_DEPTH;
  thread->stack = &thread->own_stack;
  thread->top = thread->stack->top;
  while (!HKL_REPLACE(hkl_memory->threads, thread->next, thread)) {
  }
  return thread;
}

/* For a thread that hkl_begin_update has refused. It begins one too, unless it returns null. */
HKL_COLD struct hkl_thread* hkl_claim_thread(struct hookline_lane_header* header) {
  if (hkl_has_own_thread()) return NULL;
  struct hkl_thread* thread = hkl_adopt_thread();
  if (thread == NULL) thread = hkl_make_thread(header);
  if (thread == NULL) return NULL;
  hkl_self = thread;
  HKL_SIGNAL_FENCE();
  hkl_top = &hkl_no_frame;
  thread->has_clock = hkl_may_use_clock(HKL_PEEK(header->threads));
  thread->lacks_counter = thread->has_clock && thread->clock.ns_per_cycle != 0 ? 0 : 1;
  const int saved_errno = errno;
  if (HKL_LOAD(hkl_has_exit_key)) pthread_setspecific(hkl_exit_key, thread);
  errno = saved_errno;
  return thread;
}

#endif

static struct hkl_socket hkl_sockets[HOOKLINE_LANE_MAX_COLLECTORS]; /* of the leases */
HKL_PER_THREAD uint32_t hkl_child_consent;                          /* a stamp */

/* Returns -1 when it cannot tell. */
HKL_COLD long hkl_count_seccomp_filters(void) {
  static const char key[] = "\nSeccomp_filters:\t";
  const long file = hkl_open_to_read("/proc/thread-self/status");
  if (file < 0) return -1;
  char text[512] = {0};
  const char* matched = key;
  long filters = 0;
  for (long size;
       (size = hkl_kernel(SYS_read, (uintptr_t)file, HKL_ADDRESS(text), sizeof text)) > 0;) {
    for (const char* at = text; at != text + size; ++at) {
      if (*matched == 0 && *at >= '0' && *at <= '9') {
        filters = filters * 10 + (*at - '0');
      } else {
        matched = *matched != 0 && *at == *matched ? matched + 1 : key + (*at == '\n');
      }
    }
  }
  hkl_close(file);
  return filters;
}

/* The child inherits this thread's seccomp filters, and must make system calls to open its lane. */
HKL_COLD void hkl_before_fork(void) {
  struct hookline_lane_header* header = hkl_open_header();
  hkl_child_consent = 0;
  if (header == NULL || !hkl_any_lease(HKL_UNDER_RUN)) return;
  const uint32_t stamp = hkl_confinement_stamp();
  const enum hkl_answer answer = hkl_ask_collector(HOOKLINE_LANE_MAY_CHILD_OPEN);
  if (answer == HKL_YES) hkl_child_consent = stamp;
  if (answer == HKL_NO_ANSWER) HKL_ADD(header->forks_unanswered, 1);
}

HKL_COLD void hkl_after_fork_in_child(void) {
  const bool may_call = hkl_is_still_valid(hkl_child_consent);
  hkl_free_mutex_in_child();
  if (hkl_memory == NULL || hkl_memory->was_tried) return;
  hkl_top = &hkl_no_frame;
  hkl_self = NULL;
  hkl_memory->has_no_heirs = true;
  hkl_forget_threads_of_parent();
  if (!may_call) return;
  const long file = hkl_open_file(HKL_BY_HOOK);
  for (size_t index = 0; hkl_leases[index] != NULL; ++index) {
    const long lease =
        hkl_is_held(hkl_leases[index]) ? hkl_hand_over(&hkl_sockets[index], file) : -1;
    if (lease >= 0) hkl_close(lease);
  }
}

/* Whether a socket's name says that it is safe under that many filters. */
HKL_COLD bool hkl_may_call(const char* name, long filters) {
  long safe = 0;
  if (*name == '*') return true;
  for (; *name >= '0' && *name <= '9' && safe <= filters; ++name) safe = safe * 10 + (*name - '0');
  return safe == filters;
}

/* For the first constructor. Outside `hookline run` it only looks at the environment. */
HKL_COLD void hkl_call_launchers(bool stays_loaded) {
  const char* names = getauxval(AT_SECURE) == 0 ? getenv(HOOKLINE_LANE_SOCKETS_VARIABLE) : NULL;
  if (names == NULL) return;
  const long filters = hkl_count_seccomp_filters();
  long file = -1;
  for (size_t count = 0; *names != 0 && count < HOOKLINE_LANE_MAX_COLLECTORS;) {
    const char* name = names;
    const size_t length = strcspn(name, ",");
    struct hkl_socket* address = &hkl_sockets[count];
    names += length + (name[length] != 0);
    if (length >= sizeof address->path || !hkl_may_call(name, filters)) continue;
    address->family = HKL_AF_UNIX;
    address->size = sizeof address->family + 1 + length;
    memcpy(&address->path[1], name, length); /* it is abstract */
    if (file < 0) file = stays_loaded ? hkl_open_file(HKL_BY_CONSTRUCTOR) : HKL_NONE_IN_PLUGIN;
    const long lease = hkl_hand_over(address, file);
    if (lease < 0) continue;
    const long page = hkl_kernel6(SYS_mmap, 0, sizeof(struct hookline_lane_lease), HKL_PROT_READ,
                                  HKL_MAP_SHARED, (uintptr_t)lease, 0);
    hkl_close(lease);
    if (page >= 0) hkl_leases[count++] = (const struct hookline_lane_lease*)page;
  }
}

/* fnmatch would add its tables of wide characters to a static program. */
HKL_COLD bool hkl_glob_matches(const char* glob, const char* name) {
  const char* after_star = NULL;
  for (const char* retry = name; *name != 0;) {
    if (*glob == '*') {
      after_star = ++glob;
      retry = name;
    } else if (*glob == '?' || *glob == *name) {
      ++glob, ++name;
    } else if (after_star != NULL) {
      glob = after_star;
      name = ++retry;
    } else {
      return false;
    }
  }
  while (*glob == '*') ++glob;
  return *glob == 0;
}

HKL_COLD bool hkl_lease_wants(const struct hookline_lane_lease* lease, const char* schema) {
  if (lease->all_but_hot != 0 && (schema[0] & HOOKLINE_HOOK_HOT) == 0) return true;
  const char* provider = schema + 2;
  const size_t dot = strlen(provider);
  const size_t size = dot + 1 + strlen(provider + dot + 1) + 1;
  char name[520];
  if (size > sizeof name) return false;
  memcpy(name, provider, size);
  name[dot] = '.';
  for (const char* glob = lease->globs; *glob != 0; glob += strlen(glob) + 1) {
    if (hkl_glob_matches(glob, name)) return true;
  }
  return false;
}

/* An unchanged gate is not written, so that its page stays shared. */
HKL_COLD void hkl_set_leased(struct hookline_gate* gate, bool is_leased) {
  const uint32_t bit = HOOKLINE_GATE_LEASED;
  if (((HKL_PEEK(gate->listeners) & bit) != 0) == is_leased) return;
  if (is_leased) {
    __atomic_fetch_or(&gate->listeners, bit, __ATOMIC_RELEASE);
  } else {
    __atomic_fetch_and(&gate->listeners, ~bit, __ATOMIC_RELEASE);
  }
}

/* Such a collector reads no ELF file, so it learns of every hook from a record. */
HKL_COLD void hkl_turn_hooks_on(const struct hookline_module* hooks) {
  struct hookline_lane_header* header = hkl_open_header();
  if (header == NULL || !hkl_any_lease(HKL_TURNS_HOOKS_ON)) return;
  struct hkl_thread* thread = hkl_begin_update();
  if (thread == NULL && (thread = hkl_claim_thread(header)) == NULL) return;
  for (const struct hookline_record* hook = NULL; (hook = hkl_next_hook(hooks, hook)) != NULL;) {
    hkl_make_hook(thread, hkl_new_key(hook), hook);
    for (const struct hookline_lane_lease** lease = hkl_leases; *lease != NULL; ++lease) {
      if (hkl_is_held(*lease) && hkl_lease_wants(*lease, hkl_schema_of(hook)))
        hkl_set_leased(hkl_gate_of(hook), true);
    }
  }
  hkl_end_update(thread);
}

#endif

/* ---- runtime/lane/opening.h ---- */
/* Opens a lane in a process that is already running, and whose events trap. */
#ifndef HKL_OPENING_H
#define HKL_OPENING_H

static uint64_t hkl_events_refused;
static bool hkl_has_had_call;
static bool hkl_is_asking;

/* An offer has two halves, and the collector looks at the thread's filters between them. A thread
 * asks only while there is neither, so it cannot have entered a sandbox since that look, even if
 * this is the late answer to an earlier request. The wait is in rounds and not time, because strict
 * seccomp takes the clock away. */
HKL_COLD bool hkl_awaits_halves_of_offer(uint16_t halves) {
  enum { rounds_of_a_few_ms = 8000000 };
  for (int round = 0; round < rounds_of_a_few_ms; ++round) {
    if (HKL_PEEK(hookline_lane_semaphores[HOOKLINE_LANE_OFFER]) >= halves) return true;
  }
  return false;
}

HKL_COLD void hkl_await_collector(const struct hookline_lane_header* header) {
  for (uint32_t left = 16000000; left != 0 && HKL_PEEK(header->state) != HOOKLINE_LANE_COUNTING;)
    --left;
}

HKL_COLD bool hkl_open_by_hook(void) {
  const int saved_errno = errno;
  const bool is_open = hkl_open_file(HKL_BY_HOOK) >= 0;
  errno = saved_errno;
  return is_open;
}

/* A process that is refused may go on for ever, so it asks ever more rarely. The first call asks at
 * once, because a call that traps is not seen as the caller of those that the lane counts. */
HKL_COLD void hkl_ask_for_lane(bool is_call) {
  enum { first = 256, rarest = 65536 };
  const uint64_t refused = HKL_ADD(hkl_events_refused, 1);
  const bool is_due = (is_call && !HKL_EXCHANGE(hkl_has_had_call, true)) ||
                      (refused < rarest ? refused >= first && (refused & (refused - 1)) == 0
                                        : refused % rarest == 0);
  const struct hkl_arena* memory = HKL_LOAD(hkl_memory);
  if (!is_due || (memory != NULL && HKL_PEEK(memory->was_tried)) ||
      hkl_is_raised(HOOKLINE_LANE_OFFER) || HKL_EXCHANGE(hkl_is_asking, true))
    return;
  hookline_lane_wanted();
  if (hkl_awaits_halves_of_offer(1) && hkl_awaits_halves_of_offer(2)) {
    hkl_forget_threads_of_parent();
    struct hkl_visitors* visit = hkl_begin_visit();
    const bool is_open = hkl_with_loaders_lock(hkl_open_by_hook);
    hkl_end_visit(visit);
    if (is_open) {
      HKL_POKE(hkl_events_refused, 0); /* for a child */
      HKL_POKE(hkl_has_had_call, false);
      hookline_lane_made();
      if (is_call) hkl_await_collector(hkl_memory->header);
    }
  }
  HKL_PUBLISH(hkl_is_asking, false);
}

#endif

/* ---- runtime/lane/shortcut.h ---- */
/* The way by which nearly every call of vm::method is counted: one function for its begin, and one
 * for its end. Each instruction here is paid on every call.
 *
 * It takes no lock and marks nothing as busy. A signal handler may make calls of its own between
 * any two of its instructions, so it claims a frame before it fills it, and counts an end before it
 * lets the frame go. Whatever is out of the ordinary goes to `in_full`, which is the hook's usual
 * way.
 *
 * The time goes on the chain of loads that leads to a counter, more than on the number of
 * instructions. That is why a bucket and a frame each repeat the address of the path's record. */
#ifndef HKL_SHORTCUT_H
#define HKL_SHORTCUT_H

/* ---- runtime/lane/calls.h ---- */
/* Begins and ends the calls of vm::method, for a thread in an update. */
#ifndef HKL_CALLS_H
#define HKL_CALLS_H

/* The stack must have a frame for it. */
HKL_APART uint64_t hkl_push_call(struct hkl_thread* thread, struct hkl_path* path) {
  struct hkl_frame* frame = thread->top = thread->top->next;
  frame->call.path = path;
  frame->call.counters = HKL_CALLS(path);
  frame->call.token += HKL_TOKEN_STEP;
  if (path->calls_until_timed > 0) {
    --path->calls_until_timed;
    frame->call.tick = HKL_PEEK(*hkl_tick);
  } else {
    hkl_start_timing(thread, &frame->call);
  }
  return frame->call.token;
}

HKL_INLINE uint64_t hkl_begin_call(struct hkl_thread* thread, const uint64_t* words,
                                   const struct hookline_record* record) {
  struct hkl_frame* top = thread->top;
  struct hkl_path* path = hkl_find_in_chain(
      hkl_bucket_for(top->call.path, hkl_hash_of_name(words[0]))->first, words[0]);
  if (HKL_UNLIKELY(path == NULL) && (path = hkl_path_for(thread, words, record)) == NULL)
    return hkl_refuse(record);
  const bool has_frame = HKL_LIKELY(top->next != NULL) || hkl_add_frame(thread) != NULL;
  /* While the lane waits to grow, a trap can time the call. */
  if (!has_frame && top->depth < HKL_MAX_DEPTH && hkl_can_trap(record)) return hkl_refuse(record);
  hkl_count(&path->entry, &HKL_CALLS(path)->calls, 1);
  if (!has_frame) {
    HKL_ADD(HKL_CALLS(path)->dropped, 1);
    return hkl_dropped_token();
  }
  if (HKL_UNLIKELY(hkl_node_of(path)->is_repeat))
    top->next->below_repeats = hkl_is_repeat(top) ? top->below_repeats : top;
  return hkl_push_call(thread, path);
}

HKL_INLINE void hkl_end_innermost(struct hkl_thread* thread) {
  struct hkl_frame* frame = thread->top;
  hkl_finish_call(thread, &frame->call, frame->previous->call.path, 0);
  thread->top = frame->previous;
  if (HKL_UNLIKELY(frame->depth > HOOKLINE_LANE_MAX_PATH_DEPTH)) hkl_trim_above(thread->top);
}

/* A call that outlives its caller was left by longjmp, or is that of a coroutine that does not tell
 * its switches, and may yet end. */
struct hkl_parked {
  struct hkl_call call;
  uint64_t left_at;
};

#define HKL_PARKING_BITS 10
#define HKL_PARKING_TRIES 8U

/* The place that has `wanted` for its token. Failing that, any in which the token may lie. */
HKL_COLD struct hkl_parked* hkl_parking_place(struct hkl_thread* thread, uint64_t token,
                                              uint64_t wanted) {
  const uint64_t hash = hkl_mix(HKL_GOLDEN, token);
  struct hkl_parked* first = &thread->parked[hash % ((1 << HKL_PARKING_BITS) - HKL_PARKING_TRIES)];
  for (size_t index = 0; index < HKL_PARKING_TRIES; ++index) {
    if (first[index].call.token == wanted) return &first[index];
  }
  return &first[(hash >> 32) % HKL_PARKING_TRIES];
}

HKL_COLD void hkl_park_calls_above(struct hkl_thread* thread, const struct hkl_frame* frame) {
  if (thread->top == frame) return;
  if (thread->parked == NULL)
    thread->parked = (struct hkl_parked*)hkl_take_cell(
        HKL_FRAME, sizeof(struct hkl_parked) << HKL_PARKING_BITS, NULL);
  const uint64_t now = hkl_read_clock_for_calls(thread);
  for (; thread->top != frame; thread->top = thread->top->previous) {
    if (thread->parked == NULL) continue;
    struct hkl_parked* place = hkl_parking_place(thread, thread->top->call.token, 0);
    place->call = thread->top->call;
    place->left_at = now;
  }
}

/* The call may be on another stack, if the lane was not told of a switch, or the runtime is doing
 * away with a coroutine. Then this thread goes there for the moment. */
HKL_COLD void hkl_end_out_of_order(struct hkl_thread* thread, uint64_t token) {
  const struct hkl_frame* frame = (const struct hkl_frame*)hkl_cell_of(token);
  const bool is_known = frame != NULL && HKL_PEEK(frame->call.token) == token;
  const uint64_t own_id = thread->stack->id;
  const uint64_t id = is_known ? HKL_PEEK(HKL_PEEK(frame->stack)->id) : own_id;
  struct hkl_parked* parked =
      thread->parked != NULL ? hkl_parking_place(thread, token, token) : NULL;
  /* Serial numbers wrap round, so a call that was left long ago may have the token of an open one.
   */
  const bool is_open =
      is_known && frame->stack == thread->stack && frame->depth <= thread->top->depth;
  if (!is_open && parked != NULL && parked->call.token == token) {
    hkl_finish_call(thread, &parked->call, &thread->root, parked->left_at);
    parked->call.token = 0;
    return;
  }
  if (id != own_id) hkl_switch_stack(thread, id);
  /* The end of a call that has lost its place is no second loss. */
  if (frame == NULL || (is_known && frame->stack != thread->stack)) {
    HKL_ADD(thread->header->ends_without_begin, 1);
  } else if (is_known && frame->call.token == token && frame->depth <= thread->top->depth) {
    hkl_park_calls_above(thread, frame);
    hkl_end_innermost(thread);
  }
  if (id != own_id) hkl_switch_stack(thread, own_id);
}

HKL_INLINE void hkl_end_call(struct hkl_thread* thread, uint64_t token) {
  if (HKL_LIKELY(thread->top->call.token == token)) {
    hkl_end_innermost(thread);
  } else {
    hkl_end_out_of_order(thread, token);
  }
}

#endif

/* The bits of a gate that tracers and listeners raise. As a variable that the compiler cannot see
 * through, it takes one instruction to test and not three. */
extern HKL_IN_MODULE __attribute__((weak)) uint64_t hookline_lane_others;
uint64_t hookline_lane_others = 0xffff | (uint64_t)HOOKLINE_GATE_LISTENED << 32;

/* This is also when the lane looks at its leases. If one has lapsed, the path loses its name, so
 * that its next call goes the usual way, which can turn the hook off. */
HKL_APART uint64_t hkl_begin_timed(struct hkl_path* path) {
  if (HKL_UNLIKELY(!hkl_are_all_leases_held())) HKL_POKE(path->name, HKL_NO_NAME);
  struct hkl_thread* thread = hkl_enter_update();
  ++HKL_CALLS(path)->calls;
  const uint64_t token = hkl_push_call(thread, path);
  hkl_end_update(thread);
  return token;
}

HKL_APART void hkl_end_timed(void) {
  struct hkl_thread* thread = hkl_enter_update();
  hkl_end_innermost(thread);
  hkl_end_update(thread);
}

static uint64_t hkl_begin_at_once(uint64_t name, uint64_t gate, uint64_t (*in_full)(uint64_t)) {
  const struct hkl_frame* top = hkl_top;
  struct hkl_frame* frame = top->next;
  if (HKL_UNLIKELY((gate & hookline_lane_others) != 0)) return in_full(name);
  if (HKL_UNLIKELY(frame == NULL)) return in_full(name);
  const struct hkl_bucket* bucket = hkl_bucket_for(top->call.path, hkl_hash_of_name(name));
  struct hkl_path* path = bucket->first;
  HKL_SIGNAL_FENCE();
  struct hookline_lane_calls* counters = bucket->counters;
  if (HKL_UNLIKELY(path->name != name)) {
    if ((path = hkl_find_in_chain(path, name)) == NULL) return in_full(name);
    counters = HKL_CALLS(path);
  }
  if (HKL_UNLIKELY(--path->calls_until_timed < 0)) return hkl_begin_timed(path);
  hkl_top = frame;
  HKL_SIGNAL_FENCE();
  frame->call.path = path;
  frame->call.tick = HKL_PEEK(*hkl_tick);
  frame->call.counters = counters;
  const uint64_t token = frame->call.token += HKL_TOKEN_STEP;
  HKL_SIGNAL_FENCE();
  ++counters->calls;
  return token;
}

/* The token of a call that somebody else wants too has other bits than its frame's. */
static void hkl_end_at_once(uint64_t token, void (*in_full)(uint64_t)) {
  const struct hkl_frame* frame = hkl_top;
  if (HKL_UNLIKELY(frame->call.token != token)) {
    in_full(token);
  } else if (HKL_UNLIKELY(frame->call.tick != *hkl_tick)) {
    hkl_end_timed();
  } else {
    ++frame->call.counters->ended;
    HKL_SIGNAL_FENCE();
    hkl_top = frame->previous;
  }
}

#endif

/* The kernel lowers its semaphores for a collector that has died, but a lease is up to us. */
HKL_APART bool hkl_is_still_wanted(const struct hookline_record* record) {
  if (hkl_any_lease(HKL_TURNS_HOOKS_ON)) return true;
  hkl_set_leased(hkl_gate_of(record), false);
  return hkl_can_trap(record);
}

/* Null until a collector has the file. */
HKL_COLD struct hookline_lane_header* hkl_counting_header(void) {
  struct hookline_lane_header* header = hkl_open_header();
  return header != NULL && HKL_LOAD(header->state) == HOOKLINE_LANE_COUNTING ? header : NULL;
}

/* For an event of a thread that is not ready for it. If this begins no update, `token` gets what
 * the hook is to be told. */
HKL_COLD struct hkl_thread* hkl_find_thread(uint64_t key, const struct hookline_record* record,
                                            uint64_t* token) {
  if (hkl_counting_header() == NULL && hkl_is_still_wanted(record) && hkl_open_header() == NULL)
    hkl_ask_for_lane(key == HKL_METHOD_KEY);
  struct hookline_lane_header* header = hkl_counting_header();
  if (header == NULL) return NULL;
  struct hkl_thread* thread = hkl_claim_thread(header);
  if (thread == NULL) *token = hkl_refuse(record);
  return thread;
}

HKL_COLD uint64_t hkl_give_key(uint64_t* key, const struct hookline_record* record) {
  uint64_t none = 0;
  HKL_REPLACE(*key, none, hkl_new_key(record));
  return HKL_PEEK(*key);
}

static uint64_t hkl_take(uint64_t* key_word, const uint64_t* words,
                         const struct hookline_record* record) {
  uint64_t key = HKL_PEEK(*key_word);
  if (HKL_UNLIKELY(key == 0)) key = hkl_give_key(key_word, record);
  if (key == HKL_SWITCH_KEY) hkl_coroutine = words[0];
  struct hkl_thread* thread = hkl_begin_update();
  if (HKL_UNLIKELY(thread == NULL)) {
    uint64_t verdict = 0;
    if ((thread = hkl_find_thread(key, record, &verdict)) == NULL) return verdict;
  }
  if (HKL_UNLIKELY(thread->stack->id != hkl_coroutine)) hkl_switch_stack(thread, hkl_coroutine);
  const uint64_t token = !hkl_are_all_leases_held() && !hkl_is_still_wanted(record) ? 0
                         : key == HKL_METHOD_KEY ? hkl_begin_call(thread, words, record)
                                                 : hkl_count_event(thread, key, words, record);
  hkl_end_update(thread);
  return token;
}

/* For the end of a span that another thread began, or a parent process. */
HKL_COLD struct hkl_thread* hkl_find_thread_for_end(void) {
  struct hookline_lane_header* header = hkl_counting_header();
  struct hkl_thread* thread = header != NULL ? hkl_claim_thread(header) : NULL;
  if (header != NULL && thread == NULL) HKL_ADD(header->ends_without_begin, 1);
  return thread;
}

static void hkl_end(uint64_t token, const uint64_t* words) {
  if (HKL_UNLIKELY((token & HKL_TOKEN_IS_DROPPED) != 0)) return;
  struct hkl_thread* thread = hkl_begin_update();
  if (HKL_UNLIKELY(thread == NULL) && (thread = hkl_find_thread_for_end()) == NULL) return;
  token = (token & ~HKL_TOKEN_AUDIENCE) | HOOKLINE_TOKEN_IN_LANE;
  if ((token & HKL_TOKEN_IS_CALL) != 0) {
    hkl_end_call(thread, token);
  } else {
    hkl_end_span(thread, token, words);
  }
  hkl_end_update(thread);
}

HKL_COLD void hkl_point_hooks_here(const struct hookline_module* hooks) {
  static const struct hookline_lane functions = {hkl_take, hkl_end};
  for (const struct hookline_record* hook = NULL; (hook = hkl_next_hook(hooks, hook)) != NULL;) {
    const int32_t* end = (const int32_t*)(HKL_ADDRESS(hook) + hook->size);
    const int flags = (uint8_t)*hkl_schema_of(hook);
    /* Without its flag a record lacks the offset, and the write would go astray. */
    if ((flags & HOOKLINE_HOOK_HAS_LANE) != 0)
      *(const struct hookline_lane**)hkl_follow(end - 1) = &functions;
    if ((flags & HOOKLINE_HOOK_HAS_SHORTCUT) == 0) continue;
    struct hookline_shortcut* shortcut = (struct hookline_shortcut*)hkl_follow(end - 2);
    shortcut->begin = hkl_begin_at_once;
    shortcut->end = hkl_end_at_once;
  }
}

/* A lane leaves memory, a descriptor, fork handlers and stand-ins in the process for good. So a
 * copy that could be unloaded makes none, and its events trap. Returns false for such a copy. */
HKL_COLD bool hkl_start(const struct hookline_module* hooks) {
  const bool stays_loaded = hkl_stays_loaded();
  if (stays_loaded) {
    hkl_point_hooks_here(hooks);
    hkl_prepare_paths();
    hkl_prepare_for_threads();
    hkl_meet_loader();
    pthread_atfork(hkl_before_fork, NULL, hkl_after_fork_in_child);
  }
  hkl_call_launchers(stays_loaded);
  return stays_loaded;
}

/* For the constructor of each module that has hooks. The loader runs one of those at a time. */
__attribute__((cold)) void hookline_lane_connect(const struct hookline_module* hooks) {
  static bool has_started;
  static bool takes_events;
  const int saved_errno = errno;
  if (!HKL_EXCHANGE(has_started, true)) {
    takes_events = hkl_start(hooks);
  } else if (takes_events) {
    hkl_point_hooks_here(hooks);
    hkl_watch_new_module(hooks);
    hkl_forget_name(NULL); /* its literals may lie where those of an unloaded library were */
  }
  hkl_turn_hooks_on(hooks);
  errno = saved_errno;
}

#endif
#elif defined(__ELF__)
void hookline_lane_connect(const struct hookline_module* hooks) { (void)hooks; }
#endif

void hookline_retire(const char* name) {
  void* to_free = NULL;
  if (name == NULL || hkl_release_name(name, &to_free)) return;
#if HOOKLINE_ACTIVE
  hkl_retire_everywhere(name, &to_free);
#endif
  free(to_free);
}

#ifdef __cplusplus
}
#endif

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __ELF__
__attribute__((weak))
#endif
const char*
hookline_intern(const char* text, size_t size) {
  return hookline_lane_intern(text, size);
}

#ifndef _WIN32
/* Before the program's constructors, so that its own fork handlers may intern. */
#ifdef __ELF__
__attribute__((constructor(101)))
#else
__attribute__((constructor))
#endif
static void
hkl_expect_forks_early(void) {
  hookline_lane_expect_forks();
}
#endif

#if HOOKLINE_ACTIVE
/* An agent may have brought a registry, which has to hear of new modules too. Its note leads to two
 * pointers. The second is that to the table of the registry that was chosen, if one was, and the
 * table begins with the function for this. */
HKL_VISITOR(hkl_find_registry) {
  enum { registry_note_type = 0x201 };
  const int32_t* note = (const int32_t*)hkl_find_note(module, registry_note_type);
  if (note != NULL) *(void**)data = HKL_LOAD(((void**)hkl_follow(note))[1]);
  return *(void**)data != NULL;
}

/* Each module's constructor calls this through a weak reference. */
HOOKLINE_API void hookline_module_loaded(const struct hookline_module* hooks);
__attribute__((weak, used)) void hookline_module_loaded(const struct hookline_module* hooks) {
  typedef int add_module(const struct hookline_module* hooks);
  void* table = NULL;
  hookline_lane_connect(hooks);
  if (hkl_for_each_module(hkl_find_registry, &table) != 0) (*(add_module**)table)(hooks);
}
#endif

#ifdef __cplusplus
}
#endif

#ifdef __GNUC__
#pragma GCC diagnostic pop
#endif
#endif
