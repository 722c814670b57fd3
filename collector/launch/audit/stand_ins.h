/* A stand-in is a function of the audit library that a program calls in place of one of libc's or
 * the JVM's. It does a little, and then calls the real one.
 *
 * The loader lets an audit library replace the address of a function that is imported through the
 * PLT, or found by dlsym. Code that was compiled with -fno-plt, as Rust's and conda's is, takes the
 * address from its GOT instead, so those slots are rewritten once the loader has filled them. Only
 * the real function's own address is ever replaced: a preloaded library that wraps it stays in
 * place, and reaches the stand-in through its own dlsym. */
#pragma once

#include <link.h>
#include <stdbool.h>

typedef void (*any_function)(void);

/* A list of these ends with one that has no name. */
struct stand_in {
  const char* library; /* the name of the file that has the real function */
  const char* name;
  any_function replacement; /* null if the real one is only wanted for calling */
  void* real;               /* the function pointer that is to hold the real one */
  bool (*is_for)(const struct link_map* caller); /* null for every caller */
};

#define LIBC "libc.so.6"

/* For each file as it is mapped. Returns whether it has any of the real functions. */
bool find_real_functions(const struct link_map* object);

/* The stand-in for the function at `address`, or else that address. */
void* choose_function(const struct link_map* caller, void* address);

/* For each file once it is relocated. `with_plt` is for a loader that does not ask about those. */
void redirect_imports(const struct link_map* object, bool with_plt);
