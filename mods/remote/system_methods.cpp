#include <csignal>
#include <cstring>

#include "modrail/base/async.hpp"
#include "modrail/base/text.hpp"
#include "mods/common/conversation_id.hpp"
#include "mods/common/redirects.hpp"
#include "mods/common/tuning.hpp"
#include "mods/remote/method.hpp"
#include "mods/remote/methods.hpp"
#include "mods/remote/working_copy.hpp"

namespace modrail::mods::remote {
namespace {

Json ShowFileRead(const Json& asked, const Json& content) {
  return Member(asked, "as") == "bytes" ? Json{{"base64", content}} : content;
}

void AdaptFileRead(Json& fields, const Surroundings&) {
  if (Extract(fields, "as") == "bytes") fields["base64"] = true;
}

// No file is made of several parts here, since imports are not followed.
Json ShowAncestors(const Json&, const Json& files) {
  Json shown = files;
  for (Json& file : shown) {
    const auto path = std::filesystem::path(StringMember(file, "dir")) / StringMember(file, "name");
    file["parts"].push_back({{"path", path}, {"content", file["content"]}});
  }
  return shown;
}

void AdaptRun(Json& fields, const Surroundings&) { Rename(fields, "stdin", "input"); }

// The handle that `auth` takes comes from a login at Anthropic, which no session here has.
void AdaptFetch(Json& fields, const Surroundings&) {
  if (!Extract(fields, "auth").is_null())
    throw std::invalid_argument("modrail lends no credentials; send your own in the headers");
  const Json redirect = Extract(fields, "redirect");
  if (redirect.is_null() || redirect == "follow") return;
  if (redirect != "manual" && redirect != "error")
    throw std::invalid_argument(R"(redirect is "follow", "manual" or "error")");
  fields["headers"][kNoRedirectsHeader] = "";
}

Result<Json> ShowFetched(const Json& asked, const Result<Json>& response) {
  if (!response) return response.error();
  const Json& status = Member(response.value(), "status");
  if (Member(asked, "redirect") == "error" && status >= 300 && status < 400 &&
      Member(response.value(), "headers").contains("location"))
    return Error{ErrorCode::kInvalidRequest, "the request was redirected"};
  return ShowValue(HttpFetch::kName, response.value());
}

Json ShowExit(int status) {
  constexpr int kFirstOfSignals = 128;
  const char* signal = status > kFirstOfSignals ? sigabbrev_np(status - kFirstOfSignals) : nullptr;
  if (signal == nullptr) return {{"code", status}, {"signal", nullptr}};
  return {{"code", nullptr}, {"signal", Concat("SIG", signal)}};
}

Task<Result<Json>> ReadProgram(Host& host, const Surroundings&, Json id) {
  auto reading = host.Request(ProcessRead{.id = id});
  Json shown{{"pieces", Json::array()}};
  try {
    BOOST_OUTCOME_CO_TRY(const ProcessNews news, co_await std::move(reading));
    shown["pieces"] = ToJson(news.pieces);
    if (news.exit_code) shown["result"] = ShowExit(*news.exit_code);
  } catch (...) {
    // A run that is cancelled ends all host calls, but the program lasts as long as the session.
    if (!IsCancellation(std::current_exception())) throw;
  }
  co_return shown;
}

// Mods tell a terminal from a headless run by a variable that Claude Code sets for itself.
Task<Result<Json>> ReadVariable(Host& host, const Surroundings& surroundings, Json asked) {
  const bool is_entrypoint =
      Member(asked, "name") == "CLAUDE_CODE_ENTRYPOINT" && host.session().edition >= 2;
  std::optional<Task<Result<Json>>> asking;
  if (is_entrypoint) asking.emplace(host.Request(SessionSurfaces::kName, Json::object()));
  const Result<Json> value =
      co_await RequestLeniently(host, surroundings, std::string(EnvGet::kName), std::move(asked));
  Json text = value ? Member(value.value(), "text") : Json();
  if (asking) {
    const Result<Json> surfaces = co_await std::move(*asking);
    if (text.is_null() && surfaces) text = surfaces.value().empty() ? "sdk-cli" : "cli";
  }
  if (!value) co_return value.error();
  co_return text;
}

// Names that a script's text gives away were told of when it was checked.
void WarnOfIdleVariable(Json& fields, const Surroundings& surroundings) {
  if (surroundings.host == nullptr || !surroundings.warn) return;
  const std::string& name = StringMember(fields, "name");
  if (const std::string flaw = FlawOfValue(name, StringMember(fields, "value")); !flaw.empty())
    surroundings.warn(flaw);
  if (surroundings.host->session().Shared<Tuning>()->named_by_scripts.contains(name)) return;
  if (const std::string flaw = FlawOfSetting(name); !flaw.empty()) surroundings.warn(flaw);
}

// The proxy adds a plugin's own.
Task<Result<Json>> GiveHooksVariables(Host& host, const Surroundings&, Json) {
  const SessionInfo& session = host.session();
  co_return Json{{"CLAUDECODE", "1"},
                 {"CLAUDE_CODE_SESSION_ID",
                  ConversationId(host, session.agent ? session.agent->root_id : session.id)},
                 {"CLAUDE_PROJECT_DIR", session.root.string()}};
}

// The host for JavaScript serves these by itself.
constexpr std::array kMethodsOfJavaScript{"wasm.compile",     "fs.remove",   "fs.rename",
                                          "fs.copy",          "http.stream", "model.stream",
                                          "session.waitUntil"};

Task<Result<Json>> LeaveToJavaScript(Host&, const Surroundings&, Json) {
  co_return Error{ErrorCode::kInvalidArgument, "this method is only for JavaScript"};
}

}  // namespace

bool IsOnlyForJavaScript(std::string_view method) {
  return std::ranges::count(kMethodsOfJavaScript, method) != 0;
}

MethodTable SystemMethods() {
  MethodTable methods{
      {"fs.read",
       {.parameters = {"path"}, .adapt = AdaptFileRead, .show = OnSuccess<ShowFileRead>}},
      {"fs.write", {{"path", "text"}}},
      {"fs.exists", {{"path"}}},
      {"fs.list", {{"path"}}},
      {"fs.stat", {{"path"}, {"resolve"}}},
      {"fs.ancestors", {.show = OnSuccess<ShowAncestors>}},
      {"process.run", {{"argv"}, {}, AdaptRun}},
      {"process.read", {.call = ReadProgram}},
      {"process.stop", {{"id"}}},
      {"http.fetch", {.parameters = {"url"}, .adapt = AdaptFetch, .show = ShowFetched}},
      {"process.hookEnv", {.call = GiveHooksVariables}},
      {"vcs.detect", {.call = DetectWorkingCopy}},
      {"env.get", {.parameters = {"name"}, .call = ReadVariable}},
      {"env.set", {{"name", "value"}, {}, WarnOfIdleVariable}}};
  for (const char* name : kMethodsOfJavaScript) methods[name].call = LeaveToJavaScript;
  return methods;
}

}  // namespace modrail::mods::remote
