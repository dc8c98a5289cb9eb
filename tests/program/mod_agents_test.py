"""One copy of a script mod for a session and its subagents, and subagents in the background."""

import json

from loopback import Loopback, anthropic_reply
from project import Project, bash, call, until

PREAMBLE = """
const before = (work) => async ($, e, next) => (await work($, e), next(e));
const count = async ($) => {
  for (;;) {
    const {value, version} = await $.state.get('count');
    if ((await $.state.set('count', (value ?? 0) + 1, {ifVersion: version})).isSet) return;
  }
};
export const register = (on) => {
  const atTheEnd = (value) => on('classic.Stop', before(async ($) =>
    $.session.record('seen', {is: await value($)})));
"""
COUNTING = """on('tool.call', {tool: 'Bash'}, before(count));
  atTheEnd(async ($) => (await $.state.get('count')).value);"""
# The main agent's Bash calls are answered by a subagent.
WAITING = """const waiting = new Map();
  on('turn.complete', before(($, e) => waiting.get(e.agentId)?.(e.answer)));
  on('tool.call', {tool: 'Bash'}, async ($, e, next) => {
    if (e.agentId) return next(e);
    const {agentId} = await $.agent.spawn({prompt: 'task-a'});
    const answer = new Promise((resolve) => waiting.set(agentId, resolve));
    return {result: `heard ${await Promise.race([answer, $.clock.sleep(600000)])}`};
  });"""
STARTING = """on('turn.start', before(($, e) => e.agentId || $.agent.spawn({prompt: 'task-a'})));
  on('turn.complete', before(($, e) => e.agentId && $.state.set('answer', e.answer)));"""
HELD = "echo x >> began; until [ -e now ]; do sleep 0.01; done"


def delegate(*tasks):
    calls = [call("Agent", prompt=task)["tool_calls"][0] for task in tasks]
    return {"tool_calls": calls}


class Family(Project):
    """`plans` has each agent's replies, by its prompt. After them it says that it is done."""

    def setUp(self):
        super().setUp()
        self.plans = {}
        self.server = Loopback(self.answer)
        self.addCleanup(self.server.close)
        self.environment |= {"ANTHROPIC_BASE_URL": self.server.url, "ANTHROPIC_API_KEY": "made-up"}
        self.words = ["run", "task-main", "--session", "s", "--trust"]
        self.words += ["--model", "anthropic/claude-sonnet-4-5", "--on-ask", "suspend"]
        self.words += ["--allowedTools", "Bash(true)"]

    def answer(self, request):
        messages = request.body["messages"]
        [task] = [each for each in self.plans if each in json.dumps(messages[0])]
        step = sum(each["role"] == "assistant" for each in messages)
        plan = self.plans[task]
        reply = plan[step] if step < len(plan) else {"text": f"{task} is done"}
        return anthropic_reply(reply, name=f"{task}-{step}")

    def mod(self, handlers):
        self.words += ["--mod", str(self.write("mod/m.js", PREAMBLE + handlers + "\n};"))]

    def seen(self):
        return [each["data"]["is"] for each in self.records("mod.recorded")]

    def state(self, name):
        return [each["value"] for each in self.records("state.written") if each["name"] == name]

    def told(self):
        return json.dumps(self.server.requests[-1].body["messages"])

    def approve_and_resume(self):
        self.modrail(*self.words, status=3)
        self.assert_replays()
        [waiting] = self.json("approvals", "s")
        self.modrail("approve", "s", waiting["tool_use_id"])
        self.modrail("resume", "s", "--trust")

    def kill_and_resume(self, is_ready=lambda: True):
        process = self.start(*self.words, "--permission-mode", "bypassPermissions")
        until(lambda: self.exists("began") and is_ready())
        process.kill()
        process.wait()
        self.assert_replays()
        self.write("now", "")
        self.modrail("resume", "s", "--trust")
        self.assertEqual((self.folder / "began").read_text(), "x\n")


class Sharing(Family):
    def test_variables_follow_from_all_agents_in_their_order(self):
        self.mod(
            """const seen = [];
            on('session.start', before(() => seen.push('start')));
            on('session.end', before(() => seen.push('end')));
            on('agent.spawn', before(() => seen.push('spawn')));
            on('tool.call', {tool: 'Bash'}, async ($, e, next) => {
              await $.clock.now();
              await $.session.record('place', seen.push(e.agentId ? 'inner' : 'outer'));
              return next(e);
            });
            atTheEnd(() => seen);"""
        )
        twice = [bash("true")] * 2
        self.plans = {"task-main": [delegate("task-a", "task-b"), bash("true")]}
        self.plans |= {"task-a": twice, "task-b": twice}
        self.modrail(*self.words)
        seen = self.records("mod.recorded")[-1]["data"]["is"]
        self.assertEqual(sorted(seen), [*["inner"] * 4, "outer", "spawn", "spawn", "start"])
        self.assertEqual(self.json("replay", "s")["sessions"], 3)
        self.assert_replays(self.records("agent.spawned")[0]["agent_id"])

    def test_a_replay_names_the_subagent_in_which_it_diverges(self):
        deciding = "on('tool.call', {tool: 'Bash'}, () => ({deny: '%s'}));"
        self.mod(deciding % "no")
        self.plans = {"task-main": [delegate("task-a")], "task-a": [bash("true")]}
        self.modrail(*self.words)
        self.mod(deciding % "never")
        divergence = self.json("replay", "s", status=None)["divergence"]
        self.assertEqual(divergence["session_id"], self.records("agent.spawned")[0]["agent_id"])

    def test_no_write_is_lost_among_nested_and_parallel_subagents(self):
        self.mod(COUNTING)
        self.plans = {"task-main": [delegate("task-a", "task-b"), bash("true")]}
        self.plans |= {"task-a": [bash("true"), delegate("task-c")], "task-b": [bash("true")] * 3}
        self.plans |= {"task-c": [bash("true")]}
        self.modrail(*self.words)
        self.assertEqual(self.seen(), [6])
        self.assert_replays()

    def test_a_subagent_writes_once_across_a_suspension(self):
        self.mod(COUNTING)
        self.plans = {"task-main": [delegate("task-a")], "task-a": [bash("touch asked")]}
        self.approve_and_resume()
        self.assertEqual(self.state("count"), [1])
        self.assert_replays()

    def test_a_subagent_writes_once_across_a_kill(self):
        self.mod(COUNTING)
        self.plans = {"task-main": [delegate("task-a")], "task-a": [bash(HELD), bash("true")]}
        self.kill_and_resume()
        self.assertEqual(self.state("count"), [1, 2])
        self.assert_replays()

    def test_a_fork_from_within_a_subagents_work_replays(self):
        self.mod(COUNTING)
        self.plans = {"task-main": [delegate("task-a")], "task-a": [bash("true")] * 2}
        self.modrail(*self.words)
        shown = self.json("show", "s")
        at = next(each["seq"] for each in shown if each["payload"].get("name") == "count")
        self.modrail("fork", "s", "--at", str(at), "--session", "f")
        self.modrail("resume", "f", "--trust")
        self.assertEqual(self.records("mod.recorded", "f")[-1]["data"]["is"], 1)
        self.assert_replays("f")

    def test_a_prompt_and_a_timer_from_a_subagent_belong_to_the_top(self):
        self.mod(
            """on('turn.complete', before(async ($, e) => {
              if (!e.agentId) return;
              await $.prompt.submit({text: 'mind the cat'});
              $.clock.after(100, () => $.fs.write('now', ''));
            }));"""
        )
        self.plans = {"task-main": [delegate("task-a"), bash(HELD)], "task-a": []}
        self.modrail(*self.words, "--permission-mode", "bypassPermissions")
        self.assertIn("mind the cat", self.told())
        self.assert_replays()

    def test_a_secret_that_a_subagent_has_read_is_masked_at_the_top(self):
        self.environment["MY_TOKEN"] = token = "ghp_" + "a1B2c3D4" * 4
        self.mod(
            """let token;
            on('turn.start', before(async ($, e) => {
              if (e.agentId) token = await $.env.get('MY_TOKEN');
            }));
            atTheEnd(() => token);"""
        )
        self.plans = {"task-main": [delegate("task-a")], "task-a": []}
        self.modrail(*self.words)
        self.assertEqual(self.seen(), ["[masked]"])
        self.assertNotIn(token.encode(), self.stored_bytes())
        self.assert_replays()

    def test_a_mod_in_python_has_a_copy_for_each(self):
        text = """def register(on, options):
    starts = []

    @on("turn.start")
    async def start(host, e, next):
        starts.append(e)
        await host.session.record("seen", {"is": len(starts)})
        return await next(e)
"""
        self.plans = {"task-main": [delegate("task-a")], "task-a": []}
        self.modrail(*self.words, "--mod", self.write("p.py", text))
        [agent] = self.records("agent.spawned")
        self.assertEqual(self.records("mod.recorded", agent["agent_id"])[0]["data"], {"is": 1})
        self.assertNotIn("family_seq", agent)


class Background(Family):
    def test_the_run_goes_on_beside_it_and_waits_for_it(self):
        self.mod(STARTING)
        self.plans = {"task-main": [bash("touch now")], "task-a": [bash(HELD)]}
        self.modrail(*self.words, "--permission-mode", "bypassPermissions")
        self.assertEqual(self.state("answer"), ["task-a is done"])
        self.assert_replays()

    def test_it_is_taken_up_after_a_kill(self):
        self.mod(STARTING)
        self.plans = {"task-main": [], "task-a": [bash(HELD)]}
        self.kill_and_resume(lambda: self.records("step.finished"))
        self.assertEqual(self.state("answer"), ["task-a is done"])
        self.assert_replays()

    def test_its_question_suspends_the_run(self):
        self.mod(STARTING)
        self.plans = {"task-main": [], "task-a": [bash("touch asked")]}
        self.approve_and_resume()
        self.assertTrue(self.exists("asked"))
        self.assertEqual(self.state("answer"), ["task-a is done"])
        self.assert_replays()

    def test_a_hook_that_waits_for_it_is_suspended_with_it(self):
        self.mod(WAITING)
        self.plans = {"task-main": [bash("true")], "task-a": [bash("touch asked")]}
        self.approve_and_resume()
        self.assertIn("heard task-a is done", self.told())
        self.assertEqual(len(self.records("agent.spawned")), 1)
        self.assertEqual(self.records("handler.failed"), [])
        self.assert_replays()

    def test_a_hook_that_runs_again_hears_of_an_end_that_has_been(self):
        held = (
            f"await $.process.run(['sh', '-c', '{HELD.replace('>>', '>')}'], {{readOnly: true}});"
        )
        self.mod(WAITING.replace("return {result", f"await answer; {held} return {{result"))
        self.plans = {"task-main": [bash("true")], "task-a": []}
        self.kill_and_resume(lambda: self.records("agent.finished"))
        self.assertIn("heard task-a is done", self.told())
        self.assert_replays()
