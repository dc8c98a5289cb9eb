#include "mods/remote/session_spawns.hpp"

#include "modrail/base/digest.hpp"

namespace modrail::mods::remote {
namespace {

struct Bequests {
  std::map<std::pair<std::string, std::string>, Json::array_t> by_mod_and_agent;
};

std::string NameOfRequest(const Json& request) {
  const std::string& method = StringMember(request, "method");
  return method == "call" ? StringMember(Member(request, "params"), "method") : method;
}

std::string DigestOfRequest(const Json& request) {
  return ShortDigest({DumpJson(Member(Member(request, "params"), "args"))});
}

}  // namespace

SpawnStory SpawnStory::Begin(Json params) {
  Json json = Json::object();
  json["params"] = std::move(params);
  json["requests"] = Json::array();
  return SpawnStory(std::move(json));
}

Task<std::vector<SpawnStory>> SpawnStory::Inherit(Host& host, std::string mod) {
  const auto bequests = host.session().Shared<Bequests>();
  const std::pair<std::string, std::string> key(std::move(mod), host.session().id);
  const auto take = [bequests, key]() -> Task<Result<Json>> {
    auto left = bequests->by_mod_and_agent.extract(key);
    co_return left ? Json(std::move(left.mapped())) : Json::array();
  };
  Effect effect{.kind = "agent.spawn.stories", .safe_to_repeat = true, .perform = take};
  const Result<Json> all = co_await host.Perform(std::move(effect));
  std::vector<SpawnStory> stories;
  if (!all) co_return stories;
  for (const Json& each : all.value()) {
    if (Member(each, "params").is_object() && Member(each, "requests").is_array())
      stories.push_back(SpawnStory(each));
  }
  co_return stories;
}

bool SpawnStory::IsServedAnew(const Json& request) {
  const std::string name = NameOfRequest(request);
  return name == "env.get" || name == "settings.read";
}

void SpawnStory::NoteRequest(std::size_t ordinal, const Json& request) {
  if (IsServedAnew(request)) return;
  json_["requests"][ordinal] = {{"name", NameOfRequest(request)},
                                {"digest", DigestOfRequest(request)}};
}

void SpawnStory::NoteResponse(std::size_t ordinal, const Json& response) {
  Json& requests = json_["requests"];
  if (ordinal < requests.size() && requests[ordinal].is_object())
    requests[ordinal]["response"] = response;
}

void SpawnStory::Bequeath(const SessionInfo& session, const std::string& mod,
                          const std::string& agent_id) const {
  session.Shared<Bequests>()->by_mod_and_agent[std::pair(mod, agent_id)].push_back(json_);
}

std::optional<Json> SpawnStory::Retell(const Json& request, Json if_unknown) {
  const std::string name = NameOfRequest(request);
  const std::string digest = DigestOfRequest(request);
  // The arguments may hold what differs between the copies, such as a counter.
  for (const bool is_exact : {true, false}) {
    for (Json& each : json_["requests"]) {
      if (StringMember(each, "name") != name ||
          (is_exact && StringMember(each, "digest") != digest))
        continue;
      const Json found = std::exchange(each, Json());
      if (!found.contains("response")) return std::nullopt;
      return std::make_optional<Json>(found["response"]);
    }
  }
  return std::make_optional<Json>(std::move(if_unknown));
}

}  // namespace modrail::mods::remote
