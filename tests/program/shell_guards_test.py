"""Guards that use the shell parser, rules as matchers, and the reasons of deny rules."""

import json

from project import bash, call
from ruled import Ruled

BYPASS = ["--permission-mode", "bypassPermissions"]
PARSER = """
import json

def register(on, options):
    @on("tool.call")
    async def show(host, e, next):
        return {"result": json.dumps(await host.shell.parse(e["command"]))}
"""
FORCED = [
    "git push -f",
    "/usr/bin/git -C . 'push' origin main -uf",
    "ls && sudo env A=1 sh -c 'git push --force-with-lease=main'",
    "git push origin +main",
    'F=--force; echo "$(git push $F)"',
    "$CC x.c; git push -f",
]
HARMLESS = ["git push -of", "echo git push -f", "git commit -m 'push -f'; git push", "$CC -f"]


class Guarded(Ruled):
    def refusals(self, calls, *flags, session="s"):
        """The reason for which each call was refused, or None."""
        replies = [bash(each) if isinstance(each, str) else each for each in calls]
        self.play(*replies, flags=[*BYPASS, *flags], session=session)
        reasons = {
            each["tool_use_id"]: each["reason"] for each in self.records("call.denied", session)
        }
        return [reasons.get(f"call_{number + 1}_1") for number in range(len(calls))]


class Parser(Guarded):
    def parse(self, *commands):
        self.play(*map(bash, commands), flags=["--mod", self.write("parser.py", PARSER)])
        self.assert_replays("s", "--mod", "parser.py")
        answers = self.records("call.answered")
        return [json.loads(each["result"]["content"][0]["text"]) for each in answers]

    def test_a_command_is_told_in_parts(self):
        [line] = self.parse("""sudo -u me /bin/git -C x commit -am "it's -f" a <in >>"$HOME/o" """)
        self.assertEqual((line["isComplete"], line["isKnown"]), (True, True))
        sudo, git = line["commands"]
        self.assertEqual((sudo["program"], sudo["subcommand"]), ("sudo", None))
        self.assertEqual(sudo["flags"], ["-u"])
        self.assertEqual(
            sudo["redirects"], [{"path": "in", "writes": False}, {"path": "~/o", "writes": True}]
        )
        self.assertEqual(
            git,
            {
                "program": "git",
                "args": ["-C", "x", "commit", "-am", "it's -f", "a"],
                "subcommand": "commit",
                "flags": ["-a", "--all", "-m", "--message"],
                "operands": ["a"],
                "redirects": [],
                "isKnown": True,
            },
        )

    def test_every_command_that_would_run_is_listed(self):
        wanted = {
            "a | b && (c; d $(e)) || bash -c 'f `g`'": "a b c e d bash g f",
            "find . -exec a {} + | xargs -n1 timeout 5 b": "find a xargs timeout b",
            "for p in a b; do $p; done; cat <<E\nc\nE": "a b cat",
            "# a": "",
        }
        lines = self.parse(*wanted)
        programs = [" ".join(each["program"] for each in line["commands"]) for line in lines]
        self.assertEqual(programs, list(wanted.values()))

    def test_flags_are_split_as_their_program_would(self):
        wanted = {
            "tar -xzf a --file=b -- -c": (["-x", "-z", "-f", "--file"], ["a", "-c"]),
            "find . -name x -delete": (["-name", "-delete"], [".", "x"]),
            "rm --rec - *.o": (["-r", "-R", "--recursive"], ["-", "*.o"]),
            "head -20 é $'\\xff'": (["-20"], ["é", "\ufffd"]),
            "gh pr create -t -f": (["-t"], ["create", "-f"]),
        }
        commands = [line["commands"][0] for line in self.parse(*wanted)]
        self.assertEqual([(c["flags"], c["operands"]) for c in commands], list(wanted.values()))

    def test_what_the_text_does_not_tell_is_marked(self):
        word, target, alias, program, piped, broken = self.parse(
            'ls; rm "$X"/a', ">$X", "git -c alias.p=push p", "$X; env rm a", "a | sh", "echo 'a"
        )
        self.assertEqual([each["isKnown"] for each in word["commands"]], [True, False])
        self.assertEqual(word["commands"][1]["args"], ['"$X"/a'])
        for line in (word, target, alias):
            self.assertEqual((line["isComplete"], line["isKnown"]), (True, False))
        for line in (program, piped, broken):
            self.assertEqual((line["isComplete"], line["isKnown"]), (False, False))
        self.assertEqual([each["program"] for each in program["commands"]], ["$X", "env", "rm"])


class Templates(Guarded):
    def test_each_refuses_forced_pushes_however_they_are_written(self):
        for language in ("ts", "py"):
            self.modrail("mod", "new", language, "--lang", language)
            self.modrail("mod", "test", language)
            calls = [*FORCED, "git push $(cat flags)", *HARMLESS]
            self.assertEqual(
                self.refusals(
                    calls, "--mod", f"{language}/{language}.{language}", session=language
                ),
                ["no forced pushes"] * len(FORCED)
                + ["push alone, in plain words"]
                + [None] * len(HARMLESS),
            )

    def test_no_other_spelling_gets_past_one(self):
        self.refusals([*FORCED, "git push $(cat flags)", "cd . && git push -f | tail -1"])
        for language in ("ts", "py"):
            self.modrail("mod", "new", language, "--lang", language)
            mod = f"{language}/{language}.{language}"
            report = self.json("backtest", "--mod", mod, "--respell", status=1)
            self.assertEqual((len(report["changes"]), report["escapes"]), (len(FORCED) + 2, []))
            self.assertGreater(report["respellings"], 100)


class Matchers(Guarded):
    def mod(self, event, matcher, answer=None):
        answer = answer or {"deny": "selected"}
        text = f"def register(on, _):\n  on({event!r}, {matcher!r}, lambda *_: {answer!r})\n"
        return ["--mod", self.write("m.py", text)]

    def test_a_rule_selects_any_part_of_a_command_and_what_may_be_one(self):
        selected = ["ls | nice git -C . push", "git $VERB", "$X", "rm x -fr"]
        others = ["git pull", "echo git push", "rm -r x", call("Read", file_path="git push")]
        mod = self.mod("tool.call", ["Bash(git push *)", "Bash(rm -rf *)"])
        self.assertEqual(self.refusals(selected + others, *mod), ["selected"] * 4 + [None] * 4)
        self.assert_replays("s", *mod)

    def test_a_path_is_measured_from_the_sessions_project_in_a_backtest_too(self):
        self.write("src/a", "")
        calls = [
            call("Write", file_path=str(self.folder / "lib/../src/b"), content=""),
            call("Write", file_path="lib/src/b", content=""),
            call("Read", file_path="src/a"),
            "cd src",
            call("Write", file_path="c", content=""),
        ]
        mod = self.mod("tool.call", "Edit(/src/**)")
        self.assertEqual(self.refusals(calls, *mod), ["selected", None, None, None, "selected"])
        self.refusals(calls, session="free")
        report = self.json("backtest", "free", *mod, cwd=self.home, status=None)
        self.assertEqual(
            [each["tool_use_id"] for each in report["changes"]], ["call_1_1", "call_5_1"]
        )

    def test_a_rule_works_on_each_event_about_a_call(self):
        classic = "PreToolUse PermissionRequest PermissionDenied PostToolUse PostToolUseFailure"
        events = ["tool.call", "tool.check", "tool.run", *(f"classic.{e}" for e in classic.split())]
        text = f"""
async def note(host, e, next):
    await host.ui.log(next.event)
    return await next(e)

def register(on, options):
    for event in {events!r}:
        on(event, "Bash(ls *)", note)
    on("*", "Bash(pwd)", note)
"""
        flags = ["--mod", self.write("m.py", text), "--on-ask", "deny"]
        commands = ["true", "false", "touch a", "ls", "ls none", "ls; touch a", "pwd"]
        self.play(*map(bash, commands), flags=flags)
        before = ["tool.call", "classic.PreToolUse", "tool.check"]
        ran = [*before, "tool.run", "classic.PostToolUse"]
        self.assertEqual(
            [each["text"] for each in self.records("notice.logged")],
            [
                *ran,
                *[*before, "tool.run", "classic.PostToolUseFailure"],
                *[*before, "classic.PermissionRequest", "classic.PermissionDenied"],
                *ran,
            ],
        )

    def test_a_backtest_tests_a_rule_only_with_calls_of_its_tools(self):
        self.refusals(["ls", call("Write", file_path="a", content="")])
        statuses = {"Bash(git push *)": 0, "Edit(src/**)": 0, "Read(.env)": 1, "mcp__shop": 1}
        for rule, status in statuses.items():
            report = self.json("backtest", *self.mod("tool.call", rule), status=status)
            self.assertEqual((report["changes"], len(report["never_fired"])), ([], 1), rule)

    def test_a_rule_and_the_parser_work_under_modrail_hook(self):
        self.modrail("mod", "new", "guard", "--lang", "py")
        event = {"hook_event_name": "PreToolUse", "session_id": "h", "cwd": str(self.folder)}
        for number, command in enumerate(("env git push -f", "git push")):
            use = {"tool_name": "Bash", "tool_input": {"command": command}}
            given = json.dumps({**event, **use, "tool_use_id": f"t{number}"})
            shown = self.modrail("hook", "--mod", "guard/guard.py", input=given).stdout
            self.assertEqual("no forced pushes" in shown, number == 0, shown)

    def test_a_rule_that_cannot_work_is_an_error_at_loading(self):
        for event, matcher, message in [
            ("tool.call", "bash(git push *)", "names no tool; write Bash"),
            ("tool.call", ["Read", "Bash(git push"], "write Bash(git push)"),
            ("tool.call", "Edit|Write", "outside the grammar"),
            ("tool.call", "WebSearch(cats)", "never matches"),
            ("tool.call", f"Edit({self.folder}/src/**)", "for an absolute path write"),
            ("tool.call", [], "an empty list"),
            ("tool.call", ["Bash", 1], "or a list of rules"),
            ("classic.Stop", "Bash", "only events that have a tool and its input"),
            ("tool.output", "Bash", "only events that have a tool and its input"),
        ]:
            ran = self.play(flags=self.mod(event, matcher), status=None)
            self.assertNotEqual(ran.returncode, 0, matcher)
            self.assertIn(message, ran.stderr)


class Reasons(Guarded):
    REASON = "Open a pull request; see the rule in other.json. Write to Zoë."

    def settings(self, name="rules.json", **permissions):
        return ["--settings", self.write(name, {"permissions": permissions})]

    def explained(self, name="rules.json"):
        reasons = {"Bash(git push *)": self.REASON, "Read(.env)": "Use .env.example."}
        return self.settings(name, deny=["Bash(git *)", *reasons], reasons=reasons)

    def test_the_model_and_why_are_told_the_reason(self):
        self.write("sub/.env", "")
        flags = [*self.explained(), "--on-ask", "deny"]
        calls = ["git push", "$X", call("Read", file_path=".env"), "cat $F", "git log"]
        push, unreadable, read, doubtful, other = self.refusals(calls, *flags)
        cited = f"it matches the deny rule Bash(git push *) in {self.folder}/rules.json"
        self.assertEqual(push, f"{cited}. The rule's reason: {self.REASON}")
        self.assertIn(self.REASON, unreadable)
        self.assertIn("Use .env.example.", read)
        self.assertIn("Use .env.example.", doubtful)
        self.assertEqual(other, cited.replace("git push", "git"))
        self.assertIn(self.REASON, self.modrail("why", "s", "call_1_1").stdout)
        self.assert_replays("s")

    def test_a_backtest_shows_the_reason_and_still_knows_the_rules_file(self):
        self.refusals(["git push"], session="free")
        shown = self.modrail("backtest", "free", *self.explained(), status=None).stdout
        self.assertIn(self.REASON, shown)
        self.refusals(["git push"], *self.explained())
        for name, changes in (("rules.json", 1), ("other.json", 0)):
            emptied = self.settings(name, deny=["Bash(rm *)"])
            report = self.json("backtest", "s", *emptied, status=None)
            self.assertEqual(len(report["changes"]), changes, name)

    def test_a_reason_that_cannot_be_given_is_reported_and_the_rules_hold(self):
        for key, reasons, message in [
            ("reasons", {"Bash(git push:*)": "a"}, "is the reason for no rule"),
            ("reasons", {"Bash(ls *)": "a"}, "is the reason for no rule"),
            ("reasons", {"Bash(git push *)": ["a"]}, "string"),
            ("reasons", {"Bash(git push *)": "a" * 2001}, "at most 2000 bytes"),
            ("reasons", ["a"], "object"),
            ("reason", {"Bash(git push *)": "a"}, 'write "reasons"'),
        ]:
            flags = self.settings(deny=["Bash(git push *)"], ask=["Bash(ls *)"], **{key: reasons})
            self.assertIn(message, self.modrail("check", *flags, status=None).stdout)
        self.assertIn("deny rule", self.refusals(["git push"], *flags)[0])
