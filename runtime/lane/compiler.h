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
