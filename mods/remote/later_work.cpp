#include "mods/remote/later_work.hpp"

#include <algorithm>
#include <array>

#include "modrail/base/digest.hpp"

namespace modrail::mods::remote {
namespace {

// What the engine raises as it compacts or clears the conversation.
constexpr std::array kEventsOfUpkeep{PreCompact::kName, PostCompact::kName, SessionStart::kName,
                                     SessionEnd::kName, SessionClose::kName};

// A hook on method.run is the method itself, and one on agent.spawn may be a guard.
bool IsPlainHostCall(const JsonEvent& event) {
  if (event.name == MethodRun::kName || event.name == AgentSpawn::kName ||
      Member(event.fields, "origin") == "engine")
    return false;
  return std::ranges::any_of(DescribeEvents(), [&event](const EventDescription& each) {
    return each.name == event.name && each.of_the_host && !each.gate;
  });
}

}  // namespace

void LaterWork::NoteCall(const std::string& method, const Json& arguments, bool is_later) {
  if (!arguments.is_array() || arguments.empty()) return;
  if (method == "command.register") commands_.insert(StringMember(arguments[0], "name"));
  if (method != "prompt.submit") return;
  const std::string digest = ShortDigest({StringMember(arguments[0], "text")});
  if (is_later) {
    prompts_.insert(digest);
  } else {
    prompts_.erase(digest);
  }
}

std::optional<bool> LaterWork::Hears(const JsonEvent& event) const {
  if (std::ranges::count(kEventsOfUpkeep, event.name) != 0) return true;
  if (event.name == SessionCompact::kName) return Member(event.fields, "trigger") != "plugin";
  if (event.name == SessionAppend::kName) return Member(event.fields, "door") != "note";
  // Nobody else could serve a command of its own.
  const bool is_unheard = event.name == CommandRun::kName
                              ? !commands_.contains(StringMember(event.fields, "command"))
                              : IsPlainHostCall(event);
  return is_unheard ? std::optional(false) : std::nullopt;
}

bool LaterWork::HasSubmitted(const JsonEvent& event, const std::string& mod) const {
  return event.name == PromptSubmit::kName && StringMember(event.fields, "origin") == mod &&
         prompts_.contains(ShortDigest({StringMember(event.fields, "text")}));
}

}  // namespace modrail::mods::remote
