"""A step whose model is unavailable goes to the fallback."""

import json

from loopback import Response
from project import bash
from providers import WithProvider, refusal

BUSY = Response(
    {"error": {"type": "overloaded_error", "message": "Busy"}}, 529, {"retry-after": "0"}
)
PRICES = {
    "anthropic/mock": {"input": 1000, "output": 1000},
    "anthropic/spare": {"input": 1, "output": 2},
}


class Fallback(WithProvider):
    def serve_but(self, *replies, **failures):
        self.serve(*replies, judge=lambda request: failures.get(request.body["model"]))

    def asked(self):
        return [each.body["model"] for each in self.server.requests]

    def test_it_is_told_paid_remembered_and_replayed(self):
        self.serve_but(mock=BUSY)
        prices = json.dumps({"prices": PRICES})
        result = self.ask("--fallback-model", "anthropic/spare", "--settings", prices)
        self.assertEqual(self.asked(), ["mock"] * 3 + ["spare"])
        self.assertIn("this step goes to anthropic/spare", self.ran.stderr)
        self.assertAlmostEqual(result["total_cost_usd"], 20e-6)
        self.ask()
        self.assertEqual(self.asked()[4:], ["mock"] * 3 + ["spare"])
        self.assert_replays()

    def test_the_next_step_is_the_models_own_again(self):
        self.serve(BUSY, BUSY, BUSY, bash("true"))
        self.ask("--settings", json.dumps({"fallbackModel": "spare"}))
        self.assertEqual(self.asked()[3:], ["spare", "mock"])

    def test_several_are_tried_in_turn(self):
        self.serve_but(mock=refusal("No such model", 404), spare=BUSY)
        self.ask("--fallback-model", "spare, last")
        self.assertEqual(self.asked(), ["mock", "spare", "spare", "spare", "last"])

    def test_one_that_refuses_the_effort_is_asked_without(self):
        def judge(request):
            if request.body["model"] == "mock":
                return BUSY
            return refusal("It takes no effort") if "effort" in request.text else None

        self.serve(judge=judge)
        self.assertEqual(self.ask("--fallback-model", "spare", "--effort", "max")["result"], "done")
        self.assert_replays()

    def test_a_wrong_name_is_told_at_the_start_and_a_role_is_a_name(self):
        self.serve()
        self.ask("--fallback-model", "opnai/x,best")
        self.assertRegex(self.ran.stderr, "(?s)write openai/x.*best is ignored")
        self.serve_but(mock=BUSY)
        roles = json.dumps({"roles": {"sonnet": {"model": "anthropic/spare"}}})
        self.ask("--fallback-model", "sonnet", "--settings", roles, session="t")
        self.assertEqual(self.asked()[-1], "spare")

    def test_a_project_needs_trust_to_choose_a_provider(self):
        for name, needs in {"spare": False, "openai/spare": True}.items():
            self.write(".modrail/settings.json", {"fallbackModel": name})
            self.assertEqual(bool(self.json("check")["needs_trust"]), needs)

    def test_a_refused_key_is_no_reason(self):
        self.serve_but(mock=refusal("Bad key", 401))
        self.ask("--fallback-model", "spare", status=1)
        self.assertEqual(self.asked(), ["mock"])

    def test_one_that_is_ruled_out_is_not_asked_and_the_run_waits(self):
        self.serve_but(mock=BUSY)
        denied = json.dumps({"deniedModels": ["spare"]})
        result = self.ask("--fallback-model", "spare", "--settings", denied, status=None)
        self.assertEqual(result["status"], "suspended")
        self.assertIn("anthropic/spare failed too", self.ran.stderr)
        self.assertNotIn("spare", self.asked())

    def test_a_session_that_was_resumed_with_one_replays(self):
        self.serve_but(mock=BUSY)
        self.assertEqual(self.ask(status=None)["status"], "suspended")
        self.modrail("resume", "s", "--fallback-model", "spare")
        self.assert_replays()
