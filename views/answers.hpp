#pragma once

// A person's answers to a call of AskUserQuestion, as the program, the server and the page take
// them.

#include <map>
#include <string>
#include <vector>

#include "modrail/runner.hpp"

namespace modrail {

using Answers = std::map<std::string, std::string>;  // By the text of the question.

// What `typed` means as an answer to `question`: the labels of the options whose numbers it has, or
// else itself. It fails if it is blank, or has numbers that cannot be chosen.
Result<std::string> AnswerMeantBy(const Json& question, std::string typed);

// As AnswerApproval. A yes to a question needs an answer to each of its parts, and any other call
// takes none; otherwise it fails with kInvalidArgument, and the call goes on waiting.
Task<Result<ApprovalReceipt>> AnswerCall(EventStore& store, std::string session_id,
                                         std::string tool_use_id, ApprovalAnswer answer,
                                         Answers answers);

// The call of that session, or of a subagent, that waits under this id. Nothing if none does.
Task<Result<std::optional<PendingApproval>>> FindWaitingCall(EventStore& store,
                                                             std::string session_id,
                                                             std::string tool_use_id);

}  // namespace modrail
