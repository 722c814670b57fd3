// Puts a page together from the files in assets/, under a policy that lets only those run.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/embedded.h"

namespace hookline {

EmbeddedFiles embedded_page_assets();
EmbeddedFiles embedded_chart_library();

struct Document {
  std::string_view kind;
  std::string title;                      // any bytes
  std::string subtitle;                   // any bytes
  std::string body;                       // HTML
  std::string data;                       // JSON
  std::vector<std::string_view> scripts;  // of assets/, beyond those of every page
};

std::string render_document(const Document& document);

std::string_view page_asset(std::string_view name);

// Replaces each {{name}}. What is put in is not searched again.
std::string fill_template(
    std::string_view text,
    std::initializer_list<std::pair<std::string_view, std::string_view>> values);

// Any bytes as the text of an element or a quoted attribute, with controls spelled out.
std::string html_text(std::string_view bytes);

std::string base64(std::string_view bytes);

}  // namespace hookline
