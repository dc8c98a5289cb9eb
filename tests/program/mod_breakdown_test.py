"""What a mod is told of the parts of the context."""

import json

from mod_session_test import WithAModel

MOD = """export const register = (on) => {
  on('session.start', async ($, e, next) => {
    await $.tool.register({name: 'look', description: 'Looks. '.repeat(100)});
    return next(e);
  });
  on('turn.complete', async ($, e, next) => {
    const {breakdown} = (await $.session.usage({breakdown: 'summary'})).context;
    await $.fs.write('breakdown.json', JSON.stringify(breakdown));
    return next(e);
  });
};"""
SKILL = "---\nname: charts\ndescription: Draws charts\n---\nDraw."
AGENT = "---\nname: helper\ndescription: Helps\n---\nHelp."


class Breakdown(WithAModel):
    def setUp(self):
        super().setUp()
        self.flags += ["--mod", str(self.write("mod/m.js", MOD))]

    def breakdown(self):
        self.run_once()
        return json.loads((self.folder / "breakdown.json").read_text())

    def test_the_parts_are_listed_and_add_up_to_what_the_provider_counted(self):
        self.write(self.home / ".claude/CLAUDE.md", "a" * 4000)
        self.write("CLAUDE.md", "b" * 400)
        self.write("CLAUDE.local.md", "c" * 40)
        self.write(".claude/skills/charts/SKILL.md", SKILL)
        self.write(".claude/agents/helper.md", AGENT)
        shown = self.breakdown()
        files = [(each["type"], each["tokens"]) for each in shown["memoryFiles"]]
        self.assertEqual(files, [("User", 1000), ("Project", 100), ("Local", 10)])
        self.assertEqual(shown["memoryFiles"][1]["path"], str(self.folder / "CLAUDE.md"))
        [tool] = shown["mcpTools"]
        self.assertEqual((tool["name"], tool["serverName"]), ("mcp__m__look", "m"))
        self.assertAlmostEqual(tool["tokens"], 175, delta=20)
        self.assertEqual([each["agentType"] for each in shown["agents"]], ["helper"])
        self.assertEqual([each["name"] for each in shown["skills"]["skillFrontmatter"]], ["charts"])
        used = {e["name"]: e["tokens"] for e in shown["categories"] if e["kind"] == "used"}
        self.assertEqual((used["Memory files"], used["MCP tools"]), (1110, tool["tokens"]))
        self.assertEqual(sum(used.values()), shown["totalTokens"])
        self.assertAlmostEqual(shown["totalTokens"], 90_000, delta=100)
        self.assertEqual(sum(each["tokens"] for each in shown["categories"]), shown["maxTokens"])
        self.assertEqual(self.breakdown()["memoryFiles"], shown["memoryFiles"])
        self.assert_replays()

    def test_an_index_of_memory_is_listed_while_memory_is_on(self):
        index = self.write(".modrail/memory/MEMORY.md", "d" * 80)
        self.assertEqual(self.breakdown()["memoryFiles"], [])
        self.flags += ["--settings", '{"memory": true}']
        wanted = {"path": str(index), "type": "AutoMem", "tokens": 20}
        self.assertEqual(self.breakdown()["memoryFiles"], [wanted])
        self.assert_replays()

    def test_it_replays_among_calls_that_are_made_together(self):
        self.mod("""on('turn.start', async ($, e, next) => {
          const ask = () => $.session.usage({breakdown: 'summary'});
          for (let i = 0; i < 20; i++) await Promise.all([ask(), $.fs.exists('a'), ask()]);
          return next(e);
        });""")
        self.run_once()
        self.assertEqual(self.records("handler.failed"), [])
        self.assert_replays()
