// Go's function probes. go.toml says which events they make.
//
// Every Go program carries the same runtime, with a table that names its functions. Nothing here
// needs a symbol table.
#pragma once

#include "binary/code/finder.h"
#include "runtimes/go/function_table.h"
#include "runtimes/go/layout.h"

namespace hookline::go {

enum NoteName : std::uint64_t { pause_note = 1, reason_note, recovery_note };

inline constexpr std::string_view start_of_cycle = "(*gcControllerState).startCycle";

// One file, and the functions of its package `runtime`, which are named here without that prefix.
class Program {
 public:
  // Throws NotFound.
  explicit Program(Finder& finder);

  [[nodiscard]] Finder& finder() const { return finder_; }
  [[nodiscard]] Machine machine() const { return finder_.image().machine(); }
  [[nodiscard]] const Version& version() const { return version_; }
  [[nodiscard]] const FunctionTable& table() const { return table_; }

  // Null if the linker has dropped it. A wrapper with the same name is passed over.
  [[nodiscard]] const TableEntry* find(std::string_view name) const;
  // These throw NotFound.
  [[nodiscard]] const TableEntry& entry(std::string_view name) const;
  [[nodiscard]] const Function& function(std::string_view name) const;
  [[nodiscard]] Address only_call(const Function& caller, std::string_view callee) const;
  // Adds a probe that each call of that function passes once. `write` gets the function's first
  // four arguments.
  using Arguments = std::function<Term(size_t)>;
  void add_start(std::string_view probe, std::string_view name,
                 const std::function<void(Recipe&, const Arguments&)>& write = {}) const;

 private:
  Finder& finder_;
  Version version_;
  FunctionTable table_;
  std::vector<TableEntry> runtime_;
};

void find_probes(Finder& finder);
void find_collections(const Program& program);
void find_pauses(const Program& program);
void find_panics(const Program& program);
void find_calls(const Program& program);
// Call it once the probes have been added.
void find_stacks(const Program& program);

}  // namespace hookline::go
