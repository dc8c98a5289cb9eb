#pragma once

#include <functional>
#include <string>
#include <vector>

#include "modrail/runner.hpp"
#include "tests/support/await.hpp"
#include "tests/support/scratch.hpp"

namespace modrail::test {

ToolUse Use(std::string id, std::string tool, Json input = Json::object());
Reply Calls(std::vector<ToolUse> uses);
Reply Says(std::string text);

// Throws unless each call has exactly one result, in order, at the head of the next message.
void CheckPairing(const std::vector<Message>& messages);

// A runner on a log in memory, with a model that plays `replies` and then says "done", and with
// these tools, which note each run in `ran`:
//   look    read-only; waits for input["ms"] if given; answers input["text"]
//   change  the same, but neither read-only nor safe to repeat
//   fail    answers an error
class Rig : public testing::Test {
 public:
  Rig();

  void AddMod(std::string name, std::function<void(Registrar&)> register_function);
  Runner MakeRunner();
  Session Open();
  Result<RunResult> TryRun(const std::string& prompt = "go");
  RunResult Run(const std::string& prompt = "go") { return TryRun(prompt).value(); }
  Result<RunResult> Resume();
  // Has the model make this one call, and gives how it ended.
  ToolResult Call(std::string tool, Json input);

  EventStore& store() const { return *runner_options.store; }
  // Makes a fork of `parent`, or else of the present session, the present one: as a crash at `seq`
  // would leave it.
  void ForkAt(std::int64_t seq, const std::string& parent = "");
  // The ids of the calls that wait for approval.
  Strings Pending();
  Result<ApprovalReceipt> Answer(const std::string& id, bool allow);

  template <class T>
  void InBackground(Task<Result<T>> task) {
    const auto run = [](Task<Result<T>> work) -> Task<> {
      EXPECT_EQ(Failure(co_await std::move(work)), "ok");
    };
    Job::Start(loop.get_executor(), run(std::move(task)));
  }
  // Starts the task that `act` gives whenever a T is committed.
  template <class T, class Act>
  void OnCommitted(Act act) {
    session_options.subscriber.on_record = [this, act](const Record& record) {
      if (const T* body = record.As<T>()) InBackground(act(*body));
    };
  }

  template <class T>
  std::int64_t LastSeqOf() {
    std::int64_t seq = 0;
    for (const Record& record : Log()) seq = record.As<T>() != nullptr ? record.seq : seq;
    return seq;
  }

  SessionState Load();
  std::vector<Record> Log();
  template <class T>
  std::vector<T> Logged() {
    std::vector<T> found;
    for (const Record& record : Log()) {
      if (const T* body = record.As<T>()) found.push_back(*body);
    }
    return found;
  }
  // What the model was told of a call, after "error: " if it is one.
  std::string Told(const std::string& id);
  // All Text blocks of the user's side of the conversation.
  std::string UserText();

  // Whether Run and Resume check that what they record replays. Not for a mod that acts on the
  // world or on the clock without the host, and not under a sanitizer, where a copy of the process
  // is slow.
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
  bool replays = false;
#else
  bool replays = true;
#endif
  Scratch scratch;
  asio::io_context loop;
  RunnerOptions runner_options;
  SessionOptions session_options;
  std::vector<ModelResponse> replies;
  std::map<std::string, std::vector<ModelResponse>> other_replies;  // For "rig/NAME", by NAME.
  std::vector<std::vector<Message>> requests;
  Strings settings_asked;  // "NAME EFFORT SYSTEM" for each request.
  Strings ran;

 private:
  Result<RunResult> Replayed(const std::function<Result<RunResult>()>& run);
};

}  // namespace modrail::test
