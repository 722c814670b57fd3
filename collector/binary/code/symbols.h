// Finds functions and variables by name: in the file's own tables, in the compressed table that
// Fedora and its relatives leave in a stripped file, and in a debug file with the same build ID.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "binary/code/image.h"

namespace hookline {

class Symbols {
 public:
  explicit Symbols(const Image& image) : image_{image} {}

  // Nothing unless the file exports exactly one thing under that name.
  [[nodiscard]] std::optional<Address> find_export(std::string_view name) const;
  // Throws NotFound.
  [[nodiscard]] Address exported(std::string_view name) const;

  [[nodiscard]] bool is_exported(Address address) const;

  // Each symbol once. `suffix` is how their names must end.
  [[nodiscard]] std::vector<ElfSymbol> starting_with(std::string_view prefix,
                                                     std::string_view suffix = "") const;

  // By address. Of several names for one function, the shortest is kept.
  [[nodiscard]] std::vector<ElfSymbol> functions() const;

  // A name that ends in * stands for all that begin so, as the overloads of a C++ function do.
  // Nothing if there is none. Throws NotFound if there are several, or if the compiler has made
  // copies of the function, since a probe would then miss some calls.
  [[nodiscard]] std::optional<ElfSymbol> find(std::string_view name) const;
  // Also throws NotFound if there is none.
  [[nodiscard]] ElfSymbol named(std::string_view name) const;

 private:
  struct DebugFile {
    explicit DebugFile(Fd opened)
        : file{std::move(opened)}, elf{file, "its debug file", ElfFile::Kind::debug_file} {}

    Fd file;
    ElfFile elf;
  };

  [[nodiscard]] const std::list<DebugFile>& debug_files() const;

  const Image& image_;
  mutable std::optional<std::list<DebugFile>> debug_files_;
  mutable std::optional<std::vector<Address>> exported_addresses_;  // in order
  mutable std::map<std::string, std::optional<ElfSymbol>, std::less<>> found_;
};

}  // namespace hookline
