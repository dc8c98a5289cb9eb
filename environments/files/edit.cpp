// The tools Write, Edit and NotebookEdit.

#include <array>
#include <mutex>
#include <unordered_set>

#include "environments/files/file_call.hpp"
#include "environments/files/notebook.hpp"
#include "environments/files/text_edit.hpp"
#include "modrail/base/text.hpp"

namespace modrail::environments {
namespace {

// The log keeps the file before and after each change, so this is lower than the limit on reading.
constexpr std::size_t kChangeBytesMax = 6 * 1024 * 1024;

Error Unchanged(const FileCall& call, std::string_view why) {
  return {ErrorCode::kInvalidArgument,
          Concat("Nothing was changed in ", call.PathAt("file_path").native(), ": ", why)};
}

// Subagents and sessions work side by side, and one's change must not undo another's.
std::unique_lock<std::mutex> TakeTurnAt(const FileCall& call) {
  static std::array<std::mutex, 64> mutexes;
  return std::unique_lock(mutexes[hash_value(RealPath(call.PathAt("file_path"))) % mutexes.size()]);
}

// Nothing if the file does not exist.
Result<std::optional<std::string>> ReadOriginal(const FileCall& call) {
  auto content = ReadFile(call.PathAt("file_path"), kChangeBytesMax, call.log_files);
  if (content) return std::optional(std::move(content).value());
  if (content.error().code == ErrorCode::kNotFound) return std::optional<std::string>();
  return content.error();
}

Result<void> Store(const FileCall& call, const std::optional<std::string>& original,
                   std::string_view content) {
  if (content.size() > kChangeBytesMax) {
    return Error{ErrorCode::kTooLarge, Concat("the new file would be larger than the limit of ",
                                              kChangeBytesMax, " bytes")};
  }
  const auto is_as_it_was = [&]() -> Result<void> {
    BOOST_OUTCOME_TRY(const auto now, ReadOriginal(call));
    return now == original ? Ok() : Unchanged(call, "it changed just now. Read it again first.");
  };
  return ReplaceFile(call.PathAt("file_path"), content, call.log_files, is_as_it_was);
}

std::size_t Occurrences(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string_view::npos; ++at) ++count;
  return count;
}

bool HasLineAsReadCutIt(std::string_view original, std::string_view content) {
  const auto lines = SplitLines(WithoutBom(content));
  const std::unordered_set<std::string_view> written(lines.begin(), lines.end());
  return std::ranges::any_of(SplitLines(WithoutBom(original)), [&](std::string_view line) {
    return line.size() > kReadLineBytesMax && written.contains(Abbreviate(line, kReadLineBytesMax));
  });
}

constexpr const char* kConversionAdvice = " Convert it to UTF-8 first, or change it through Bash.";

// The model is shown less than some files hold, and must not write that back.
std::optional<std::string> WhyWriteDamages(std::string_view original, std::string_view content) {
  if (IsUtf16(original))
    return Concat("it is UTF-16, and this would change its encoding.", kConversionAdvice);
  if (!IsAscii(content) && !IsUtf8(original) && original.find('\0') == std::string_view::npos) {
    return Concat("its encoding is not UTF-8, so characters beyond ASCII would be damaged.",
                  kConversionAdvice);
  }
  for (const char* mark : {kSecretMask, kErasedMark}) {
    if (Occurrences(content, mark) > Occurrences(original, mark)) {
      return Concat(mark, " may stand for a key or other text in it, which this would destroy. ",
                    "Use Edit on the other parts.");
    }
  }
  if (HasLineAsReadCutIt(original, content))
    return "Read cut a long line short, and this would lose the rest. Use Edit on the other parts.";
  return std::nullopt;
}

// Bytes that are no UTF-8 stay as they are, so an edit in ASCII is safe among them.
std::optional<std::string> WhyEditDamages(const Json& input, std::string_view original,
                                          const Replacement& replaced) {
  if (IsUtf8(original)) return std::nullopt;
  const bool adds_characters = !IsAscii(StringMember(input, "new_string"));
  const bool misses = replaced.count == 0 && !IsAscii(StringMember(input, "old_string"));
  if (adds_characters || misses) {
    return Concat("its encoding is not UTF-8, so only text in ASCII can be found or added.",
                  kConversionAdvice);
  }
  if (!replaced.may_split_character) return std::nullopt;
  return Concat("its encoding is not UTF-8, and old_string may begin within a character.",
                kConversionAdvice);
}

Result<Replacement> Edited(const FileCall& call, const std::optional<std::string>& original) {
  const std::string& old_text = StringMember(call.input, "old_string");
  const std::string& new_text = StringMember(call.input, "new_string");
  const auto refuse = std::bind_front(Unchanged, std::cref(call));
  if (old_text == new_text) return refuse("old_string and new_string are the same.");
  if (old_text.empty()) {
    const std::string present = original.value_or("");
    if (WithoutBom(present).empty()) return Replacement{InStyleOf(present, new_text), 1};
    return refuse("old_string is empty, but the file is not.");
  }
  if (!original) return refuse("it does not exist.");
  if (original->find('\0') != std::string::npos || IsUtf16(*original))
    return refuse("it is binary, or UTF-16.");
  Replacement replaced = ReplaceText(*original, old_text, new_text, kChangeBytesMax);
  if (const auto why = WhyEditDamages(call.input, *original, replaced)) return refuse(*why);
  if (replaced.count == 0) {
    return refuse(
        "old_string is not in it. Read the file, and copy the text with its indentation.");
  }
  if ((replaced.count > 1 || replaced.overlaps) && !call.input.value("replace_all", false)) {
    return refuse(Concat("old_string is in it ",
                         replaced.overlaps ? "several" : Concat(replaced.count),
                         " times. Add some text around it, or set replace_all."));
  }
  if (replaced.content == *original)
    return refuse("the strings differ only in line ends, which Edit keeps. Use Bash for those.");
  return replaced;
}

}  // namespace

Result<ToolResult> WriteWhole(const FileCall& call, Knowledge& knowledge) {
  const std::string path = call.PathAt("file_path");
  const auto turn = TakeTurnAt(call);
  BOOST_OUTCOME_TRY(const auto original, ReadOriginal(call));
  const std::string content = InStyleOf(original.value_or(""), StringMember(call.input, "content"));
  if (original && content != *original) {
    if (const auto why = WhyWriteDamages(*original, content)) return Unchanged(call, *why);
    if (const auto why = knowledge.WhyStale(path, *original)) {
      // From now on it counts as a file that has changed, which must be read to its end.
      if (!knowledge.sighting) knowledge.sighting = SightingOf("");
      return Unchanged(call, *why + ", so that no change is lost.");
    }
  }
  BOOST_OUTCOME_TRY(Store(call, original, content));
  knowledge.sighting = SightingOf(content);
  return ToolResult::Success(
      Concat(original ? "Replaced " : "Created ", path),
      {{"type", original ? "update" : "create"},
       {"filePath", path},
       {"content", content},
       {"structuredPatch", original ? StructuredPatch(*original, content) : Json::array()},
       {"originalFile", original ? Json(*original) : Json()}});
}

Result<ToolResult> EditInPlace(const FileCall& call, Knowledge& knowledge) {
  const std::string path = call.PathAt("file_path");
  const auto turn = TakeTurnAt(call);
  BOOST_OUTCOME_TRY(const auto original, ReadOriginal(call));
  BOOST_OUTCOME_TRY(const Replacement replaced, Edited(call, original));
  // One match is text that the caller has spelled out, but several may be in what it has not seen.
  const auto stale = original ? knowledge.WhyStale(path, *original) : std::nullopt;
  if (stale && knowledge.sighting && replaced.count > 1)
    return Unchanged(call, *stale + ", since replace_all may reach the changes.");
  BOOST_OUTCOME_TRY(Store(call, original, replaced.content));
  if (!stale) knowledge.sighting = SightingOf(replaced.content);
  return ToolResult::Success(
      Concat("Edited ", path, replaced.count > 1 ? Concat(" in ", replaced.count, " places") : ""),
      {{"filePath", path},
       {"oldString", call.input["old_string"]},
       {"newString", call.input["new_string"]},
       {"originalFile", original.value_or("")},
       {"structuredPatch", StructuredPatch(original.value_or(""), replaced.content)},
       {"userModified", false},
       {"replaceAll", call.input.value("replace_all", false)}});
}

Result<ToolResult> EditCell(const FileCall& call, Knowledge& knowledge) {
  constexpr std::size_t kLoggedNotebookBytesMax = 64 * 1024;  // With its images, one is often more.
  const std::string path = call.PathAt("file_path");
  const auto turn = TakeTurnAt(call);
  BOOST_OUTCOME_TRY(const auto original, ReadOriginal(call));
  if (!original) return Unchanged(call, "it does not exist. Make a new notebook with Write.");
  if (const auto why = knowledge.WhyStale(path, *original))
    return Unchanged(call, *why + ", so that no change is lost.");
  auto edited = EditNotebook(*original, call.input);
  if (!edited) return Unchanged(call, edited.error().message);
  auto& [content, facts] = edited.value();
  BOOST_OUTCOME_TRY(Store(call, original, content));
  knowledge.sighting = SightingOf(content);
  const bool is_logged = std::max(original->size(), content.size()) <= kLoggedNotebookBytesMax;
  facts.update({{"notebook_path", path},
                {"original_file", is_logged ? *original : ""},
                {"updated_file", is_logged ? content : ""}});
  const std::string& mode = StringMember(facts, "edit_mode");
  const char* deed = mode == "insert" ? "Inserted" : mode == "delete" ? "Deleted" : "Replaced";
  return ToolResult::Success(
      Concat(deed, " the cell ", StringMember(facts, "cell_id"), " in ", path), facts);
}

}  // namespace modrail::environments
