#include "mods/common/claude/unhonoured.hpp"

#include "modrail/base/text.hpp"
#include "mods/common/members.hpp"

namespace modrail::mods {
namespace {

const std::map<std::string, const char*>& UnhonouredMembers() {
  static const std::map<std::string, const char*> reasons{
      {"watchPaths", "it counts only on SessionStart, CwdChanged and FileChanged"},
      {"displayContent", "it counts only on MessageDisplay"},
      {"terminalSequence", "no hook writes control codes to the terminal"},
      {"retry", "the model reads why a call was refused, and decides by itself"},
      {"reloadSkills", "skills are read at the start, and by /reload-plugins"}};
  return reasons;
}

}  // namespace

std::vector<std::string> TakeUnhonoured(Json& answer) {
  std::vector<std::string> names;
  if (!answer.is_object()) return names;
  for (const auto& [name, reason] : UnhonouredMembers()) {
    const Json value = Extract(answer, name);
    const bool is_blank = value.is_string() && value.get_ref<const std::string&>().empty();
    if (!value.empty() && value != false && !is_blank) names.push_back(name);
  }
  return names;
}

Task<> TellOfUnhonoured(Host& host, std::string who, std::vector<std::string> names) {
  if (host.session().edition < 2) co_return;
  for (const std::string& name : names) {
    const auto first = co_await host.SetState(Concat("told of ", name, " of ", who), true, 0);
    if (!first || !first.value().is_set) continue;
    const char* reason = UnhonouredMembers().contains(name) ? UnhonouredMembers().at(name)
                                                            : "its event takes no such answer";
    (void)co_await host.Log(
        Concat(who, " answered with ", name, ", which does nothing here: ", reason),
        Severity::kWarning);
  }
}

}  // namespace modrail::mods
