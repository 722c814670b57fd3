#include "outputs/page/document.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "base/embedded.h"
#include "base/error.h"
#include "base/gzip.h"
#include "base/text.h"
#include "base/version.h"

namespace hookline {
namespace {

const EmbeddedFile& find_asset(std::string_view name) {
  const auto assets = embedded_page_assets();
  const auto asset = std::ranges::find(assets, name, &EmbeddedFile::name);
  if (asset == assets.end()) throw Error{"this build lacks the page's file {}", name};
  return *asset;
}

// How a Content-Security-Policy names the one text that it allows.
std::string hash_source(const EmbeddedFile& file) {
  std::string digest;
  for (size_t at = 0; at < file.sha256.size(); at += 2)
    digest += static_cast<char>(parse_integer<unsigned>(file.sha256.substr(at, 2), 16).value_or(0));
  return fmt::format("'sha256-{}'", base64(digest));
}

}  // namespace

std::string_view page_asset(std::string_view name) { return find_asset(name).bytes; }

std::string fill_template(
    std::string_view text,
    std::initializer_list<std::pair<std::string_view, std::string_view>> values) {
  std::string filled;
  for (size_t open = text.find("{{"); open != std::string_view::npos; open = text.find("{{")) {
    const size_t close = text.find("}}", open);
    const std::string_view name = text.substr(open + 2, close - open - 2);
    const auto* value =
        std::ranges::find_if(values, [name](const auto& entry) { return entry.first == name; });
    if (value == values.end() || close == std::string_view::npos)
      throw Error{"the page's template asks for '{}', which has no value", name};
    filled.append(text.substr(0, open)).append(value->second);
    text.remove_prefix(close + 2);
  }
  return filled.append(text);
}

std::string html_text(std::string_view bytes) {
  std::string text;
  for (const char byte : printable(bytes)) {
    if (std::string_view{"&<>\"'"}.find(byte) == std::string_view::npos) {
      text += byte;
    } else {
      text += fmt::format("&#{};", int{byte});
    }
  }
  return text;
}

std::string base64(std::string_view bytes) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  text.reserve(bytes.size() / 3 * 4 + 4);
  for (size_t start = 0; start < bytes.size(); start += 3) {
    const std::string_view group = bytes.substr(start, 3);
    std::uint32_t bits = 0;
    for (size_t at = 0; at < 3; ++at)
      bits = bits << 8U | (at < group.size() ? static_cast<unsigned char>(group[at]) : 0U);
    for (size_t at = 0; at < 4; ++at)
      text += at <= group.size() ? digits[bits >> (18 - 6 * at) & 63U] : '=';
  }
  return text;
}

std::string render_document(const Document& document) {
  std::string scripts;
  std::string hashes;
  const auto add_script = [&](const EmbeddedFile& file) {
    scripts.append("<script>").append(file.bytes).append("</script>\n");
    hashes.append(hashes.empty() ? "" : " ").append(hash_source(file));
  };
  add_script(embedded_chart_library().front());
  for (const char* name : {"format.js", "document.js", "table.js", "plot.js", "distribution.js"})
    add_script(find_asset(name));
  for (const std::string_view name : document.scripts) add_script(find_asset(name));

  // Packed, the data is a third of the size, and none of its text can end its element.
  const EmbeddedFile& style = find_asset("page.css");
  return fill_template(page_asset("document.html"), {{"script_hashes", hashes},
                                                     {"style_hash", hash_source(style)},
                                                     {"style", style.bytes},
                                                     {"version", version},
                                                     {"kind", document.kind},
                                                     {"title", html_text(document.title)},
                                                     {"subtitle", html_text(document.subtitle)},
                                                     {"body", document.body},
                                                     {"data", base64(gzip(document.data))},
                                                     {"scripts", scripts}});
}

}  // namespace hookline
