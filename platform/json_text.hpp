#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "modrail/base/json.hpp"

namespace modrail {

// A JSON file of someone else's. An edit keeps every byte that it need not change, and writes what
// it adds with the file's own indentation and line ends.
class JsonText {
 public:
  // Keys and indexes that lead to a value, which must exist.
  using Path = std::vector<std::variant<std::string, std::size_t>>;

  // Fails unless `text` is one object in strict JSON. A blank one counts as empty.
  static Result<JsonText> Parse(std::string text);
  // The same for a file. One that is missing counts as empty.
  static Result<JsonText> Read(const std::filesystem::path& file);
  // Fails if the file no longer holds `as_read`: Claude Code writes to these files too.
  Result<void> Save(const std::filesystem::path& file, const std::string& as_read) const;

  const std::string& text() const { return text_; }
  Json value() const;

  // Adds `value` at the end of a list, or under `key` at the end of an object.
  void Append(const Path& container, const std::string& key, const nlohmann::ordered_json& value);
  void Remove(Path path);
  // Sets the member that `keys` lead to, and adds the objects on the way that are missing. It
  // fails, and changes nothing, if one of those is no object.
  Result<void> Set(const std::vector<std::string>& keys, const Json& value);

 private:
  // A member or an element. `begin` is at its key, if it has one.
  struct Item {
    std::size_t begin;
    std::size_t value;
    std::size_t end;
  };

  explicit JsonText(std::string text) : text_(std::move(text)) {}

  std::size_t EndOfValue(std::size_t at) const;
  std::vector<Item> ItemsOf(const Item& container) const;
  std::size_t IndexOf(const std::vector<Item>& items, const Path::value_type& step) const;
  Item Find(const Path& path) const;
  std::string IndentAt(std::size_t at) const;

  std::string text_;
};

}  // namespace modrail
