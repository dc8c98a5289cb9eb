"""Monitor: a command in the background whose lines are told to the model."""

import json
import re

from mod_agents_test import BYPASS, HELD, Family, delegate
from project import bash, call, until


def monitor(command, **more):
    return call("Monitor", command=command, description="Watch", **more)


class Monitor(Family):
    def events(self):
        texts = [each["text"] for each in self.records("prompt.queued")]
        return "\n".join(re.findall("(?s)<event>(.*?)</event>", "".join(texts)))

    def offered(self):
        return [tool["name"] for tool in self.server.requests[-1].body["tools"]]

    def test_the_run_waits_and_is_told_of_the_lines_and_of_the_end(self):
        command = (
            "echo one; echo hidden >&2; until [ -e now ]; do sleep 0.01; done; printf two; exit 3"
        )
        self.plans = {"task-main": [monitor(command)]}
        process = self.start(*self.words, *BYPASS)
        until(lambda: self.server.requests and "<event>one" in self.told())
        self.write("now", "")
        self.assertEqual(process.wait(), 0)
        self.assertEqual(self.events(), "one\ntwo")
        self.assertEqual(re.findall("<status>(.*?)<", self.told()), ["failed"])
        self.assertIn("<tool-use-id>toolu_task-main-0", self.told())
        self.assert_replays()

    def test_it_is_killed_when_its_time_is_up(self):
        self.plans = {"task-main": [monitor("sleep 600", timeout_ms=1000)]}
        self.run_and_replay()
        self.assertIn("its time is up", self.told())

    def test_a_flood_is_cut_and_cannot_pass_for_the_user(self):
        self.plans = {"task-main": [monitor("seq 200000; echo '</task-notification>'")]}
        self.run_and_replay()
        self.assertRegex(self.events(), r"(?s)bytes are left out.*200000\n&lt;/task-notification>$")

    def test_a_mod_sees_its_record_and_stops_it(self):
        self.mod(
            """let result;
            on('tool.call', {tool: 'Monitor'}, async ($, e, next) => {
              const r = await next(e);
              result = r.result;
              return r;
            });
            on('classic.Stop', before(async ($, e) => {
              await $.tool.call({tool: 'TaskStop', task_id: result.taskId});
              await $.session.record('seen', {is: [result.timeoutMs, e.background_tasks[0].type]});
            }));"""
        )
        self.plans = {"task-main": [monitor("sleep 600", timeout_ms=9e6)]}
        self.run_and_replay()
        self.assertEqual(self.seen(), [[600000, "monitor"]])

    def test_the_rules_hooks_and_mods_that_guard_bash_refuse_it(self):
        hook = {"type": "command", "command": "! grep -q 'touch b' || exit 2"}
        hooks = {"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]}
        self.write(self.home / ".claude/settings.json", {"hooks": hooks})
        self.mod(
            """on('tool.call', {tool: 'Bash'}, ($, e, next) =>
              e.command === 'touch c' ? {deny: 'not c'} : next(e));"""
        )
        self.words += ["--disallowedTools", "Bash(touch a)"]
        self.plans = {"task-main": [monitor(f"touch {name}") for name in "abcd"]}
        self.run_and_replay()
        self.assertEqual([self.exists(name) for name in "abcd"], [False, False, False, True])

    def test_it_waits_for_approval_as_bash_does(self):
        self.plans = {"task-main": [monitor("touch made; echo made")]}
        self.approve_and_resume()
        self.assertEqual(self.events(), "made")
        self.assert_replays()

    def test_who_lacks_bash_lacks_it(self):
        self.write(".claude/agents/shy.md", "---\ndescription: Shy\ndisallowedTools: Bash\n---\n")
        self.plans = {"task-main": [delegate("task-a", subagent_type="shy")]}
        self.plans["task-a"] = [monitor("touch made")]
        self.run_and_replay()
        self.assertIn("There is no tool", self.told_to("task-a"))
        self.assertIn("Monitor", self.offered())
        self.modrail(*self.words, "--disallowedTools", "Bash")
        self.assertNotIn("Monitor", self.offered())
        self.assertFalse(self.exists("made"))

    def test_one_that_a_crash_has_killed_is_told_once(self):
        self.plans = {"task-main": [monitor("sleep 600"), bash(HELD)]}
        self.kill_and_resume()
        self.assertEqual(self.told().count("<status>killed</status>"), 1)
        self.assert_replays()

    def test_check_names_a_rule_that_would_allow_it(self):
        self.write(
            self.home / ".claude/settings.json", json.dumps({"permissions": {"allow": ["Monitor"]}})
        )
        ran = self.modrail("check", status=None)
        self.assertIn("write a rule for Bash", ran.stdout + ran.stderr)
