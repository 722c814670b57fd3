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

  // The text of the file that the table has for a key. It cannot be read if there is none.
  JavaText look_up_text(Recipe& recipe, const Term& key,
                        const std::map<std::uint64_t, Address>& texts) const;
  // The same by an object's class. `describe` gets the table of virtual functions of each class in
  // the file, and gives 0 for one that is not wanted.
  JavaText look_up_class(Recipe& recipe, const Term& object,
                         const std::function<Address(Address table)>& describe) const;
  // Whether such a table has any function of that class in the same place as the model table has.
  [[nodiscard]] std::function<bool(Address table)> test_for_heir_of(std::string_view mangled_class,
                                                                    std::string_view model) const;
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
