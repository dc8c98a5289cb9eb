#include "mods/assembly/config/markdown.hpp"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <map>
#include <set>

#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "platform/files.hpp"

namespace modrail::mods::config {
namespace {

constexpr std::size_t kMarkdownBytesMax = 1024 * 1024;
constexpr const char* kSkillFile = "SKILL.md";

Result<Markdown> ReadMarkdown(const fs::path& file) {
  BOOST_OUTCOME_TRY(const std::string bytes, ReadFile(file, kMarkdownBytesMax, {}));
  if (bytes.find('\0') != std::string::npos)
    return Error{ErrorCode::kInvalidArgument, "it is not UTF-8; save it as UTF-8"};
  const std::string text = absl::StrReplaceAll(ValidUtf8(std::string(WithoutBom(bytes))),
                                               {{"\r\n", "\n"}, {"\r", "\n"}});
  static const RE2 with_front_matter(R"((?s)\s*---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|$)(.*))");
  Markdown markdown{file};
  std::string front_matter;
  if (!RE2::FullMatch(text, with_front_matter, &front_matter, &markdown.body)) markdown.body = text;
  markdown.entries = ReadFrontMatter(front_matter);
  return markdown;
}

// The markdown files at or beneath some places, each with its path from there.
class MarkdownFinder {
 public:
  void Add(const fs::path& path, const fs::path& relative = {}) {
    std::error_code ignored;
    if (!fs::is_directory(path, ignored)) {
      if (relative.empty() ? fs::is_regular_file(path, ignored) : path.extension() == ".md")
        files_.emplace(path.lexically_normal(), relative.empty() ? path.filename() : relative);
    } else if (folders_.insert(RealPath(path)).second) {  // A link may lead in a circle.
      for (fs::directory_iterator each(path, ignored), end; each != end; each.increment(ignored))
        Add(each->path(), relative / each->path().filename());
    }
  }

  const std::map<fs::path, fs::path>& files() const { return files_; }

 private:
  std::map<fs::path, fs::path> files_;
  std::set<fs::path> folders_;
};

std::vector<fs::path> PlacesInPlugin(const Plugin& plugin, const std::string& kind) {
  std::vector<fs::path> places{plugin.root / kind};
  for (const Json* declarations : {&plugin.manifest, &plugin.entry.json}) {
    for (const Json& named :
         Member(*declarations, kind == "output-styles" ? "outputStyles" : kind)) {
      if (named.is_string()) places.push_back(plugin.root / named.get<std::string>());
    }
  }
  return places;
}

using FoundFiles = std::map<fs::path, fs::path>;

// `path` lies in a folder of skills and is none, though it or what it holds may be meant as one.
void ReportStraySkills(Loaded& loaded, const fs::path& path, const FoundFiles& found) {
  const auto warn = [&](const fs::path& file, const char* cure) {
    if (!found.contains(file.lexically_normal()))
      loaded.problems.push_back(
          {file, "", Problem::Level::kWarning, Concat("is not read as a skill; ", cure)});
  };
  std::error_code ignored;
  if (path.filename().string().starts_with('.') || fs::exists(path / ".claude-plugin", ignored))
    return;
  if (path.extension() == ".md" && fs::is_regular_file(path, ignored)) {
    const Result<Markdown> markdown = ReadMarkdown(path);
    if (markdown && markdown.value().entries.contains("description"))
      warn(path, "save it as NAME/SKILL.md");
  }
  for (fs::directory_iterator each(path, ignored), end; each != end; each.increment(ignored)) {
    if (absl::EqualsIgnoreCase(each->path().filename().string(), kSkillFile)) {
      warn(each->path(), "name it SKILL.md, in capitals");
    } else if (fs::exists(each->path() / kSkillFile, ignored)) {
      warn(each->path() / kSkillFile, "move its folder one level up");
    }
  }
}

// A place is a skill's folder, or a folder of those.
FoundFiles SkillsAt(Loaded& loaded, const std::vector<fs::path>& places) {
  std::set<fs::path> others;
  FoundFiles files;
  std::error_code ignored;
  const auto add = [&](const fs::path& folder) {
    const fs::path file = (folder / kSkillFile).lexically_normal();
    if (fs::exists(file, ignored)) files[file] = file.parent_path().filename();
    return files.contains(file);
  };
  for (const fs::path& place : places) {
    if (place.filename() != "skills" && add(place)) continue;
    for (fs::directory_iterator each(place, ignored), end; each != end; each.increment(ignored)) {
      if (!add(each->path())) others.insert(each->path().lexically_normal());
    }
  }
  for (const fs::path& other : others) ReportStraySkills(loaded, other, files);
  return files;
}

void ReadInto(Loaded& loaded, const std::string& kind, const FoundFiles& files,
              const Plugin* plugin, Layer layer, std::vector<Markdown>& all) {
  if (files.empty()) return;
  const bool locked = loaded.limits.plugin_only.contains(kind == "commands" ? "skills" : kind);
  const fs::path top = RealPath(RepositoryTop(loaded.root));
  for (const auto& [file, relative] : files) {
    if (locked && plugin == nullptr && layer != Layer::kManaged) {
      loaded.NoteOff("this file", kPluginOnlyKey, file);
    } else if (auto markdown = ReadMarkdown(file)) {
      // Its text goes to the model, and a cloned project may hold a link to any file.
      if (const fs::path real = RealPath(file); real.extension() != ".md" || !IsWithin(real, top))
        loaded.Distrust(layer, file, "a link to " + real.string());
      all.push_back(std::move(markdown).value());
      all.back().plugin = plugin;
      all.back().layer = layer;
      all.back().relative = relative;
    } else {
      loaded.problems.push_back({file, "", Problem::Level::kWarning, markdown.error().message});
    }
  }
}

}  // namespace

Result<Json> Markdown::Value(const std::string& key) const {
  return entries.contains(key) ? entries.at(key) : Result<Json>(Json());
}

std::string Markdown::Text(const std::string& key) const {
  const Result<Json> value = Value(key);
  if (!value || value.value().is_null() || value.value().is_structured()) return "";
  return value.value().is_string() ? value.value().get<std::string>() : DumpJson(value.value());
}

Result<std::vector<std::string>> Markdown::List(const std::string& key) const {
  BOOST_OUTCOME_TRY(const Json value, Value(key));
  if (value.is_string()) return rules::SplitRules(value.get<std::string>());
  return FromJson<std::vector<std::string>>(value.is_null() ? Json::array() : value);
}

Result<std::vector<std::string>> PathsIn(const FrontMatter& entries) {
  static const RE2 pattern(R"([\s,]*((?:\{[^}]*\}|[^,\s])(?:\{[^}]*\}|[^,])*))");
  const Result<Json> value = entries.contains("paths") ? entries.at("paths") : Result<Json>(Json());
  if (!value)
    return Error{value.error().code, "its paths cannot be read: " + value.error().message};
  std::vector<std::string> paths;
  for (const Json& each : value.value()) {
    if (!each.is_string()) return Error{ErrorCode::kInvalidArgument, "its paths must be texts"};
    re2::StringPiece rest(each.get_ref<const std::string&>());
    for (std::string path; RE2::Consume(&rest, pattern, &path);) {
      BOOST_OUTCOME_TRY(Glob::Compile(path, Glob::Braces::kAlternatives));
      paths.emplace_back(absl::StripAsciiWhitespace(path));
    }
  }
  return paths;
}

void ReportMissingTools(Loaded& loaded, const Markdown& markdown, const std::string& key,
                        const std::vector<std::string>& rules) {
  // Claude Code has given the first ones up too. The others tend what only Bash or Agent can start.
  static const RE2 retired("LS|NotebookRead|MultiEdit|TodoRead");
  static const RE2 tends("BashOutput|KillShell|KillBash|TaskOutput");
  static const RE2 starts(R"((Bash|Agent|Task)(\(.*)?|.*\*)");
  const bool starts_any = std::ranges::any_of(
      rules, [](const std::string& rule) { return RE2::FullMatch(rule, starts); });
  std::set<std::string> missing;
  for (const std::string& rule : rules) {
    const std::string tool = rule.substr(0, rule.find('('));
    if (tool == "Task" || tool.starts_with("mcp__") || tool.ends_with('*') ||
        std::ranges::count(BuiltinTools(), tool) != 0)
      continue;
    if (RE2::FullMatch(tool, retired) || (!starts_any && RE2::FullMatch(tool, tends))) {
      loaded.switched_off.push_back(
          {"unused", Concat(key, ": the tool ", tool, ", which modrail lacks"), markdown.file});
    } else {
      missing.insert(tool);
    }
  }
  if (missing.empty()) return;
  loaded.problems.push_back(
      {markdown.file, key, Problem::Level::kWarning,
       Concat("names ", absl::StrJoin(missing, ", "), ", which modrail lacks")});
}

void ReportUnreadKey(Loaded& loaded, const Markdown& markdown, const std::string& key) {
  static const RE2 describes("version|license|compatibility|metadata|author|tags|category|color");
  if (RE2::FullMatch(key, describes)) {
    loaded.switched_off.push_back({"unused", "the key " + key, markdown.file});
  } else {
    loaded.problems.push_back(
        {markdown.file, key, Problem::Level::kWarning, "has no effect in modrail"});
  }
}

std::vector<Markdown> ReadSkillFilesIn(Loaded& loaded, const fs::path& folder) {
  std::vector<Markdown> all;
  for (const char* own : {".agents", ".claude", ".modrail"}) {
    if (folder != loaded.places.home && folder / own != loaded.places.claude)
      ReadInto(loaded, "skills", SkillsAt(loaded, {folder / own / "skills"}), nullptr,
               Layer::kProject, all);
  }
  return all;
}

std::vector<Markdown> ReadSkillFiles(Loaded& loaded) {
  std::vector<Markdown> all;
  for (const Plugin& plugin : loaded.plugins) {
    FoundFiles files = SkillsAt(loaded, PlacesInPlugin(plugin, "skills"));
    if (std::error_code ignored; files.empty() && fs::exists(plugin.root / kSkillFile, ignored))
      files[plugin.root / kSkillFile] = plugin.name;
    ReadInto(loaded, "skills", files, &plugin, Layer::kUser, all);
  }
  for (const fs::path& folder : FoldersDownTo(loaded.root))
    std::ranges::move(ReadSkillFilesIn(loaded, folder), std::back_inserter(all));
  const Places& places = loaded.places;
  const auto read = [&](const fs::path& folder, const char* name, Layer layer) {
    if (!folder.empty())
      ReadInto(loaded, "skills", SkillsAt(loaded, {folder / name}), nullptr, layer, all);
  };
  read(places.home, ".agents/skills", Layer::kUser);
  read(places.claude, "skills", Layer::kUser);
  read(places.config, "skills", Layer::kUser);
  read(places.managed, ".claude/skills", Layer::kManaged);
  return all;
}

std::vector<Markdown> ReadMarkdownFiles(Loaded& loaded, const std::string& kind) {
  std::vector<Markdown> all;
  const auto read_all = [&](const std::vector<fs::path>& places, const Plugin* plugin,
                            Layer layer) {
    MarkdownFinder finder;
    for (const fs::path& place : places) finder.Add(place);
    ReadInto(loaded, kind, finder.files(), plugin, layer, all);
  };
  for (const Plugin& plugin : loaded.plugins)
    read_all(PlacesInPlugin(plugin, kind), &plugin, Layer::kUser);
  const Places& places = loaded.places;
  for (const fs::path& folder : {places.claude, places.config}) {
    if (!folder.empty()) read_all({folder / kind}, nullptr, Layer::kUser);
  }
  for (const fs::path& folder : FoldersDownTo(loaded.root)) {
    if (folder / ".claude" != places.claude)
      read_all({folder / ".claude" / kind}, nullptr, Layer::kProject);
    read_all({folder / ".modrail" / kind}, nullptr, Layer::kProject);
  }
  if (!places.managed.empty())
    read_all({places.managed / ".claude" / kind}, nullptr, Layer::kManaged);
  return all;
}

}  // namespace modrail::mods::config
