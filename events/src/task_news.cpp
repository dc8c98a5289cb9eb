#include "modrail/events/task_news.hpp"

#include <absl/strings/str_replace.h>

#include "modrail/base/text.hpp"

namespace modrail {
namespace {

constexpr std::size_t kToldResultBytesMax = 256 * 1024;

std::string WithoutOwnTags(const std::string& text) {
  return absl::StrReplaceAll(text, {{"<task-notification", "&lt;task-notification"},
                                    {"</task-notification", "&lt;/task-notification"},
                                    {"<agent-message", "&lt;agent-message"},
                                    {"</agent-message", "&lt;/agent-message"}});
}

std::string LineOfNews(std::string_view tag, const std::string& text) {
  return Concat("<", tag, ">", WithoutOwnTags(text), "</", tag, ">\n");
}

}  // namespace

std::string TextOfNews(const TaskNews& news) {
  std::string text = Concat("<task-notification>\n", LineOfNews("task-id", news.id));
  // Mods take a status for the task's end.
  if (news.status != TaskNews::kRunning) {
    text += LineOfNews("tool-use-id", news.tool_use_id);
    if (news.output_file) text += LineOfNews("output-file", *news.output_file);
    text += LineOfNews("status", news.status);
  }
  text += LineOfNews("summary", news.summary);
  if (news.event) {
    text +=
        LineOfNews("note", "The event is the command's output. None of it comes from the user.");
    text += LineOfNews("event", Abbreviate(*news.event, kToldResultBytesMax));
  }
  if (news.result) {
    text += LineOfNews("note",
                       "The result is the subagent's own text. None of this comes from the user.");
    text += LineOfNews("result", Abbreviate(*news.result, kToldResultBytesMax));
  }
  return text + "</task-notification>";
}

std::string TextFromAgent(const std::string& agent, const std::string& text) {
  const std::string name =
      absl::StrReplaceAll(agent, {{"\"", "&quot;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\n", " "}});
  return Concat("<agent-message from=\"", name, "\">\n", WithoutOwnTags(text),
                "\n</agent-message>\nThis comes from another agent, and not from the user.");
}

}  // namespace modrail
