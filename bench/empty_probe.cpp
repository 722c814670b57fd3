// The floor for any tracer: a BPF program that only returns, on the instruction that the collector
// would probe. It stays attached until its input ends.
//
//   bench_empty_probe FILE PID PROVIDER:NAME best|trap
#include <iostream>

#include "base/error.h"
#include "binary/probe_file.h"
#include "sources/uprobe/links/self_test.h"

namespace {

using namespace hookline;

void hold_empty_probe(const std::string& path, int pid, const std::string& probe, bool force_trap) {
  const Backend backend = choose_backend(std::nullopt);
  bool use_long_nop = false;
  if (!force_trap) {
    Programs programs{{.backend = backend}};
    Closer closer;
    use_long_nop = long_nop_becomes_call(programs, closer);
  }
  const Fd file = open_regular(path);
  std::vector<Uprobe> uprobes;
  for (const ProbeSite& site : read_probe_file(file, path).sites) {
    if (site.probe() == probe)
      uprobes.push_back({site.offset + (use_long_nop ? 1 : 0), site.semaphore_offset, 0});
  }
  const Fd program = load_empty_program(backend);
  const std::vector<Fd> links = link_uprobes(backend, program.get(), file, pid, uprobes);
  std::cin.get();
}

}  // namespace

int main(int count, char** words) {
  try {
    if (count != 5) throw Error{"usage: bench_empty_probe FILE PID PROVIDER:NAME best|trap"};
    hold_empty_probe(words[1], std::stoi(words[2]), words[3], std::string_view{words[4]} == "trap");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
