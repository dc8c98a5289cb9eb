#include "mods/common/claude/hook_events.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <absl/strings/str_split.h>

#include <pcre2.h>
#include <re2/re2.h>

#include "modrail/base/text.hpp"
#include "mods/common/claude/mcp.hpp"
#include "mods/common/claude/transcript.hpp"
#include "mods/common/conversation_id.hpp"
#include "mods/common/members.hpp"
#include "mods/common/model_aliases.hpp"
#include "rules/tool_names.hpp"

namespace modrail::mods {
namespace {

template <class E>
constexpr HookEvent InfoOf(std::string_view matched, Blocking blocking) {
  constexpr bool kTakesContext = requires { &E::Answer::context; };
  constexpr bool kGate = requires { E::kGate; };
  constexpr bool kTakesHalt = requires { &E::Answer::halt; };
  return {E::kName.substr(std::string_view("classic.").size()),
          matched,
          blocking,
          kGate,
          kTakesContext,
          kTakesHalt};
}

constexpr std::array kEvents{
    InfoOf<SessionStart>("source", Blocking::kTellsUser),
    InfoOf<SessionEnd>("reason", Blocking::kTellsUser),
    InfoOf<UserPromptSubmit>("", Blocking::kBlocks),
    InfoOf<PreToolUse>("tool", Blocking::kDenies),
    InfoOf<PermissionRequest>("tool", Blocking::kNothing),
    InfoOf<PermissionDenied>("tool", Blocking::kNothing),
    InfoOf<PostToolUse>("tool", Blocking::kBlocks),
    InfoOf<PostToolUseFailure>("tool", Blocking::kBlocks),
    InfoOf<PostToolBatch>("", Blocking::kBlocks),
    InfoOf<Stop>("", Blocking::kBlocks),
    InfoOf<StopFailure>("error", Blocking::kNothing),
    InfoOf<SubagentStart>("agent_type", Blocking::kTellsUser),
    InfoOf<SubagentStop>("agent_type", Blocking::kBlocks),
    InfoOf<PreCompact>("trigger", Blocking::kBlocks),
    InfoOf<PostCompact>("trigger", Blocking::kTellsUser),
    InfoOf<Notification>("notification_type", Blocking::kNothing),
    InfoOf<UserPromptExpansion>("command_name", Blocking::kBlocks),
    InfoOf<PreSkillShellCommand>("tool", Blocking::kBlocks),
    InfoOf<Elicitation>("mcp_server_name", Blocking::kBlocks),
    InfoOf<ElicitationResult>("mcp_server_name", Blocking::kBlocks),
    InfoOf<FileChanged>("file_path", Blocking::kNothing),
    InfoOf<CwdChanged>("", Blocking::kNothing),
    InfoOf<InstructionsLoaded>("load_reason", Blocking::kNothing),
    InfoOf<TaskCreated>("", Blocking::kBlocks),
    InfoOf<TaskCompleted>("", Blocking::kBlocks),
    InfoOf<WorktreeCreate>("", Blocking::kBlocks),
    InfoOf<WorktreeRemove>("", Blocking::kBlocks),
    InfoOf<Interrupt>("", Blocking::kNothing),
    InfoOf<MessageDisplay>("", Blocking::kNothing),
    InfoOf<PreModelSwitch>("to_model", Blocking::kBlocks),
    InfoOf<PostModelSwitch>("to_model", Blocking::kTellsUser),
    InfoOf<ConfigChange>("source", Blocking::kBlocks),
};

Json WithToolNames(Json object) {
  Rename(object, "tool", "tool_name");
  Rename(object, "input", "tool_input");
  return object;
}

std::string WithoutProvider(const std::string& model) { return model.substr(model.find('/') + 1); }

// The narrowest entry of `updatedPermissions` that spares such a question, if there is a plain one.
Json SuggestionsFor(const std::string& tool, const Json& input) {
  static const RE2 plain_command(R"([^*\n;&|()<>`$\\]+)");
  static const RE2 domain_of_url(R"(^https?://([\w.-]+)(?::\d+)?(?:[/?#]|$))");
  if (tool == "Edit" || tool == "Write" || tool == "NotebookEdit")
    return Json::array(
        {Json{{"type", "setMode"}, {"mode", "acceptEdits"}, {"destination", "session"}}});
  Json rule{{"toolName", tool}};
  std::string domain;
  if (tool == "Bash" && RE2::FullMatch(StringMember(input, "command"), plain_command)) {
    rule["ruleContent"] = input["command"];
  } else if (tool == "WebFetch" &&
             RE2::PartialMatch(StringMember(input, "url"), domain_of_url, &domain)) {
    rule["ruleContent"] = "domain:" + domain;
  } else if (!tool.starts_with("mcp__")) {
    return Json::array();
  }
  return Json::array({Json{{"type", "addRules"},
                           {"rules", Json::array({rule})},
                           {"behavior", "allow"},
                           {"destination", "session"}}});
}

bool FollowsAReply(const HookEvent& event) {
  return event.matched == "tool" || event.name == "PostToolBatch" || event.name == "Stop" ||
         event.name == "SubagentStop" || event.name == "StopFailure" || event.name == "Interrupt";
}

}  // namespace

std::span<const HookEvent> HookEvents() { return kEvents; }

const HookEvent* FindHookEvent(std::string_view name) {
  const auto* found = std::ranges::find(kEvents, name, &HookEvent::name);
  return found == kEvents.end() ? nullptr : found;
}

Result<NameMatcher> NameMatcher::Compile(std::string text) {
  static const RE2 list(R"([\w ,|-]*)");
  NameMatcher matcher;
  matcher.text_ = text == "*" ? "" : std::move(text);
  if (RE2::FullMatch(matcher.text_, list)) {
    for (const auto name :
         absl::StrSplit(matcher.text_, absl::ByAnyChar("|,"), absl::SkipWhitespace())) {
      matcher.names_.emplace_back(absl::StripAsciiWhitespace(name));
    }
    return matcher;
  }
  int code = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* regex =
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(matcher.text_.data()), matcher.text_.size(),
                    PCRE2_ALT_BSUX | PCRE2_ALLOW_EMPTY_CLASS | PCRE2_DOLLAR_ENDONLY |
                        PCRE2_MATCH_UNSET_BACKREF | PCRE2_UTF,
                    &code, &offset, nullptr);
  if (regex == nullptr) {
    std::array<PCRE2_UCHAR, 200> message{};
    pcre2_get_error_message(code, message.data(), message.size());
    return Error{ErrorCode::kInvalidArgument,
                 Concat("is no valid regex (", reinterpret_cast<const char*>(message.data()),
                        R"(); for "anything" write .*)")};
  }
  matcher.regex_ = std::shared_ptr<pcre2_code>(regex, pcre2_code_free);
  return matcher;
}

bool NameMatcher::Matches(std::string_view value) const {
  return MatchesName(value) || (value == "Agent" && MatchesName("Task"));
}

bool NameMatcher::MatchesName(std::string_view value) const {
  const auto fits = [value](const std::string& name) {
    return name == value || rules::AreOneTool(name, value);
  };
  if (!regex_) return names_.empty() || std::ranges::any_of(names_, fits);
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  // A search that gives up counts as a match, so that a guard is not skipped for it.
  return pcre2_match(static_cast<const pcre2_code*>(regex_.get()),
                     reinterpret_cast<PCRE2_SPTR>(value.data()), value.size(), 0, 0, data.get(),
                     nullptr) != PCRE2_ERROR_NOMATCH;
}

Json PayloadOf(const HookEvent& event, const Json& fields) {
  Json payload = WithToolNames(fields);
  payload["hook_event_name"] = event.name;
  for (const Json added = Extract(payload, "added"); const auto& [key, value] : added.items())
    payload.emplace(key, value);
  if (event.matched == "to_model") {
    for (const char* key : {"from_model", "to_model"})
      payload[key] = WithoutProvider(StringMember(payload, key));
  }
  if (event.name == "PostToolUse") {
    const ToolResult result = FromJson<ToolResult>(payload["result"]).value();
    payload.erase("result");
    payload["tool_response"] =
        result.structured.is_null() ? ContentJson(result.content) : result.structured;
  } else if (event.name == "PostToolUseFailure") {
    payload["is_interrupt"] = false;  // A cancelled call raises no event.
  } else if (event.name == "PostToolBatch") {
    for (Json& call : payload["tool_calls"]) {
      const ToolReply reply = FromJson<ToolReply>(call["reply"]).value();
      call.erase("reply");
      call = WithToolNames(std::move(call));
      call.update(
          {{"tool_use_id", reply.tool_use_id}, {"tool_response", ContentJson(reply.content)}});
    }
  } else if (event.name == "Stop" || event.name == "SubagentStop") {
    for (const char* list : {"background_tasks", "session_crons"})
      payload.emplace(list, Json::array());
  } else if (event.name == "PermissionRequest") {
    payload.emplace("permission_suggestions",
                    SuggestionsFor(StringMember(fields, "tool"), Member(fields, "input")));
  } else if (event.name == "StopFailure") {
    static const RE2 known(
        "rate_limit|overloaded|authentication_failed|billing_error|invalid_request|model_not_found|"
        "server_error|max_output_tokens");
    if (!RE2::FullMatch(StringMember(payload, "error"), known)) payload["error"] = "unknown";
    payload["last_assistant_message"] = payload["error_details"];
  }
  return payload;
}

void AddFactsOfSession(const Host& host, const HookEvent& event, Json& payload) {
  const SessionFacts facts = host.facts();
  if (const std::string id = PromptId(host); !id.empty()) payload["prompt_id"] = id;
  if (!FollowsAReply(event)) return;
  payload["model"] = WithoutProvider(host.model());
  if (facts.effort || TakesLevelsOfEffort(host.model()))
    payload["effort"] = {{"level", facts.effort.value_or(kUsualEffort)}};
  if (facts.window_tokens)
    payload["context_window"] = {{"context_window_size", *facts.window_tokens}};
}

std::string MatchedIn(const HookEvent& event, const Json& fields) {
  if (event.name == "StopFailure" || event.matched == "to_model")
    return StringMember(PayloadOf(event, fields), event.matched);
  const std::string& matched = StringMember(fields, event.matched);
  return event.name == "FileChanged" ? matched.substr(matched.rfind('/') + 1) : matched;
}

}  // namespace modrail::mods
