"""The built-in commands, typed and from a mod, and those of Claude Code that mods serve."""

from mod_session_test import WithAModel, after_first_turn

OPTION = {"type": "number", "title": "Size", "description": "A size", "default": 1}


class SessionCommands(WithAModel):
    def plugin(self, code, **texts):
        options = {"size": OPTION} | {key: {"type": "string", "title": key} for key in texts}
        manifest = {"name": "kit", "userConfig": options}
        settings = {"pluginConfigs": {"kit": {"options": texts}}}
        self.write(self.home / ".claude/settings.json", settings)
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

    def test_options_that_may_be_secrets_reach_no_log(self):
        secrets = {
            "apiKey": "abcdefghijklmnop",
            "password": "hunter2",
            "pin": "918273",
            "githubPat": "abcabcabcabd",
            "address": "https://example.com/services/T000/abcdefgh",
            "database": "postgres://ann:sesame@localhost",
        }
        self.plugin("", path="notes/today.md", **secrets)
        listed = self.run_once("/config").stdout
        self.assertIn("kit.pin=[masked]", listed)
        stored = self.stored_bytes()
        self.assertEqual([key for key, text in secrets.items() if text.encode() in stored], [])
        recorded = self.records("session.opened")[0]["mod_options"]
        self.assertEqual(recorded, {"kit": {"size": 1, "path": "notes/today.md"}})
        self.assert_replays()

    def test_a_goal_is_what_the_guards_of_prompts_let_through(self):
        self.mod("""on('prompt.submit', ($, e, next) => e.text.includes('banned')
          ? {drop: 'no'} : next({...e, text: e.text.replace('secret', 'hidden')}));""")
        self.run_once("/goal a banned deed", status=1)
        self.assertIn("There is no goal", self.run_once("/goal").stdout)
        self.run_once("/goal a secret deed")
        self.assertEqual(self.run_once("/goal Stop").stdout, "The goal is dropped: a hidden deed\n")
        self.assertNotRegex(self.told(), "banned|secret")
        self.assert_replays()

    def test_recap_status_and_init(self):
        self.assertIn("no recap", self.run_once("/recap", status=1).stdout)
        self.run_once("/init mind the docs")
        self.assertRegex(self.told(), "CLAUDE.md.*mind the docs")
        self.assertEqual(self.run_once("/recap").stdout, "reply 2\n")
        self.assertIn("Permission mode: bypassPermissions", self.run_once("/status").stdout)
        self.assertEqual(len(self.server.requests), 2)
        self.assert_replays()

    def test_a_plugin_serves_a_command_that_only_claude_code_has(self):
        self.plugin("""on('command.run', {command: ['export', 'recap']}, async ($, e, next) =>
          ({text: `${e.args}: ${(await next(e)).text}`}));""")
        checked = self.modrail("check", "--plugin-dir", "kit", status=None)
        self.assertRegex(checked.stdout + checked.stderr, "beneath it: modrail has no /export\n")
        self.assertEqual(
            self.run_once("/export a").stdout, "a: modrail has no /export of its own.\n"
        )
        window = self.loop()
        window.enter("/export b", "b: modrail has no /export")
        window.enter("/status", "Directory:")
        window.enter("/copy", "there is no command /copy")
        self.finish(window)

    def test_mods_hear_of_the_loops_own_commands_once(self):
        self.mod("""on('command.run', async ($, e, next) => {
          await $.clock.sleep(60);
          await note($, 'heard', [e.command, e.origin.kind]);
          return next(e);
        });""")
        window = self.loop()
        window.enter("/cost", "The conversation has")
        window.enter("/reload-plugins", "Reloaded")
        window.type("/exit\r")
        self.assertEqual(window.finish(), 0)
        typed = [[name, "composer"] for name in ("usage", "reload-plugins", "exit")]
        self.assertEqual(self.notes("heard"), typed)
        self.assert_replays()
