"""What script mods do to turns and to the conversation, in one run and in the prompt loop."""

import json
import subprocess

from loopback import Loopback, anthropic_reply
from project import bash, call, until
from window import CTRL_C, InWindow

EDGES = ["SessionEnd", "SessionStart"]
# `note` leaves a value, or the message of a rejection, in the log.
PREAMBLE = """
const note = async ($, name, value) =>
  $.session.record(name, {is: await Promise.resolve(value).catch((e) => `rejected: ${e.message}`)});
export const register = (on) => {
  let turns = 0;
"""


def after_first_turn(code):
    return f"""on('turn.complete', async ($, e, next) => {{
      if (!e.agentId && ++turns === 1) {{ {code} }}
      return next(e);
    }});"""


def later(code):
    return after_first_turn(f"$.clock.after(1, async () => {{ {code} }});")


class WithAModel(InWindow):
    def setUp(self):
        super().setUp()
        self.replies = []
        self.server = Loopback(self.answer)
        self.addCleanup(self.server.close)
        self.environment |= {"ANTHROPIC_BASE_URL": self.server.url, "ANTHROPIC_API_KEY": "made-up"}
        self.flags = ["--session", "s", "--model", "anthropic/claude-sonnet-4-5", "--trust"]
        self.flags += ["--permission-mode", "bypassPermissions"]

    def answer(self, _):
        count = len(self.server.requests)
        reply = self.replies.pop(0) if self.replies else {"text": f"reply {count}"}
        return anthropic_reply(reply, usage={"input_tokens": 90_000}, name=str(count))

    def told(self, index=-1):
        return json.dumps(self.server.requests[index].body["messages"])

    def mod(self, *handlers):
        path = self.write("mod/m.js", PREAMBLE + "\n".join(handlers) + "\n};")
        self.flags += [] if "--mod" in self.flags else ["--mod", str(path)]

    def run_once(self, prompt="go", **more):
        return self.modrail("run", prompt, *self.flags, **more)

    def loop(self):
        window = self.open(*self.flags)
        window.expect_last(">")
        return window

    def notes(self, name):
        return [e["data"].get("is") for e in self.records("mod.recorded") if e["name"] == name]

    def finish(self, window):
        window.expect_last(">")
        self.leave(window)
        self.assert_replays()


class Prompts(WithAModel):
    def test_a_timers_prompt_that_came_just_before_the_runs_end_replays(self):
        # As on a busy machine, the timer is ahead in the run, and behind in the replay.
        code = """const isReplay = require('node:fs').existsSync('ran');
          const sent = new Promise((resolve) => $.clock.after(0, async () => {
            if (isReplay) await new Promise((later) => setTimeout(later, 200));
            resolve(await $.prompt.submit({text: 'again'}));
          }));
          if (!isReplay) await sent;"""
        self.mod(after_first_turn(code))
        self.run_once()
        self.write("ran", "")
        self.assertEqual((len(self.server.requests), self.records("handler.failed")), (2, []))
        self.assert_replays()

    def test_a_timer_starts_a_turn_and_the_draft_stays(self):
        wait = "while (!(await $.fs.exists('now'))) await $.clock.sleep(20);"
        self.mod(
            later(wait + "await $.prompt.submit({text: 'again'});"),
            "on('session.start', async ($, e, next) => (await note($, 'start', e), next(e)));",
            """on('prompt.submit', async ($, e, next) => {
              await note($, 'origin', [e.origin.kind, await $.session.surfaces()]);
              return next(e);
            });""",
        )
        window = self.loop()
        window.enter("go")
        window.type("half")
        window.expect_last("> half")
        self.write("now", "")
        window.expect("reply 2")
        window.expect_last("> half")
        window.type(CTRL_C)
        self.finish(window)
        self.assertEqual([e.get("origin") for e in self.records("run.started")], [None, "m"])
        self.assertEqual(self.told().count("again"), 1)
        self.assertEqual(self.notes("origin"), [["composer", ["terminal"]]])
        [start] = self.notes("start")
        self.assertEqual((start["isInteractive"], start["surface"]), (True, "terminal"))

    def test_a_prompt_that_comes_too_late_is_told_of_and_kept(self):
        self.mod(
            """on('session.end', async ($, e, next) => {
              if (await $.session.turns() === 1) await $.prompt.submit({text: 'one more thing'});
              return next(e);
            });"""
        )
        self.assertIn("a prompt of m was not run", self.run_once().stderr)
        window = self.loop()
        window.expect("reply 2")
        self.finish(window)
        self.assertEqual(self.prompts(), ["go", "one more thing"])

    def test_a_watched_file_tells_the_mod(self):
        self.mod(
            "on('classic.SessionStart', () => ({watchPaths: ['inbox']}));",
            """on('classic.FileChanged', async ($, e, next) => {
              await $.prompt.submit({text: `${e.event} ${e.file_path.split('/').pop()}`});
              return next(e);
            });""",
        )
        window = self.loop()
        inbox = self.write(self.scratch / "draft", "one").rename(self.folder / "inbox")
        window.expect("reply 1")
        window.expect_last(">")
        inbox.unlink()
        window.expect("reply 2")
        self.finish(window)
        self.assertEqual(self.prompts(), ["add inbox", "unlink inbox"])

    def test_prompting_without_end_is_stopped(self):
        self.mod(
            "on('turn.step', () => ({answer: 'more'}));",
            "on('session.state', {status: 'idle'}, async ($, e, next) => {",
            "  await $.prompt.submit({text: 'spin'}).catch(() => {}); return next(e); });",
        )
        self.assertIn("100 prompts since the user", self.run_once().stderr)
        self.assertEqual(len(self.prompts()), 101)

    def test_after_ctrl_c_no_mod_starts_a_turn(self):
        self.replies = [bash("touch began; sleep 600")]
        self.mod(after_first_turn("await $.prompt.submit({text: 'go on'});"))
        window = self.loop()
        window.type("go\r")
        until(lambda: self.exists("began"))
        window.type(CTRL_C)
        window.expect("A prompt of m waits")
        window.expect_last(">")
        window.enter("mine")
        self.assertEqual(self.prompts(), ["go", "mine"])
        self.assertIn("go on", self.told())


class Aborting(WithAModel):
    KEEP_ID = "let id; on('turn.start', ($, e, next) => ((id = e.turnId), next(e)));"

    def test_a_hook_ends_its_own_turn_before_the_tool_and_prompts_again(self):
        self.replies = [bash("touch ran")]
        self.mod(
            self.KEEP_ID,
            """on('tool.call', async ($, e, next) => {
              await note($, 'wrong', $.turn.abort({turnId: 'other'}));
              await $.turn.abort({turnId: id});
              await $.prompt.submit({text: 'think again'});
              return next(e);
            });""",
        )
        self.assertIn("reply 2", self.run_once().stdout)
        self.assertFalse(self.exists("ran"))
        ends = [each["status"] for each in self.records("run.ended")]
        self.assertEqual(ends, ["cancelled", "completed"])
        self.assertRegex(self.notes("wrong")[0], "rejected: .* is not running")
        self.assert_replays()

    def test_a_timer_stops_a_running_tool(self):
        self.replies = [bash("sleep 600")]
        self.mod(
            self.KEEP_ID,
            """on('tool.run', ($, e, next) => {
              $.clock.after(50, async () => {
                await $.turn.abort({turnId: id});
                await $.prompt.submit({text: 'that took too long'});
              });
              return next(e);
            });""",
        )
        window = self.loop()
        window.type("go\r")
        window.expect("reply 2")
        self.finish(window)
        self.assertEqual(self.prompts(), ["go", "that took too long"])


class Compacting(WithAModel):
    COMPACT = "await note($, 'compact', $.session.compact({instructions: 'keep the plan'}));"

    def assert_compacted(self):
        [done] = self.notes("compact")
        self.assertEqual(done["tokensBefore"], 90_005)
        self.assertLess(done["tokensAfter"], 20_000)
        self.assertEqual(done["usage"]["input_tokens"], 90_000)
        self.assertIn("reply 2", done["messages"][0]["text"])
        self.assertIn("keep the plan", self.server.requests[1].text)

    def test_from_turn_complete_it_is_done_on_return(self):
        self.mod(after_first_turn(self.COMPACT))
        self.run_once("the first prompt")
        self.assert_compacted()
        self.assert_replays()

    def test_from_a_timer(self):
        self.mod(later(self.COMPACT + "await $.prompt.submit({text: 'go on'});"))
        window = self.loop()
        window.type("the first prompt\r")
        window.expect("reply 3")
        self.finish(window)
        self.assert_compacted()
        self.assertNotIn("the first prompt", self.told())

    def test_within_a_turn_it_is_rejected_and_can_be_queued(self):
        self.replies = [bash("true")]
        self.mod(
            f"""on('tool.call', async ($, e, next) => {{
              {self.COMPACT}
              await note($, 'clear', $.command.run({{command: 'clear'}}));
              await $.compaction.queue();
              return next(e);
            }});"""
        )
        self.run_once()
        for name in ("compact", "clear"):
            self.assertRegex(self.notes(name)[0], "rejected: .*the turn waits for this handler")
        self.assertEqual(len(self.records("context.compacted")), 1)

    def test_a_crash_at_any_record_neither_repeats_nor_loses_it(self):
        clear = "await $.command.run({command: 'clear'}); await $.prompt.submit({text: 'anew'});"
        self.mod(
            f"""on('turn.complete', async ($, e, next) => {{
              if (e.answer === 'reply 1') {{ await $.session.compact(); {clear} }}
              return next(e);
            }});"""
        )
        self.run_once("the first prompt")
        kinds = ("context.compacted", "compaction.finished", "prompt.queued")
        for seq in [each["seq"] for each in self.json("show", "s") if each["type"] in kinds]:
            with self.subTest(seq):
                fork = self.modrail("fork", "s", "--at", str(seq)).stdout.strip()
                self.modrail("resume", fork)
                self.assertEqual(len(self.records("context.compacted", fork)), 2)
                self.assertEqual(len(self.server.requests[-1].body["messages"]), 1)
                self.assertIn("anew", self.told())


class Commands(WithAModel):
    def test_clear_empties_the_conversation_and_the_state_and_keeps_the_variables(self):
        hook = {"type": "command", "command": "cat >> heard; echo >> heard; echo briefing"}
        events = {name: [{"matcher": "clear", "hooks": [hook]}] for name in EDGES}
        self.write(".claude/settings.json", {"hooks": events})
        self.mod(
            later(
                """await $.state.set('k', 1);
                await $.command.run({command: 'clear'});
                await note($, 'after', [turns, await $.state.get('k'), await $.session.messages()]);
                await $.prompt.submit({text: 'anew'});"""
            ),
            "on('session.end', async ($, e, next) => (await note($, 'end', e.reason), next(e)));",
        )
        window = self.loop()
        window.type("the first prompt\r")
        window.expect("reply 2")
        window.expect_last(">")
        self.assertNotIn("the first prompt", self.told())
        self.assertIn("briefing", self.told())
        window.enter("/clear", "To get it back")
        window.enter("third")
        self.assertNotIn("anew", self.told())
        self.finish(window)
        [[turns, state, messages]] = self.notes("after")
        self.assertEqual((turns, state["version"], messages), (1, 0, []))
        self.assertEqual(self.notes("end"), ["clear", "clear", "prompt_input_exit"])
        heard = list(filter(None, (self.folder / "heard").read_text().splitlines()))
        self.assertEqual([json.loads(each)["hook_event_name"] for each in heard], EDGES * 2)

    def test_markdown_commands_and_skills_are_listed_and_run(self):
        self.write(".claude/commands/greet.md", "Greet $ARGUMENTS.")
        self.write(".claude/skills/tidy/SKILL.md", "---\ndescription: Tidies\n---\nTidy up.")
        self.mod(
            after_first_turn(
                """await note($, 'list', $.command.list());
                await note($, 'unknown', $.command.run({command: 'nope'}));
                await $.command.run({command: 'greet', args: 'Ann'});
                await $.command.run({command: 'tidy'});"""
            )
        )
        self.run_once()
        sources = {each["name"]: each["source"] for each in self.notes("list")[0]}
        expected = {"greet": "user", "tidy": "user"}
        builtin = "clear compact config context effort goal init model recap rename status usage"
        expected |= dict.fromkeys(builtin.split(), "builtin")
        self.assertEqual(sources, expected)
        self.assertRegex(self.notes("unknown")[0], "rejected: there is no command /nope")
        self.assertRegex(self.told(), "Greet Ann.*Tidy up")
        self.assert_replays()

    def test_a_hook_answers_or_rewrites_a_typed_markdown_command(self):
        self.write(".claude/commands/greet.md", "Greet $ARGUMENTS.")
        self.mod(
            "on('command.run', ($, e, next) => (e.args ? next({...e, args: 'Bo'}) : {text: 'Hi'}));"
        )
        self.assertEqual(self.run_once("/greet").stdout, "Hi\n")
        self.assertEqual(self.server.requests, [])
        self.run_once("/greet Ann")
        self.assertIn("Greet Bo", self.told())
        self.assert_replays()


class TheConversation(WithAModel):
    def test_a_note_reaches_the_model_and_a_notice_does_not(self):
        self.mod(
            """const row = (type, text) => ({message: {type, content: [{type: 'text', text}]}});
            on('turn.start', async ($, e, next) => {
              await $.session.append(row('user', 'for the model'));
              await $.session.append(row('system', 'for the user'));
              return next(e);
            });"""
        )
        self.assertIn("for the user", self.run_once().stderr)
        self.assertIn("for the model", self.told())
        self.assertNotIn("for the user", self.told())
        self.assert_replays()

    def test_messages_are_read_on_from_an_id(self):
        self.mod(
            after_first_turn(
                """const [first] = await $.session.messages({last: 2});
                await note($, 'rest', $.session.messages({after: first.uuid}));
                await note($, 'gone', $.session.messages({after: '0-none'}));"""
            )
        )
        self.run_once()
        self.assertEqual([each["text"] for each in self.notes("rest")[0]], ["reply 1"])
        self.assertIn("deny", self.notes("gone")[0])

    def test_a_subagent_is_started_between_turns_and_listed_and_read(self):
        self.mod(
            after_first_turn(
                """const {agent} = await $.agent.register({name: 'judge', description: 'Judges',
                  disallowedTools: ['Bash']});
                const {agentId} = await $.agent.call({subagentType: agent, prompt: 'look'});
                await note($, 'list', $.agent.list());
                await note($, 'read', $.session.messages({agentId}));
                await note($, 'none', $.session.messages({agentId: 'nobody'}));
                await note($, 'sent', $.session.send({to: {agentId}, text: 'go on'}));"""
            )
        )
        self.run_once()
        [[agent]] = self.notes("list")
        facts = [agent[key] for key in ("type", "status", "spawnedBy", "tokenCount")]
        self.assertEqual(facts, ["m:judge", "completed", "m", 90_005])
        self.assertNotIn("Bash", [each["name"] for each in self.server.requests[1].body["tools"]])
        self.assertEqual(self.notes("read")[0][-1]["text"], "reply 2")
        self.assertIn("deny", self.notes("none")[0])
        self.assertTrue(self.notes("sent")[0]["isDelivered"])
        self.assert_replays()

    def test_the_mod_that_started_a_subagent_hears_of_its_end(self):
        self.mod(
            "const waiting = new Map();",
            "on('turn.complete', ($, e, next) => (waiting.get(e.agentId)?.(e.answer), next(e)));",
            """on('turn.start', async ($, e, next) => {
              if (e.agentId) return next(e);
              const {agentId} = await $.agent.spawn({prompt: 'look'});
              await note($, 'answer', new Promise((resolve) => waiting.set(agentId, resolve)));
              return next(e);
            });""",
        )
        self.run_once()
        self.assertEqual(self.notes("answer"), ["reply 1"])
        self.assert_replays()

    def test_the_transcript_is_found_without_a_classic_event(self):
        read = "$.fs.read((await $.session.info()).transcriptPath)"
        self.mod(after_first_turn(f"await note($, 'text', {read});"))
        self.run_once()
        self.assertIn("reply 1", self.notes("text")[0])

    def test_the_messages_at_the_start_of_a_turn_end_with_its_prompt(self):
        read = "note($, 'last', $.session.messages({last: 1}))"
        self.mod(
            f"on('turn.start', async ($, e, next) => (await {read}, next(e)));",
            f"on('turn.step', async ($, e, next) => (await {read}, next(e)));",
        )
        self.run_once("first")
        at_start, at_step = self.notes("last")
        self.assertEqual(at_start, at_step)
        self.assertRegex(at_start[0]["text"], "^first")
        self.assert_replays()

    def test_a_field_of_a_scripts_own_is_no_failure(self):
        self.mod("on('classic.Stop', ($, e, next) => next({...e, own_field: 1}));")
        self.run_once()
        self.assertEqual(self.records("handler.failed"), [])

    def test_a_script_is_told_of_an_answer_that_does_nothing(self):
        self.mod("on('classic.UserPromptSubmit', () => ({reloadSkills: true}));")
        self.assertIn("answered with reloadSkills, which does nothing", self.run_once().stderr)
        self.assert_replays()

    def test_the_models_subagent_has_the_engine_as_its_origin(self):
        self.replies = [call("Agent", prompt="look", description="Looks", run_in_background=False)]
        self.mod(
            "on('agent.spawn', async ($, e, next) => (await note($, 'by', next.origin), next(e)));"
        )
        self.run_once()
        self.assertEqual(self.notes("by"), [{"plugin": "engine", "tier": "core"}])

    def test_a_message_steers_a_subagent_at_work(self):
        wait = bash("touch began; until [ -e now ]; do sleep 0.01; done")
        self.replies = [call("Agent", prompt="look", description="Looks"), wait]
        self.mod(
            """on('turn.start', ($, e, next) => {
              if (!e.agentId) $.clock.after(1, async () => {
                while (!(await $.fs.exists('began'))) await $.clock.sleep(20);
                const [{id}] = await $.agent.list();
                await note($, 'sent', $.session.send({to: {agentId: id}, text: 'mind the cat'}));
                await $.fs.write('now', '');
              });
              return next(e);
            });"""
        )
        self.run_once()
        self.assertEqual(self.notes("sent"), [{"isDelivered": True}])
        self.assertIn("mind the cat", self.told(2))
        self.assert_replays()

    def test_the_repository_comes_without_its_password(self):
        self.mod(after_first_turn("await note($, 'repo', $.session.repo());"))
        self.run_once()
        remote = "https://me:hunter2@example.invalid/team/shop.git"
        for words in (["init", "-q"], ["remote", "add", "origin", remote]):
            subprocess.run(["git", *words], cwd=self.folder, env=self.environment, check=True)
        self.run_once()
        outside, inside = self.notes("repo")
        self.assertIsNone(outside)
        self.assertEqual((inside["root"], inside["name"]), (str(self.folder), "team/shop"))
        self.assertNotIn(b"hunter2", self.stored_bytes())
        self.assert_replays()

    def test_python_has_the_same_calls(self):
        source = """
def register(on, options):
    @on("turn.complete")
    async def start_over(host, e, next):
        if e["answer"] == "reply 1":
            done = await host.session.compact(instructions="short")
            await host.command.run(command="clear")
            await host.session.append(message={"type": "user", "content": "a note"})
            await host.prompt.submit(text=f"it was {done['tokensBefore']}")
        return await next(e)
"""
        self.flags += ["--mod", str(self.write("mod/m.py", source))]
        self.run_once()
        self.assertEqual(len(self.server.requests[-1].body["messages"]), 1)
        self.assertRegex(self.told(), "it was 90005.*a note")
        self.assert_replays()

    def test_an_answer_that_does_nothing_is_told_of_once(self):
        answer = {"hookEventName": "UserPromptSubmit", "reloadSkills": True}
        output = json.dumps({"hookSpecificOutput": answer, "terminalSequence": "bell"})
        hook = {"type": "command", "command": f"cat {self.write(self.scratch / 'answer', output)}"}
        self.write(".claude/settings.json", {"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}})
        self.assertRegex(self.run_once().stderr, "(?s)terminalSequence, which.*reloadSkills, which")
        self.assertNotIn("reloadSkills", self.run_once().stderr)
        self.assert_replays()


class Options(WithAModel):
    def loop_with(self, handlers):
        options = {"level": {"type": "number", "default": 1}}
        self.write("kit/.claude-plugin/plugin.json", {"name": "kit", "userConfig": options})
        self.write("kit/hooks/hooks.json", {"modules": ["./m.js"]})
        source = """export const register = (on, {level}) => {
          const setOn = (event, value) => on(event, async ($, e, next) => {
            await $.session.record('level', {is: level});
            await $.config.set({key: 'kit.level', value});
            return next(e);
          });"""
        self.write("kit/hooks/m.js", source + handlers + "};")
        return self.open(*self.flags, "--plugin-dir", "kit")

    def test_a_changed_option_reloads_the_mod_and_the_same_value_does_not(self):
        window = self.loop_with(
            """setOn('session.start', 2);
            if (level === 2) on('prompt.submit', ($, e, next) => next({...e, text: 'louder'}));"""
        )
        window.expect("Reloaded")
        window.expect_last(">")
        window.enter("go")
        window.expect_last(">")
        self.leave(window)
        self.assertEqual(self.notes("level"), [1, 2])
        self.assertIn("louder", self.told())

    def test_an_option_that_changes_at_each_start_reloads_twice(self):
        window = self.loop_with("setOn('session.start', level + 1);")
        window.expect("An option has changed")
        window.expect_last(">")
        self.leave(window)
        self.assertEqual(self.notes("level"), [1, 2, 3])

    def test_a_command_in_the_background_is_not_ended_for_an_option(self):
        self.replies = [call("Bash", command="sleep 60", run_in_background=True)]
        window = self.loop_with("setOn('turn.complete', 2);")
        window.expect_last(">")
        window.type("go\r")
        window.expect("An option has changed")
        window.expect_last(">")
        self.leave(window)
        self.assertEqual(len(self.records("session.opened")), 1)


class Identity(WithAModel):
    def test_each_clear_gives_mods_and_hooks_a_new_id(self):
        hook = {"type": "command", "command": "echo $CLAUDE_CODE_SESSION_ID >> ids"}
        self.write(".claude/settings.json", {"hooks": {"SessionStart": [{"hooks": [hook]}]}})
        self.mod(
            """on('turn.complete', async ($, e, next) => {
              await $.command.run({command: 'clear'});
              await $.command.run({command: 'color', args: 'red'});
              await note($, 'id', await $.session.id());
              return next(e);
            });"""
        )
        self.assertIn("/color, which does nothing", self.run_once().stderr)
        self.run_once()
        first, second = "s-cleared-1", "s-cleared-2"
        self.assertEqual(self.notes("id"), [first, second])
        self.assertEqual((self.folder / "ids").read_text().split(), ["s", first, first, second])
        self.assert_replays()


class Gauges(WithAModel):
    def test_a_mod_sees_the_users_compact_and_the_point_of_compaction(self):
        self.mod(
            """on('command.run', {command: 'compact'}, async ($, e, next) => {
              const {breakdown} = (await $.session.usage({breakdown: 'summary'})).context;
              await note($, 'point', [breakdown.autoCompactThreshold, breakdown.rawMaxTokens]);
              return e.args ? next({...e, args: `${e.args}, and the tests`}) : {text: 'say what'};
            });""",
            """on('turn.complete', async ($, e, next) =>
              (await note($, 'by', e.usage.model), next(e)));""",
        )
        self.run_once()
        self.assertIn("say what", self.run_once("/compact").stdout)
        self.assertEqual(len(self.server.requests), 1)
        self.run_once("/compact keep the plan")
        self.assertIn("keep the plan, and the tests", json.dumps(self.server.requests[-1].body))
        self.assertEqual(self.notes("point"), [[160_000, 200_000]] * 2)
        self.assertEqual(self.notes("by")[0], "claude-sonnet-4-5")
        self.assert_replays()


class Agents(WithAModel):
    def tools(self, index):
        return {tool["name"] for tool in self.server.requests[index].body["tools"]}

    def test_a_subagent_knows_what_was_noted_at_its_spawn(self):
        self.mod(
            """const efforts = new Map();
            on('agent.spawn', async ($, e, next) => {
              const late = $.clock.sleep(60000).then(() => { throw new Error('late'); });
              const asked = $.process.run(['sh', '-c', 'echo x >> asked; printf low']);
              const {stdout} = await Promise.race([late, asked]);
              const begun = await next(e);
              efforts.set(begun.agentId, stdout);
              return begun;
            });
            on('tool.call', {tool: 'Bash'}, ($, e) =>
              ({deny: `noted ${efforts.get(e.agentId)}`}));"""
        )
        self.replies = [call("Agent", prompt="look", subagent_type="Explore"), bash("true")]
        self.run_once()
        self.assertIn("noted low", self.told(2))
        self.assertEqual((self.folder / "asked").read_text(), "x\n")
        self.assertEqual(self.tools(1) & {"Read", "Write", "Edit", "Agent"}, {"Read"})
        self.assert_replays()
        self.modrail("replay", self.records("agent.spawned")[0]["agent_id"], "--trust")

    def test_a_mod_gives_a_subagent_an_effort(self):
        self.mod("on('tool.call', {tool: 'Agent'}, ($, e, next) => next({...e, effort: 'low'}));")
        self.replies = [call("Agent", prompt="look")]
        self.run_once()
        self.assertEqual(self.records("agent.spawned")[0]["effort"], "low")
        self.assert_replays()

    def test_a_session_runs_as_an_agent(self):
        self.write(".claude/agents/reader.md", "---\ndescription: R\ntools: Read\n---\nOnly read.")
        self.mod("on('classic.Stop', async ($, e) => (await note($, 'e', e.agent_type), {}));")
        self.replies = [bash("touch made")]
        self.modrail("run", "go", *self.flags, "--agent", "reader")
        self.modrail("run", "go", *self.flags, "--settings", "{}")
        self.assertEqual(self.tools(-1), {"Read", "ReadResult"})
        self.assertIn("Only read.", json.dumps(self.server.requests[-1].body["system"]))
        self.assertFalse((self.folder / "made").exists())
        self.assertEqual(self.notes("e"), ["reader"] * 2)
        self.assert_replays()


class Reloading(WithAModel):
    def test_a_save_reloads_and_a_broken_one_leaves_the_last_copy(self):
        self.write("mod/word.js", "export const word = (text) => 'old';")
        source = """import {word} from './word.js';
        export const register = (on) =>
          on('prompt.submit', ($, e, next) => next({...e, text: `${e.text} ${word(e.text)}`}));"""
        self.flags += ["--mod", str(self.write("mod/m.js", source))]
        window = self.loop()
        window.enter("one")
        self.write("mod/word.js", "export const word = (")
        window.expect("nothing was reloaded")
        window.expect("word.js")
        window.enter("two")
        self.write("mod/word.js", "export const word = (text) => text === 'three' ? 'new' : 'old';")
        window.expect("Reloaded m")
        window.enter("three")
        self.finish(window)
        self.assertRegex(self.told(), "one old.*two old.*three new")

    def test_reload_plugins_finds_what_is_new_and_refuses_what_is_broken(self):
        window = self.loop()
        self.write(".claude/commands/greet.md", "Greet them.")
        self.write(".claude/settings.json", "{")
        window.enter("/reload-plugins", "nothing was reloaded")
        self.write(".claude/settings.json", {})
        window.enter("/reload-plugins", "Reloaded")
        window.enter("/greet")
        self.leave(window)
        self.assertIn("Greet them.", self.told())
