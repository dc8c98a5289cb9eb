"""The local environment, and how one is chosen."""

import json

from conformance import Conformance
from harness import Placed, bash, call


class Local(Conformance, Placed):
    def test_the_scratch_folder_needs_no_approval_and_goes_with_an_erasure(self):
        (scratch,) = self.sh("printf %s $MODRAIL_SCRATCH")
        self.assertFalse(self.exists(scratch), "an unused one is left behind")
        own = scratch.replace("/s1/", "/s2/")
        texts = self.act(
            call("Write", file_path=f"{own}/a", content="kept"),
            call("Read", file_path=f"{own}/a"),
            call("Write", file_path=f"{scratch}/a", content="another session's"),
            mode=["--on-ask", "deny"],
        )
        self.assert_all(texts, "Created", "kept", "needs approval")
        self.modrail("erase", "s2")
        self.assertFalse(self.exists(own))

    def test_a_link_that_changes_while_a_call_waits_is_followed_again(self):
        self.seed("secret", "hush")
        (self.folder / "link").symlink_to("plain")
        rules = {"permissions": {"deny": ["Edit(secret)"]}}
        edit = call("Write", file_path="link", content="x")
        self.act(edit, settings=rules, mode=["--on-ask", "suspend"], status=3)
        (self.folder / "link").unlink()
        (self.folder / "link").symlink_to("secret")
        (asked,) = self.records("approval.requested", self.session)
        self.modrail("approve", self.session, asked["tool_use_id"])
        self.modrail("resume", self.session)
        self.assert_all(self.answers(), "the deny rule Edit(secret)")
        self.assertEqual((self.folder / "secret").read_text(), "hush")
        self.assert_replays(self.session)


class Choosing(Placed):
    def problems(self, settings, *flags, status=2):
        report = self.json("check", "--settings", json.dumps(settings), *flags, status=status)
        return " ".join(f"{each['path']} {each['message']}" for each in report["problems"])

    def test_what_cannot_work_is_an_error_that_names_the_cause(self):
        for where, options, cause in [
            ("sandbx", {}, "no such kind"),
            ("container:", {}, "name of an image"),
            ("container:--privileged", {}, "name of an image"),
            ("ssh:host", {}, "ssh:[USER@]HOST:DIR"),
            ("ssh:-oProxyCommand=x:dir", {}, "ssh:[USER@]HOST:DIR"),
            ("container:x", {"memory": "lots"}, "memory is a size"),
            ("container:x", {"memroy": "1g"}, 'write "memory"'),
            ("k8s:x", {"cpus": 0}, "above 0"),
            ("k8s:x", {"network": "host"}, "network"),
        ]:
            with self.subTest(where, **options):
                settings = {"environment": where, "environmentOptions": options}
                self.assertIn(cause, self.problems(settings))

    def test_an_option_of_another_kind_is_warned_of(self):
        settings = {"environment": "ssh:host:dir", "environmentOptions": {"network": False}}
        self.assertIn("means nothing to ssh", self.problems(settings, status=0))
        settings = {"environmentOptions": {"memory": "1g"}}
        self.assertIn("does not hold", self.problems(settings, status=0))

    def test_a_slip_in_a_restriction_of_the_sandbox_is_an_error(self):
        for sandbox, cause in [
            ({"filesystem": {"denyread": ["x"]}}, 'write "denyRead"'),
            ({"filesystem": {"denyRead": "x"}}, "must be an array"),
            ({"filesystem": {"denyRead": ["$HOME/x"]}}, "not expanded"),
            ({"network": {"deniedDomains": ["https://example.com/"]}}, "is no host"),
            ({"network": {"blockedPorts": [1]}}, "does not know"),
        ]:
            with self.subTest(sandbox):
                self.assertIn(cause, self.problems({"sandbox": {"enabled": True, **sandbox}}))

    def test_a_project_needs_trust_to_choose_one_or_to_open_the_sandbox(self):
        self.write(self.home / ".claude/settings.json", {"sandbox": {"enabled": True}})
        for settings, needs_trust in [
            ({"environment": "ssh:host:dir"}, True),
            ({"environment": "local"}, True),
            ({"sandbox": {"filesystem": {"allowWrite": ["~"]}}}, True),
            ({"sandbox": {"network": {"allowedDomains": ["example.com"]}}}, True),
            ({"sandbox": {"excludedCommands": ["sh"]}}, True),
            ({"sandbox": {"filesystem": {"denyRead": ["x"]}}}, False),
        ]:
            with self.subTest(settings):
                self.write(".modrail/settings.json", settings)
                self.assertEqual(bool(self.json("check")["needs_trust"]), needs_trust)

    def test_containment_that_cannot_be_had_refuses_to_start(self):
        fake = self.write(
            self.scratch / "bin/bwrap", "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1", 0o755
        )
        touch = bash("touch ran")
        for path, where, cure in [
            (fake.parent, "sandbox", "AppArmor"),
            ("/nowhere", "sandbox", "install the package bubblewrap"),
            ("/nowhere", "container:x", "podman or docker is not on PATH"),
            ("/nowhere", "k8s:x", "kubectl is not on PATH"),
        ]:
            with self.subTest(where):
                self.environment["PATH"] = str(path)
                flags = ["--environment", where, "--allowedTools", "Bash"]
                self.assertIn(cure, self.play(touch, flags=flags, status=2).stderr)
                self.assertFalse(self.exists("ran"))

    def test_bwrap_is_never_taken_from_the_project(self):
        planted = self.write("bin/bwrap", '#!/bin/sh\n: >"$0.ran"', 0o755)
        self.environment["PATH"] = f"{planted.parent}:bin"
        self.assertIn("not on PATH", self.play(flags=["--environment", "sandbox"], status=2).stderr)
        self.assertFalse(self.exists("bin/bwrap.ran"))
