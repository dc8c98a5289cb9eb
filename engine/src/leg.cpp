#include "engine/src/leg.hpp"

#include <absl/cleanup/cleanup.h>

#include "engine/src/event_types.hpp"
#include "engine/src/names.hpp"
#include "modrail/base/text.hpp"

namespace modrail::engine {

Result<void> Wiring::AddTool(const std::string& mod, Tool tool) {
  const std::string name = tool.name;
  const auto miswired = [&](std::string_view problem) {
    return Error{ErrorCode::kMiswired, Concat("tool \"", name, "\" ", problem)};
  };
  if (!IsName(name, "_-", 64)) return miswired("needs a name of 1 to 64 letters, digits, _ and -");
  if (!tool.run) return miswired("has no run function");
  if (const auto other = FindTool(name)) {
    return miswired(Concat("is registered already, by mod \"", other->identity->mod, "\""));
  }
  auto schema =
      InputSchema::Compile(tool.checks_own_input ? Tool().input_schema : tool.input_schema);
  if (!schema) return miswired("has a bad input schema: " + schema.error().message);
  tools[name] = std::make_shared<const RegisteredTool>(
      RegisteredTool{std::move(tool), std::move(schema).value(),
                     std::make_shared<const kernel::Handler>(kernel::Handler{mod})});
  tools_changed = true;
  return Ok();
}

std::shared_ptr<const RegisteredTool> Wiring::FindTool(std::string_view name) const {
  const auto found = tools.find(name);
  return found == tools.end() ? nullptr : found->second;
}

Result<std::shared_ptr<const Provider>> Wiring::FindProvider(std::string_view model) const {
  const std::size_t slash = model.find('/');
  const auto found = providers.find(model.substr(0, slash));
  if (found != providers.end() && slash < model.size() - 1) return found->second;
  std::string forms;
  for (const auto& [name, provider] : providers)
    forms += (forms.empty() ? "" : ", ") + name + "/...";
  return Error{ErrorCode::kInvalidArgument,
               Concat("no provider serves the model \"", model, "\"; ",
                      forms.empty() ? "add a mod that registers one" : "use one of " + forms)};
}

std::vector<ToolDefinition> Wiring::ToolDefinitions() const {
  std::vector<ToolDefinition> definitions;
  definitions.reserve(tools.size());
  for (const auto& [name, each] : tools) {
    definitions.push_back(
        {name, each->tool.description, each->tool.input_schema, each->tool.read_only});
  }
  return definitions;
}

Leg::Leg(asio::any_io_executor executor, const RunnerOptions& options, std::string session_id,
         Subscriber subscriber)
    : Bus(EventTypes(), {options.clock, options.handler_budget}),
      info{.id = std::move(session_id), .log_files = options.store->Files()},
      run_changed(executor),
      work_ended_(executor),
      executor_(std::move(executor)),
      journal_(
          std::make_shared<Journal>(executor_, options, info.id, std::move(subscriber.on_record))),
      on_text_(std::move(subscriber.on_text)) {}

kernel::Scope Leg::RunStation(std::string_view name) {
  return Station(Concat("r", state().runs, "/", name, state().run->steps));
}

Task<> Leg::SuperviseJob(Task<> work) {
  const auto job = Job::Start(executor_, std::move(work));
  work_.insert(job);
  const absl::Cleanup forget = [self = shared_from_this(), job] {
    self->work_.erase(job);
    if (job->done()) self->work_ended_.NotifyAll();
  };
  co_await Job::Join({job});
}

Task<> Leg::StopWork() {
  if (work_.empty()) co_return;
  for (const auto& job : std::set(work_)) job->Cancel();
  bool overdue = false;
  const Clock::Alarm alarm = clock().After(executor_, options().handler_budget, [&] {
    overdue = true;
    work_ended_.NotifyAll();
  });
  while (!work_.empty() && !overdue) co_await work_ended_.Wait();
}

void Leg::Warn(const kernel::Scope& scope, std::string text) {
  const std::string key = scope.key() + "/warning";
  journal_->WriteOnce(
      key, NoticeLogged{key, std::string(kernel::kEngine), Severity::kWarning, std::move(text)});
}

void Leg::StreamText(const TextDelta& delta) {
  if (!on_text_ || journal_->failure()) return;
  try {
    on_text_(delta);
  } catch (...) {
    journal_->Stop({ErrorCode::kInternal,
                    "the subscriber threw: " + ExceptionMessage(std::current_exception())});
  }
}

void Leg::OnTrace(const kernel::Scope& scope, const kernel::TraceEntry& entry) {
  std::optional<std::string> call;
  if (!scope.subject().empty()) call = scope.subject();
  const std::string event(entry.event);
  if (entry.failed()) {
    journal_->WriteOnce(entry.key, HandlerFailed{entry.key, event, entry.mod, entry.message,
                                                 entry.action == kernel::Action::kTimedOut,
                                                 std::string(EnumName(entry.sequel)), entry.after,
                                                 entry.own_time_ms, call});
  } else {
    journal_->WriteOnce(
        entry.key, HandlerActed{entry.key, event, entry.mod, std::string(EnumName(entry.action)),
                                entry.before, entry.after, entry.own_time_ms, call});
  }
}

std::string AnsweredBy(const kernel::Trace& trace) {
  for (auto entry = trace.rbegin(); entry != trace.rend(); ++entry) {
    const bool answered = entry->failed() ? entry->sequel == kernel::Sequel::kRefused ||
                                                entry->sequel == kernel::Sequel::kCaught
                                          : entry->action == kernel::Action::kAnswered;
    if (answered) return entry->mod;
  }
  return std::string(kernel::kEngine);
}

}  // namespace modrail::engine
