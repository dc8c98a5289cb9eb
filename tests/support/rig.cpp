#include "tests/support/rig.hpp"

#include "tests/support/replay_check.hpp"

namespace modrail::test {

ToolUse Use(std::string id, std::string tool, Json input) {
  return {std::move(id), std::move(tool), std::move(input)};
}

Reply Calls(std::vector<ToolUse> uses) {
  return {.content = {uses.begin(), uses.end()}, .stop = StopReason::kToolUse};
}

Reply Says(std::string text) { return {.content = {Text{std::move(text)}}}; }

void CheckPairing(const std::vector<Message>& messages) {
  Strings open;
  for (const Message& message : messages) {
    Strings answered;
    for (const Block& block : message.content) {
      const auto* reply = std::get_if<ToolReply>(&block);
      if (reply == nullptr && answered.size() < open.size())
        throw std::logic_error("a result is late");
      if (reply != nullptr) answered.push_back(reply->tool_use_id);
    }
    if (answered != std::exchange(open, {})) throw std::logic_error("calls and results differ");
    for (const ToolUse& use : ToolUsesOf(message.content)) open.push_back(use.id);
  }
  if (!open.empty()) throw std::logic_error("a call has no result");
}

Rig::Rig() {
  runner_options.store = OpenSqliteStore(":memory:").value();
  session_options = {.id = "s", .settings = {.model = "rig/model", .root = scratch.path()}};
  const auto answer = [this](const ModelRequest& request,
                             const TextSink& on_text) -> Task<ModelResponse> {
    CheckPairing(request.messages);
    requests.push_back(request.messages);
    settings_asked.push_back(request.model + " " + request.effort.value_or("-") + " " +
                             request.system);
    const auto& script =
        other_replies.contains(request.model) ? other_replies[request.model] : replies;
    if (request.replies >= std::ssize(script)) co_return Says("done");
    const ModelResponse& response = script[request.replies];
    if (const auto* reply = std::get_if<Reply>(&response)) on_text({TextOf(reply->content)});
    co_return response;
  };
  const auto work = [this](Host&, const ToolInvocation& call) -> Task<ToolResult> {
    const std::string text = call.input.value("text", "ok");
    ran.push_back(text);
    if (call.input.contains("ms")) co_await Delay(std::chrono::milliseconds(call.input["ms"]));
    co_return ToolResult::Success(text);
  };
  runner_options.builtin_mods.push_back(
      {"rig", [=](Registrar& on, const Json&) {
         const Json schema =
             R"({"type": "object", "properties": {"text": {"type": "string"}}})"_json;
         on.Provider({"rig", answer});
         on.Tool({.name = "look", .input_schema = schema, .read_only = true, .run = work});
         on.Tool({.name = "change", .input_schema = schema, .run = work});
         on.Tool({.name = "fail", .run = [](Host&, const ToolInvocation&) -> Task<ToolResult> {
                    throw std::runtime_error("it broke");
                    co_return ToolResult();
                  }});
       }});
}

void Rig::AddMod(std::string name, std::function<void(Registrar&)> register_function) {
  runner_options.mods.push_back(
      {std::move(name), [=](Registrar& on, const Json&) { register_function(on); }});
}

Runner Rig::MakeRunner() { return {loop.get_executor(), runner_options}; }

Session Rig::Open() { return Await(loop, MakeRunner().Open(session_options)).value(); }

Result<RunResult> Rig::TryRun(const std::string& prompt) {
  return Replayed([&] { return Await(loop, MakeRunner().Run(session_options, prompt)); });
}

Result<RunResult> Rig::Replayed(const std::function<Result<RunResult>()>& run) {
  if (!replays || !runner_options.store) return run();
  const auto last =
      Await(loop, store().Read(session_options.id, {.limit = 1, .newest_first = true}));
  ReplayCheck check(runner_options, session_options,
                    last && !last.value().empty() ? last.value()[0].seq : 0);
  Result<RunResult> result = run();
  if (result) EXPECT_EQ(check.Finish(loop, store(), result.value().session_id), "");
  return result;
}

Result<RunResult> Rig::Resume() {
  return Replayed([this] {
    Session session = Open();
    Result<RunResult> result = Await(loop, session.Resume());
    (void)Await(loop, session.Close());
    return result;
  });
}

ToolResult Rig::Call(std::string tool, Json input) {
  const std::string id = "call" + std::to_string(replies.size());
  replies.emplace_back(Calls({Use(id, std::move(tool), std::move(input))}));
  replies.emplace_back(Says("done"));
  Run();
  for (const ToolFinished& finished : Logged<ToolFinished>()) {
    if (finished.tool_use_id == id) return finished.result;
  }
  return ToolResult::Failure("did not run: " + Told(id));
}

void Rig::ForkAt(std::int64_t seq, const std::string& parent) {
  session_options.id =
      Await(loop, ForkSession(store(), {parent.empty() ? session_options.id : parent, seq}))
          .value();
  ran.clear();
}

Strings Rig::Pending() {
  const auto pending =
      Await(loop, ListApprovals(store(), session_options.id, runner_options.clock)).value();
  Strings ids;
  for (const PendingApproval& each : pending) ids.push_back(each.request.tool_use_id);
  return ids;
}

Result<ApprovalReceipt> Rig::Answer(const std::string& id, bool allow) {
  return Await(loop,
               AnswerApproval(store(), session_options.id, id, {allow}, runner_options.clock));
}

SessionState Rig::Load() {
  return Await(loop, LoadSession(*runner_options.store, session_options.id)).value();
}

std::vector<Record> Rig::Log() {
  std::vector<Record> records;
  Await(loop, ForEachRecord(*runner_options.store, session_options.id, 0,
                            [&](const Record& record) { records.push_back(record); }))
      .value();
  return records;
}

std::string Rig::Told(const std::string& id) {
  for (const Message& message : Load().conversation.messages) {
    for (const Block& block : message.content) {
      const auto* reply = std::get_if<ToolReply>(&block);
      if (reply == nullptr || reply->tool_use_id != id) continue;
      return (reply->is_error ? "error: " : "") + ToolResult{reply->content}.text();
    }
  }
  return "(no result)";
}

std::string Rig::UserText() {
  std::string text;
  for (const Message& message : Load().conversation.messages) {
    if (message.role == Role::kUser) text += TextOf(message.content);
  }
  return text;
}

}  // namespace modrail::test
