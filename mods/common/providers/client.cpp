#include "mods/common/providers/client.hpp"

#include "mods/common/providers/retry.hpp"
#include "mods/common/providers/suspects.hpp"

namespace modrail::mods {
namespace {

void Diagnose(const ModelRequest& request, ModelError& error) {
  error.suspects = SuspectsOf(request, error);
  error.last_resorts = LastResortsOf(request, error);
  // A server that has never answered is more likely misnamed than down.
  if ((error.code == ErrorCode::kNetwork || error.code == ErrorCode::kTimeout) &&
      request.replies > 0)
    error.outage = true;
  if (error.code == ErrorCode::kInvalidRequest && request.effort &&
      error.message.find("effort") != std::string::npos)
    error.message += R"(; the effort "default" leaves that to the model)";
}

}  // namespace

void ModelClient::Register(Registrar& on, const std::string& name,
                           std::shared_ptr<ModelClient> client,
                           std::optional<std::int64_t> retries) {
  client->limits_.images.takes_pdf = client->Abilities().reads_pdf;
  for (std::string& secret : client->Secrets()) on.Secret(std::move(secret));
  on.Provider({name, std::bind_front(&ModelClient::Request, client),
               [client](const std::string&) -> Task<Result<void>> { co_return client->Check(); },
               client->Abilities(), std::bind_front(&ModelClient::Aliases, client)});
  RegisterRetries(on, name, retries);
}

std::optional<std::string> ModelClient::Variable(const char* name) const {
  const auto set = env_.find(name);
  return NonEmpty(set != env_.end() && !set->second.empty() ? set->second : ProcessVariable(name));
}

Task<ModelResponse> ModelClient::Request(const ModelRequest& request, const TextSink& on_text) {
  if (const auto ready = Check(); !ready)
    co_return ModelError{ready.error().code, ready.error().message};
  std::optional<Omission> unfit = FindUnfitImages(request.messages, limits_.images);
  if (!unfit) unfit = FindSurplusTools(request.tools, limits_.tools_max);
  if (unfit) {
    co_return ModelError{.code = ErrorCode::kInvalidRequest,
                         .message = "the request was not sent: " + unfit->reason,
                         .suspects = {*unfit}};
  }
  const WireTools tools(request.tools);
  while (true) {
    ModelResponse response = co_await Send(request, tools, on_text);
    if (auto* error = std::get_if<ModelError>(&response)) {
      if (error->code == ErrorCode::kInvalidRequest && Learn(request, error->message)) continue;
      Diagnose(request, *error);
    } else {
      tools.Restore(std::get<Reply>(response));
    }
    co_return response;
  }
}

}  // namespace modrail::mods
