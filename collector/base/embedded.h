// Files that the build puts inside the command. cmake/Embed.cmake defines a function that returns
// them, which the folder that owns them declares.
#pragma once

#include <span>
#include <string_view>

namespace hookline {

struct EmbeddedFile {
  std::string_view name;
  std::string_view bytes;
  std::string_view sha256;  // in hexadecimal
};

using EmbeddedFiles = std::span<const EmbeddedFile>;

}  // namespace hookline
