// Ruby's function probes. ruby.toml says which events they make.
#pragma once

#include "binary/code/finder.h"
#include "runtimes/ruby/layout.h"

namespace hookline::ruby {

// The names of notes. Those of a call are added to its frame, which is a multiple of eight.
enum NoteName : std::uint64_t {
  collection_note = 1,
  cause_note,
  sweep_note,
  file_note,
  asked_note,
  raise_note
};

// The texts by which functions are found.
struct Anchors {
  std::vector<Address> pause;
  std::vector<Address> raise;
  std::vector<Address> overflow;
  std::vector<Address> load;
};

void find_probes(Finder& finder);

void find_collections(Finder& finder, const Layout& layout, const Anchors& anchors);
void find_loaded_files(Finder& finder, const Layout& layout, const Anchors& anchors);
void find_exceptions(Finder& finder, const Layout& layout, const Anchors& anchors);

// Fibers matter only to calls, so a file without probes for those has no ways. Both throw NotFound.
std::vector<Address> find_ways_to_transfer(Finder& finder);
void find_fibers(Finder& finder, std::span<const Address> ways_to_transfer);

}  // namespace hookline::ruby
