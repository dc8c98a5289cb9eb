"""Histories in which any value may be of another kind, or any line elsewhere."""

import json
import random

from import_codex_test import PATCH, Rollout, ran
from import_gemini_test import HEADER, model, shell, tool, user
from transcripts import Importing, json_lines

FILES = 60
STRANGERS = [
    None,
    True,
    -1,
    1e300,
    2**63,
    "",
    "{",
    "\0",
    [],
    [[1]],
    ["a", 2, None],
    {},
    {"text": 1},
]


def codex_lines(name):
    rollout = Rollout(name).event("task_started").text("user", "go").item("reasoning", summary=[])
    rollout.call("apply_patch", PATCH).count().output(ran(0))
    rollout.call("shell", {"command": ["sh", "-c", "ls"]}).output({"content": ran(1)})
    command = {"type": "CommandExecution", "id": "e", "command": ["ls"], "cwd": "file:///%"}
    rollout.event("item_completed", item=command | {"exit_code": 1})
    rollout.event("patch_apply_end", call_id="p", changes={"f": {"type": "add", "content": ""}})
    rollout.add("compacted", message="so far").text("assistant", "done").count()
    return rollout.event("task_complete").lines


def gemini_lines(name):
    calls = [shell("scheduled"), tool("replace", file_path="/p/f")]
    lines = [HEADER | {"sessionId": name}, user("1", "go"), model("2", *calls), model("2", shell())]
    return [*lines, {"$set": {"messages": [user("3", "more"), model("4", text="done")]}}]


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


def mutated(lines, chance):
    header, *lines = json.loads(json.dumps(lines))
    for holder, key in chance.sample(list(places_in(lines)), 6):
        holder[key] = chance.choice(STRANGERS)
    lines.insert(chance.randrange(len(lines)), chance.choice(lines))
    return [header, *lines]


class Mutated(Importing):
    def test_each_is_imported_once_into_a_sound_log(self):
        chance = random.Random(1)
        for index in range(FILES):
            lines = chance.choice([codex_lines, gemini_lines])(f"s{index}")
            self.write(f"all/{index}.jsonl", json_lines(mutated(lines, chance)))
        self.assertGreater(self.json("import", "all")["sessions"], 0.9 * FILES)
        self.assertEqual(self.json("import", "all")["records"], 0)
        self.assertTrue(self.json("verify")["ok"])
