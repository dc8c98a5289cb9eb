"""What `import` makes of Claude Code's lines, and where it looks for histories."""

import json

from transcripts import Importing, Transcript, json_lines


def rejected(source, **more):
    return {"permissionDecision": {"decision": "reject", "source": source, **more}}


ERRORS = [
    ("PreToolUse:Bash hook error: no", {}, "pre_tool_use"),
    ("Bash operation blocked by hook:\n- no", {}, "pre_tool_use"),
    ("its own words", rejected("hook"), "pre_tool_use"),
    ("Permission to use Bash has been denied.", {}, "tool_check"),
    ("its own words", rejected("config", reasonType="mode"), "tool_check"),
    ("its own words", rejected("user_reject", reasonType="rule"), "tool_check"),
    ("its own words", {"toolDenialKind": "permission-rule"}, "tool_check"),
    ("This command requires approval", {}, "approval"),
    ("its own words", rejected("user_reject"), "approval"),
    ("its own words", rejected("config") | {"toolDenialKind": "user-rejected"}, "approval"),
    ("Exit code 1\nPermission to use it is lacking", {}, "failed"),
    ("<tool_use_error>Not read yet</tool_use_error>", {}, "failed"),
    ("PreToolUse: printed by it", {"permissionDecision": {"decision": "accept"}}, "failed"),
    ("The user doesn't want to", {"toolCallEnded": "stopped_during_run"}, "failed"),
    ("its own words", {}, "unsure"),
]


def queued(prompt, mode="prompt"):
    return {"attachment": {"type": "queued_command", "prompt": prompt, "commandMode": mode}}


class Results(Importing):
    def test_refusals_and_failures_are_told_apart_and_the_rest_is_marked(self):
        transcript = Transcript().user("go")
        for index, (text, more, _) in enumerate(ERRORS):
            transcript.call(f"c{index}").result(f"c{index}", text, **more)
        report = self.take(transcript.call("lost").user("next").text)
        self.assertEqual(self.fates(), [fate for _, _, fate in ERRORS] + ["unsure"])
        self.assertEqual((report["refused_calls"], report["maybe_refused_calls"]), (10, 2))
        for words in (["show", "talk", "--call"], ["why", "talk"]):
            self.assertIn("by a hook", self.modrail(*words, "c0").stdout)
            self.assertIn("by a rule", self.modrail(*words, "c3").stdout)
            self.assertIn("whether it failed or was refused", self.modrail(*words, "c14").stdout)
            self.assertNotIn("refused", self.modrail(*words, "c10").stdout)


class Words(Importing):
    def messages(self):
        last = self.json("show", "talk")[-1]["seq"]
        messages = self.json("show", "talk", "--at", str(last))["messages"]
        return [json.dumps(message) for message in messages]

    def test_only_what_was_typed_for_the_model_is_a_prompt(self):
        transcript = Transcript().user(
            "<local-command-caveat>Mind</local-command-caveat>", isMeta=True
        )
        transcript.user("<command-name>/model</command-name>\n<command-args>big</command-args>")
        transcript.user("<local-command-stdout>Set</local-command-stdout>")
        transcript.user("<bash-input>ls</bash-input>").user("<bash-stdout>a</bash-stdout>")
        transcript.user("what is <bash-input>?").say("one")
        transcript.user("<task-notification>built</task-notification>").say("two")
        transcript.user(
            "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n"
            "<command-args>it all</command-args>"
        )
        transcript.user("Mend what is named", isMeta=True).say("three")
        transcript.add(
            "system", subtype="local_command", content="<command-name>/cost</command-name>"
        )
        self.take(transcript.text)
        self.assertEqual(self.prompts(), ["what is <bash-input>?", "/fix it all"])
        self.assertEqual(self.steering(), [])
        messages = self.messages()
        for index, words in [(0, "ran /model big"), (0, "ran !ls"), (2, "built"), (4, "Mend")]:
            self.assertIn(words, messages[index])
        self.assertIn("ran /cost", self.modrail("show", "talk").stdout)

    def steered(self):
        transcript = Transcript().user("go").call("a").result("a")
        transcript.add("queue-operation", operation="enqueue", content="both")
        transcript.add("attachment", **queued([{"type": "text", "text": "both"}]))
        transcript.add("queue-operation", operation="remove")
        transcript.add("attachment", **queued("built", "task-notification"))
        transcript.call("b").add("queue-operation", operation="enqueue", content="queue alone")
        transcript.result("b").add("queue-operation", operation="remove")
        transcript.reply({"type": "thinking", "thinking": "hm"}, id="last")
        transcript.add("queue-operation", operation="enqueue", content="later")
        transcript.say("done", id="last").add("queue-operation", operation="dequeue")
        return transcript.user("later").say("done")

    def test_text_that_was_typed_during_a_turn_steers_it_once(self):
        self.assert_grows_alike(self.steered().lines, "talk")
        self.assertEqual(self.steering(), ["both", "queue alone"])
        self.assertEqual(self.prompts(), ["go", "later"])

    def test_lines_that_an_earlier_version_passed_over_do_not_come_after_the_end(self):
        lines = self.steered().lines
        self.take(json_lines(line for line in lines if "message" in line))
        self.assertEqual(self.take(json_lines(lines))["records"], 0)


class Subagents(Importing):
    def test_each_is_linked_to_its_own_call_also_by_a_later_import(self):
        parent = Transcript().user("go")
        for name in "ab":
            parent.call(name, "Agent", prompt="help").result(name)
            helper = Transcript(isSidechain=True, agentId=name).user("help").say("helped")
            self.write(f"all/agent-{name}.jsonl", helper.text)
            self.modrail("import", "all" if name == "a" else self.write("t.jsonl", parent.text))
        self.modrail("import", "all")
        spawned = self.records("agent.spawned", "talk")
        self.assertEqual([each["tool_use_id"] for each in spawned], ["a", "b"])
        self.assertEqual(len(self.records("agent.finished", "talk")), 2)


class UsualPlaces(Importing):
    def test_without_a_history_it_says_where_it_has_looked(self):
        self.assertIn(str(self.home / ".codex/sessions"), self.modrail("import", status=2).stderr)
        self.assertFalse(self.log.exists())

    def test_each_program_is_found_at_home_or_where_its_variable_says(self):
        message = {"type": "message", "role": "user", "content": "go"}
        codex = [{"type": "session_meta", "payload": {"id": "x"}}]
        codex.append({"type": "response_item", "payload": message})
        gemini = [
            {"sessionId": "g", "projectHash": ""},
            {"id": "1", "type": "user", "content": "go"},
        ]
        self.write(self.home / ".claude/projects/p/talk.jsonl", Transcript().user("go").text)
        self.write("codex/archived_sessions/rollout.jsonl", json_lines(codex))
        self.write("gemini/.gemini/tmp/p/chats/session-1.jsonl", json_lines(gemini))
        self.write("gemini/.gemini/tmp/p/logs.json", [])
        shown = self.modrail("import").stdout
        self.assertIn(f"Claude Code: 1 file in {self.home}/.claude/projects\n", shown)
        self.assertIn(f"Gemini CLI: no files in {self.home}/.gemini/tmp\n", shown)
        self.environment |= {"CODEX_HOME": "codex", "GEMINI_CLI_HOME": "gemini"}
        self.environment["CLAUDE_CONFIG_DIR"] = "nowhere"
        report = self.json("import")
        self.assertEqual(report["session_ids"], ["g", "x"])
        self.assertEqual(report["files_by_program"], {"codex": 1, "gemini": 1})
        self.assertEqual([each["program"] for each in report["found"]], ["codex", "gemini"])

    def test_progress_is_shown_on_a_terminal_alone(self):
        path = self.write("t.jsonl", Transcript().user("go").text)
        self.assertEqual(self.modrail("import", path).stderr, "")
        terminal = self.on_terminal("import", path)
        terminal.expect("100%")
        terminal.expect("Files read: 1")
        self.assertEqual(terminal.finish(), 0)
