#pragma once
// The one way from a ModelRequest to a provider and back. It sends only what the provider is known
// to take, and says what to leave out when a request is refused all the same.

#include <string>

#include "mods/common/options.hpp"
#include "mods/common/providers/exchange.hpp"
#include "mods/common/providers/images.hpp"
#include "mods/common/providers/wire_tools.hpp"

namespace modrail::mods {

class ModelClient {
 public:
  struct Limits {
    ImageLimits images;
    std::size_t tools_max;
  };

  ModelClient(const ModelClient&) = delete;
  ModelClient& operator=(const ModelClient&) = delete;
  virtual ~ModelClient() = default;

  // Serves the models "`name`/..." with `client`, and retries their failures.
  static void Register(Registrar& on, const std::string& name, std::shared_ptr<ModelClient> client,
                       std::optional<std::int64_t> retries);

 protected:
  // `env` is the settings', which goes before this process's own.
  ModelClient(Limits limits, const Variables& env) : limits_(limits), env_(env), http_(env) {}

  // Nothing if it is unset or empty.
  std::optional<std::string> Variable(const char* name) const;
  HttpClient& http() { return http_; }

 private:
  // Fails if there is no key, or the like.
  virtual Result<void> Check() const = 0;
  virtual ProviderAbilities Abilities() const = 0;
  // Whatever it knows of that must stay out of the log, whether it sends it or not.
  virtual std::vector<std::string> Secrets() const = 0;
  // As Provider::aliases.
  virtual Variables Aliases(const std::string& /*model*/) const { return {}; }
  virtual Task<ModelResponse> Send(const ModelRequest& request, const WireTools& tools,
                                   const TextSink& on_text) = 0;
  // Notes what `refusal` tells of the parameters that this model takes. Says whether the request
  // would now be sent in another way.
  virtual bool Learn(const ModelRequest& request, const std::string& refusal) = 0;

  Task<ModelResponse> Request(const ModelRequest& request, const TextSink& on_text);

  Limits limits_;
  Variables env_;
  HttpClient http_;
};

}  // namespace modrail::mods
