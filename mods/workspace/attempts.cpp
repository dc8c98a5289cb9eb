#include "mods/workspace/attempts.hpp"

#include <absl/cleanup/cleanup.h>

#include "modrail/base/text.hpp"
#include "mods/common/workplace.hpp"

namespace modrail::mods::workspace {

std::shared_ptr<Attempts> Attempts::Register(Registrar& on) {
  const auto workplace = Workplace::Of(on.session());
  auto self = std::make_shared<Attempts>();
  self->reattaches_ = !workplace->is_local() && workplace->kind != environments::kSandbox;
  if (self->reattaches_)
    on.Event<ToolRun>({{"tool", {"Bash", "Write", "Edit", "NotebookEdit"}}},
                      std::bind_front(&Attempts::Note, self));
  return self;
}

Task<ToolOutcome> Attempts::Note(Host& host, const ToolRun& run, Next<ToolRun> next) {
  bool is_from_before = true;
  const auto reach = [&]() -> Task<Result<Json>> {
    is_from_before = false;
    BOOST_OUTCOME_CO_TRY(const std::string instance,
                         co_await Workplace::Of(host.session())->environment->Instance());
    co_return Json(instance);
  };
  Result<Json> instance = co_await host.Perform({"environment.reach", nullptr, true, reach});
  noted_.insert_or_assign(run.tool_use_id, Noted{std::move(instance), is_from_before});
  const absl::Cleanup forget = [&] { noted_.erase(run.tool_use_id); };
  co_return co_await next(run);
}

Result<environments::Once> Attempts::OnceFor(const ToolInvocation& call) const {
  if (!reattaches_) return environments::Once();
  const auto found = noted_.find(call.tool_use_id);
  if (call.is_reattached && (found == noted_.end() || !found->second.is_from_before))
    return Error{ErrorCode::kOutcomeUnknown, "it had started in another environment"};
  if (found == noted_.end()) return environments::Once{call.idempotency_key};
  const Result<Json>& instance = found->second.instance;
  if (!instance) return Error{ErrorCode::kIo, "Not run: " + instance.error().message};
  return environments::Once{call.idempotency_key, instance.value()};
}

ToolResult FailureOf(const Error& error) {
  if (error.code != ErrorCode::kOutcomeUnknown) return ToolResult::Failure(error.message);
  return ToolResult::Failure(
      Concat("Outcome unknown: ", error.message,
             ". The call may or may not have taken effect. Check before you repeat it."));
}

ToolResult WithNotes(ToolResult result, const std::vector<std::string>& notes) {
  auto* last = result.content.empty() ? nullptr : std::get_if<Text>(&result.content.back());
  for (const std::string& note : last == nullptr ? std::vector<std::string>() : notes)
    last->text += Concat(last->text.ends_with('\n') ? "(" : "\n(", note, ")");
  return result;
}

}  // namespace modrail::mods::workspace
