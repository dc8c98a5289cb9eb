#pragma once

// The stages that decide whether a call may run, which real calls and dry runs share.

#include "engine/src/session/leg.hpp"

namespace modrail::engine {

struct Denial {
  std::string reason;
  DenialSource source;
  std::string by;
  Json input;
};

// What the stages of one call share.
struct CallContext {
  std::shared_ptr<const RegisteredTool> registered;
  ToolUse use;
  std::optional<std::string> requested_by;
  std::optional<bool> by_mcp_call;
  std::optional<Denial> denial;           // The latest from within tool.call.
  std::optional<std::string> allowed_by;  // The mod that allowed it outright, if one did.
  std::int64_t duration_ms = 0;           // Of the tool's latest run.
  std::set<std::string> doubted_by;       // The failed guards that this attempt has asked about.

  std::string made_under;  // As in ToolInvocation.

  std::optional<ToolCheck::Answer> check_beneath;  // In a dry run, the bottom of tool.check.

  ToolOutcome Deny(Denial given) {
    denial = std::move(given);
    return {.deny = denial->reason};
  }

  // Who is behind `refusal`, which came out of the event `source`. A mod that hands on the refusal
  // from beneath, if only to add context to it, does not make it its own.
  Denial Behind(const std::string& refusal, DenialSource source, const kernel::Trace& trace,
                Json input = {}) const {
    if (denial && denial->reason == refusal) return *denial;
    return {refusal, source, AnsweredBy(trace), std::move(input)};
  }
};

using SharedCall = std::shared_ptr<CallContext>;

// A call may run, has its outcome already, or needs approval.
using Judgement = std::variant<std::monostate, ToolOutcome, ApprovalRequested>;

ToolOutcome Failed(std::string text);

// Validates `input` and brings it to the form that guards judge. Gives what to tell the model.
std::optional<std::string> Prepare(const Leg& leg, const RegisteredTool& registered, Json& input);

// Why the call must not run, if it would act on the mask in a secret's place.
std::optional<std::string> FindMask(const CallContext& call, const Json& input,
                                    bool may_be_a_secret);

// Why the call cannot enter the pipeline, if so.
std::optional<std::string> Reject(const Leg& leg, const CallContext& call, Json& input);

ToolCheck CheckOf(const kernel::Scope& scope, const CallContext& call, const Json& input);

std::optional<Denial> AskVetoes(const kernel::Scope& scope, const CallContext& call,
                                const Json& input);

// Takes a hook's new input, if it gave one. Gives what to tell the model if that is invalid.
std::optional<std::string> Replace(const kernel::Scope& scope, const CallContext& call, Json& input,
                                   std::optional<Json>& updated);

// The question about the guards that have failed since the last one, if any has.
std::optional<ApprovalRequested> AskAboutDoubts(const kernel::Scope& scope, CallContext& call,
                                                const Json& input);

// What the hooks' answer, tool.check and the vetoes make of the call.
Task<Judgement> Judge(kernel::Scope scope, SharedCall call, Json& input,
                      kernel::Raised<PreToolUse::Answer>& hooks);

}  // namespace modrail::engine
