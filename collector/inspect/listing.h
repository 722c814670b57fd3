// What `hookline list` shows of a file: its probes, their fields, and the events they make.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "adapters/adapter.h"
#include "binary/probe_file.h"
#include "inspect/ways.h"

namespace hookline {

struct ListedField {
  std::string name;  // empty where only the USDT note knows the argument
  std::string type;
  size_t argument = 0;
  size_t argument_count = 1;
  std::vector<std::string> flags{};
};

struct ListedProbe {
  std::string provider;
  std::string name;
  size_t sites = 0;
  bool has_semaphore = false;
  bool hot = false;
  bool is_async = false;
  std::vector<ListedField> fields{};
  std::vector<std::string> events{};
  std::vector<std::string> gauges{};
};

struct Listing {
  std::string path;
  std::vector<std::string> runtimes{};
  std::vector<ListedProbe> probes{};
  std::vector<std::string> notices{};
  std::vector<Way> ways{};
  std::string code_of{};  // the built-in runtime whose code it has, with its version
};

Listing make_listing(const std::string& path, const ProbeFile& file,
                     const std::vector<Adapter>& adapters);

std::string render_listings(const std::vector<Listing>& listings);
std::string render_listings_json(const std::vector<Listing>& listings);

}  // namespace hookline
