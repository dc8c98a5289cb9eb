"""Gemini CLI's chats."""

import hashlib
import json
import os
import unittest

from transcripts import NOON, Importing, json_lines

DATA = os.environ.get("MODRAIL_TEST_DATA")
HEADER = {"sessionId": "g", "projectHash": hashlib.sha256(b"/p").hexdigest(), "startTime": NOON}
TOKENS = {"input": 100, "cached": 60, "output": 7, "thoughts": 3}


def user(identity, text):
    return {"id": identity, "timestamp": NOON, "type": "user", "content": [{"text": text}]}


def model(identity, *calls, text=""):
    calls = [{"id": f"call_{index}", **call} for index, call in enumerate(calls)]
    more = {"model": "gemini", "tokens": TOKENS, "toolCalls": calls}
    return {"id": identity, "timestamp": NOON, "type": "gemini", "content": text, **more}


def tool(name, status="success", text="fine", **arguments):
    response = {"output" if status == "success" else "error": text}
    result = [{"functionResponse": {"response": response}}]
    return {"name": name, "args": arguments, "status": status, "result": result}


def shell(status="success", text="fine"):
    return tool("run_shell_command", status, text, command="x")


class Gemini(Importing):
    def test_tools_get_modrails_names_and_whole_paths(self):
        calls = [
            tool("run_shell_command", command="ls", dir_path="sub"),
            tool("read_file", absolute_path="/p/src/a"),
            tool("write_file", file_path="b", content="new"),
            tool("replace", file_path="../c", old_string="x", new_string="y", allow_multiple=True),
            tool("save_memory", fact="f"),
        ]
        self.take(json_lines([HEADER, user("1", "go"), model("2", *calls)]))
        edit = {"file_path": "/c", "old_string": "x", "new_string": "y", "replace_all": True}
        self.assertEqual(
            [(call["name"], call["input"]) for call in self.calls("g")],
            [
                ("Bash", {"command": "ls"}),
                ("Read", {"file_path": "/p/src/a"}),
                ("Write", {"file_path": "/p/b", "content": "new"}),
                ("Edit", edit),
                ("save_memory", {"fact": "f"}),
            ],
        )
        self.assertEqual(
            [each["cwd"] for each in self.records("directory.changed", "g")], ["/p/sub", "/p"]
        )

    def test_refusals_and_failures_are_told_apart(self):
        results = {
            ("success", "Output: Exit Code: 1\nmore\nExit Code: 0\nSignal: (none)"): "ran",
            ("success", "Output: no\nExit Code: 2\nProcess Group PGID: 7"): "failed",
            ("error", "File not found"): "failed",
            ("error", "Tool execution blocked: no"): "pre_tool_use",
            ("error", "Tool execution denied by policy."): "tool_check",
            ("cancelled", "[Operation Cancelled] Reason: User denied execution."): "approval",
            ("cancelled", "[Operation Cancelled] Reason: User cancelled the operation."): "unsure",
            ("scheduled", ""): "open",
        }
        calls = [shell(*each) for each in results]
        self.take(json_lines([HEADER, user("1", "go"), model("2", *calls)]))
        self.assertEqual(self.fates("g"), list(results.values()))

    def test_messages_that_are_written_again_or_rewound_count_once(self):
        lines = [HEADER, user("0", "<session_context>here</session_context>"), user("1", "go")]
        lines += [model("2") | {"tokens": None}, model("2"), model("2", shell("scheduled"))]
        lines += [model("2", shell()), model("3", text="done"), {"$rewindTo": "2"}]
        lines += [{"$set": {"messages": [user("1", "go"), model("2")]}}, user("4", "again")]
        lines += [model("5", shell()), model("6", text="done")]
        self.assert_grows_alike(lines, "g")
        self.assertEqual((self.prompts("g"), self.fates("g")), (["go", "again"], ["ran", "ran"]))
        replies, _, usage = self.totals()
        counts = [usage[f"{name}_tokens"] for name in ("input", "cache_read_input", "output")]
        self.assertEqual((replies, counts), (4, [160, 240, 40]))

    def test_the_older_form_is_the_same_session_however_it_is_saved(self):
        messages = [user("1", "go"), model("2", shell()), model("3", text="é")]
        text = json.dumps(HEADER | {"messages": messages}, indent=2, ensure_ascii=False)
        self.write("chats/session-1.json", "\ufeff" + text.replace("\n", "\r\n"))
        self.assertEqual(self.json("import", "chats")["tool_calls"], 1)
        self.assertEqual(self.take(json_lines([HEADER, *messages]))["records"], 0)
        self.assertIn("line", self.take(text[:-9], "cut.json", status=1)["problems"][0])

    def test_a_subagent_belongs_to_the_session_that_its_folder_names(self):
        self.write("p/.project_root", "/else where")
        asks = model("2", tool("invoke_agent", prompt="help"))
        self.write("p/chats/session-1.jsonl", json_lines([HEADER, user("1", "go"), asks]))
        header = HEADER | {"sessionId": "a", "kind": "subagent"}
        lines = [header, user("1", "help"), model("2", tool("complete_task"))]
        self.write("p/chats/g/a.jsonl", json_lines(lines))
        self.assertEqual(self.json("import", "p")["subagents"], 1)
        self.assertEqual(self.records("agent.finished", "g")[0]["result"]["status"], "completed")
        self.assertEqual(self.records("session.opened", "a")[0]["settings"]["root"], "/else where")
        self.assertEqual(self.totals()[:2], (2, 2))

    @unittest.skipUnless(DATA, "MODRAIL_TEST_DATA is not set")
    def test_real_chats_have_their_calls_and_tokens(self):
        report = self.json("import", f"{DATA}/histories/gemini")
        self.assertEqual((report["sessions"], report["tool_calls"]), (3, 15))
        with open(f"{DATA}/histories/gemini/session-2025-10-27T19-55-981c87cb.json") as file:
            chat = json.load(file)
        tokens = sum(each["tokens"]["total"] for each in chat["messages"] if each.get("tokens"))
        self.assertEqual(sum(self.totals(chat["sessionId"])[2].values()), tokens)
        self.assertEqual(self.fates(chat["sessionId"])[:4], ["ran", "ran", "unsure", "failed"])
