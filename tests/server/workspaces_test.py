"""Each principal has a workspace of their own."""

import shutil
import subprocess

from harness import TOKENS, Site, bash


def tool(name, **arguments):
    return {"tool_calls": [{"name": name, "input": arguments}]}


class Workspaces(Site):
    where = []
    # The sandbox has a /tmp of its own, which would hide what it must refuse.
    scratch_parent = "/var/tmp"

    def setUp(self):
        probe = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]
        if not shutil.which("bwrap") or subprocess.run(probe).returncode != 0:
            self.skipTest("bubblewrap does not work here")
        super().setUp()

    def results(self, server, who, *replies):
        self.script(*replies)
        task = server.reaches(server.submit(who=who), who=who)
        self.assertEqual(task["status"], "completed", task)
        self.modrail("replay", task["session_id"])
        records = self.json("show", task["session_id"])
        return [
            str(each["payload"].get("result", each["payload"]))
            for each in records
            if each["type"] in ("tool.finished", "call.denied")
        ]

    def test_no_tool_reaches_anothers_files_the_log_or_the_tokens(self):
        (self.folder / "shared-before").write_text("hush")
        server = self.serve()
        self.results(server, "ada", bash('echo hush | tee mine "$MODRAIL_SCRATCH"/mine /tmp/mine'))
        (mine,) = self.folder.glob("home/.local/state/modrail/workspaces/*/ada/mine")
        (scratch,) = self.folder.glob("home/.cache/modrail/sessions/*/*/scratch/mine")
        paths = [mine, scratch, "/tmp/mine", self.folder / "tokens.json", self.log]
        paths.append(self.folder / "shared-before")
        attempts = [bash(f"python3 -c \"print(open('{each}', 'rb').read())\"") for each in paths]
        attempts += [tool("Read", file_path=str(each)) for each in paths]
        attempts.append(tool("Grep", pattern="hush|0123456789", path=str(self.folder)))
        attempts.append(tool("Write", file_path=str(mine), content="x"))
        texts = self.results(server, "bob", *attempts)
        self.assertEqual([each for each in texts if "'isError': True" not in each], [])
        self.assertNotRegex("".join(texts), f"hush|{TOKENS['ada']}|SQLite")
        self.assertIn("hush", self.results(server, "ada", bash("cat mine"))[0])

    def test_a_principal_cannot_approve_a_way_out(self):
        server = self.serve("--workspaces", "spaces", mode="default")
        retry = tool("Bash", command="touch ../out", dangerouslyDisableSandbox=True)
        self.results(server, "ada", retry, bash("touch in"))
        self.script(tool("Read", file_path=str(self.folder / "tokens.json")))
        task = server.submit()
        session = server.reaches(task, {"suspended"})["session_id"]
        (asked,) = server.ok("GET", "/v1/approvals")
        server.ok(
            "POST", f"/v1/sessions/{session}/approvals/{asked['tool_use_id']}", {"allow": True}
        )
        records = self.json("show", server.reaches(task)["session_id"])
        self.assertIn("The sandbox hides", str(records))
        self.assertEqual([each.name for each in self.folder.glob("spaces/*")], ["ada"])
        self.assertTrue((self.folder / "spaces/ada/in").exists())

    def test_the_operators_rules_and_instructions_hold_in_each_workspace(self):
        (self.folder / "AGENTS.md").write_text("«operator»")
        (self.folder / "spaces/ada/src").mkdir(parents=True)
        rules = '{"permissions": {"deny": ["Edit(/src/**)"]}}'
        server = self.serve("--workspaces", "spaces", "--settings", rules)
        write = bash("python3 -c \"open('src/x', 'w')\"")
        self.assertIn("Edit(/src/**)", self.results(server, "ada", write)[0])
        (session,) = self.json("sessions")
        self.assertIn("«operator»", str(self.json("show", session["session_id"])))

    def test_a_shared_folder_is_refused_unless_the_principals_trust_each_other(self):
        words = ["serve", "--tokens", "tokens.json", "--model", "script/model.json"]
        refusal = self.modrail(*words, "--environment", "local", status=2)
        self.assertIn("--trust-principals", refusal)
        self.write("tokens.json", {"ada": TOKENS["ada"]})
        self.results(self.serve("--environment", "local"), "ada", bash("touch here"))
        self.assertTrue((self.folder / "here").exists())
