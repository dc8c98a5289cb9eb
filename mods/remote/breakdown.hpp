#pragma once

#include "modrail/mod.hpp"

namespace modrail::mods::remote {

// The `breakdown` of `$.session.usage()`. Make it before the method first waits: its host calls
// then have their places at once, whatever else the script asks for meanwhile, and so they replay.
class ContextBreakdown {
 public:
  explicit ContextBreakdown(Host& host);

  // What fills a context of `window` tokens, of which `tokens` are in use. The parts are
  // estimates, and the messages are what is left of the whole. Call it once.
  Task<Result<Json>> Show(std::int64_t tokens, std::int64_t window);

 private:
  Task<> AddIndexesOfMemory(Json& rows);

  Host& host_;
  Task<Result<PromptSizes>> sizes_;
  Task<Result<std::vector<CommandDefinition>>> commands_;
  Task<Result<Json>> messages_;
  std::vector<std::pair<std::string, Task<Result<FileInfo>>>> indexes_;  // With their paths.
};

}  // namespace modrail::mods::remote
