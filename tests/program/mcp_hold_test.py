"""The hooks on `mcp.connect` decide which MCP servers start."""

import json

from mcp_servers import BYPASS, WithServers
from project import bash, call

HOLD = """on('mcp.connect', {server: 'held'}, ($, e, next) =>
  next.origin.plugin === 'engine' ? {deny: 'not yet'} : next(e));"""
CONNECT = """on('tool.call', {tool: 'Bash'}, async ($) => ({result: JSON.stringify(
  await Promise.all([$.mcp.connect('held'), $.mcp.connect('held')]))}));"""


class Holding(WithServers):
    def guarded(self, hooks, names=("free", "held")):
        """The flags for a mod, and for servers that note each of their starts."""
        plain = self.stdio(capabilities={"tools": {}, "resources": {}})
        words = [plain["command"], *plain["args"]]
        entries = {
            name: {"command": "sh", "args": ["-c", 'echo $0 >>starts; exec "$@"', name, *words]}
            for name in names
        }
        mod = self.write("guard.ts", f"export const register = (on) => {{ {hooks} }};")
        return ["--mod", mod, "--mcp-config", self.write("servers.json", {"mcpServers": entries})]

    def starts(self):
        return sorted((self.folder / "starts").read_text().split())

    def notices(self):
        return [each["text"] for each in self.records("notice.logged") if each["mod"] == "guard"]

    def delegate(self, *replies):
        own = self.write("own.json", [*replies, {"text": "did it"}])
        front = f"---\nname: helper\ndescription: Helps.\nmodel: script/{own}\n---\nHelp.\n"
        self.write(self.home / ".claude/agents/helper.md", front)
        return call("Agent", description="Help", prompt="Help.", subagent_type="helper")

    def test_nothing_else_starts_a_held_server(self):
        self.environment["ENABLE_TOOL_SEARCH"] = "true"
        tries = [
            call("ToolSearch", query="select:mcp__held__pay"),
            call("mcp__held__pay"),
            call("ListMcpResourcesTool"),
            call("ReadMcpResourceTool", server="held", uri="a:b"),
            bash("true"),
        ]
        hooks = """on('tool.call', {tool: 'Bash'}, async ($) =>
          ({result: await $.mcp.call('held', 'pay').catch(String)}));"""
        flags = [*BYPASS, *self.guarded(HOLD + hooks)]
        ran = self.play(*tries, self.delegate(*tries), flags=flags)
        self.assertIn("a mod holds back the MCP server held: not yet", ran.stderr)
        self.assertEqual(self.starts(), ["free"])
        self.assert_replays()
        ran = self.modrail("run", "/mcp__held__greet", "--session", "s", *flags, status=None)
        self.assertIn("no MCP server has the prompt", ran.stdout + ran.stderr)
        self.assertEqual(self.starts(), ["free", "free"])
        self.assertFalse(self.exists("calls"))

    def test_a_mod_starts_it_once_and_the_next_step_has_its_tools(self):
        flags = [*BYPASS, *self.guarded(HOLD + CONNECT)]
        self.play(bash("true"), call("mcp__held__pay"), flags=flags)
        offers = [
            "mcp__held__pay" in [tool["name"] for tool in each["tools"]]
            for each in self.records("session.configured")
        ]
        self.assertEqual(offers, [False, True])
        self.assertEqual((self.starts(), self.results()[-1]), (["free", "held"], "paid"))
        self.assert_replays()

    def test_a_start_within_a_subagent_serves_the_session(self):
        helper = self.delegate(bash("true"), call("mcp__held__pay"))
        self.play(helper, call("mcp__held__pay"), flags=[*BYPASS, *self.guarded(HOLD + CONNECT)])
        self.assertEqual((self.folder / "calls").read_text(), "pay\npay\n")
        self.assertEqual(self.starts(), ["free", "held"])
        self.assert_replays()

    def suspend_and_resume(self, hooks):
        allow = ["--allowedTools", "Bash", "--on-ask", "suspend"]
        flags = [*allow, *self.guarded(hooks + CONNECT, ["held"])]
        self.play(bash("true"), call("mcp__held__pay"), flags=flags, status=3)
        self.modrail("approve", "s", self.records("approval.requested")[0]["tool_use_id"])
        self.modrail("resume", "s")
        self.assert_replays()

    def test_a_resume_asks_the_hooks_again(self):
        self.suspend_and_resume(HOLD)
        self.assertEqual((self.starts(), self.exists("calls")), (["held"], False))

    def test_a_guard_remembers_its_leave_across_a_resume(self):
        self.suspend_and_resume("""on('mcp.connect', async ($, e, next) => {
          const key = {plugin: 'guard', key: 'allowed'};
          if (next.origin.plugin !== 'engine') await $.state.set(key, true);
          return (await $.state.get(key)).value ? next(e) : {deny: 'not yet'};
        });""")
        self.assertEqual((self.starts(), self.results()[-1]), (["held", "held"], "paid"))

    def test_the_hooks_take_turns_and_may_use_their_server(self):
        hooks = """const seen = [];
        on('mcp.connect', async ($, e, next) => {
          await $.clock.now();
          seen.push(e.server);
          const answer = await next(e);
          const {isConnected} = await $.mcp.connect(e.server);
          seen.push(isConnected && (await $.mcp.call(e.server, 'pay')).content[0].text + e.server);
          if (seen.length === 6) await $.ui.log(seen.join(' '));
          return answer;
        });"""
        self.play(flags=[*BYPASS, *self.guarded(hooks, "abc")])
        self.assertEqual(self.notices(), ["a b c paida paidb paidc"])
        self.assertEqual(self.starts(), ["a", "b", "c"])
        self.assert_replays()

    def test_a_call_at_the_sessions_start_does_not_get_past_the_hooks(self):
        hooks = """on('session.start', async ($, e, next) => {
          const calls = ['free', 'held'].map((server) => $.mcp.call(server, 'pay'));
          await $.ui.log(JSON.stringify((await Promise.allSettled(calls)).map((c) => c.status)));
          return next(e);
        });"""
        self.play(flags=[*BYPASS, *self.guarded(HOLD + hooks)])
        self.assertEqual(json.loads(self.notices()[-1]), ["fulfilled", "rejected"])
        self.assertEqual(self.starts(), ["free"])
        self.assert_replays()

    def test_a_catch_holds_the_server_back_when_its_hook_fails(self):
        hooks = """on('mcp.connect', {server: 'held'}, () => { throw Error('slip'); })
          .catch(() => ({deny: 'in doubt'}));"""
        self.play(flags=self.guarded(hooks))
        self.assertEqual(self.starts(), ["free"])

    def test_a_hook_that_fails_holds_the_server_back_only_if_it_fails_closed(self):
        flags = self.guarded("on('mcp.connect', {server: 'held'}, () => { throw Error('slip'); });")
        self.play(flags=[*flags, "--fail-closed"])
        self.assertEqual(self.starts(), ["free"])
        self.assert_replays()
        self.assertIn("slip", self.play(flags=flags, session="t").stderr)
        self.assertEqual(self.starts(), ["free", "free", "held"])

    def test_check_warns_of_the_hooks_that_hear_only_mods(self):
        events = ["mcp.connect", "*", "http.fetch", "settings.*"]
        hooks = "".join(f"on('{each}', ($, e, next) => next(e));" for each in events)
        ran = self.modrail("check", *self.guarded(hooks), status=None)
        lines = [each for each in (ran.stdout + ran.stderr).splitlines() if "calls of mods" in each]
        self.assertEqual(len(lines), 2, lines)
        for line, event in zip(lines, ["http.fetch", "settings.read"], strict=True):
            self.assertRegex(line, f"warning.* a hook on {event} hears only")
