// The tools Write and Edit.

#include "modrail/base/text.hpp"
#include "mods/workspace/text_edit.hpp"
#include "mods/workspace/tools.hpp"

namespace modrail::mods::workspace {
namespace {

// The log keeps the file before and after each change, so this is lower than the limit on reading.
constexpr std::size_t kChangeBytesMax = 6 * 1024 * 1024;

Result<void> Store(const FileCall& call, std::string_view content) {
  if (content.size() > kChangeBytesMax) {
    return Error{ErrorCode::kTooLarge, Concat("the new file would be larger than the limit of ",
                                              kChangeBytesMax, " bytes")};
  }
  return ReplaceFile(call.PathAt("file_path"), content, call.log_files);
}

// Nothing if the file does not exist.
Result<std::optional<std::string>> ReadOriginal(const FileCall& call) {
  auto content = ReadFile(call.PathAt("file_path"), kChangeBytesMax, call.log_files);
  if (content) return std::optional(std::move(content).value());
  if (content.error().code == ErrorCode::kNotFound) return std::optional<std::string>();
  return content.error();
}

Result<ToolResult> WriteWhole(const FileCall& call) {
  const std::string path = call.PathAt("file_path");
  BOOST_OUTCOME_TRY(const auto original, ReadOriginal(call));
  const std::string content = InStyleOf(original.value_or(""), StringMember(call.input, "content"));
  const auto has_mask = [](const std::string& text) {
    return text.find(kSecretMask) != std::string::npos;
  };
  if (original && has_mask(content) && !has_mask(*original)) {
    return ToolResult::Failure(Concat("Nothing was changed: ", kSecretMask,
                                      " may stand for a key in ", path,
                                      ", which this would destroy. Use Edit on the other parts."));
  }
  BOOST_OUTCOME_TRY(Store(call, content));
  return ToolResult::Success(
      Concat(original ? "Replaced " : "Created ", path),
      {{"type", original ? "update" : "create"},
       {"filePath", path},
       {"content", content},
       {"structuredPatch", original ? StructuredPatch(*original, content) : Json::array()},
       {"originalFile", original ? Json(*original) : Json()}});
}

Result<Replacement> Edited(const Json& input, const std::optional<std::string>& original) {
  const std::string& old_text = StringMember(input, "old_string");
  const std::string& new_text = StringMember(input, "new_string");
  const auto refuse = [&](std::string_view why) {
    return Error{ErrorCode::kInvalidArgument,
                 Concat("Nothing was changed in ", StringMember(input, "file_path"), ": ", why)};
  };
  if (old_text == new_text) return refuse("old_string and new_string are the same.");
  if (old_text.empty()) {
    if (original.value_or("").empty()) return Replacement{new_text, 1};
    return refuse("old_string is empty, but the file is not.");
  }
  if (!original) return refuse("it does not exist.");
  if (original->find('\0') != std::string::npos) return refuse("it is binary, or UTF-16.");
  Replacement replaced = ReplaceText(*original, old_text, new_text, kChangeBytesMax);
  if (replaced.count == 0) {
    return refuse(
        "old_string is not in it. Read the file, and copy the text with its indentation.");
  }
  if (replaced.count > 1 && !input.value("replace_all", false)) {
    return refuse(Concat("old_string is in it ", replaced.count,
                         " times. Add some text around it, or set replace_all."));
  }
  return replaced;
}

Result<ToolResult> EditInPlace(const FileCall& call) {
  const std::string path = call.PathAt("file_path");
  BOOST_OUTCOME_TRY(const auto original, ReadOriginal(call));
  BOOST_OUTCOME_TRY(const Replacement replaced, Edited(call.input, original));
  BOOST_OUTCOME_TRY(Store(call, replaced.content));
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

}  // namespace

Tool WriteTool() {
  return FileTool({.name = "Write",
                   .description = "Creates a file, with any missing folders, or replaces all of "
                                  "one. To change a part of a file, use Edit.",
                   .input_schema = ObjectSchema(R"json({
                     "file_path": {"type": "string", "minLength": 1},
                     "content": {"type": "string"}})json",
                                                {"file_path", "content"})},
                  "file_path", WriteWhole);
}

Tool EditTool() {
  return FileTool({.name = "Edit",
                   .description = "Replaces text in a file. old_string must be exactly what the "
                                  "file holds, without Read's line numbers, and must be in it "
                                  "once unless replace_all is set.",
                   .input_schema = ObjectSchema(R"json({
                     "file_path": {"type": "string", "minLength": 1},
                     "old_string": {"type": "string"},
                     "new_string": {"type": "string"},
                     "replace_all": {"type": "boolean"}})json",
                                                {"file_path", "old_string", "new_string"})},
                  "file_path", EditInPlace);
}

}  // namespace modrail::mods::workspace
