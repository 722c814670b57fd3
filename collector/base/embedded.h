// Files that the build puts inside the command. cmake/Embed.cmake writes the definitions.
#pragma once

#include <span>
#include <string_view>

namespace hookline {

struct EmbeddedFile {
  std::string_view name;
  std::string_view bytes;
  std::string_view sha256;  // in hexadecimal
};

std::span<const EmbeddedFile> embedded_adapters();
std::span<const EmbeddedFile> embedded_audit_library();
std::span<const EmbeddedFile> embedded_completion();
std::span<const EmbeddedFile> embedded_page_assets();
std::span<const EmbeddedFile> embedded_chart_library();
std::span<const EmbeddedFile> embedded_python_bridge();  // empty in a build without it

}  // namespace hookline
