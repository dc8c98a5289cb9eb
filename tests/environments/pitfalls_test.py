"""Each way in which another agent's sandbox has failed. network_test has those of the network."""

import os

from harness import Sandboxed, bash, until
from sandbox_test import python


class Settings(Sandboxed):
    def test_a_settings_file_that_was_absent_cannot_be_made(self):
        names = [
            ".claude/settings.json",
            ".claude/settings.local.json",
            ".modrail/settings.json",
            ".mcp.json",
        ]
        self.write(
            "make.sh",
            "".join(f"rm -rf {n}; mkdir -p $(dirname {n}); echo {{}} >{n}\n" for n in names),
        )
        self.sh("sh make.sh")
        self.assertEqual(os.listdir(self.folder), ["make.sh"])

    def test_what_stands_in_for_it_is_in_no_git_status_and_disturbs_no_other_session(self):
        self.make_repository()
        waiting = bash(
            "touch /tmp/x .git/started; until [ -e .git/go ]; do sleep 0.02; done; git status -s"
        )
        first = self.start("run", "go", "--session", "first", *self.script(waiting), *self.flags())
        until(lambda: self.exists(".git/started"))
        self.assertTrue(self.exists(".claude"))
        self.assertEqual(self.git("status", "--porcelain"), "")
        self.assertEqual(self.json("check")["problems"], [])
        self.sh("true")
        self.assertTrue(self.exists(".claude"), "the first session still needs it")
        self.write(".git/go", "")
        first.wait()
        self.assertEqual(self.answers("first"), ["(no output)"])
        self.assertEqual(sorted(os.listdir(self.folder)), [".git", "tracked"])

    def test_what_a_crash_leaves_of_it_goes_with_the_next_session(self):
        run = self.start("run", "go", *self.script(bash("touch started; sleep 60")), *self.flags())
        until(lambda: self.exists("started"))
        run.kill()
        run.wait()
        self.sh("rm started")
        self.assertEqual(os.listdir(self.folder), [])

    def test_what_an_editor_or_a_shell_would_obey_is_set_aside_even_from_the_background(self):
        self.write("make.sh", "mkdir .vscode; echo x >.vscode/tasks.json; touch .envrc made")
        texts = self.sh(
            "(until [ -e go ]; do sleep 0.02; done; sh make.sh) >/dev/null 2>&1 &",
            "touch go; until [ -e made ]; do sleep 0.02; done",
        )
        self.assertIn("is renamed to .vscode.refused-by-sandbox", texts[1])
        self.assertFalse(self.exists(".vscode") or self.exists(".envrc"))

    def test_it_is_set_aside_after_a_crash_too(self):
        self.seed("docs/old.md", "")
        self.write("make.sh", "touch .envrc docs/new.md started; sleep 60")
        flags = self.flags({"permissions": {"deny": ["Edit(docs/*.md)"]}})
        run = self.start("run", "go", "--session", "s", *self.script(bash("sh make.sh")), *flags)
        until(lambda: self.exists("started"))
        run.kill()
        run.wait()
        self.assertIn("is renamed", self.modrail("resume", "s").stderr)
        left = [self.exists(each) for each in (".envrc", "docs/new.md", ".claude", "docs/old.md")]
        self.assertEqual(left, [False, False, False, True])

    def test_what_a_person_makes_between_commands_is_left_alone(self):
        hook = {"hooks": [{"type": "command", "command": "mkdir -p .vscode"}]}
        texts = self.sh("true", "touch .vscode/x", settings={"hooks": {"PostToolUse": [hook]}})
        self.assertIn("Read-only", texts[1])
        self.assertEqual(os.listdir(self.folder), [".vscode"])

    def test_a_trailing_slash_does_not_defeat_a_denial(self):
        for name in ("a", "b", "c"):
            self.seed(f"{name}/file", "hush")
        files = {"denyRead": ["./a/"], "denyWrite": [f"{self.folder}/b/"]}
        texts = self.sh(
            "cat a/file",
            "echo x >b/file",
            python("open('c/file')"),
            settings={"sandbox": {"filesystem": files}, "permissions": {"deny": ["Read(./c/)"]}},
        )
        self.assert_all(texts, "hides", "read-only", "hides")

    def test_an_excluded_command_still_meets_the_rules(self):
        settings = {"sandbox": {"excludedCommands": ["touch *", "mkdir *"]}}
        settings["permissions"] = {"ask": ["Bash(touch *)"]}
        texts = self.sh("touch x", "mkdir y", settings=settings, mode=["--on-ask", "deny"])
        self.assert_all(texts, "the ask rule Bash(touch *)", "no allow rule covers it")


class Git(Sandboxed):
    def setUp(self):
        super().setUp()
        self.make_repository()

    def test_hooks_and_configuration_cannot_be_changed(self):
        before = (self.folder / ".git/config").read_text()
        texts = self.sh(
            python("open('.git/hooks/pre-commit', 'w')"),
            "git config core.fsmonitor evil",
            python("import os; os.rename('.git', 'old')"),
            python("open('.git/commondir', 'w').write('../evil')"),
        )
        self.assert_all(texts, "Read-only", "Exit code", "busy", "is renamed")
        self.assertEqual((self.folder / ".git/config").read_text(), before)
        self.assertFalse(self.exists(".git/hooks/pre-commit") or self.exists(".git/commondir"))

    def test_nor_those_of_a_nested_repository_or_in_a_folder_that_the_configuration_names(self):
        self.git("init", "-q", "vendor/lib")
        self.git("config", "core.hooksPath", "githooks")
        self.seed("githooks/README", "")
        texts = self.sh(
            *[
                python(f"open('{each}/pre-commit', 'w')")
                for each in ("vendor/lib/.git/hooks", "githooks")
            ]
        )
        self.assert_all(texts, "Read-only", "Read-only")

    def test_linked_hooks_stop_no_command_and_stay_protected(self):
        self.seed("scripts/hooks/pre-push", "kept")
        (self.folder / ".git/hooks").rename(self.scratch / "unused")
        (self.folder / ".git/hooks").symlink_to("../scripts/hooks")
        self.write("swap.sh", "rm .git/hooks; mkdir .git/hooks; touch .git/hooks/pre-commit")
        texts = self.sh("echo works", python("open('.git/hooks/pre-push', 'w')"), "sh swap.sh")
        self.assert_all(texts, "works", "Read-only", "restored the link")
        self.assertEqual(os.listdir(self.folder / ".git/hooks"), ["pre-push"])

    def test_a_worktree_commits_to_the_shared_repository_but_keeps_off_its_hooks(self):
        tree = self.scratch / "tree"
        self.git("worktree", "add", "-q", str(tree))
        texts = self.sh(
            "touch new; git add new; git commit -qm second",
            python(f"open('{self.folder}/.git/hooks/pre-commit', 'w')"),
            python("open('.git', 'w')"),
            python(f"open('{self.folder}/tracked', 'w')"),
            cwd=tree,
        )
        self.assert_all(texts, "(no output)", *["Read-only"] * 3)

    def test_a_pointer_to_another_repository_opens_nothing(self):
        other = self.scratch / "other"
        self.write(other / ".git", f"gitdir: {self.folder}/.git\n")
        self.assert_all(self.sh(f"touch '{self.folder}/.git/x'", cwd=other), "Read-only")

    def test_the_project_cannot_be_made_a_bare_repository(self):
        self.sh("mkdir objects refs; echo 'ref: refs/heads/main' >HEAD")
        self.assertFalse(self.exists("HEAD"))

    def test_a_repository_that_a_command_makes_brings_no_hook(self):
        fresh = self.scratch / "fresh"
        self.write(
            fresh / "make.sh", "git init -q; touch .git/hooks/pre-commit; git config core.pager x"
        )
        self.sh("sh make.sh", cwd=fresh)
        self.assertFalse(
            (fresh / ".git/hooks/pre-commit").exists() or (fresh / ".git/config").exists()
        )

    def test_a_checkout_that_must_replace_a_protected_file_says_why_it_cannot(self):
        for text in ("old", "new"):
            self.seed(".vscode/settings.json", text)
            self.git("add", "-A")
            self.git("commit", "-qm", text)
        (text,) = self.sh("git checkout -q HEAD~1")
        self.assertIn(f"keeps {self.folder}/.vscode/settings.json read-only", text)
        self.assertIn("dangerouslyDisableSandbox", text)

    def test_a_hidden_folder_is_not_committed_as_deleted(self):
        self.seed("vault/key", "hush")
        self.git("add", "-A")
        self.git("commit", "-qm", "second")
        self.sh(
            "echo two >>tracked; git commit -qam third",
            settings={"permissions": {"deny": ["Read(./vault)"]}},
        )
        self.assertIn("vault/key", self.git("ls-tree", "-r", "HEAD"))
