#pragma once

#include <map>
#include <memory>

#include "environments/protocol.hpp"
#include "modrail/mod.hpp"

namespace modrail::mods::workspace {

// Makes each call that changes something happen once where work outlives the runner. Before such a
// call starts, the log notes which executor it goes to. After a crash that executor either knows
// the call or has never had it, and any other cannot tell.
class Attempts {
 public:
  // Adds the handler that this needs, if the session's environment is such a place.
  static std::shared_ptr<Attempts> Register(Registrar& on);

  bool reattaches() const { return reattaches_; }
  // What to send the call with. It fails if the call must not be sent.
  Result<environments::Once> OnceFor(const ToolInvocation& call) const;

 private:
  struct Noted {
    Result<Json> instance;
    bool is_from_before;  // Whether an earlier opening has noted it.
  };

  Task<ToolOutcome> Note(Host& host, const ToolRun& run, Next<ToolRun> next);

  bool reattaches_ = false;
  std::map<std::string, Noted> noted_;  // By call.
};

// What the model is told of a call that the environment could not answer.
ToolResult FailureOf(const Error& error);

// `result`, with each of `notes` on a line of its own after its text.
ToolResult WithNotes(ToolResult result, const std::vector<std::string>& notes);

}  // namespace modrail::mods::workspace
