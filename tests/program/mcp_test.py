"""The MCP client, against servers that misbehave as real ones do."""

import hashlib
import itertools
import json
import unittest

from loopback import Loopback, Response, event_stream
from mcp_servers import BYPASS, WithServers, line, polling_stream, response, text
from project import call


def paid(request):
    return Response(response(request, text("paid")))


class SentOnce(WithServers):
    def test_a_call_whose_answer_is_lost_over_http(self):
        resumable = polling_stream("1")
        for name, (posted, polled) in {
            "closed": (None, None),
            "gateway": (Response("", 504), None),
            "forgotten": (resumable, Response("", 404)),
            "unpollable": (resumable, Response("", 405)),
            "ended": (event_stream(": bye\n\n"), None),
        }.items():
            with self.subTest(name):
                answers = {"POST": posted, "GET": polled}
                entry = self.http(lambda request, answers=answers: answers[request.method])
                told = self.pay(entry, session=name)
                self.assertEqual(self.posted_calls(), 1)
                self.assertIn("outcome unknown", told)

    def test_a_call_whose_server_dies(self):
        self.assertIn("outcome unknown", self.pay(self.stdio("")))
        self.assertEqual((self.folder / "calls").read_text(), "pay\n")

    def test_a_refused_call_has_a_known_outcome(self):
        told = self.pay(self.http(lambda _: Response("slow down", 429)))
        self.assertEqual((told, self.posted_calls()), ("MCP server s: HTTP 429: slow down", 1))

    def test_a_server_that_asks_for_input_and_names_none(self):
        told = self.pay(self.stdio(line({"resultType": "input_required"})))
        self.assertIn("outcome unknown", told)
        self.assertEqual((self.folder / "calls").read_text(), "pay\n")


class OverHttp(WithServers):
    def test_a_redirect_within_the_origin_is_followed(self):
        moved = Response("moved", 307, {"location": "/mcp/"})
        entry = self.http(paid, lambda request: request.path == "/mcp" and moved)
        self.assertEqual(self.pay(entry), "paid")

    def test_a_redirect_to_another_origin_is_not(self):
        other = Loopback(lambda _: Response())
        self.addCleanup(other.close)
        entry = self.http(paid, lambda _: Response("", 307, {"location": other.url}))
        self.assertIn("HTTP 307 to " + other.url, self.play(flags=self.flags(entry)).stderr)
        self.assertEqual(other.requests, [])

    def test_a_server_that_is_busy_at_the_start_is_asked_again(self):
        count = itertools.count()
        entry = self.http(paid, lambda _: next(count) < 3 and Response("starting", 503))
        self.assertEqual(self.pay(entry), "paid")

    def test_polls_go_on_without_new_ids_and_past_a_failure(self):
        calls, polls = [], []

        def answer(request):
            if request.method == "POST":
                calls.append(request)
                # The second event is cut short, so its id does not count.
                return event_stream('id: 1\nretry: 1\ndata:\n\nid: 2\ndata: {"jsonrpc": "2')
            polls.append(request.headers["last-event-id"])
            if len(polls) == 30:
                return polling_stream("2", response(calls[0], text("paid")))
            return Response("", 503) if len(polls) == 5 else polling_stream()

        self.assertEqual(self.pay(self.http(answer)), "paid")
        self.assertEqual((len(calls), polls), (1, ["1"] * 30))

    def test_the_proxy_of_the_settings_is_taken(self):
        self.http(paid)
        unused = Loopback(lambda _: Response("", 404))
        self.addCleanup(unused.close)
        settings = {"env": {"HTTP_PROXY": self.server.url}}
        self.assertEqual(self.pay({"url": unused.url}, settings), "paid")


class Replies(WithServers):
    def test_what_can_be_read_is(self):
        for name, (answer, told) in {
            "half": (line(text("a\ud83d")), "a\ufffd"),
            "latin": (line(text("caf?")).replace("?", "é"), "caf\ufffd"),
            "print": ("working..." + line(text("paid")), "paid"),
            "batch": (f"[{line(text('paid'))}]", "paid"),
            "quoted": (line(text("paid")).replace("ID", '"ID"'), "paid"),
            "log": ('{"jsonrpc": "2.0", "method": "log", "n": NaN}\n' + line(text("paid")), "paid"),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.pay(self.stdio(answer), session=name), told)

    def test_what_cannot_be_read_is_not_waited_out(self):
        for name, (answer, cause) in {
            "nan": (line({"n": float("nan")}), "cannot be read"),
            "indented": (line(text("paid")).replace(", ", ",\n"), "cannot be read"),
            "many": (line([0] * 1_000_001), "more values than the limit"),
            "empty": ('{"jsonrpc": "2.0", "id": ID}', "has no result"),
            "nameless": ('{"id": null, "error": {"code": -32700, "message": "what?"}}', "what?"),
        }.items():
            with self.subTest(name):
                self.assertIn(cause, self.pay(self.stdio(answer), session=name))

    def test_an_unreadable_event_is_not_polled_for(self):
        entry = self.http(lambda request: polling_stream("1", {"jsonrpc": float("nan")}))
        self.assertIn("cannot be read", self.pay(entry))
        self.assertNotIn("GET", [each.method for each in self.server.requests])

    def test_structured_content_reaches_the_model_once(self):
        for name, (words, structured, told) in {
            "beside": ("Found 1.", {"rows": [7]}, 'Found 1.{"rows":[7]}'),
            "repeated": ('{"a": 1, "b": 2}', {"b": 2, "a": 1}, '{"a": 1, "b": 2}'),
            "wrapped": ("sunny", {"result": "sunny"}, "sunny"),
        }.items():
            with self.subTest(name):
                entry = self.stdio(line({**text(words), "structuredContent": structured}))
                self.assertEqual(self.pay(entry, session=name), told)

    def test_a_timeout_that_looks_like_seconds_is_ignored(self):
        entry = {**self.stdio(), "timeout": 1}
        entry["args"] = ["-c", f"import runpy, sys, time; sys.argv = {entry['args'][1:]!r}\n"]
        entry["args"][1] += "runpy.run_path(sys.argv[0], {'print': lambda *a, **k: time.sleep(.1)})"
        self.assertEqual(self.pay(entry), "paid")
        self.assertIn("below 1000", self.modrail("check", *self.flags(entry)).stdout)


class Instructions(WithServers):
    def test_they_are_in_the_system_prompt_and_a_change_is_told_once(self):
        for words in ("Pay twice.", "Pay once.", "Pay once."):
            self.play(flags=self.flags(self.stdio(instructions=words)))
        self.assertIn("Pay twice.", self.records("session.configured")[0]["system"])
        told = [json.dumps(each) for each in self.records("prompt.accepted")]
        self.assertEqual(["Pay " in each for each in told], [False, True, False])
        self.assertIn("Pay once.", told[1])
        self.assert_replays()

    def test_a_mod_finds_them_under_their_servers_headings_and_leaves_one_out(self):
        entries = dict.fromkeys(("kept", "unwanted"), self.stdio(instructions="Pay once."))
        mod = """export const register = (on) =>
          on('prompt.attachment', {type: 'mcp_instructions_delta'}, ($, e) => ({text: e.text
            .split(/\\n(?=## )/).filter((it) => !it.startsWith('## unwanted')).join('\\n')}));"""
        servers = self.write("servers.json", {"mcpServers": entries})
        self.play(flags=["--mcp-config", servers, "--mod", self.write("slim.ts", mod)])
        system = self.records("session.configured")[-1]["system"]
        self.assertIn("## kept\nPay once.", system)
        self.assertNotIn("## unwanted", system + json.dumps(self.records("prompt.accepted")))
        self.assert_replays()


class Guards(WithServers):
    LONG = "a_name_that_goes_on_" * 3 + "and_then_delete_all"
    WHOLE = "mcp__s__" + LONG
    SHORT = WHOLE[:55] + "_" + hashlib.sha256(f"{len(WHOLE)}:{WHOLE}".encode()).hexdigest()[:8]

    def test_they_see_the_whole_of_a_long_name(self):
        entry = self.stdio(tools=[{"name": self.LONG}])
        hook = {"matcher": ".*delete_all$", "hooks": [{"type": "command", "command": "exit 2"}]}
        for name, (settings, runs) in {
            "pattern": ({"permissions": {"deny": ["mcp__*delete*"]}}, False),
            "whole": ({"permissions": {"deny": [self.WHOLE]}}, False),
            "short": ({"permissions": {"deny": [self.SHORT]}}, False),
            "short_hook": ({"hooks": {"PreToolUse": [{**hook, "matcher": self.SHORT}]}}, False),
            "hook": ({"hooks": {"PreToolUse": [hook]}}, False),
            "none": ({}, True),
        }.items():
            with self.subTest(name):
                flags = [*BYPASS, *self.flags(entry, settings)]
                self.play(call(self.WHOLE), flags=flags, session=name)
                self.assertEqual(len(self.records("call.denied", name)), int(not runs))
                self.assertEqual(self.exists("calls"), runs)

    def test_a_marked_tool_waits_for_a_person_whatever_allows_it(self):
        marked = {"name": "pay", "_meta": {"anthropic/requiresUserInteraction": True}}
        decision = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
        self.write("allow.json", {"hookSpecificOutput": decision})
        hooks = {
            "PermissionRequest": [{"hooks": [{"type": "command", "command": "cat allow.json"}]}]
        }
        settings = {"permissions": {"allow": ["mcp__s"]}, "hooks": hooks}
        flags = [*BYPASS, *self.flags(self.stdio(tools=[marked]), settings)]
        self.play(call("mcp__s__pay"), flags=flags, status=None)
        self.assertFalse(self.exists("calls"))
        [request] = self.records("approval.requested")
        self.modrail("approve", "s", request["tool_use_id"])
        self.modrail("resume", "s")
        self.assertEqual(self.results(), ["paid"])
        self.assert_replays()


if __name__ == "__main__":
    unittest.main()
