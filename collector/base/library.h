// A shared library that one feature needs, so that the other commands do not pay for loading it.
#pragma once

#include <initializer_list>

namespace hookline {

class Library {
 public:
  struct Need {
    const char* purpose;  // ends "cannot ..."
    const char* name;
    const char* debian_package;
    const char* least_version;
  };

  // Loads the first of the files that it can, or throws Error. It is never unloaded, because one
  // of its threads may outlive its user.
  Library(Need need, std::initializer_list<const char*> files);

  // Null if neither it nor a library that it loads has the symbol.
  [[nodiscard]] void* look_up(const char* symbol) const;

  // Throws Error.
  template <typename Function>
  Function* function(const char* symbol) const {
    return reinterpret_cast<Function*>(require(symbol));
  }

 private:
  [[nodiscard]] void* require(const char* symbol) const;

  Need need_;
  void* handle_ = nullptr;
};

}  // namespace hookline

// Declares a member `name`, which points to the function that the header calls prefix##name.
#define HOOKLINE_LIBRARY_FUNCTION(library, prefix, name) \
  decltype(::prefix##name)* name = library.function<decltype(::prefix##name)>(#prefix #name)
