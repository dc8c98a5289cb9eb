#include "modrail/mods/builtin.hpp"

#include "mods/anthropic/wire.hpp"
#include "mods/openai/responses.hpp"
#include "mods/openai/wire.hpp"
#include "platform/variables.hpp"

namespace modrail::mods {

Json RequestBody(const RebuiltRequest& request) {
  const std::size_t slash = request.model.find('/');
  const ModelRequest sent{.model = request.model.substr(slash + 1),
                          .system = request.system,
                          .tools = request.tools,
                          .messages = request.messages,
                          .prefix_changed_at = request.prefix_changed_at,
                          .effort = request.effort,
                          .max_output_tokens = request.max_output_tokens,
                          .web_search = request.web_search};
  const WireTools tools(request.tools);
  if (request.model.starts_with("openai/")) {
    const std::string base_url = ProcessVariable("OPENAI_BASE_URL");
    const bool by_responses =
        request.web_search || openai::CameByResponses(request.messages)
                                  .value_or(base_url.empty() || openai::IsOpenAisOwn(base_url));
    return Json::parse(by_responses ? openai::ResponsesBody(sent, tools, {})
                                    : openai::RequestBody(sent, tools, {}));
  }
  if (!request.model.starts_with("anthropic/")) return nullptr;
  const auto body = anthropic::RequestBody(sent, tools, anthropic::DialectOf(sent.model));
  return body ? Json::parse(body.value()) : Json();
}

std::vector<Mod> Providers() { return {Anthropic(), OpenAi(), Script()}; }

}  // namespace modrail::mods
