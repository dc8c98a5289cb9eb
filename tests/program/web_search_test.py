"""WebSearch, through a mock of each provider's own search."""

from loopback import anthropic_events
from project import call
from providers import WithProvider, refusal
from responses_test import said, stream

FOUND = "https://docs.a.test/tea"
PRICE = {"input": 0, "output": 0}


def found_by_anthropic(content):
    blocks = [
        {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {"query": "q"}},
        {"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": content},
        {"type": "text", "text": "Tea is hot."},
    ]
    events = [{"type": "message_start", "message": {"usage": {"input_tokens": 10}}}]
    for index, block in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_stop", "index": index})
    usage = {"output_tokens": 5, "server_tool_use": {"web_search_requests": 2}}
    events.append({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage})
    return anthropic_events(*events, {"type": "message_stop"})


def pages(*urls):
    return [{"type": "web_search_result", "url": each, "title": "Tea"} for each in urls]


class Searching(WithProvider):
    def setUp(self):
        super().setUp()
        self.choose()

    def choose(self, **options):
        prices = {"anthropic/mock": PRICE, "openai/mock": {**PRICE, "web_search": 25}}
        settings = {"mods": {"openai": options}, "prices": prices}
        self.write(self.home / ".config/modrail/settings.json", settings)

    def test_anthropic_searches_and_the_cost_is_counted(self):
        search = call("WebSearch", query="tea", allowed_domains=["https://A.test/"])
        self.serve(search, found_by_anthropic(pages(FOUND, FOUND)))
        ended = self.ask()
        [tool] = self.server.requests[1].body["tools"]
        self.assertEqual((tool["name"], tool["allowed_domains"]), ("web_search", ["a.test"]))
        self.assertEqual(self.results(), [f"Tea is hot.\n\nPages:\n- Tea: {FOUND}"])
        result = self.records("tool.finished")[0]["result"]
        self.assertEqual(result["contentOrigin"], "external")
        links = {"tool_use_id": "srv_1", "content": [{"title": "Tea", "url": FOUND}]}
        self.assertEqual(result["structured"]["results"], [links, "Tea is hot."])
        self.assertAlmostEqual(ended["total_cost_usd"], 0.02)
        self.assertEqual(ended["usage"]["web_search_requests"], 2)
        self.assert_replays()

    def test_what_comes_from_a_blocked_domain_is_left_out(self):
        search = call("WebSearch", query="tea", blocked_domains=["a.test"])
        self.serve(search, found_by_anthropic(pages(FOUND, "https://tea.test/")))
        self.ask()
        [text] = self.results()
        self.assertIn("https://tea.test/", text)
        self.assertFalse(FOUND in text or "Tea is hot" in text)

    def test_failures_reach_the_model(self):
        search = call("WebSearch", query="tea")
        error = {"type": "web_search_tool_result_error", "error_code": "too_many_requests"}
        self.serve(search, found_by_anthropic(error), search, refusal("Search is switched off."))
        self.ask()
        limited, refused = self.results()
        self.assertEqual(limited, "The search failed: too_many_requests")
        self.assertIn("switched off", refused)

    def test_it_needs_a_permission(self):
        self.serve(call("WebSearch", query="tea"))
        self.modrail("run", "go", "--model", self.model, status=3)
        self.assertEqual([each["tool"] for each in self.json("approvals")], ["WebSearch"])

    def test_the_responses_api_searches(self):
        self.choose(api="responses")
        arguments = '{"query": "tea", "blocked_domains": ["b.test"]}'
        asks = {"type": "function_call", "call_id": "c", "name": "WebSearch"}
        action = {"type": "search", "sources": [{"type": "url", "url": FOUND}]}
        search = {"type": "web_search_call", "id": "ws_1", "action": action}
        opening = {**search, "action": {"type": "open_page", "url": FOUND}}
        answer = said("Tea is hot.")
        answer["content"][0]["annotations"] = [{**pages(FOUND)[0], "type": "url_citation"}]
        usage = {"usage": {"input_tokens": 10, "output_tokens": 5}}
        replies = [[{**asks, "arguments": arguments}], [search, opening, answer], [said("ok")]]
        self.serve(*[stream(*each, **usage) for each in replies], provider="openai")
        self.assertAlmostEqual(self.ask()["total_cost_usd"], 0.025)
        hosted = {"type": "web_search", "filters": {"blocked_domains": ["b.test"]}}
        self.assertEqual(self.server.requests[1].body["tools"], [hosted])
        self.assertEqual(self.results(), [f"Tea is hot.\n\nPages:\n- Tea: {FOUND}"])

    def test_it_is_not_offered_where_the_provider_has_no_search(self):
        self.serve(call("WebSearch", query="tea"), provider="openai")
        self.ask()
        names = [each["function"]["name"] for each in self.last.body["tools"]]
        self.assertEqual(("WebFetch" in names, "WebSearch" in names), (True, False))
        self.assertIn("has no web search", self.records("call.denied")[0]["reason"])
        del self.environment["OPENAI_BASE_URL"]
        self.assert_replays()
