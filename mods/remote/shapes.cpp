#include "mods/remote/shapes.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>

#include "modrail/base/text.hpp"
#include "mods/common/server_plugins.hpp"
#include "mods/remote/spare_fields.hpp"

namespace modrail::mods::remote {
namespace {

// Spelled alike on both sides.
bool IsShared(const std::string& key) {
  return key == "tool_use_id" || key == "requestedBy" || key == "isError" || key == "contentOrigin";
}

Json Renamed(const Json& json, std::string (*rename)(const std::string&)) {
  if (!json.is_structured()) return json;
  Json renamed = json.is_array() ? Json::array() : Json::object();
  for (const auto& [key, value] : json.items()) {
    if (json.is_array()) {
      renamed.push_back(value.is_object() ? Renamed(value, rename) : value);
    } else {
      renamed[IsShared(key) ? key : rename(key)] = value;
    }
  }
  return renamed;
}

// `defaults`, under those members of `given` that are among them or among `more`.
Json OverDefaults(Json defaults, const Json& given, std::initializer_list<const char*> more = {}) {
  const Json renamed = InSnakeCase(given);
  if (!renamed.is_object()) throw std::invalid_argument("its value is no object");
  for (const auto& [key, value] : renamed.items()) {
    if (defaults.contains(key) || std::ranges::count(more, key) != 0) defaults[key] = value;
  }
  return defaults;
}

Json TakeFileInfo(const Json& file) {
  return OverDefaults(ToJson(FileInfo()), file, {"real_path", "version"});
}

Json TakeListedTool(const Json& tool) {
  return OverDefaults(ToJson(ToolDefinition()), tool, {"input_schema", "property_order"});
}

Json TakeEach(const Json& list, Json (*take)(const Json&)) {
  if (!list.is_array()) throw std::invalid_argument("its value is no list");
  Json taken = Json::array();
  for (const Json& each : list) taken.push_back(take(each));
  return taken;
}

// The inverse of ShowValue.
Json TakeValue(std::string_view event, const Json& value) {
  if (event == StoreGet::kName) return {{"value", value}, {"version", 0}};
  if (event == EnvGet::kName) return {{"text", value}};
  if (event == ToolRegister::kName) return Member(value, "tool");
  if (event == ModelComplete::kName || event == ModelFork::kName)
    return ToJson(Reply{.content = {Text{StringMember(value, "text")}}});
  if (event == ToolList::kName) return TakeEach(value, TakeListedTool);
  if (event == FsList::kName) return TakeEach(value, TakeFileInfo);
  if (event == FsStat::kName) return TakeFileInfo(value);
  if (event == FsRead::kName && value.is_object()) return Member(value, "base64");
  Json taken = event == StoreSet::kName || event == StoreDelete::kName ? ToJson(StateChange{true})
               : event == ProcessRun::kName                            ? ToJson(ProcessOutput())
               : event == HttpFetch::kName                             ? ToJson(Fetched{200, true})
                                                                       : Json::object();
  if (value.is_object()) taken.update(InSnakeCase(value));
  if (!value.is_object() && !value.is_null()) taken = InSnakeCase(value);
  return taken;
}

// What Claude Code keeps under `init`, by its name there and its name beside it.
std::map<std::string, std::string> MembersOfInit(std::string_view event) {
  if (event == ProcessRun::kName)
    return {{"cwd", "cwd"}, {"env", "env"}, {"stdin", "input"}, {"timeoutMs", "timeoutMs"}};
  if (event != HttpFetch::kName) return {};
  return {{"method", "method"},
          {"headers", "headers"},
          {"body", "body"},
          {"socketPath", "socketPath"},
          {"timeoutMs", "timeoutMs"}};
}

// A `..` stays, since a link before it decides where it leads.
std::string WholePath(const std::string& cwd, const std::string& path) {
  std::filesystem::path whole;
  for (const std::filesystem::path& part : std::filesystem::path(cwd) / path) {
    if (!part.empty() && part != ".") whole /= part;
  }
  return whole;
}

void ShowWholePaths(const Passage& passage, Json& shown) {
  using Keys = std::vector<const char*>;
  for (const char* key : shown.contains("from") ? Keys{"from", "to"} : Keys{"path"})
    shown[key] = WholePath(passage.surroundings().cwd, StringMember(shown, key));
}

std::string AtProviderOfSession(const Surroundings& here, const std::string& name) {
  if (!BeginsWithVendor(*here.host, name)) return name;
  const std::string provider = here.model.substr(0, here.model.find('/'));
  std::string whole = Concat(provider, "/", name);
  if (here.warn && whole != here.model)
    here.warn(Concat("the model ", Abbreviate(name, 100), " begins with no provider, so ", provider,
                     " is asked for it by that whole name"));
  return whole;
}

// The plugin that has the server, or "mcp:SERVER". Any other name counts as the caller's own.
std::string ProviderOfServer(const Passage& passage) {
  const std::string& server = StringMember(passage.fields(), "server");
  const std::string& caller = StringMember(passage.fields(), "origin");
  const auto plugins = passage.surroundings().host->session().Shared<ServerPlugins>();
  const auto found = plugins->by_server.find(server);
  if (found == plugins->by_server.end() ||
      plugins->by_server.contains(Concat("plugin:", caller, ":", server)))
    return caller;
  return found->second.empty() ? "mcp:" + server : found->second;
}

// The bus's fields, and Claude Code's names for them too.
Json ShowHostCall(const Passage& passage) {
  Json shown = ShowHostEvent(passage);
  if (passage.surroundings().host == nullptr) return shown;
  const std::string& event = passage.event().name;
  for (const auto& [inner, outer] : MembersOfInit(event)) {
    shown.emplace("init", Json::object());
    if (shown.contains(outer)) shown["init"][inner] = Member(shown, outer);
  }
  if (event == FsRead::kName) shown["as"] = Member(shown, "base64") == true ? "bytes" : "text";
  if (event.starts_with("fs.") && event != FsAncestors::kName) ShowWholePaths(passage, shown);
  if (event.starts_with("state.") && shown.contains("id"))
    shown["key"] =
        std::string(absl::StripSuffix(StringMember(shown, "key"), "/" + StringMember(shown, "id")));
  if (event == ClockSleep::kName || event == ClockAfter::kName)
    shown["ms"] = Member(shown, "durationMs");
  if (event == UiLog::kName)
    shown["to"] = Member(shown, "severity") == "debug" ? "debug" : "transcript";
  if (event == McpConnect::kName) shown["provider"] = ShowProvider(ProviderOfServer(passage));
  if (event == SessionSend::kName) {
    shown["origin"] = {{"kind", "plugin"}, {"name", Member(passage.fields(), "origin")}};
    if (Extract(shown, "isFromModel") == true) shown["origin"] = {{"kind", "model"}};
  }
  if (event == StateGet::kName) shown["plugin"] = Member(shown, "mod");
  if (event == StateSet::kName) shown["plugin"] = Member(passage.fields(), "origin");
  return shown;
}

void TakeHostCall(const Passage& passage, Json& changes, Json& fields) {
  if (passage.event().name == UiLog::kName && changes.contains("to"))
    changes["severity"] = Extract(changes, "to") == "debug" ? "debug" : "info";
  if (passage.event().name == ClockSleep::kName) Rename(changes, "ms", "durationMs");
  if (passage.event().name == StateSet::kName) changes.erase("previous");
  if (!Member(changes, "init").is_object()) return;
  const Json init = Extract(changes, "init");
  for (const auto& [inner, outer] : MembersOfInit(passage.event().name)) {
    const Json& value = Member(init, inner);
    if (value == Member(Member(passage.shown(), "init"), inner)) continue;
    const Json renamed = InSnakeCase(Json{{outer, true}});
    fields.erase(renamed.begin().key());
    changes[outer] = value;
  }
}

Shape HostShape() {
  return {.show = ShowHostCall,
          .take = TakeHostCall,
          .show_answer =
              [](const Passage& passage, const Json& answer) {
                return answer.contains("deny")
                           ? answer
                           : Json{{"value", ShowValue(passage.event().name, answer["value"])}};
              },
          .take_answer =
              [](const Passage& passage, Json answer) {
                if (!answer.contains("deny"))
                  answer["value"] = TakeValue(passage.event().name, answer["value"]);
                return answer;
              }};
}

// Its hooks give and get the delivery itself, where those of other host events have a `value`.
Shape SendShape() {
  return {.show = ShowHostCall,
          .show_answer =
              [](const Passage&, const Json& answer) {
                return answer.contains("deny") ? answer : InCamelCase(answer["value"]);
              },
          .take_answer =
              [](const Passage&, Json answer) {
                if (answer.contains("deny")) return answer;
                return Json{{"value", InSnakeCase(answer.value("value", answer))}};
              }};
}

const Shape& ShapeOf(std::string_view event) {
  static const Shapes shapes = [] {
    Shapes all = LoopShapes();
    all.merge(ToolShapes());
    all.merge(ClassicShapes());
    all.merge(MessageShapes());
    all.merge(ModShapes());
    all.merge(PromptShapes());
    all.merge(SettingsShapes());
    all.emplace(SessionSend::kName, SendShape());
    for (const EventDescription& each : DescribeEvents())
      all.emplace(each.name, each.of_the_host ? HostShape() : Shape());
    return all;
  }();
  return shapes.at(event);
}

// JavaScript rounds large whole numbers, which is no change that it means to make.
bool SameToAScript(const Json& left, const Json& right) {
  if (left.is_number() && right.is_number()) return left.get<double>() == right.get<double>();
  if (!left.is_structured() || left.type() != right.type() || left.size() != right.size())
    return left == right;
  for (auto one = left.begin(), other = right.begin(); one != left.end(); ++one, ++other) {
    if ((left.is_object() && one.key() != other.key()) || !SameToAScript(*one, *other))
      return false;
  }
  return true;
}

// A member that is gone is null.
Json ChangesFrom(const Json& before, const Json& after) {
  Json changes = Json::object();
  for (const auto& [key, value] : after.items()) {
    if (!SameToAScript(value, Member(before, key))) changes[key] = value;
  }
  for (const auto& [key, value] : before.items()) {
    if (!after.contains(key)) changes[key] = nullptr;
  }
  return changes;
}

Json WithoutNulls(Json object) {
  std::erase_if(object.get_ref<Json::object_t&>(),
                [](const auto& member) { return member.second.is_null(); });
  return object;
}

void WarnOfSpareField(const Passage& passage, const std::string& field, const char* where) {
  if (!passage.surroundings().warn) return;
  const Json as_written = InCamelCase(Json{{field, true}});
  passage.surroundings().warn(Concat(passage.name(), " takes no \"",
                                     Abbreviate(as_written.begin().key(), 100), "\" ", where,
                                     " in modrail, so it is ignored"));
}

// Were the hook to fail for such a field, its other changes would be lost too. A host call is not
// made without a part of what was asked.
bool IsSpareField(const std::string& event, const std::string& field) {
  const auto described = std::ranges::find(DescribeEvents(), event, &EventDescription::name);
  return (!described->of_the_host || event == AgentSpawn::kName) &&
         std::ranges::count(described->field_names, field) == 0;
}

}  // namespace

std::string Surroundings::ModelFor(const std::string& name) const {
  const auto role = role_models->find(name);
  const std::string& meant = role == role_models->end() ? name : role->second;
  if (host != nullptr) return AtProviderOfSession(*this, host->ModelFor(meant));
  if (meant.find('/') != std::string::npos) return meant;
  return std::ranges::none_of(name, absl::ascii_isdigit)
             ? model
             : model.substr(0, model.find('/') + 1) + name;
}

std::string Surroundings::NameOfModel(const std::string& whole) const {
  return host == nullptr ? whole : ModelNameForMods(*host, model, whole);
}

Passage::Passage(JsonEvent event, Surroundings surroundings)
    : event_(std::move(event)), surroundings_(std::move(surroundings)) {
  const Shape& shape = ShapeOf(event_.name);
  shown_ = shape.show != nullptr ? shape.show(*this) : InCamelCase(event_.fields);
  if (surroundings_.agent_id && !event_.name.starts_with("classic.") &&
      !event_.name.starts_with("method."))
    shown_["agentId"] = *surroundings_.agent_id;
}

JsonEvent Passage::Onward(const Json& e) const {
  if (event_.name == MethodCall::kName) {
    JsonEvent call = event_;
    call.fields["input"] = e;
    return call;
  }
  if (!e.is_object()) throw std::invalid_argument("gave next no event");
  JsonEvent onward = event_;
  Json changes = ChangesFrom(shown_, e);
  if (const auto take = ShapeOf(event_.name).take;
      take != nullptr && (!changes.empty() || event_.name == TurnStep::kName))
    take(*this, changes, onward.fields);
  const Json rest = InSnakeCase(changes);
  for (const auto& [key, value] : rest.items()) {
    if (!value.is_null() && surroundings_.host != nullptr && IsSpareField(event_.name, key)) {
      WarnOfSpareField(*this, key, "from next");
      continue;
    }
    if (!value.is_null()) onward.fields[key] = value;
    // What a script leaves out is kept if the bus cannot do without it.
    if (value.is_null() && (key == "context" || key == "effort")) onward.fields.erase(key);
  }
  return onward;
}

Json Passage::ShowAnswer(Json answer) {
  const auto show = ShapeOf(event_.name).show_answer;
  shown_beneath_.push_back(show != nullptr ? show(*this, answer) : InCamelCase(answer));
  beneath_.push_back(std::move(answer));
  return shown_beneath_.back();
}

Json Passage::TakeAnswer(const Json& answer) const {
  for (std::size_t i = beneath_.size(); i-- > 0;) {
    if (SameToAScript(answer, shown_beneath_[i])) return beneath_[i];
  }
  if (answer.is_null()) throw std::invalid_argument("returned nothing; to pass, return next(e)");
  try {
    if (!answer.is_object()) throw std::invalid_argument("it is no object");
    const auto take = ShapeOf(event_.name).take_answer;
    Json taken =
        take != nullptr ? take(*this, WithoutNulls(answer)) : InSnakeCase(WithoutNulls(answer));
    if (surroundings_.host == nullptr) return taken;
    for (const std::string& field : DropSpareFields(event_.name, shown_, taken))
      WarnOfSpareField(*this, field, "in an answer");
    return taken;
  } catch (const std::exception& error) {
    throw std::invalid_argument(Concat("answered in the wrong shape: ", error.what()));
  }
}

Json InCamelCase(const Json& json) {
  return Renamed(json, [](const std::string& key) {
    std::string name;
    for (std::size_t i = 0; i < key.size(); ++i)
      name += key[i] == '_' && i + 1 < key.size() ? absl::ascii_toupper(key[++i]) : key[i];
    return name;
  });
}

Json InSnakeCase(const Json& json) {
  return Renamed(json, [](const std::string& key) {
    std::string name;
    for (const char c : key)
      name += absl::ascii_isupper(c) ? std::string{'_', absl::ascii_tolower(c)} : std::string{c};
    return name;
  });
}

Json ShowHostEvent(const Passage& passage) {
  Json shown = InCamelCase(passage.fields());
  shown.erase("origin");
  return shown;
}

Json ShowCompletion(const Result<Json>& reply) {
  Json shown{{"isAnswered", false}, {"usage", ToJson(Usage())}};
  if (!reply) {
    shown.update({{"reason", "api-error"}, {"status", nullptr}, {"error", reply.error().message}});
    return shown;
  }
  const Reply typed = FromJson<Reply>(reply.value()).value();
  const std::string text = TextOf(typed.content);
  shown["usage"] = ToJson(typed.usage.value_or(Usage()));
  shown.update(text.empty() ? Json{{"reason", "empty-reply"}}
                            : Json{{"isAnswered", true}, {"text", text}});
  return shown;
}

Json ShowValue(std::string_view event, const Json& value) {
  if (event == StoreGet::kName) return Member(value, "value");
  if (event == EnvGet::kName) return Member(value, "text");
  if (event == ToolRegister::kName) return {{"tool", value}};
  if (event == ModelComplete::kName || event == ModelFork::kName) return ShowCompletion(value);
  if (event == EnvSet::kName) return value;
  if (event == SessionUsage::kName) return ShowGauges(value);
  if (event == SessionMessages::kName) return ShowMessages(value);
  if (value == Json::object()) return nullptr;
  Json shown = InCamelCase(value);
  if (event == StoreKeys::kName && shown.is_array()) {
    std::erase_if(shown.get_ref<Json::array_t&>(), [](const Json& key) {
      return key.get_ref<const std::string&>().starts_with(kOrderNotePrefix);
    });
  }
  if (event == ToolList::kName) {
    for (Json& tool : shown) tool["mcp"] = StringMember(tool, "name").starts_with("mcp__");
  }
  return shown;
}

}  // namespace modrail::mods::remote
