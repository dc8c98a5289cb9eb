"""How long an imported reply and its calls are said to have taken."""

import json
from datetime import datetime

from import_codex_test import Rollout
from transcripts import NOON, Importing, Transcript, json_lines


def timed(lines, *seconds):
    """The lines, of which the last ones are written so many seconds after noon."""
    stamps = [0] * (len(lines) - len(seconds)) + list(seconds)
    return json_lines(
        line | {"timestamp": f"{NOON[:-3]}{second:02}Z"}
        for line, second in zip(lines, stamps, strict=True)
    )


def reply_with_calls(talk, *identities):
    for identity in identities:
        talk.reply({"type": "tool_use", "id": identity, "name": "Bash", "input": {}}, id="reply")
    return talk


class Times(Importing):
    def seconds(self, session="talk"):
        """When each reply came, and how long each call took."""
        noon = datetime.fromisoformat(NOON).timestamp()
        records = [json.loads(line) for line in self.modrail("export", session).stdout.splitlines()]
        replies = [
            each["time_ms"] / 1000 - noon for each in records if each.get("type") == "model.replied"
        ]
        finished = self.records("tool.finished", session)
        return replies, [each["duration_ms"] / 1000 for each in finished]

    def test_calls_that_run_side_by_side_count_from_the_end_of_their_reply(self):
        talk = reply_with_calls(Transcript().user("go").say("Well.", id="reply"), "a", "b", "c")
        talk.result("b").result("a").result("c")
        self.take(timed(talk.lines[:5], 1, 2, 3, 4))
        self.take(timed(talk.lines, 1, 2, 3, 4, 9, 24, 25))
        self.assertEqual(self.seconds(), ([4], [20, 5, 21]))

    def test_a_call_that_is_asked_for_after_a_result_counts_from_then(self):
        talk = reply_with_calls(Transcript().user("go"), "a").result("a")
        self.take(timed(reply_with_calls(talk, "b").result("b").lines, 2, 5, 20, 21))
        self.assertEqual(self.seconds(), ([2], [3, 1]))

    def test_the_time_that_codex_measured_is_the_calls_and_not_the_models(self):
        old = json.dumps({"output": "", "metadata": {"exit_code": 0, "duration_seconds": 8.5}})
        new = "Exit code: 0\nWall time: 2 seconds\nOutput:\nWall time: 7 seconds"
        rollout = Rollout().text("user", "go")
        for output in (old, new):
            rollout.call("shell_command", {"command": "make"}).output(output)
        self.take(timed(rollout.lines, 10, 10, 13, 50))
        self.assertEqual(self.seconds("x"), ([1.5, 13], [8.5, 2]))
