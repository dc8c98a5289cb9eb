#include "mods/mcp/mcp.hpp"

#include "modrail/base/text.hpp"
#include "rules/tool_names.hpp"
#include "tests/mods/configured_rig.hpp"
#include "tests/support/loopback_server.hpp"
#include "tests/support/program.hpp"

namespace modrail::test {
namespace {

// A server over stdio. Its argument is "modern", "legacy", or "fragile" for a legacy one that dies
// of a method that it does not know. It keeps each line that it gets in the file "got".
constexpr const char* kServer = R"sh(
  echo 'a stray print'; echo $$ >pid
  answer() { echo "{\"jsonrpc\":\"2.0\",\"id\":$id,$1}"; }
  text() { answer "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
  while read -r line; do
    echo "$line" >>got; id=${line#*\"id\":}; id=${id%%,*}
    case $line in
      *server/discover*)
        [ $1 = fragile ] && exit 1
        [ $1 = modern ] && answer '"result":{"supportedVersions":["2026-07-28"]}' || answer '"error":{"code":-32601}';;
      *'"initialize"'*) answer '"result":{"protocolVersion":"2025-06-18"}';;
      *'"cursor":""'*) answer "\"result\":{\"tools\":[{\"name\":\"slow\"},{\"name\":\"die\"},{\"name\":\"grow\"}$more]}";;
      *tools/list*) answer '"result":{"tools":[{"name":"say.it","inputSchema":{"$ref":"other.json"}}],"nextCursor":""}';;
      *say.it*) echo '{"jsonrpc":"2.0","id":"p","method":"ping"}'; line=${line#*\"text\":\"}; text "${line%%\"\}*}";;
      *'"die"'*) echo 'out of luck' >&2; exit 3;;
      *'"grow"'*) more=',{"name":"new"}'; echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'; text grown;;
    esac
  done)sh";

class Mcp : public ConfiguredRig {
 public:
  void Serve(const Json& server, const Json& settings = nullptr) {
    scratch.Write(".mcp.json", Json{{"mcpServers", {{"s", server}}}}.dump());
    Configure(settings);
  }
  Json Fake(const std::string& kind) const {
    return {{"command", "bash"}, {"args", {scratch.Write("server.sh", kServer), kind}}};
  }

  Strings ToolNames() {
    Strings names;
    for (const ToolDefinition& tool : Load().configuration.tools) {
      if (tool.name.starts_with("mcp__")) names.push_back(tool.name);
    }
    return names;
  }
};

TEST_F(Mcp, SpeaksEitherGenerationOverStdioAndFollowsPages) {
  for (const std::string kind : {"modern", "legacy", "fragile"}) {
    SCOPED_TRACE(kind);
    fs::remove(scratch / "got");
    Serve(Fake(kind));
    EXPECT_EQ(Try("mcp__s__say_it", {{"text", "é"}}), "é");
    EXPECT_THAT(ToolNames(),
                ElementsAre("mcp__s__die", "mcp__s__grow", "mcp__s__say_it", "mcp__s__slow"));
    EXPECT_EQ(scratch.Read("got").find("notifications/initialized") == std::string::npos,
              kind == "modern");
    EXPECT_THAT(scratch.Read("got"), HasSubstr(R"({"id":"p","jsonrpc":"2.0","result":{}})"));
    EXPECT_EQ(Logged<ToolFinished>().at(0).result.content_origin, "external");
    EXPECT_TRUE(ProcessEnds(std::stoi(scratch.Read("pid"))));
  }
}

TEST_F(Mcp, ItsToolsTakeTheSamePipelineAndTheirOriginIsRecorded) {
  flags.permission_mode.reset();
  Json server = Fake("legacy");
  server["contentOrigin"] = "local";
  Json settings = Hooks("PreToolUse", {"exit 2"}, "mcp__s__g.*");
  settings["permissions"]["allow"] = {"mcp__s__say_it", "mcp__s__grow"};
  Serve(server, settings);
  EXPECT_EQ(Call("mcp__s__say_it", {{"text", "a"}}).content_origin, "local");
  EXPECT_THAT(Try("mcp__s__grow", Json::object()), HasSubstr("hook error"));
  EXPECT_THAT(Try("mcp__s__die", Json::object()), HasSubstr("needs approval"));
}

TEST_F(Mcp, AServerThatDiesFailsTheCallAndIsStartedAgainForTheNext) {
  Serve(Fake("legacy"));
  replies = {Calls({Use("a", "mcp__s__die"), Use("b", "mcp__s__say_it", {{"text", "back"}})})};
  Run();
  EXPECT_THAT(Told("a"), StartsWith("error: MCP server s: outcome unknown: the server exited with "
                                    "status 3; its stderr: out of luck"));
  EXPECT_EQ(Told("b"), "back");
}

TEST_F(Mcp, AServerThatCannotStartIsReportedAndTheRunGoesOn) {
  Serve({{"command", "./missing"}});
  EXPECT_THAT(Run().mod_failures, ElementsAre(testing::Pair("mcp", 1)));
  EXPECT_THAT(Notices(), HasSubstr("cannot start ./missing"));
}

TEST_F(Mcp, ATimeoutCancelsTheRequest) {
  Serve(Fake("modern"), {{"env", {{"MCP_TOOL_TIMEOUT", "200"}}}});
  EXPECT_THAT(Try("mcp__s__slow", Json::object()), HasSubstr("no answer within 200 ms"));
  EXPECT_THAT(scratch.Read("got"),
              HasSubstr(R"("method":"notifications/cancelled","params":{"requestId":4})"));
}

TEST_F(Mcp, AChangedListReachesTheModelAtItsNextRequest) {
  Serve(Fake("legacy"));
  Try("mcp__s__grow", Json::object());
  EXPECT_THAT(ToolNames(), testing::Contains("mcp__s__new"));
}

TEST_F(Mcp, AHookMayCallAToolWithTheEventsFields) {
  flags.permission_mode.reset();
  Serve(Fake("legacy"), Hooks("UserPromptSubmit", {{{"type", "mcp_tool"},
                                                    {"server", "s"},
                                                    {"tool", "say.it"},
                                                    {"input", {{"text", "saw ${prompt}"}}}}}));
  Run("this");
  EXPECT_THAT(UserText(), HasSubstr("saw this"));
}

TEST_F(Mcp, OverHttpALegacyServerThatForgetsTheSessionIsInitializedAgain) {
  const auto result = [](int id, const Json& value, const std::string& headers = "") {
    return Served{{Json{{"jsonrpc", "2.0"}, {"id", id}, {"result", value}}.dump()}, 200, headers};
  };
  const Json version{{"protocolVersion", "2025-11-25"}};
  const Served accepted{{}, 202};
  const LoopbackServer server({{{"what?"}, 400},
                               result(2, version, "mcp-session-id: one\r\n"),
                               accepted,
                               result(3, R"({"tools": [{"name": "t"}]})"_json),
                               {{}, 404},
                               result(5, version, "mcp-session-id: two\r\n"),
                               accepted,
                               result(6, R"({"structuredContent": {"n": 1}})"_json),
                               accepted});
  Serve({{"type", "http"},
         {"url", server.url()},
         {"headers", {{"authorization", "Bearer ${UNSET_TOKEN:-t0}"}}}});
  EXPECT_EQ(Try("mcp__s__t", Json::object()), R"({"n":1})");
  const auto got = server.requests();
  ASSERT_EQ(got.size(), 9);
  EXPECT_EQ(got[4].headers.at("mcp-session-id") + got[7].headers.at("mcp-session-id") +
                got[7].headers.at("mcp-protocol-version"),
            "onetwo2025-11-25");
  EXPECT_EQ(got[8].headers.at("authorization"), "Bearer t0");
}

TEST(McpNames, FitWhatProvidersTake) {
  EXPECT_EQ(rules::ToolName("my server", "a.b"), "mcp__my_server__a_b");
  const std::string whole = rules::ToolName("s", std::string(128, 'a'));
  EXPECT_EQ(whole.size(), 136);
  EXPECT_EQ(rules::FittedName(whole).size(), 64);
  EXPECT_NE(rules::FittedName(whole), rules::FittedName(whole + "a"));
}

// The public packages that scripts/setup installs.
constexpr const char* kPackages = MODRAIL_SOURCE_DIR "/build/npm/node_modules/.bin/";

class PublicServer : public Mcp {
 public:
  void SetUp() override {
    if (!fs::exists(kPackages)) GTEST_SKIP() << "run scripts/setup --tests";
  }
};

TEST_F(PublicServer, EverythingGivesTextImagesAndErrors) {
  Serve({{"command", std::string(kPackages) + "mcp-server-everything"}});
  replies = {
      Calls({Use("a", "mcp__s__echo", {{"message", "héllo"}}), Use("b", "mcp__s__get-tiny-image"),
             Use("c", "mcp__s__get-sum", {{"a", "x"}})})};
  Run();
  EXPECT_THAT(Told("a"), HasSubstr("héllo"));
  EXPECT_THAT(Logged<ToolFinished>().at(1).result.content,
              testing::Contains(
                  testing::VariantWith<Image>(testing::Field(&Image::media_type, "image/png"))));
  EXPECT_THAT(Told("c"), StartsWith("error"));
}

TEST_F(PublicServer, FilesystemReadsAndWrites) {
  Serve({{"command", std::string(kPackages) + "mcp-server-filesystem"},
         {"args", {"${CLAUDE_PROJECT_DIR}"}}});
  replies = {Calls({Use("a", "mcp__s__write_file", {{"path", scratch / "M"}, {"content", "text"}}),
                    Use("b", "mcp__s__read_text_file", {{"path", scratch / "M"}})})};
  Run();
  EXPECT_EQ(Told("b") + scratch.Read("M"), "texttext");
}

}  // namespace
}  // namespace modrail::test
