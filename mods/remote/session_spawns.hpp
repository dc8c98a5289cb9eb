#pragma once

#include "modrail/mod.hpp"

namespace modrail::mods::remote {

// What a script's handler of agent.spawn was given, and was answered for each thing that it asked.
// A subagent has its own copy of the script, in which that handler runs again on these answers, so
// that it knows what the first has noted of the subagent. It is JSON, since it is recorded.
class SpawnStory {
 public:
  static SpawnStory Begin(Json params);
  // The stories that `mod` has left for this subagent's session. This is an effect.
  static Task<std::vector<SpawnStory>> Inherit(Host& host, std::string mod);
  // Whether a request is for something that must not be stored, and so is served each time.
  static bool IsServedAnew(const Json& request);

  const Json& params() const { return json_["params"]; }

  // `ordinal` counts the handler's requests.
  void NoteRequest(std::size_t ordinal, const Json& request);
  void NoteResponse(std::size_t ordinal, const Json& response);
  void Bequeath(const SessionInfo& session, const std::string& mod,
                const std::string& agent_id) const;

  // Gives each response once, and nothing for a request that was still open at the handler's end.
  std::optional<Json> Retell(const Json& request, Json if_unknown);

 private:
  explicit SpawnStory(Json json) : json_(std::move(json)) {}

  Json json_;
};

}  // namespace modrail::mods::remote
