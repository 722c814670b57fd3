// Where HotSpot keeps what its function probes read.
//
// The table gHotSpotVMStructs (vm_structs.h) has its names and addresses in the file, but gets its
// offsets only when the JVM starts. So the file tells where each offset will be, and a recipe reads
// it from the process. What the table lacks comes from the code that uses it.
#pragma once

#include <map>
#include <string>

#include "binary/code/finder.h"

namespace hookline::hotspot {

struct JavaText {
  Term bytes;
  Term length;
};

// All members throw NotFound.
class Layout {
 public:
  explicit Layout(CodeFile& code) : code_{code} {}

  JavaText name_of_class(Recipe& recipe, const Term& klass) const;
  Term class_of(Recipe& recipe, const Term& object) const;

  struct List {
    Term length;
    Term elements;
  };
  // A GrowableArray of pointers, by the variable that points to it. The hit is no event without
  // one.
  List list_at(Recipe& recipe, std::string_view variable) const;

  // For each class whose table of virtual functions has a name like that, what `describe` makes of
  // that table. It gives the address of a text, and 0 for a class that is none of those wanted.
  Term look_up_class(Recipe& recipe, const Term& object, std::string_view part_of_name,
                     const std::function<Address(Address table)>& describe) const;
  // The place of a virtual function in such a table.
  [[nodiscard]] std::uint64_t slot_of(std::string_view function, std::string_view table) const;

 private:
  [[nodiscard]] std::optional<Address> find_entry(std::string_view type,
                                                  std::string_view field) const;

  Term offset_of(Recipe& recipe, std::initializer_list<std::string_view> types,
                 std::string_view field) const;
  [[nodiscard]] Address class_pointer_setting(std::string_view name) const;

  CodeFile& code_;
  // The entries' addresses, by that of their type's name.
  mutable std::optional<std::map<Address, std::vector<Address>>> entries_;
};

}  // namespace hookline::hotspot
