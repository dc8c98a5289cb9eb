#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "engine/src/input_schema.hpp"
#include "engine/src/journal.hpp"
#include "modrail/kernel/bus.hpp"
#include "modrail/runner.hpp"

namespace modrail::engine {

struct RegisteredTool {
  Tool tool;
  InputSchema schema;
  std::shared_ptr<const kernel::Handler> identity;  // For the frame of its host calls.
};

struct RegisteredVeto {
  std::string mod;
  VetoFunction function;
};

// What the mods registered beside their handlers. Shared, so that work which has been given up on
// can still finish after the session has closed.
struct Wiring {
  std::map<std::string, std::shared_ptr<const RegisteredTool>, std::less<>> tools;
  std::map<std::string, std::shared_ptr<const Provider>, std::less<>> providers;
  std::vector<RegisteredVeto> vetoes;
  std::map<std::string, std::vector<std::string>> late_tools;  // By the mod that set them.
  bool tools_changed = true;  // Since the model was last told of them.

  Result<void> AddTool(const std::string& mod, Tool tool);
  std::shared_ptr<const RegisteredTool> FindTool(std::string_view name) const;
  // The provider of "PROVIDER/NAME".
  Result<std::shared_ptr<const Provider>> FindProvider(std::string_view model) const;
  // In order of name, so that the order of mods does not change a request.
  std::vector<ToolDefinition> ToolDefinitions() const;
};

// One opening of one session: its bus, its journal and what its mods registered. It lives on the
// runner's strand, and every Scope on its bus keeps it alive.
class Leg : public kernel::Bus, public std::enable_shared_from_this<Leg> {
 public:
  static Leg& Of(const kernel::Scope& scope) { return static_cast<Leg&>(scope.bus()); }

  Leg(asio::any_io_executor executor, const RunnerOptions& options, std::string session_id,
      Subscriber subscriber);

  // The scope of one instance of a station.
  kernel::Scope Station(std::string key) { return {shared_from_this(), std::move(key)}; }
  // The same within the latest run, where `step` says which instance it is.
  kernel::Scope RunStation(std::string_view name);

  // Runs `work` (a host call, a tool or a model request) so that StopWork knows of it.
  template <class T>
  Task<T> Supervise(Task<T> work) {
    std::optional<T> result;
    co_await SuperviseJob(StoreResult(std::move(work), result));
    co_return std::move(*result);
  }
  // Cancels all such work and waits for it, for a handler's budget at most. A handler that is given
  // up on leaves it running, and so may a mod that has kept its Host.
  Task<> StopWork();

  // Tells the user something in the engine's name.
  void Warn(const kernel::Scope& scope, std::string text);
  void StreamText(const TextDelta& delta);
  void OnTrace(const kernel::Scope& scope, const kernel::TraceEntry& entry) override;

  const asio::any_io_executor& executor() const { return executor_; }
  Clock& clock() const { return *options().clock; }
  Journal& journal() const { return *journal_; }
  const SessionState& state() const { return journal_->state(); }

  SessionInfo info;
  Wiring wiring;
  std::shared_ptr<Job> run_job;  // While a run is in progress.
  Condition run_changed;
  std::set<std::string> live_extension_calls;
  bool closing = false;
  std::atomic<bool> released = false;

 private:
  Task<> SuperviseJob(Task<> work);

  std::set<std::shared_ptr<Job>> work_;
  Condition work_ended_;
  asio::any_io_executor executor_;
  std::shared_ptr<Journal> journal_;
  TextSink on_text_;
};

// The outermost mod that gave a dispatch its answer, or kEngine.
std::string AnsweredBy(const kernel::Trace& trace);

}  // namespace modrail::engine
