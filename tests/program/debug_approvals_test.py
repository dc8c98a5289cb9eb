"""The debugger's routes for waiting calls, and who may send a request that changes anything."""

import json

from debug_client import Debugged
from project import PATIENCE_SECONDS, bash, call, until


class Approvals(Debugged):
    def suspend(self, *replies, **more):
        self.assertEqual(self.play(*replies, status=None, **more).returncode, 3)

    def answer(self, page, waiting, status=200, **body):
        route = f"approvals/{waiting['session_id']}/{waiting['tool_use_id']}"
        return page.post(route, status, **{"request": waiting["request"], **body})

    def test_a_call_is_approved_and_the_named_command_runs_it(self):
        self.play(session="quiet")
        page = self.debug("--log", self.log)
        self.assertEqual(page.get("approvals")["calls"], [])
        self.suspend({}, bash("touch made"), session="quiet")
        [waiting] = page.get("approvals")["calls"]
        self.assertEqual([waiting], self.json("approvals"))
        self.assertIn("look at it again", self.answer(page, waiting, 409, allow=True, request=1))
        receipt = self.answer(page, waiting, allow=True)
        self.assertEqual((receipt["answer"], receipt["changed"]), ("approved", True))
        self.assertEqual(page.get("approvals")["calls"], [])
        following = page.get("next/quiet")
        self.assertEqual((following["state"], self.exists("made")), ("stopped", False))
        del self.environment["MODRAIL_LOG"]
        self.modrail(*following["resume"][1:])
        self.assertEqual((page.get("next/quiet")["state"], self.exists("made")), ("ended", True))

    def test_the_model_reads_the_reason_for_a_denial_without_secrets(self):
        self.environment["ANTHROPIC_API_KEY"] = "sk-ant-0123456789abcdef"
        self.suspend(bash("touch made"))
        page = self.debug()
        [waiting] = page.get("approvals")["calls"]
        self.answer(page, waiting, allow=False, reason="use make, not sk-ant-0123456789abcdef")
        self.assertNotIn(b"0123456789abcdef", self.stored_bytes())
        self.modrail("resume", "s")
        self.assertIn("use make", self.records("call.denied")[0]["reason"])
        self.assertFalse(self.exists("made"))

    def test_an_answer_from_elsewhere_stands(self):
        self.suspend(bash("touch made"))
        self.suspend(bash("touch made"), session="t")
        page = self.debug()
        first, second = page.get("approvals")["calls"]
        self.modrail("deny", "s", "call_1_1")
        receipt = self.answer(page, first, allow=True)
        self.assertEqual((receipt["answer"], receipt["changed"]), ("denied", False))
        self.modrail("cancel", "t")
        self.assertIn("waits no longer", self.answer(page, second, 409, allow=True))

    def test_a_subagent_is_answered_while_its_run_finishes_other_calls(self):
        self.play(session="first")
        page = self.debug()
        agents = []
        for name, more in [("asker", [bash("touch made")]), ("holder", [])]:
            gate = bash(f"echo > at-{name}; until test -e {name}; do sleep 0.02; done")
            script = self.write(self.scratch / f"{name}.json", [gate, *more, {"text": "done"}])
            head = f"name: {name}\ndescription: d\nmodel: script/{script}"
            self.write(f".claude/agents/{name}.md", f"---\n{head}\n---\nHelp.")
            agents += call("Agent", description="d", prompt="p", subagent_type=name)["tool_calls"]
        rules = json.dumps({"permissions": {"ask": ["Bash(touch *)"]}})
        flags = ["--trust", "--permission-mode", "bypassPermissions", "--settings", rules]
        run = self.start(
            "run", "go", "--session", "s", *self.script({"tool_calls": agents}), *flags
        )
        until(lambda: self.exists("at-asker") and self.exists("at-holder"))
        self.assertEqual(page.get("approvals")["calls"], [])
        self.write("asker", "")
        [waiting] = until(lambda: page.get("approvals")["calls"])
        self.assertEqual((waiting["root_session_id"], waiting["agent_type"]), ("s", "asker"))
        self.answer(page, waiting, allow=True)
        self.assertEqual(page.get("next/s")["state"], "running")
        self.write("holder", "")
        self.assertEqual((run.wait(PATIENCE_SECONDS), page.get("next/s")["state"]), (3, "stopped"))
        self.modrail(*page.get("next/s")["resume"][1:])
        self.assertTrue(self.exists("made"))

    def test_an_edit_is_previewed_in_its_file(self):
        self.write("a.txt", "one\r\ntwo\r\n")
        calls = [
            call("Edit", file_path="a.txt", old_string="two", new_string="2\n3"),
            call("Write", file_path="a.txt", content="one\n"),
            call("Write", file_path="new.txt", content="new\n"),
        ]
        for index, each in enumerate(calls):
            self.suspend(call("Read", file_path="a.txt"), each, session=f"s{index}")
        page = self.debug()
        edit, write, new = (
            page.get(f"approvals/{each['session_id']}/{each['request']}")
            for each in page.get("approvals")["calls"]
        )
        self.assertEqual(edit["hunks"], "@@ -1,2 +1,3 @@\n one\r\n-two\r\n+2\r\n+3\r\n")
        self.assertEqual(write["hunks"], "@@ -1,2 +1 @@\n one\r\n-two\r\n")
        self.assertEqual(new, {"cwd": str(self.folder), "is_new": True})

    def test_only_the_page_itself_may_change_anything(self):
        self.suspend(bash("touch made"))
        page = self.debug()
        [waiting] = page.get("approvals")["calls"]
        route = "approvals/s/call_1_1"
        target = page.address.path + route
        body = json.dumps({"allow": True, "request": waiting["request"]})
        own = page.own_headers()
        for status, *request in [
            (403, "POST", f"/{route}", body, own),
            (403, "POST", f"/{'0' * (len(page.address.path) - 2)}/{route}", body, own),
            (403, "POST", target, body, {"Content-Type": "application/json"}),
            (403, "POST", target, body, {**own, "Origin": "null"}),
            (403, "POST", target, body, {**own, "Origin": "http://127.0.0.1:1"}),
            (403, "POST", target, body, {**own, "Origin": "http://a.test", "Host": "a.test"}),
            (415, "POST", target, body, {**own, "Content-Type": "text/plain"}),
            (413, "POST", target, body + " " * 2**20, own),
            (400, "POST", target, "[true]", own),
            (400, "POST", target, '{"allow": true}', own),
            (405, "PUT", target, body, own),
            (404, "GET", target + "?allow=true", None, own),
        ]:
            self.assertEqual(page.send(*request)[0], status, request[1::2])
        self.assertEqual(page.get("approvals")["calls"], [waiting])
        self.assertEqual(page.send("POST", target, body, own)[0], 200)
