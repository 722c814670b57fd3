/* What the audit library reads of, and changes in, the ELF files that the loader has mapped. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* The default version of a symbol that the file defines, or null. */
void* find_symbol(const struct link_map* object, const char* name);

bool has_import(const struct link_map* object, const char* name);

/* The value of an entry in the dynamic section, or 0. */
Elf64_Xword dynamic_value(const struct link_map* object, Elf64_Sxword tag);

/* The address of the table that such an entry names, or null. */
const void* dynamic_table(const struct link_map* object, Elf64_Sxword tag);

bool needs_library(const struct link_map* object, const char* name);

/* Whether the file has a USDT probe of that provider. */
bool has_probes_of(const char* path, const char* provider);

/* A place where a file keeps the address of a function that it takes from another. */
struct import {
  void** slot;
  const char* name;
  bool is_lazy; /* it may still lead to the loader */
};

/* The loader asks an audit library about the imports in the PLT, but not about the others. */
void for_each_import(const struct link_map* object, bool with_plt,
                     void (*visit)(const struct link_map*, struct import));

/* The slot through which a file reaches a variable of its own, or null. */
void** find_slot(const struct link_map* object, const void* variable);

/* Leaves the slot's page as it was: read-only, as a rule. */
void write_slot(void** slot, void* value, size_t page_size);
