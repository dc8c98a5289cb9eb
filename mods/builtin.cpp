#include "modrail/mods/builtin.hpp"

#include "mods/anthropic/wire.hpp"
#include "mods/openai/wire.hpp"

namespace modrail::mods {

Json RequestBody(const RebuiltRequest& request) {
  const std::size_t slash = request.model.find('/');
  const ModelRequest sent{.model = request.model.substr(slash + 1),
                          .system = request.system,
                          .tools = request.tools,
                          .messages = request.messages,
                          .prefix_changed_at = request.prefix_changed_at,
                          .effort = request.effort,
                          .max_output_tokens = request.max_output_tokens};
  if (request.model.starts_with("anthropic/")) return anthropic::RequestBody(sent);
  return request.model.starts_with("openai/") ? openai::RequestBody(sent, "max_completion_tokens")
                                              : Json();
}

std::vector<Mod> Providers() { return {Anthropic(), OpenAi(), Script()}; }

}  // namespace modrail::mods
