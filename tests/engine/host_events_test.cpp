// The host's registrations, queues, store, timers and services, and the events about a run's
// course.

#include "modrail/mods/builtin.hpp"
#include "tests/support/loopback_server.hpp"
#include "tests/support/rig.hpp"

namespace modrail::test {
namespace {

class HostEvents : public Rig {
 public:
  HostEvents() {
    runner_options.builtin_mods.push_back(
        mods::System({{"env", {{"KEY", "s3cret-value"}, {"DATA_DIR", "/srv/some-data"}}}}));
  }

  void AtStop(const std::string& mod, std::function<Task<>(Host&)> work) {
    AddMod(mod, [work = std::move(work)](Registrar& on) {
      on.Event<Stop>([work](Host& host, const Stop& e, Next<Stop> next) -> Task<Stop::Answer> {
        co_await work(host);
        co_return co_await next(e);
      });
    });
  }

  std::string WholeLog() {
    std::string text;
    for (const Record& record : Log()) text += DumpJson(RecordToJson(record));
    return text;
  }

  Strings seen;
};

TEST_F(HostEvents, ARunIsAnnouncedAndWhatJoinsTheConversationCanBeEdited) {
  AddMod("m", [this](Registrar& on) {
    on.Pattern("turn.*", [this](const JsonEvent& e) -> std::optional<Json> {
      seen.push_back(e.name + " " + StringMember(e.fields, "turn_id"));
      return e.name == "turn.complete" ? std::optional(Json{{"text", "a footnote"}}) : std::nullopt;
    });
    on.Event<SessionMeasure>(
        [this](const SessionMeasure&) { return seen.emplace_back("measure"), std::nullopt; });
    on.Event<SessionAppend>([this](Host&, const SessionAppend& e, Next<SessionAppend> next) {
      seen.push_back(e.door);
      SessionAppend edited = e;
      std::erase_if(edited.content,
                    [](const Block& block) { return std::holds_alternative<ToolUse>(block); });
      for (Block& block : edited.content) {
        if (auto* text = std::get_if<Text>(&block)) text->text += "!";
        if (auto* reply = std::get_if<ToolReply>(&block)) reply->content = {Text{"edited"}};
      }
      return next(edited);
    });
  });
  replies = {Calls({Use("a", "look")})};
  EXPECT_EQ(Run().result, "done!");
  EXPECT_THAT(seen, ElementsAre("prompt", "turn.start s:1", "turn.step s:1", "response", "measure",
                                "tool-result", "turn.step s:1", "response", "measure",
                                "turn.complete s:1"));
  EXPECT_EQ(UserText(), "go!");
  EXPECT_EQ(Told("a"), "edited");
  EXPECT_EQ(Logged<NoticeLogged>().at(0).text, "a footnote");
}

TEST_F(HostEvents, TheEndOfARunIsAnnouncedAtALimitToo) {
  AddMod("m", [](Registrar& on) {
    on.Event<TurnComplete>([](const TurnComplete& e) {
      return TurnComplete::Answer{std::string(EnumName(e.status))};
    });
  });
  replies = {Calls({Use("a", "look")})};
  session_options.settings.limits.turns = 1;
  EXPECT_EQ(Run().status, RunStatus::kFailed);
  EXPECT_EQ(Logged<NoticeLogged>().at(0).text, "failed");
}

TEST_F(HostEvents, AQueuedPromptMeetsTheGuardsAndKeepsTheRunGoingWithinALimit) {
  AddMod("m", [this](Registrar& on) {
    on.Event<PromptSubmit>([this](const PromptSubmit& e) {
      return seen.push_back(e.origin.value_or("user")), std::nullopt;
    });
    on.Event<TurnComplete>([](Host& host, const TurnComplete& e,
                              Next<TurnComplete> next) -> Task<TurnComplete::Answer> {
      (co_await host.Request(PromptQueue{.text = "again"})).value();
      co_return co_await next(e);
    });
  });
  EXPECT_EQ(Run().num_turns, 101);
  EXPECT_EQ(seen.at(0), "user");
  EXPECT_EQ(seen.at(100), "m");
  EXPECT_THAT(Logged<HandlerFailed>().at(0).message, HasSubstr("100 prompts"));
}

TEST_F(HostEvents, AQueuedCompactionComesBeforeTheNextStep) {
  AddMod("m", [this](Registrar& on) {
    on.Event<PostToolBatch>(
        [](Host& host, const PostToolBatch& e, Next<PostToolBatch> next) -> Task<Feedback> {
          (co_await host.Request(CompactionQueue{.instructions = "be brief"})).value();
          co_return co_await next(e);
        });
    on.Event<SessionCompact>([this](const SessionCompact& e) {
      seen.push_back(e.trigger + " " + e.instructions);
      return SessionCompact::Answer{std::vector<Message>{{Role::kUser, {Text{"short"}}}}};
    });
  });
  replies = {Calls({Use("a", "look")})};
  Run();
  Run();
  EXPECT_THAT(seen, ElementsAre("plugin be brief"));
  EXPECT_EQ(requests.at(1).size(), 1);
}

TEST_F(HostEvents, ACommandsTextReachesTheModelLaterAndAnUnknownOneIsAPrompt) {
  AddMod("m", [](Registrar& on) {
    on.Command({"status", "Tells"});
    on.Command({"lost", "Has no handler"});
    on.Event<CommandRun>({{"command", "status"}},
                         [](const CommandRun& e) { return CommandRun::Answer{"green " + e.args}; });
  });
  EXPECT_EQ(Run("/status now").result, "green now");
  EXPECT_EQ(Run("/lost").status, RunStatus::kFailed);
  EXPECT_THAT(requests, IsEmpty());
  EXPECT_EQ(Run("/usr/bin is what?").result, "done");
  EXPECT_THAT(UserText(), AllOf(HasSubstr("/usr/bin is what?"), HasSubstr("green now")));
}

TEST_F(HostEvents, AtTheEndOfATurnAModClearsTheConversationAndGoesOn) {
  AddMod("m", [](Registrar& on) {
    on.Event<TurnComplete>([](Host& host, const TurnComplete& e,
                              Next<TurnComplete> next) -> Task<TurnComplete::Answer> {
      if ((co_await host.SetState("once", true, 0)).value().is_set) {
        co_await host.RunCommand("clear");
        (co_await host.Request(PromptQueue{.text = "anew"})).value();
      }
      co_return co_await next(e);
    });
  });
  EXPECT_EQ(Run().num_turns, 2);
  EXPECT_EQ(requests.at(1).size(), 1);
  EXPECT_EQ(TextOf(requests.at(1).at(0).content), "anew");
}

TEST_F(HostEvents, AStoreBelongsToOneModAndOnePrincipal) {
  const auto count = [this](Host& host) -> Task<> {
    const StateValue stored = (co_await host.Request(StoreGet{.key = "n"})).value();
    seen.push_back(std::to_string(stored.version));
    (co_await host.Request(StoreSet{.key = "n", .value = true})).value();
  };
  AtStop("a", count);
  AtStop("b", count);
  for (const char* principal : {"ann", "ann", "bob"}) {
    session_options.id += "x";
    session_options.settings.principal = principal;
    Run();
  }
  EXPECT_THAT(seen, ElementsAre("0", "0", "1", "1", "0", "0"));
}

TEST_F(HostEvents, AStoreKeepsItsKeysInOrderAndHasALimit) {
  AtStop("m", [this](Host& host) -> Task<> {
    for (const char* key : {"b", "a", "c", "b"})
      (co_await host.Request(StoreSet{.key = key, .value = 1})).value();
    (co_await host.Request(StoreDelete{.key = "a"})).value();
    (co_await host.Request(StoreSet{.key = "a", .value = std::string(3 << 20, 'x')})).value();
    const auto refused =
        co_await host.Request(StoreSet{.key = "d", .value = std::string(2 << 20, 'x')});
    seen = (co_await host.Request(StoreKeys{})).value();
    seen.push_back(Failure(refused));
  });
  Run();
  EXPECT_THAT(seen, ElementsAre("b", "c", "a", StartsWith("too_large")));
}

TEST_F(HostEvents, AWriteToTheStoreIsNotMadeAgainAfterACrashThatFollowsItsCommit) {
  AtStop("m", [this](Host& host) -> Task<> {
    const StateChange change =
        (co_await host.Request(StoreSet{.key = "n", .value = 1, .if_version = 0})).value();
    seen.push_back(DumpJson(ToJson(change)));
  });
  Run();
  ForkAt(LastSeqOf<StoreWritten>());
  Resume().value();
  EXPECT_THAT(seen, ElementsAre(R"({"is_set":true,"version":1})", seen.at(0)));
  EXPECT_EQ(Await(loop, store().ReadValue({"", "m"}, "n")).value().version, 1);
}

TEST_F(HostEvents, ARepeatingTimerEndsWhenItIsCancelledAndItsFailuresAreRecorded) {
  AtStop("m", [](Host& host) -> Task<> {
    const auto cancel = std::make_shared<Host::CancelTimer>();
    *cancel = host.Every(1ms, [cancel](Host& later) -> Task<> {
      const std::int64_t count = (co_await later.SetState("count", 0)).value().version;
      if (count == 3) std::exchange(*cancel, nullptr)();
      if (count == 1) throw std::runtime_error("it broke");
    });
    host.After(1h, [](Host&) -> Task<> { co_return; });
    while ((co_await host.GetState("count")).value().version < 3)
      (co_await host.Sleep(25ms)).value();
    (co_await host.Sleep(40ms)).value();
  });
  EXPECT_EQ(Run().mod_failures.at("m"), 1);
  EXPECT_EQ(Logged<TimerFired>().size(), 3);
}

TEST_F(HostEvents, OtherModsWatchRewriteAndRefuseTheWorld) {
  replays = false;  // The copy of the process would have no worker threads.
  scratch.Write("real", "text");
  AddMod("guard", [](Registrar& on) {
    on.Event<FsWrite>([](const FsWrite& e) { return FsWrite::Deny("not for " + e.origin); });
    on.Event<FsRead>({{"path", "other"}}, [](Host&, const FsRead& e, Next<FsRead> next) {
      return next({e.origin, "real"});
    });
  });
  AtStop("m", [this](Host& host) -> Task<> {
    seen = {
        Failure(co_await host.Request(FsWrite{.path = "x"})),
        (co_await host.Request(FsRead{.path = "other"})).value(),
        Failure(co_await host.Request(FsRead{.path = "missing"})),
        (co_await host.Request(FsRead{.path = "real", .base64 = true, .offset = 1, .length = 2}))
            .value(),
        Failure(co_await host.Request(ProcessRun{.argv = {"sleep", "5"}, .timeout_ms = 20})),
        Failure(co_await host.Request(UiAsk{.options = {"a"}})),
        Failure(co_await host.Request("fs.raed", Json::object())),
        (co_await host.Request(FsList{})).value().at(0).name,
        (co_await host.Request(FsAncestors{.names = {"real"}})).value().at(0).content};
  });
  Run();
  EXPECT_THAT(seen, ElementsAre("refused: not for m", "text", StartsWith("not_found"),
                                "ZXg=", StartsWith("timeout"), HasSubstr("nobody to ask"),
                                HasSubstr("no method"), "real", "text"));
}

TEST_F(HostEvents, SecretsStayOutOfTheLogButPathsAreNotMasked) {
  replays = false;  // The copy of the process would share the server.
  const LoopbackServer server(
      {{{R"(you sent tok-0123456789 and pw-9876543210; {"access_token": "issued-1"})"},
        200,
        "Set-Cookie: id=abcdef\r\nX-Auth-Token: issued-2\r\n"}});
  AtStop("m", [&](Host& host) -> Task<> {
    const std::string key =
        (co_await host.Request(EnvGet{.name = "KEY"})).value().text.value_or("");
    const std::string folder =
        (co_await host.Request(EnvGet{.name = "DATA_DIR"})).value().text.value_or("");
    const Fetched fetched =
        (co_await host.Request(HttpFetch{.url = server.url() + "/?api_key=pw-9876543210",
                                         .method = "PUT",
                                         .headers = {{{"Authorization", "Bearer tok-0123456789"}}},
                                         .body = key}))
            .value();
    EXPECT_THAT(fetched.text, HasSubstr("issued-1"));
    (co_await host.Log(key + " in " + folder)).value();
  });
  Run();
  EXPECT_EQ(server.requests().at(0).body, "s3cret-value");
  EXPECT_EQ(server.requests().at(0).headers.at("authorization"), "Bearer tok-0123456789");
  EXPECT_THAT(
      WholeLog(),
      AllOf(HasSubstr("[masked] in /srv/some-data"), HasSubstr("you sent [masked] and [masked]"),
            Not(HasSubstr("s3cret")), Not(HasSubstr("abcdef")), Not(HasSubstr("issued-"))));
}

TEST_F(HostEvents, TheMaskNeverTakesASecretsPlaceOutsideTheLog) {
  replays = false;  // The copy of the process would not know what the handler has seen.
  scratch.Write(".env", "KEY=s3cret-value\n");
  AtStop("m", [this](Host& host) -> Task<> {
    if (!seen.empty()) co_return;
    const auto key = (co_await host.Request(EnvGet{.name = "KEY"})).value().text;
    const std::string text = (co_await host.Request(FsRead{.path = ".env"})).value();
    seen.push_back(Failure(co_await host.Request(FsWrite{.path = ".env", .text = text + "A=1"})));
    seen.push_back(Failure(co_await host.Request(FsWrite{.path = ".env", .text = kSecretMask})));
    seen.push_back(Failure(co_await host.Request(StoreSet{.key = "k", .value = key.value_or("")})));
  });
  Run();
  EXPECT_EQ(scratch.Read(".env"), "KEY=s3cret-value\nA=1");
  EXPECT_THAT(seen, ElementsAre("ok", HasSubstr("would destroy"), HasSubstr("holds a secret")));

  // At a later opening too, where no mod reads the variable.
  replies = {Says("done"), Calls({Use("a", "change", {{"text", "s3cret-value"}})})};
  Run("again with s3cret-value");
  EXPECT_THAT(Told("a"), HasSubstr("spells out a secret"));
  EXPECT_THAT(ran, IsEmpty());
  EXPECT_THAT(WholeLog(), Not(HasSubstr("s3cret")));
}

TEST_F(HostEvents, AQueryOfTheRulesRunsNothing) {
  AddMod("rules", [](Registrar& on) {
    on.Veto([](const ToolCheck& call) {
      return call.read_only ? std::nullopt : std::optional<std::string>("read-only");
    });
  });
  AtStop("m", [this](Host& host) -> Task<> {
    for (const char* tool : {"look", "change"})
      seen.emplace_back(EnumName((co_await host.CheckTool(tool, Json::object())).decision));
  });
  Run();
  EXPECT_THAT(seen, ElementsAre("allow", "deny"));
  EXPECT_THAT(ran, IsEmpty());
}

}  // namespace
}  // namespace modrail::test
