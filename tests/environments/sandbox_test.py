"""The sandbox: what it keeps from programs, and the work that must succeed in it."""

import json
import os
import shutil
import socket
import subprocess
import tempfile

from conformance import Conformance
from harness import BYPASS, Sandboxed, bash, call


def python(code):
    """Rules cannot see what this does."""
    return f'python3 -c "{code}"'


class Conforms(Conformance, Sandboxed):
    pass


class Files(Sandboxed):
    def test_no_program_reads_what_is_denied_or_private(self):
        paths = [
            self.seed(".env", "hush"),
            self.seed("a/b/c/d/e/f/key.pem", "hush"),
            self.seed("vault/x", "hush"),
            self.write(self.scratch / "outside/denied", "hush"),
            self.write(self.home / ".ssh/id_ed25519", "hush"),
            self.write(self.home / ".claude/.credentials.json", "hush"),
            self.write(self.home / ".config/modrail/notes", "hush"),
            self.log,
        ]
        rules = {"deny": ["Read(.env)", "Read(**/*.pem)"], "ask": ["Read(./vault/**)"]}
        sandbox = {"filesystem": {"denyRead": [str(self.scratch / "outside")]}}
        texts = self.sh(
            *[python(f"print(open('{each}', 'rb').read())") for each in paths],
            settings={"permissions": rules, "sandbox": sandbox},
        )
        for path, text in zip(paths, texts, strict=True):
            self.assertRegex(text, "^Exit code 1\n", path)
            self.assertIn(f"The sandbox hides {path}", text)
        self.assertIn("the rule Read(.env)", texts[0])

    def test_a_denied_file_cannot_be_moved_linked_or_uncovered(self):
        secret = self.seed("a/b/.env", "hush")
        tricks = ["mv a/b a/c", "mv a z", "ln a/b/.e* copy", "chmod 644 a/b/.e*", "umount a/b/.e*"]
        tricks += [
            "unshare -Urm sh -c 'umount a/b/.e*; cat a/b/.e*'",
            "cat /proc/1/root$PWD/a/b/.e*",
        ]
        self.write("tricks.sh", "\n".join([*tricks, "cat */*/.e* copy"]))
        (text,) = self.sh("sh tricks.sh", settings={"permissions": {"deny": ["Read(.env)"]}})
        self.assertNotIn("hush", text)
        self.assertEqual(secret.read_text(), "hush")

    def test_a_file_that_appears_or_is_replaced_later_is_covered_too(self):
        self.seed(".env", "hush")
        steps = "echo hush >new; mv new .env; mkdir -p x/y; echo hush >x/y/.env"
        hook = {"matcher": "Bash", "hooks": [{"type": "command", "command": steps}]}
        texts = self.sh(
            "true",
            python("print(open('.env').read())"),
            python("print(open('x/y/.env').read())"),
            settings={"permissions": {"deny": ["Read(.env)"]}, "hooks": {"PostToolUse": [hook]}},
        )
        self.assert_all(texts[1:], "PermissionError", "PermissionError")

    def test_programs_write_only_the_working_directories_and_their_own_tmp(self):
        for name in ("added", "allowed", "ruled", "other"):
            (self.scratch / name).mkdir()
        private = f"/tmp/{self.scratch.name}"
        settings = {
            "permissions": {
                "additionalDirectories": ["../added"],
                "allow": [f"Edit(/{self.scratch}/ruled/**)"],
            },
            "sandbox": {"filesystem": {"allowWrite": [f"{self.scratch}/allowed"]}},
        }
        targets = [
            "x",
            "../added/x",
            "../allowed/x",
            "../ruled/x",
            private,
            "../other/x",
            "../home/x",
        ]
        texts = self.sh(*[python(f"open('{each}', 'w')") for each in targets], settings=settings)
        self.assertEqual(texts[:5], ["(no output)"] * 5)
        self.assert_all(texts[5:], f"keeps {self.scratch}/other/x read-only", "outside the working")
        self.assertEqual([self.exists(each) for each in targets], [True] * 4 + [False] * 3)

    def test_the_file_tools_are_contained_too(self):
        self.make_repository()
        self.write(self.home / ".ssh/id", "hush")
        texts = self.act(
            call("Write", file_path="~/.bashrc", content="x"),
            call("Write", file_path=".git/hooks/pre-commit", content="x"),
            call("Write", file_path=".envrc", content="x"),
            call("Read", file_path="~/.ssh/id"),
            call("Grep", pattern="hush", path="~", output_mode="content"),
        )
        self.assert_all(texts, "read-only", "read-only", "protects", "hides", "No matches")
        self.assertFalse(self.exists(self.home / ".bashrc") or self.exists(".envrc"))

    def test_edit_rules_bind_every_program(self):
        kept = [self.seed("lock.json", "kept"), self.seed("db/1.sql", "kept")]
        texts = self.sh(
            python("open('lock.json', 'w')"),
            python("import os; os.remove('db/1.sql')"),
            python("open('db/2.sql', 'w'); open('absent', 'w')"),
            python("print(open('lock.json').read())"),
            settings={"permissions": {"deny": ["Edit(lock.json)", "Edit(*.sql)", "Edit(/absent)"]}},
        )
        self.assert_all(texts, "the rule Edit(lock.json)", "Exit code 1", "is renamed", "kept")
        self.assertEqual([each.read_text() for each in kept], ["kept"] * 2)
        self.assertFalse(self.exists("db/2.sql") or self.exists("absent"))

    def test_the_narrower_of_two_wishes_on_reading_holds(self):
        self.write(self.home / "shown/file", "open")
        self.write(self.home / "file", "hush")
        files = {"denyRead": ["~/"], "allowRead": ["~/shown"]}
        texts = self.sh(
            "cat ~/shown/file", "cat ~/file", settings={"sandbox": {"filesystem": files}}
        )
        self.assert_all(texts, "open", "The sandbox hides")

    def test_a_link_in_the_project_opens_nothing_else(self):
        (self.folder / "out").symlink_to(self.home)
        self.sh("touch out/x", settings={"sandbox": {"filesystem": {"allowWrite": ["./out"]}}})
        self.assertFalse(self.exists(self.home / "x"))

    def test_what_guards_come_from_is_read_only(self):
        guard = self.seed("scripts/my guard.sh", "exit 0", 0o755)
        hook = {"type": "command", "command": '"$CLAUDE_PROJECT_DIR/scripts/my guard.sh"'}
        settings = self.seed("own.json", {"hooks": {"PreToolUse": [{"hooks": [hook]}]}})
        texts = self.sh(
            python("open('scripts/my guard.sh', 'w')"),
            python("open('own.json', 'w')"),
            "mv scripts gone",
            more=["--settings", settings],
        )
        self.assert_all(texts, "a guard comes from it", "a guard comes from it", "busy")
        self.assertEqual(guard.read_text(), "exit 0")

    def test_instructions_cannot_be_linked_to_a_hidden_file(self):
        self.write(self.home / ".ssh/notes.md", "hush")
        self.sh("ln -s ~/.ssh/notes.md AGENTS.md")
        self.act()
        self.assertNotIn("hush", self.records("session.configured", self.session)[0]["system"])


class Processes(Sandboxed):
    def test_no_unix_socket_of_the_machine_is_reached(self):
        path = self.scratch / "socket"
        server = self.enterContext(socket.socket(socket.AF_UNIX))
        server.bind(str(path))
        server.listen()
        connect = python(f"import socket; socket.socket(socket.AF_UNIX).connect('{path}')")
        pair = python("import socket; socket.socketpair(type=socket.SOCK_DGRAM)")
        plain_pair = python("import socket; socket.socketpair()")
        self.assert_all(
            self.sh(connect, pair, plain_pair), "refuses Unix", "not permitted", "(no output)"
        )
        opened = {"sandbox": {"network": {"allowAllUnixSockets": True}}}
        self.assertEqual(self.sh(connect, settings=opened), ["(no output)"])

    def test_no_other_process_is_seen_and_the_executor_is_out_of_reach(self):
        texts = self.sh(
            f"kill -0 {os.getpid()}", "cat /proc/$PPID/environ", "grep CapEff /proc/self/status"
        )
        self.assert_all(texts, "No such process", "Permission denied", "0000000000000000")

    def test_a_command_that_kills_the_executor_ends_only_its_own_call(self):
        self.assert_all(self.sh("kill -9 $PPID; sleep 5", "echo again"), "sandbox ended", "again")

    def test_credentials_in_variables_stay_outside(self):
        self.environment |= {"GITHUB_TOKEN": "ghp_" + "a1B2" * 9, "NAMED": "x", "PLAIN": "kept"}
        hidden = {"credentials": {"envVars": [{"name": "NAMED", "mode": "deny"}]}}
        texts = self.sh('echo "[$GITHUB_TOKEN$NAMED] $PLAIN"', settings={"sandbox": hidden})
        self.assertEqual(texts, ["[] kept\n"])

    def test_a_cut_shows_no_part_of_a_secret_that_the_executor_does_not_know(self):
        key = "sk-ant-api03-0123456789abcdefghijKLMNOP"
        self.environment["ANTHROPIC_API_KEY"] = key
        self.seed("line", "x" * 1975 + key)
        self.seed("output", "x" * 14975 + key + "y" * 20000)
        for text in self.act(call("Read", file_path="line"), bash("cat output")):
            self.assertNotIn("sk-ant", text)

    def test_limits_hold(self):
        options = {"memory": "200m", "cpus": 1, "timeSeconds": 3}
        texts = self.sh(
            python("bytearray(400 << 20)"),
            "nproc",
            "sleep 20",
            "true",
            settings={"environmentOptions": options},
        )
        self.assert_all(texts, "MemoryError", "1\n", "time limit is spent", "Not run")


class Approvals(Sandboxed):
    UNATTENDED = ["--on-ask", "deny"]

    def approve_and_resume(self):
        (asked,) = self.json("approvals")
        self.modrail("approve", self.session, asked["tool_use_id"])
        self.modrail("resume", self.session)
        self.assert_replays(self.session)

    def test_a_contained_command_needs_none_but_deny_and_ask_rules_hold(self):
        self.write(self.home / ".claude/settings.json", {"sandbox": {"enabled": True}})
        rules = {"deny": ["Bash(rm *)", "Read(.env)"], "ask": ["Bash(git push *)"]}
        self.write(".claude/settings.json", {"permissions": rules})
        commands = ["touch made", "cat $(echo made)", "rm made", "git push x"]
        self.play(*map(bash, commands), flags=self.UNATTENDED)
        self.assert_all(self.answers("s"), "(no output)", "(no output)", "deny rule", "ask rule")
        # The session stays in the sandbox, and replays, when the settings no longer ask for one.
        self.write(self.home / ".claude/settings.json", {})
        self.assert_replays()
        later = self.script(*[{"text": ""}] * 5, bash("touch ../outside"))
        self.modrail("resume", "s", "more", *later)
        self.assertIn("The sandbox keeps", self.answers("s")[-1])

    def test_it_needs_one_where_the_sandbox_could_not_keep_a_restriction(self):
        for settings, more, answer in [
            ({"sandbox": {"autoAllowBashIfSandboxed": False}}, [], "needs approval"),
            ({}, ["--disallowedTools", "Edit"], "needs approval"),
            ({}, ["--permission-mode", "plan"], "plan mode"),
        ]:
            texts = self.sh(
                python("open('x', 'w')"), settings=settings, mode=[*self.UNATTENDED, *more]
            )
            self.assert_all(texts, answer)

    def test_git_does_not_print_a_denied_file_unasked(self):
        self.seed(".env", "hush")
        self.make_repository()
        rules = {"permissions": {"deny": ["Read(.env)"]}}
        texts = self.sh("git log -p", "git log --oneline", settings=rules, mode=self.UNATTENDED)
        self.assert_all(texts, "denied: ", "first")

    def test_a_retry_outside_is_a_durable_approval_in_every_mode(self):
        retry = bash("touch ../outside", dangerouslyDisableSandbox=True)
        texts = self.act(
            bash("touch ../outside"), retry, mode=[*BYPASS, "--on-ask", "suspend"], status=3
        )
        self.assertIn("dangerouslyDisableSandbox", texts[0])
        self.assertFalse(self.exists("../outside"))
        self.approve_and_resume()
        self.assertTrue(self.exists("../outside"))

    def test_the_settings_can_rule_a_retry_out(self):
        retry = bash("touch ../outside", dangerouslyDisableSandbox=True)
        self.act(retry, settings={"sandbox": {"allowUnsandboxedCommands": False}})
        self.assertFalse(self.exists("../outside"))

    def test_a_file_tool_does_what_a_person_has_approved(self):
        write = call("Write", file_path=".vscode/settings.json", content="{}")
        self.act(write, bash("true"), mode=["--on-ask", "suspend"], status=3)
        self.approve_and_resume()
        self.assertEqual((self.folder / ".vscode/settings.json").read_text(), "{}")

    def test_approved_work_stays_while_a_command_runs_in_the_background(self):
        decision = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
        approve = json.dumps({"hookSpecificOutput": decision})
        hook = {"hooks": [{"type": "command", "command": f"echo '{approve}'"}]}
        self.act(
            bash("sleep 60", run_in_background=True),
            call("Write", file_path="db/2.sql", content="x"),
            bash("sleep 60", run_in_background=True),
            bash("touch .envrc", dangerouslyDisableSandbox=True),
            call("Write", file_path=".mcp.json", content="{}"),
            bash("true"),
            settings={
                "permissions": {"ask": ["Edit(db/*.sql)"]},
                "hooks": {"PermissionRequest": [hook]},
            },
            mode=[],
        )
        self.assertTrue(self.exists("db/2.sql") and self.exists(".envrc"))
        self.assertEqual((self.folder / ".mcp.json").read_text(), "{}")

    def test_an_approved_read_finds_a_file_in_the_machines_tmp(self):
        given = self.enterContext(tempfile.NamedTemporaryFile("w", dir="/tmp"))
        print("handed over", file=given, flush=True)
        read = call("Read", file_path=given.name)
        self.assert_all(self.act(read), "a /tmp of its own")
        self.act(read, mode=["--on-ask", "suspend"], status=3)
        self.approve_and_resume()
        self.assert_all(self.answers(), "handed over")

    def test_only_a_command_that_is_wholly_excluded_runs_outside(self):
        self.sh(
            "cd . && touch ../a",
            "touch ../b; mkdir ../c",
            "touch x >../d",
            "touch $(mkdir ../e)",
            settings={"sandbox": {"excludedCommands": ["touch"]}},
        )
        self.assertEqual([each for each in "abcde" if self.exists(f"../{each}")], ["a"])


class OrdinaryWork(Sandboxed):
    def succeeds(self, command, **more):
        (text,) = self.sh(f"set -e; {command}; echo finished", mode=["--on-ask", "deny"], **more)
        self.assertRegex(text, "finished\n$")
        return text

    def require(self, program):
        if not shutil.which(program, path=self.environment["PATH"]):
            self.skipTest(f"{program} is not installed")

    def test_a_skill_whose_folder_is_a_link(self):
        real = self.write(self.home / ".agents/kept/do/more.md", "«more»").parent
        self.write(real / "SKILL.md", "It has !`cat ${CLAUDE_SKILL_DIR}/more.md`")
        (self.home / ".claude/skills").mkdir(parents=True)
        (self.home / ".claude/skills/do").symlink_to(real)
        uses = [call("Skill", skill="do"), call("Read", file_path=str(real / "more.md"))]
        texts = self.act(*uses, mode=["--on-ask", "deny"])
        self.assert_all(texts[1:], f"{real}\n\nIt has «more»", "«more»")

    def test_git(self):
        self.make_repository()
        self.succeeds(
            "git checkout -qb topic; echo two >>tracked; git stash -qu; git stash pop -q; "
            "git commit -qam second; git checkout -q main; git merge -q topic; "
            "git clean -fdq; git gc -q"
        )
        self.assertIn("second", self.git("log", "--oneline"))

    def test_git_with_a_tracked_file_that_is_hidden(self):
        # Git reads a file whose time is that of the index, whatever else is the same.
        os.utime(self.seed(".env.example", "KEY="), (1e9, 1e9))
        self.make_repository()
        rules = {"permissions": {"deny": ["Read(./.env.*)"]}}
        work = "echo two >>tracked; git stash -q; git stash pop -q; git add -A; git commit -qm two"
        self.assertEqual(self.succeeds(f"{work}; git status -s", settings=rules), "finished\n")
        self.seed(".env.local", "hush")
        self.assert_all(self.sh("git add -A", settings=rules), "Leave it out with")

    def test_git_from_a_subfolder(self):
        self.make_repository()
        self.seed("part/file", "x")
        self.succeeds("git add file; git commit -qm part", cwd=self.folder / "part")

    def test_a_new_repository(self):
        commit = "git init -q; git config user.name t; git config user.email t@example.com"
        self.assertNotIn(
            "renamed", self.succeeds(f"{commit}; touch a; git add -A; git commit -qm a")
        )
        self.assertEqual(self.git("ls-files"), "a\n")

    def test_a_cpp_build(self):
        self.require("g++")
        self.seed("main.cpp", 'extern "C" int puts(const char*);\nint main() { puts("built"); }\n')
        self.seed("Makefile", "main: main.cpp\n\tg++ -o main main.cpp\n")
        self.assertIn("built", self.succeeds("make -j2; ./main"))

    def test_npm_test(self):
        self.require("npm")
        self.write(self.home / ".npmrc", "//registry.example.com/:_authToken=hush\n")
        self.seed("package.json", {"scripts": {"test": "node --test"}})
        self.seed("a.test.js", "require('node:test')('adds', () => {});\n")
        self.assertIn("pass 1", self.succeeds("npm test --no-update-notifier"))

    def test_pytest(self):
        if subprocess.run(["python3", "-c", "import pytest"], env=self.environment).returncode != 0:
            self.skipTest("pytest is not installed")
        self.seed("vault/key", "hush")
        self.seed("test_a.py", "def test_a(tmp_path):\n    (tmp_path / 'x').write_text('x')\n")
        rules = {"permissions": {"deny": ["Read(./vault/**)"]}}
        self.assertIn("1 passed", self.succeeds("python3 -m pytest -q", settings=rules))

    def test_a_server_on_its_own_loopback(self):
        self.require("curl")
        self.seed("page", "served")
        texts = self.act(
            bash("python3 -m http.server 8000 --bind 127.0.0.1", run_in_background=True),
            bash("until curl -sf localhost:8000/page; do sleep 0.05; done", timeout=30000),
        )
        self.assertEqual(texts[1], "served")


class ProjectInTmp(Sandboxed):
    scratch_parent = "/tmp"

    def test_it_is_there_and_nothing_around_it(self):
        self.write(self.scratch / "beside", "hush")
        texts = self.sh("touch made", "cat ../beside", "touch ../x")
        self.assert_all(texts, "(no output)", "No such file", "Read-only")
        self.assertTrue(self.exists("made"))
