"""What restricts a file of the project restricts its copies in worktrees, in every environment."""

import os

from harness import Placed, Sandboxed, bash, call

COPY = ".claude/worktrees/w"
ASKING = ["--permission-mode", "acceptEdits", "--on-ask", "deny"]
# No rule can tell from this which file it opens.
PROGRAM = """import sys
for name in sys.stdin.read().split():
    try:
        print(name, open(name, sys.argv[1]).read() if sys.argv[1] == "r" else open(name, "a").mode)
    except OSError:
        print(name, "refused")
"""


def read(path):
    return call("Read", file_path=str(path))


def write(path):
    return call("Write", file_path=str(path), content="new")


def opens(mode, *names):
    return bash(f"echo {' '.join(names)} | python3 open.py {mode}")


def denying(*rules):
    return {"permissions": {"deny": list(rules)}}


class WithCopies(Placed):
    git = Sandboxed.git
    make_repository = Sandboxed.make_repository

    def setUp(self):
        super().setUp()
        # Then "~" can name the project.
        self.folder = self.root = self.folder.rename(self.home / self.folder.name)
        self.write("keys/a.pem", "SECRET\n")
        self.write("open.py", PROGRAM)

    def add_worktree(self, path=COPY):
        self.git("worktree", "add", "-q", str(path))

    def spellings(self):
        starts = [f"/{self.folder}", f"~/{self.folder.name}", "", "~/*", "//**"]
        return [f"{start}/keys/{end}" for start in starts for end in ("a.pem", "*.pem")]


class Rules(WithCopies):
    def test_each_anchor_covers_each_kind_of_copy(self):
        self.make_repository()
        copies = [COPY, "trees/v", self.scratch / "beside"]
        for each in copies:
            self.add_worktree(each)
        for pattern in self.spellings():
            calls = [
                read(f"{each}/{name}") for each in copies for name in ("keys/a.pem", "tracked")
            ]
            texts = self.act(*calls, settings=denying(f"Read({pattern})"))
            self.assert_all(texts, *["matches the deny rule", "one"] * 3)
        self.assert_replays(self.session)

    def test_every_way_to_the_copy_is_judged(self):
        self.make_repository()
        self.add_worktree()
        (self.folder / "link").symlink_to(f"{COPY}/keys")
        commands = ["cat link/a.pem", f"cat {COPY}/k*/*", "grep -r SECRE .claude"]
        commands += [f"cd {COPY} && git show HEAD:keys/a.pem"]
        searches = [call("Grep", pattern="SECRE", path=COPY, output_mode="content")]
        searches += [call("Glob", pattern="**/*.pem", path=COPY)]
        texts = self.act(
            *map(bash, commands),
            write(f"{COPY}/keys/a.pem"),
            *searches,
            settings=denying(f"Read(/{self.folder}/keys/a.pem)"),
            mode=ASKING,
        )
        self.assert_all(texts[:5], *["the deny rule"] * 5)
        self.assertNotIn("a.pem", "".join(texts[5:]))
        self.assertNotIn(b"SECRET", self.stored_bytes())

    def test_a_mention_and_a_snapshot_leave_it_out(self):
        self.make_repository()
        self.add_worktree("trees/v")
        flags = self.flags(denying(f"Read(/{self.folder}/keys/a.pem)"))
        self.write("change.sh", "echo two | tee -a trees/v/keys/a.pem trees/v/tracked")
        script = self.script(bash("sh change.sh"))
        self.modrail("run", "See @trees/v/keys/a.pem", "--session", "s", *script, *flags)
        self.assertNotIn(b"SECRET", self.stored_bytes())
        changes = self.modrail("changes", "s").stdout
        self.assertIn("+two", changes)
        self.assertNotIn("SECRET", changes)

    def test_a_session_within_the_worktree_and_one_in_a_subfolder(self):
        self.make_repository()
        self.add_worktree()
        self.add_worktree("keys/.claude/worktrees/v")
        whole = denying(f"Read(/{self.folder}/keys/a.pem)")
        texts = self.act(read("keys/a.pem"), settings=whole, cwd=self.folder / COPY)
        inner = ".claude/worktrees/v"
        texts += self.act(
            read(f"{inner}/keys/a.pem"),
            read(f"{inner}/tracked"),
            settings=denying("Read(./a.pem)", f"Read(/{self.folder}/tracked)"),
            cwd=self.folder / "keys",
        )
        self.assert_all(texts, *["matches the deny rule"] * 3)

    def test_an_ask_rule_and_a_protected_path_follow_and_an_allow_rule_does_not(self):
        rules = {"allow": ["Edit(notes/a)", "Edit(**/*.json)"], "ask": ["Read(~/*/keys/**)"]}
        self.write("guards.json", {"permissions": rules})
        self.make_repository()
        self.add_worktree()
        names = ["notes/a", "guards.json", ".claude/settings.json", ".git", "plain.json"]
        texts = self.act(
            read(f"{COPY}/keys/a.pem"),
            *(write(f"{COPY}/{name}") for name in names),
            mode=["--on-ask", "deny", "--settings", "guards.json"],
        )
        self.assert_all(texts, "the ask rule", "no allow rule", *["protected"] * 3, "plain.json")
        self.assertTrue(self.exists(f"{COPY}/plain.json"))


class InTheSandbox(WithCopies, Sandboxed):
    def worktrees(self):
        return list(self.folder.glob(".claude/worktrees/*"))

    def subagent(self, *replies, **more):
        """Gives what the subagent read of its calls. `self.told` has what its parent read."""
        script = self.write(self.scratch / "subagent.json", [*replies, {"text": "done"}])
        agent = f"---\nname: loner\ndescription: d\nmodel: script/{script}\n---\nWork."
        self.write(self.home / ".claude/agents/loner.md", agent)
        order = call("Agent", prompt="work", subagent_type="loner", isolation="worktree")
        self.told = self.act(order, **more)[-1]
        return self.answers(self.records("agent.spawned", self.session)[0]["agent_id"])

    def test_each_spelling_hides_the_copies(self):
        self.make_repository()
        copies = [COPY, "trees/v", str(self.scratch / "beside")]
        for each in copies:
            self.add_worktree(each)
        hiding = [denying(f"Read({each})") for each in self.spellings()[:-2]]
        hiding += [{"sandbox": {"filesystem": {"denyRead": ["keys"]}}}]
        for settings in hiding:
            names = [f"{each}/{name}" for each in copies for name in ("keys/a.pem", "tracked")]
            [text] = self.act(opens("r", *names), settings=settings)
            self.assertEqual((text.count("pem refused"), text.count("one\n")), (3, 3), settings)

    def test_instructions_import_no_copy_of_a_hidden_file(self):
        self.make_repository()
        self.add_worktree("trees/v")
        self.write("CLAUDE.md", "@trees/v/keys/a.pem @trees/v/open.py")
        self.act(settings={"sandbox": {"filesystem": {"denyRead": ["keys"]}}})
        self.assertIn(b"import sys", self.stored_bytes())
        self.assertNotIn(b"SECRET", self.stored_bytes())

    def test_a_new_one_is_guarded_as_the_project_is_and_git_commits_there(self):
        guarded = ["deps.lock", "prod/a", "guard.sh", ".claude/settings.json", "lib/.envrc", ".git"]
        for name in guarded[:-1]:
            self.write(name, "{}")
        self.make_repository()
        settings = denying(f"Read(/{self.folder}/keys/a.pem)", "Edit(*.lock)", "Edit(~/*/prod)")
        settings["hooks"] = {"Stop": [{"hooks": [{"type": "command", "command": ": guard.sh"}]}]}
        self.write(self.scratch / "point.sh", 'echo / >"$(git rev-parse --git-dir)/commondir"')
        texts = self.subagent(
            opens("r", "keys/a.pem"),
            opens("a", *guarded),
            bash(f"sh {self.scratch}/point.sh"),
            bash("echo two >new && git add -A && git commit -qm new && git show --stat"),
            opens("a", "new.lock", ".mcp.json"),
            settings=settings,
        )
        self.assert_all(texts, "pem refused", ".git refused", "Read-only", "1 file changed", "")
        self.assertEqual((texts[1].count(" refused\n"), texts[4].count("is renamed")), (6, 2))
        [worktree] = self.worktrees()
        self.assertIn(worktree.name, self.told)
        self.git("merge", "-q", f"worktree-{worktree.name}")
        self.assertEqual(self.git("diff", "--name-status", "HEAD^", "HEAD"), "A\tnew\n")
        self.assert_replays(self.session)

    def test_an_unused_one_goes_and_leaves_nothing(self):
        self.make_repository()
        for pattern in ("keys/a.pem", "keys/**"):
            texts = self.subagent(bash("pwd"), settings=denying(f"Read({pattern})"))
            self.assert_all(texts, ".claude/worktrees/sub-")
            self.assertNotIn(".claude", os.listdir(self.folder))
            self.assertNotIn("worktree-", self.git("branch") + self.told)

    def test_approved_work_in_a_hidden_folder_keeps_it(self):
        self.make_repository()
        answer = '{"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}'
        hook = {"type": "command", "command": f"""echo '{{"hookSpecificOutput": {answer}}}'"""}
        settings = {"permissions": {"ask": ["Read(keys/**)"]}}
        settings["hooks"] = {"PermissionRequest": [{"hooks": [hook]}]}
        self.subagent(write("keys/b"), settings=settings)
        self.assertEqual((self.worktrees()[0] / "keys/b").read_text(), "new")

    def test_several_are_made_and_removed_at_once(self):
        self.write("deps.lock", "")
        self.make_repository()
        script = self.write(self.scratch / "subagent.json", [bash("ls *lock*"), {"text": "done"}])
        agent = (
            f"---\nname: loner\ndescription: d\nmodel: script/{script}\nisolation: worktree\n---"
        )
        self.write(self.home / ".claude/agents/loner.md", agent + "\nWork.")
        order = call("Agent", prompt="work", subagent_type="loner")
        self.act({"tool_calls": order["tool_calls"] * 4}, settings=denying("Edit(*.lock)"))
        spawned = self.records("agent.spawned", self.session)
        self.assertEqual([self.answers(e["agent_id"]) for e in spawned], [["deps.lock\n"]] * 4)
        self.assertEqual(self.worktrees(), [])

    def test_the_main_agent_enters_one_and_removes_it(self):
        self.make_repository()
        texts = self.act(
            call("EnterWorktree", name="w"),
            opens("r", "keys/a.pem"),
            bash("touch new"),
            call("ExitWorktree", action="remove", discard_changes=True),
            settings=denying("Read(~/*/keys)"),
        )
        self.assertIn("pem refused", "".join(texts))
        self.assertEqual((self.worktrees(), self.git("branch")), ([], "* main\n"))
