"""What published plugins have beyond hooks, commands and servers."""

from scenario import markdown

from scenarios.plugins import plugin

TELLS_OPTIONS = """
export const register = (on, options) => {
  on('prompt.submit', ($, e, next) =>
    next({...e, text: `\\u00ab${options.size} and [${options.word}]\\u00bb`}));
};
"""


def option(kind, **more):
    return {"type": kind, "title": "A title", "description": "Some words", **more}


SCENARIOS = [
    plugin(
        "a mod's option that has no value",
        files={"hooks/hooks.json": {"modules": ["./m.js"]}, "hooks/m.js": TELLS_OPTIONS},
        manifest={"userConfig": {"size": option("number", default=3), "word": option("string")}},
    ),
    plugin(
        "a shell call in an example within a skill",
        files={
            "skills/a/SKILL.md": markdown(
                "```markdown\n«it says !`echo hello` here»\n```", description="Teaches"
            )
        },
        prompts=["/kit:a"],
    ),
]
