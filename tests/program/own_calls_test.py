"""Which of a script's hooks hear its own calls, and in which order events come."""

from mod_session_test import WithAModel, after_first_turn, later


def hearing(*events):
    """Hooks that note each of these events."""
    return "\n".join(
        f"""on('{event}', async ($, e, next) => {{
          await note($, 'heard', '{event}');
          return next(e);
        }});"""
        for event in events
    )


COMPACT = "await $.command.run({command: 'compact'});"
SUBMIT = "await $.prompt.submit({text: 'again'});"


class OwnCalls(WithAModel):
    def heard(self, *handlers, last_reply):
        """The handlers must end by submitting a prompt."""
        self.mod(*handlers)
        window = self.loop()
        window.enter("go")
        window.expect(f"reply {last_reply}")
        self.finish(window)
        return self.notes("heard")

    def test_a_hooks_call_meets_the_other_hooks(self):
        self.mod(hearing("command.run", "session.compact"), after_first_turn(COMPACT))
        self.run_once()
        self.assertEqual(self.notes("heard"), ["command.run", "session.compact"])

    def test_a_timers_command_meets_only_those_on_what_the_engine_does(self):
        hooks = hearing("command.run", "session.compact", "prompt.submit")
        heard = self.heard(hooks, later(COMPACT + SUBMIT), last_reply=3)
        self.assertEqual(heard, ["prompt.submit", "session.compact"])

    def test_so_does_work_that_has_slept_past_its_hook(self):
        work = f"await $.clock.sleep(1); await $.session.compact(); {SUBMIT}"
        wait = "while (!(await $.fs.exists('now'))) await $.clock.sleep(20);"
        self.mod(
            hearing("session.compact", "classic.PostCompact"),
            after_first_turn(f"void (async () => {{ {wait} {work} }})();"),
        )
        window = self.loop()
        window.enter("go")
        window.expect("reply 1")
        window.expect_last(">")
        self.write("now", "")
        window.expect("reply 3")
        self.finish(window)
        self.assertEqual(self.notes("heard"), ["classic.PostCompact"])

    def test_a_timer_still_meets_the_guards_of_tools_and_its_own_commands(self):
        code = """await $.command.register({name: 'own', description: 'Its own'});
          await note($, 'heard', (await $.command.run({command: 'own'})).text);
          await note($, 'heard', (await $.tool.call({tool: 'Bash', command: 'touch x'})).deny);
          await $.store.get('key');"""
        heard = self.heard(
            "on('command.run', {command: 'own'}, () => ({text: 'served'}));",
            "on('tool.call', () => ({deny: 'guarded'}));",
            hearing("store.get"),
            later(code + SUBMIT),
            last_reply=2,
        )
        self.assertEqual(heard, ["served", "guarded"])
        self.assertFalse(self.exists("x"))

    def test_the_hook_that_has_set_a_timer_hears_the_clear_that_it_runs(self):
        hook = f"""on('classic.SessionStart', async ($, e, next) => {{
          await note($, 'heard', e.source);
          if (e.source === 'startup') $.clock.after(1, async () => {{
            await $.command.run({{command: 'clear'}}); {SUBMIT}
          }});
          return next(e);
        }});"""
        self.mod(hook)
        window = self.open(*self.flags)
        window.expect("reply 1")
        self.finish(window)
        self.assertEqual(self.notes("heard"), ["startup", "clear"])

    def test_cd(self):
        self.write("sub/file", "")
        code = "await $.command.run({command: 'cd', args: 'sub'});"
        self.mod(after_first_turn(code + "await note($, 'cwd', $.session.cwd());"))
        self.run_once()
        self.assertEqual(self.notes("cwd"), [str(self.folder / "sub")])


class Order(WithAModel):
    def test_the_start_without_a_person_and_with_one(self):
        events = ["session.start", "classic.SessionStart"]
        self.mod(hearing(*events))
        self.run_once()
        self.assertEqual(self.notes("heard"), events[::-1])
        self.finish(self.loop())
        self.assertEqual(self.notes("heard")[2:], events)

    def test_a_compaction_wraps_its_classic_events(self):
        self.mod(
            hearing("classic.PreCompact", "classic.PostCompact"),
            """on('classic.SessionStart', {source: 'compact'}, () =>
              ({additionalContext: 'the briefing'}));""",
            """on('session.compact', async ($, e, next) => {
              await note($, 'heard', 'begins');
              const answer = await next(e);
              await note($, 'heard', 'ends');
              return answer;
            });""",
        )
        for prompt in ("go", "/compact", "go on"):
            self.run_once(prompt)
        self.assertEqual(
            self.notes("heard"), ["begins", "classic.PreCompact", "classic.PostCompact", "ends"]
        )
        self.assertEqual(self.told().count("the briefing"), 1)
        self.assert_replays()
