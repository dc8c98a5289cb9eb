#include "mods/agents/worktree_fence.hpp"

#include "modrail/base/text.hpp"
#include "mods/common/workplace.hpp"
#include "platform/files.hpp"

namespace modrail::mods::agents {
namespace {

constexpr const char* kFenceKey = "fence";

Task<std::string> PresentFence(Host& host) {
  if (!Workplace::Of(host.session())->is_in_repository) co_return "";
  const StateValue noted = (co_await host.GetState(kFenceKey)).value();
  co_return noted.value.is_string() ? noted.value.get<std::string>() : std::string();
}

Task<ToolCheck::Answer> KeepEditsInWorktree(Host& host, const ToolCheck& call,
                                            Next<ToolCheck> next) {
  const std::filesystem::path root = Workplace::Of(host.session())->RootFor(host.session());
  const std::string& path = PathOfCall(call.input);
  if (call.requested_by || !IsWithin(path, root)) co_return co_await next(call);
  const std::string fence = co_await PresentFence(host);
  if (fence.empty() || IsWithin(path, fence)) co_return co_await next(call);
  co_return ToolCheck::Deny(
      Concat("you work in the worktree ", fence, "; change the file's copy there"));
}

}  // namespace

void RegisterFence(Registrar& on) {
  on.Event<ToolCheck>({{"tool", {"Write", "Edit", "NotebookEdit"}}}, KeepEditsInWorktree);
}

Task<Result<void>> FenceIn(Host& host, std::string worktree) {
  const Json value = worktree.empty() ? Json() : Json(worktree);
  BOOST_OUTCOME_CO_TRY(co_await host.SetState(kFenceKey, value));
  co_return Ok();
}

Task<> ReviewFence(Host& host) {
  const std::string fence = co_await PresentFence(host);
  if (!fence.empty() && !IsWithin(host.cwd(), fence)) (co_await FenceIn(host, "")).value();
}

}  // namespace modrail::mods::agents
