#include "engine/src/session/leg.hpp"

#include "engine/src/session/event_types.hpp"
#include "modrail/base/digest.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {
namespace {

bool Lists(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::any_of(names, [&](std::string_view each) {
    return each.ends_with('*') ? name.starts_with(each.substr(0, each.size() - 1)) : each == name;
  });
}

// A cancel stops all host calls at once, so a handler may be thrown out of its own before the
// cancel has come down to the handler itself.
bool WasCutShortByCancel(const SessionState& state, const kernel::TraceEntry& failure) {
  return failure.was_cancelled && state.run &&
         (state.run->progress.cancelling || state.run->status == RunStatus::kCancelled);
}

class RosterOfLeg : public Roster {
 public:
  explicit RosterOfLeg(std::weak_ptr<const Leg> leg) : leg_(std::move(leg)) {}

  std::optional<Tier> TierOf(const std::string& mod) const override {
    const auto leg = leg_.lock();
    if (!leg || !leg->wiring().tiers.contains(mod)) return std::nullopt;
    return leg->wiring().tiers.at(mod);
  }

  std::optional<ToolStanding> FindTool(const std::string& name) const override {
    const auto found = Find(name);
    if (!found) return std::nullopt;
    return ToolStanding{found->identity->mod, found->tool.gives_way, found->tool.read_only,
                        found->tool.is_of_session};
  }

  bool Disallows(const std::string& tool) const override {
    for (auto leg = leg_.lock(); leg && leg->parent(); leg = leg->parent()->leg) {
      if (Lists(leg->parent()->spawned.disallowed_tools, tool)) return true;
      if (leg->parent()->spawned.guards) break;
    }
    return false;
  }

  std::map<std::string, bool> Deferrals() const override {
    const auto leg = leg_.lock();
    return leg ? leg->wiring().prompt.deferrals : std::map<std::string, bool>();
  }

  std::string DescriptionOf(const std::string& tool) const override {
    const auto found = Find(tool);
    return found ? found->tool.description : "";
  }

  std::vector<std::string> Providers() const override {
    std::vector<std::string> names;
    if (const auto leg = leg_.lock()) {
      for (const auto& [name, provider] : leg->wiring().providers) names.push_back(name);
    }
    return names;
  }

 private:
  std::shared_ptr<const RegisteredTool> Find(const std::string& name) const {
    const auto leg = leg_.lock();
    return leg ? leg->wiring().FindTool(name) : nullptr;
  }

  std::weak_ptr<const Leg> leg_;
};

}  // namespace

Leg::Leg(const asio::any_io_executor& executor, LegOptions options)
    : Bus(EventTypes(), {.clock = options.runner->clock,
                         .handler_budget = options.runner->handler_budget,
                         .jobs = options.jobs}),
      executor_(executor),
      given_(std::move(options)),
      info_{.id = given_.session_id,
            .log_files = store().Files(),
            .handler_budget = runner().handler_budget,
            .log_name = store().Name()},
      journal_(std::make_shared<Journal>(runner(), given_.stored_as.value_or(info_.id))) {}

void Leg::Identify(std::filesystem::path root, std::string principal,
                   std::optional<AgentIdentity> agent, int edition) {
  info_.root = std::move(root);
  info_.principal = std::move(principal);
  info_.agent = std::move(agent);
  info_.edition = edition;
  info_.roster = std::make_shared<RosterOfLeg>(weak_from_this());
  if (parent()) info_.shared_objects = parent()->leg->info().shared_objects;
  driver().Describe(info_);
}

kernel::Scope Leg::RunStation(std::string_view name) {
  const RunState& run = *state().run;
  return Station(Key::OfStation(state().runs, name, run.steps, run.progress.detours));
}

Task<> Leg::TakeInbox() {
  co_await driver().TakeInputs();
  approvals_.Announce(state());
  if (!state().steering.empty() && (subagents_.HasWorkInBackground() || !followed().empty()))
    run_.Announce();
  if (state().run_open() && state().run->progress.cancelling) run_.Cancel();
}

Task<> Leg::StopWork() {
  co_await work_.Stop(clock(), runner().handler_budget);
  if (run_.is_closing()) co_await spared_work_.Stop(clock(), runner().handler_budget);
}

bool Leg::MayUse(const Tool& tool) const {
  if (wiring_.unlisted_tools.contains(tool.name)) return false;
  // A parent that is not replayed has no tools.
  if (const auto needed = wiring_.FindTool(tool.needs);
      needed && (!needed->tool.needs.empty() || !MayUse(needed->tool)))
    return false;
  if (!parent() || tool.for_every_agent) return true;
  const AgentSpawned& spawned = parent()->spawned;
  return (!spawned.tools || Lists(*spawned.tools, tool.name)) &&
         !Lists(spawned.disallowed_tools, tool.name) &&
         (spawned.guards || parent()->leg->MayUse(tool));
}

bool Leg::IsAskedFor(std::string_view event) const {
  return info_.edition >= 2 && HasHandlers(event) &&
         std::ranges::any_of(handlers(), [event](const auto& handler) {
           return handler->pattern != "*" && Covers(handler->pattern, event);
         });
}

bool Leg::HoldsBackReplies() const {
  return info_.edition >= 2 && !state().agent && HasHandlers(MessageDisplay::kName) &&
         std::ranges::any_of(handlers(), [](const auto& handler) {
           return handler->pattern == MessageDisplay::kName;
         });
}

std::string Leg::TurnId(bool of_next) const {
  const std::int64_t earlier = EarlierTurnsOf(state()).count + (of_next ? 1 : 0);
  return Concat(info_.id, ":", state().runs, earlier > 0 ? Concat(".", earlier + 1) : "");
}

EarlierTurns EarlierTurnsOf(const SessionState& state) {
  return state.run ? state.run->progress.earlier_turns.value_or(EarlierTurns()) : EarlierTurns();
}

// The time tells apart sessions of one name in different logs.
std::string Leg::IdempotencyKey(std::string_view key) const {
  return IdempotencyKeyOf(info_.id, state().created_ms, key);
}

void Leg::Warn(const kernel::Scope& scope, std::string text) {
  const std::string key = Concat(scope.key(), Key::kWarning);
  journal_->WriteOnce(
      key, NoticeLogged{key, std::string(kernel::kEngine), Severity::kWarning, std::move(text)});
}

void Leg::StreamText(const TextDelta& delta) {
  if (delta.thinking || !HoldsBackReplies()) ShowText(delta);
}

void Leg::ShowText(const TextDelta& delta) {
  if (!given_.subscriber.on_text || journal_->failure()) return;
  try {
    given_.subscriber.on_text(delta);
  } catch (...) {
    journal_->Stop({ErrorCode::kInternal,
                    "the subscriber threw: " + ExceptionMessage(std::current_exception())});
  }
}

void Leg::OnTrace(const kernel::Scope& scope, const kernel::TraceEntry& entry) {
  std::optional<std::string> call;
  if (!scope.subject().empty()) call = scope.subject();
  const std::string event(entry.event);
  if (HasHandlers(PromptAttachment::kName)) wiring_.prompt.NoteAuthors(entry);
  if (entry.failed()) {
    doubts_.Note(scope, entry);
    if (WasCutShortByCancel(state(), entry)) return;
    journal_->WriteOnce(entry.key, HandlerFailed{entry.key, event, entry.mod, entry.message,
                                                 entry.action == kernel::Action::kTimedOut,
                                                 std::string(EnumName(entry.outcome)), entry.after,
                                                 entry.own_time_ms, call});
  } else {
    journal_->WriteOnce(
        entry.key, HandlerActed{entry.key, event, entry.mod, std::string(EnumName(entry.action)),
                                entry.before, entry.after, entry.own_time_ms, call});
  }
}

std::optional<FailureOutcome> Leg::EarlierTimeout(const kernel::Scope& scope,
                                                  const std::string& label) {
  if (!MayRepeatTimeouts()) return std::nullopt;
  const std::string handler = Concat(scope.key(), "/", label);
  const std::string key = Concat(handler, "!", EnumName(kernel::Action::kTimedOut));
  const Json* earlier = journal_->Recorded<Json>(key);
  const Record* upcoming = driver().Upcoming(HandlerFailed::kType, key);
  if (earlier == nullptr && upcoming == nullptr) return std::nullopt;
  const auto known = FromJson<FailureOutcome>(
      earlier != nullptr ? *earlier : Json(upcoming->As<HandlerFailed>()->sequel));
  journal_->Claim(handler);
  return known ? std::optional(known.value()) : std::nullopt;
}

std::string AnsweredBy(const kernel::Trace& trace) {
  for (auto entry = trace.rbegin(); entry != trace.rend(); ++entry) {
    const bool answered = entry->failed() ? entry->outcome == FailureOutcome::kRefused ||
                                                entry->outcome == FailureOutcome::kCaught
                                          : entry->action == kernel::Action::kAnswered;
    if (answered) return entry->mod;
  }
  return std::string(kernel::kEngine);
}

}  // namespace modrail::engine
