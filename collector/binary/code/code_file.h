// The functions of one file: by name, by an anchor, or by whom they call. Each is decoded once.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "binary/code/pieces.h"
#include "binary/code/references.h"
#include "binary/code/symbols.h"

namespace hookline {

using Functions = std::vector<const Function*>;

// Whatever looks for something here throws NotFound if the file has none or several.
class CodeFile {
 public:
  CodeFile(const Fd& file, const ElfFile& elf, Machine machine) : image_{file, elf, machine} {}
  CodeFile(const CodeFile&) = delete;
  CodeFile& operator=(const CodeFile&) = delete;

  [[nodiscard]] const Image& image() const { return image_; }
  [[nodiscard]] const Symbols& symbols() const { return symbols_; }

  const Function& function_at(Address entry, std::uint64_t size = 0);
  const Function& exported_function(std::string_view name);
  // By Symbols::named.
  const Function& named_function(std::string_view name);
  // The same, but it is refused if nothing leads to it, as when every call was inlined. That takes
  // a search of all the code, which a function can be spared if its callers are compiled apart.
  const Function& called_function(std::string_view name);

  // Saves passes over the code, if it is called with all that will be asked for below.
  void expect(std::initializer_list<std::span<const Address>> groups);

  // The functions that mention any of these addresses. There may be none.
  Functions users_of(std::span<const Address> targets);
  // Where code mentions them, which costs no decoding.
  std::vector<Mention> mentions_of(std::span<const Address> targets);
  // The places of those, apart from the linker's stubs.
  std::vector<Address> places_with(std::span<const Address> targets);
  // The entries of the functions that those places belong to.
  std::vector<Address> entries_for(std::span<const Address> places);
  // Those functions. Of one that is too large it gives the pieces with a wanted instruction, of
  // which there must be one.
  Functions owners_or_pieces(std::span<const Address> places, const InstructionTest& is_wanted);
  // All by which code can reach something that the file exports: its own address, the slots that
  // hold it, and the linker's stubs that jump through those.
  std::vector<Address> ways_to(Address target);

  // The one function among these that can run. BOLT leaves the original beside its rewritten copy.
  [[nodiscard]] const Function& only(Functions functions, std::string_view what) const;

 private:
  Image image_;
  Symbols symbols_{image_};
  std::map<Address, Function> functions_;
  std::list<Function> pieces_;
  std::map<Address, std::vector<Address>> mentions_;  // places, by target
};

// Whether a call of it leads to another file's function of that name.
bool calls_import(const Image& image, const Value& callee, std::string_view name);

// The instructions that add one to a word in memory, with that word's address.
std::vector<std::pair<Address, Value>> find_increments(const Function& function);

}  // namespace hookline
