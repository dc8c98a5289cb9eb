"""A project with helpers that put calls into its log, as transcripts and through the hook."""

import json
import os
import sqlite3
import subprocess
import uuid
from contextlib import closing

from project import Project

BYPASS = ["--permission-mode", "bypassPermissions", "--snapshots", "off"]
REFUSAL = "The user doesn't want to proceed with this tool use."
GUARD = json.dumps({"permissions": {"deny": ["Bash(git push *)"]}})


def used(id, command=None, error=None, tool="Bash", **input):
    """One call of a transcript's. `error` is the text of its result, if that is one."""
    return {"id": id, "tool": tool, "input": input or {"command": command}, "error": error}


class History(Project):
    def transcript(self, session, calls, day="2025-03-01", cwd=None, agent=None):
        """Imports a transcript as Claude Code writes them."""
        messages = [("user", "prompt", {"content": "go"})]
        for each in calls:
            use = {"type": "tool_use", "id": each["id"], "name": each["tool"]}
            reply = {"id": f"msg_{each['id']}", "content": [{**use, "input": each["input"]}]}
            result = {"type": "tool_result", "tool_use_id": each["id"]}
            result.update(content=each["error"] or "fine", is_error=bool(each["error"]))
            messages.append(("assistant", f"ask-{each['id']}", reply))
            messages.append(("user", f"result-{each['id']}", {"content": [result]}))
        messages.append(("assistant", "end", {"id": f"msg_{session}{agent}", "content": "done"}))
        shared = {"sessionId": session, "cwd": str(cwd or self.folder)}
        if agent:
            shared.update(isSidechain=True, agentId=agent)
        lines = [
            {**shared, "type": kind, "uuid": f"{agent}-{name}", "message": message}
            | {"timestamp": f"{day}T10:{index // 60:02}:{index % 60:02}Z"}
            for index, (kind, name, message) in enumerate(messages)
        ]
        path = self.scratch / f"{f'agent-{agent}' if agent else session}.jsonl"
        self.write(path, "".join(json.dumps(line) + "\n" for line in lines))
        self.modrail("import", path)

    def hook(self, session, event, id, command, *flags, **more):
        fired = {"session_id": session, "hook_event_name": event, "cwd": str(self.folder)}
        fired.update(tool_name="Bash", tool_input={"command": command}, **more)
        if id:
            fired["tool_use_id"] = id
        return self.modrail("hook", "--settings", GUARD, *flags, input=json.dumps(fired))

    def use_postgres(self):
        if "MODRAIL_TEST_POSTGRES" not in os.environ:
            self.skipTest("MODRAIL_TEST_POSTGRES is not set")
        server, name = os.environ["MODRAIL_TEST_POSTGRES"], "calls_" + uuid.uuid4().hex
        subprocess.run(["psql", "-Xq", server, "-c", f"CREATE DATABASE {name}"], check=True)
        self.addCleanup(subprocess.run, ["psql", "-Xqc", f"DROP DATABASE {name} (FORCE)", server])
        self.environment["MODRAIL_LOG"] = f"{server.rsplit('/', 1)[0]}/{name}"

    def rows_of_view(self):
        log = self.environment["MODRAIL_LOG"]
        if log.startswith("postgres"):
            query = "SELECT coalesce(json_agg(calls), '[]') FROM calls"
            return json.loads(subprocess.check_output(["psql", "-XAtc", query, log]))
        with closing(sqlite3.connect(f"file:{log}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            rows = database.execute("SELECT * FROM calls").fetchall()
        return [{**row, "input": json.loads(row["input"])} for row in map(dict, rows)]

    def all_calls(self):
        """What `calls` lists, which the SQL view must have too."""

        def comparable(rows):
            kept = [{name: value for name, value in row.items() if value} for row in rows]
            for row in kept:
                row["may_be_refused"] = bool(row.get("may_be_refused"))
                row["time"] = row["time"][14:19]  # The rest depends on the server's time zone.
                if "requestedBy" in row:
                    row["requested_by"] = row.pop("requestedBy")
            return sorted(kept, key=lambda row: (row["session_id"], row["seq"], row["tool_use_id"]))

        listed = self.json("calls")
        self.assertEqual(comparable(self.rows_of_view()), comparable(listed))
        return listed
