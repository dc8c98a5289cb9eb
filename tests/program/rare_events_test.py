"""The events of hooks and mods that few sessions raise, and the fields that few mods read."""

import json

from loopback import anthropic_reply
from mcp_features_test import ELICIT, WithFeatures
from mcp_servers import BYPASS
from mod_session_test import after_first_turn
from project import bash, call, until
from session_events_test import WAIT, WithHooks, noting
from window import CTRL_C


def answering(event, **members):
    return f"echo '{json.dumps({'hookSpecificOutput': {'hookEventName': event, **members}})}'"


class Elicitations(WithFeatures):
    def reply(self, **commands):
        hooks = {
            event: [{"matcher": "s", "hooks": [{"type": "command", "command": line}]}]
            for event, line in commands.items()
        }
        self.play(ELICIT, flags=[*BYPASS, *self.served(settings={"hooks": hooks})])
        self.assert_replays()
        return json.loads(self.results()[0])

    def test_a_hook_answers_for_the_user(self):
        given = {"action": "accept", "content": {"age": 30}}
        reply = self.reply(Elicitation="grep -q 'Who are' && " + answering("Elicitation", **given))
        self.assertEqual(reply, given)

    def test_a_hook_changes_the_reply(self):
        line = "grep -q decline && " + answering("ElicitationResult", action="cancel")
        self.assertEqual(self.reply(ElicitationResult=line), {"action": "cancel"})


class CommandHooks(WithHooks):
    def test_a_subagent_works_in_a_hooks_worktree_or_not_at_all(self):
        self.hooks(WorktreeCreate="echo elsewhere")
        delegation = call("Agent", prompt="work", description="Works", isolation="worktree")
        self.replies = [delegation]
        self.run_once()
        self.assertIn("which is no folder", self.told())
        self.write("elsewhere/old", "")
        self.replies = [delegation, bash("touch new")]
        self.run_once()
        self.assertEqual((self.exists("elsewhere/new"), self.exists("new")), (True, False))
        self.assert_replays()

    def test_a_skills_shell_call_is_blocked(self):
        self.write(".claude/skills/look/SKILL.md", "---\ndescription: d\n---\n!`touch $ARGUMENTS`")
        self.hooks("Bash", PreSkillShellCommand="! grep -q 'touch.*bad' || exit 2")
        self.run_once("/look good")
        self.run_once("/look bad", status=1)
        self.assertEqual((self.exists("good"), self.exists("bad")), (True, False))
        self.assert_replays()

    def test_a_suggestion_that_is_taken_spares_the_next_question(self):
        takes = """import json, sys
given = json.load(sys.stdin)['permission_suggestions']
decision = {'behavior': 'allow', 'updatedPermissions': given}
specific = {'hookEventName': 'PermissionRequest', 'decision': decision}
print(json.dumps({'hookSpecificOutput': specific}))
"""
        self.write("takes.py", takes)
        self.hooks(PermissionRequest="python3 -S takes.py")
        self.flags[self.flags.index("bypassPermissions")] = "default"
        self.replies = [bash("touch a"), bash("touch a"), bash("touch b")]
        self.run_once()
        asked = [each["input"]["command"] for each in self.records("approval.requested")]
        self.assertEqual(asked, ["touch a", "touch b"])
        self.assert_replays()

    def test_hooks_choose_the_text_that_is_shown(self):
        line = answering("MessageDisplay", displayContent="other", additionalContext="more")
        self.hooks(MessageDisplay="cat > given; " + line)
        self.mod("""on('classic.MessageDisplay', async ($, e, next) =>
          ({displayContent: `${(await next(e)).displayContent} and mine`, block: 'no'}));""")
        ran = self.run_once()
        self.assertEqual((ran.stdout, self.given()["delta"]), ("other and mine\n", "reply 1"))
        self.assertIn("with additionalContext", ran.stderr)
        self.assertIn("takes no block", ran.stderr)
        self.assertNotRegex(ran.stderr, "reply 1|with displayContent")
        self.assert_replays()
        self.run_once()
        self.assertIn("reply 1", self.told())
        self.assertNotIn("and mine", self.told())

    def test_a_new_settings_file_is_told_of(self):
        self.hooks(ConfigChange="cat > given")
        self.mod("""on('classic.ConfigChange', async ($, e, next) => {
          const answer = await next(e); await $.fs.write('told', ''); return answer; });""")
        change = "mkdir -p .claude; echo {} > new; mv new .claude/settings.local.json"
        self.replies = [bash(change + "; until test -e told; do sleep 0.05; done")]
        self.run_once()
        path = str(self.folder / ".claude/settings.local.json")
        given = self.given()
        self.assertEqual((given["source"], given["file_path"]), ("local_settings", path))
        self.assert_replays()


class Mods(WithHooks):
    def test_steering_and_a_stop_are_told_of(self):
        self.mod(noting("session.append", "[e.door, e.origin.kind]"), noting("session.stop"))
        self.replies = [bash(WAIT), bash("echo waits; sleep 600")]
        window = self.loop()
        window.type("go\r")
        window.expect("Running Bash")
        window.type("faster\r")
        until(lambda: window.read() or self.records("steer.queued"))
        self.write("go", "")
        window.expect("sleep 600")
        window.type(CTRL_C)
        until(lambda: window.read() or self.records("run.ended"))
        self.finish(window)
        rows = self.notes("session.append")
        self.assertEqual(rows[rows.index(["queue", "engine"]) + 1][0], "delivery")
        self.assertEqual(len(self.notes("session.stop")), 1)

    def test_a_notification_rings_and_stays_text(self):
        self.mod(after_first_turn(r"await note($, 'sent', $.ui.notify('done\x07\x1b[2J'));"))
        window = self.loop()
        window.enter("go", "reply 1")
        self.finish(window)
        self.assertIn(b"\x1b]9;modrail: done\\u0007\\u001b[2J\a", window.received)
        self.assertTrue(self.notes("sent")[0]["isSent"])

    def test_usage_tells_whether_the_cache_is_warm(self):
        self.mod(after_first_turn("await note($, 'usage', $.session.usage());"))
        for usage in ({"input_tokens": 9}, {"input_tokens": 9, "cache_read_input_tokens": 100}):
            self.server.answer = lambda _, usage=usage: anthropic_reply({"text": "x"}, usage=usage)
            self.run_once()
        cold, warm = (each["promptCache"] for each in self.notes("usage"))
        self.assertEqual(cold, {"isWarm": False, "ttl": "5m", "recacheTokens": 9})
        self.assertEqual((warm["isWarm"], warm["recacheTokens"]), (True, 109))
        self.assert_replays()

    def test_the_calls_in_a_compaction_have_their_results(self):
        self.mod("""on('session.compact', async ($, e) => {
          await note($, 'rows', e.messages);
          return {messages: e.messages.slice(0, 3)};
        });""")
        self.replies = [bash("echo hello")]
        self.run_once()
        self.run_once("/compact")
        self.assertEqual(self.notes("rows")[0][1]["toolUses"][0]["result"]["stdout"], "hello")
        self.assert_replays()

    def test_a_skill_begins_with_its_folder(self):
        skill = self.write(".claude/skills/look/SKILL.md", "---\ndescription: d\n---\nLook.")
        self.run_once("/look")
        [accepted] = self.records("prompt.accepted")
        self.assertEqual(
            accepted["text"], f"Base directory for this skill: {skill.parent}\n\nLook."
        )

    def test_the_list_of_skills_is_asked_for_again_after_an_invalidation(self):
        self.write(".claude/skills/look/SKILL.md", "---\ndescription: Looks\n---\nLook.")
        self.mod(
            """on('prompt.attachment', {type: 'skill_listing'}, ($, e, next) =>
              next(turns ? e : {...e, text: 'none'}));""",
            after_first_turn("await $.ui.invalidate('prompt.attachment');"),
            """on('prompt.submit', async ($, e, next) => {
              const answer = await next(e);
              await note($, 'origin', answer.origin);
              return answer;
            });""",
        )
        window = self.loop()
        window.enter("one", "reply 1")
        window.enter("two", "reply 2")
        self.finish(window)
        listed = ["look: Looks" in json.dumps(each.body["tools"]) for each in self.server.requests]
        self.assertEqual(listed, [False, True])
        self.assertEqual(self.notes("origin"), [{"kind": "composer"}] * 2)
