#pragma once

#include "engine/src/journal/journal.hpp"

namespace modrail::engine {

// The result of a subagent that has none of its own.
RunResult Lost(const std::string& id, RunStatus status, Error error);

// One leg's subagents: which are at work, and what they have cost.
class Subagents {
 public:
  // Cancels the open run of a session that nobody has locked.
  using Canceller = std::function<Task<Result<RunResult>>(std::string session_id)>;

  Subagents(std::string session_id, Journal& journal, Canceller cancel)
      : id_(std::move(session_id)), journal_(journal), cancel_(std::move(cancel)) {}

  // It is at work as long as the result lives.
  std::shared_ptr<void> Enter(const std::string& id);
  // Between these two its leg is open, and its cost is read from there.
  void Attach(const std::string& id, const Subagents& of_child) { at_work_[id] = &of_child; }
  void Detach(const std::string& id) {
    costs_[id] = std::exchange(at_work_[id], nullptr)->CostOfTree();
  }

  // It is listed while the result lives, since handlers know its id before it has a record.
  std::shared_ptr<void> Expect(AgentSpawned planned);
  // While the result lives the run does not end, since one is about to start in the background.
  std::shared_ptr<void> KeepRun(std::function<void()> on_release);
  bool is_keeping_run() const { return keepers_ > 0; }

  // The id of the latest that has this name, or else `name` itself.
  std::string IdOf(const std::string& name) const;
  // Those of the subagent with this id, at any depth, if its leg is open; otherwise null.
  const Subagents* Find(const std::string& id) const;
  // Waits until the log has all that this subagent has done, the start of its run included.
  Task<> AwaitStored(std::string id) const;

  // Waits until this one is in the middle of a run or has its end recorded, and says whether it is
  // still at work.
  Task<bool> AwaitSettled(std::string id) const;

  int CountAtWork() const;  // At all depths.
  // The session's own agent, the subagents of its latest run, and those beneath any at work.
  std::vector<AgentInfo> Describe() const;
  Task<> LoadCosts();
  // For one that goes on, since its result has brought the cost of its last run.
  void ForgetCost(const std::string& id) { costs_.erase(id); }
  // What the run has cost with its subagents, or nothing if part of that is not known.
  std::optional<double> CostOfTree() const;
  // Cancels those that an earlier leg left open and that nobody has asked for again. One in the
  // background is left for as long as the run goes on.
  Task<> EndOrphans(bool run_ends);

  // How this leg has got on with one in the background.
  struct Background {
    int attempts = 0;
    bool is_at_work = false;
    std::optional<RunSuspended> suspension;  // That has ended the latest attempt.
  };
  std::map<std::string, Background>& background() { return background_; }  // By key.
  bool HasWorkInBackground() const;

  // These are of the leg's own agent, for its parent.
  std::optional<RunEnded> ending;  // From its turn.complete on, unless it goes on after that.
  bool reads_on = false;           // It will look at its inbox once more before it ends.
  std::function<void(std::string by)> cancel_run;

 private:
  AgentInfo InfoOf(const AgentState& agent) const;
  bool IsStarting(const std::string& id) const;
  bool IsEnding(const std::string& id) const;
  std::string id_;
  Journal& journal_;
  const SessionState& state_ = journal_.state();
  Canceller cancel_;
  std::map<std::string, const Subagents*> at_work_;     // By id. Null while it opens or closes.
  std::map<std::string, std::optional<double>> costs_;  // Of those that are open but not at work.
  std::map<std::string, Background> background_;
  std::map<std::string, AgentSpawned> expected_;  // By id.
  int keepers_ = 0;
};

}  // namespace modrail::engine
