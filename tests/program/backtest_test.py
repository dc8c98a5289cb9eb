"""What a backtest raises, and when it is a pass."""

import json
import random

from project import Project, bash, call
from transcripts import Transcript

BYPASS = ["--permission-mode", "bypassPermissions"]

COUNTER = """
def register(on, options):
    failed = [0]

    @on("classic.PostToolUseFailure", {"tool_name": "Bash"})
    async def count(host, e, next):
        failed[0] += "commit" in e["tool_input"]["command"]
        return await next(e)

    @on("tool.call", {"tool": "Bash"})
    async def guard(host, e, next):
        if "commit" in e["command"] and failed[0] >= 2:
            return {"deny": "mend the failure first"}
        return await next(e)
"""

TRACER = """
import os

def register(on, options):
    def listen(name):
        async def note(host, e, next):
            with open(os.environ["HOME"] + "/trace", "a") as file:
                print(name, file=file)
            return await next(e)

        on(name, note)

    for name in EVENTS:
        listen(name)
"""


def transcript(session, commands, first=0):
    """Claude Code's lines for one prompt. A command that ends with "!" fails."""
    lines = Transcript(session, "/project")
    lines.name = f"from{first}"  # Those that begin alike repeat each other.
    lines.user(f"go from {first}")
    for number, command in enumerate(commands, first):
        lines.call(f"t{number}", command=command)
        lines.result(f"t{number}", "Exit code 1" if command.endswith("!") else "fine")
    return lines.text


class Backtest(Project):
    def history(self, session, *commands, first=0):
        self.modrail("import", self.write(f"{session}.jsonl", transcript(session, commands, first)))

    def hits(self, *flags, status=1):
        changes = self.json("backtest", *flags, status=status)["changes"]
        return [(each["session_id"], each.get("tool_use_id")) for each in changes]


class Events(Backtest):
    def test_a_mod_that_counts_failures_hits_and_starts_each_session_afresh(self):
        self.history("a", "commit!", "ls!", "commit!", "commit", "commit!")
        self.history("b", "commit!", "commit", first=10)
        self.write("counter.py", COUNTER)
        self.assertEqual(self.hits("--mod", "counter.py"), [("a", "t3"), ("a", "t4")])

    def test_the_events_come_as_they_did_in_the_run(self):
        events = """session.start classic.SessionStart prompt.submit classic.UserPromptSubmit
            turn.start turn.step session.measure tool.call classic.PreToolUse tool.check tool.run
            classic.PermissionRequest classic.PermissionDenied tool.output classic.PostToolUse
            classic.PostToolUseFailure classic.PostToolBatch classic.Stop turn.complete
            classic.PreCompact classic.PostCompact session.compact classic.SessionEnd session.end"""
        self.write("tracer.py", f"EVENTS = {events.split()}\n{TRACER}")
        rules = '{"permissions": {"allow": ["Bash(false)"], "deny": ["Bash(rm *)"]}}'
        flags = ["--mod", "tracer.py", "--settings", self.write("rules.json", rules)]
        self.play(
            bash("true"),
            bash("false"),
            bash("rm x"),
            bash("touch y"),
            flags=[*flags, "--on-ask", "deny"],
        )
        self.modrail("compact", "s")
        trace = self.home / "trace"
        live = trace.read_text().split()
        self.assertEqual(set(live), set(events.split()))
        trace.unlink()
        self.assertEqual(self.hits(*flags, status=0), [])
        # The request for the summary is no step of the conversation.
        del live[len(live) - 1 - live[::-1].index("turn.step")]
        self.assertEqual(trace.read_text().split(), live)

    def test_event_narrows_what_is_raised(self):
        self.history("a", "commit!", "commit!", "commit")
        self.write("counter.py", COUNTER)
        report = self.json("backtest", "--mod", "counter.py", "--event", "Stop")
        self.assertEqual(report["changes"], [])
        self.assertIn("PostToolUseFailure", report["never_fired"][0]["handler"])

    def test_what_transcripts_repeat_counts_once_and_still_makes_state(self):
        self.history("a", "commit!", "commit!", "commit")
        self.history("b", "commit!", "commit!", "commit", "commit")
        self.write("counter.py", COUNTER)
        self.assertEqual(self.hits("--mod", "counter.py"), [("a", "t2"), ("b", "t3")])
        self.assertEqual(self.json("backtest", "--disallowedTools", "Bash(x)")["decisions"], 4)

    def test_the_clock_is_that_of_the_event(self):
        self.history("a", "ls")
        self.write(
            "clock.py",
            "def register(on, options):\n"
            "    @on('tool.call')\n"
            "    async def tell(host, e, next):\n"
            "        return {'deny': str(await host.clock.now())}\n",
        )
        [change] = self.json("backtest", "--mod", "clock.py", status=1)["changes"]
        self.assertEqual(change["reason"], "1767355200000")

    def test_hooks_that_act_afterwards_run_only_if_they_are_being_tried(self):
        self.history("a", "ls")
        hook = {"hooks": [{"type": "command", "command": f"touch '{self.home}/sent'"}]}
        own = self.write(self.home / ".claude/settings.json", {"hooks": {"PostToolUse": [hook]}})
        report = self.json("backtest", "--disallowedTools", "Bash(rm *)")
        self.assertFalse((self.home / "sent").exists())
        self.assertIn("only if a flag names", report["never_fired"][0]["handler"])
        self.modrail("backtest", "--settings", own)
        self.assertTrue((self.home / "sent").exists())

    def test_a_hooks_files_of_the_real_session_are_left_alone(self):
        keep = 'f=~/count-$CLAUDE_CODE_SESSION_ID; echo >>"$f"; [ $(wc -l <"$f") -le 2 ] || exit 2'
        hook = {"hooks": [{"type": "command", "command": keep}]}
        flags = ["--settings", self.write("cap.json", {"hooks": {"PreToolUse": [hook]}})]
        self.play(bash("true"), bash("true"), bash("true"), flags=flags)
        for _ in range(2):
            self.assertEqual(self.hits(*flags, status=0), [])
        self.assertEqual((self.home / "count-s").read_text(), "\n" * 3)

    def test_an_installed_hook_is_not_run(self):
        self.history("a", "commit!", "commit!", "commit")
        self.write("counter.py", COUNTER)
        for scope in ("user", "project"):
            self.modrail("hook", "install", "--mod", "counter.py", "--scope", scope)
            for trust in ([], ["--trust"]):
                self.assertEqual(self.hits("--mod", "counter.py", *trust), [("a", "t2")])
        self.assertEqual(len(self.json("sessions")), 1)


class NoPass(Backtest):
    def untested(self, *flags):
        return " ".join(self.json("backtest", *flags, status=1)["untested"])

    def guard(self, matcher):
        refuse = "    async def refuse(host, e, next):\n        return {'deny': 'no'}\n"
        self.write(
            "guard.py", f"def register(on, options):\n    @on('tool.call', {matcher})\n{refuse}"
        )
        return ["--mod", "guard.py"]

    def test_what_tested_nothing(self):
        self.history("a", "ls")
        self.assertIn("write Bash", self.untested(*self.guard({"tool": "bash"})))
        self.assertIn("guard was given nothing", self.untested(*self.guard({"tool": "Edit"})))
        self.assertIn("no session", self.untested(*self.guard({}), "--since", "2999-01-01"))
        self.assertIn("no mod, hook or rule", self.untested())
        hook = {"matcher": "Edit", "hooks": [{"type": "command", "command": "exit 2"}]}
        settings = self.write("hooks.json", {"hooks": {"PreToolUse": [hook]}})
        self.assertIn(
            "given nothing", self.untested("--settings", settings, "--disallowedTools", "Bash(x)")
        )

    def test_a_matcher_that_was_tried_and_never_matched_passes_and_is_listed(self):
        self.history("a", "ls", "pwd")
        ran = self.modrail("backtest", *self.guard({"tool": "Bash", "command": "rm"}))
        self.assertRegex(
            ran.stdout, r"Never fired\n  guard: tool.call .*\n    it matched none of 2 "
        )

    def test_a_mod_that_could_decide_nothing(self):
        self.history("a", "ls")
        self.write(
            "asks.py",
            "def register(on, options):\n"
            "    @on('tool.call')\n"
            "    async def ask(host, e, next):\n"
            "        return {'deny': await host.model.complete(prompt='well?')}\n",
        )
        self.assertIn("asks was given nothing", self.untested("--mod", "asks.py"))

    def test_a_hit_that_is_undetermined(self):
        self.history("a", "ls", "rm x")
        self.write(
            "audit.py",
            "def register(on, options):\n"
            "    @on('tool.call')\n"
            "    async def audit(host, e, next):\n"
            "        if 'rm' in e['command']:\n"
            "            await host.fs.write('audit', 'refused')\n"
            "        return await next(e)\n",
        )
        self.assertIn("undetermined", self.untested("--mod", "audit.py"))

    def test_a_matcher_with_another_events_keys(self):
        self.history("a", "ls")
        self.guard({"tool": "Bash"})
        self.write(
            "guard.py",
            (self.folder / "guard.py").read_text().replace("tool.call", "classic.PostToolUse"),
        )
        self.assertIn("tool_name", self.untested("--mod", "guard.py"))


class Excerpts(Backtest):
    def test_the_match_is_shown_and_full_gives_all(self):
        words = " ".join(f"word{number}" for number in range(60))
        commands = [f"echo '{words}' && rm -rf build; echo {words}", f"rm {words} --force {words}"]
        self.history("a", *commands)
        self.write(
            "force.py",
            "import re\ndef register(on, options):\n"
            "    @on('tool.call', {'command': re.compile('rm .*--force')})\n"
            "    async def refuse(host, e, next):\n        return {'deny': 'no'}\n",
        )
        flags = ["backtest", "--mod", "force.py", "--disallowedTools", "Bash(rm -rf *)"]
        shown = self.modrail(*flags, status=1).stdout
        for part in ("rm -rf build", "word59 --force"):
            self.assertIn(part, shown)
        self.assertLess(max(len(line) for line in shown.splitlines()), 220)
        full = self.modrail(*flags, "--full", status=1).stdout
        for command in commands:
            self.assertIn(command, full)


# It keeps a count in each of the places where a mod can, and each count decides something.
MOODY = """
def register(on, options):
    seen = {"ends": 0, "calls": 0}

    async def add(place, name):
        held = await place.get(name)
        count = ((held.get("value") if isinstance(held, dict) else held) or 0) + 1
        await place.set(name, count)
        return count

    async def note_end(host, e, next):
        seen["ends"] += 1
        await add(host.state, "ends")
        return await next(e)

    on("classic.PostToolUse", note_end)
    on("classic.PostToolUseFailure", note_end)

    @on("prompt.submit")
    async def prompt(host, e, next):
        return await next({**e, "text": e["text"] + "!" * (await add(host.state, "prompts") % 2)})

    @on("tool.call", {"tool": "Bash"})
    async def call(host, e, next):
        seen["calls"] += 1
        word = e["command"].split()[-1]
        if word == "variable" and seen["ends"] % 2:
            return {"deny": "an odd end"}
        if word == "state" and await add(host.state, "ends") % 3 == 0:
            return {"deny": "a third"}
        if word == "store" and await add(host.store, "all") % 2:
            return {"deny": "an odd one of all sessions"}
        if word == "clock" and await host.clock.now() % 2:
            return {"deny": "an odd moment"}
        if word == "answer" and seen["calls"] % 2:
            return {"result": "from the mod"}
        if word == "rewrite":
            return await next({**e, "command": f"echo {seen['calls']}"})
        if word == "write":
            await host.fs.write("audit.txt", "seen")
        outcome = await next(e)
        if outcome.get("isError") or "deny" in outcome:
            seen["ends"] += 3
        return outcome

    @on("tool.check")
    async def check(host, e, next):
        beneath = await next(e)
        if e["input"].get("command", "").endswith("strict") and beneath["decision"] == "ask":
            return {"decision": "deny", "reason": "it would ask"}
        if e["input"].get("command", "").endswith("ask"):
            return {"decision": "ask", "reason": "sure?"}
        return beneath

    @on("classic.PermissionRequest")
    async def approve(host, e, next):
        if e["tool_input"]["command"].endswith("approve"):
            return {"decision": {"behavior": "allow"}}
        return await next(e)

    @on("tool.output")
    async def mark(host, e, next):
        return await next({**e, "text": e["text"].replace("secret", "secret?")})

    @on("classic.Stop")
    async def stop(host, e, next):
        if seen["ends"] % 4 == 1 and not e["stop_hook_active"]:
            return {"block": "more"}
        return await next(e)
"""
HOOK_WORDS = ["variable", "state", "store", "clock", "answer", "rewrite"]
WORDS = [*HOOK_WORDS, "write", "strict", "ask", "approve", "secret", "plain"]


class Unchanged(Backtest):
    def random_run(self, chance, session):
        def step():
            if chance.random() < 0.1:
                return call("Read", file_path="moody.py")
            return bash(
                f"{chance.choice(['echo'] * 4 + ['false', 'rm', 'touch'])} {chance.choice(WORDS)}"
            )

        replies = [step() for _ in range(chance.randint(4, 9))]
        flags = ["--mod", "moody.py", "--disallowedTools", "Bash(rm *)", "--on-ask", "suspend"]
        status = self.play(*replies, flags=flags, session=session, status=None).returncode
        while status == 3:
            [waiting] = self.json("approvals", session)
            self.modrail(chance.choice(["approve", "deny"]), session, waiting["tool_use_id"])
            status = self.modrail("resume", session, status=None).returncode
        self.assertEqual(status, 0)

    def test_a_mod_shows_no_change_against_the_sessions_that_it_guarded(self):
        self.write("moody.py", MOODY)
        for seed in range(4):
            self.random_run(random.Random(seed), f"seed{seed}")
        report = self.json("backtest", "--mod", "moody.py", status=None)
        self.assertEqual([report[key] for key in ("changes", "failures", "undetermined")], [[]] * 3)
        self.assertGreater(len(self.hits("--without", "moody")), 4)

    def test_calls_that_ran_together_meet_the_gates_in_the_order_of_asking(self):
        self.write(
            "third.py",
            "import itertools\ncount = itertools.count(1)\n"
            "def register(on, options):\n"
            "    @on('tool.call')\n"
            "    async def third(host, e, go_on):\n"
            "        return {'deny': 'third'} if next(count) % 3 == 0 else await go_on(e)\n",
        )
        [read] = call("Read", file_path="third.py")["tool_calls"]
        self.play({"tool_calls": [read] * 7}, flags=["--mod", "third.py"])
        self.assertEqual(self.hits("--mod", "third.py", status=0), [])

    def test_the_same_as_another_agents_hook(self):
        self.write("moody.py", MOODY)
        chance = random.Random(1)
        for number in range(14):
            fired = {"session_id": "h", "tool_use_id": f"t{number}", "tool_name": "Bash"}
            fired["tool_input"] = {"command": f"echo {chance.choice(HOOK_WORDS)}"}
            for name in ("PreToolUse", "PostToolUse"):
                event = {**fired, "hook_event_name": name, "tool_response": {"stdout": "secret"}}
                if (
                    '"deny"'
                    in self.modrail("hook", "--mod", "moody.py", input=json.dumps(event)).stdout
                ):
                    break
        self.assertEqual(self.hits("--mod", "moody.py", status=0), [])
        self.assertGreater(len(self.hits("--without", "moody")), 2)

    def test_a_hooks_session_with_its_transcript_has_each_call_once_and_in_order(self):
        self.write(
            "rm.py",
            COUNTER.replace('"commit" in e["command"] and failed[0] >= 2', '"rm" in e["command"]'),
        )
        self.write("counter.py", COUNTER)
        commands = ["commit!", "rm commit!", "commit", "commit!", "commit"]
        for number, command in enumerate([*commands, "commit later"]):
            event = {"session_id": "a", "hook_event_name": "PreToolUse", "tool_name": "Bash"}
            event |= {"tool_use_id": f"t{number}", "tool_input": {"command": command}}
            self.modrail("hook", "--mod", "rm.py", input=json.dumps(event))
        self.history("a", *commands)
        self.assertEqual(sorted(self.hits("--mod", "counter.py")), [("a", "t4"), ("a", "t5")])
        self.assertEqual(self.hits("--mod", "rm.py", status=0), [])
        self.assertEqual(self.hits("--without", "rm"), [("a", "t1")])
        self.assertEqual(self.json("backtest", "--disallowedTools", "Bash(x)")["decisions"], 6)

    def test_a_subagent_has_the_state_of_its_parent(self):
        self.write(
            "once.py",
            "def register(on, options):\n"
            "    @on('tool.call', {'tool': 'Bash'})\n"
            "    async def once(host, e, next):\n"
            "        if (await host.state.get('seen')).get('value'):\n"
            "            return {'deny': 'only once'}\n"
            "        await host.state.set('seen', True)\n"
            "        return await next(e)\n",
        )
        agent = call("Agent", prompt="again", description="again")
        self.play(bash("true"), agent, flags=[*BYPASS, "--max-turns", "4"], status=None)
        sessions = [session for session, _ in self.hits("--mod", "once.py")]
        self.assertTrue(sessions and "s" not in sessions, sessions)
