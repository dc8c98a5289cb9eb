"""Writes histories as other programs do, and reads back what an import has made of them."""

import json

from project import Project

NOON = "2026-01-02T12:00:00Z"


def json_lines(lines):
    return "".join(json.dumps(line) + "\n" for line in lines)


class Transcript:
    """One of Claude Code's. `more` goes into each line."""

    def __init__(self, session="talk", cwd="/p", **more):
        self.name = more.get("agentId", session)
        self.common = {"sessionId": session, "cwd": cwd, "timestamp": NOON, **more}
        self.lines = []

    def add(self, kind, **fields):
        uuid = f"{self.name}-{len(self.lines)}"
        self.lines.append({"type": kind, "uuid": uuid, **self.common, **fields})
        return self

    def user(self, content, **more):
        return self.add("user", message={"role": "user", "content": content}, **more)

    def reply(self, block, **more):
        message = {"id": f"msg-{self.name}-{len(self.lines)}", "model": "m", "content": [block]}
        return self.add("assistant", message=message | {"usage": {"output_tokens": 5}} | more)

    def say(self, text, **more):
        return self.reply({"type": "text", "text": text}, **more)

    def call(self, identity, tool="Bash", **arguments):
        arguments = arguments or {"command": f"echo {identity}"}
        return self.reply({"type": "tool_use", "id": identity, "name": tool, "input": arguments})

    def result(self, identity, text="fine", **more):
        block = {"type": "tool_result", "tool_use_id": identity, "content": text}
        return self.user([block | {"is_error": text != "fine"}], **more)

    @property
    def text(self):
        return json_lines(self.lines)


class Importing(Project):
    def take(self, text, name="t.jsonl", **more):
        return self.json("import", self.write(name, text), **more)

    def prompts(self, session="talk"):
        started = self.records("run.started", session)
        return [each["prompt"] for each in started if not each.get("compacts")]

    def steering(self, session="talk"):
        return [each["text"] for each in self.records("steer.queued", session)]

    def calls(self, session="talk"):
        """Each call's `id`, `name` and `input`, and its `fate`: "ran", "failed", "unsure", "open",
        or where it was refused."""
        calls = {}
        for record in self.json("show", session):
            kind, payload = record["type"], record["payload"]
            call = calls.get(payload.get("tool_use_id"))
            if kind == "model.replied":
                for block in payload["reply"].get("content", []):
                    if block["type"] == "tool_use":
                        self.assertNotIn(block["id"], calls)
                        calls[block["id"]] = block | {"fate": "open"}
            elif kind == "tool.finished":
                call["fate"] = "failed" if payload["result"].get("isError") else "ran"
            elif kind == "call.answered" and payload.get("may_be_refused"):
                call["fate"] = "unsure"
            elif kind == "call.denied":
                self.assertEqual(payload["by"], "transcript")
                call["fate"] = payload["source"]
        return list(calls.values())

    def fates(self, session="talk"):
        return [call["fate"] for call in self.calls(session)]

    def totals(self, *sessions):
        total = self.json("usage", *sessions)["total"]
        tokens = {name: count for name, count in total.items() if name.endswith("_tokens")}
        return total["replies"], total["tool_calls"], tokens

    def assert_grows_alike(self, lines, session):
        """Imported a line at a time, it has the calls and the tokens that it has as a whole."""
        self.take(json_lines(lines))
        whole = self.calls(session), self.totals(), self.steering(session)
        self.environment["MODRAIL_LOG"] = str(self.home / "growing.db")
        for count in range(1, len(lines) + 1):
            self.take(json_lines(lines[:count]), status=None)
        self.assertEqual((self.calls(session), self.totals(), self.steering(session)), whole)
        self.assertEqual(self.take(json_lines(lines))["records"], 0)
