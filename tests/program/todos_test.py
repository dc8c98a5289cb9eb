"""The to-do list: TodoWrite, and the tools that keep it item by item."""

import json

from project import Project, call


def todos(**statuses):
    return call("TodoWrite", todos=[{"content": k, "status": v} for k, v in statuses.items()])


def update(task, **changes):
    return call("TaskUpdate", taskId=task, **changes)


class Todos(Project):
    def test_the_list_is_shown_needs_no_approval_and_lasts(self):
        replies = [todos(build="completed", test="in_progress"), {"text": "ok"}, call("TaskList")]
        shown = self.play(*replies, flags=["--permission-mode", "plan"]).stderr
        self.assertRegex(shown, r"todo +\[completed\] build\n +todo +\[in_progress\] test\n")
        self.play(*replies)
        self.assertEqual(self.results()[1], "#1 [completed] build\n#2 [in_progress] test")
        self.assert_replays()

    def test_the_calls_of_one_reply_lose_nothing(self):
        calls = [call("TaskCreate", subject=f"t{n}")["tool_calls"][0] for n in range(1, 21)]
        self.play({"tool_calls": calls}, call("TaskList"))
        lines = [f"#{n} [pending] t{n}" for n in range(1, 21)]
        self.assertEqual(self.results()[-1].splitlines(), lines)
        self.assert_replays()

    def test_tasks_wait_for_each_other(self):
        self.play(
            todos(a="pending", b="pending", c="pending"),
            update("3", addBlockedBy=["1", "2"], owner="me"),
            update("3", status="completed", addBlockedBy=["9"]),
            update("1", status="deleted"),
            call("TaskList"),
            update("2", status="completed"),
            call("TaskList"),
        )
        texts = self.results()
        self.assertEqual(texts[2], "There is no task #9, so nothing was changed.")
        self.assertEqual(texts[4], "#2 [pending] b\n#3 [pending] c (me), after #2")
        self.assertEqual(texts[6], "#2 [completed] b\n#3 [pending] c (me)")

    def test_the_model_is_told_of_it_after_a_compaction(self):
        self.play(todos(build="pending"), {"text": "ok"}, {"text": "A summary."})
        self.modrail("compact", "s")
        told = json.dumps(self.records("compaction.finished"))
        self.assertIn("Your to-do list:\\n#1 [pending] build", told)

    def test_a_subagent_has_a_list_of_its_own(self):
        script = self.write("own.json", [call("TaskList"), todos(x="pending"), {"text": "ok"}])
        front = f"description: d\ntools: TaskList, TodoWrite, WebFetch\nmodel: script/{script}"
        self.write(self.home / ".claude/agents/own.md", f"---\n{front}\n---\nWork.")
        self.assertNotIn("lacks", self.modrail("check").stdout)
        start = call("Agent", description="d", prompt="p", subagent_type="own")
        self.play(todos(a="pending"), start, call("TaskList"))
        agent = self.records("agent.spawned")[0]["agent_id"]
        self.assertEqual(self.results(agent)[0], "The list is empty.")
        self.assertEqual(self.results()[-1], "#1 [pending] a")

    def test_a_users_mod_may_be_named_after_any_newer_feature(self):
        flags = ["--fallback-model", "spare"]
        for name in ("todos", "web", "questions", "plan-mode", "snapshots", "fallback"):
            flags += ["--mod", str(self.write(f"{name}.py", "def register(on, options): pass\n"))]
        self.play(call("TaskCreate", subject="one"), call("TaskList"), flags=flags)
        self.assertEqual(self.results()[-1], "#1 [pending] one")
