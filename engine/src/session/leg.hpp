#pragma once

#include "engine/src/session/doubts.hpp"
#include "engine/src/session/run_control.hpp"
#include "engine/src/session/subagents.hpp"
#include "engine/src/session/under_way.hpp"
#include "engine/src/session/wiring.hpp"
#include "modrail/kernel/bus.hpp"

namespace modrail::engine {

class Leg;

// How a subagent's leg hangs from its parent's.
struct ParentLink {
  std::shared_ptr<Leg> leg;
  AgentSpawned spawned;
  std::string spawned_by;
  int depth = 0;  // Of host calls.
  bool can_suspend = true;
};

// A prompt whose turn.start is being raised at `key`. It joins the conversation only after that.
struct EnteringPrompt {
  std::string key;
  std::string text;
  std::vector<std::string> context;
};

// What Host::Follow was given, for as long as it is under way.
struct FollowedWork {
  std::weak_ptr<Leg> leg;
  BackgroundWork work;
  bool is_stopping = false;
  std::optional<TaskNews> news;  // If it has ended while it was being stopped.
};

struct LegOptions {
  std::shared_ptr<const RunnerOptions> runner;
  std::string session_id;
  std::optional<ParentLink> parent;
  std::vector<Mod> mods;  // The session's own.
  Subscriber subscriber;
  JobPool jobs;
  Subagents::Canceller cancel_subagent;
  // The session whose records it reads, if that is another. A fork's first openings are its
  // parent's.
  std::optional<std::string> stored_as;
  // Called whenever a run begins or goes on, to set its open background subagents to work.
  std::function<void(Leg&)> take_up_agents;
};

// One opening of one session: a bus, and the parts that each own some of its state. It lives on the
// runner's strand, and every Scope on its bus keeps it alive.
class Leg : public kernel::Bus, public std::enable_shared_from_this<Leg> {
 public:
  // All buses that the engine raises on are legs.
  static Leg& Of(const kernel::Scope& scope) { return static_cast<Leg&>(scope.bus()); }

  // Its journal needs a driver before all else.
  Leg(const asio::any_io_executor& executor, LegOptions options);

  // Completes info(), before the mods register.
  void Identify(std::filesystem::path root, std::string principal,
                std::optional<AgentIdentity> agent, int edition = kEdition);
  // Gives info() its fingerprint, once the session has a record.
  void TakeFingerprint() { info_.fingerprint = IdempotencyKey(""); }

  // The scope of one instance of a station.
  kernel::Scope Station(std::string key) {
    return {shared_from_this(), std::move(key), parent() ? parent()->depth : 0};
  }
  // The same within the latest run, at the step that it has come to.
  kernel::Scope RunStation(std::string_view name);

  // Records what has arrived from outside, and acts on it.
  Task<> TakeInbox();
  Task<> StopWork();
  // Whose a host call at `key` is. What the driver spares is stopped only at the close.
  Work& WorkAt(Key key) { return driver().Spares(key) ? spared_work_ : work_; }
  // Whether this run, or one above it, is to be suspended before its next step.
  bool IsPreempted() const {
    return run_.is_preempted() || (parent() && parent()->leg->IsPreempted());
  }
  // Whether its model may call the tool.
  bool MayUse(const Tool& tool) const;
  // Whether a handler has this event's name, or "noun.*", as its pattern. One on "*" does not
  // count.
  bool IsAskedFor(std::string_view event) const;
  // Whether a handler may put other text in a reply's place, so that none is shown as it arrives.
  bool HoldsBackReplies() const;
  // Names the latest turn, or the one that would come next in the same run.
  std::string TurnId(bool of_next = false) const;
  // Names the place `key` to the outside, the same each time that it is reached.
  std::string IdempotencyKey(std::string_view key) const;
  std::int64_t CountOutsideEvent() { return ++outside_events_; }

  // Tells the user something in the engine's name.
  void Warn(const kernel::Scope& scope, std::string text);
  void StreamText(const TextDelta& delta);
  void ShowText(const TextDelta& delta);  // Even if replies are held back.
  void OnTrace(const kernel::Scope& scope, const kernel::TraceEntry& entry) override;
  std::optional<FailureOutcome> EarlierTimeout(const kernel::Scope& scope,
                                               const std::string& label) override;
  bool MayRepeatTimeouts() const override {
    return !state().mod_failures.empty() || driver().has_timeouts();
  }

  const asio::any_io_executor& executor() const { return executor_; }
  const LegOptions& given() const { return given_; }
  const RunnerOptions& runner() const { return *given_.runner; }
  const std::optional<ParentLink>& parent() const { return given_.parent; }
  Leg& root() { return parent() ? parent()->leg->root() : *this; }
  const Leg& root() const { return parent() ? parent()->leg->root() : *this; }
  // Whether the session at the top shares any mod with its subagents.
  bool SharesMods() const { return !root().wiring_.shared_mods.empty(); }
  // Whether subagents in the background outlast its runs, as they do where a person is present.
  bool LeavesBackground() const { return state().settings.surface.has_value(); }
  void Seed(std::int64_t seed) { info_.random_seed = seed; }
  const SessionInfo& info() const { return info_; }
  Clock& clock() const { return *runner().clock; }
  EventStore& store() const { return *runner().store; }

  Journal& journal() const { return *journal_; }
  Driver& driver() const { return journal_->driver(); }
  const SessionState& state() const { return journal_->state(); }
  Wiring& wiring() { return wiring_; }
  const Wiring& wiring() const { return wiring_; }
  Subagents& subagents() { return subagents_; }
  const Subagents& subagents() const { return subagents_; }
  RunControl& run() { return run_; }
  Work& work() { return work_; }
  OpenCalls& calls() { return calls_; }
  Approvals& approvals() { return approvals_; }
  Doubts& doubts() { return doubts_; }
  Timers& timers() { return timers_; }
  RecordedOrder& recorded_order() { return recorded_order_; }
  std::optional<EnteringPrompt>& entering_prompt() { return entering_prompt_; }
  bool has_entering_prompt() const { return entering_prompt_.has_value(); }
  // What has become of the prompts whose senders wait for that, by the keys of their calls.
  std::map<std::string, PromptSubmit::Answer>& awaited_prompts() { return awaited_prompts_; }
  Interjections& interjections() { return interjections_; }
  Leftovers& leftovers() { return leftovers_; }
  // That of the whole family, the oldest first.
  std::list<std::shared_ptr<FollowedWork>>& followed() { return root().followed_; }
  std::optional<Gauges>& last_measure() { return last_measure_; }

 private:
  asio::any_io_executor executor_;
  LegOptions given_;
  SessionInfo info_;
  std::shared_ptr<Journal> journal_;  // Its last commit may outlast the leg.
  Wiring wiring_;
  Subagents subagents_{info_.id, *journal_, given_.cancel_subagent};
  RunControl run_{executor_, *journal_};
  Work work_{executor_, jobs()};
  Work spared_work_{executor_, jobs()};
  OpenCalls calls_;
  Approvals approvals_{executor_};
  Doubts doubts_;
  Timers timers_;
  RecordedOrder recorded_order_{executor_};
  std::optional<EnteringPrompt> entering_prompt_;
  std::map<std::string, PromptSubmit::Answer> awaited_prompts_;
  Interjections interjections_;
  Leftovers leftovers_;
  std::list<std::shared_ptr<FollowedWork>> followed_;
  std::optional<Gauges> last_measure_;
  std::int64_t outside_events_ = 0;
};

// For code that needs one part of the leg that a scope is on.
inline Journal& JournalOf(const kernel::Scope& scope) { return Leg::Of(scope).journal(); }
inline const SessionState& StateOf(const kernel::Scope& scope) { return Leg::Of(scope).state(); }
inline Wiring& WiringOf(const kernel::Scope& scope) { return Leg::Of(scope).wiring(); }
inline Doubts& DoubtsOf(const kernel::Scope& scope) { return Leg::Of(scope).doubts(); }

// All zero in a run's first turn.
EarlierTurns EarlierTurnsOf(const SessionState& state);

// The outermost mod that gave a dispatch its answer, or kEngine.
std::string AnsweredBy(const kernel::Trace& trace);

}  // namespace modrail::engine
