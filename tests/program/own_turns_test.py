"""When a script's prompt enters, how the model reads it, and what the script is told."""

import json

from mod_session_test import WithAModel, after_first_turn
from project import bash, until

WAIT = bash("until test -e sent; do sleep 0.05; done")
TURNS = """
on('turn.start', async ($, e, next) => (await note($, 'start', [e.turnId, e.text]), next(e)));
on('turn.complete', {}, async ($, e, next) =>
  (await note($, 'end', [e.turnId, e.usage.input_tokens]), next(e)));
on('turn.step', async ($, e, next) => (await note($, 'step', e.index), next(e)));"""
# It keeps the session open until the script has heard of all its prompts.
LINGER = """let heard;
on('session.state', {status: 'idle'}, async ($, e, next) => (await heard, next(e)));"""
GUARD = """export const register = (on) => on('prompt.submit', ($, e, next) =>
  e.text === 'bad' ? {drop: 'no'} : next({...e, text: e.text.replace('one', 'first')}));"""


def during_the_call(code, start="$.clock.after(1, send)"):
    return f"""on('tool.call', ($, e, next) => {{
      const send = async () => {{ {code} await $.fs.write('sent', ''); }};
      {start};
      return next(e);
    }});"""


def submitting(*prompts):
    calls = ", ".join(f"$.prompt.submit({each})" for each in prompts)
    return f"heard = note($, 'fates', Promise.all([{calls}]));"


class OwnTurns(WithAModel):
    def test_each_prompt_of_a_timer_gets_a_turn_and_resolves_as_it_enters(self):
        self.replies = [WAIT]
        prompts = ["{text: 'one'}", "{text: 'bad'}", "{text: 'two', asUser: true}"]
        self.mod(TURNS, LINGER, during_the_call(submitting(*prompts)))
        self.flags += ["--mod", str(self.write("guard.js", GUARD))]
        self.assertEqual(self.run_once().stdout, "reply 4\n")
        framed = "The m plugin sent a message:\nfirst"
        self.assertEqual(self.notes("start"), [["s:1", "go"], ["s:1.2", framed], ["s:1.3", "two"]])
        self.assertEqual(
            self.notes("end"), [["s:1", 180_000], ["s:1.2", 90_000], ["s:1.3", 90_000]]
        )
        self.assertEqual(self.notes("step"), [0, 1, 0, 0])
        self.assertNotIn("first", self.told(1))
        origin = {"kind": "plugin", "name": "m"}
        fates = [
            {"text": "first", "origin": origin},
            {"drop": "no"},
            {"text": "two", "origin": origin | {"asUser": True}},
        ]
        self.assertEqual(self.notes("fates"), [fates])
        self.assert_replays()

    def test_steering_passes_a_prompt_that_waits(self):
        self.replies = [bash("until test -e steered; do sleep 0.05; done")]
        self.mod(LINGER, during_the_call(submitting("{text: 'afterwards'}")))
        running = self.start("run", "go", *self.flags)
        until(lambda: self.exists("sent"))
        self.modrail("steer", "s", "at once")
        self.write("steered", "")
        running.communicate()
        self.assertIn("at once", self.told(1))
        self.assertNotIn("afterwards", self.told(1))
        self.assertIn("afterwards", self.told(2))
        self.assert_replays()

    def test_work_that_has_outlasted_its_hook_waits_for_the_turn(self):
        self.replies = [bash("true"), WAIT]
        wait = "$.process.run(['sh', '-c', 'until test -e second; do sleep 0.05; done']).then(send)"
        self.mod(
            LINGER,
            f"""on('tool.call', async ($, e, next) => {{
              const send = () => {{ {submitting("{text: 'job done'}")} $.fs.write('sent', ''); }};
              if (e.command === 'true') {wait};
              else await $.fs.write('second', '');
              return next(e);
            }});""",
        )
        self.run_once()
        self.assertNotIn("job done", self.told(2))
        self.assertIn("job done", self.told(3))
        self.assert_replays()

    def test_a_hook_that_the_turn_waits_for_still_joins_it(self):
        self.replies = [bash("true")]
        self.mod("""on('tool.call', async ($, e, next) => {
          await $.prompt.submit({text: 'mind this'});
          await note($, 'command', $.prompt.submit({text: '/clear', asUser: true}));
          return next(e);
        });""")
        self.run_once()
        self.assertEqual(len(self.server.requests), 2)
        self.assertIn("mind this", self.told())
        self.assertRegex(self.notes("command")[0], "rejected: .*would run /clear")

    def test_the_kept_host_of_an_ended_hook_does_not_hold_up_turn_complete(self):
        self.mod(
            "let kept; on('session.start', ($, e, next) => ((kept = $), next(e)));",
            after_first_turn("await kept.prompt.submit({text: 'again'});"),
        )
        self.assertEqual(self.run_once().stdout, "reply 2\n")
        self.assertEqual(self.records("handler.failed"), [])
        self.assert_replays()

    def test_prompts_that_nobody_awaits_replay(self):
        self.replies = [bash("true")]
        self.mod(
            "on('tool.call', {}, async ($, e, next) => {",
            "  const done = await next(e); void $.prompt.submit({text: 'joins'}); return done; });",
            "on('turn.complete', async ($, e, next) => {",
            "  const done = await next(e);",
            "  if (++turns === 1) void $.prompt.submit({text: 'follows'});",
            "  return done; });",
        )
        self.run_once()
        self.assertIn("joins", self.told(1))
        self.assertIn("follows", self.told(2))
        self.assert_replays()

    def test_a_markdown_command_gets_a_turn_that_names_it(self):
        self.write(".claude/commands/greet.md", "Greet $ARGUMENTS.")
        self.replies = [WAIT]
        self.mod(TURNS, during_the_call("await $.command.run({command: 'greet', args: 'Ann'});"))
        self.run_once()
        self.assertRegex(self.notes("start")[1][1], "(?s)<command-name>/greet<.*<command-args>Ann<")
        self.assertNotIn("Greet Ann.", self.told(1))
        self.assertIn("Greet Ann.", self.told(2))
        self.assert_replays()

    def test_a_backtest_has_each_turn_of_a_run(self):
        self.mod(after_first_turn("await $.prompt.submit({text: 'more'});"))
        self.run_once()
        candidate = """export const register = (on) => {
          const seen = [];
          on('turn.*', ($, e, next) => (seen.push([e.turnId, e.index ?? '']), next(e)));
          on('session.end', async ($, e, next) => {
            require('node:fs').writeFileSync(PATH, seen.join(' '));
            return next(e);
          });
        };""".replace("PATH", json.dumps(str(self.folder / "seen")))
        self.modrail("backtest", "--mod", str(self.write("c.js", candidate)), status=None)
        self.assertEqual(
            (self.folder / "seen").read_text(), "s:1, s:1,0 s:1, s:1.2, s:1.2,0 s:1.2,"
        )


class Edges(WithAModel):
    def test_a_measure_is_told_again_after_a_kill(self):
        self.mod("""on('session.measure', async ($, e, next) => {
          const stall = 'test -e at || { touch at; until test -e killed; do sleep 0.05; done; }';
          await $.process.run(['sh', '-c', stall], {readOnly: true});
          await note($, 'measure', e.context.tokens);
          return next(e);
        });""")
        running = self.start("run", "go", *self.flags)
        until(lambda: self.exists("at"))
        running.kill()
        running.wait()
        self.write("killed", "")
        self.modrail("resume", "s", "--trust")
        self.assertEqual(self.notes("measure"), [90_000])
        self.assert_replays()

    def test_a_backtest_reaches_a_hook_on_the_measure(self):
        self.run_once()
        write = f"require('node:fs').writeFileSync({json.dumps(str(self.folder / 'seen'))}, '')"
        code = f"""export const register = (on) =>
          on('session.measure', ($, e, next) => ({write}, next(e)));"""
        self.modrail("backtest", "--mod", str(self.write("c.js", code)), status=None)
        self.assertTrue(self.exists("seen"))

    def test_skill_is_among_the_tools_at_the_start(self):
        self.write(".claude/skills/tidy/SKILL.md", "---\ndescription: Tidies\n---\nTidy up.")
        self.mod(
            "on('session.start', async ($, e, next) =>",
            "(await note($, 'tools', $.tool.list()), next(e)));",
        )
        self.run_once()
        self.assertIn("Skill", [each["name"] for each in self.notes("tools")[0]])


class Forks(WithAModel):
    def test_a_fork_refuses_calls_and_asks_once_more(self):
        self.replies = [
            {"text": "first"},
            {**bash("touch ran"), "text": "before"},
            {"text": "after"},
        ]
        self.mod(after_first_turn("await note($, 'fork', $.model.fork({prompt: 'why?'}));"))
        self.run_once()
        [fork] = self.notes("fork")
        self.assertEqual((fork["text"], fork["usage"]["input_tokens"]), ("before\nafter", 180_000))
        self.assertTrue(self.server.requests[2].body["messages"][-1]["content"][0]["is_error"])
        self.assertFalse(self.exists("ran"))
        self.assert_replays()
