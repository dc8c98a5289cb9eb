"""A session that `modrail hook` has seen, and its transcript."""

import json
import shutil
import subprocess

from project import ROOT, until
from transcripts import Importing, Transcript

GUARD = """
import asyncio, os

def register(on, options):
    @on("tool.call", {"tool": "Bash"})
    async def guard(host, e, next):
        if "slow" in e["command"]:
            open("holding", "w").close()
            while not os.path.exists("release"):
                await asyncio.sleep(0.01)
        if "forbidden" in e["command"]:
            return {"deny": "not that"}
        return await next(e)
"""
RULES = ["--disallowedTools", "Bash(echo forbidden*)"]


class Hooked(Importing):
    def setUp(self):
        super().setUp()
        self.transcript = Transcript(cwd=str(self.folder)).user("go")

    def event(self, name, identity, **more):
        call = {"tool_name": "Bash", "tool_input": {"command": f"echo {identity}"}}
        place = {"session_id": "talk", "cwd": str(self.folder), "hook_event_name": name}
        return json.dumps({**place, **call, "tool_use_id": identity, **more})

    def fire(self, name, identity, flags=RULES, **more):
        return self.modrail("hook", *flags, input=self.event(name, identity, **more)).stdout

    def finish(self, identity):
        self.fire("PostToolUse", identity, tool_response={"stdout": "fine", "stderr": ""})

    def story(self, identity, session="talk"):
        story = self.json("why", session, identity)
        return story, [each["type"] for each in story["records"]]

    def assert_sound(self, replies, calls):
        self.assertEqual(self.take(self.transcript.text)["records"], 0)
        self.assertTrue(self.json("verify")["ok"])
        self.assertEqual(self.totals("talk")[:2], (replies, calls))
        replayed = self.json("replay", "talk")
        self.assertFalse(replayed["diverged"])
        self.assertGreater(replayed["decisions"], 0)
        export = self.modrail("export", "talk").stdout
        self.environment["MODRAIL_LOG"] = str(self.home / "other.db")
        self.take(export, "export.jsonl")
        self.assertEqual(self.modrail("export", "talk").stdout, export)
        self.assertEqual(self.take(self.transcript.text)["records"], 0)

    def assert_one_story_each(self):
        story, types = self.story("a")
        self.assertEqual(
            (story["verdict"], story["outcome"]["result"]["content"][0]["text"]), ("allow", "fine")
        )
        self.assertLess(types.index("event.answered"), types.index("tool.finished"))
        self.assertEqual(types.count("event.raised"), 2)
        story, types = self.story("forbidden")
        self.assertEqual([say["by"] for say in story["says"]], ["permissions", "transcript"])
        self.assertEqual(self.prompts(), ["go"])
        self.assertEqual(self.fates(), ["ran", "pre_tool_use"])

    def test_the_transcript_joins_what_the_hook_has_logged(self):
        self.fire("PreToolUse", "a")
        self.finish("a")
        self.assertIn("deny", self.fire("PreToolUse", "forbidden"))
        self.transcript.call("a").result("a").call("forbidden")
        self.transcript.result("forbidden", "PreToolUse:Bash hook error: no").say("done")
        self.assertEqual(self.take(self.transcript.text)["session_ids"], ["talk"])
        self.assert_one_story_each()
        self.assertEqual(
            [each["day"] for each in self.json("usage", "--by", "day")["rows"]], ["2026-01-02"]
        )
        self.assertEqual(self.json("diff", "talk", "talk")["a"]["calls"], 2)
        self.assert_sound(replies=3, calls=2)

    def test_imports_and_firings_take_turns_within_a_run(self):
        steps = [
            lambda: self.transcript.call("a"),
            lambda: self.fire("PreToolUse", "a"),
            lambda: self.finish("a"),
            lambda: self.transcript.result("a").call("forbidden"),
            lambda: self.assertIn("deny", self.fire("PreToolUse", "forbidden")),
            lambda: self.transcript.result("forbidden", "PreToolUse:Bash hook error: no"),
            lambda: self.fire("Stop", ""),
            lambda: self.transcript.say("done"),
        ]
        for step in steps:
            step()
            self.take(self.transcript.text)
        self.assert_one_story_each()
        self.assertEqual(self.json("sessions")[0]["status"], "completed")
        self.assert_sound(replies=3, calls=2)

    def test_what_the_hook_sees_after_an_import_is_still_in_the_story(self):
        self.fire("PreToolUse", "a")
        self.take(self.transcript.call("a").result("a").say("done").text)
        self.finish("a")
        self.assertEqual(self.story("a")[1].count("event.raised"), 2)

    def test_the_hook_settles_what_the_transcript_leaves_open(self):
        self.fire("PreToolUse", "forbidden")
        self.fire("PostToolUseFailure", "broken", error="odd words")
        for identity in ("forbidden", "broken", "unseen"):
            self.transcript.call(identity).result(identity, "odd words")
        self.take(self.transcript.text)
        refused, broken, unseen = (
            self.story(each)[0] for each in ("forbidden", "broken", "unseen")
        )
        self.assertIn("deny rule", refused["outcome"]["deny"])
        self.assertTrue(broken["outcome"]["result"]["isError"])
        doubts = [each.get("may_be_refused") for each in (refused, broken, unseen)]
        self.assertEqual(doubts, [None, None, True])

    def test_a_call_of_a_subagent_has_one_story_from_either_session(self):
        self.fire("PreToolUse", "forbidden", agent_id="x")
        self.transcript.call("asks", "Agent", prompt="help").result("asks").say("done")
        helper = Transcript(isSidechain=True, agentId="x").user("help").call("forbidden")
        helper.result("forbidden", "PreToolUse:Bash hook error: no").say("helped")
        self.write("t/subagents/agent-x.jsonl", helper.text)
        self.assertEqual(self.take(self.transcript.text)["subagents"], 1)
        story = self.story("forbidden")[0]
        self.assertEqual([say["by"] for say in story["says"]], ["permissions", "transcript"])
        self.assertNotEqual(story["session_id"], "talk")
        self.assertEqual(self.story("forbidden", story["session_id"])[0], story)
        self.assert_sound(replies=4, calls=2)
        self.environment["MODRAIL_LOG"] = str(self.log)
        self.modrail("erase", "talk")
        self.assertEqual(self.json("sessions"), [])

    def test_an_edit_that_both_have_seen_is_one_change(self):
        edit = {"file_path": str(self.folder / "f"), "content": "new\n"}
        response = {"type": "create", **edit}
        more = {"tool_name": "Write", "tool_input": edit}
        self.fire("PreToolUse", "w", **more)
        self.fire("PostToolUse", "w", tool_response=response, **more)
        self.take(
            self.transcript.call("w", "Write", **edit).result("w", toolUseResult=response).text
        )
        self.assertEqual(self.modrail("changes", "talk").stdout.count("+new"), 1)

    def test_an_import_waits_for_a_firing_that_has_the_session(self):
        flags = ["--mod", self.write("guard.py", GUARD)]
        with self.write("event.json", self.event("PreToolUse", "slow")).open() as event:
            firing = self.start("hook", *flags, stdin=event)
        until(lambda: self.exists("holding"))
        path = self.write("t.jsonl", self.transcript.call("slow").result("slow").text)
        imports = [self.start("import", path) for _ in range(2)]
        with self.assertRaises(subprocess.TimeoutExpired):
            imports[0].wait(0.5)
        self.write("release", "")
        self.assertEqual([each.wait() for each in (firing, *imports)], [0, 0, 0])
        self.assertEqual(self.fates(), ["ran"])
        self.assertFalse(self.json("replay", "talk")["diverged"])

    def test_a_session_that_modrail_has_run_takes_no_transcript(self):
        self.play(session="talk")
        report = self.take(self.transcript.text, status=1)
        self.assertIn("another history", report["problems"][0])

    def test_a_log_of_the_first_release_takes_a_transcript_and_knows_its_own(self):
        release = ROOT / "tests/release/0.1"
        shutil.copy(release / "log.db", self.log)
        self.assertEqual(self.json("import", release / "transcript.jsonl")["records"], 0)
        transcript = Transcript("outside").user("go").call("a").result("a", "odd words")
        self.assertEqual(self.take(transcript.text)["session_ids"], ["outside"])
        story, types = self.story("a", "outside")
        self.assertEqual((types[0], story["input"]), ("event.raised", {"command": "echo a"}))
        self.assertEqual(self.prompts("outside"), ["go"])
        self.assertTrue(self.json("verify")["ok"])
