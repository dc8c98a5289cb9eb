// The output styles that there are, and the one that the settings choose.

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/markdown.hpp"

namespace modrail::mods::config {
namespace {

constexpr const char* kDefaultStyle = "default";
constexpr const char* kKeepsKey = "keep-coding-instructions";
constexpr const char* kForcesKey = "force-for-plugin";

struct StyleFile {
  output_style::Setup style;
  std::string file;
  bool is_forced = false;
};

std::vector<StyleFile> BuiltinStyles() {
  return {
      {{"Concise", "Answer in as few words as the matter allows. Put the result first."}},
      {{"Explanatory",
        "As you work, explain the choices that you make and the patterns that you meet in this "
        "project, in a few sentences each, so that the user learns from them."}},
      {{"Learning",
        "Teach by doing. Explain your choices, and where a few lines hold a real decision, mark "
        "the place with TODO(human) and ask the user to write them."}},
      {{"Proactive",
        "Get on with the work. Where a detail is open, make a sensible choice and say so, "
        "instead of asking."}}};
}

bool IsSwitchedOn(const Markdown& markdown, const char* key) {
  return absl::EqualsIgnoreCase(markdown.Text(key), "true");
}

StyleFile ReadStyle(Loaded& loaded, const Markdown& markdown) {
  std::string name = markdown.Text("name");
  if (name.empty()) name = markdown.file.stem();
  const Plugin* plugin = markdown.plugin;
  for (const auto& [key, value] : markdown.entries) {
    if (key != "name" && key != "description" && key != kKeepsKey &&
        (key != kForcesKey || plugin == nullptr))
      ReportUnreadKey(loaded, markdown, key);
  }
  return {
      {plugin != nullptr ? Concat(plugin->name, ":", name) : name,
       std::string(absl::StripAsciiWhitespace(markdown.body)), IsSwitchedOn(markdown, kKeepsKey)},
      markdown.file,
      plugin != nullptr && IsSwitchedOn(markdown, kForcesKey)};
}

// Of two with one name, the later holds.
std::vector<StyleFile> ReadStyles(Loaded& loaded) {
  std::vector<StyleFile> styles = BuiltinStyles();
  for (const Markdown& markdown : ReadMarkdownFiles(loaded, "output-styles")) {
    StyleFile read = ReadStyle(loaded, markdown);
    std::erase_if(styles,
                  [&](const StyleFile& each) { return each.style.name == read.style.name; });
    styles.push_back(std::move(read));
  }
  return styles;
}

// A plugin's style that is forced goes before the setting.
const StyleFile* ChooseStyle(Loaded& loaded, const std::vector<StyleFile>& styles) {
  const Node setting = loaded.Scalar("outputStyle");
  const std::string name = setting.String().value_or(kDefaultStyle);
  const bool is_default = name.empty() || absl::EqualsIgnoreCase(name, kDefaultStyle);
  auto chosen = std::ranges::find_if(styles, &StyleFile::is_forced);
  if (chosen != styles.end()) {
    if (!is_default && name != chosen->style.name)
      loaded.NoteOff("the output style " + name, chosen->file, setting.file());
    return &*chosen;
  }
  for (const bool exactly : {true, false}) {
    chosen = std::ranges::find_if(styles, [&](const StyleFile& each) {
      return exactly ? each.style.name == name : absl::EqualsIgnoreCase(each.style.name, name);
    });
    if (chosen != styles.end()) return &*chosen;
  }
  if (!is_default)
    setting.Warn("names no output style; there are " +
                 absl::StrJoin(loaded.output_style_names, ", "));
  return nullptr;
}

}  // namespace

void ReadOutputStyles(Loaded& loaded) {
  const std::vector<StyleFile> styles = ReadStyles(loaded);
  loaded.output_style_names = {kDefaultStyle};
  for (const StyleFile& each : styles) loaded.output_style_names.push_back(each.style.name);
  const StyleFile* chosen = ChooseStyle(loaded, styles);
  if (chosen != nullptr) loaded.output_style = chosen->style;
  if (chosen == nullptr || !chosen->is_forced) {
    loaded.other_output_styles.emplace_back();
    for (const StyleFile& each : styles) loaded.other_output_styles.push_back(each.style);
  }
  loaded.output_style.language = loaded.Scalar("language").String().value_or("");
  for (const StyleFile& each : styles) {
    if (&each == chosen || !each.file.empty())
      loaded.output_style_entries.push_back(
          {"style", each.style.name + (&each == chosen ? "" : ", which outputStyle may choose"),
           each.file.empty() ? loaded.Scalar("outputStyle").file() : each.file});
  }
}

}  // namespace modrail::mods::config
