// The function probes of Node.js, most of which are in V8. node.toml says which events they make.
//
// Up to Node.js 22 the file exports V8's inner functions, so stripping it loses nothing. A stripped
// file of a later version gives them up by their anchors.
#pragma once

#include "binary/code/finder.h"

namespace hookline::node {

inline constexpr std::string_view start_symbol = "_ZN4node5StartEiPPc";  // node::Start

enum NoteName : std::uint64_t { source_note = 1, trial_note, turn_note };

// How to find one function, with a symbol table or without.
struct Wanted {
  std::string_view title;
  std::string_view symbol;  // as Symbols::find takes it
  std::string_view anchor;
};

struct StoredResult {
  Value callee;
  Value address;
};

// Where a function stores the results of its calls, in the order of its code.
std::vector<StoredResult> find_stored_results(const Function& function);

// These throw NotFound.
const Function& find_function(Finder& finder, const Wanted& wanted);
void require_known(int major);
Value find_old_generation_limit(CodeFile& code, const Value& heap);

void find_probes(Finder& finder);
// `major` is 0 if the version is not known.
void find_collections(Finder& finder, int major);
void find_modules(Finder& finder, int major);
void find_stalls(Finder& finder, int major);

}  // namespace hookline::node
