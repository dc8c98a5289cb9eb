// An embedded runner with its own tool and a guard on it.
#include <iostream>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <modrail/mods/builtin.hpp>
#include <modrail/runner.hpp>

using namespace modrail;

void Shop(Registrar& on, const Json& /*options*/) {
  on.Tool({.name = "refund",
           .description = "Refunds an amount in euros.",
           .input_schema = R"({"type": "object", "required": ["euros"],
                               "properties": {"euros": {"type": "integer"}}})"_json,
           .run = [](Host&, const ToolInvocation& call) -> Task<ToolResult> {
             std::cout << "refunded " << call.input["euros"] << " euros\n";
             co_return ToolResult::Success("done");
           }});
  on.Event<PreToolUse>({{"tool", "refund"}}, [](const PreToolUse& e) {
    return e.input["euros"] > 100 ? std::optional(PreToolUse::Deny("over 100")) : std::nullopt;
  });
}

Task<> Main(asio::any_io_executor executor) {
  // For a real model, use mods::Anthropic() and "anthropic/NAME".
  const Mod model = mods::Script(R"({"replies": [
    {"tool_calls": [{"name": "refund", "input": {"euros": 900}},
                    {"name": "refund", "input": {"euros": 20}}]},
    {"text": "I refunded the small order only."}]})"_json);
  const Runner runner(
      executor, {.store = OpenSqliteStore(":memory:").value(), .mods = {{"shop", Shop}, model}});
  const auto run = co_await runner.Run({.settings = {.model = "script/shop"}}, "Refund both.");
  std::cout << run.value().result << "\n";
}

int main() {
  asio::io_context loop;
  asio::co_spawn(loop, Main(loop.get_executor()), [](const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
  });
  loop.run();
}
