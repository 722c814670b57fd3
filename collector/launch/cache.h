// Files that a traced command must be able to open by name. They are named by their content and
// left in place, because a descendant may outlive the collector and still look for them.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace hookline {

// Returns the file's absolute path. Throws Error.
std::string publish_file(std::string_view name, std::string_view bytes);

// The same for files that must keep their names, which may begin with one subfolder.
std::string publish_folder(std::string_view name,
                           const std::map<std::string, std::string_view>& files);

}  // namespace hookline
