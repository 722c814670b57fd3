// CPython's function probes. cpython.toml says which events they make.
#pragma once

#include "binary/code/finder.h"
#include "runtimes/cpython/layout.h"

namespace hookline::cpython {

// The names of notes. The first five are of a call, and are added to its frame, which is a multiple
// of eight.
enum NoteName : std::uint64_t {
  collection_note = 1,
  pause_note,
  import_note,
  body_note,
  cause_note,
  open_imports_note,
  failed_import_note,
  wait_note,
  asked_note
};

// The texts by which functions are found.
struct Anchors {
  std::vector<Address> collector;
  std::vector<Address> import;
  std::vector<Address> lock;
  std::vector<Address> traceback;  // the ways to PyTraceBack_Here
};

void find_probes(Finder& finder);

void find_collections(Finder& finder, const Layout& layout, const Anchors& anchors);
void find_imports(Finder& finder, const Layout& layout, const Anchors& anchors);
void find_exceptions(Finder& finder, const Layout& layout, const Anchors& anchors);
void find_lock_waits(Finder& finder, const Layout& layout, const Anchors& anchors);

// A built-in function's entry in its module's table points to its documentation, which begins with
// its signature.
const Function& builtin_documented_as(CodeFile& code, std::string_view signature);

// The calls by which an import statement has importlib load a module, and the argument that names
// it.
struct ImportCall {
  const Function* function;
  Address address;
  size_t name_argument;
};
std::vector<ImportCall> find_import_calls(CodeFile& code, const Layout& layout,
                                          const Anchors& anchors);

}  // namespace hookline::cpython
