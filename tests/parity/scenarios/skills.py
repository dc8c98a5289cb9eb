"""Skills, as a user and a model invoke them."""

from scenario import SUBTASK, Scenario, bash, call, delegate, hook, hooks_of, markdown, note, read

FILE = ".claude/skills/do/SKILL.md"
USE = call("Skill", skill="do")
GUARD = '{PreToolUse: [{matcher: Bash, hooks: [{type: command, command: "exit 2"}]}]}'
PLUGIN = ["--plugin-dir", "@SCRATCH@/kit"]


def text(body="«body»", description="«listed»", **front):
    return markdown(body, description=description, **front)


def skill(name, content, *replies, files=None, **more):
    return Scenario(name, list(replies), files={FILE: content, **(files or {})}, **more)


SCENARIOS = [
    skill(
        "a skill is listed, and not loaded",
        text().replace("\n---", "\nwhen_to_use: «when»\n---"),
        offered=["Skill"],
    ),
    skill("the model loads a skill", text("«$ARGUMENTS»"), call("Skill", skill="do", args="a b")),
    skill("the model names a skill with a slash", text(), call("Skill", skill="/do")),
    skill("the model names no skill", text(), call("Skill", skill="missing")),
    skill("a skill without front matter", "«first»\n\n«body»\n"),
    skill("a skill's name and its folder's", text(name="other"), USE, call("Skill", skill="other")),
    skill("a skill's folder", text("«${CLAUDE_SKILL_DIR}» «$0»"), prompts=["/do a b"]),
    skill("a skill for users alone", text(disable_model_invocation="true"), USE),
    skill("a skill for the model alone", text(user_invocable="false"), USE, prompts=["/do", "go"]),
    skill("a skill that is denied", text(description="Does it."), USE, deny=["Skill(do)"]),
    skill(
        "a skill that is asked about",
        text(),
        USE,
        ask=["Skill(do *)"],
        differs={"Skills": {1: "asked", "model heard «body»": None}},
    ),
    skill("a skill that is switched off", text(), USE, settings={"skillOverrides": {"do": "off"}}),
    skill("a skill's name alone", text(), settings={"skillOverrides": {"do": "name-only"}}),
    skill("the model loads a skill that allows tools", text(allowed_tools="Bash(touch *)"), USE),
    skill(
        "a skill's allowed tools",
        text(allowed_tools="Bash(touch *)"),
        USE,
        *bash("touch M"),
        {"text": "done"},
        *bash("touch N"),
        allow=["Skill(do)"],
        prompts=["go", "again"],
    ),
    skill(
        "a skill's disallowed tools",
        text(disallowed_tools="Bash"),
        *bash("touch M"),
        USE,
        *bash("touch N"),
        allow=["Bash", "Skill"],
    ),
    skill("a skill's shell output", text("«it says !`echo hello` »"), USE),
    skill("a skill's model", text(model="claude-other"), prompts=["/do"]),
    skill("a skill names a file", text("See @a.txt"), USE, files={"a.txt": "«attached»"}),
    skill(
        "a skill's hooks",
        text(hooks=GUARD),
        *bash("touch M"),
        USE,
        *bash("touch N"),
        {"text": "done"},
        allow=["Bash", "Skill"],
    ),
    skill("the model loads a skill that has hooks", text(hooks=GUARD), USE),
    skill(
        "a skill's hook that runs once",
        text(hooks=str(hooks_of(PreToolUse=[hook(note("ran"), once=1)])).replace("1}", "true}")),
        *bash("echo a", "echo b"),
        prompts=["/do"],
    ),
    skill(
        "the model loads a skill that forks",
        text(f"{SUBTASK} «body»", context="fork"),
        USE,
        subagent=[{"text": "«answer»"}],
        allow=["Skill"],
    ),
    skill("a skill that waits for a path", text(paths="src/**"), *read("a"), files={"a": "a"}),
    skill("a skill's path is read", text(paths="src/**"), *read("src/a"), files={"src/a": "a"}),
    skill(
        "a skill and a command of one name",
        text(),
        files={".claude/commands/do.md": markdown("«command»", description="Does it.")},
        prompts=["/do"],
    ),
    skill(
        "a skill of the user and of the project",
        text("«project»"),
        USE,
        files={"~/.claude/skills/do/SKILL.md": text("«user»")},
    ),
    skill(
        "a managed skill",
        text("«project»"),
        USE,
        files={"/etc/claude-code/.claude/skills/do/SKILL.md": text("«managed»")},
    ),
    skill(
        "a parent folder's skill",
        text(),
        USE,
        files={"sub/a": ""},
        start_in="sub",
        prepare="git init -q",
    ),
    Scenario(
        "a subfolder's skill",
        [USE, *read("sub/a"), USE],
        files={f"sub/{FILE}": text(), "sub/a": "a"},
    ),
    Scenario(
        "a skill in .agents",
        files={".agents/skills/do/SKILL.md": text()},
        differs={"Skills": {"model heard «listed»": True}},
    ),
    Scenario(
        "a skill's own files",
        [USE, *read("@HOME@/.claude/skills/do/more.md")],
        files={"~/.claude/skills/do/SKILL.md": text(), "~/.claude/skills/do/more.md": "«more»"},
        differs={"Skills": {2: "ran", "model heard «more»": True}},
    ),
    Scenario(
        "a plugin's skill",
        [call("Skill", skill="kit:do")],
        files={"../kit/skills/do/SKILL.md": text("«${CLAUDE_PLUGIN_ROOT}»", "Does it.")},
        flags=PLUGIN,
    ),
    Scenario("the model loads a command", [USE], files={".claude/commands/do.md": text()}),
    skill(
        "an agent's skills",
        text(),
        *delegate("helper"),
        files={
            ".claude/agents/helper.md": markdown(
                "Help.", name="helper", description="Helps.", skills="[do]", tools="Read"
            )
        },
    ),
]
