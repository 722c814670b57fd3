//   sapling [--statistics] FILE
//   HOOKLINE_AGENTS=hookline-coverage.so=file=coverage.info sapling tour.sap
#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <iostream>

#include "sapling.h"

int main(int count, char** words) try {
  const bool wants_statistics = count == 3 && words[1] == std::string_view{"--statistics"};
  if (count != 2 && !wants_statistics) {
    std::cerr << "usage: sapling [--statistics] FILE\n";
    return 2;
  }
  sapling::Program program{words[count - 1], ""};
  std::ifstream file{program.path};
  if (!file) throw std::runtime_error{"cannot read " + program.path + ": " + std::strerror(errno)};
  program.text.assign(std::istreambuf_iterator{file}, {});

  try {
    sapling::parse(program);
    const sapling::Reported source = sapling::report(program);
    const auto [calls, statements, clones, folds, unfolds] = sapling::run(program, source.get());
    if (wants_statistics) {
      std::cout << "calls: " << calls << "\nstatements: " << statements << "\nclones: " << clones
                << "\nfolds: " << folds << "\nunfolds: " << unfolds << '\n';
    }
  } catch (const sapling::Error& error) {
    const auto line = std::count(program.text.begin(), program.text.begin() + error.offset, '\n');
    std::cerr << program.path << ':' << line + 1 << ": " << error.what() << '\n';
    return 1;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "sapling: " << error.what() << '\n';
  return 1;
}
