"""No one item makes a provider refuse a session for good."""

import json
import re
import struct
import zlib

from loopback import Response, anthropic_reply, openai_reply
from project import bash, call
from providers import WithProvider, refusal


def png(width, height):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)
    pixels = zlib.compress(bytes((1 + (width + 7) // 8) * height))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    )


def images_in(request):
    return request.text.count('"type":"image')


def tool(name, **schema):
    return {"name": name, "inputSchema": {"type": "object", **schema}}


def offered(request):
    return {
        each["name"]: each.get("input_schema", each.get("parameters"))
        for each in (tool.get("function", tool) for tool in request.body["tools"])
    }


class Images(WithProvider):
    def test_one_that_is_too_tall_is_never_sent_and_the_model_is_told(self):
        self.write("tall.png", png(100, 9000))
        self.write("fine.png", png(100, 8000))
        self.serve(call("Read", file_path="fine.png"), call("Read", file_path="tall.png"))
        self.ask()
        self.assertIn("left out from here on: 1 image", self.ran.stderr)
        self.ask()
        self.assertEqual([images_in(each) for each in self.server.requests], [0, 1, 1, 1])
        self.assertIn("100 by 9000 pixels", self.last.text)
        self.assert_replays()
        self.assertTrue(self.json("show", "s", "--request")["exact"])

    def test_the_oldest_go_when_more_than_twenty_are_large(self):
        self.write("wide.png", png(2001, 1))
        self.serve({"tool_calls": call("Read", file_path="wide.png")["tool_calls"] * 21})
        self.ask()
        self.assertEqual(images_in(self.last), 10)

    def test_one_that_is_refused_all_the_same_is_taken_out(self):
        self.write("a.png", png(1, 1))
        complaints = [
            refusal("messages.2.content.0: Could not process image"),
            refusal("Bad request"),
            refusal("image input is not supported", 500),
        ]
        for number, complaint in enumerate(complaints):
            self.serve(
                call("Read", file_path="a.png"),
                provider="openai",
                judge=lambda request, complaint=complaint: images_in(request) and complaint,
            )
            for _ in range(2):
                self.ask(session=f"s{number}")
            refused = [1] * (3 if complaint.status == 500 else 2)
            sent = [images_in(each) > 0 for each in self.server.requests]
            self.assertEqual(sent, [0, *refused, 0, 0])
            self.assertIn("An image was left out here", self.last.text)
            self.assert_replays(f"s{number}")

    def test_nothing_is_taken_out_for_a_refusal_that_has_another_cause(self):
        self.write("a.png", png(1, 1))
        broke = [True]
        self.serve(
            call("Read", file_path="a.png"),
            judge=lambda _: self.server.requests[1:] and broke and refusal("spend limit reached"),
        )
        self.assertIn("spend limit", self.ask(status=1)["error"]["message"])
        broke.clear()
        self.ask()
        self.assertEqual(images_in(self.last), 1)
        self.assertNotIn("left out", self.last.text)


class Tools(WithProvider):
    def test_alternatives_at_the_top_become_one_object(self):
        by_id = {"properties": {"id": {"type": "string"}}, "required": ["id"]}
        schema = {"oneOf": [{"$ref": "#/$defs/id"}, {"properties": {"list": {"type": "array"}}}]}
        self.serve()
        self.ask(*self.mcp([tool("find", **schema, **{"$defs": {"id": by_id}})]))
        sent = offered(self.last)["mcp__m__find"]
        self.assertFalse({"oneOf", "required"} & set(sent))
        self.assertEqual(
            sent["properties"], {"id": {"type": "string"}, "list": {"type": "array", "items": {}}}
        )

    def test_odd_and_long_names_are_changed_on_the_wire_alone(self):
        name = "a_very_long_name_" * 5 + "delete"

        def use_it(request):
            ((wire, schema),) = [each for each in offered(request).items() if "long" in each[0]]
            self.assertRegex(wire, r"^[\w-]{1,64}$")
            self.assertRegex(schema["required"][0], r"^[\w.-]{1,64}$")
            return call(wire, **{schema["required"][0]: "noon"})

        self.serve(use_it)
        properties = {"StartTime<": {"type": "string"}}
        self.ask(*self.mcp([tool(name, properties=properties, required=["StartTime<"])]))
        self.assertEqual(
            json.loads(self.results()[0]), {"name": name, "arguments": {"StartTime<": "noon"}}
        )
        self.assertNotIn("StartTime<", json.dumps(self.last.body["messages"][1]))

    def test_openai_gets_128_and_the_built_in_ones_stay(self):
        self.serve(provider="openai")
        self.environment["ENABLE_TOOL_SEARCH"] = "false"
        self.ask(*self.mcp([tool(f"t{number:03}") for number in range(131)]))
        self.assertEqual([len(offered(each)) for each in self.server.requests], [128])
        self.assertIn("Write", offered(self.last))
        first_left_out = min({f"mcp__m__t{n:03}" for n in range(131)} - set(offered(self.last)))
        for told in (self.ran.stderr, json.dumps(self.last.body["messages"])):
            self.assertIn(first_left_out, told)
        self.assert_replays()

    def test_those_that_are_refused_all_the_same_are_withdrawn(self):
        def by_index(request):
            names = list(offered(request))
            bad = [index for index, name in enumerate(names) if "bad" in name]
            return bad and refusal(f"tools.{bad[0]}.custom.input_schema: JSON schema is invalid")

        def by_name(request):
            bad = [name for name in offered(request) if "bad" in name]
            return bad and refusal(f"Invalid schema for function '{bad[0]}'")

        flags = self.mcp([tool("bad1"), tool("good"), tool("bad2")])
        for judge in (by_index, by_name):
            self.serve(judge=judge)
            for _ in range(2):
                self.ask(*flags, session=judge.__name__)
            self.assertEqual(len(self.server.requests), 5)
            self.assertEqual(
                [each for each in offered(self.last) if "mcp" in each], ["mcp__m__good"]
            )

    def test_properties_are_in_their_authors_order(self):
        inner = {"type": "object", "properties": {"y": {}, "x": {}}}
        mod = self.write(
            "mine.py",
            "def register(on, options):\n"
            "    @on('session.start')\n"
            "    async def start(host, e, next):\n"
            "        schema = {'type': 'object', 'properties': {'why': {}, 'answer': {}}}\n"
            "        await host.tool.register(\n"
            "            {'name': 't', 'description': 'd', 'inputSchema': schema})\n"
            "        return await next(e)\n",
        )
        flags = self.mcp([tool("t", properties={"zebra": inner, "properties": inner, "ant": {}})])
        for provider in ("anthropic", "openai"):
            self.serve(provider=provider)
            self.ask(*flags, "--mod", mod, session=provider)
            sent = {name: schema["properties"] for name, schema in offered(self.last).items()}
            self.assertEqual(list(sent["Edit"])[:3], ["file_path", "old_string", "new_string"])
            self.assertEqual(list(sent["mcp__m__t"]), ["zebra", "properties", "ant"])
            self.assertEqual(list(sent["mcp__m__t"]["properties"]["properties"]), ["y", "x"])
            self.assertEqual(list(sent["mcp__mine__t"]), ["why", "answer"])
            self.assertNotIn("propertyOrdering", self.last.text)


class Refusals(WithProvider):
    def test_what_the_model_refused_leaves_the_conversation(self):
        self.write("a.txt", "TRIGGER")
        refused = anthropic_reply({}, stop="refusal")
        for session, prompt in (("result", "go"), ("prompt", "TRIGGER")):
            self.serve(
                call("Read", file_path="a.txt"),
                judge=lambda request: "TRIGGER" in request.text and refused,
            )
            result = self.ask(prompt=prompt, session=session, status=1)
            self.assertEqual(result["error"]["code"], "model_refused")
            self.write("a.txt", "harmless")
            self.ask(session=session)
            self.assert_replays(session)

    def test_a_result_that_a_filter_refuses_is_left_out(self):
        self.serve(
            bash("echo TRIG''GER"),
            judge=lambda request: "TRIGGER" in request.text and refusal("filtered by policy"),
        )
        self.ask()
        self.assertIn("The result was left out here", self.last.text)

    def test_a_refusal_that_passes_by_itself_costs_nothing(self):
        self.serve(bash("echo receipt-$((6*7))"), refusal("Bad Request"))
        self.ask()
        self.assertIn("receipt-42", self.last.text)

    def test_a_lack_of_credit_is_not_blamed_on_the_request(self):
        self.serve(judge=lambda _: refusal("Your credit balance is too low"))
        self.assertEqual(
            self.ask(*self.mcp([tool("a")]), status=1)["error"]["code"], "billing_error"
        )
        self.assertEqual(len(self.server.requests), 1)

    def test_the_cause_is_found_though_each_complaint_has_another_id(self):
        def judge(request):
            number = len(self.server.requests)
            return "mcp__m__c" in offered(request) and refusal(f"Error (request id: r{number})")

        self.serve(judge=judge)
        self.ask(*self.mcp([tool(name) for name in "abcd"]))
        self.assertEqual([name[-1] for name in offered(self.last) if "mcp" in name], list("abd"))

    def test_a_fresh_prompt_is_never_left_out(self):
        def judge(request):
            if "mcp__m__a" in offered(request):
                return refusal("Invalid schema for function 'mcp__m__a'")
            return "FLAGGED" in request.text and refusal("content policy")

        self.serve(judge=judge)
        self.ask(*self.mcp([tool("a"), tool("b")]), prompt="FLAGGED", status=1)

    def test_a_result_that_gets_a_403_or_a_steady_500_is_left_out(self):
        for status, words in ((403, "Your input was flagged"), (500, "Failed to parse input")):
            answer = refusal(words, status, retry_after_ms="0")
            self.serve(
                bash("echo TRIG''GER"), judge=lambda r, no=answer: "TRIGGER" in r.text and no
            )
            self.ask(session=str(status))
            self.assertIn("The result was left out here", self.last.text)
            self.assert_replays(str(status))

    def test_a_reply_that_is_all_reasoning_is_no_answer(self):
        self.serve(openai_reply({}, reasoning="hm"), provider="openai")
        self.assertEqual(self.ask()["result"], "done")

    def test_a_type_behind_a_reference_is_taken_too(self):
        schema = {
            "type": "object",
            "properties": {"n": {"$ref": "#/$defs/N"}},
            "$defs": {"N": {"type": "integer"}},
        }
        self.serve(call("mcp__m__t", n="2"))
        self.ask(*self.mcp([{"name": "t", "inputSchema": schema}]))
        self.assertIn('{"n": 2}', self.results()[0])

    def test_an_overflow_is_compacted_in_any_servers_words(self):
        for number, words in enumerate(
            [
                "Trying to keep the first 9000 tokens when context overflows. However, the model "
                "is loaded with context length of only 4096 tokens, which is not enough.",
                "The number of tokens to keep from the initial prompt is greater than the context "
                "length",
                "Input is too long for requested model.",
                "This model's maximum prompt length is 131072 but the request contains 140000",
                "Your request exceeded model token limit: 262144",
                "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000",
            ]
        ):
            self.serve(
                bash("true"), bash("true"), Response({"error": words}, 400), provider="openai"
            )
            self.ask(session=f"s{number}")
            self.assertEqual(len(self.records("context.compacted", f"s{number}")), 1, words)

    def test_an_outage_is_waited_for_and_then_suspends_the_run(self):
        down = [True]
        self.serve(judge=lambda _: down and refusal("Overloaded", 529, retry_after_ms="0"))
        self.assertEqual(self.ask(status=3)["error"]["code"], "overloaded")
        self.assertGreater(len(self.server.requests), 100)
        down.clear()
        self.assertEqual(self.modrail("resume", "s").stdout, "done\n")
        self.assert_replays()

    def test_a_subagents_outage_suspends_its_parent(self):
        down = [True]
        self.serve(
            call("Agent", prompt="INNER"),
            judge=lambda request: (
                down
                and request.body["messages"][0]["content"][0]["text"] == "INNER"
                and refusal("Slow down", 429, retry_after="3600")
            ),
        )
        self.ask(status=3)
        down.clear()
        self.modrail("resume", "s")
        self.assertEqual(self.results(), ["done"])
        self.assert_replays()

    def test_effort_works_with_an_older_model_and_can_be_unset(self):
        self.serve()
        for name, kind in (
            ("claude-sonnet-4-5", "enabled"),
            ("claude-haiku-4-5-20251001", "enabled"),
            ("claude-sonnet-4-20250514", "enabled"),
            ("claude-opus-4-6", "adaptive"),
            ("claude-sonnet-5-5", "adaptive"),
        ):
            self.model = f"anthropic/{name}"
            self.ask("--effort", "high")
            self.assertEqual(self.last.body["thinking"]["type"], kind, name)
            self.assertEqual("output_config" in self.last.body, kind == "adaptive")
        self.ask("--effort", "default")
        self.ask()
        self.assertNotIn("thinking", self.last.body)

    def test_a_parameter_that_the_model_names_as_wrong_is_mended(self):
        def judge(request):
            if request.body["max_tokens"] > 8192:
                return refusal("max_tokens: 32000 > 8192, which is the maximum allowed")
            return "adaptive" in request.text and refusal("adaptive thinking is not supported")

        self.serve(judge=judge)
        self.ask("--effort", "high")
        self.assertLess(self.last.body["thinking"]["budget_tokens"], 8192)


class LocalServers(WithProvider):
    def test_reasoning_goes_back_unless_the_server_refuses_it(self):
        thought = openai_reply(bash("true"), reasoning="let me see")
        self.serve(thought, provider="openai")
        self.ask()
        self.assertEqual(self.last.body["messages"][2]["reasoning"], "let me see")
        strict = refusal("'messages.2': property 'reasoning' is unsupported")
        self.serve(thought, provider="openai", judge=lambda r: '"reasoning"' in r.text and strict)
        self.ask(session="strict")
        self.assertNotIn("left out", self.last.text)

    def ollama(self, tells):
        def judge(request):
            if request.method == "GET":
                loaded = {"models": [{"name": "mock:latest", "context_length": 4096}]}
                return Response(loaded) if tells else Response("", 404)
            sent = len(request.text) // 4
            asked = sum(each.method == "POST" for each in self.server.requests)
            words = "; ".join(f"word {number * 7919}" for number in range(330))
            reply = (
                bash(f"true '{words}'")
                if asked < 12 and "tools" in request.body
                else {"text": "ok"}
            )
            stream = openai_reply(reply, usage={"prompt_tokens": min(sent, 3900)}, name=asked)
            stream.body = re.sub(
                r'\{"choices"', '{"system_fingerprint": "fp_ollama", "choices"', stream.body
            )
            return stream

        self.serve(provider="openai", judge=judge)
        self.ask()
        self.assertTrue(self.records("context.compacted"))
        self.assert_replays()

    def test_ollamas_window_is_asked_for(self):
        self.ollama(tells=True)
        self.assertEqual(self.records("model.failed"), [])

    def test_a_request_that_ollama_cut_is_noticed(self):
        self.ollama(tells=False)
        self.assertIn("OLLAMA_CONTEXT_LENGTH", self.records("model.failed")[0]["error"]["message"])
