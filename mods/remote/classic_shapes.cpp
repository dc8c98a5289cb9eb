#include "modrail/base/text.hpp"
#include "mods/common/claude/hook_events.hpp"
#include "mods/common/claude/unhonoured.hpp"
#include "mods/remote/shapes.hpp"

namespace modrail::mods::remote {
namespace {

const HookEvent& InfoOf(const Passage& passage) {
  return *FindHookEvent(
      std::string_view(passage.event().name).substr(std::string_view("classic.").size()));
}

Json ShowClassic(const Passage& passage) {
  Json shown = PayloadOf(InfoOf(passage), passage.fields());
  shown["cwd"] = passage.surroundings().cwd;
  if (Member(shown, "model").is_string())
    shown["model"] = passage.surroundings().NameOfModel(StringMember(shown, "model"));
  // Where another agent does the work, these would not be its own.
  if (const Host* host = passage.surroundings().host;
      host != nullptr && host->facts().prompt_seq > 0)
    AddFactsOfSession(*host, InfoOf(passage), shown);
  return shown;
}

void TakeOwnFields(const Passage& passage, Json& changes, Json& fields) {
  if (passage.surroundings().host == nullptr) return;
  const Json all = changes;
  for (const auto& [key, value] : all.items()) {
    if (passage.shown().contains(key) && !Member(passage.fields(), "added").contains(key)) continue;
    changes.erase(key);
    fields["added"][key] = value;
    if (value.is_null()) fields["added"].erase(key);
  }
}

Json ShowApproval(Json answer) {
  if (!answer.contains("allow")) return Json::object();
  Rename(answer, "reason", "message");
  if (!Extract(answer, "halt").is_null()) answer["interrupt"] = true;
  answer["behavior"] = Extract(answer, "allow") == true ? "allow" : "deny";
  return {{"decision", InCamelCase(answer)}};
}

Json TakeApproval(Json decision) {
  const Json behavior = Extract(decision, "behavior");
  if (behavior != "allow" && behavior != "deny")
    throw std::invalid_argument(R"("behavior" must be "allow" or "deny")");
  decision["allow"] = behavior == "allow";
  Rename(decision, "message", "reason");
  if (Extract(decision, "interrupt") == true)
    decision["halt"] = decision.value("reason", "stopped by a mod");
  return InSnakeCase(decision);
}

Json ShowClassicAnswer(const Passage& passage, const Json& answer) {
  if (passage.event().name == PermissionRequest::kName) return ShowApproval(answer);
  Json shown = answer;
  Rename(shown, "context", "additionalContext");
  Rename(shown, "instructions", "additionalContext");
  Rename(shown, "updated_input", "updatedInput");
  Rename(shown, "session_title", "sessionTitle");
  Rename(shown, "worktree_path", "worktreePath");
  Rename(shown, "display_content", "displayContent");
  Rename(shown, "halt", "stopReason");
  if (shown.contains("stopReason")) shown["preventContinuation"] = true;
  if (const Json output = Extract(shown, "updated_output"); !output.is_null())
    shown["updatedToolOutput"] = ShowOutcome({{"result", output}})["result"];
  const Json reason = Extract(shown, "reason");
  if (const Json decision = Extract(shown, "decision"); decision.is_string())
    shown[decision.get<std::string>()] = decision == "allow" || decision == "defer" ? Json(true)
                                         : reason.is_null()                         ? Json("")
                                                                                    : reason;
  return shown;
}

// A script often adds its decision to the one from beneath, so the strongest of them holds.
void TakeDecision(Json& answer) {
  for (const char* decision : {"allow", "ask", "defer", "deny"}) {
    const Json given = Extract(answer, decision);
    if (given.is_null() || given == false) continue;
    answer["decision"] = decision;
    if (given != true) answer["reason"] = given;
  }
  if (answer.contains("block"))
    throw std::invalid_argument("to refuse a call, answer {deny: reason}");
}

// Where an event takes only a `block`, the other ways to object come to that.
void TakeObjection(Json& answer) {
  const Json decision = Extract(answer, "permissionDecision");
  const Json reason = Extract(answer, "permissionDecisionReason");
  if (decision == "deny" || decision == "ask")
    answer["block"] = reason.is_string() ? reason : Json("refused by a mod");
  Rename(answer, "halt", "block");
}

void WarnIfGiven(const Passage& passage, const Json& answer, const char* key) {
  const Json& value = Member(answer, key);
  const bool is_blank =
      value.is_string() ? value.get_ref<const std::string&>().empty() : value.empty();
  if (!is_blank && value != false && passage.surroundings().warn)
    passage.surroundings().warn(
        Concat(passage.event().name, " takes no ", key, " as an answer, so it is ignored"));
}

Json TakeClassicAnswer(const Passage& passage, Json answer) {
  const HookEvent& event = InfoOf(passage);
  if (!event.takes_title()) WarnIfGiven(passage, answer, "sessionTitle");
  if (event.blocking == Blocking::kNothing && !event.gate) {
    for (const char* key : {"block", "additionalContext", "preventContinuation"})
      WarnIfGiven(passage, answer, key);
    const Json& shown = Member(answer, "displayContent");
    return event.name == "MessageDisplay" && !shown.is_null() ? Json{{"display_content", shown}}
                                                              : Json::object();
  }
  if (event.name == "PermissionRequest" && answer.contains("decision"))
    answer.update(TakeApproval(Extract(answer, "decision")));
  if (event.name == "PreToolUse") TakeDecision(answer);
  TakeUnhonoured(answer);
  if (!event.takes_title() || passage.surroundings().host == nullptr) answer.erase("sessionTitle");
  answer.erase("suppressOriginalPrompt");  // A prompt that is blocked is never shown again.
  Json context = Extract(answer, "additionalContext");
  if (context.is_string()) context = Json::array({context});
  if (answer.contains("initialUserMessage"))
    context.push_back(Extract(answer, "initialUserMessage"));
  if (!context.empty()) answer[event.name == "PreCompact" ? "instructions" : "context"] = context;
  const Json stop_reason = Extract(answer, "stopReason");
  if (Extract(answer, "preventContinuation") == true)
    answer["halt"] = stop_reason.is_null() ? Json("stopped by a mod") : stop_reason;
  if (event.blocking == Blocking::kBlocks && !event.takes_halt &&
      passage.surroundings().host != nullptr)
    TakeObjection(answer);
  if (StringMember(passage.fields(), "tool").starts_with("mcp__"))
    Rename(answer, "updatedMCPToolOutput", "updatedToolOutput");
  answer.erase("updatedMCPToolOutput");
  if (answer.contains("updatedToolOutput"))
    answer["updated_output"] = ToJson(ResultFrom(Extract(answer, "updatedToolOutput")));
  return InSnakeCase(answer);
}

}  // namespace

Shapes ClassicShapes() {
  Shapes shapes{
      {PreToolUse::kName, {ShowFlatCall, TakeFlatCall, ShowClassicAnswer, TakeClassicAnswer}}};
  for (const EventDescription& event : DescribeEvents()) {
    if (event.name.starts_with("classic."))
      shapes.emplace(event.name,
                     Shape{ShowClassic, TakeOwnFields, ShowClassicAnswer, TakeClassicAnswer});
  }
  return shapes;
}

}  // namespace modrail::mods::remote
