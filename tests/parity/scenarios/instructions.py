"""CLAUDE.md, AGENTS.md, their imports, and .claude/rules."""

from scenario import Scenario, delegate, markdown, read, write


def given(name, files, *replies, **more):
    return Scenario(name, list(replies), files=files, **more)


CHAIN = {f"{n}.md": f"«{n}» @{n + 1}.md" for n in range(1, 8)}
RULE = {".claude/rules/a.md": markdown("«rule»", paths='"src/**/*.{c,h}"'), "src/x/a.c": "a"}

SCENARIOS = [
    given(
        "instructions of each layer",
        {
            "/etc/claude-code/CLAUDE.md": "«managed»",
            "~/.claude/CLAUDE.md": "«user»",
            "~/.claude/rules/a.md": "«user's rule»",
            "CLAUDE.md": "«project»",
            ".claude/CLAUDE.md": "«hidden»",
            ".claude/rules/deep/a.md": "«rule»",
            "CLAUDE.local.md": "«local»",
        },
    ),
    given(
        "instructions of parent folders",
        {
            "../CLAUDE.md": "«above»",
            "CLAUDE.md": "«top»",
            ".claude/rules/a.md": "«rule»",
            "sub/CLAUDE.md": "«here»",
            "other/CLAUDE.md": "«beside»",
        },
        start_in="sub",
        prepare="git init -q",
    ),
    given("AGENTS.md alone", {"AGENTS.md": "«agents»"}),
    given(
        "AGENTS.md beside CLAUDE.md",
        {"AGENTS.md": "«agents»", "CLAUDE.md": "«claude»"},
        differs={"Instructions": {"model heard «agents»": True}},
    ),
    given("a subfolder's instructions wait", {"sub/CLAUDE.md": "«sub»", "a": "a"}, *read("a")),
    given(
        "a subfolder's instructions",
        {"sub/CLAUDE.md": "«sub» @b.md", "sub/b.md": "«import»", "sub/deep/a": "a"},
        *read("sub/deep/a"),
    ),
    given(
        "a subfolder's instructions and Write",
        {"sub/CLAUDE.md": "«sub»"},
        *write("sub/a"),
        mode="acceptEdits",
    ),
    given("a chain of imports", {"CLAUDE.md": "@1.md", **CHAIN}),
    given("imports in a circle", {"CLAUDE.md": "«top» @d/a.md", "d/a.md": "«a» @../CLAUDE.md"}),
    given(
        "what is no import",
        {
            "CLAUDE.md": "`@a` me@b\n\n```\n@c\n```\n\n@missing and @d#part and @e\\ f",
            **{name: f"«{name}»" for name in ("a", "b", "c", "d", "e f")},
        },
    ),
    given("an import from outside", {"CLAUDE.md": "@../outside/a.md", "../outside/a.md": "«out»"}),
    given("the user's import", {"~/.claude/CLAUDE.md": "@~/a.md", "~/a.md": "«home»"}),
    given("an import that is denied", {"CLAUDE.md": "@a.md", "a.md": "«a»"}, deny=["Read(a.md)"]),
    given(
        "comments in instructions",
        {"CLAUDE.md": "«text»\n\n<!-- «comment»\n-->\n\n```\n<!-- «code» -->\n```\n"},
    ),
    given("a rule waits for its paths", {**RULE, "a.c": "a"}, *read("a.c")),
    given("a rule's path is read", RULE, *read("src/x/a.c")),
    given(
        "excluded instructions",
        {"CLAUDE.md": "«project»", ".claude/rules/a.md": "«rule»"},
        settings={"claudeMdExcludes": ["**/rules/**"]},
    ),
    given("a subagent's instructions", {"CLAUDE.md": "«project»"}, *delegate()),
]
