"""Each principal has a workspace of their own."""

import json
import shutil
import subprocess
import sys

from harness import ROOT, TOKENS, Site, bash

sys.path.append(str(ROOT / "tests/program"))

from mcp_features_test import SERVER  # noqa: E402
from oauth_server import Guarded  # noqa: E402


def tool(name, **arguments):
    return {"tool_calls": [{"name": name, "input": arguments}]}


class InWorkspaces(Site):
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


class Workspaces(InWorkspaces):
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


class Extensions(InWorkspaces):
    def with_server(self, entry):
        self.write("mcp.json", {"mcpServers": {"s": entry}})
        return self.serve("--mcp-config", "mcp.json")

    def test_the_operators_login_is_lent_only_on_request(self):
        guarded = Guarded()
        self.addCleanup(guarded.server.close)
        token = "token-0123456789abcdef"
        guarded.access[token] = "read"
        logins = self.folder / "home/.local/state/modrail/mcp-logins.json"
        logins.parent.mkdir(parents=True)
        logins.write_text(json.dumps({guarded.entry["url"]: {"access_token": token}}))
        before = logins.read_text()
        pay = tool("mcp__s__pay")
        server = self.with_server(guarded.entry)
        self.script(pay)
        session = server.reaches(server.submit())["session_id"]
        records = str(self.json("show", session))
        self.assertIn("shareLogin", records)
        self.assertNotIn("paid with", records)
        server.stop()
        self.assertEqual(logins.read_text(), before)
        lending = self.with_server(guarded.entry | {"shareLogin": True})
        self.assertIn("paid with", self.results(lending, "ada", pay)[0])

    def test_a_server_is_not_told_of_the_operators_folder(self):
        (self.folder / "server.py").write_text(SERVER)
        server = self.with_server({"command": "python3", "args": ["server.py", "modern", "0"]})
        [answer] = self.results(server, "ada", tool("mcp__s__ask", method="roots/list"))
        self.assertIn("does not offer", answer)

    def test_the_files_of_the_operators_skill_can_be_read(self):
        folder = self.folder / ".claude/skills/do"
        folder.mkdir(parents=True)
        (folder / "SKILL.md").write_text("See more.md.")
        (folder / "more.md").write_text("«more»")
        uses = [tool("Skill", skill="do"), tool("Skill", skill="do", file="more.md")]
        loaded, read = self.results(self.serve(mode="default"), "ada", *uses)
        self.assertIn("call Skill with `file`", loaded)
        self.assertIn("«more»", read)
