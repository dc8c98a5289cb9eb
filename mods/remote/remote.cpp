#include <absl/strings/str_join.h>

#include "modrail/base/text.hpp"
#include "modrail/engine/unseen_work.hpp"
#include "mods/remote/attachment_types.hpp"
#include "mods/remote/claudes_commands.hpp"
#include "mods/remote/proxy.hpp"

namespace modrail::mods::remote {
namespace {

// Those that serve a session and its subagents, by the names of their mods.
struct SharedProxies {
  std::map<std::string, std::weak_ptr<Proxy>> by_mod;
};

bool AwaitsLackingAttachment(const Selection& selection) {
  return selection.pattern() == PromptAttachment::kName &&
         std::ranges::none_of(TypesOfAttachments(), [&](const std::string& type) {
           return selection.Admits("type", type);
         });
}

// Any other mod than a plugin's may be about to register such a name as its own.
HandlerNote NoteForCheck(const ModFile& file, const Selection& selection) {
  HandlerNote note = selection.note();
  const std::vector<std::string> lacking = LackingCommandsOf(selection);
  if (!note.warning && !lacking.empty() && file.environment.contains("CLAUDE_PLUGIN_ROOT"))
    note.warning = Concat("runs, but nothing is beneath it: modrail has no /",
                          absl::StrJoin(lacking, " or /"));
  if (!note.warning && AwaitsLackingAttachment(selection))
    note.warning = "never runs, since modrail has no attachment of that type";
  return note;
}

void RegisterHandlers(const std::shared_ptr<Proxy>& proxy, const std::shared_ptr<void>& owner,
                      bool fails_closed, Registrar& on, const Json&) {
  on.Keep(owner);
  if (proxy->is_shared()) on.ShareWithSubagents();
  on.ForgetStateAtClear();
  const bool has_readings = proxy->is_shared() && !on.session().agent;
  if (has_readings) on.Event<SessionOpen>(std::bind_front(&Proxy::BeginReadings, proxy));
  on.Event<SessionOpen>(std::bind_front(&Proxy::Open, proxy));
  if (!on.session().agent && proxy->HoldsMeasures()) {
    on.Event<SessionMeasure>(std::bind_front(&Proxy::HoldMeasure, proxy));
    on.Event<TurnComplete>(std::bind_front(&Proxy::TellOfMeasure, proxy));
    // A backtest raises only what is listened to.
    if (!on.session().is_recorded)
      on.Declare({.pattern = std::string(TurnComplete::kName),
                  .description = "turn.complete, for session.measure"});
  }
  if (proxy->selections().empty())
    on.Declare({.description = "its register function", .flaw = "adds no handler"});
  for (std::size_t index = 0; const Selection& selection : proxy->selections()) {
    const auto handle = std::bind_front(
        proxy->IsOnApprovals(selection) ? &Proxy::HandleApproval : &Proxy::Handle, proxy, index++);
    on.Declare(selection.AsListener());
    selection.Publish(on.session());
    for (const std::string& name : LackingCommandsOf(selection)) StandInForCommand(on, name);
    if (selection.pattern().empty()) continue;
    auto registration = on.Pattern(selection.pattern(), selection.BusMatcher(), handle);
    if (selection.catches()) registration.Catch(handle);
    if (proxy->is_shared()) registration.StartLate();
    registration.IfItFails(fails_closed ? OnFailure::kBlock : proxy->on_failure());
  }
  if (has_readings) on.Event<SessionClose>(std::bind_front(&Proxy::EndReadings, proxy));
}

}  // namespace

Task<Result<RegisterFunction>> Load(ModFile file, SessionInfo session, Json options) {
  const auto shared = session.Shared<SharedProxies>();
  if (const auto above = shared->by_mod[file.name].lock();
      above && session.agent && !above->is_closed()) {
    above->Admit(session);
    const std::shared_ptr<void> seat(nullptr,
                                     [above, id = session.id](void*) { above->SeeOff(id); });
    co_return RegisterFunction(std::bind_front(RegisterHandlers, above, seat, file.fail_closed));
  }
  const auto unseen = session.is_recorded ? nullptr : session.Shared<UnseenWork>();
  const auto proxy = std::make_shared<Proxy>(co_await asio::this_coro::executor, file,
                                             std::move(session), std::move(options));
  const std::shared_ptr<void> owner(nullptr, [proxy](void*) { proxy->Close(); });
  BOOST_OUTCOME_CO_TRY(co_await proxy->Start());
  for (const Selection& selection : proxy->selections()) {
    if (file.on_handler) file.on_handler(NoteForCheck(file, selection));
  }
  if (unseen)
    unseen->waits.emplace_back([weak = std::weak_ptr(proxy)] { return Proxy::AwaitRest(weak); });
  if (proxy->is_shared()) shared->by_mod[file.name] = proxy;
  co_return RegisterFunction(std::bind_front(RegisterHandlers, proxy, owner, file.fail_closed));
}

}  // namespace modrail::mods::remote
