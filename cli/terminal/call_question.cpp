#include "cli/terminal/call_question.hpp"

#include <sstream>

#include "cli/terminal/question_dialogue.hpp"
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

// A line break in a name must not pass for more of the question.
std::string ShownPath(const std::string& path) {
  return path.find('\n') == std::string::npos ? path : ReadableJson(path, -1);
}

std::string Caller(const mods::ApprovalQuestion& question) {
  if (question.request.requested_by) return "The mod " + *question.request.requested_by;
  return question.agent_type ? "The subagent " + *question.agent_type : "The model";
}

// What the input does not tell of where the call acts.
std::string Whereabouts(const mods::ApprovalQuestion& question) {
  std::string text;
  if (question.request.tool == "Bash" && question.cwd != question.root)
    text += Concat("  It runs in ", ShownPath(question.cwd), "\n");
  for (const auto& [named, real] : question.links)
    text += Concat("  By a link, ", ShownPath(named), " is ", ShownPath(real), "\n");
  return Printable(text);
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
  if (std::string words = QuestionsOrPlanInWords(tool, input); !words.empty()) {
    for (const char* key : {"questions", "plan"}) input.erase(key);
    return {std::move(words)};
  }
  if (tool != "Edit" && tool != "Write") return {};
  std::vector<PreviewLine> lines = PreviewChange(tool, input, question.file);
  for (PreviewLine& line : lines) line.text = MaskSecrets(std::move(line.text), question.secrets);
  ShownPreview shown = ShowPreview(lines, bounds);
  shown.text.insert(0, Prefixed("", ShownPath(TakeText(input, "file_path"))));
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
  shown.text =
      Concat(Printable(Concat("  ", Caller(question), " wants to use ", request.tool, ":\n")),
             shown.text, Whereabouts(question),
             Printable(Concat("  Asked by ", request.asked_by, ": ", request.reason, "\n")));
  return shown;
}

}  // namespace modrail::cli
