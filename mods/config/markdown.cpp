#include "mods/config/markdown.hpp"

#include <absl/strings/str_replace.h>

#include <set>

#include <re2/re2.h>
#include <yaml-cpp/yaml.h>

#include "modrail/base/text.hpp"
#include "mods/support/files.hpp"

namespace modrail::mods::config {
namespace {

constexpr std::size_t kMarkdownBytesMax = 1024 * 1024;
constexpr int kYamlValuesMax = 2'000;  // Aliases can make a few lines stand for any number.

Json JsonFromYaml(const YAML::Node& node, int& values_left) {
  if (--values_left < 0)
    throw YAML::Exception({}, Concat("it has more than ", kYamlValuesMax, " values"));
  Json json;
  if (node.IsSequence()) {
    json = Json::array();
    for (const YAML::Node& each : node) json.push_back(JsonFromYaml(each, values_left));
  } else if (node.IsMap()) {
    for (const auto& each : node)
      json[each.first.Scalar()] = JsonFromYaml(each.second, values_left);
  } else if (node.IsScalar()) {
    // Without quotes it may be a number or a truth value.
    const auto plain = ParseJson(node.Tag() == "?" ? node.Scalar() : "");
    json = plain && plain.value().is_primitive() ? plain.value() : Json(node.Scalar());
  }
  return json;
}

Result<Markdown> ReadMarkdown(const fs::path& file) {
  BOOST_OUTCOME_TRY(const std::string bytes, ReadFile(file, kMarkdownBytesMax, {}));
  if (bytes.find('\0') != std::string::npos)
    return Error{ErrorCode::kInvalidArgument, "it is not UTF-8; save it as UTF-8"};
  const std::string text = absl::StrReplaceAll(ValidUtf8(std::string(WithoutBom(bytes))),
                                               {{"\r\n", "\n"}, {"\r", "\n"}});
  static const RE2 with_front_matter(R"((?s)\s*---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|$)(.*))");
  static const RE2 entry(R"((?m)(^([\w-]+)[ \t]*:.*(?:\n(?:[ \t#-].*|$))*))");
  Markdown markdown{file};
  std::string front_matter;
  if (!RE2::FullMatch(text, with_front_matter, &front_matter, &markdown.body)) markdown.body = text;
  re2::StringPiece rest(front_matter);
  for (std::string lines, key; RE2::FindAndConsume(&rest, entry, &lines, &key);)
    markdown.entries[key] = lines;
  return markdown;
}

// Adds `path` if it is a file, or else the markdown files beneath it.
void FindMarkdown(const fs::path& path, std::set<fs::path>& files) {
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored)) files.insert(path.lexically_normal());
  for (fs::recursive_directory_iterator
           each(path, fs::directory_options::skip_permission_denied, ignored),
       end;
       each != end; each.increment(ignored)) {
    if (each->path().extension() == ".md") files.insert(each->path().lexically_normal());
  }
}

}  // namespace

Result<Json> Markdown::Value(const std::string& key) const {
  if (!entries.contains(key)) return Json();
  try {
    int values_left = kYamlValuesMax;
    return JsonFromYaml(YAML::Load(entries.at(key))[key], values_left);
  } catch (const YAML::Exception& error) {
    return Error{ErrorCode::kInvalidArgument, "not valid YAML: " + error.msg};
  }
}

std::vector<Markdown> ReadMarkdownFiles(Loaded& loaded, const std::string& kind) {
  std::vector<Markdown> all;
  const auto read_all = [&](const std::vector<fs::path>& places, const Plugin* plugin,
                            Layer layer) {
    std::set<fs::path> files;
    for (const fs::path& place : places) FindMarkdown(place, files);
    for (const fs::path& file : files) {
      if (auto markdown = ReadMarkdown(file)) {
        all.push_back(std::move(markdown).value());
        all.back().plugin = plugin;
        all.back().layer = layer;
      } else {
        loaded.problems.push_back({file, "", Problem::Level::kWarning, markdown.error().message});
      }
    }
  };
  for (const Plugin& plugin : loaded.plugins) {
    std::vector<fs::path> places{plugin.root / kind};
    for (const Json& named : Member(plugin.manifest, kind)) {
      if (named.is_string()) places.push_back(plugin.root / named.get<std::string>());
    }
    read_all(places, &plugin, Layer::kUser);
  }
  const Places& places = loaded.places;
  for (const fs::path& folder : {places.claude, places.config}) {
    if (!folder.empty()) read_all({folder / kind}, nullptr, Layer::kUser);
  }
  if (loaded.root / ".claude" != places.claude)
    read_all({loaded.root / ".claude" / kind}, nullptr, Layer::kProject);
  read_all({loaded.root / ".modrail" / kind}, nullptr, Layer::kProject);
  return all;
}

}  // namespace modrail::mods::config
