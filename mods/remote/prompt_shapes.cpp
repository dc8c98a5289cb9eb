// The events on what the model is told.

#include <set>

#include "modrail/base/text.hpp"
#include "mods/remote/attachment_types.hpp"
#include "mods/remote/shapes.hpp"

namespace modrail::mods::remote {
namespace {

Json ListAt(const Json& object, const std::string& key) { return object.value(key, Json::array()); }

Json ShowComposition(const Passage& passage) {
  const Json& fields = passage.fields();
  const std::string& whole = StringMember(fields, "model");
  const std::string model = whole.substr(whole.find('/') + 1);
  const Json tools = ListAt(fields, "tools");
  Json traits = ListAt(fields, "traits");
  const bool prints = std::count(traits.begin(), traits.end(), "print") != 0;
  if (std::count(tools.begin(), tools.end(), "Skill") != 0 &&
      std::count(traits.begin(), traits.end(), "skills") == 0)
    traits.push_back("skills");
  return {{"cwd", Member(fields, "cwd")},
          {"model", model},
          {"promptModel", model},
          {"surfaces", prints ? Json::array() : Json::array({"terminal"})},
          {"tools", tools},
          {"traits", std::move(traits)},
          {"outputStyle", InCamelCase(Member(fields, "output_style"))}};
}

void TakeComposition(const Passage&, Json& changes, Json& fields) {
  for (const char* key : {"promptModel", "surfaces"}) changes.erase(key);
  if (!changes.contains("outputStyle")) return;
  fields["output_style"] = InSnakeCase(Extract(changes, "outputStyle"));
  if (fields["output_style"].is_null()) fields.erase("output_style");
}

// A section may be a text alone.
Json TakeSections(const Passage&, Json answer) {
  const Json given = Extract(answer, "sections");
  if (!given.is_array() && !given.is_null()) throw std::invalid_argument("sections is no list");
  std::vector<PromptSection> sections;
  std::set<std::string> ids;
  for (const Json& each : given) {
    if (!each.is_string() && !Member(each, "text").is_string())
      throw std::invalid_argument("a section is {id, text, scope}");
    sections.push_back(each.is_string() ? PromptSection{.text = each}
                                        : FromJson<PromptSection>(each).value());
    const std::string& id = sections.back().id;
    if (!id.empty() && !id.starts_with("text:") && !ids.insert(id).second)
      throw std::invalid_argument(Concat("two sections have the id \"", id, "\""));
  }
  answer.update(ToJson(PromptCompose::Answer::From(sections)));
  return answer;
}

Shape CompositionShape() {
  return {ShowComposition, TakeComposition,
          [](const Passage&, const Json& answer) {
            const auto typed = FromJson<PromptCompose::Answer>(answer).value();
            return Json{{"sections", ToJson(typed.Named())}};
          },
          TakeSections};
}

// A mod often answers with a copy of its event, so only `keys` count, of which it needs the first.
Json Only(const Json& answer, std::initializer_list<const char*> keys) {
  if (!answer.contains(*keys.begin()))
    throw std::invalid_argument(Concat("it needs \"", *keys.begin(), "\""));
  Json kept = Json::object();
  for (const char* key : keys) {
    if (answer.contains(key)) kept[key] = answer[key];
  }
  return kept;
}

// For an event whose `text` may be null.
Shape TextShape(Json (*show)(const Passage&)) {
  return {show,
          [](const Passage&, Json& changes, Json& fields) {
            if (changes.contains("text") && changes["text"].is_null()) fields.erase("text");
          },
          [](const Passage&, const Json& answer) { return Json{{"text", Member(answer, "text")}}; },
          [](const Passage&, Json answer) {
            return answer.contains("text") ? Only(answer, {"text"}) : Json::object();
          }};
}

Json ShowSection(const Passage& passage) {
  return {{"name", passage.fields()["name"]}, {"text", Member(passage.fields(), "text")}};
}

Json ShowAttachment(const Passage& passage) {
  constexpr std::string_view kClassic = "classic.";
  const std::string& event = StringMember(passage.fields(), "event");
  const std::string type = TypeOfAttachment(StringMember(passage.fields(), "author"), event);
  Json origin{{"kind", "engine"}};
  if (type == "hook_additional_context")
    origin = event.starts_with(kClassic)
                 ? Json{{"kind", "hook"}, {"event", event.substr(kClassic.size())}}
                 : Json{{"kind", "plugin"}, {"event", event}};
  return {{"type", type}, {"text", passage.fields()["text"]}, {"origin", std::move(origin)}};
}

Json ShowBlocks(const Json& fields) {
  Json shown = InCamelCase(fields);
  shown.emplace("blocks", Json::array());
  return shown;
}

// Claude Code's files may have more fields.
Json TakeFiles(const Json& files) {
  return ToJson(FromJson<std::vector<InstructionFile>>(files).value());
}

Shape ContextShape() {
  return {[](const Passage& passage) { return ShowBlocks(passage.fields()); },
          [](const Passage&, Json& changes, Json&) {
            if (Member(changes, "instructionFiles").is_array())
              changes["instructionFiles"] = TakeFiles(changes["instructionFiles"]);
          },
          [](const Passage&, const Json& answer) { return ShowBlocks(answer); },
          [](const Passage& passage, Json answer) {
            Json taken = Only(answer, {"blocks"});
            const Json& beneath =
                passage.beneath().empty() ? passage.fields() : passage.beneath().back();
            const Json files =
                answer.value("instructionFiles", Member(beneath, "instruction_files"));
            if (!files.is_null()) taken["instruction_files"] = TakeFiles(files);
            return taken;
          }};
}

Json ShowDescription(const Passage& passage) {
  const std::string& tool = StringMember(passage.fields(), "tool");
  std::string provider = StringMember(passage.fields(), "provider");
  const Host* host = passage.surroundings().host;
  if (constexpr std::string_view kStart = "mcp__"; provider == "mcp" && tool.starts_with(kStart)) {
    provider = "mcp:" + tool.substr(kStart.size(), tool.find("__", kStart.size()) - kStart.size());
  } else if (host != nullptr && host->session().roster->TierOf(provider) == Tier::kBuiltin) {
    provider = "engine";
  }
  Json shown = InCamelCase(passage.fields());
  shown["provider"] = ShowProvider(provider);
  return shown;
}

Shape DescriptionShape() {
  return {.show = ShowDescription, .take_answer = [](const Passage& passage, Json answer) {
            // Where an answer does not place the tool, the one from beneath does.
            if (!passage.beneath().empty() && passage.beneath().back().contains("is_deferred"))
              answer.emplace("isDeferred", passage.beneath().back()["is_deferred"]);
            return InSnakeCase(Only(answer, {"description", "isDeferred"}));
          }};
}

Json ShowAgentOffer(const Passage& passage) {
  Json shown = ShowHostEvent(passage);
  const std::string& source = StringMember(shown, "source");
  const std::string& agent = StringMember(shown, "agent");
  shown["provider"] =
      ShowProvider(source == "built-in" ? "engine"
                   : source == "plugin" ? agent.substr(0, agent.find(':'))
                                        : source.substr(0, source.find("Settings")));
  return shown;
}

Shape AgentOfferShape() {
  return {.show = ShowAgentOffer,
          .show_answer =
              [](const Passage&, const Json& answer) {
                return Json{{"isOffered", Member(answer, "value") == true}};
              },
          .take_answer =
              [](const Passage&, Json answer) {
                return Json{{"value", Only(answer, {"isOffered"}).front()}};
              }};
}

// For a host event whose value is a text.
Shape WordingShape() {
  return {ShowHostEvent, [](const Passage&, Json& changes, Json&) { changes.erase("frontmatter"); },
          [](const Passage&, const Json& answer) {
            return answer.contains("deny") ? answer : Json{{"text", answer["value"]}};
          },
          [](const Passage&, Json answer) {
            if (answer.contains("deny")) return Only(answer, {"deny"});
            return Json{{"value", Only(answer, {"text"}).front()}};
          }};
}

Json ShowMentioned(const Passage&, const Json& answer) {
  if (answer.contains("deny")) return answer;
  Json shown = answer["value"];
  for (const char* key : {"offset", "limit"}) shown.erase(key);
  shown["type"] = Extract(shown, "path").is_null() ? Json() : Json("file");
  return shown;
}

Json TakeMentioned(const Passage& passage, Json answer) {
  if (answer.contains("deny")) return Only(answer, {"deny"});
  Json file{{"context", ListAt(answer, "context")}};
  // Without `next`, nothing is read.
  if (answer.contains("type") && !passage.beneath().empty()) {
    const Json& read = Member(passage.beneath().back(), "value");
    for (const char* key : {"path", "offset", "limit"}) {
      if (read.contains(key)) file[key] = read[key];
    }
  }
  return {{"value", std::move(file)}};
}

}  // namespace

Json ShowProvider(const std::string& plugin) {
  return {{"plugin", plugin}, {"tier", plugin == "engine" ? "core" : "user"}};
}

Shapes PromptShapes() {
  return {{PromptCompose::kName, CompositionShape()},
          {PromptSectionText::kName, TextShape(ShowSection)},
          {PromptAttachment::kName, TextShape(ShowAttachment)},
          {PromptContext::kName, ContextShape()},
          {ToolDescribe::kName, DescriptionShape()},
          {AgentOffer::kName, AgentOfferShape()},
          {SkillPrompt::kName, WordingShape()},
          {AttributionText::kName, WordingShape()},
          {PromptMention::kName, {ShowHostEvent, nullptr, ShowMentioned, TakeMentioned}}};
}

}  // namespace modrail::mods::remote
