#include "mods/assembly/config/mod_checks.hpp"

#include <absl/strings/str_join.h>

#include <array>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/hook_checks.hpp"
#include "mods/common/tuning.hpp"
#include "mods/remote/launch.hpp"
#include "mods/remote/methods.hpp"
#include "mods/remote/selection.hpp"
#include "mods/remote/uses.hpp"

namespace modrail::mods::config {
namespace {

using remote::Use;

constexpr const char* kNoSuchNoun =
    "belongs to a noun that modrail lacks, and no mod here adds it, so ";

// The words of each script that adds nouns. Nothing is run, so one that has both words of a method
// is taken to add it.
using NounMakers = std::vector<std::set<std::string>>;

bool MayBeAdded(const std::string& method, const NounMakers& makers) {
  const std::size_t dot = method.find('.');
  const std::string verb = method.substr(dot + 1);
  return std::ranges::any_of(makers, [&](const std::set<std::string>& words) {
    return words.contains(method.substr(0, dot)) && (verb == "*" || words.contains(verb));
  });
}

NounMakers ReadNounMakers(const Loaded& loaded) {
  NounMakers makers;
  for (const ModFile& file : loaded.mod_files) {
    const auto uses = loaded.script_uses.find(file.name);
    const auto adds = [](const std::string& event) {
      return event == EngineCreate::kName || event == MethodRun::kName;
    };
    if (uses == loaded.script_uses.end() || std::ranges::none_of(uses->second.events, adds))
      continue;
    if (auto words = remote::FindOwnWords(file.path)) makers.push_back(std::move(words).value());
  }
  return makers;
}

// The calls that Claude Code also raises for work of its own, and what a hook misses here.
constexpr std::array<std::pair<std::string_view, std::string_view>, 2> kRaisedForModsAlone{
    {{HttpFetch::kName, "the requests to the model; turn.step has those"},
     {SettingsRead::kName, "the reading of the settings in force, which it cannot change"}}};

std::string FlawOfHook(const std::string& event, bool may_be_added) {
  // A script is told of the files that it watches, though the bus has no such event.
  if (remote::IsNeverRaised(event) && event != "classic.FileChanged")
    return Concat(event, " ", remote::NeverRaisedWarning(event));
  if (remote::IsCallOnScreen(event))
    return Concat(event, " is raised only by a mod's call, since there is no screen");
  if (remote::IsOfAddedNoun(event) && !may_be_added)
    return Concat(event, " ", kNoSuchNoun, "this hook never runs");
  for (const auto& [call, missed] : kRaisedForModsAlone) {
    if (event != "*" && Covers(event, call))
      return Concat("a hook on ", call, " hears only the calls of mods, and not ", missed);
  }
  return "";
}

std::string FlawOfCall(const std::string& method, bool may_be_added) {
  const remote::Support support = remote::SupportOf(method);
  if (support == remote::Support::kServed || (support == remote::Support::kOfMod && may_be_added))
    return "";
  return Concat("$.", method,
                support == remote::Support::kNeedsScreen
                    ? " does nothing without a screen"
                    : " is a call that modrail lacks, so it fails");
}

// Empty if there is nothing to say.
std::string FlawOfUse(const Use& use, const NounMakers& makers) {
  const std::string& name = use.names[0];
  if (use.kind == Use::Kind::kEvent) return FlawOfHook(name, MayBeAdded(name, makers));
  if (use.kind == Use::Kind::kSetVariable) return FlawOfSetting(name);
  if (remote::IsOnlyForJavaScript(name) && use.file.extension() == ".py")
    return Concat("$.", name, " is only for JavaScript, so it fails");
  if (use.kind == Use::Kind::kCall) return FlawOfCall(name, MayBeAdded(name, makers));
  // A slip in a matcher is reported with its cure when the mod registers.
  const bool is_matcher = use.kind == Use::Kind::kMatchedTools;
  if (!std::ranges::all_of(use.names, LacksTool) || (is_matcher && MisspeltTool(name))) return "";
  return Concat("names the tool ", absl::StrJoin(use.names, ", "), ", which modrail lacks, so ",
                is_matcher ? "this hook never runs" : "the call fails");
}

std::vector<Use> ReadUses(Loaded& loaded, const ModFile& file) {
  auto uses = remote::FindUses(file.path);
  if (!uses) {
    loaded.problems.push_back({file.path, "", Problem::Level::kWarning,
                               "its calls were not checked: " + uses.error().message});
    return {};
  }
  ScriptUses& own = loaded.script_uses[file.name];
  for (const Use& use : uses.value()) {
    if (use.kind == Use::Kind::kCall) own.calls.insert(use.names[0]);
    if (use.kind == Use::Kind::kSetVariable) own.variables.insert(use.names[0]);
    if (use.kind == Use::Kind::kEvent && std::ranges::count(own.events, use.names[0]) == 0)
      own.events.push_back(use.names[0]);
  }
  return std::move(uses).value();
}

void ReportUses(Loaded& loaded, const std::vector<Use>& uses, const NounMakers& makers) {
  // A file has one warning for each flaw, with all its lines.
  std::map<std::pair<fs::path, std::string>, std::size_t> reported;
  for (const Use& use : uses) {
    if (use.kind == Use::Kind::kComputedCall) {
      loaded.switched_off.push_back(
          {"note", Concat("line ", use.line, ": a call with a computed name was not checked"),
           use.file});
      continue;
    }
    const std::string flaw = FlawOfUse(use, makers);
    if (flaw.empty()) {
      if (use.kind == Use::Kind::kMatchedTools)
        NoteLackingTools(loaded, use.names, use.file, Concat("line ", use.line));
      continue;
    }
    const auto [earlier, is_new] =
        reported.emplace(std::pair(use.file, flaw), loaded.problems.size());
    if (is_new) {
      loaded.problems.push_back(
          {use.file, Concat("line ", use.line), Problem::Level::kWarning, flaw});
    } else {
      loaded.problems[earlier->second].path += Concat(", ", use.line);
    }
  }
}

}  // namespace

bool Loaded::IsHookedByScript(const std::string& name) const {
  return std::ranges::any_of(script_uses, [&](const auto& each) {
    return std::ranges::count(each.second.events, name) != 0;
  });
}

bool Loaded::IsCalledByScript(const std::string& name) const {
  return std::ranges::any_of(script_uses,
                             [&](const auto& each) { return each.second.calls.contains(name); });
}

void CheckUses(Loaded& loaded) {
  std::vector<std::vector<Use>> of_mods;
  for (const ModFile& file : loaded.mod_files) {
    if (remote::IsScript(file)) of_mods.push_back(ReadUses(loaded, file));
  }
  const NounMakers makers = ReadNounMakers(loaded);
  for (const std::vector<Use>& uses : of_mods) ReportUses(loaded, uses, makers);
}

}  // namespace modrail::mods::config
