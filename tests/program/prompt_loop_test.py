"""Runs, commands and sessions in the prompt loop, as a terminal emulator shows them."""

from loopback import Loopback, Response, anthropic_reply
from project import bash, call
from window import CTRL_C, CTRL_D, InWindow

WAIT = "until [ -e go ]; do sleep 0.01; done"


def write(name):
    return call("Write", file_path=name, content=name + "\n")


class DuringARun(InWindow):
    def test_the_spinner_and_the_tail_show_and_leave_nothing_behind(self):
        key = self.environment["ANTHROPIC_API_KEY"] = "sk-ant-0123456789abcdefXYZ"
        self.write("output", f"1\n2\n3\n\x1b[31mred\x1b[0m\n10%\r90%\n\x1b]0;x\n{key}\n{key[:15]}")
        for environment in ("local", "sandbox"):
            with self.subTest(environment):
                flags = ["--environment", environment, "--permission-mode", "bypassPermissions"]
                window = self.open(*self.script(bash(f"cat output; {WAIT}; rm go")), *flags)
                window.expect_last(">")
                window.type("go\r")
                window.expect("[masked]")
                window.expect("Running Bash")
                tail = ["3", "red", "90%", r"\u001b]0;x", "[masked]"]
                self.assertEqual(window.lines[-6:-1], ["  │ " + each for each in tail])
                self.assertRegex(window.lines[-1], r"\d+ s · \S+ tokens .*out")
                self.write("go", "")
                window.expect_last(">")
                self.assertNotRegex(window.text, "│|Running|Working")
                self.assertNotIn(b"sk-ant", window.received)

    def test_a_line_steers_and_a_command_and_a_draft_wait(self):
        window = self.converse(bash(WAIT))
        window.type("first\r")
        window.expect("Running Bash")
        window.type("mind the cat\r")
        window.expect("steered  mind the cat")
        window.type("/model\rhalf")
        window.expect_last("» half")
        self.write("go", "")
        window.expect("The model is script/")
        window.expect_last("> half")
        self.assertEqual(self.prompts(), ["first"])
        self.assertEqual(len(self.records("steer.delivered")), 1)
        window.type(CTRL_C)
        self.leave(window)
        self.assert_replays()

    def test_ctrl_c_stops_the_run_and_keeps_what_was_typed(self):
        window = self.converse(bash(WAIT))
        window.type("first\r")
        window.expect("Running Bash")
        window.type("steering\r")
        window.expect("steered")
        window.type("half" + CTRL_C)
        window.expect("has not read your steering")
        window.expect_last("> half")
        window.enter("")
        statuses = [each["status"] for each in self.records("run.ended")]
        self.assertEqual(statuses, ["cancelled", "completed"])
        self.assertEqual(len(self.records("steer.delivered")), 1)

    def test_ctrl_d_leaves_once_the_run_has_ended(self):
        window = self.converse(bash(WAIT))
        window.type("first\r" + CTRL_D)
        window.expect("queued   /exit")
        self.write("go", "")
        self.assertEqual(window.finish(), 0)
        self.assertEqual(self.records("run.ended")[0]["status"], "completed")

    def test_a_question_takes_the_place_of_the_spinner_and_the_draft(self):
        rules = '{"permissions": {"ask": ["Bash(touch *)"]}}'
        window = self.converse(bash(WAIT), bash("touch M"), flags=["--settings", rules])
        window.type("first\r")
        window.expect("Running Bash")
        window.type("y")
        window.expect_last("» y")
        self.write("go", "")
        window.expect("Allow?")
        self.assertNotRegex(window.text, "to steer|»")
        self.assertFalse(self.exists("M"))
        window.type("y\r")
        window.expect_last("> y")
        self.assertTrue(self.exists("M"))

    def test_ctrl_c_at_a_question_stops_the_run_and_answers_nothing(self):
        window = self.converse(
            bash("touch M"), flags=["--settings", '{"permissions": {"ask": ["Bash"]}}']
        )
        window.type("first\r")
        window.expect("Allow?")
        window.type(CTRL_C)
        window.expect("cancelled")
        window.expect_last(">")
        self.assertEqual(self.records("approval.answered"), [])

    def test_a_reply_is_shown_whole_and_cannot_drive_the_terminal(self):
        text = "\x1b[2J" + "0123456789" * 40
        window = self.converse({"text": text, **bash("true")}, columns=40)
        window.enter("go", "done")
        self.assertIn(r"\u001b[2J" + text[4:], window.text.replace("\n", ""))
        self.assertIn("> go", window.lines)


class Commands(InWindow):
    def test_what_is_no_prompt_stays_from_the_model(self):
        self.write(".claude/commands/web/deploy.md", "Deploy it.")
        self.write(".claude/commands/cost.md", "Guess the cost.")
        window = self.converse({"text": "done"})
        window.enter("/help", "/rewind")
        window.enter("/hlep me", "there is no command /hlep")
        window.enter("/clear all", "takes nothing")
        prompts = ["/usr/bin/env is what?", "/etc is what?", "/deploy", "/cost", "exit codes"]
        for prompt in prompts:
            window.enter(prompt)
        self.assertEqual(self.prompts(), prompts)

    def test_changes_why_cost_and_compact(self):
        flags = ["--disallowedTools", "Bash(rm *)"]
        window = self.converse(bash("rm x"), write("a.txt"), flags=flags)
        window.enter("/why", "no call yet")
        window.enter("go")
        window.enter("/changes", "+a.txt")
        window.enter("/changes --stat", "Files changed: 1")
        window.enter("/changes --nonsense", "not expected")
        window.enter("/why", "refused by permissions")
        window.enter("/why --json", '"permissions"')
        window.enter("/cost", "Total")
        window.enter("/compact keep it short")
        self.assertTrue(self.records("run.started")[-1]["compacts"])
        self.assertIn("is busy", self.modrail("run", "--session", "s", "x", status=1).stderr)

    def test_model_and_clear(self):
        other = self.write("other.json", [{"text": "the other speaks"}] * 3)
        window = self.converse()
        window.enter("/model nobody/x", "modrail: ")
        window.enter("one", "done")
        window.enter("/model script/other.json", f"The model is script/{self.scratch}")
        window.enter("two", "the other speaks")
        window.enter("/clear", "To get it back")
        window.enter("three", "the other speaks")
        self.leave(window)
        self.assertEqual(self.prompts(), ["one", "two", "/clear", "three"])
        settings = self.records("session.opened")[-1]["settings"]
        self.assertEqual(settings["model"], f"script/{other}")
        self.assertEqual(settings["embedder"]["flags"]["permission_mode"], "bypassPermissions")

    def test_a_saved_rule_outlasts_the_session_and_one_for_the_session_does_not(self):
        flags = self.script(bash("touch M"), bash("mkdir -p D"))
        window = self.open(*flags)
        window.expect_last(">")
        window.type("one\r")
        window.expect("Allow?")
        window.type("s\r")
        window.expect("Allow?", 2)
        window.enter("p")
        self.leave(window)
        window = self.open(*flags)
        window.expect_last(">")
        window.type("two\r")
        window.expect("Allow?")
        window.enter("n")
        self.assertEqual((window.text.count("$ touch"), window.text.count("$ mkdir")), (0, 1))
        self.leave(window)
        for each in self.json("sessions"):
            self.assert_replays(each["session_id"])

    def test_clear_ends_an_unfinished_run_and_a_rewind_takes_it_back(self):
        self.play(bash("touch M"), flags=["--on-ask", "suspend"], status=3)
        window = self.open("--session", "s")
        window.expect_last(">")
        window.enter("/clear", "To get it back")
        self.assertEqual(self.records("run.ended")[0]["status"], "cancelled")
        window.type("/rewind conversation\r")
        window.expect_last("> /clear")
        fork = self.json("sessions")[0]["session_id"]
        self.assertEqual(self.prompts(fork), ["go"])

    def test_a_failed_request_does_not_end_the_loop(self):
        refusal = Response({"error": {"message": "no such model"}}, status=404)
        answers = [refusal, anthropic_reply({"text": "hello"})]
        server = Loopback(lambda _: answers.pop(0))
        self.addCleanup(server.close)
        self.environment.update(ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY="key")
        window = self.open("--model", "anthropic/claude-sonnet-5-5")
        window.expect_last(">")
        window.enter("one", "no such model")
        window.enter("two", "hello")
        self.leave(window)

    def test_a_run_whose_model_is_out_of_reach_can_be_tried_again(self):
        answers = [Response("busy", status=503), anthropic_reply({"text": "hello"})]
        server = Loopback(lambda _: answers.pop(0))
        self.addCleanup(server.close)
        self.environment.update(ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY="key")
        settings = '{"mods": {"anthropic": {"retries": 0}}}'
        window = self.open("--model", "anthropic/claude-sonnet-5-5", "--settings", settings)
        window.expect_last(">")
        window.enter("one", "/retry goes on")
        window.enter("/retry", "hello")


class Rewinding(InWindow):
    def setUp(self):
        super().setUp()
        self.window = self.converse(write("a"), {"text": "made a"}, write("b"), {"text": "made b"})
        self.window.enter("first")
        self.window.enter("second")

    def files(self):
        return [name for name in "ab" if self.exists(name)]

    def latest_prompts(self):
        (fork,) = {each["session_id"] for each in self.json("sessions")} - {"s"}
        return self.prompts(fork)

    def test_files_and_back(self):
        self.window.enter("/rewind files 3", "only 2 prompts")
        self.window.enter("/rewind files 2", "/rewind --undo")
        self.assertEqual(self.files(), [])
        self.window.enter("/rewind --undo", "recreated")
        self.assertEqual(self.files(), ["a", "b"])
        self.assertEqual(len(self.json("sessions")), 1)

    def test_conversation(self):
        self.window.type("/rewind conversation\r")
        self.window.expect("in a fork")
        self.window.expect_last("> second")
        self.window.enter(" try")
        self.assertEqual(self.files(), ["a", "b"])
        self.assertEqual(self.latest_prompts(), ["first", "second try"])

    def test_both_by_the_questions(self):
        self.window.type("/rewind\r")
        self.window.expect("2  first")
        self.window.type("2\r")
        self.window.expect("What should go back?")
        self.window.type("\r")
        self.window.expect_last("> first")
        self.assertEqual((self.files(), self.latest_prompts()), ([], []))

    def test_the_files_come_back_from_within_the_fork(self):
        self.window.type("/rewind both\r")
        self.window.expect_last("> second")
        self.window.enter(CTRL_C + "/rewind conversation --undo", "only for files")
        self.assertEqual(self.files(), ["a"])
        self.window.enter("/rewind --undo", "recreated")
        self.assertEqual(self.files(), ["a", "b"])

    def test_enter_that_is_struck_too_often_chooses_nothing(self):
        self.window.type("/rewind\r\r\r")
        self.window.expect_last("Type a number (Enter for 1):")
        self.window.enter(CTRL_C + "/model", "The model is")
        self.assertEqual(self.files(), ["a", "b"])

    def test_a_conflict_keeps_the_conversation_too(self):
        self.write("b", "mine\n")
        self.window.enter("/rewind both", "Nothing was changed")
        self.assertEqual(len(self.json("sessions")), 1)


class GoingOn(InWindow):
    def setUp(self):
        super().setUp()
        model = self.script({"text": "It is mended."})
        self.modrail("run", "add a test", "--session", "old", *model)
        self.modrail("run", "mend the parser", "--session", "s", *model)
        self.modrail("run", "water the plants", "--session", "far", *model, cwd=self.home)

    def test_continue_and_resume_give_a_recap_and_the_prompt(self):
        for words in (["--continue"], ["resume", "s"]):
            window = self.open(*words)
            window.expect_last(">")
            self.assertIn("  mend the parser", window.lines)
            self.assertIn("It is mended.", window.lines)
            self.leave(window)
        self.modrail("run", "-c", "more")
        self.assertEqual(self.prompts(), ["mend the parser", "more"])

    def test_the_picker_lists_this_folder_first_and_takes_words(self):
        window = self.open("resume")
        window.expect("Type a number")
        self.assertRegex(window.text, r"1 .*parser\n +2 .*test\n +3 .*\[home\] water")
        window.type("ADD test\r")
        window.expect("Type a number", 2)
        window.enter("1", "Type a prompt")
        window.enter("more")
        self.assertEqual(self.prompts("old"), ["add a test", "more"])

    def test_an_unfinished_run_waits_for_retry(self):
        self.play(bash("touch M"), session="open", status=3)
        window = self.open("-c")
        window.expect("/retry")
        self.assertFalse(self.exists("M"))
        window.type("/retry\r")
        window.expect("Allow?")
        window.enter("y")
        self.assertTrue(self.exists("M"))

    def test_an_imported_session_whose_folder_is_not_here_can_go_on_in_this_one(self):
        line = {"type": "user", "sessionId": "away", "uuid": "1", "cwd": "/no/such/folder"}
        line.update(timestamp="2025-01-01T00:00:00Z", message={"role": "user", "content": "hello"})
        self.modrail("import", self.write(self.scratch / "away.jsonl", line))
        model = self.script(bash("touch M"))
        window = self.open("run", "--session", "away", *model, "--allowedTools", "Bash")
        window.expect("Go on in")
        window.enter("y", "Type a prompt")
        window.enter("more")
        self.assertTrue(self.exists("M"))

    def test_without_a_terminal_nothing_waits_for_a_person(self):
        self.assertIn("Usage", self.modrail(status=2).stderr)
        self.assertIn("needs a session's id", self.modrail("resume", status=2).stderr)
        self.assertEqual(self.modrail("resume", "s").stdout, "It is mended.\n")
        self.assertEqual(self.modrail("--continue", input="more").stdout, "done\n")
        self.assertIn("comes before", self.modrail("--log", self.log, "sessions", status=2).stderr)
        refused = self.modrail("-c", input="x", cwd=self.scratch, status=2)
        self.assertIn("no session began in", refused.stderr)
