// Where the tools act: --environment, and the keys "environment", "environmentOptions" and
// "sandbox.enabled".

#include <absl/strings/str_join.h>

#include "environments/options.hpp"
#include "environments/remote/place.hpp"
#include "modrail/base/text.hpp"
#include "mods/assembly/config/loaded.hpp"

namespace modrail::mods::config {
namespace {

using environments::kLocal;
using environments::kSandbox;

// What one layer makes of `chosen`, if it says anything.
std::optional<std::string> ChoiceOf(Loaded& loaded, const Source& source,
                                    const std::string& chosen) {
  const Node top = loaded.NodeOf(source).AsGuard();
  if (top["environment"] && source.is_claudes)
    top["environment"].Warn("is read only from modrail's own settings files");
  if (const auto named = source.is_claudes ? std::nullopt : top["environment"].String())
    return named;
  const Node sandbox = top["sandbox"];
  const auto enabled = (sandbox.json().is_object() ? sandbox["enabled"] : sandbox).Boolean();
  if (enabled == true)
    return chosen == kLocal || source.layer == Layer::kManaged ? kSandbox : chosen;
  // A server is not opened up by a setting that was meant for a person's own sessions.
  if (enabled == false && chosen == kSandbox && !loaded.flags.workspaces) return kLocal;
  return std::nullopt;
}

void ChooseEnvironment(Loaded& loaded) {
  if (loaded.flags.workspaces) loaded.environment = kSandbox;
  const Source* chooser = nullptr;
  bool is_managed = false;
  for (const Source& source : loaded.settings) {
    const auto choice = ChoiceOf(loaded, source, loaded.environment);
    is_managed = is_managed || (choice && source.layer == Layer::kManaged);
    if (!choice || *choice == loaded.environment) continue;
    loaded.environment = *choice;
    chooser = &source;
  }
  if (chooser != nullptr) loaded.environment_source = chooser->file;
  const std::optional<std::string>& flag = loaded.flags.environment;
  if (flag && is_managed && loaded.environment != kLocal && *flag != loaded.environment) {
    loaded.problems.push_back(
        {"--environment", "", Problem::Level::kError,
         "is ruled out by managed settings, which choose " + loaded.environment});
  } else if (flag) {
    loaded.environment = *flag;
    loaded.environment_source = "--environment";
  } else if (chooser != nullptr) {
    const bool still_asks =
        Member(Member(chooser->json, "sandbox"), "autoAllowBashIfSandboxed") == false;
    if (loaded.environment == kLocal)
      loaded.Distrust(chooser->layer, chooser->file, "a setting that switches the sandbox off");
    if (loaded.environment == kSandbox && !still_asks)
      loaded.Distrust(chooser->layer, chooser->file, "a sandbox whose commands need no approval");
    if (loaded.environment != kLocal && loaded.environment != kSandbox)
      loaded.Distrust(chooser->layer, chooser->file, "the environment " + loaded.environment);
  }
}

void ReadEnvironmentOptions(Loaded& loaded, const std::string& kind) {
  const std::vector<std::string_view> known = environments::OptionsOfKind(kind);
  for (const Source& source : loaded.settings) {
    const Node options = loaded.NodeOf(source)["environmentOptions"].AsGuard();
    for (const auto& [key, value] : options.Members()) {
      loaded.Distrust(source.layer, source.file, "options of the environment");
      if (key.starts_with('_')) continue;
      if (known.empty() || std::ranges::count(known, key) != 0) {
        loaded.environment_options[key] = value.json();
      } else if (const auto meant = NearMiss(key, known)) {
        value.Report(Concat("is never read; write \"", *meant, "\""));
      } else {
        value.Warn(
            Concat("means nothing to ", kind, ", which takes ",
                   absl::StrJoin(std::vector<std::string>(known.begin(), known.end()), ", ")));
      }
    }
  }
}

// It needs the executor and the clients only once a session opens.
Result<void> CheckChoice(Loaded& loaded) {
  BOOST_OUTCOME_TRY(loaded.sandbox.limits, environments::LimitsOf(loaded.environment_options));
  if (loaded.environment == kSandbox) return Ok();
  const fs::path project = loaded.flags.workspaces ? "/workspace" : loaded.root;
  BOOST_OUTCOME_TRY(environments::MakeLauncher(loaded.kinds, loaded.environment,
                                               {"", loaded.environment_options, project}));
  return Ok();
}

void WarnOfLimits(Loaded& loaded) {
  for (const Source& source : loaded.settings) {
    for (const std::string_view key : environments::OptionsOfKind(kSandbox)) {
      if (const Node limit = loaded.NodeOf(source)["environmentOptions"][std::string(key)])
        limit.Warn("does not hold in the environment local");
    }
  }
}

void WarnOfWhatStaysBehind(Loaded& loaded) {
  for (const Source& source : loaded.settings) {
    const Node top = loaded.NodeOf(source);
    if (!top["sandbox"].json().empty() && top["sandbox"]["enabled"].json() != false)
      top["sandbox"].Warn(Concat("does not apply to the environment ", loaded.environment,
                                 ", except that a copy of the project lacks what it hides"));
    if (const Node more = top["permissions"]["additionalDirectories"]; !more.json().empty())
      more.Warn("are not brought to the environment " + loaded.environment);
  }
}

}  // namespace

void ReadEnvironment(Loaded& loaded) {
  ChooseEnvironment(loaded);
  if (loaded.environment == kLocal) return WarnOfLimits(loaded);
  ReadEnvironmentOptions(loaded, loaded.environment.substr(0, loaded.environment.find(':')));
  if (const Result<void> checked = CheckChoice(loaded); !checked) {
    loaded.problems.push_back({loaded.environment_source, "", Problem::Level::kError,
                               Concat("the environment \"", Abbreviate(loaded.environment, 200),
                                      "\" cannot work: ", checked.error().message)});
  }
  if (loaded.environment == kSandbox) return ReadSandbox(loaded);
  ReadWhatCopiesLack(loaded);
  WarnOfWhatStaysBehind(loaded);
}

}  // namespace modrail::mods::config
