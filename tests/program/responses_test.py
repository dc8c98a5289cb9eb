"""OpenAI's Responses API, against a server that is as strict as OpenAI's."""

import base64
import json

from loopback import Response, anthropic_events, anthropic_reply, openai_reply
from providers import WithProvider

PRICES = {"openai/mock": {"input": 1, "output": 10, "cache_read": 0.1}}
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def thought(name, **more):
    summary = [{"type": "summary_text", "text": "Hm."}]
    item = {"type": "reasoning", "id": f"rs_{name}", "summary": summary}
    return {**item, "encrypted_content": f"sealed-{name}", **more}


def said(text, **more):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    return {**item, "content": content, **more}


def reads(path):
    item = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "Read"}
    return {**item, "arguments": json.dumps({"file_path": path}, separators=(",", ":"))}


def stream(*items, ending="completed", **response):
    events = []
    for index, item in enumerate(items):
        begun = {**item, "encrypted_content": "partial"}
        events.append({"type": "response.output_item.added", "output_index": index, "item": begun})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    last = [{"type": f"response.{ending}", "response": response}] if ending else []
    return anthropic_events(*events, *last)


def refused(message):
    return Response({"error": {"type": "invalid_request_error", "message": message}}, 400)


class Responses(WithProvider):
    def serve(self, *replies, judge=lambda _: None):
        super().serve(*replies, provider="openai", judge=judge)
        self.choose(api="responses")

    def choose(self, **options):
        settings = {"mods": {"openai": {"retries": 0, **options}}, "prices": PRICES}
        self.write(self.home / ".config/modrail/settings.json", settings)

    def spoken(self):
        return [each for each in self.last.body["input"] if each.get("role") != "user"]

    def test_items_go_back_as_they_came_after_a_resume_a_fork_and_a_change_of_model(self):
        self.write("a.png", base64.b64decode(PIXEL))
        first = [thought(1), said("Looking.", phase="commentary"), reads("a.png")]
        second = [thought(2), said("A dot.")]
        self.serve(stream(*first), stream(*second), *[stream(said("ok"))] * 2)
        self.assertEqual(self.ask("--effort", "high")["result"], "A dot.")
        body = self.last.body
        self.assertEqual((self.last.path, body["store"]), ("/v1/responses", False))
        self.assertEqual(body["reasoning"], {"effort": "high", "summary": "auto"})
        self.assertEqual({each["strict"] for each in body["tools"]}, {False})
        self.assertEqual(self.spoken()[:3], first)
        [image] = self.spoken()[3]["output"]
        self.assertEqual(image["image_url"], f"data:image/png;base64,{PIXEL}")
        self.modrail("fork", "s", "--session", "f")
        self.model = "openai/other"
        for session in ("s", "f"):
            self.ask(session=session)
            self.assertEqual(self.last.body["input"][: len(body["input"])], body["input"])
            self.assertEqual(self.spoken()[4:], second)
            self.assert_replays(session)

    def test_other_apis_get_none_of_it_and_it_is_still_there_afterwards(self):
        items = [thought(1), reads("none")]
        others = [openai_reply({"text": "a"}), anthropic_reply({"text": "b"})]
        self.serve(stream(*items), stream(said("ok")), *others, stream(said("ok")))
        self.environment |= {"ANTHROPIC_BASE_URL": self.server.url, "ANTHROPIC_API_KEY": "made-up"}
        # Chat Completions has no search, and a change of the tools would void the reasoning.
        self.ask("--disallowedTools", "WebSearch")
        self.choose()
        for self.model in ("openai/mock", "anthropic/mock"):
            self.ask()
            self.assertNotRegex(self.last.text, "sealed|fc_1|response_item")
        self.choose(api="responses")
        self.model = "openai/mock"
        self.ask()
        self.assertEqual(self.spoken()[:2], items)

    def test_reasoning_without_content_or_without_a_follower_stays_behind(self):
        items = [thought(1, encrypted_content=None), reads("none"), thought(2)]
        self.serve(stream(*items), stream(said("ok")))
        self.ask()
        self.assertNotRegex(self.last.text, "rs_|fc_1")

    def test_reasoning_that_cannot_be_decrypted_is_left_out_for_good(self):
        complaint = refused("The encrypted content for item rs_1 could not be verified.")
        replies = [stream(thought(1), reads("none")), *[stream(thought(2), said("ok"))] * 2]
        self.serve(*replies, judge=lambda request: "sealed-1" in request.text and complaint)
        self.ask()
        self.assertIn("the earlier thinking", self.ran.stderr)
        before = len(self.server.requests)
        self.ask()
        self.assertEqual(len(self.server.requests), before + 1)
        self.assertIn("sealed-2", self.last.text)
        self.assert_replays()

    def test_what_a_model_does_not_take_is_not_asked_for(self):
        def judge(request):
            if "include" in request.body:
                return refused("Encrypted content is not supported with this model.")
            if "summary" in request.body["reasoning"]:
                return refused("You must be verified to generate reasoning summaries.")
            return None

        self.serve(stream(said("ok")), judge=judge)
        self.assertEqual(self.ask("--effort", "low")["result"], "ok")

    def test_cached_and_reasoning_tokens_are_each_paid_once(self):
        usage = {"input_tokens": 3_000_000, "input_tokens_details": {"cached_tokens": 2_000_000}}
        usage |= {"output_tokens": 100_000, "output_tokens_details": {"reasoning_tokens": 90_000}}
        self.serve(stream(said("ok"), usage=usage))
        self.assertAlmostEqual(self.ask()["total_cost_usd"], 1 + 0.2 + 1)

    def test_no_call_of_a_reply_that_failed_or_broke_off_runs(self):
        filtered = {"incomplete_details": {"reason": "content_filter"}}
        unpaid = {"error": {"code": "insufficient_quota", "message": "Pay up."}}
        for name, reply, words in (
            ("cut", stream(reads("a"), ending=None), "broken"),
            ("filtered", stream(reads("a"), ending="incomplete", **filtered), "content_filter"),
            ("failed", stream(reads("a"), ending="failed", **unpaid), "Pay up."),
            ("error", anthropic_events({"type": "error", "code": None, "message": "Oh."}), "Oh."),
        ):
            self.serve(reply)
            self.assertIn(words, self.ask(session=name, status=1)["error"]["message"])
            self.assertEqual(self.results(name), [])

    def test_an_api_that_is_not_known_is_refused(self):
        self.serve()
        self.choose(api="response")
        ran = self.modrail("run", "go", "--model", self.model, status=2)
        self.assertIn('"responses" or "chat"', ran.stderr)
