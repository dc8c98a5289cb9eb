#include "engine/src/history/import/codex_patch.hpp"

#include <absl/strings/ascii.h>

namespace modrail::engine {
namespace {

struct PatchedFile {
  enum class Kind { kAdded, kUpdated, kDeleted };
  struct Hunk {
    std::string before;
    std::string after;
  };

  Kind kind = Kind::kUpdated;
  std::string path;
  std::string moves_to;
  std::vector<Hunk> hunks{1};

  void AddLine(std::string_view line) {
    const char mark = line.empty() ? ' ' : line.front();
    if (line.starts_with("@@")) hunks.emplace_back();
    line.remove_prefix(line.empty() ? 0 : 1);
    if (mark == ' ' || mark == '-') hunks.back().before.append(line).push_back('\n');
    if (mark == ' ' || mark == '+') hunks.back().after.append(line).push_back('\n');
  }
};

// Takes the first line off `text`.
std::string_view TakePatchLine(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

// Codex takes a marker with blanks around it, so a guard must see that path too.
std::optional<std::string> AfterMarker(std::string_view line, std::string_view marker) {
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  if (!line.starts_with(marker)) return std::nullopt;
  std::string rest(line.substr(marker.size()));
  absl::StripAsciiWhitespace(&rest);
  return rest;
}

ToolUse EditOfHunks(const std::string& path, const std::vector<PatchedFile::Hunk>& hunks) {
  PatchedFile::Hunk whole;
  Json edits = Json::array();
  for (const auto& [before, after] : hunks) {
    if (before.empty() && after.empty()) continue;
    whole.before += before;
    whole.after += after;
    edits.push_back({{"old_string", before}, {"new_string", after}});
  }
  Json input{{"file_path", path}, {"old_string", whole.before}, {"new_string", whole.after}};
  if (edits.size() > 1) input["edits"] = std::move(edits);
  return {"", "Edit", std::move(input)};
}

std::vector<ToolUse> CallsOfFiles(const std::vector<PatchedFile>& files,
                                  const std::string& folder) {
  std::vector<ToolUse> calls;
  for (const PatchedFile& file : files) {
    const std::string path = PathFrom(folder, file.path);
    const bool moves = !file.moves_to.empty();
    if (file.kind == PatchedFile::Kind::kAdded)
      calls.push_back({"", "Write", {{"file_path", path}, {"content", file.hunks.back().after}}});
    if (file.kind == PatchedFile::Kind::kDeleted || moves)
      calls.push_back({"", "Write", {{"file_path", path}, {"content", ""}, {"deletes", true}}});
    if (file.kind == PatchedFile::Kind::kUpdated)
      calls.push_back(EditOfHunks(moves ? PathFrom(folder, file.moves_to) : path, file.hunks));
  }
  return calls;
}

}  // namespace

std::vector<ToolUse> CallsOfPatch(std::string_view patch, const std::string& folder) {
  using enum PatchedFile::Kind;
  std::vector<PatchedFile> files;
  while (!patch.empty()) {
    const std::string_view line = TakePatchLine(patch);
    // Among an update's lines, one that begins with a blank is the file's own text.
    const bool is_text = !files.empty() && files.back().kind == kUpdated && line.starts_with(' ');
    const std::string_view marker = is_text ? "" : line;
    if (AfterMarker(marker, "*** End Patch")) break;
    if (const auto added = AfterMarker(marker, "*** Add File:")) {
      files.push_back({kAdded, *added});
    } else if (const auto updated = AfterMarker(marker, "*** Update File:")) {
      files.push_back({kUpdated, *updated});
    } else if (const auto deleted = AfterMarker(marker, "*** Delete File:")) {
      files.push_back({kDeleted, *deleted});
    } else if (!files.empty()) {
      if (const auto target = AfterMarker(marker, "*** Move to:")) files.back().moves_to = *target;
      files.back().AddLine(line);
    }
  }
  return CallsOfFiles(files, folder);
}

std::vector<ToolUse> CallsOfChanges(const Json& changes, const std::string& folder) {
  using enum PatchedFile::Kind;
  if (!changes.is_object()) return {};
  std::vector<PatchedFile> files;
  for (const auto& [path, change] : changes.items()) {
    const std::string& type = StringMember(change, "type");
    PatchedFile& file = files.emplace_back(PatchedFile{kUpdated,
                                                       path,
                                                       StringMember(change, "move_path"),
                                                       {{"", StringMember(change, "content")}}});
    if (type == "add") file.kind = kAdded;
    if (type == "delete") file.kind = kDeleted;
    std::string_view diff = StringMember(change, "unified_diff");
    diff.remove_prefix(std::min(diff.find("@@"), diff.size()));
    while (!diff.empty()) file.AddLine(TakePatchLine(diff));
  }
  return CallsOfFiles(files, folder);
}

}  // namespace modrail::engine
