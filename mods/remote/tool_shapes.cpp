#include <absl/strings/str_split.h>

#include <set>

#include "modrail/mods/shell.hpp"
#include "mods/common/claude/mcp.hpp"
#include "mods/remote/record_content.hpp"
#include "mods/remote/shapes.hpp"
#include "rules/path_judge.hpp"
#include "rules/programs.hpp"
#include "rules/rule.hpp"

namespace modrail::mods::remote {
namespace {

// The words that were taken out of a record.
std::set<std::string> RemovedWords(const Json& before, const Json& after) {
  const auto words = [](const Json& record) {
    return std::set<std::string>(
        absl::StrSplit(DumpJson(record), absl::ByAnyChar(" \\\",:=[]{}"), absl::SkipEmpty()));
  };
  std::set<std::string> removed = words(before);
  for (const std::string& kept : words(after)) removed.erase(kept);
  return removed;
}

bool HasAnyWord(const std::string& text, const std::set<std::string>& words) {
  return std::ranges::any_of(words, [&](const std::string& word) {
    // It may begin with the letter of an escape.
    return text.find(word.substr(word.size() > 4 ? 1 : 0)) != std::string::npos;
  });
}

// Of the images and documents, those that the edited record has.
void KeepMediaOf(const ToolResult& edited, ToolResult& result) {
  const auto is_text = [](const Content& part) { return std::holds_alternative<Text>(part); };
  std::erase_if(result.content, std::not_fn(is_text));
  std::ranges::remove_copy_if(edited.content, std::back_inserter(result.content), is_text);
}

// Blocks of the Messages API, which has an image in another form than MCP.
std::vector<Content> ContentOfApiBlocks(Json blocks) {
  for (Json& block : blocks) {
    if (const Json source = Member(block, "source"); source.is_object())
      block.update({{"mimeType", Member(source, "media_type")}, {"data", Member(source, "data")}});
  }
  return ResultOfMcpCall({{"content", std::move(blocks)}}).content;
}

bool HasApiImage(const Json& record) {
  return record.is_array() && std::ranges::any_of(record, [](const Json& block) {
           return Member(block, "type") == "image" && block.contains("source");
         });
}

// The first edition worded no record by its tool.
std::optional<std::vector<Content>> ContentByTool(const Passage& passage, const Json& record) {
  if (passage.surroundings().host == nullptr) return std::nullopt;
  if (HasApiImage(record)) return ContentOfApiBlocks(record);
  return ContentOfRecord(StringMember(passage.fields(), "tool"), record);
}

// Takes in the edits that a script made to `shown`, the form in which it got `result`. An edited
// text drops the record beside it, which would still hold what was edited out.
void EditResult(const Passage& passage, ToolResult& result, const Json& shown, const Json& edited) {
  const bool new_record = Member(edited, "result") != Member(shown, "result");
  const bool new_text = edited.contains("text") && edited["text"] != Member(shown, "text");
  if (auto content = new_record && !new_text ? ContentByTool(passage, Member(edited, "result"))
                                             : std::nullopt) {
    result.content = std::move(*content);
    result.structured = edited["result"];
  } else if (new_record || new_text) {
    const ToolResult fresh = ResultFrom(new_record ? Member(edited, "result") : Json());
    const std::set<std::string> removed = RemovedWords(result.structured, fresh.structured);
    // A record that says nothing in words is no better a text than the one that was beside it.
    const bool is_mute = fresh.text() == DumpJson(fresh.structured);
    const bool stays = is_mute && result.text() != DumpJson(result.structured) &&
                       !HasAnyWord(result.text(), removed);
    if (new_record && !removed.empty() && passage.surroundings().host != nullptr)
      KeepMediaOf(fresh, result);
    result.structured = fresh.structured;
    if (new_text || !stays)
      ReplaceText(result, new_text ? edited["text"].get<std::string>() : fresh.text());
  }
  result.is_error = Member(edited, "isError") == true;
}

bool OnlyLooks(const ShellCommand& command) {
  std::vector<shell::Word> words{{command.program}};
  for (const std::string& argument : command.args) words.push_back({argument});
  return rules::IsReadOnly(words) &&
         std::ranges::none_of(command.redirects, &ShellRedirect::writes);
}

// Of the call as it reached this handler.
bool IsReadOnlyCall(const Json& fields) {
  const std::string& tool = StringMember(fields, "tool");
  if (tool == "Agent") return true;  // Each call of the subagent speaks for itself.
  if (tool == "SendMessage" || tool == "ListAgents") return true;
  if (tool == "WebFetch" || tool == "WebSearch") return true;
  if (tool != "Bash")
    return !rules::ReadPathKey(tool).empty() && rules::WrittenPathKey(tool).empty();
  const ShellLine line = ParseShell(StringMember(Member(fields, "input"), "command"));
  return line.is_known && std::ranges::all_of(line.commands, OnlyLooks);
}

Json ShowOutcomeWithRef(const Passage& passage, const Json& outcome) {
  Json shown = ShowOutcome(outcome);
  if (!outcome.contains("result")) {
    if (passage.surroundings().host == nullptr) return shown;
    // Claude Code tells of a rule's or a hook's refusal as of a failure, so it looks like both.
    const Json& reason = Member(outcome, "deny");
    shown.update({{"result", reason}, {"text", reason}, {"isError", true}});
  }
  shown["ref"] = passage.beneath().size();
  if (IsReadOnlyCall(passage.fields())) shown["isReadOnly"] = true;
  return shown;
}

// What is made of a refusal stays one while it is an error, in the words that the script gave it.
void KeepRefusal(const Json& reason, Json& answer) {
  if (!answer.contains("deny") && Member(answer, "isError") != true) return;
  for (const char* key : {"deny", "text", "result"}) {
    if (Json words = Member(answer, key); words.is_string() && words != reason) {
      answer["deny"] = std::move(words);
      return;
    }
  }
  answer.emplace("deny", reason);
}

Json TakeOutcome(const Passage& passage, Json answer) {
  const Json ref = Extract(answer, "ref");
  Json outcome = Json::object();
  const bool refers = ref.is_number_unsigned() && ref < passage.beneath().size();
  if (refers && passage.beneath()[ref].contains("deny"))
    KeepRefusal(passage.beneath()[ref]["deny"], answer);
  if (refers && passage.beneath()[ref].contains("result") && !answer.contains("deny")) {
    outcome = passage.beneath()[ref];
    ToolResult result = FromJson<ToolResult>(outcome["result"]).value();
    EditResult(passage, result, ShowOutcome(outcome), answer);
    outcome["result"] = ToJson(result);
  } else if (answer.contains("result") && !answer.contains("deny")) {
    ToolResult result = ResultFrom(answer["result"]);
    if (auto content = ContentByTool(passage, answer["result"]))
      result.content = std::move(*content);
    result.is_error = Member(answer, "isError") == true;
    if (answer.contains("text")) ReplaceText(result, answer["text"]);
    outcome["result"] = ToJson(result);
  }
  if (passage.event().name == ToolRun::kName && passage.surroundings().host != nullptr &&
      outcome.contains("result") && Member(answer, "content").is_array())
    outcome["result"]["content"] = ToJson(ContentOfApiBlocks(Extract(answer, "content")));
  for (const char* key : {"result", "text", "isError", "isReadOnly"}) answer.erase(key);
  outcome.update(answer);
  return outcome;
}

Json ShowOutput(const Passage& passage) {
  Json shown = ShowOutcome({{"result", passage.fields()["result"]}});
  shown.update(
      {{"tool", passage.fields()["tool"]}, {"tool_use_id", passage.fields()["tool_use_id"]}});
  return shown;
}

Json EditedOutput(const Passage& passage, const Json& result, const Json& changes) {
  const Json shown = ShowOutcome({{"result", result}});
  Json edited = shown;
  edited.update(changes);
  ToolResult typed = FromJson<ToolResult>(result).value();
  EditResult(passage, typed, shown, edited);
  return ToJson(typed);
}

Shape OutputShape() {
  return {ShowOutput,
          [](const Passage& passage, Json& changes, Json& fields) {
            fields["result"] = EditedOutput(passage, fields["result"], changes);
            for (const char* key : {"text", "result", "isError"}) changes.erase(key);
          },
          [](const Passage&, const Json& answer) { return ShowOutcome({{"result", answer}}); },
          [](const Passage& passage, Json answer) {
            if (!answer["text"].is_string()) throw std::invalid_argument("it needs a text");
            return EditedOutput(
                passage,
                passage.beneath().empty() ? passage.fields()["result"] : passage.beneath().back(),
                answer);
          }};
}

Json ShowCheck(const Passage& passage) {
  Json shown = InCamelCase(passage.fields());
  Rename(shown, "readOnly", "isReadOnly");
  if (StringMember(shown, "tool_use_id").empty()) shown.erase("tool_use_id");
  return shown;
}

// A mod that answers the mode's questions tells by these which ones the user has asked for.
Json ShowCheckAnswer(const Passage& passage, const Json& answer) {
  Json shown = ShowVerdict(passage.surroundings(), answer);
  if (passage.surroundings().host != nullptr && !shown.contains("rule") &&
      Member(passage.fields(), "hook") == Member(answer, "decision"))
    shown["hook"] = "PreToolUse";
  return shown;
}

Json TakeCheckAnswer(const Passage& passage, Json answer) {
  if (passage.surroundings().host == nullptr) return InSnakeCase(answer);
  for (const char* told : {"rule", "hook"}) answer.erase(told);
  return InSnakeCase(answer);
}

}  // namespace

Json ShowVerdict(const Surroundings& surroundings, Json verdict) {
  const auto rule = rules::CitedRule(StringMember(verdict, "reason"));
  if (rule && surroundings.host != nullptr) verdict["rule"] = *rule;
  return verdict;
}

Shapes ToolShapes() {
  const Shape call{ShowFlatCall, TakeFlatCall, ShowOutcomeWithRef, TakeOutcome};
  return {{ToolCall::kName, call},
          {ToolRun::kName, call},
          {ToolOutput::kName, OutputShape()},
          {ToolCheck::kName, {ShowCheck, nullptr, ShowCheckAnswer, TakeCheckAnswer}}};
}

Json ShowFlatCall(const Passage& passage) {
  const Json& input = Member(passage.fields(), "input");
  Json shown = input.is_object() ? input : Json::object();
  shown.update(
      {{"tool", passage.fields()["tool"]}, {"tool_use_id", passage.fields()["tool_use_id"]}});
  return shown;
}

void TakeFlatCall(const Passage&, Json& changes, Json& fields) {
  const Json all = std::exchange(changes, Json::object());
  for (const auto& [key, value] : all.items()) {
    if (key == "tool" || key == "tool_use_id") {
      changes[key] = value;
    } else if (value.is_null()) {
      fields["input"].erase(key);
    } else if (key != "agentId") {
      fields["input"][key] = value;
    }
  }
}

Json ShowOutcome(const Json& outcome) {
  Json shown = outcome;
  if (!outcome.contains("result")) return shown;
  const ToolResult result = FromJson<ToolResult>(outcome["result"]).value();
  shown["text"] = result.text();
  shown["result"] =
      result.is_error || result.structured.is_null() ? shown["text"] : result.structured;
  if (result.is_error) shown["isError"] = true;
  return shown;
}

ToolResult ResultFrom(const Json& result) {
  if (result.is_string()) return ToolResult::Success(result);
  if (result.is_null()) return ToolResult::Success("");
  const Json& blocks = result.is_array() ? result : Member(result, "content");
  if (blocks.is_array() && !blocks.empty() && blocks[0].contains("type"))
    return {.content = ResultOfMcpCall({{"content", blocks}}).content, .structured = result};
  if (result.contains("stdout"))
    return ToolResult::Success(StringMember(result, "stdout") + StringMember(result, "stderr"),
                               result);
  const Json& file_text = Member(Member(result, "file"), "content");
  return ToolResult::Success(
      file_text.is_string() ? file_text.get<std::string>() : DumpJson(result), result);
}

}  // namespace modrail::mods::remote
