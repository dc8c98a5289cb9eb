#pragma once

#include "modrail/mods/builtin.hpp"
#include "tests/support/loopback_server.hpp"
#include "tests/support/rig.hpp"

namespace modrail::test {

// A Rig whose model is a real client, talking to a server on loopback.
class ClientRig : public Rig {
 public:
  // Starts a new session with `provider` at `server`.
  void Connect(const std::string& provider, const LoopbackServer& server,
               Json options = Json::object()) {
    options.update({{"base_url", server.url()}, {"api_key", "made-up-key-123"}});
    if (!options.contains("retries")) options["retries"] = 0;
    session_options.mods = {provider == "anthropic" ? mods::Anthropic(options)
                                                    : mods::OpenAi(options)};
    session_options.settings.model = provider + "/some-model";
    session_options.id = "s" + std::to_string(++sessions_);
  }

 private:
  int sessions_ = 0;
};

}  // namespace modrail::test
