#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include <re2/re2.h>

#include "modrail/base/async.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "mods/common/conversation_id.hpp"
#include "mods/common/redirects.hpp"
#include "mods/common/tuning.hpp"
#include "mods/remote/method.hpp"
#include "mods/remote/methods.hpp"
#include "mods/remote/working_copy.hpp"
#include "platform/variables.hpp"

namespace modrail::mods::remote {
namespace {

void AdaptRun(Json& fields, const Surroundings&) { Rename(fields, "stdin", "input"); }

// The handle that `auth` takes comes from a login at Anthropic, which no session here has.
void AdaptFetch(Json& fields, const Surroundings&) {
  if (!Extract(fields, "auth").is_null())
    throw std::invalid_argument("modrail lends no credentials; send your own in the headers");
  if (Member(fields, "body").contains("base64"))
    fields["base64"] = Member(Extract(fields, "body"), "base64");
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

Json ShowExit(int status, bool has_exited) {
  constexpr int kFirstOfSignals = 128;
  const char* signal = status > kFirstOfSignals ? sigabbrev_np(status - kFirstOfSignals) : nullptr;
  if (signal == nullptr || has_exited) return {{"code", status}, {"signal", nullptr}};
  return {{"code", nullptr}, {"signal", Concat("SIG", signal)}};
}

Task<Result<Json>> ReadProgram(Host& host, const Surroundings&, Json id) {
  auto reading = host.Request(ProcessRead{.id = id});
  Json shown{{"pieces", Json::array()}};
  try {
    BOOST_OUTCOME_CO_TRY(const ProcessNews news, co_await std::move(reading));
    shown["pieces"] = ToJson(news.pieces);
    if (news.exit_code) shown["result"] = ShowExit(*news.exit_code, news.has_exited == true);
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

Json ProgramsOnPath(std::initializer_list<const char*> names) {
  const std::vector<std::string> folders =
      absl::StrSplit(ProcessVariable("PATH"), ':', absl::SkipEmpty());
  Json found = Json::array();
  for (const char* name : names) {
    const auto has_it = [name](const std::string& folder) {
      return access(Concat(folder, "/", name).c_str(), X_OK) == 0;
    };
    if (std::ranges::any_of(folders, has_it)) found.push_back(name);
  }
  return found;
}

Task<Result<Json>> LookAtMachine() {
  utsname names{};
  uname(&names);
  co_return Json{{"sysname", std::string(names.sysname)},
                 {"release", std::string(names.release)},
                 {"machine", std::string(names.machine)},
                 {"packageManagers", ProgramsOnPath({"npm", "yarn", "pnpm"})},
                 {"runtimes", ProgramsOnPath({"bun", "deno", "node"})}};
}

Task<Result<Json>> DescribeMachine(Host& host, const Surroundings&, Json) {
  co_return co_await host.Perform({"session.machine", nullptr, true, LookAtMachine});
}

// The mark is not the log's, which a call may not write into a file.
Task<Result<Json>> RedactText(Host& host, const Surroundings&, Json given) {
  // Each keeps its group, and loses the rest.
  static const std::array<RE2, 5> credentials{
      R"((?s)()-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$))",
      R"(()\b(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|npm_|hf_|eyJ)[\w.-]{16,})",
      R"((?i)(authorization["']?\s*[:=]\s*["']?|bearer\s+)(?:bearer\s+|basic\s+)?[^\s"']{8,})",
      R"((?i)((?:password|passwd|secret|token|api[_-]?key)["']?\s*[:=]\s*["']?)[^\s"',&]+)",
      R"((://)[^\s/:@]+:[^\s/@]+\b)"};
  if (!given.is_string()) throw std::invalid_argument("it needs a text");
  std::string text = absl::StrReplaceAll(MaskSecrets(given.get<std::string>(), host.secrets()),
                                         {{std::string(kSecretMask), "[REDACTED]"}});
  for (const RE2& each : credentials) RE2::GlobalReplace(&text, each, R"(\1[REDACTED])");
  co_return Json(std::move(text));
}

}  // namespace

MethodTable SystemMethods() {
  return {{"process.run", {{"argv"}, {}, AdaptRun}},
          {"process.read", {.call = ReadProgram}},
          {"process.stop", {{"id"}}},
          {"http.fetch", {.parameters = {"url"}, .adapt = AdaptFetch, .show = ShowFetched}},
          {"process.hookEnv", {.call = GiveHooksVariables}},
          {"session.machine", {.call = DescribeMachine}},
          {"session.redact", {.call = RedactText}},
          {"vcs.detect", {.call = DetectWorkingCopy}},
          {"env.get", {.parameters = {"name"}, .call = ReadVariable}},
          {"env.set", {{"name", "value"}, {}, WarnOfIdleVariable}}};
}

}  // namespace modrail::mods::remote
