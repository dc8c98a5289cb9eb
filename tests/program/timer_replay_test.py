"""A replay of a script's timers and unawaited work, around the cancel of a turn."""

from mod_agents_test import BYPASS, HELD, Family
from project import bash, until


class Cancelled(Family):
    def cancel_and_go_on(self, work):
        """`work` is done again and again, beside a turn that is cancelled and one that ends."""
        self.mod(
            """let ticks = 0, isBusy = false;
            on('session.start', before(($) => $.clock.every(10, async () => {
              if (isBusy) return;
              isBusy = true;
              try { WORK } catch { ticks += 1000; }
              isBusy = false;
            })));
            on('turn.complete', before(($) => $.clock.sleep(50)));""".replace("WORK", work)
        )
        self.cancel_a_turn()

    def cancel_a_turn(self, afterwards=lambda: None):
        self.plans = {"task-main": [bash(HELD)]}
        window = self.open(*self.words[2:7], *self.words[11:], *BYPASS)
        window.expect_last(">")
        window.type("task-main\r")
        until(lambda: self.exists("began"))
        window.type("\x03")
        until(lambda: self.records("run.ended"))
        afterwards()
        window.expect_last(">")
        window.enter("again", "task-main is done")
        window.expect_last(">")
        self.leave(window)
        self.assert_replays()

    def test_one_that_counts(self):
        self.cancel_and_go_on("await $.state.set('ticks', ++ticks);")
        # A replay that diverges before the cancel still comes to an end.
        mod = self.folder / "mod/m.js"
        mod.write_text(mod.read_text().replace("++ticks", "--ticks"))
        self.assertIn("diverges", self.modrail("replay", "s", status=1).stdout)

    def test_one_that_has_effects(self):
        self.cancel_and_go_on("await $.clock.now(); await $.fs.write('ticks', `${++ticks}`);")

    def test_one_that_sleeps(self):
        self.cancel_and_go_on(
            "await $.clock.sleep(20); await $.session.record('tick', {at: ++ticks});"
        )

    def test_work_that_a_hook_on_the_turns_end_leaves_running(self):
        self.mod(
            """const report = async ($) => {
              await $.process.run(['sh', '-c', 'until [ -e now ]; do sleep 0.01; done']);
              await $.process.run(['touch', 'reported']);
            };
            on('turn.complete', before(($, e) => {
              if (e.reason === 'aborted') report($).catch(() => {});
            }));"""
        )
        self.cancel_a_turn(lambda: self.write("now", "") and until(lambda: self.exists("reported")))
