"""Claude Code's variables, set by a mod, in the settings or in the shell."""

import json

from mod_session_test import WithAModel, after_first_turn
from project import bash, call

PERCENT = "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"
WINDOW = "CLAUDE_CODE_AUTO_COMPACT_WINDOW"
SUBAGENT = "CLAUDE_CODE_SUBAGENT_MODEL"
FORCE = "CLAUDE_CODE_SUBAGENT_MODEL_FORCE"


def setting(variables):
    calls = "".join(f"await $.env.set('{k}', '{v}');" for k, v in variables.items())
    return f"on('session.start', async ($, e, next) => {{ {calls} return next(e); }});"


def delegate(**more):
    return call("Agent", description="A job", prompt="Do it.", **more)


class Tuning(WithAModel):
    def models_of_subagents(self, *calls):
        self.replies = [reply for each in calls for reply in (each, {"text": "done"})]
        self.run_once()
        self.assert_replays()
        return [each["model"] for each in self.records("agent.spawned")]

    def test_the_point_of_compaction(self):
        # Each reply tells of 90,000 tokens in a window of 200,000.
        cases = [
            ({PERCENT: "40.5"}, True),
            ({PERCENT: "50"}, False),
            ({PERCENT: "soon"}, False),
            ({WINDOW: "100000"}, True),
            ({WINDOW: "100000", PERCENT: "100"}, True),
            ({PERCENT: "10", "DISABLE_AUTO_COMPACT": "true"}, False),
        ]
        for index, (variables, compacts) in enumerate(cases):
            with self.subTest(variables):
                self.flags[1] = session = f"s{index}"
                self.mod(setting(variables))
                self.replies = [bash("seq 500")]
                self.run_once()
                self.assertEqual(bool(self.records("context.compacted", session)), compacts)

    def test_a_variable_holds_after_a_resume(self):
        self.mod(after_first_turn(f"await $.env.set('{PERCENT}', '10');"))
        self.run_once()
        self.assertFalse(self.records("context.compacted"))
        self.run_once()
        self.assertTrue(self.records("context.compacted"))
        self.assert_replays()

    def test_the_subagents_model_gives_way_to_a_choice(self):
        self.mod(setting({SUBAGENT: "openai/far", "ANTHROPIC_DEFAULT_HAIKU_MODEL": "small"}))
        self.assertEqual(
            self.models_of_subagents(delegate(), delegate(model="haiku")),
            ["anthropic/openai/far", "anthropic/small"],
        )

    def test_the_settings_and_the_shell_force_a_model(self):
        self.environment[FORCE] = "1"
        self.write(self.home / ".claude/settings.json", {"env": {SUBAGENT: "claude-other"}})
        models = self.models_of_subagents(delegate(model="haiku"))
        self.assertEqual(models, ["anthropic/claude-other"])

    def test_a_model_that_is_not_available_is_not_asked(self):
        self.write(".claude/settings.json", {"availableModels": ["sonnet"]})
        self.mod(setting({SUBAGENT: "opus"}))
        self.replies = [delegate()]
        self.run_once()
        self.assertIn("availableModels", self.results()[0])
        self.assertEqual({r.body["model"] for r in self.server.requests}, {"claude-sonnet-4-5"})

    def test_requests(self):
        wishes = {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": "5000", "CLAUDE_CODE_PROMPT_CACHE_TTL": "1h"}
        self.mod(setting(wishes))
        self.run_once()
        body = self.server.requests[-1].body
        self.assertEqual((body["max_tokens"], body["cache_control"]["ttl"]), (5000, "1h"))
        self.assert_replays()
        self.environment["DISABLE_PROMPT_CACHING"] = "1"
        self.flags += ["--max-output-tokens", "2000"]
        self.run_once()
        body = self.server.requests[-1].body
        self.assertEqual(body["max_tokens"], 2000)
        self.assertNotIn("cache_control", json.dumps(body))

    def test_a_mods_request_before_the_first_step(self):
        self.mod("""on('session.start', async ($, e, next) => {
          await $.env.set('DISABLE_PROMPT_CACHING', '1');
          await $.model.complete({model: 'haiku', system: 'Be brief.', prompt: 'Why?'});
          return next(e);
        });""")
        self.run_once()
        self.assertNotIn("cache_control", json.dumps(self.server.requests[0].body))
        self.assert_replays()

    def test_the_time_of_bash(self):
        self.mod(setting({"BASH_DEFAULT_TIMEOUT_MS": "50", "BASH_MAX_TIMEOUT_MS": "80"}))
        self.replies = [bash("sleep 60"), call("Bash", command="sleep 60", timeout=9000)]
        self.run_once()
        self.assertIn("after 50 ms", self.results()[0])
        self.assertIn("after 80 ms", self.results()[1])

    def test_the_model_is_told_the_times_of_bash(self):
        def told():
            [tool] = [e for e in self.server.requests[-1].body["tools"] if e["name"] == "Bash"]
            return tool["input_schema"]["properties"]["timeout"]["description"]

        self.environment["BASH_MAX_TIMEOUT_MS"] = "900000"
        self.mod(after_first_turn("await $.env.set('BASH_DEFAULT_TIMEOUT_MS', '300000');"))
        self.run_once()
        self.assertIn("120000 by default, 900000 at most", told())
        self.run_once()
        self.assertIn("300000 by default, 900000 at most", told())
        self.assert_replays()

    def test_the_longest_time_of_bash_also_bounds_the_usual_one(self):
        self.mod(setting({"BASH_MAX_TIMEOUT_MS": "80"}))
        self.replies = [bash("sleep 60")]
        self.run_once()
        self.assertIn("after 80 ms", self.results()[0])

    def test_a_value_that_does_not_fit_is_told_of(self):
        self.mod(setting({WINDOW: "500k", PERCENT: "90"}))
        given = {"CLAUDE_CODE_PROMPT_CACHE_TTL": "1H", "MAX_THINKING_TOKENS": "9000"}
        self.flags += ["--settings", json.dumps({"env": given})]
        told = self.run_once().stderr
        for part in ["=500k is ignored", "=1H is ignored", "MAX_THINKING_TOKENS: has no effect"]:
            self.assertIn(part, told)
        self.assertNotIn(PERCENT, told)

    def test_one_without_effect_is_told_of_once(self):
        computed = "await $.env.set(['MAX', 'THINKING_TOKENS'].join('_'), '1');"
        named = setting({"ANTHROPIC_API_KEY": "another", "CLAUDE_OF_MY_OWN": "1"})
        self.mod(named, after_first_turn(computed * 2))
        told = self.run_once().stderr
        for name, count in [("ANTHROPIC_API_KEY", 1), ("MAX_THINKING_TOKENS", 1), ("MY_OWN", 0)]:
            self.assertEqual(told.count(f"{name} from a mod"), count, told)
        self.assertEqual(self.server.requests[0].headers["x-api-key"], "made-up")
        checked = self.modrail("check", *self.flags[-2:])
        self.assertIn("ANTHROPIC_API_KEY from a mod", checked.stdout + checked.stderr)
