// What Write and Edit did, from their records alone.

#include "environments/files/text_edit.hpp"
#include "modrail/base/text.hpp"
#include "platform/files.hpp"
#include "snapshots/history/steps.hpp"

namespace modrail::snapshots {
namespace {

constexpr std::size_t kEditedBytesMax = 64 << 20;
constexpr std::int64_t kFragmentLinesMax = 1'000'000;

struct Versions {
  std::optional<std::string> before;  // None if there was no such file.
  std::string after;
};

std::optional<std::string> Edited(std::string text, const Json& input) {
  for (const Json& edit : input.contains("edits") ? Member(input, "edits") : Json::array({input})) {
    const std::string& old_text = StringMember(edit, "old_string");
    const std::string& new_text = StringMember(edit, "new_string");
    if (old_text.empty()) {
      text = new_text;
      continue;
    }
    auto replaced = environments::ReplaceText(text, old_text, new_text, kEditedBytesMax);
    if (replaced.count == 0 || (replaced.count > 1 && Member(edit, "replace_all") != true))
      return std::nullopt;
    text = std::move(replaced.content);
  }
  return text;
}

// `known` is what the session's last edit has left in that file.
std::optional<Versions> WholeVersions(const RecordedEdit& edit,
                                      const std::optional<std::string>& known) {
  const Json& structured = edit.result.structured;
  std::optional<std::string> before = known;
  for (const char* key : {"originalFile", "originalFileContents"}) {
    if (Member(structured, key).is_string()) before = StringMember(structured, key);
  }
  if (edit.tool == "Write") {
    const std::string& content =
        StringMember(structured.contains("content") ? structured : edit.input, "content");
    const bool creates =
        Member(structured, "type") == "create" || edit.result.text().starts_with("File created");
    if (!creates && !before) return std::nullopt;
    return Versions{creates ? std::nullopt : before, content};
  }
  const bool creates = edit.input.contains("old_string") &&
                       StringMember(edit.input, "old_string").empty() &&
                       before.value_or("").empty();
  if (!creates && !before) return std::nullopt;
  auto after = Edited(before.value_or(""), edit.input);
  if (!after) return std::nullopt;
  return Versions{creates ? std::nullopt : before, std::move(*after)};
}

// The recorded hunks at their places, among lines that no file has.
std::optional<Versions> FragmentVersions(const RecordedEdit& edit) {
  Versions versions{""};
  std::int64_t line = 1;
  for (const Json& hunk : Member(edit.result.structured, "structuredPatch")) {
    const Json& start = Member(hunk, "oldStart");
    if (!start.is_number_integer() || start > kFragmentLinesMax) return std::nullopt;
    for (; line < start; ++line) {
      for (std::string* text : {&*versions.before, &versions.after})
        *text += Concat("(line ", line, " is not known)\n");
    }
    for (const Json& each : Member(hunk, "lines")) {
      const std::string text = each.is_string() ? each.get<std::string>() + "\n" : "\\";
      if (text[0] == ' ' || text[0] == '+') versions.after += text.substr(1);
      if (text[0] == ' ' || text[0] == '-') versions.before->append(text, 1), ++line;
    }
  }
  return versions.before == versions.after ? std::nullopt : std::optional(versions);
}

}  // namespace

std::vector<Step> StepsOfEdits(Objects& objects, const Ledger& ledger) {
  const auto state_of = [&](const std::optional<std::string>& text) {
    constexpr int kAssumedMode = 0644;
    return text ? FileState{FileState::Kind::kFile, kAssumedMode, objects.Put(*text)} : FileState();
  };
  std::vector<Step> steps;
  std::map<std::string, std::optional<std::string>> known;
  for (const RecordedEdit& edit : ledger.edits) {
    Step& step = steps.emplace_back(
        Step{Author::kAgent, edit.position, edit.owner, edit.position.time_ms * 1000});
    step.tool_use_id = edit.tool_use_id;
    step.tool = edit.tool;
    if (edit.tool == "Bash") continue;
    const std::filesystem::path path =
        std::filesystem::path(edit.path).lexically_relative(ledger.root);
    if (!IsWithin(edit.path, ledger.root) || path == "." || std::ranges::count(path, ".git") != 0) {
      step.aside = edit.path;
      continue;
    }
    std::optional<std::string>& last = known[edit.path];
    std::optional<Versions> versions = WholeVersions(edit, last);
    last = versions ? std::optional(versions->after) : std::nullopt;
    if (edit.tool == "Write" && !versions) last = StringMember(edit.input, "content");
    step.is_fragment = !versions;
    if (!versions) versions = FragmentVersions(edit);
    if (versions)
      step.changes.push_back({path, state_of(versions->before), state_of(versions->after)});
    if (!versions) step.unknown = Concat("its record lacks what ", path.native(), " held before");
  }
  return steps;
}

}  // namespace modrail::snapshots
