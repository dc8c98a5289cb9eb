#include "mods/hooks/execute.hpp"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <re2/re2.h>

#include "modrail/base/clock.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "mods/common/credentials.hpp"
#include "mods/common/model_aliases.hpp"
#include "mods/common/set_variables.hpp"
#include "mods/common/workplace.hpp"
#include "platform/process.hpp"

namespace modrail::mods::hooks {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kHookOutputBytesMax = 8 * 1024 * 1024;
constexpr std::size_t kEnvFileBytesMax = 64 * 1024;  // It goes to bash as one argument.

constexpr const char* kJudgePrompt =
    "You judge one event in an AI agent's run against the user's condition. Answer with one JSON "
    R"(object and nothing else: {"ok": true} if the agent may go ahead, or {"ok": false, "reason": "..."}. )"
    R"(Add "impossible": true if the condition can never be met.)";

// Replaces each match of `pattern`, whose first group is what precedes it, by `value(name)`.
std::string Substituted(const std::string& text, const RE2& pattern,
                        const std::function<std::string(const std::string&)>& value) {
  std::string result;
  re2::StringPiece rest(text);
  for (std::string before, braced, bare; RE2::Consume(&rest, pattern, &before, &braced, &bare);)
    result.append(before).append(value(braced + bare));
  return result.append(rest.data(), rest.size());
}

// Fills each ${dotted.path} in the strings of `input` from the event.
Json Filled(Json input, const Json& payload) {
  static const RE2 placeholder(R"((?s)(.*?)\$\{([\w.]+)\}())");
  if (input.is_structured()) {
    for (Json& element : input) element = Filled(std::move(element), payload);
  }
  if (!input.is_string()) return input;
  return Substituted(input, placeholder, [&](const std::string& path) {
    const Json* value = &payload;
    for (const auto key : absl::StrSplit(path, '.')) value = &Member(*value, std::string(key));
    return value->is_string() ? value->get<std::string>()
           : value->is_null() ? ""
                              : DumpJson(*value);
  });
}

Task<Execution> CallTool(Host& host, const Hook& hook, const Json& payload) {
  const auto outcome = co_await Clock::System()->Within(
      hook.timeout, host.CallTool(hook.tool, Filled(hook.input, payload)));
  if (!outcome) co_return Execution{.timed_out = true};
  co_return outcome->ok() ? Execution{.out = outcome->text()}
                          : Execution{.failure = outcome->text()};
}

Task<Execution> AskAgent(Host& host, const Hook& hook, std::string prompt,
                         const std::string& model) {
  const AgentRequest request{kJudgeAgent, std::move(prompt), Concat(hook.event->name, " hook"),
                             model};
  const auto run = co_await Clock::System()->Within(hook.timeout, host.RunAgent(request));
  // On resume, one that was cut off before comes back as cancelled.
  if (!run || (*run && run->value().status == RunStatus::kCancelled))
    co_return Execution{.timed_out = true};
  if (!*run) co_return Execution{.failure = run->error().message};
  if (run->value().error) co_return Execution{.failure = run->value().error->message};
  co_return Execution{.out = run->value().result};
}

// What tells one run of a hook from another. It lacks the names of the session and its model, so
// that a fork finds its parent's hook runs too. Logs hold digests of this: a field that is added to
// the events must be left out here, or no recorded session with a hook would replay.
Json WithoutNames(Json payload) {
  for (const char* key :
       {"session_id", "transcript_path", "agent_transcript_path", "prompt_id", "is_interrupt",
        "effort", "context_window", "turn_id", "message_id", "prompt_cache_likely_expired",
        "estimated_cache_write_usd", "permission_suggestions"})
    payload.erase(key);
  if (payload["hook_event_name"] != "SessionStart") payload.erase("model");
  return payload;
}

// See Workplace::originals.
void PutOriginalBack(const Host& host, Json& payload) {
  const auto& originals = Workplace::Of(host.session())->originals;
  const auto found = originals.find(Workplace::KeyOf(host, StringMember(payload, "tool_use_id")));
  if (found != originals.end() && !found->second.empty() &&
      Member(payload, "tool_response").contains("originalFile"))
    payload["tool_response"]["originalFile"] =
        MaskSecrets(ValidUtf8(found->second), host.secrets());
}

fs::path StartDirectory(const Host& host, const Setup& setup) {
  std::error_code ignored;
  // A contained agent must not choose what a relative path in a hook's command means.
  const fs::path first =
      Workplace::Of(host.session())->is_local() ? host.cwd() : host.session().root;
  for (const fs::path& each : {first, host.session().root, setup.root, setup.home}) {
    fs::path shown = InStandIn(*Workplace::Of(host.session())->stand_in, each.native());
    if (fs::is_directory(shown, ignored)) return shown;
  }
  return "/";
}

Task<Result<ProcessResult>> RunHookProcess(const Host& host, const Hook& hook, Command command,
                                           const ProcessOptions& options) {
  const auto workplace = Workplace::Of(host.session());
  if (!hook.in_environment || workplace->is_local())
    co_return co_await RunProcess(std::move(command), options);
  command.directory = host.cwd();
  command.environment["CLAUDE_PROJECT_DIR"] = workplace->RootFor(host.session());
  command.environment.erase("CLAUDE_ENV_FILE");
  WithholdCredentials(host, {}, {}, command);
  co_return co_await workplace->environment->Ask(
      environments::RunProgram{
          workplace->LaunchOf(host.session().id, std::move(command), options.secrets),
          options.input, options.timeout.count(), kHookOutputBytesMax},
      {RandomToken()});
}

}  // namespace

AgentDefinition JudgeAgent() {
  constexpr int kTurnsMax = 50;
  return {.name = kJudgeAgent,
          .prompt = Concat(kJudgePrompt, " Look at the project first if you need to."),
          .tools = {{"Read", "Grep", "Glob"}},
          .max_turns = kTurnsMax,
          .guards = true};
}

Task<Execution> Executor::Run(Host host, const Hook& hook, Json payload) {
  Execution execution;
  if (hook.type == "mcp_tool") {
    execution = co_await CallTool(host, hook, payload);
  } else if (hook.asks_model()) {
    execution = co_await AskModel(host, hook, payload);
  } else {
    const auto perform = [&] {
      PutOriginalBack(host, payload);
      return hook.type == "http" ? Post(hook, payload) : Spawn(host, hook, payload);
    };
    // A replay may lack a secret that the run had.
    const std::string asked = MaskSecrets(DumpJson(WithoutNames(payload)), host.secrets());
    // A guard is asked again after a crash, since nothing has passed it yet. Any other POST may
    // act.
    const bool safe = hook.type != "http" || hook.event->gate;
    const Result<Json> done =
        co_await host.Perform({"hook", {hook.identity, Sha256({asked})}, safe, perform});
    execution = done ? FromJson<Execution>(done.value()).value()
                     : Execution{.failure = done.error().message};
  }
  co_return execution;
}

Task<Result<Json>> Executor::Spawn(const Host& host, const Hook& hook, const Json& payload) const {
  Command command{
      hook.arguments.value_or(std::vector<std::string>{"bash", "--norc", "-c", hook.command}),
      StartDirectory(host, *setup_), hook.environment};
  command.environment.insert(setup_->environment.begin(), setup_->environment.end());
  ApplySetVariables(host, command);
  command.environment["CLAUDECODE"] = "1";
  command.environment["MODRAIL_HOOK"] = "1";
  if (!host.session().is_recorded) command.environment["MODRAIL_BACKTEST"] = "1";
  command.environment["CLAUDE_CODE_SESSION_ID"] = StringMember(payload, "session_id");
  const StandIn stand_in = *Workplace::Of(host.session())->stand_in;
  if (!stand_in.copy.empty()) command.environment["CLAUDE_PROJECT_DIR"] = stand_in.copy;
  std::error_code ignored;
  if (hook.environment.contains("CLAUDE_PLUGIN_DATA"))
    fs::create_directories(hook.environment.at("CLAUDE_PLUGIN_DATA"), ignored);
  const fs::path env_file = folder_ / ("env-" + ShortDigest({hook.identity}) + ".sh");
  if (hook.event->sets_surroundings()) {
    fs::remove(env_file, ignored);
    command.environment["CLAUDE_ENV_FILE"] = env_file;
  }
  const auto start = std::chrono::steady_clock::now();
  ProcessOptions options{hook.timeout, kHookOutputBytesMax,
                         DumpJson(InStandIn(stand_in, payload)) + "\n"};
  options.secrets = host.secrets();
  options.leftovers =
      hook.event->name == "SessionStart" ? processes_.of_session : processes_.of_run;
  auto ended = co_await RunHookProcess(host, hook, command, options);
  if (!ended && ended.error().code == ErrorCode::kNotFound && !hook.arguments) {
    command.arguments = {"/bin/sh", "-c", hook.command};
    ended = co_await RunHookProcess(host, hook, command, options);
  }
  Execution execution{.hook = hook.Label(),
                      .file = hook.file,
                      .duration_ms = Milliseconds(std::chrono::steady_clock::now() - start)};
  if (ended) {
    execution.exit_code = ended.value().status;
    execution.timed_out = ended.value().timed_out;
    execution.out = std::move(ended.value().output);
    execution.err = std::move(ended.value().side);
  } else {
    execution.failure = ended.error().message;
  }
  if (hook.event->sets_surroundings() && fs::exists(env_file, ignored)) {
    const auto text =
        co_await RunBlocking([&] { return ReadFile(env_file, kEnvFileBytesMax, {}); });
    if (text) execution.env = text.value();
    if (!text) execution.failure = text.error().message;
    fs::remove(env_file, ignored);
  }
  co_return OutOfStandIn(stand_in, ToJson(execution));
}

Task<Result<Json>> Executor::Post(const Hook& hook, const Json& payload) {
  static const RE2 variable(R"((?s)(.*?)\$(?:\{(\w+)\}|(\w+)))");
  HttpRequest request{hook.url, {{"content-type", "application/json"}}, DumpJson(payload)};
  request.response_bytes_max = kHookOutputBytesMax;
  request.silence_max =
      std::chrono::ceil<std::chrono::seconds>(hook.timeout) + std::chrono::seconds(1);
  for (const auto& [name, value] : hook.headers) {
    request.headers.emplace_back(
        name, Substituted(value, variable, [&](const std::string& each) {
          return hook.environment.contains(each) ? hook.environment.at(each) : "";
        }));
  }
  Execution execution{.hook = hook.Label(), .file = hook.file};
  const auto start = std::chrono::steady_clock::now();
  const auto response = co_await Clock::System()->Within(
      hook.timeout,
      http_.Send(std::move(request), [&](const HttpResponse&, std::string_view bytes) {
        execution.out += bytes;
        return true;
      }));
  execution.duration_ms = Milliseconds(std::chrono::steady_clock::now() - start);
  const auto body = absl::StripAsciiWhitespace(execution.out);
  if (!response) {
    execution.timed_out = true;
  } else if (!*response) {
    execution.failure = response->error().message;
  } else if (!response->value().ok()) {
    execution.failure = Concat("HTTP ", response->value().status);
  } else if (!body.empty() && body.front() != '{') {
    execution.failure = "the response is no JSON object";
  }
  co_return ToJson(execution);
}

Task<Execution> Executor::AskModel(Host& host, const Hook& hook, const Json& payload) const {
  // So that a fork, or a replay of a log that has moved, asks the same question.
  const std::string event = DumpJson(WithoutNames(payload));
  std::string prompt = absl::StrReplaceAll(hook.prompt, {{"\\$", "$"}, {"$ARGUMENTS", event}});
  if (hook.prompt.find("$ARGUMENTS") == std::string::npos) prompt += "\n\n" + event;
  std::string model = setup_->roles.contains("hook") ? "hook" : "";
  if (IsModelAlias(hook.model) && host.ModelFor(hook.model) != host.model())
    model = host.ModelFor(hook.model);
  if (hook.model.find('/') != std::string::npos || setup_->roles.contains(hook.model))
    model = hook.model;
  if (hook.model.starts_with("claude-") && host.model().starts_with("anthropic/"))
    model = "anthropic/" + hook.model;
  if (hook.type == "agent") co_return co_await AskAgent(host, hook, std::move(prompt), model);
  const auto reply = co_await Clock::System()->Within(
      hook.timeout, host.Complete(std::move(prompt), kJudgePrompt, model));
  if (!reply) co_return Execution{.timed_out = true};
  co_return *reply ? Execution{.out = TextOf(reply->value().content)}
                   : Execution{.failure = reply->error().message};
}

}  // namespace modrail::mods::hooks
