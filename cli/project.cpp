#include "cli/project.hpp"

#include <fstream>

#include "cli/command.hpp"
#include "cli/terminal/keyboard.hpp"
#include "modrail/base/codec.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"
#include "modrail/events/secrets.hpp"
#include "platform/terminal.hpp"

namespace modrail::cli {
namespace {

// Empty if there is no folder for state.
std::filesystem::path TrustMark(const std::filesystem::path& root) {
  const std::filesystem::path state = StateFolder();
  return state.empty() ? state : state / "trusted" / Sha256({root.native()});
}

void TakePaths(std::vector<std::string>& kept, const std::vector<std::string>& given) {
  if (!given.empty()) kept.clear();
  for (const std::string& each : given) {
    const std::size_t first = each.find_first_not_of(" \t\r\n");
    kept.push_back(first == std::string::npos || each[first] == '{'
                       ? each
                       : std::filesystem::absolute(each).string());
  }
}

Result<void> CheckWhole(const mods::ConfigurationFlags& flags) {
  const auto is_masked = [](const std::string& each) {
    return each.starts_with('{') && each.find(kSecretMask) != std::string::npos;
  };
  for (const auto& [flag, values] :
       {std::pair{"--settings", &flags.settings}, {"--mcp-config", &flags.mcp_configs}}) {
    if (std::ranges::none_of(*values, is_masked)) continue;
    return Error{ErrorCode::kInvalidArgument,
                 Concat("the session's ", flag, " held a secret, which was not stored; pass ", flag,
                        " again. A file that is named there need be named only once")};
  }
  return Ok();
}

Task<bool> AskForTrust(const std::filesystem::path& root,
                       const mods::Configuration& configuration) {
  std::string question =
      root.string() + " has configuration that can run commands with your rights:\n";
  for (const std::string& each : configuration.needs_trust()) question += "  " + each + "\n";
  question += "(modrail check lists it all.) Trust this project from now on? [y/n] ";
  if (co_await AskForLetter(Printable(question), "yn") != 'y') co_return false;
  const std::filesystem::path mark = TrustMark(root);
  std::error_code ignored;
  std::filesystem::create_directories(mark.parent_path(), ignored);
  if (!(std::ofstream(mark) << root.native() << "\n" << std::flush)) {
    PrintWarning("your answer could not be kept, and holds for this run only");
  }
  co_return true;
}

}  // namespace

Remembered Override(Remembered last, const Arguments& arguments) {
  const mods::ConfigurationFlags& given = arguments.flags;
  TakePaths(last.flags.settings, given.settings);
  TakePaths(last.flags.mods, given.mods);
  if (!given.outer_agent.is_null()) last.flags.outer_agent = given.outer_agent;
  TakePaths(last.flags.plugin_dirs, given.plugin_dirs);
  TakePaths(last.flags.mcp_configs, given.mcp_configs);
  if (!given.allowed_tools.empty()) last.flags.allowed_tools = given.allowed_tools;
  if (!given.disallowed_tools.empty()) last.flags.disallowed_tools = given.disallowed_tools;
  if (given.permission_mode) last.flags.permission_mode = given.permission_mode;
  if (given.private_file) last.flags.private_file = given.private_file;
  if (given.environment) last.flags.environment = given.environment;
  if (given.workspaces) last.flags.workspaces = given.workspaces;
  if (given.snapshots) last.flags.snapshots = given.snapshots;
  if (given.fallback_model) last.flags.fallback_model = WithWholeScriptPath(*given.fallback_model);
  if (given.agent) last.flags.agent = given.agent;
  if (given.on_ask) last.flags.on_ask = given.on_ask;
  if (given.context_window) last.flags.context_window = given.context_window;
  last.flags.fail_closed = last.flags.fail_closed || given.fail_closed;
  last.trust = last.trust || arguments.trust;
  return last;
}

Result<Remembered> RememberedBy(const SessionSettings& settings) {
  return FromJson<Remembered>(settings.embedder.is_null() ? Json::object() : settings.embedder);
}

Json StoredForm(const Remembered& kept) {
  return ToJson(Remembered{mods::WithoutSecrets(kept.flags), kept.trust});
}

Task<std::string> MaskedForSession(EventStore& store, const Arguments& arguments,
                                   std::string text) {
  const Result<SessionSettings> loaded = co_await LoadSettings(store, arguments.session_id);
  const SessionSettings last = loaded ? loaded.value() : SessionSettings();
  const Result<Remembered> kept = RememberedBy(last);
  const auto configuration =
      LoadQuietly(last.root.empty() ? std::filesystem::current_path().string() : last.root,
                  Override(kept ? kept.value() : Remembered(), arguments).flags);
  co_return MaskSecrets(std::move(text), configuration.Secrets());
}

std::string ProblemInWords(const mods::Problem& problem) {
  return OneLine(Concat(EnumName(problem.severity), ": ", problem.file,
                        problem.path.empty() ? "" : ": ", problem.path, ": ", problem.message),
                 2000) +
         "\n";
}

mods::Configuration LoadQuietly(const std::filesystem::path& root,
                                const mods::ConfigurationFlags& flags) {
  return mods::Configuration::Load(root, flags, mods::Places::FromEnvironment());
}

mods::Configuration LoadConfiguration(const std::filesystem::path& root,
                                      const mods::ConfigurationFlags& flags) {
  auto configuration = LoadQuietly(root, flags);
  for (const mods::Problem& problem : configuration.problems())
    PrintDiagnostic(ProblemInWords(problem));
  return configuration;
}

std::string WithWholeScriptPath(std::string model) {
  constexpr std::string_view kScript = "script/";
  if (!model.starts_with(kScript) || model == kScript) return model;
  return Concat(kScript, std::filesystem::absolute(model.substr(kScript.size())).string());
}

Result<mods::Configuration> ConfigureSession(Arguments& arguments, const SessionSettings& last) {
  SessionSettings& settings = arguments.settings;
  BOOST_OUTCOME_TRY(Remembered kept, RememberedBy(last));
  kept.flags.outer_agent = nullptr;  // As after `hook`: from here on the agent is this one.
  kept = Override(std::move(kept), arguments);
  // A process that opens its session again brings the count along, and has chosen nothing anew.
  if (arguments.flags.permission_mode && !arguments.flags.mode_choices && !last.model.empty())
    kept.flags.mode_choices = kept.flags.mode_choices.value_or(0) + 1;
  if (!kept.flags.snapshots) kept.flags.snapshots = "";
  BOOST_OUTCOME_TRY(CheckWhole(kept.flags));
  arguments.trust = kept.trust;
  arguments.flags = kept.flags;
  arguments.flags.mode_choices = kept.flags.mode_choices.value_or(0);
  settings.root = last.root.empty() ? std::filesystem::current_path().string() : last.root;
  settings.model = WithWholeScriptPath(std::move(settings.model));
  auto configuration = LoadConfiguration(settings.root, kept.flags);
  // It stays contained whatever becomes of the settings. One that is local follows them.
  if (configuration.environment() != "local") kept.flags.environment = configuration.environment();
  settings.embedder = StoredForm(kept);
  if (last.model.empty() && settings.model.empty() && !arguments.role &&
      !configuration.HasModel("main")) {
    return Error{ErrorCode::kInvalidArgument,
                 "a new session needs --model (anthropic/NAME, openai/NAME or script/FILE), or "
                 "\"model\" in modrail's settings"};
  }
  return configuration;
}

std::vector<Mod> WithLinkedMods(const Arguments& arguments, std::vector<Mod> mods) {
  mods.insert(mods.begin(), arguments.linked_mods.begin(), arguments.linked_mods.end());
  return mods;
}

bool WasTrusted(const std::filesystem::path& root) {
  std::error_code ignored;
  return std::filesystem::exists(TrustMark(root), ignored);
}

Task<bool> IsTrusted(const std::filesystem::path& root, const mods::Configuration& configuration,
                     bool given) {
  if (given || configuration.needs_trust().empty() || WasTrusted(root)) co_return true;
  co_return HasTerminal() && configuration.Mods(true) && co_await AskForTrust(root, configuration);
}

}  // namespace modrail::cli
