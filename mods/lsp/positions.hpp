#pragma once

// The protocol names files by URIs and counts UTF-16 units from 0. The model has paths, and counts
// characters from 1.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "modrail/base/json.hpp"

namespace modrail::mods::lsp {

std::string UriOf(const std::string& path);
// Nothing unless it is the URI of a file.
std::optional<std::string> PathOfUri(const std::string& uri);

// From 0, or 0 if `object` has no such number.
std::int64_t CountIn(const Json& object, std::string_view key);

// A file's text as a server is given it: valid UTF-8 without a byte-order mark.
class Document {
 public:
  explicit Document(std::string_view bytes = {});

  const std::string& text() const { return text_; }
  std::int64_t line_count() const { return std::ssize(starts_); }
  // From 0, without its line break. Empty if there is none.
  std::string_view Line(std::int64_t index) const;
  // The protocol's position. One past the end of its line is that end.
  Json PositionOf(std::int64_t line, std::int64_t character) const;
  // The inverse, as "LINE:CHARACTER".
  std::string InWords(const Json& position) const;

 private:
  std::string text_;
  std::vector<std::size_t> starts_{0};
};

}  // namespace modrail::mods::lsp
