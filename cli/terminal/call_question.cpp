#include "cli/terminal/call_question.hpp"

#include <sstream>

#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

std::string Prefixed(const char* prefix, const std::string& text) {
  std::istringstream lines(text);
  std::string shown;
  for (std::string line; std::getline(lines, line);) shown += Concat("    ", prefix, line, "\n");
  return Printable(shown);
}

std::string ReadableJson(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// Takes the text at `key` out of `input`.
std::string TakeText(Json& input, const char* key) {
  if (!Member(input, key).is_string()) return "";
  std::string text = input[key];
  input.erase(key);
  return text;
}

// What reads better than JSON. It takes from `input` the fields that it shows.
ShownPreview Essence(const mods::ApprovalQuestion& question, const PreviewBounds& bounds,
                     Json& input) {
  const std::string& tool = question.request.tool;
  if (tool == "Bash") return {Prefixed("$ ", TakeText(input, "command"))};
  if (tool != "Edit" && tool != "Write") return {};
  std::vector<PreviewLine> lines = PreviewChange(tool, input, question.file);
  for (PreviewLine& line : lines) line.text = MaskSecrets(std::move(line.text), question.secrets);
  ShownPreview shown = ShowPreview(lines, bounds);
  shown.text.insert(0, Prefixed("", TakeText(input, "file_path")));
  if (tool == "Write") {
    TakeText(input, "content");
  } else {
    for (const char* key : {"old_string", "new_string"}) TakeText(input, key);
    if (Member(input, "replace_all").is_boolean()) input.erase("replace_all");
  }
  return shown;
}

}  // namespace

ShownPreview ShowQuestion(const mods::ApprovalQuestion& question, const PreviewBounds& bounds) {
  const PermissionRequest& request = question.request;
  Json rest = request.input;
  ShownPreview shown = Essence(question, bounds, rest);
  if (shown.text.empty()) {
    shown.text = Prefixed("", ReadableJson(request.input, 2));
  } else {
    for (const auto& [name, value] : rest.items())
      shown.text += Prefixed("", Concat(name, ": ", ReadableJson(value, -1)));
  }
  const std::string who = request.requested_by ? "The mod " + *request.requested_by : "The model";
  shown.text =
      Concat(Printable(Concat("  ", who, " wants to use ", request.tool, ":\n")), shown.text,
             Printable(Concat("  Asked by ", request.asked_by, ": ", request.reason, "\n")));
  return shown;
}

}  // namespace modrail::cli
