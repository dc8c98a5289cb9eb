"""The built-in commands /config, /goal and /usage, typed and from a mod."""

from mod_session_test import WithAModel, after_first_turn

OPTION = {"type": "number", "title": "Size", "description": "A size", "default": 1}


class SessionCommands(WithAModel):
    def plugin(self, code):
        manifest = {"name": "kit", "userConfig": {"size": OPTION}}
        self.write("kit/.claude-plugin/plugin.json", manifest)
        self.write("kit/hooks/hooks.json", {"modules": ["./mod.js"]})
        self.write("kit/hooks/mod.js", f"export const register = (on) => {{ {code} }};")
        self.flags += ["--plugin-dir", "kit"]

    def test_a_mod_reads_the_cost(self):
        self.mod(after_first_turn("await note($, 'cost', $.command.run({command: 'cost'}));"))
        self.run_once()
        self.assertRegex(self.notes("cost")[0]["text"], r"Cost: \$0\.27\d+\nTokens: 90000 in")
        self.assert_replays()

    def test_the_user_changes_an_option_and_a_mod_hears_of_it(self):
        self.plugin("""on('config.set', async ($, e, next) =>
          (await $.fs.write('heard', `${e.origin.kind} ${e.previous} ${e.value}`), next(e)));""")
        self.assertEqual(self.run_once("/config kit.size=3").stdout, "Set kit.size=3\n")
        self.assertEqual((self.folder / "heard").read_text(), "composer 1 3")
        self.assertIn("kit.size=3", self.run_once("/config").stdout)
        self.assertIn("takes a number", self.run_once("/config kit.size=big", status=1).stdout)
        self.assertIn("KEY=VALUE", self.run_once("/config nothing=1", status=1).stdout)

    def test_a_mod_changes_no_plugins_option_by_the_command(self):
        self.plugin("")
        run = "$.command.run({command: 'config', args: 'kit.size=3'})"
        self.mod(after_first_turn(f"await note($, 'set', {run});"))
        self.run_once()
        self.assertEqual(self.notes("set")[0]["exitCode"], 1)

    def test_a_goal_keeps_the_model_at_work_until_it_is_met(self):
        texts = ["tried", "UNMET: one still fails", "mended", "MET. All pass."]
        self.replies = [{"text": each} for each in texts]
        ran = self.run_once("/goal the tests pass")
        self.assertTrue(ran.stdout.endswith("mended\n"))
        self.assertIn("one still fails", self.told(2))
        self.assertIn("There is no goal", self.run_once("/goal").stdout)
        self.assertEqual(len(self.server.requests), 4)
        self.assert_replays()

    def test_a_command_of_the_users_takes_a_built_in_ones_place(self):
        self.write(".claude/commands/usage.md", "Explain the usage.")
        self.run_once("/usage")
        self.assertIn("Explain the usage.", self.told())
