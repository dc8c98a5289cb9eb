"""Codex's rollouts."""

import json
import os
import struct
import unittest

from transcripts import NOON, Importing, json_lines

DATA = os.environ.get("MODRAIL_TEST_DATA")
PATCH = """*** Begin Patch
*** Add File: new.txt
+one
*** Update File: src/a.py
@@ def a():
 keep
-old
+new
@@
-x
+y
*** Update File: b
*** Move to: ../c
@@
-p
+q
*** Delete File: /etc/gone
*** End Patch
"""
PATHS = ["/p/new.txt", "/p/src/a.py", "/p/b", "/c", "/etc/gone"]


def ran(code, output="out"):
    return (
        f"Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n{output}"
    )


def compressed(data):
    """A Zstandard frame of one block that is stored as it is."""
    header = struct.pack("<IBI", 0xFD2FB528, 0xA0, len(data))
    return header + struct.pack("<I", len(data) << 3 | 1)[:3] + data


class Rollout:
    def __init__(self, session="x", **meta):
        self.lines = []
        self.total = 0
        self.add("session_meta", id=session, cwd="/p", **meta).add("turn_context", model="gpt")

    def add(self, kind, **payload):
        self.lines.append({"timestamp": NOON, "type": kind, "payload": payload})
        return self

    def event(self, kind, **fields):
        return self.add("event_msg", type=kind, **fields)

    def item(self, kind, **fields):
        return self.add("response_item", type=kind, **fields)

    def text(self, role, text):
        return self.item("message", role=role, content=[{"text": text}])

    def call(self, name, arguments, identity="call_0"):
        if isinstance(arguments, str):
            return self.item("custom_tool_call", name=name, input=arguments, call_id=identity)
        return self.item(
            "function_call", name=name, arguments=json.dumps(arguments), call_id=identity
        )

    def output(self, output, identity="call_0"):
        return self.item("function_call_output", call_id=identity, output=output)

    def count(self, again=False):
        self.total += not again
        last = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 7}
        info = {"total_token_usage": {"total_tokens": 107 * self.total}, "last_token_usage": last}
        return self.event("token_count", info=info)


class Codex(Importing):
    def imported(self, rollout):
        self.take(json_lines(rollout.lines))
        return self.calls("x")

    def test_each_form_of_a_command_is_bash(self):
        rollout = Rollout().text("user", "go")
        rollout.call("shell", {"command": ["/bin/zsh", "-lc", "ls | wc"]}).output(ran(0))
        rollout.call("shell", {"command": ["rm", "it's here"], "timeout_ms": 5}).output(ran(0))
        rollout.call("exec_command", {"cmd": "make", "workdir": "sub"}).output(ran(0))
        rollout.call("shell_command", {"command": "pwd"}).output(ran(0))
        rollout.item("local_shell_call", call_id="c", action={"command": ["id"]}).output(
            ran(0), "c"
        )
        calls = self.imported(rollout)
        self.assertEqual({call["name"] for call in calls}, {"Bash"})
        commands = [call["input"]["command"] for call in calls]
        self.assertEqual(commands, ["ls | wc", "rm 'it'\\''s here'", "make", "pwd", "id"])
        self.assertEqual(self.results("x"), ["out"] * 5)
        self.assertEqual(
            [each["cwd"] for each in self.records("directory.changed", "x")], ["/p/sub", "/p"]
        )

    def test_a_patch_is_a_call_for_each_path_however_it_is_given(self):
        rollout = Rollout().text("user", "go")
        rollout.call("apply_patch", PATCH).output(ran(0))
        rollout.call("shell", {"command": ["apply_patch", PATCH]}).output(ran(0))
        rollout.call("exec_command", {"cmd": f"apply_patch <<'EOF'\n{PATCH}EOF\n"}).output(ran(0))
        rollout.call("exec_command", {"cmd": f"apply_patch <<E\n{PATCH}E\nrm x"}).output(ran(0))
        calls = self.imported(rollout)
        paths = [call["input"].get("file_path") for call in calls]
        self.assertEqual(paths, PATHS * 3 + [None] + PATHS)
        self.assertEqual(
            [call["name"] for call in calls[:5]], ["Write", "Edit", "Write", "Edit", "Write"]
        )
        self.assertEqual(calls[0]["input"]["content"], "one\n")
        self.assertEqual(calls[1]["input"]["old_string"], "keep\nold\nx\n")
        self.assertEqual(calls[1]["input"]["edits"][1], {"old_string": "x\n", "new_string": "y\n"})
        self.assertTrue(calls[4]["input"]["deletes"])
        tested = self.json("backtest", "x", "--disallowedTools", "Edit(//etc/**)", status=1)
        self.assertEqual(
            [each["input"]["file_path"] for each in tested["changes"]], ["/etc/gone"] * 4
        )

    def test_refusals_and_failures_are_told_apart(self):
        outputs = {
            ran(0, "Process exited with code 1"): "ran",
            ran(2): "failed",
            ran(1, "exec command rejected by user"): "failed",
            json.dumps({"output": "no", "metadata": {"exit_code": 1}}): "failed",
            "failed in sandbox with execution error": "failed",
            "exec command rejected by user": "approval",
            'exec_command failed: Rejected("approval request failed")': "approval",
            'exec_command failed: Rejected("`rm` rejected: policy forbids it")': "tool_check",
            "Command blocked by PreToolUse hook: no": "pre_tool_use",
            "aborted by user after 2s": "unsure",
        }
        rollout = Rollout().text("user", "go")
        for output in outputs:
            rollout.call("exec_command", {"cmd": "x"}).output(output)
        self.assertEqual([call["fate"] for call in self.imported(rollout)], list(outputs.values()))

    def test_a_command_that_outlasts_its_call_ends_as_its_process_does(self):
        rollout = Rollout().text("user", "go")
        running = "Wall time: 1 seconds\nProcess running with session ID {}\nOutput:\nso far"
        for process in (7, 8, 9, 10):
            rollout.call("exec_command", {"cmd": "make"}, f"c{process}")
            rollout.output(running.format(process), f"c{process}")
        rollout.call("write_stdin", {"session_id": 7}).output(running.format(7))
        rollout.call("write_stdin", {"session_id": 8}).output(ran(0, "Process exited with code 1"))
        rollout.call("write_stdin", {"session_id": 7}).output(ran(1))
        rollout.event("exec_command_end", call_id="c9", command=["make"], exit_code=2)
        fates = [call["fate"] for call in self.imported(rollout) if call["name"] == "Bash"]
        self.assertEqual(fates, ["failed", "ran", "failed", "ran"])

    def test_the_path_of_a_search_is_absolute(self):
        rollout = Rollout().text("user", "go").call("grep_files", {"pattern": "x", "path": "src"})
        self.assertEqual(self.imported(rollout)[0]["input"], {"pattern": "x", "path": "/p/src"})

    def test_a_prompt_in_tags_of_the_user_s_own_is_a_prompt(self):
        rollout = Rollout().text("user", "<user_instructions>Be brief</user_instructions>")
        self.imported(rollout.text("user", "<my_task>go</my_task>").text("assistant", "done"))
        self.assertEqual(self.prompts("x"), ["<my_task>go</my_task>"])

    def test_a_damaged_header_costs_no_calls_or_else_the_file_is_named(self):
        session = "01998000-0000-7000-8000-00000000abcd"
        rollout = Rollout(session).add("turn_context", cwd="/p").text("user", "go")
        text = json_lines(rollout.call("shell", {"command": ["ls"]}).output(ran(0)).lines)
        self.write(f"all/rollout-2026-01-02T12-00-00-{session}.jsonl", text[9:])
        self.json("import", "all")
        (call,) = self.json("calls")
        self.assertEqual((call["session_id"], call["project"]), (session, "/p"))
        self.assertEqual(self.take(text)["records"], 0)

        message = json_lines([{"id": "1", "type": "user", "content": "One of Gemini CLI's"}])
        self.write("all/cut.jsonl", '{"sessionId\n' + message)
        self.write("all/session-headless.jsonl", message)
        cut, headless = self.json("import", "all", status=1)["problems"]
        self.assertIn("cut.jsonl: its first line is damaged", cut)
        self.assertIn("session-headless.jsonl: its first line is damaged", headless)

    def test_linked_folders_are_read_once_and_a_broken_link_is_named(self):
        for path in ("all/own/a", "elsewhere/b", "beside"):
            rollout = Rollout(path.split("/")[-1]).text("user", "go")
            self.write(f"{path}.jsonl", json_lines(rollout.lines))
        links = {"all/linked": "elsewhere", "all/again": "all/own", "elsewhere/back": "all"}
        for link, target in (links | {"all/up": "."}).items():
            (self.folder / link).symlink_to(self.folder / target)
        self.assertEqual(self.json("import", "all")["files"], 2)
        self.assertEqual(len(self.json("sessions")), 2)
        (self.folder / "all/gone").symlink_to(self.folder / "nowhere")
        (problem,) = self.json("import", "all", status=1)["problems"]
        self.assertIn("gone: it cannot be read", problem)

    def test_a_rollout_with_a_script_and_steering_grows_alike(self):
        rollout = Rollout().event("task_started").text("developer", "rules")
        rollout.text("user", "<environment_context>here</environment_context>").text("user", "go")
        rollout.text("assistant", "first").call("exec", "await tools.exec_command({})")
        command = {
            "id": "e1",
            "command": ["sh", "-c", "ls"],
            "cwd": "file:///a%20b",
            "exit_code": 2,
        }
        rollout.event("item_completed", item={"type": "CommandExecution", **command})
        changes = {"/p/f": {"type": "update", "unified_diff": "@@ -1 +1 @@\n-x\n+y\n"}}
        rollout.event("item_completed", item={"type": "FileChange", "id": "e2", "changes": changes})
        rollout.output("Script completed").count().count(again=True).text("user", "meanwhile")
        rollout.text("assistant", "done").count().event("task_complete")
        self.assert_grows_alike(rollout.lines, "x")
        calls = [(call["name"], call["fate"]) for call in self.calls("x")]
        self.assertEqual(calls, [("exec", "ran"), ("Bash", "failed"), ("Edit", "ran")])
        self.assertEqual((self.prompts("x"), self.steering("x")), (["go"], ["meanwhile"]))
        self.assertEqual(self.json("sessions")[0]["status"], "completed")
        replies, _, usage = self.totals()
        counts = [usage[f"{name}_tokens"] for name in ("input", "cache_read_input", "output")]
        self.assertEqual((replies, counts), (2, [80, 120, 14]))

    def test_a_fork_repeats_its_parent_and_a_stranger_with_the_same_short_ids_does_not(self):
        for session in ("x", "fork"):
            rollout = Rollout(session).text("user", "go").count()
            rollout.call("shell", {"command": ["ls"]}, "call_Zq8xWk2LmNp4Rt6v")
            rollout.output(ran(0), "call_Zq8xWk2LmNp4Rt6v").count().text("assistant", "done")
            self.take(json_lines(rollout.lines))
        self.assertEqual(self.totals()[:2], (2, 1))
        for session in ("one", "two"):
            rollout = Rollout(session).text("user", "go").call("shell", {"command": ["ls"]})
            self.take(json_lines(rollout.lines))
        self.assertEqual(self.totals()[:2], (4, 3))
        self.assertNotEqual(self.calls("one")[0]["id"], self.calls("two")[0]["id"])

    def test_a_subagent_belongs_to_its_parent(self):
        parent = Rollout().text("user", "go").call("spawn_agent", {"message": "help"}).output("{}")
        child = Rollout("a", parent_thread_id="x").text("user", "help").text("assistant", "helped")
        self.write("all/1.jsonl", json_lines(child.lines))
        self.write("all/2.jsonl", json_lines(parent.lines))
        self.assertEqual(self.json("import", "all")["subagents"], 1)
        self.assertEqual(
            self.records("agent.spawned", "x")[0]["tool_use_id"], self.calls("x")[0]["id"]
        )

    def test_a_compressed_rollout_is_the_same_and_a_damaged_one_is_named(self):
        text = json_lines(Rollout().text("user", "go" * 50_000).text("assistant", "done").lines)
        packed = compressed(text.encode())
        self.write("all/r.jsonl.zst", packed)
        self.assertEqual(self.json("import", "all")["replies"], 1)
        self.assertEqual(self.take(text)["records"], 0)
        for damaged in (packed[:-9], text):
            report = self.take(damaged, "bad.jsonl.zst", status=1)
            self.assertIn("cannot be decompressed", report["problems"][0])

    @unittest.skipUnless(DATA, "MODRAIL_TEST_DATA is not set")
    def test_real_rollouts_have_their_calls_and_tokens(self):
        report = self.json("import", f"{DATA}/histories/codex")
        self.assertEqual(report["sessions"], 3)
        # The totals of the second start anew before its last reply.
        for session, calls, tokens in [
            ("019982b8-3422-79e0-8b3b-05abaf4f3c3e", 34, 543_488),
            ("0199812e-64f0-7f73-91fc-095dda01c36e", 57, 1_363_408 + 37_543),
        ]:
            self.assertEqual([call["name"] for call in self.calls(session)], ["Bash"] * calls)
            self.assertEqual(sum(self.totals(session)[2].values()), tokens)
        self.assertEqual(self.fates(session).count("failed"), 12)
        self.assertEqual(self.json("import", f"{DATA}/histories/codex")["records"], 0)
