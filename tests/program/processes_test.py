"""What commands, hooks and servers leave running, and what they inherit."""

import http.client
import json
import signal
import subprocess
from pathlib import Path

from project import Project, bash, until

BYPASS = ["--permission-mode", "bypassPermissions"]
# Each way to leave a process behind. It adds its id to the file "ids".
SLEEPER = "sh -c 'echo $$ >>ids; exec sleep 600'"
STRAYS = [
    f"{SLEEPER} &",
    f"setsid {SLEEPER} &",
    f"(setsid env -i nohup {SLEEPER} >/dev/null 2>&1 &);",
    f"(trap '' TERM HUP; timeout 600 {SLEEPER} &);",
]
LEAVE_STRAYS = f": >ids; {' '.join(STRAYS)} until [ $(wc -l <ids) = 4 ]; do sleep 0.01; done"
HANG = "touch hanging; sleep 600"


def is_alive(process_id):
    try:
        return ") Z " not in Path(f"/proc/{process_id}/stat").read_text()
    except OSError:
        return False


def hooks(event, command, **more):
    entry = {"hooks": [{"type": "command", "command": command, **more}]}
    return {"hooks": {event: [entry]}}


class Started(Project):
    def settings(self, content):
        self.write(self.home / ".claude/settings.json", content)

    def ids(self, name="ids"):
        return (self.folder / name).read_text().split()

    def assert_ended(self, name="ids"):
        self.assertTrue(self.ids(name))
        until(lambda: not any(map(is_alive, self.ids(name))))

    def start_hanging(self, *replies, **more):
        script = self.script(*replies, bash(HANG))
        process = self.start("run", "go", "--session", "s", *script, *BYPASS, **more)
        until(lambda: self.exists("hanging"))
        return process


class Descendants(Started):
    def test_they_end_with_the_session(self):
        self.play(bash(LEAVE_STRAYS), bash("kill -0 $(cat ids) && echo alive"), flags=BYPASS)
        self.assertEqual(self.results()[1], "alive\n")
        self.assert_ended()
        self.assert_replays()

    def test_they_end_with_a_cancel(self):
        process = self.start_hanging(bash(LEAVE_STRAYS))
        self.modrail("cancel", "s")
        self.assertEqual(process.wait(), 130)
        self.assert_ended()

    def test_they_end_when_modrail_is_killed(self):
        self.start_hanging(bash(LEAVE_STRAYS)).kill()
        self.assert_ended()

    def test_a_cancel_ends_those_of_its_own_run_while_the_session_goes_on(self):
        earlier = bash("setsid sleep 600 & echo $! >earlier")
        background = bash("echo $$ >new; mv new background; sleep 600", run_in_background=True)
        hang = bash(f"until [ -e background ]; do sleep 0.01; done; {HANG}")
        script = self.script(earlier, {"text": "first"}, bash(LEAVE_STRAYS), background, hang)
        terminal = self.on_terminal("run", *script, *BYPASS)
        for prompt in ("one", "two"):
            terminal.expect("> ")
            terminal.type(prompt + "\n")
            terminal.expect("first" if prompt == "one" else prompt)
        until(lambda: self.exists("hanging"))
        terminal.type("\x03")
        self.assert_ended()
        self.assert_ended("background")
        self.assertTrue(is_alive(*self.ids("earlier")))
        self.assertIsNone(terminal.process.poll())

    def test_a_timeout_ends_those_of_its_own_command(self):
        gone = (
            "for id in $(cat ids); do while grep -qs 'sleep) [ST]' /proc/$id/stat; do :; done; done"
        )
        self.play(
            bash("sleep 600 & echo $! >earlier"),
            bash(f"setsid {SLEEPER} & sleep 600", timeout=500),
            bash(f"{gone}; grep -c 'sleep) S' /proc/$(cat earlier)/stat", timeout=20_000),
            flags=BYPASS,
        )
        self.assertEqual(self.results()[2], "1\n")

    def test_one_that_prints_later_lives_on(self):
        late = "(until [ -e go ]; do sleep 0.01; done; seq 100000 && echo up >&2 && touch M) &"
        wait = "touch go; until [ -e M ]; do sleep 0.01; done; echo seen"
        self.play(bash(late), bash(wait, timeout=20_000), flags=BYPASS)
        self.assertEqual(self.results()[1], "seen\n")

    def test_those_of_a_hook_live_until_the_session_closes(self):
        late = "(until [ -e go ]; do sleep 0.01; done; echo up && touch M) &"
        self.settings(hooks("SessionStart", f"{late} {LEAVE_STRAYS}"))
        wait = "touch go; until [ -e M ]; do sleep 0.01; done; kill -0 $(cat ids) && echo alive"
        self.play(bash(wait, timeout=20_000), flags=BYPASS)
        self.assertEqual(self.results(), ["alive\n"])
        self.assert_ended()

    def test_those_of_an_mcp_server_that_died_end_too(self):
        server = {"command": "bash", "args": ["-c", LEAVE_STRAYS]}
        self.play(flags=["--mcp-config", self.write("mcp.json", {"mcpServers": {"a": server}})])
        self.assert_ended()

    def test_a_subagents_end_spares_those_of_its_parent(self):
        inner = self.write("inner.json", [bash(LEAVE_STRAYS), {"text": "left"}])
        agent = f"---\nname: helper\ndescription: Helps.\nmodel: script/{inner}\n---\nHelp.\n"
        self.write(self.home / ".claude/agents/helper.md", agent)
        task = {"subagent_type": "helper", "description": "d", "prompt": "go"}
        self.start_hanging(
            bash("setsid sleep 600 & echo $! >own"),
            {"tool_calls": [{"name": "Agent", "input": task}]},
        )
        self.assert_ended()
        self.assertTrue(is_alive(*self.ids("own")))

    def test_a_server_ends_only_those_of_the_session_that_is_cancelled(self):
        token = "0123456789abcdef0123"
        tokens = self.write(self.home / "tokens.json", {"ada": token})
        leave = "setsid sleep 600 & echo $! >new$$; mv new$$ $CLAUDE_CODE_SESSION_ID"
        flags = ["--tokens", tokens, "--listen", "127.0.0.1:0", "--json", *BYPASS]
        flags += ["--environment", "local"]
        server = self.start(
            "serve", *flags, *self.script(bash(leave), bash(HANG)), stdout=subprocess.PIPE
        )
        self.addCleanup(server.stdout.close)
        port = json.loads(server.stdout.readline())["url"].rsplit(":", 1)[1]

        def post(path, body):
            connection = http.client.HTTPConnection("127.0.0.1", int(port))
            self.addCleanup(connection.close)
            connection.request("POST", path, json.dumps(body), {"Authorization": f"Bearer {token}"})
            return json.load(connection.getresponse())

        first, second = (post("/v1/tasks", {"prompt": "go"}) for _ in range(2))
        until(lambda: self.exists(first["session_id"]) and self.exists(second["session_id"]))
        post(f"/v1/tasks/{first['task_id']}/cancel", {})
        self.assert_ended(first["session_id"])
        self.assertTrue(is_alive(*self.ids(second["session_id"])))

    def test_those_of_a_modrail_within_a_command_end_too(self):
        inner = self.write("inner.json", [bash(LEAVE_STRAYS), bash("touch ready; sleep 600")])
        nested = f"modrail run go --log inner.db --model 'script/{inner}' {' '.join(BYPASS)} &"
        self.play(bash(f"{nested} until [ -e ready ]; do sleep 0.01; done"), flags=BYPASS)
        self.assert_ended()


class Signals(Started):
    def test_a_hook_refuses_though_sigchld_was_ignored(self):
        self.settings(hooks("PreToolUse", "echo no >&2; exit 2"))
        self.play(
            bash("touch M"),
            flags=BYPASS,
            preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
        )
        self.assertFalse(self.exists("M"))
        self.assertEqual(len(self.records("call.denied")), 1)

    def test_blocked_signals_reach_neither_the_program_nor_its_commands(self):
        process = self.start_hanging(
            bash("grep SigBlk /proc/self/status"),
            preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()),
        )
        process.terminate()
        self.assertEqual(process.wait(20), 130)
        self.assertRegex(self.results()[0], r"SigBlk:\s0+\n")


class BackgroundOutput(Started):
    def output(self):
        return Path(self.results()[0].split("output in ")[1])

    def test_it_is_bounded_and_masked_and_goes_when_modrail_is_killed(self):
        key = self.environment["ANTHROPIC_API_KEY"] = "sk-ant-0123456789abcdef"
        self.write("key", key)
        halves = "head -c 9 key; sleep 0.05; tail -c +10 key"
        process = self.start_hanging(
            bash(f"{halves}; seq 3000000; cat key; echo end; sleep 600", run_in_background=True)
        )
        output = self.output()
        until(lambda: output.read_text().endswith("end\n"))
        text = output.read_text()
        self.assertLessEqual(len(text), 4 << 20)
        self.assertTrue(text.startswith("[masked]1\n") and text.endswith("3000000\n[masked]end\n"))
        self.assertIn("bytes left out", text)
        process.kill()
        until(lambda: not output.exists())

    def left_by_a_loss_of_power(self):
        process = self.start_hanging(bash("echo private", run_in_background=True))
        output = self.output()
        process.kill()
        process.wait()
        until(lambda: not output.exists())
        output.write_text("private")
        return output

    def test_resume_removes_what_a_loss_of_power_left(self):
        output = self.left_by_a_loss_of_power()
        self.modrail("resume", "s")
        self.assertFalse(output.exists())

    def test_erase_removes_what_a_loss_of_power_left(self):
        output = self.left_by_a_loss_of_power()
        self.modrail("erase", "s")
        self.assertFalse(output.exists())
