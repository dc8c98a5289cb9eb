#include "platform/json_text.hpp"

#include <absl/strings/str_replace.h>

#include "modrail/base/text.hpp"
#include "platform/files.hpp"

namespace modrail {
namespace {

constexpr const char* kJsonSpace = " \t\r\n";

}  // namespace

Result<JsonText> JsonText::Parse(std::string text) {
  if (WithoutBom(text).find_first_not_of(kJsonSpace) == std::string_view::npos) text = "{}\n";
  BOOST_OUTCOME_TRY(const Json json, ParseJson(WithoutBom(text)));
  if (!json.is_object())
    return Error{ErrorCode::kInvalidArgument, "it must hold one JSON object, {...}"};
  return JsonText(std::move(text));
}

Result<JsonText> JsonText::Read(const std::filesystem::path& file) {
  if (std::error_code error; !std::filesystem::exists(file, error) && !error) return Parse("");
  BOOST_OUTCOME_TRY(std::string bytes, ReadFile(file, JsonLimits().bytes_max, {}));
  return Parse(std::move(bytes));
}

Result<void> JsonText::Save(const std::filesystem::path& file, const std::string& as_read) const {
  const auto is_unchanged = [&]() -> Result<void> {
    const auto now = Read(file);
    if (now && now.value().text() == as_read) return Ok();
    return Error{ErrorCode::kConflict, file.string() + " has changed meanwhile; try again"};
  };
  return ReplaceFile(file, text_, {}, is_unchanged);
}

Json JsonText::value() const { return ParseJson(WithoutBom(text_)).value(); }

std::size_t JsonText::EndOfValue(std::size_t at) const {
  if (std::string_view("\"{[").find(text_[at]) == std::string_view::npos)
    return text_.find_first_of(",]} \t\r\n", at);
  int depth = 0;
  do {
    if (text_[at] == '{' || text_[at] == '[') ++depth;
    if (text_[at] == '}' || text_[at] == ']') --depth;
    if (text_[at++] != '"') continue;
    while (text_[at] != '"') at += text_[at] == '\\' ? 2 : 1;
    ++at;
  } while (depth > 0);
  return at;
}

std::vector<JsonText::Item> JsonText::ItemsOf(const Item& container) const {
  const auto next = [this](std::size_t at) { return text_.find_first_not_of(",: \t\r\n", at); };
  std::vector<Item> items;
  for (std::size_t at = next(container.value + 1); at + 1 < container.end;
       at = next(items.back().end)) {
    const std::size_t value = text_[container.value] == '{' ? next(EndOfValue(at)) : at;
    items.push_back({at, value, EndOfValue(value)});
  }
  return items;
}

// Of two equal keys the last counts, as it does for a parser.
std::size_t JsonText::IndexOf(const std::vector<Item>& items, const Path::value_type& step) const {
  if (const auto* index = std::get_if<std::size_t>(&step)) return *index;
  const auto key_of = [this](const Item& item) {
    return ParseJson(text_.substr(item.begin, EndOfValue(item.begin) - item.begin)).value();
  };
  std::size_t index = items.size() - 1;
  while (key_of(items.at(index)) != std::get<std::string>(step)) --index;
  return index;
}

JsonText::Item JsonText::Find(const Path& path) const {
  Item item{text_.find('{'), text_.find('{'), text_.rfind('}') + 1};
  for (const auto& step : path) {
    const std::vector<Item> items = ItemsOf(item);
    item = items.at(IndexOf(items, step));
  }
  return item;
}

std::string JsonText::IndentAt(std::size_t at) const {
  const std::size_t line = text_.rfind('\n', at) + 1;
  return text_.substr(line, text_.find_first_not_of(" \t", line) - line);
}

void JsonText::Append(const Path& container, const std::string& key,
                      const nlohmann::ordered_json& value) {
  const std::vector<Item> top = ItemsOf(Find({}));
  std::string unit = top.empty() ? "" : IndentAt(top.front().begin);
  if (unit.empty()) unit = "  ";
  const Item whole = Find(container);
  const std::string outer =
      (text_.find("\r\n") == std::string::npos ? "\n" : "\r\n") + IndentAt(whole.value);
  const std::string added =
      Concat(outer, unit, text_[whole.value] == '{' ? DumpJson(key) + ": " : "",
             absl::StrReplaceAll(value.dump(static_cast<int>(unit.size()), unit[0]),
                                 {{"\n", outer + unit}}));
  if (const std::vector<Item> items = ItemsOf(whole); !items.empty()) {
    text_.insert(items.back().end, "," + added);
  } else {
    text_.replace(whole.value + 1, whole.end - whole.value - 2, added + outer);
  }
}

Result<void> JsonText::Set(const std::vector<std::string>& keys, const Json& value) {
  Path path;
  Json present = this->value();
  auto key = keys.begin();
  for (; key != keys.end() && present.contains(*key); ++key) {
    present = Json(present[*key]);
    path.emplace_back(*key);
  }
  if (key == keys.end()) {
    const Item item = Find(path);
    text_.replace(item.value, item.end - item.value, DumpJson(value));
    return Ok();
  }
  if (!present.is_object())
    return Error{ErrorCode::kInvalidArgument, Concat("\"", key[-1], "\" is no object")};
  nlohmann::ordered_json added = value;
  for (auto inner = keys.end() - 1; inner != key; --inner) added = {{*inner, std::move(added)}};
  Append(path, *key, added);
  return Ok();
}

void JsonText::Remove(Path path) {
  const Path::value_type step = path.back();
  path.pop_back();
  const Item whole = Find(path);
  const std::vector<Item> items = ItemsOf(whole);
  const std::size_t index = IndexOf(items, step);
  if (items.size() == 1) {
    text_.erase(whole.value + 1, whole.end - whole.value - 2);
  } else if (index == 0) {
    text_.erase(items[0].begin, items[1].begin - items[0].begin);
  } else {
    text_.erase(items[index - 1].end, items[index].end - items[index - 1].end);
  }
}

}  // namespace modrail
