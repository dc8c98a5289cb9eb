"""Plugins: where they come from, and what they bring."""

from scenario import Scenario, bash, call, delegate, hook, hooks_of, markdown, note, say, servers

LOADED = ["--plugin-dir", "@SCRATCH@/kit"]
MANIFEST = "../kit/.claude-plugin/plugin.json"
CACHE = "~/.claude/plugins/cache/shop/kit/1.0.0"


def noting(text):
    return {"hooks": hooks_of(Stop=[hook(note(text))])}


def plugin(name, replies=(), *, files, manifest=None, **more):
    files = {f"../kit/{path}": content for path, content in files.items()}
    files[MANIFEST] = {"name": "kit", **(manifest or {})}
    return Scenario(name, list(replies), files=files, flags=LOADED, **more)


def installed(files, **entry):
    """The plugin kit, as an installation from the marketplace shop leaves it."""
    shop = "@HOME@/.claude/plugins/marketplaces/shop"
    stamp = "2026-01-01T00:00:00.000Z"
    copy = {
        "scope": "user",
        "installPath": CACHE.replace("~", "@HOME@"),
        "version": "1.0.0",
        "installedAt": stamp,
        "lastUpdated": stamp,
    }
    source = {"source": "github", "repo": "example/shop"}
    listing = {"name": "kit", "source": "./kit", "version": "1.0.0", **entry}
    return {
        "~/.claude/plugins/installed_plugins.json": {"version": 2, "plugins": {"kit@shop": [copy]}},
        "~/.claude/plugins/known_marketplaces.json": {
            "shop": {"source": source, "installLocation": shop, "lastUpdated": stamp}
        },
        "~/.claude/plugins/marketplaces/shop/.claude-plugin/marketplace.json": {
            "name": "shop",
            "owner": {"name": "test"},
            "plugins": [listing],
        },
        **{f"{CACHE}/{path}": content for path, content in files.items()},
        **{
            f"~/.claude/plugins/marketplaces/shop/kit/{path}": content
            for path, content in files.items()
        },
    }


ENABLED = {"enabledPlugins": {"kit@shop": True}}
KIT = {
    ".claude-plugin/plugin.json": {"name": "kit"},
    "hooks/hooks.json": noting("$CLAUDE_PLUGIN_ROOT $CLAUDE_PLUGIN_DATA"),
}

SCENARIOS = [
    plugin(
        "a plugin's guard",
        bash("true"),
        files={
            "hooks/hooks.json": {
                "hooks": hooks_of(PreToolUse=[hook('"${CLAUDE_PLUGIN_ROOT}/guard.sh"')])
            },
            "guard.sh": "#!/bin/sh\nexit 2\n",
        },
    ),
    plugin(
        "a plugin's variables",
        files={"hooks/hooks.json": noting("$CLAUDE_PLUGIN_ROOT $CLAUDE_PLUGIN_DATA")},
    ),
    plugin(
        "a plugin's root within single quotes",
        files={
            "hooks/hooks.json": {
                "hooks": hooks_of(Stop=[hook("echo '${CLAUDE_PLUGIN_ROOT}' >> notes")])
            }
        },
    ),
    plugin(
        "hooks in a manifest add to the plugin's file",
        files={"hooks/hooks.json": noting("file")},
        manifest=noting("manifest"),
    ),
    plugin(
        "a manifest names more files of hooks",
        files={"hooks/hooks.json": noting("usual"), "more.json": noting("more")},
        manifest={"hooks": ["./hooks/hooks.json", "./more.json"]},
    ),
    plugin(
        "a plugin's copy of a hook runs too",
        files={"hooks/hooks.json": noting("same")},
        settings=noting("same"),
    ),
    plugin(
        "a plugin's programs",
        bash("greet.sh"),
        allow=["Bash"],
        files={"bin/greet.sh": f"#!/bin/sh\n{say('hello')}\n"},
    ),
    plugin(
        "a plugin's command",
        files={"commands/greet.md": "Greet.\n«hello $ARGUMENTS from ${CLAUDE_PLUGIN_ROOT}»"},
        prompts=["/kit:greet you", "/greet all"],
        differs={"Plugins": {"model heard «hello all from @SCRATCH@/kit»": True}},
    ),
    plugin(
        "a manifest names a folder of commands",
        files={"commands/a.md": "«usual»", "more/b.md": "«more»"},
        manifest={"commands": "./more"},
        prompts=["/kit:b", "/kit:a"],
        differs={"Plugins": {"model heard «usual»": True}},
    ),
    plugin(
        "a plugin's agent",
        delegate("kit:helper"),
        files={"agents/helper.md": markdown("«role»", name="helper", description="Helps.")},
    ),
    plugin(
        "a plugin's agent has hooks",
        delegate("kit:helper"),
        subagent=bash("true"),
        files={
            "agents/helper.md": markdown(
                "Help.",
                name="helper",
                description="Helps.",
                hooks='{PreToolUse: [{hooks: [{type: command, command: "exit 2"}]}]}',
            )
        },
        differs={"Plugins": {"subagent 1. Bash true": "refused"}},
    ),
    plugin(
        "a plugin's MCP server",
        [call("mcp__plugin_kit_shop__pay")],
        allow=["mcp__plugin_kit_shop"],
        files={".mcp.json": servers("shop")},
    ),
    plugin(
        "a plugin's MCP server, with no wrapper", files={".mcp.json": servers("shop")["mcpServers"]}
    ),
    Scenario("an installed plugin", files=installed(KIT), settings=ENABLED),
    Scenario("an installed plugin that is not enabled", files=installed(KIT)),
    Scenario(
        "a project turns a plugin off",
        files={**installed(KIT), ".claude/settings.json": {"enabledPlugins": {"kit@shop": False}}},
        settings=ENABLED,
    ),
    Scenario(
        "hooks in a marketplace's entry",
        files=installed({"README.md": ""}, strict=False, **noting("entry")),
        settings=ENABLED,
    ),
    Scenario(
        "a plugin among the user's skills",
        files={
            "~/.claude/skills/kit/.claude-plugin/plugin.json": {"name": "kit"},
            "~/.claude/skills/kit/hooks/hooks.json": noting("ran"),
        },
    ),
    Scenario(
        "a plugin's options",
        files=installed(
            {
                ".claude-plugin/plugin.json": {
                    "name": "kit",
                    "userConfig": {
                        "colour": {"type": "string", "title": "Colour", "description": "A colour."},
                        "size": {
                            "type": "number",
                            "title": "Size",
                            "description": "A size.",
                            "default": 3,
                        },
                    },
                },
                "hooks/hooks.json": {
                    "hooks": hooks_of(
                        Stop=[
                            hook(note("$CLAUDE_PLUGIN_OPTION_COLOUR $CLAUDE_PLUGIN_OPTION_SIZE")),
                            hook("touch", args=["${user_config.colour}-${user_config.size}"]),
                        ]
                    )
                },
            }
        ),
        settings={**ENABLED, "pluginConfigs": {"kit@shop": {"options": {"colour": "red"}}}},
        differs={"Plugins": {"notes": ["red 3"], "file red-3": ""}},
    ),
    Scenario(
        "managed settings turn a plugin off",
        files={
            **installed(KIT),
            "/etc/claude-code/managed-settings.json": {"enabledPlugins": {"kit@shop": False}},
        },
        settings=ENABLED,
    ),
    Scenario(
        "a managed plugin's hooks, where only managed hooks run",
        files={
            **installed(KIT),
            "/etc/claude-code/managed-settings.json": {**ENABLED, "allowManagedHooksOnly": True},
        },
    ),
    Scenario(
        "a plugin from a blocked marketplace",
        files={
            **installed(KIT),
            "/etc/claude-code/managed-settings.json": {
                "blockedMarketplaces": [{"source": "github", "repo": "example/shop"}]
            },
        },
        settings=ENABLED,
    ),
]
