#pragma once

// Between the bus's JSON and the shapes that scripts know from Claude Code. Where that has no such
// event, a script sees the bus's fields in camel case. What does not fit is thrown.

#include <map>

#include "modrail/mod.hpp"
#include "mods/common/members.hpp"
#include "mods/common/model_aliases.hpp"

namespace modrail::mods::remote {

// What a conversion may need to know of the session.
struct Surroundings {
  std::string mod;
  std::string session_id;
  std::optional<std::string> agent_id;
  std::string cwd;
  std::string model;
  const std::map<std::string, std::string>* role_models = nullptr;

  // Null in a replay of the first edition, whose scripts knew models in another way.
  const Host* host = nullptr;
  // Tells the user something that is not recorded, once in an opening. It may be empty.
  std::function<void(const std::string&)> warn;
  bool sees_subagents = false;  // Whether their events come to this copy of the mod.
  // These two are for a call.
  bool is_of_plugin = false;
  bool is_detached = false;  // It comes from a timer, or from work that has outlasted its hook.

  // "PROVIDER/NAME" for what a script calls a model.
  std::string ModelFor(const std::string& name) const;
  // What a script calls "PROVIDER/NAME".
  std::string NameOfModel(const std::string& whole) const;
};

// The host for JavaScript keeps the order of a value's keys under this and the value's own key.
inline constexpr std::string_view kOrderNotePrefix = "modrail.order:";

// An event's name, or for method.call that of the method.
const std::string& NameForScripts(const JsonEvent& event);

// One event on its way through one handler of a script.
class Passage {
 public:
  Passage(JsonEvent event, Surroundings surroundings);

  // Adds fields that the script sees and the bus does not have.
  void AddToShown(const Json& fields) { shown_.update(fields); }
  const Json& shown() const { return shown_; }

  // What the script handed to `next`, for the bus.
  JsonEvent Onward(const Json& e) const;
  // What came from beneath, for the script.
  Json ShowAnswer(Json answer);
  // The script's answer, for the bus. One that it only passes on stays exactly what it was.
  Json TakeAnswer(const Json& answer) const;

  // Whether the mod may be told of it at all.
  bool IsForMod() const;

  const std::string& name() const { return NameForScripts(event_); }
  const JsonEvent& event() const { return event_; }
  const Json& fields() const { return event_.fields; }
  const Surroundings& surroundings() const { return surroundings_; }
  // The bus's answers to each `next` so far. A "ref" is an index into them.
  const std::vector<Json>& beneath() const { return beneath_; }

 private:
  JsonEvent event_;
  Surroundings surroundings_;
  Json shown_;
  std::vector<Json> beneath_;
  std::vector<Json> shown_beneath_;
};

// How one event differs from the usual. Each function is optional.
struct Shape {
  Json (*show)(const Passage&);
  // Puts `changes`, the members of `e` that differ, into `fields`. It may leave some to the usual
  // way.
  void (*take)(const Passage&, Json& changes, Json& fields);
  Json (*show_answer)(const Passage&, const Json& answer);
  Json (*take_answer)(const Passage&, Json answer);
};
using Shapes = std::map<std::string_view, Shape>;

Shapes ClassicShapes();
Shapes LoopShapes();
Shapes MessageShapes();
Shapes ModShapes();
Shapes PromptShapes();
Shapes SettingsShapes();
Shapes ToolShapes();

// These two rename an object's own keys, and those of the objects in an array.
Json InCamelCase(const Json& json);
Json InSnakeCase(const Json& json);

// A call's arguments stand beside its tool and its id.
Json ShowFlatCall(const Passage& passage);
void TakeFlatCall(const Passage& passage, Json& changes, Json& fields);
void TakeModel(const Passage& passage, Json& changes, Json& fields);
Json ShowOutcome(const Json& outcome);
// With the `rule` that decided, if one did.
Json ShowVerdict(const Surroundings& surroundings, Json verdict);
ToolResult ResultFrom(const Json& result);
Json ShowCompletion(const Result<Json>& reply);
Json ShowGauges(const Json& gauges);
Json ShowRows(const Json& rows);
Json ShowMcpResult(const Json& value);
Json ShowProvider(const std::string& plugin);
// Its fields, without the origin.
Json ShowHostEvent(const Passage& passage);
Json ShowMessages(const Json& messages, bool as_api = false);

// A host event's value, for a script.
Json ShowValue(std::string_view event, const Json& value);

}  // namespace modrail::mods::remote
