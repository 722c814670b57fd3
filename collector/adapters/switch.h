#pragma once

#include <map>
#include <string>
#include <string_view>

namespace hookline {

class TomlTable;

// A setting that a runtime must be started with before some of its probes fire.
struct Switch {
  std::string variable;
  std::string value;  // `{file}` stands for the path of `file_text`
  bool append = false;
  std::string file_name{};
  std::string file_text{};
  std::string same_as{};  // another value that has the same effect
  std::string by_hand{};  // what the user of `attach` must do
  std::string cost{};
  std::string inside{};       // the runtime in which the audit library turns it on, if any
  std::string flag_symbol{};  // a byte of the executable that is not 0 while it is on
  std::string gap_after{};    // a method whose call shows that the switch misses some calls
  std::string gap_symbol{};   // a pointer that is null once that method has been called
  std::string gap{};          // which calls those are

  // Whether it is one option among others in its variable, which a later one can override.
  [[nodiscard]] bool is_option() const { return append && (file_name.empty() || !same_as.empty()); }
  // To end a sentence with.
  [[nodiscard]] std::string cost_clause() const { return cost.empty() ? "" : "; " + cost; }
  [[nodiscard]] std::string value_for(std::string_view file_path) const;
};

// The switches that `run` has turned on, each with what it did. That continues "hookline ...".
using SetSwitches = std::map<const Switch*, std::string>;

// From one table of an adapter's [switches]. Throws Error.
Switch read_switch(const TomlTable& table);

}  // namespace hookline
