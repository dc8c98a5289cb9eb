#include "mods/assembly/config/front_matter.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <vector>

#include <re2/re2.h>
#include <yaml-cpp/yaml.h>

#include "modrail/base/text.hpp"

namespace modrail::mods::config {
namespace {

constexpr int kYamlValuesMax = 2'000;  // Aliases can make a few lines stand for any number.

Json JsonFromYaml(const YAML::Node& node, int& values_left);

// Calls `take` for each member, and then for those that a merge key adds.
void ForEachYamlMember(const YAML::Node& map, int& values_left, const auto& take) {
  Json merged = Json::array();
  for (const auto& each : map) {
    Json value = JsonFromYaml(each.second, values_left);
    if (each.first.Scalar() == "<<") {
      merged = value.is_array() ? std::move(value) : Json::array({std::move(value)});
    } else {
      take(each.first.Scalar(), std::move(value), /*is_merged=*/false);
    }
  }
  for (const Json& other : merged) {
    for (const auto& [key, value] : other.items()) take(key, value, /*is_merged=*/true);
  }
}

Json JsonFromYaml(const YAML::Node& node, int& values_left) {
  if (--values_left < 0)
    throw YAML::Exception({}, Concat("it has more than ", kYamlValuesMax, " values"));
  Json json;
  if (node.IsSequence()) {
    json = Json::array();
    for (const YAML::Node& each : node) json.push_back(JsonFromYaml(each, values_left));
  } else if (node.IsMap()) {
    ForEachYamlMember(node, values_left, [&](const std::string& key, Json value, bool is_merged) {
      if (!json.emplace(key, std::move(value)).second && !is_merged)
        throw YAML::Exception({}, Concat("the key ", key, " stands twice"));
    });
  } else if (node.IsScalar()) {
    // Without quotes it may be a number or a truth value.
    const auto plain = ParseJson(node.Tag() == "?" ? node.Scalar() : "");
    json = plain && plain.value().is_primitive() ? plain.value() : Json(node.Scalar());
  }
  return json;
}

Result<Json> ParseYamlMap(const std::string& text) {
  try {
    int values_left = kYamlValuesMax;
    Json json = JsonFromYaml(YAML::Load(text), values_left);
    if (json.is_object()) return json;
    return Error{ErrorCode::kInvalidArgument, "not valid YAML: write KEY: VALUE, with the space"};
  } catch (const YAML::Exception& error) {
    return Error{ErrorCode::kInvalidArgument, "not valid YAML: " + error.msg};
  }
}

struct Paragraph {
  std::string key;
  std::string lines;
};

// Each begins at a line that is not indented. Its key is empty if that line has none.
std::vector<Paragraph> SplitParagraphs(const std::string& text) {
  static const RE2 key_line(R"(^["']?([\w-]+)["']?[ \t]*:)");
  static const RE2 goes_on(R"(^([ \t#-]|$))");
  std::vector<Paragraph> paragraphs(1);
  const std::vector<std::string> lines = absl::StrSplit(text, '\n');
  for (const std::string& line : lines) {
    if (std::string key;
        RE2::PartialMatch(line, key_line, &key) || !RE2::PartialMatch(line, goes_on))
      paragraphs.push_back({key});
    paragraphs.back().lines += line + "\n";
  }
  return paragraphs;
}

void AddEntry(FrontMatter& entries, const std::string& key, Result<Json> value) {
  if (!entries.emplace(key, std::move(value)).second)
    entries.at(key) = Error{ErrorCode::kInvalidArgument, "stands twice; join the two"};
}

// A pattern that begins with * and has no quotes is no YAML.
std::string PatternsWithCommas(std::string list) {
  static const RE2 syntax(R"((?m)^\s*- |["'\n])");
  if (list.starts_with('[') && list.ends_with(']')) list = list.substr(1, list.size() - 2);
  RE2::GlobalReplace(&list, syntax, ",");
  return list;
}

void AddParagraph(FrontMatter& entries, const Paragraph& paragraph) {
  static const RE2 inner_key(R"(\n[ \t"']*([\w-]+)["']?[ \t]*[:=])");
  const auto& [key, lines] = paragraph;
  const Result<Json> parsed = ParseYamlMap(lines);
  const bool is_prose = key == "description" || key == "when_to_use" || key == "argument-hint";
  const std::string raw(absl::StripAsciiWhitespace(lines.substr(lines.find(':') + 1)));
  if (key == "description" ? !(parsed && Member(parsed.value(), key).is_string())
                           : is_prose && !parsed) {
    AddEntry(entries, key, Json(raw));
  } else if (key == "paths" && !parsed) {
    AddEntry(entries, key, Json(PatternsWithCommas(raw)));
  } else if (parsed) {
    for (const auto& [name, value] : parsed.value().items()) AddEntry(entries, name, value);
  } else if (!key.empty()) {
    AddEntry(entries, key, parsed.error());
  }
  if (parsed) return;
  // A limit may have slipped into it by a wrong indent.
  const std::string hidden = key.empty() ? "\n" + lines : lines;
  re2::StringPiece rest(hidden);
  for (std::string inner; RE2::FindAndConsume(&rest, inner_key, &inner);)
    entries.emplace(inner, parsed.error());
}

// The library takes a last line such as "tools:Read" for a key without a value.
bool IsAsMeant(const Json& whole) {
  for (const auto& [key, value] : whole.items()) {
    if (key == "description" ? !value.is_string()
                             : value.is_null() && key.find_first_of(":=") != std::string::npos)
      return false;
  }
  return true;
}

}  // namespace

FrontMatter ReadFrontMatter(const std::string& text) {
  FrontMatter entries;
  const Result<Json> whole = ParseYamlMap(text);
  if (whole && IsAsMeant(whole.value())) {
    for (const auto& [key, value] : whole.value().items()) entries.emplace(key, value);
    return entries;
  }
  for (const Paragraph& paragraph : SplitParagraphs(text)) AddParagraph(entries, paragraph);
  return entries;
}

}  // namespace modrail::mods::config
