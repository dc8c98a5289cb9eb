// The events by which mods add to the host, and judge each other.

#include "modrail/base/text.hpp"
#include "mods/common/script_notes.hpp"
#include "mods/remote/shapes.hpp"

namespace modrail::mods::remote {
namespace {

// The hooks on these give the call's value itself, and not `{value}`.
bool AnswersBare(const Passage& passage) {
  const std::string_view name = passage.name();
  return name == "prompt.suggest" || name == "ui.focus" || name == "ui.scroll";
}

Json ShowMethodsValue(const Passage& passage, const Json& answer) {
  if (answer.contains("deny")) return answer;
  return AnswersBare(passage) ? Member(answer["value"], "value") : answer["value"];
}

Json TakeMethodsValue(const Passage& passage, Json answer) {
  if (AnswersBare(passage)) return {{"value", {{"value", std::move(answer)}}}};
  if (answer.contains("deny")) return {{"deny", answer["deny"]}};
  if (!answer.empty() && !answer.contains("value"))
    throw std::invalid_argument("it needs either a value or a deny");
  return {{"value", {{"value", Member(answer, "value")}}}};
}

Json ShowMethodRun(const Passage& passage) {
  return {{"method", passage.fields()["method"]}, {"input", Member(passage.fields(), "input")}};
}

// Only an administrator's mod may take a noun from the others.
Json TakeNouns(const Passage& passage, Json answer) {
  const Surroundings& here = passage.surroundings();
  for (const Json& noun : Extract(answer, "withheld")) {
    const std::optional<Tier> tier = here.host->session().roster->TierOf(here.mod);
    if (tier != Tier::kPrepend && tier != Tier::kAppend)
      throw std::invalid_argument(Concat("it leaves out $.", noun.get<std::string>(),
                                         ", which only a mod that managed settings bring may"));
    here.host->session().Shared<ScriptNotes>()->withheld.emplace(noun, here.mod);
  }
  return answer;
}

Shape RegistrationShape() {
  return {[](const Passage& passage) {
            Json shown = ShowHostEvent(passage);
            shown.erase("judges");
            // The kinds of parts that are not listed, whatever the plugin has.
            shown["unread"] = {"monitors", "outputStyles", "themes", "workflows", "bin"};
            return shown;
          },
          nullptr,
          [](const Passage&, const Json& answer) {
            return answer.contains("deny") ? Json{{"refuse", answer["deny"]}}
                                           : Json{{"allow", true}};
          },
          [](const Passage&, Json answer) {
            if (answer.contains("refuse")) return Json{{"deny", answer["refuse"]}};
            if (Member(answer, "allow") != true)
              throw std::invalid_argument("it needs allow or refuse");
            return Json{{"value", Json::object()}};
          }};
}

}  // namespace

Shapes ModShapes() {
  return {{EngineCreate::kName, {.take_answer = TakeNouns}},
          {MethodCall::kName,
           {[](const Passage& passage) { return Member(passage.fields(), "input"); }, nullptr,
            ShowMethodsValue, TakeMethodsValue}},
          {MethodRun::kName, {ShowMethodRun, nullptr, ShowMethodsValue, TakeMethodsValue}},
          {PluginRegister::kName, RegistrationShape()}};
}

const std::string& NameForScripts(const JsonEvent& event) {
  return event.name == MethodCall::kName ? StringMember(event.fields, "method") : event.name;
}

bool Passage::IsForMod() const {
  if (surroundings_.host == nullptr) return true;
  const std::string& mod = surroundings_.mod;
  if (surroundings_.host->session().Shared<ScriptNotes>()->refused.contains(mod)) return false;
  // The built-in mods keep such things as approvals there, which a careless hook would break.
  if (event_.name.starts_with("state.") && surroundings_.host->session().roster->TierOf(
                                               StringMember(fields(), "origin")) == Tier::kBuiltin)
    return false;
  if (event_.name.starts_with("state.") || event_.name.starts_with("store."))
    return !StringMember(fields(), "key").starts_with(kOrderNotePrefix);
  if (event_.name != PluginRegister::kName) return Member(fields(), "withdraws") != true;
  const Json& judges = Member(fields(), "judges");
  return std::count(judges.begin(), judges.end(), mod) != 0;
}

}  // namespace modrail::mods::remote
