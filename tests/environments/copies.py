"""What holds where the tools work on a copy of the project. It is a mixin, like the others."""

import os

from harness import bash, call


class Copies:
    def test_it_is_made_on_first_use_and_leaves_nothing_if_nothing_changed(self):
        self.act(bash("true"), call("Glob", pattern="*"))
        self.assertEqual((self.places(), self.listed()), ([], []))
        self.act()
        self.assertNotIn("environment.reach", str(self.records("effect.finished", self.session)))

    def test_the_copy_is_faithful_and_the_project_stays_as_it_was(self):
        odd = os.fsdecode(b"odd \xff\n\\name")
        large = os.urandom(9 << 20)
        self.seed(odd, "odd")
        self.seed("tool", "#!/bin/sh\necho runs", 0o755)
        self.seed("large", large)
        self.seed("doomed/file", "")
        (self.folder / "empty").mkdir(0o700)
        (self.folder / "outward").symlink_to(self.home)
        texts = self.sh("./tool", "rm -r doomed; cp large twin; ln -s /etc up; chmod 600 tool")
        self.assertEqual(texts, ["runs\n", "(no output)"])
        left = self.left()
        self.assertIn(str(left), self.ran.stderr)
        self.assertEqual(
            set(os.listdir(left)), {odd, "tool", "large", "twin", "empty", "outward", "up"}
        )
        self.assertEqual((left / "empty").stat().st_mode & 0o777, 0o700)
        self.assertEqual((left / "twin").read_bytes(), large)
        self.assertEqual(
            (os.readlink(left / "up"), (left / "tool").stat().st_mode & 0o777), ("/etc", 0o600)
        )
        self.assertTrue(self.exists("doomed/file") and not self.exists("twin"))

    def test_work_that_a_command_has_locked_is_saved_too(self):
        self.sh("mkdir -p a/b; echo work >a/b/file; chmod 0 a/b/file a/b a")
        self.assertEqual((self.left() / "a/b/file").read_text(), "work\n")

    def test_what_is_denied_and_the_log_are_not_copied(self):
        self.environment["MODRAIL_LOG"] = str(self.folder / "log.db")
        for name in ("deep/.env", "asked", "denied", "private/n.md"):
            self.seed(name, "hush")
        self.seed("plain", "")
        (self.folder / "AGENTS.md").symlink_to("private/n.md")
        rules = {"deny": ["Read(.env)", "Read(./private/**)"], "ask": ["Read(asked)"]}
        sandbox = {"filesystem": {"denyRead": ["./denied"]}}
        texts = self.sh("find . -type f", settings={"permissions": rules, "sandbox": sandbox})
        self.assertEqual(texts, ["./plain\n"])
        self.assertNotIn("hush", self.records("session.configured", self.session)[0]["system"])

    def test_nor_is_its_copy_in_a_worktree(self):
        for name in ("ruled", "denied", "plain"):
            self.seed(f".claude/worktrees/w/{name}", "")
        rules = {"deny": [f"Read(/{self.folder}/ruled)"]}
        sandbox = {"filesystem": {"denyRead": ["./denied"]}}
        texts = self.sh("find . -type f", settings={"permissions": rules, "sandbox": sandbox})
        self.assertEqual(texts, ["./.claude/worktrees/w/plain\n"])

    def test_it_has_no_privilege_no_network_and_none_of_this_machines_files(self):
        self.write(self.home / "file", "hush")
        texts = self.sh(
            "grep -E 'CapEff|NoNewPrivs' /proc/self/status",
            "cat /proc/net/dev",
            f"cat {self.home}/file",
        )
        self.assertRegex(texts[0], r"CapEff:\s0+\nNoNewPrivs:\s1\n")
        self.assertEqual(texts[1].count(":"), 1)
        self.assertIn("No such file", texts[2])

    def test_limits_hold(self):
        options = {"memory": "64m", "cpus": 1, "timeSeconds": 4}
        texts = self.sh(
            "dd if=/dev/zero of=/dev/null bs=200M count=1",
            "sleep 20",
            "true",
            settings={"environmentOptions": options},
        )
        self.assert_all(texts, "Exit code", "time limit is spent", "Not run")

    def test_a_suspended_run_holds_nothing_running_and_goes_on_with_its_files(self):
        settings = {"permissions": {"ask": ["Bash(cat *)"]}}
        self.sh(
            "echo kept >file", "cat file", settings=settings, more=["--on-ask", "suspend"], status=3
        )
        self.assertNotIn("running", self.places())
        (asked,) = self.json("approvals")
        self.modrail("approve", self.session, asked["tool_use_id"])
        self.modrail("resume", self.session)
        self.assertEqual(self.answers()[1], "kept\n")
        self.assertEqual(self.places(), [])

    def test_what_a_person_does_to_the_saved_files_is_taken_up(self):
        replies = [bash("echo agent >file"), bash("cat file added"), {"text": ""}, bash("ls")]
        settings = {"permissions": {"ask": ["Bash(cat *)"]}}
        self.seed("given", "")
        self.act(*replies, settings=settings, more=["--on-ask", "suspend"], status=3)
        self.write(self.left() / "added", "person\n")
        (asked,) = self.json("approvals")
        self.modrail("approve", self.session, asked["tool_use_id"])
        self.modrail("resume", self.session)
        self.left().rename(self.scratch / "taken")
        self.modrail("resume", self.session, "again")
        self.assertEqual(self.answers()[1:], ["agent\nperson\n", "given\n"])
        self.assertIn("fresh copy", str(self.records("session.started", self.session)[-1]))

    def test_a_file_past_the_limit_keeps_the_place_and_the_rest_is_saved(self):
        self.sh("echo work >work; truncate -s 17G disk")
        self.assertIn("/disk cannot be read there, or is past the limits", self.ran.stderr)
        self.assertEqual(os.listdir(self.left()), ["work"])
        self.assertEqual(len(self.places()), 1)

    def test_the_only_copy_goes_only_by_name_and_by_force(self):
        self.sh("echo work >file")
        self.assertIn("only copy", self.modrail("environments", "prune").stdout)
        self.modrail("environments", "prune", "--force", status=2)
        self.modrail("erase", self.session)
        self.assertEqual((self.left() / "file").read_text(), "work\n")
        self.modrail("environments", "prune", self.session, "--force")
        self.assertEqual(self.listed(), [])

    def test_the_model_is_told_when_its_work_is_gone(self):
        self.assertEqual(self.sh("echo work | tee file"), ["work\n"], self.ran.stderr)
        self.modrail("environments", "prune", self.session, "--force")
        self.modrail("resume", self.session, "again")
        self.assertIn("fresh copy", str(self.records("session.started", self.session)[-1]))
