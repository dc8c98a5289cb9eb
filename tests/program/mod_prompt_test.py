"""Mods that shape what the model is told, and output styles."""

import json

from project import Project, bash, call

ALLOW = ["--permission-mode", "bypassPermissions"]
FOLLOWS_STATE = """
on('prompt.compose', async ($, e, next) => {
  const {value = 0} = await $.state.get('level');
  const own = {id: 'm:level', text: `<level ${value}>`, scope: 'session'};
  return {sections: [...(await next(e)).sections, own]};
});
on('tool.call', async ($, e, next) => {
  await $.state.set(e.command.includes('raise') ? 'level' : 'other', 1);
  return next(e);
});"""
PYTHON_MOD = """
def register(on, options):
    @on("prompt.compose")
    async def compose(host, e, next):
        kept = [each for each in (await next(e))["sections"] if each["id"] != "tone"]
        return {"sections": [*kept, {"id": "m:own", "text": e["traits"][0], "scope": "session"}]}

    @on("prompt.context")
    async def context(host, e, next):
        text = (await host.settings.read(source="flag"))["motto"]
        return {"blocks": [*(await next(e))["blocks"], {"name": "motto", "text": text}]}
"""


class WithMod(Project):
    def mod(self, body):
        path = self.write("m.ts", f"export const register = (on, options) => {{\n{body}\n}};\n")
        return ["--mod", path, *ALLOW]

    def systems(self):
        """The system prompt of each request."""
        systems, latest = [], None
        for each in self.json("show", "s"):
            if each["type"] == "session.configured":
                latest = each["payload"]["system"]
            if each["type"] == "model.requested" and "requestedBy" not in each["payload"]:
                systems.append(latest)
        return systems

    def again(self, prompt="more", *flags):
        return self.modrail("run", prompt, "--session", "s", *flags)

    def asked(self, event):
        return [each for each in self.records("handler.acted") if each["event"] == event]


class Composing(WithMod):
    def test_it_is_asked_again_only_for_state_that_it_read(self):
        self.play(bash("true"), bash("true raise"), bash("true"), flags=self.mod(FOLLOWS_STATE))
        levels = [each[-2] for each in self.systems()]
        self.assertEqual(levels, ["0", "0", "1", "1"])
        self.assertEqual(len(self.asked("prompt.compose")), 2)
        self.assert_replays()

    def test_the_same_answer_leaves_the_prompt_as_it_is_in_a_later_opening(self):
        self.write("CLAUDE.md", "<old>")
        self.play(flags=self.mod(FOLLOWS_STATE))
        count = len(self.records("session.configured"))
        self.write("CLAUDE.md", "<new>")
        self.again()
        self.assertEqual(len(self.records("session.configured")), count)
        self.assertIn("<old>", self.systems()[1])
        self.assert_replays()

    def test_a_change_before_a_suspension_holds_after_it(self):
        flags = [*self.mod(FOLLOWS_STATE)[:2], "--on-ask", "suspend"]
        self.play(bash("touch raise"), flags=flags, status=3)
        self.modrail("approve", "s", self.records("approval.requested")[0]["tool_use_id"])
        self.modrail("resume", "s")
        self.assertEqual([each[-2] for each in self.systems()], ["0", "1"])
        self.assert_replays()

    def test_a_section_and_a_description_wait_for_their_invalidation(self):
        flags = self.mod("""
        let count = 0;
        on('prompt.section', {name: 'tone'}, () => ({text: `<tone ${count}>`}));
        on('tool.describe', {tool: 'Bash'}, () => ({description: `<bash ${count}>`}));
        on('tool.call', ($, e, next) => {
          if (++count === 2)
            for (const each of ['prompt.section', 'tool.describe', 'ui.render'])
              $.ui.invalidate(each);
          return next(e);
        });""")
        self.play(bash("true"), bash("true"), flags=flags)
        self.assertEqual([each.split("<tone ")[1][0] for each in self.systems()], ["0", "0", "2"])
        tools = self.records("session.configured")[-1]["tools"]
        self.assertIn("<bash 2>", [each["description"] for each in tools])
        self.assert_replays()

    def test_a_subagent_gets_only_the_section_of_a_hook_that_asks_for_one(self):
        body = """const add = (text) => async ($, e, next) =>
          ({sections: [...(await next(e)).sections, text]});
        on('prompt.compose', add('<top>'));
        on('prompt.compose', {agentId: /./}, add('<below>'));"""
        self.play(call("Agent", prompt="p", description="d"), flags=self.mod(body))
        child = self.records("agent.spawned")[0]["agent_id"]
        systems = [self.records("session.configured", id)[-1]["system"] for id in ("s", child)]
        marks = [("<top>" in each, "<below>" in each) for each in systems]
        self.assertEqual(marks, [(True, False), (False, True)])
        self.assert_replays()

    def test_a_section_may_be_a_plain_text(self):
        body = """on('prompt.compose', async ($, e, next) =>
          ({sections: [...(await next(e)).sections, '<x>']}));"""
        self.play(flags=self.mod(body))
        self.assertRegex(self.systems()[0], r"(?s)^You are an agent.*\n\n<x>$")

    def test_a_malformed_section_is_a_failure_and_the_prompt_stays(self):
        self.play(flags=self.mod("on('prompt.compose', () => ({sections: [{id: 'a'}]}));"))
        self.assertIn("{id, text, scope}", self.records("handler.failed")[0]["message"])
        self.assertIn("You are an agent", self.systems()[0])

    def test_a_mod_that_passes_everything_on_changes_nothing(self):
        self.write("CLAUDE.md", "<rules>")
        self.play(session="plain")
        self.play(flags=self.mod("on('*', ($, e, next) => next(e));"))
        plain = self.records("session.configured", "plain")[0]["system"]
        self.assertEqual(self.systems(), [plain.replace("/plain/scratch", "/s/scratch")])
        self.assertNotIn("<rules>", json.dumps(self.records("prompt.accepted")))
        self.assertEqual(self.records("handler.failed"), [])

    def test_in_python(self):
        flags = ["--mod", self.write("m.py", PYTHON_MOD), "--settings", '{"motto": "<go>"}']
        self.play(flags=flags)
        self.assertTrue(self.systems()[0].endswith("\n\nprint"))
        self.assertNotIn("End with a short account", self.systems()[0])
        self.assertEqual(self.records("prompt.accepted")[0]["context"], ["# motto\n<go>"])
        self.assert_replays()


class Context(WithMod):
    def test_blocks_come_first_and_after_a_compaction_and_edited_instructions_with_them(self):
        self.write("CLAUDE.md", "<rules>")
        flags = self.mod("""on('prompt.context', async ($, e, next) => {
          const [own] = (await next(e)).blocks;
          const text = own.text.replace('rules', 'edited');
          return {blocks: [{...own, text}, {name: 'a', text: 'b'}]};
        });""")
        self.play(flags=flags)
        self.again()
        self.again("/compact")
        self.again()
        first, second, _ = [each.get("context") for each in self.records("prompt.accepted")]
        self.assertRegex("|".join(first), r"(?s)^# claudeMd\n.*<edited>\|# a\nb$")
        self.assertIsNone(second)
        self.assertEqual(self.records("compaction.finished")[0]["context"], first)
        self.assertNotIn("<rules>", "".join(self.systems()))
        self.assert_replays()

    def test_a_type_of_agent_is_listed_only_while_it_is_offered(self):
        self.write(
            ".claude/agents/helper.md", "---\nname: helper\ndescription: <helps>\n---\nHelp."
        )
        flags = self.mod("""
        let isOffered = true;
        on('prompt.submit', ($, e, next) => ((isOffered = false), next(e)));
        on('agent.offer', {agent: 'helper'}, () => ({isOffered}));""")
        self.play(call("Agent", prompt="p", subagent_type="helper"), flags=flags)
        listed = ["<helps>" in str(each["tools"]) for each in self.records("session.configured")]
        self.assertEqual(listed, [True, False])
        self.assertIn("is not offered", self.results()[0])
        self.assert_replays()


class OutputStyles(WithMod):
    def choose(self, name):
        self.write(self.home / ".claude/settings.json", {"outputStyle": name})

    def test_a_resumed_session_follows_the_setting(self):
        style = "\ufeff---\r\nname: Très court\r\n---\r\n\r\n<short>\r\n"
        self.write(".claude/output-styles/my style.md", style)
        self.choose("Très court")
        self.play()
        self.choose("explanatory")
        self.again()
        first, second = self.systems()
        self.assertTrue(first.endswith("\n\n<short>"), first)
        self.assertNotIn("Look before you change", first)
        self.assertRegex(second, "(?s)Look before you change.*style Explanatory")
        self.assert_replays()
        self.choose("default")
        self.again()
        self.assertNotIn("output style", self.systems()[2])

    def test_check_lists_the_styles_and_names_what_is_wrong(self):
        self.write(".claude/output-styles/terse.md", "---\nkeep-coding: true\n---\nBe terse.")
        self.choose("Tersest")
        ran = self.modrail("check")
        said = ran.stdout + ran.stderr
        self.assertRegex(said, r"outputStyle.*names no output style.*terse")
        self.assertRegex(said, r"keep-coding.*has no effect")
        self.assertRegex(said, r"style +terse")
