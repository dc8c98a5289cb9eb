// A script's hook on PermissionRequest. Mods call `next` to learn whether another hook has decided,
// and then decide for themselves or ask someone far away.

#include <absl/cleanup/cleanup.h>

#include "mods/common/put_off_questions.hpp"
#include "mods/remote/proxy.hpp"

namespace modrail::mods::remote {

bool Proxy::IsOnApprovals(const Selection& selection) const {
  return selection.pattern() == PermissionRequest::kName && session_.edition >= 2;
}

Task<Json> Proxy::HandleApproval(std::size_t index, Host& host, const JsonEvent& event,
                                 Next<JsonEvent> next) {
  using Stage = PutOffQuestions::Stage;
  const std::string call = StringMember(event.fields, "tool_use_id");
  // The outermost such hook sees to the second pass.
  if (PutOffQuestions::StageOf(host, call)) co_return co_await Handle(index, host, event, next);
  if (is_shared()) PutOffQuestions::Set(host.session(), call, Stage::kHooks);
  const absl::Cleanup forget = [session = host.session(), call] {
    PutOffQuestions::Set(session, call, std::nullopt);
  };
  Json answer = Json::object();
  std::exception_ptr failure;
  try {
    answer = co_await Handle(index, host, event, next);
  } catch (...) {
    // What the last `next` has given stands, so the question must not end with the hook.
    failure = std::current_exception();
    if (IsCancellation(failure) || selections_[index].catches() ||
        PutOffQuestions::StageOf(host, call) != Stage::kUnsettled)
      throw;
  }
  if (const Json updates = Member(answer, "updated_permissions");
      Member(answer, "allow") == true && updates.is_array() && !updates.empty()) {
    PutOffQuestions::Grant(host.session(), call, updates.get<Json::array_t>());
    (void)co_await next(event);
  }
  if (answer.contains("allow") || answer.contains("halt") || !is_shared()) co_return answer;
  PutOffQuestions::Set(host.session(), call, Stage::kPerson);
  answer = co_await next(event);
  if (failure) std::rethrow_exception(failure);
  co_return answer;
}

}  // namespace modrail::mods::remote
