"""The routes, on either store. A replica that runs nothing takes the requests."""

import json

from harness import TOKENS, Site, bash, until, wait_for_file


class OnSqlite(Site):
    def pair(self, *flags, **more):
        self.worker = self.serve(*flags, **more)
        return self.serve("--max-runs", "0")

    def test_a_task_runs_once_under_its_key_and_its_session_goes_on_and_replays(self):
        self.script(wait_for_file("go"))
        api = self.pair()
        body, key = {"prompt": "é", "session_id": "s"}, {"Idempotency-Key": "k"}
        first = api.ok("POST", "/v1/tasks", body, headers=key)
        self.assertEqual(
            api.ok("POST", "/v1/tasks", body, headers=key)["task_id"], first["task_id"]
        )
        self.assertEqual(
            api.refusal("POST", "/v1/tasks", {"prompt": "x"}, headers=key),
            "409 idempotency_conflict",
        )
        self.assertEqual(api.refusal("POST", "/v1/tasks", body), "409 run_open")
        self.write("go", 1)
        task = "/v1/tasks/" + first["task_id"]
        self.assertEqual(api.reaches(task)["result"], "done")
        self.assertEqual(api.reaches(api.submit(session_id="s"))["result"], "again")
        self.assertEqual(api.ok("GET", task)["result"], "done")
        self.assertIn("No divergence", self.modrail("replay", "s"))

    def test_events_resume_on_any_replica_without_gap_or_repeat_and_end_with_the_run(self):
        self.script(bash("true"), wait_for_file("go"))
        api = self.pair()
        task = api.submit()
        seen = []
        for server in (api, self.worker, api):
            stream = server.events(task, seen[-1]["id"] if seen else None)
            seen += [next(stream) for _ in range(3)]
            stream.close()
        self.write("go", 1)
        seen += self.worker.events(task, seen[-1]["id"])
        first = int(seen[0]["id"])
        self.assertEqual(
            [json.loads(each["data"])["seq"] for each in seen],
            list(range(first, first + len(seen))),
        )
        self.assertEqual((seen[0]["event"], seen[-1]["event"]), ("run.started", "run.ended"))
        self.assertEqual(list(api.events(task)), seen)
        self.assertEqual(list(api.events(task, seen[-1]["id"])), [])
        until(lambda: api.metric("streams_open") == 0)

    def test_steer_preempt_resume_and_cancel_reach_the_owner(self):
        self.script(wait_for_file("one"), wait_for_file("never"))
        api = self.pair()
        task = api.submit(session_id="s")
        self.started()
        api.ok("POST", task + "/steer", {"text": "left"})
        api.ok("POST", task + "/preempt")
        self.assertEqual(api.refusal("POST", task + "/resume"), "409 conflict")
        self.write("one", 1)
        self.assertEqual(api.reaches(task, {"suspended"})["error"]["code"], "preempted")
        until(lambda: not api.ok("GET", "/v1/sessions/s")["live"])
        (self.folder / "started").unlink()
        api.ok("POST", task + "/resume")
        self.started()
        api.ok("POST", task + "/cancel")
        self.assertEqual(api.reaches(task)["status"], "cancelled")
        types = [each["event"] for each in api.events(task)]
        self.assertEqual([types.count(each) for each in ("steer.delivered", "run.resumed")], [1, 1])
        self.assertEqual(api.refusal("POST", task + "/steer", {"text": "x"}), "409 conflict")

    def test_a_queued_task_is_bounded_and_can_be_cancelled(self):
        api = self.serve("--max-runs", "0", "--max-queued", "1")
        task = api.submit()
        self.assertEqual(api.refusal("POST", "/v1/tasks", {"prompt": "x"}), "429 queue_full")
        other = api.submit(who="bob")
        self.assertEqual(api.ok("POST", task + "/cancel")["status"], "cancelled")
        self.assertEqual([each["event"] for each in api.events(task)], ["task.ended"])
        self.serve()
        api.reaches(other, who="bob")
        (unstarted,) = api.ok("GET", "/v1/sessions")
        self.assertEqual((unstarted["records"], unstarted["status"]), (0, None))
        for command in ("sessions", "verify", "usage"):
            self.modrail(command)
        self.modrail("backtest", "--disallowedTools", "Bash", status=1)
        api.ok("DELETE", "/v1/sessions/" + unstarted["session_id"])
        self.assertEqual(api.refusal("GET", task), "404 not_found")

    def test_a_queued_prompt_has_no_token_and_is_within_reach_of_an_erasure(self):
        api = self.serve("--max-runs", "0")
        task = api.submit(prompt="swordfish " + TOKENS["bob"], session_id="s")
        self.assertEqual("/v1/tasks/" + api.ok("GET", "/v1/sessions/s")["task_id"], task)
        self.modrail("erase", "--text", "swordfish")
        self.assertEqual(self.sql("SELECT prompt FROM tasks"), ['"[erased] [masked]"'])

    def test_no_providers_key_waits_in_the_queue_or_an_inbox(self):
        keys = ["sk-ant-made-up-0123456789", "sk-made-up-9876543210"]
        self.variables["ANTHROPIC_API_KEY"] = keys[0]
        self.write("keys.json", {"env": {"OPENAI_API_KEY": keys[1]}})
        self.script(bash("touch made", id="c"))
        text = " ".join(keys)
        api = self.serve("--max-runs", "0", "--settings", "keys.json")
        task = api.submit(prompt=text, session_id="s")
        self.assertEqual(self.sql("SELECT prompt FROM tasks"), ['"[masked] [masked]"'])
        self.serve(mode="default")
        api.reaches(task, {"suspended"})
        api.ok("POST", task + "/steer", {"text": text})
        api.ok("POST", "/v1/sessions/s/approvals/c", {"allow": False, "reason": text})
        waiting = self.sql("SELECT payload FROM inbox")
        self.assertEqual([each.count("[masked] [masked]") for each in waiting], [1, 1])

    def test_a_decision_is_logged_as_the_users_with_the_principal(self):
        self.script(bash("touch made", id="c"))
        api = self.serve(mode="default")
        task = api.submit(session_id="s")
        api.reaches(task, {"suspended"})
        api.ok("POST", "/v1/sessions/s/approvals/c", {"allow": True})
        api.reaches(task)
        (answer,) = [
            each["payload"] for each in self.json("show", "s", "--type", "approval.answered")
        ]
        self.assertEqual((answer["by"], answer.get("principal")), ("user", "ada"))
        self.assertIn("approved by user ada", self.modrail("why", "s", "c"))
        self.assertIn("No divergence", self.modrail("replay", "s"))

    def test_an_open_run_that_is_imported_gets_a_task_and_the_flags_of_its_new_server(self):
        self.script(bash("touch made", id="c"))
        old = self.serve("--system-prompt", "OLD", mode="default")
        old.reaches(old.submit(session_id="s"), {"suspended"})
        until(lambda: not old.ok("GET", "/v1/sessions/s")["live"])
        (self.folder / "s.jsonl").write_text(self.modrail("export", "s"))
        self.log = str(self.folder / "other.db")
        self.modrail("import", "s.jsonl")
        api = self.serve(mode="default")
        (waiting,) = api.ok("GET", "/v1/approvals")
        api.ok("POST", "/v1/sessions/s/approvals/c", {"allow": True})
        self.assertEqual(api.reaches("/v1/tasks/" + waiting["task_id"])["result"], "done")
        records = api.ok("GET", "/v1/sessions/s/records")
        opened = [each["payload"] for each in records if each["type"] == "session.opened"]
        self.assertEqual([each["settings"].get("system_prompt") for each in opened], ["OLD", None])

    def test_a_decision_from_anywhere_takes_the_run_up_and_damage_hides_no_other(self):
        self.script(bash("touch made", id="c"))
        api = self.pair(mode="default")
        tasks = {name: api.submit(session_id=name) for name in ("damaged", "a", "b", "c")}
        for task in tasks.values():
            api.reaches(task, {"suspended"})
        until(lambda: not any(each["live"] for each in api.ok("GET", "/v1/sessions")))
        self.sql(
            "UPDATE records SET checksum = 0 "
            "WHERE type = 'approval.requested' AND position >> 32 = "
            "(SELECT number FROM sessions WHERE id = 'damaged')"
        )
        self.assertEqual(
            [each["session_id"] for each in api.ok("GET", "/v1/approvals")], ["a", "b", "c"]
        )
        api.ok("POST", "/v1/sessions/a/approvals/c", {"allow": False, "reason": "no"})
        self.assertEqual(api.reaches(tasks["a"])["status"], "completed")
        self.assertEqual(
            api.refusal("POST", "/v1/sessions/a/approvals/c", {"allow": True}),
            "409 already_decided",
        )
        self.assertEqual(api.ok("POST", tasks["c"] + "/cancel")["status"], "cancelled")
        self.assertFalse((self.folder / "made").exists())
        self.modrail("approve", "b", "c")
        api.reaches(tasks["b"])
        self.assertTrue((self.folder / "made").exists())

    def test_a_question_is_answered(self):
        questions = [{"question": "Which?", "options": [{"label": "A"}, {"label": "B"}]}]
        asks = {"id": "c", "name": "AskUserQuestion", "input": {"questions": questions}}
        self.script({"tool_calls": [asks]})
        api = self.serve()
        task = api.submit(session_id="s")
        api.reaches(task, {"suspended"})
        route, answer = "/v1/sessions/s/approvals/c", {"allow": True, "answers": {"Which?": "B"}}
        self.assertRegex(api.refusal("POST", route, {"allow": True}), "^400")
        api.ok("POST", route, answer)
        self.assertEqual(api.reaches(task)["status"], "completed")
        self.assertIn(r"=\"B\"", json.dumps(api.ok("GET", "/v1/sessions/s/records")))
        self.assertEqual(api.refusal("POST", route, answer), "409 already_decided")

    def test_an_approval_that_is_overdue_is_denied_without_anyone_asking(self):
        self.script(bash("touch made"))
        api = self.serve("--approval-timeout", "0.3", mode="default")
        self.assertIn("call.denied", [each["event"] for each in api.events(api.submit())])

    def test_sessions_are_read_forked_and_erased(self):
        api = self.pair("--settings", '{"env": {"PRIVATE": "flag-text"}}')
        task = api.submit(session_id="s")
        api.reaches(task)
        records = api.ok("GET", "/v1/sessions/s/records")
        self.assertNotIn("flag-text", json.dumps(records))
        self.assertEqual(api.ok("GET", "/v1/sessions/s/records?after=2&limit=1"), records[2:3])
        middle = next(each["seq"] for each in records if each["type"] == "prompt.accepted")
        open_fork = "/v1/tasks/" + api.ok("POST", "/v1/sessions/s/fork", {"at": middle})["task_id"]
        api.ok("POST", "/v1/sessions/s/fork", {"session_id": "f"})
        self.assertEqual(api.ok("DELETE", "/v1/sessions/s")["sessions"], ["s"])
        self.assertEqual(api.refusal("GET", task), "404 not_found")
        self.assertEqual(api.ok("GET", open_fork)["status"], "suspended")
        api.ok("POST", open_fork + "/resume")
        self.assertEqual(api.reaches(open_fork)["result"], "done")
        self.assertEqual(api.reaches(api.submit(session_id="f"))["result"], "again")
        self.assertEqual(len(api.ok("GET", "/v1/sessions?offset=1")), 1)

    def test_a_principal_sees_only_its_own(self):
        add = {"name": "plan_add", "input": {"plan": "p", "units": [{"id": "a"}]}}
        self.script({"tool_calls": [add]}, bash("touch made", id="c"))
        api = self.serve("--settings", '{"plans": true}', mode="default")
        task = api.submit(session_id="s")
        api.reaches(task, {"suspended"})
        routes = [("GET", task + end, None) for end in ("", "/events")]
        routes += [
            ("POST", f"{task}/{end}", {"text": "x"})
            for end in ("cancel", "preempt", "steer", "resume")
        ]
        routes += [
            ("GET", "/v1/sessions/s", None),
            ("GET", "/v1/sessions/s/records", None),
            ("POST", "/v1/sessions/s/fork", None),
            ("DELETE", "/v1/sessions/s", None),
            ("POST", "/v1/sessions/s/approvals/c", {"allow": True}),
            ("POST", "/v1/tasks", {"prompt": "x", "session_id": "s"}),
        ]
        for route in routes:
            self.assertEqual(api.refusal(*route, who="bob"), "404 not_found", route)
        for path in ("/v1/approvals", "/v1/sessions"):
            self.assertEqual(api.ok("GET", path, who="bob"), [])
        theirs = api.reaches(api.submit(who="bob"), {"suspended"}, who="bob")["session_id"]
        self.assertIn(
            "0 of 1 units", json.dumps(api.ok("GET", f"/v1/sessions/{theirs}/records", who="bob"))
        )

    def test_metrics_count_failures_and_fail_opens_by_mod_and_tokens_stay_out_of_the_log(self):
        self.script(bash("cat tokens.json"))
        hooks = {
            "PreToolUse": [
                {"hooks": [{"type": "command", "command": "exit 1", "onFailure": "allow"}]}
            ]
        }
        api = self.serve(
            "--settings", json.dumps({"hooks": hooks, "permissions": {"allow": ["Bash"]}})
        )
        events = json.dumps(list(api.events(api.submit())))
        self.assertIn("[masked]", events)
        self.assertNotIn("0123456789abcdef", events)
        for name in (
            'mod_failures_total{mod="hooks"}',
            'mod_fail_opens_total{mod="hooks"}',
            'runs_total{status="completed"}',
        ):
            self.assertEqual(api.metric(name), 1, name)
        self.assertEqual(api.metric('mod_failures_total{mod="permissions"}'), 0)

    def test_sigterm_drains_by_preempting_and_another_worker_goes_on(self):
        self.script(wait_for_file("go"), bash("true"))
        first = self.serve()
        task = first.submit()
        self.started()
        second = self.serve()
        first.process.terminate()
        until(lambda: "Draining" in first.errors.read_text())
        self.assertEqual(first.refusal("GET", "/health"), "503 unavailable")
        self.write("go", 1)
        self.assertEqual(first.process.wait(30), 0)
        types = [each["event"] for each in second.events(task)]
        self.assertEqual([types.count(each) for each in ("run.suspended", "tool.finished")], [1, 2])
        self.assertEqual(second.ok("GET", task)["status"], "completed")

    def test_a_dead_workers_run_is_taken_over(self):
        self.script(wait_for_file("never"))
        first = self.serve("--lease", "1")
        task = first.submit()
        self.started()
        first.process.kill()
        self.assertIn("Outcome unknown", json.dumps(list(self.serve().events(task))))


class OnPostgres(OnSqlite):
    on_postgres = True
