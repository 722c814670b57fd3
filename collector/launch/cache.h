// Files that a traced command must be able to open by name. They are named by their content and
// left in place, because a descendant may outlive the collector and still look for them.
#pragma once

#include <string>
#include <string_view>

namespace hookline {

// Returns the file's absolute path. Throws Error.
std::string publish_file(std::string_view name, std::string_view bytes);

}  // namespace hookline
