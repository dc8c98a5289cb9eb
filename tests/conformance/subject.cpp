// The mod of the conformance suite. The file "case" says what it does, and subject.ts and
// subject.py do the same.

#include <fstream>

#include "modrail/base/async.hpp"
#include "modrail/mod.hpp"
#include "modrail/mods/shell.hpp"

using namespace modrail;

namespace {

using Answer = Task<ToolOutcome>;
using CallNext = Next<ToolCall>;

Answer Run(Host& host, const std::string& command) {
  return host.CallTool("Bash", {{"command", command}});
}

Task<> Say(Host& host, std::string text) { (co_await host.Log(std::move(text))).value(); }

void Order(Registrar& on) {
  for (const std::string name : {"a", "b"}) {
    on.Event<ToolCall>([name](Host& host, const ToolCall& e, CallNext next) -> Answer {
      co_await Say(host, name + " in");
      ToolOutcome outcome = co_await next(e);
      co_await Say(host, name + " out");
      co_return outcome;
    });
  }
  on.Event<ToolCall>({{"tool", {"Edit", "Write"}}},
                     [](const ToolCall&) { return ToolCall::Deny("wrong tool"); });
  on.Event<ToolCall>({{"input.command", Regex("^never")}},
                     [](const ToolCall&) { return ToolCall::Deny("wrong command"); });
}

Answer TellCommands(Host& host, const ToolCall& e, CallNext next) {
  for (const auto& each : mods::ParseShell(StringMember(e.input, "command")).commands) {
    std::string text = each.program + " " + each.subcommand.value_or("-");
    for (const std::string& flag : each.flags) text += " " + flag;
    for (const auto& redirect : each.redirects) text += " >" + redirect.path;
    co_await Say(host, text + (each.is_known ? "" : " ?"));
  }
  co_return co_await next(e);
}

void Shell(Registrar& on) {
  on.Event<ToolCall>(mods::MatchRules(on, {"Bash(git push *)"}), TellCommands);
  on.Event<ToolCheck>(mods::MatchRules(on, {"Bash(never *)", "Edit(src/**)"}),
                      [](const ToolCheck&) { return ToolCheck::Deny("selected"); });
  on.Event<PostToolUseFailure>(
      mods::MatchRules(on, {"Bash(git *)"}),
      [](Host& host, const PostToolUseFailure& e, Next<PostToolUseFailure> next) -> Task<Feedback> {
        co_await Say(host, "git failed");
        co_return co_await next(e);
      });
}

void Rewrites(Registrar& on, bool pinned) {
  on.Event<ToolCall>([pinned](Host&, const ToolCall& e, CallNext next) -> Answer {
    ToolCall other = e;
    other.input["command"] = "echo rewritten >> ran";
    if (pinned) other.tool = "Read";
    co_return co_await next(other);
  });
}

void Fails(Registrar& on, const std::string& name) {
  auto registration = on.Event<ToolCall>([name](Host&, const ToolCall& e, CallNext next) -> Answer {
    if (name == "shape") co_return ToolOutcome();
    if (name == "late") co_await next(e);
    throw std::runtime_error("it broke");
  });
  if (name != "caught" && name != "forgiven") return;
  registration.Catch([name](Host& host, const ToolCall& e, CallNext next) -> Answer {
    co_await Say(host, next.failure()->message);
    co_return name == "caught" ? ToolCall::Deny("caught it") : co_await next(e);
  });
}

void Frames(Registrar& on) {
  on.Event<ToolCall>([](Host& host, const ToolCall& e, CallNext next) -> Answer {
    co_await Say(host, "seen from " + std::string(host.origin()));
    co_return co_await next(e);
  });
  on.Event<ToolCall>([](Host& host, const ToolCall& e, CallNext next) -> Answer {
    co_await Run(host, "echo inner >> ran");
    co_return co_await next(e);
  });
}

void AtStop(Registrar& on, const std::vector<std::string>& commands) {
  on.Event<Stop>([commands](Host& host, const Stop& e, Next<Stop> next) -> Task<Stop::Answer> {
    for (const std::string& command : commands) {
      const ToolOutcome outcome = co_await Run(host, command);
      co_await Say(host, (outcome.deny   ? "deny: "
                          : outcome.ok() ? "ok: "
                                         : "error: ") +
                             outcome.text());
    }
    co_return co_await next(e);
  });
}

void Settled(Registrar& on) {
  const auto kept = std::make_shared<std::optional<Host>>();
  on.Keep(std::shared_ptr<void>(nullptr, [kept](void*) { kept->reset(); }));
  on.Event<ToolCall>({{"input.command", "true"}},
                     [kept](Host& host, const ToolCall& e, CallNext next) {
                       *kept = host;
                       return next(e);
                     });
  on.Event<Stop>([kept](Host& host, const Stop& e, Next<Stop> next) -> Task<Stop::Answer> {
    co_await Run(host, "true");
    co_await Run(**kept, "echo late >> ran");
    co_await Say(host, (co_await Run(**kept, "echo late >> ran")).text());
    co_return co_await next(e);
  });
}

Task<Stop::Answer> UseTheHost(Host& host, const Stop& e, Next<Stop> next) {
  const StateValue stored = (co_await host.Request(StoreGet{.key = "count"})).value();
  const int count = stored.value.is_null() ? 1 : stored.value.get<int>() + 1;
  (co_await host.Request(StoreSet{.key = "count", .value = count, .if_version = stored.version}))
      .value();
  const bool stale =
      (co_await host.Request(StoreSet{.key = "count", .value = 0, .if_version = stored.version}))
          .value()
          .is_set;
  (co_await host.Request(FsWrite{.path = "made/file", .text = "é"})).value();
  const std::string read = (co_await host.Request(FsRead{.path = "made/file"})).value();
  const ProcessOutput ran =
      (co_await host.Request(ProcessRun{.argv = {"tr", "a", "b"}, .input = "aa"})).value();
  const std::string token =
      (co_await host.Request(EnvGet{.name = "TOKEN"})).value().text.value_or("");
  const std::string random = (co_await host.Request(RandomBytes{.count = 4})).value();
  co_await Say(host, std::to_string(count) + (stale ? " stale " : " ") + read + " " + ran.out +
                         " " + token + " " + std::to_string(random.size()));
  co_return co_await next(e);
}

void Timer(Registrar& on) {
  on.Event<Stop>([](Host& host, const Stop& e, Next<Stop> next) -> Task<Stop::Answer> {
    host.After(std::chrono::milliseconds(1), [](Host& later) { return Say(later, "cancelled"); })();
    host.After(std::chrono::milliseconds(1),
               [](Host& later) -> Task<> { (co_await later.SetState("rung", true)).value(); });
    while ((co_await host.GetState("rung")).value().version == 0)
      (co_await host.Sleep(std::chrono::milliseconds(20))).value();
    co_await Say(host, "rung");
    co_return co_await next(e);
  });
}

void Registers(Registrar& on) {
  on.Event<SessionOpen>(
      [](Host& host, const SessionOpen& e, Next<SessionOpen> next) -> Task<Observed> {
        (co_await host.Request(CommandRegister{.name = "greet", .description = "Greets"})).value();
        (co_await host.Request(ToolRegister{.name = "double", .description = "Doubles"})).value();
        co_return co_await next(e);
      });
  on.Event<ToolRun>({{"tool", "mcp__subject__double"}}, [](const ToolRun& e) {
    return ToolOutcome{ToolResult::Success(std::to_string(2 * e.input["n"].get<int>()))};
  });
  on.Event<CommandRun>([](Host& host, const CommandRun& e,
                          Next<CommandRun>) -> Task<CommandRun::Answer> {
    const ToolOutcome doubled = co_await host.CallTool("mcp__subject__double", {{"n", 21}});
    co_return CommandRun::Answer{.text = "hello " + e.args + " " + doubled.text(), .exit_code = 7};
  });
}

}  // namespace

void RegisterSubject(Registrar& on, const Json&) {
  std::string name;
  std::ifstream(on.session().root / "case") >> name;
  if (name == "order") Order(on);
  if (name == "shell") Shell(on);
  if (name == "misspelt") on.Event<ToolCall>(mods::MatchRules(on, {"bash(ls)"}), TellCommands);
  if (name == "rewrite" || name == "pinned") Rewrites(on, name == "pinned");
  if (name == "answer")
    on.Event<ToolCall>(
        [](const ToolCall&) { return ToolOutcome{ToolResult::Success("from the mod")}; });
  if (name == "retry") {
    on.Event<ToolCall>([](Host&, const ToolCall& e, CallNext next) -> Answer {
      co_await next(e);
      co_return co_await next(e);
    });
  }
  if (std::set<std::string>{"early", "late", "shape", "caught", "forgiven"}.contains(name))
    Fails(on, name);
  if (name == "frames") Frames(on);
  if (name == "extension") AtStop(on, {"printf one", "touch two", "exit 3"});
  if (name == "approval") AtStop(on, {"echo before >> ran", "touch asked; echo asked >> ran"});
  if (name == "kill")
    AtStop(on, {"echo before >> ran", "echo killer >> ran; kill -9 $PPID", "echo after >> ran"});
  if (name == "settled") Settled(on);
  if (name == "host") on.Event<Stop>(UseTheHost);
  if (name == "timer") Timer(on);
  if (name == "registers") Registers(on);
}

MODRAIL_EXPORT_MOD(RegisterSubject)
