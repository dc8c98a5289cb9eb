#pragma once

#include <functional>
#include <string>
#include <vector>

#include "modrail/mods/builtin.hpp"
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

  Scratch scratch;
  asio::io_context loop;
  RunnerOptions runner_options;
  SessionOptions session_options;
  std::vector<ModelResponse> replies;
  std::vector<std::vector<Message>> requests;
  Strings ran;
};

}  // namespace modrail::test
