"""What mods and command hooks are told of a session's life, and what they may change in it."""

import json

from mod_session_test import WithAModel, after_first_turn
from project import bash, call, until
from window import CTRL_C

WAIT = "until [ -e go ]; do sleep 0.01; done"


def noting(event, value="e"):
    return f"on('{event}', async ($, e, next) => (await note($, '{event}', {value}), next(e)));"


def command(name, code, more=""):
    return f"""on('session.start', async ($, e, next) => {{
      await $.command.register({{name: '{name}', description: 'd', {more}}});
      return next(e);
    }});
    on('command.run', {{command: '{name}'}}, async ($, e) => {{ {code} }});"""


class WithHooks(WithAModel):
    def hooks(self, matcher="", **commands):
        hooks = {
            event: [{"matcher": matcher, "hooks": [{"type": "command", "command": line}]}]
            for event, line in commands.items()
        }
        self.write(".claude/settings.json", {"hooks": hooks})

    def given(self, name="given"):
        path = self.folder / name
        until(lambda: path.exists() and path.read_text().strip().endswith("}"))
        return json.loads(path.read_text())


class Notifications(WithHooks):
    def setUp(self):
        super().setUp()
        self.write(self.home / ".claude.json", {"messageIdleNotifThresholdMs": 50})

    def test_a_prompt_that_is_left_alone_is_told_of(self):
        self.hooks("idle_prompt", Notification="cat > given")
        window = self.loop()
        window.enter("go", "reply 1")
        self.assertIn("waiting for your input", self.given()["message"])
        self.finish(window)

    def test_a_question_that_is_left_alone_is_told_of(self):
        self.hooks("permission_prompt", Notification="cat > given")
        self.mod(noting("session.state", "e.status"))
        self.flags += ["--settings", '{"permissions": {"ask": ["Bash"]}}']
        self.replies = [bash("touch M")]
        window = self.loop()
        window.type("go\r")
        window.expect("Allow?")
        self.assertIn("Bash", self.given()["message"])
        window.type("y\r")
        window.expect("reply 2")
        self.finish(window)
        self.assertEqual(self.notes("session.state"), ["busy", "waiting", "busy", "idle"])

    def test_ctrl_c_is_an_interrupt(self):
        self.hooks(Interrupt="cat > given")
        self.replies = [bash(WAIT)]
        window = self.loop()
        window.type("go\r")
        window.expect("Running Bash")
        window.type(CTRL_C)
        self.assertEqual(self.given()["source"], "user")
        self.finish(window)


class CommandHooks(WithHooks):
    def test_an_expansion_takes_context_or_is_blocked(self):
        self.write(".claude/commands/note.md", "Note $ARGUMENTS")
        self.hooks("note", UserPromptExpansion="! grep -q secret && echo MORE || exit 2")
        self.mod(noting("prompt.submit", "e.command"))
        self.run_once("/note a")
        self.assertIn("MORE", self.told())
        self.assertEqual(self.notes("prompt.submit")[0]["name"], "note")
        self.run_once("/note secret", status=1)
        self.assertEqual(len(self.server.requests), 1)
        self.assert_replays()

    def test_a_watched_file_is_told_of(self):
        self.write(".envrc", "1")
        self.hooks(".envrc", FileChanged="cat > given; touch go")
        self.replies = [bash("until [ -e go ]; do echo 2 >> .envrc; sleep 0.1; done")]
        self.run_once()
        self.assertEqual(self.given()["event"], "change")

    def test_a_change_of_directory_sets_variables(self):
        self.write("sub/a", "")
        self.hooks(CwdChanged="echo export PLACE=below >> $CLAUDE_ENV_FILE")
        self.replies = [bash("cd sub"), bash("echo $PLACE")]
        self.run_once()
        self.assertIn("below", self.results()[1])
        self.assert_replays()

    def test_instructions_are_told_of(self):
        self.write("CLAUDE.md", "Be brief.")
        self.hooks("session_start", InstructionsLoaded="cat > given")
        self.run_once()
        self.assertEqual(self.given()["memory_type"], "Project")
        self.assert_replays()

    def test_a_task_is_kept_out_or_kept_open(self):
        self.hooks(TaskCreated="! grep -q needless || exit 2", TaskCompleted="echo NO >&2; exit 2")
        self.replies = [
            call("TaskCreate", subject="needed", description="d"),
            call("TaskCreate", subject="needless", description="d"),
            call("TaskUpdate", taskId="1", status="completed"),
            call("TaskList"),
        ]
        self.run_once()
        self.assertIn("NO", self.results()[2])
        self.assertRegex(self.results()[3], "pending.*needed")
        self.assertNotIn("needless", self.results()[3])
        self.assert_replays()

    def test_a_field_that_a_mod_adds_reaches_a_hook(self):
        self.hooks(Stop="cat > given")

        self.mod(
            "on('classic.Stop', ($, e, next) => next({...e, colour: 'red'}));",
            noting("classic.Stop"),
        )
        self.run_once()
        self.assertEqual(self.given()["colour"], "red")
        self.assertEqual(self.notes("classic.Stop")[0]["prompt_id"], self.given()["prompt_id"])
        self.assert_replays()


class Commands(WithHooks):
    def test_a_command_of_a_mod_has_aliases_and_is_no_prompt(self):
        code = "return {text: `turn ${await $.session.turns()}`};"
        self.mod(command("count", code, "aliases: ['c']"), noting("prompt.submit"))
        self.assertIn("turn ", self.run_once("/c").stdout)
        self.assertEqual(self.notes("prompt.submit"), [])
        self.assert_replays()

    def test_an_immediate_command_does_not_wait_for_the_turn(self):
        code = "await $.fs.write('go', ''); return {text: 'released'};"
        self.mod(command("release", code, "immediate: true"))
        self.replies = [bash(WAIT)]
        window = self.loop()
        window.type("first\r")
        window.expect("Running Bash")
        window.type("/release\r")
        window.expect("released")
        window.expect("reply 2")
        self.finish(window)

    def test_a_mod_chooses_the_model_and_the_effort(self):
        self.hooks(PostModelSwitch="cat > given")
        self.mod(
            after_first_turn("""
              await note($, 'm', $.command.run({command: 'model', args: 'anthropic/other'}));
              await note($, 'e', $.command.run({command: 'effort', args: 'low'}));
              await $.prompt.submit({text: 'again'});"""),
            noting("classic.Stop", "e.effort"),
        )
        self.run_once()
        self.assertEqual(self.server.requests[1].body["model"], "other")
        self.assertRegex(self.notes("m")[0]["text"], "^Set model to")
        self.assertRegex(self.notes("e")[0]["text"], "^Set effort level to low")
        self.assertIn("other", self.given()["to_model"])
        self.assert_replays()

    def test_a_hook_keeps_the_model(self):
        self.hooks(PreModelSwitch="echo dear >&2; exit 2")
        window = self.loop()
        window.enter("/model anthropic/other", "The model stays")
        window.enter("go", "reply")
        self.assertEqual(self.server.requests[0].body["model"], "claude-sonnet-4-5")
        self.finish(window)

    def test_next_of_compact_waits_for_the_compaction(self):
        self.mod(
            noting("classic.PostCompact"),
            """on('command.run', {command: 'compact'}, async ($, e, next) => {
              const answer = await next(e);
              await note($, 'after', true);
              return answer;
            });""",
        )
        for prompt in ("one", "two", "/compact"):
            self.run_once(prompt)
        names = [each["name"] for each in self.records("mod.recorded")]
        self.assertEqual(names, ["classic.PostCompact", "after"])
        self.assert_replays()

    def test_the_command_line_takes_the_id_after_a_clear(self):
        code = "await $.command.run({command: 'clear'}); await note($, 'id', $.session.id());"
        self.mod(after_first_turn(code))
        self.run_once()
        self.assertEqual(self.notes("id"), ["s-cleared-1"])
        shown = self.modrail("show", "s-cleared-1").stdout
        self.assertEqual(shown, self.modrail("show", "s").stdout)


class Calls(WithAModel):
    def test_a_question_is_a_call_that_a_mod_can_answer(self):
        self.mod(
            after_first_turn("await note($, 'said', $.ui.ask('Which?', ['a', 'b']));"),
            """on('tool.call', {tool: 'AskUserQuestion'}, ($, e) =>
              ({result: {questions: e.questions, answers: {'Which?': 'b'}}}));""",
        )
        window = self.loop()
        window.enter("go", "reply 1")
        self.finish(window)
        self.assertEqual(self.notes("said"), ["b"])

    def test_a_mod_fills_the_line_and_reads_it(self):
        code = "await $.prompt.fill({text: 'draft é'}); await note($, 'line', $.prompt.read());"
        self.mod(after_first_turn(code))
        window = self.loop()
        window.type("go\r")
        window.expect_last("> draft é")
        window.type(CTRL_C)
        self.finish(window)
        self.assertEqual(self.notes("line"), [{"text": "draft é", "cursor": 7}])

    def test_what_is_sent_can_be_reworded_as_it_arrives(self):
        self.mod(
            """on('classic.SubagentStart', async ($, e, next) =>
              (await $.session.send({to: e.agent_id, text: 'hello'}), next(e)));""",
            "on('session.receive', ($, e, next) => next({...e, text: e.text + ' again'}));",
        )
        self.replies = [call("Agent", description="d", prompt="help")]
        self.run_once()
        self.assertIn("hello again", json.dumps([each.body for each in self.server.requests]))
        self.assert_replays()

    def test_the_calls_among_the_messages_have_their_results(self):
        self.mod(after_first_turn("await note($, 'rows', $.session.messages());"))
        self.replies = [bash("echo hello")]
        self.run_once()
        self.assertIn("hello", self.notes("rows")[0][1]["toolUses"][0]["result"]["stdout"])
        self.assert_replays()

    def test_usage_has_the_limits_that_a_reply_names(self):
        def answer(request):
            response = self.answer(request)
            response.headers["anthropic-ratelimit-unified-5h-utilization"] = "0.25"
            return response

        self.server.answer = answer
        self.mod(after_first_turn("await note($, 'usage', $.session.usage());"))
        self.run_once()
        limits = self.notes("usage")[0]["rateLimits"]
        self.assertEqual(limits, [{"kind": "five_hour", "percentUsed": 25}])
        self.assert_replays()

    def test_a_run_waits_for_a_program_that_nobody_awaits_and_for_no_sleep(self):
        self.mod(
            after_first_turn("""$.clock.sleep(600000).catch(() => {});
              $.process.run(['sh', '-c', 'sleep 0.3; touch late']).catch(() => {});""")
        )
        self.run_once()
        self.assertTrue(self.exists("late"))
        self.assert_replays()
