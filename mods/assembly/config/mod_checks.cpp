#include "mods/assembly/config/mod_checks.hpp"

#include <absl/strings/str_join.h>

#include "modrail/base/text.hpp"
#include "mods/assembly/config/hook_checks.hpp"
#include "mods/remote/launch.hpp"
#include "mods/remote/methods.hpp"
#include "mods/remote/selection.hpp"
#include "mods/remote/uses.hpp"

namespace modrail::mods::config {
namespace {

using remote::Use;

// Empty if there is nothing to say.
std::string FlawOfUse(const Use& use) {
  const std::string& name = use.names[0];
  if (use.kind == Use::Kind::kEvent) {
    // A script is told of the files that it watches, though the bus has no such event.
    const bool is_lacking = remote::IsNeverRaised(name) && name != "classic.FileChanged";
    return is_lacking ? Concat(name, " ", remote::kNeverRaised) : "";
  }
  if (use.kind == Use::Kind::kCall) {
    const remote::Support support = remote::SupportOf(name);
    if (support == remote::Support::kServed) return "";
    return Concat("$.", name,
                  support == remote::Support::kMissing
                      ? " is a call that modrail lacks, so it fails"
                      : " does nothing without a screen");
  }
  // A slip in a matcher is reported with its cure when the mod registers.
  const bool is_matcher = use.kind == Use::Kind::kMatchedTools;
  if (!std::ranges::all_of(use.names, LacksTool) || (is_matcher && MisspeltTool(name))) return "";
  return Concat("names the tool ", absl::StrJoin(use.names, ", "), ", which modrail lacks, so ",
                is_matcher ? "this hook never runs" : "the call fails");
}

}  // namespace

void CheckUses(Loaded& loaded, const ModFile& file) {
  if (!remote::IsScript(file)) return;
  const auto uses = remote::FindUses(file.path);
  if (!uses) {
    loaded.problems.push_back({file.path, "", Problem::Level::kWarning,
                               "its calls were not checked: " + uses.error().message});
    return;
  }
  // A file has one warning for each flaw, with all its lines.
  std::map<std::pair<fs::path, std::string>, std::size_t> reported;
  for (const Use& use : uses.value()) {
    if (use.kind == Use::Kind::kComputedCall) {
      loaded.switched_off.push_back(
          {"note", Concat("line ", use.line, ": a call with a computed name was not checked"),
           use.file});
      continue;
    }
    const std::string flaw = FlawOfUse(use);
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

}  // namespace modrail::mods::config
