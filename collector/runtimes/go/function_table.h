// The table by which a Go program names its own functions (.gopclntab). Stripping leaves it alone.
//
// The way in is the runtime's description of its module, since the table's own section has another
// name, or none, with each way of linking. The file is untrusted, and a wrong entry would put a
// breakpoint inside an instruction. So the table is refused as a whole unless its entries rise in
// order, agree with their records, and span exactly the code that the module has.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "binary/code/image.h"
#include "runtimes/go/layout.h"

namespace hookline::go {

struct TableEntry {
  std::string name;
  Address name_address;
  Extent code;
  // Written in assembly, made by the compiler to adapt a call, or special to the runtime.
  bool is_special;
};

struct SourcePlace {
  std::string function;
  std::string file;
  std::uint32_t line = 0;
  bool is_wrapper = false;  // the compiler made the function, to adapt a call
};

// What the table says of one instruction.
struct CodePlace {
  std::vector<SourcePlace> sources;  // any inlined functions, the innermost first, and then its own
  bool has_frame = false;
};

// All members throw NotFound.
class FunctionTable {
 public:
  using NameTest = std::function<bool(std::string_view)>;

  FunctionTable(const Image& image, const Version& version);

  [[nodiscard]] std::vector<TableEntry> entries_named(const NameTest& is_wanted) const;
  // The functions of which the compiler has left some code inside another.
  [[nodiscard]] std::set<std::string> inlined_named(const NameTest& is_wanted) const;
  // Where the descriptions of the program's types lie, and their names.
  [[nodiscard]] Extent types() const;
  // Where the code of all its functions lies.
  [[nodiscard]] Extent text() const;
  [[nodiscard]] CodePlace place_of(Address address) const;

 private:
  struct Record;
  class RecordReader;

  [[nodiscard]] Address module_word(size_t number) const;
  [[nodiscard]] Extent module_slice(size_t first_word, size_t item_bytes) const;
  void for_each_record(const std::function<void(const Record&)>& visit) const;
  [[nodiscard]] std::uint8_t kind_of_wrappers() const;

  const Image& image_;
  const Version& version_;
  Address module_;
  mutable std::optional<std::uint8_t> kind_of_wrappers_;
};

}  // namespace hookline::go
