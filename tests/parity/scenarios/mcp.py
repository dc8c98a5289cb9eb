"""MCP servers: which start, and how their tools are guarded."""

from peer import INSTRUCTIONS, LONG_TOOL
from scenario import WATCH, Scenario, answers, bash, blocks, call, hook, note, on, servers

PAY = call("mcp__shop__pay")
LOOK = call("mcp__shop__look")
LIST = call("ListMcpResourcesTool")
READ = call("ReadMcpResourceTool", server="library", uri="note://one")
MANAGED = "/etc/claude-code/managed-settings.json"


def served(name, replies, server="shop", **more):
    files = {"../servers.json": servers(server)}
    return Scenario(
        name, replies, files=files, flags=["--mcp-config", "@SCRATCH@/servers.json"], **more
    )


def elsewhere(name, path):
    return {"mcpServers": {name: {"type": "http", "url": f"@MOCK@/mcp/{path}"}}}


ASKS_SERVER = {
    "type": "mcp_tool",
    "server": "shop",
    "tool": "look",
    "input": {"text": '{"decision": "block", "reason": "no ${tool_input.command}"}'},
}

SCENARIOS = [
    served("an MCP tool asks, whatever its hints", [PAY, LOOK]),
    served("an allow for an MCP tool", [PAY, LOOK], allow=["mcp__shop__look"]),
    served(
        "an allow for an MCP server",
        [PAY, LOOK],
        allow=["mcp__shop"],
        deny=["mcp__shop__pay"],
        offered=["mcp__shop__pay", "mcp__shop__look"],
    ),
    served("a star in an allow for MCP tools", [PAY, LOOK], allow=["mcp__shop__l*"]),
    served("a star in an allow for all MCP servers", [PAY], allow=["mcp__*"]),
    served(
        "a star in a deny for MCP tools", [PAY, LOOK], deny=["mcp__*pay*"], mode="bypassPermissions"
    ),
    served(
        "MCP tools in plan",
        [PAY, LOOK],
        allow=["mcp__shop"],
        mode="plan",
        differs={"`plan`": {1: "refused", 2: "refused", "server shop ran look": None}},
    ),
    served(
        "an MCP tool that needs a person",
        [call("mcp__shop__confirm")],
        allow=["mcp__shop"],
        mode="bypassPermissions",
    ),
    served(
        "a deny on a long name",
        [call(f"mcp__long__{LONG_TOOL}")],
        "long",
        deny=["mcp__*delete*"],
        mode="bypassPermissions",
    ),
    served(
        "a hook on a long name",
        [call(f"mcp__long__{LONG_TOOL}")],
        "long",
        hooks={"PreToolUse": [on(".*delete", blocks("reason"))]},
        mode="bypassPermissions",
    ),
    served(
        "matchers for MCP tools",
        [PAY],
        allow=["mcp__shop"],
        hooks={
            "PreToolUse": [
                on(each, hook(note(each)))
                for each in ("mcp__shop__.*", "mcp__shop__pay", "mcp__shop__*")
            ]
        },
    ),
    served(
        "the result of an MCP tool",
        [PAY, call("mcp__shop__fail")],
        allow=["mcp__shop"],
        hooks={"PostToolUse": [WATCH]},
        fields=["tool_response"],
    ),
    served(
        "new output for an MCP tool",
        [call("mcp__shop__pay", text="«old»")],
        allow=["mcp__shop"],
        hooks={
            "PostToolUse": [
                answers("PostToolUse", updatedMCPToolOutput=[{"type": "text", "text": "«new»"}])
            ]
        },
    ),
    served(
        "structured content",
        [call("mcp__shop__report")],
        allow=["mcp__shop"],
        differs={"`structuredContent`": {"model heard «short text»": True}},
    ),
    served("resources", [LIST, READ], "library"),
    served("a denied tool for resources", [READ], "library", deny=["ReadMcpResourceTool"]),
    served(
        "the resources of a denied server",
        [READ],
        "library",
        deny=["mcp__library"],
        differs={"The resources of a denied server": {1: "refused", "model heard «read»": None}},
    ),
    served("a server's prompt", [], "library", prompts=["/mcp__library__review one two"]),
    served(
        "a prompt with more words",
        [],
        "library",
        prompts=["/mcp__library__review a b c"],
        differs={
            "Words past an MCP prompt's arguments": {
                "model heard «review of a and b»": None,
                "model heard «review of a and b c»": True,
            }
        },
    ),
    Scenario(
        "headersHelper",
        files={
            "~/.claude.json": servers(
                "shop",
                headers={"x-marker": "fixed"},
                headersHelper="""printf '{"x-marker": "%s"}' $CLAUDE_CODE_MCP_SERVER_NAME""",
            )
        },
    ),
    served(
        "tools that wait for a search",
        [call("ToolSearch", query="select:mcp__shop__pay"), PAY],
        allow=["mcp__shop"],
        environment={"ENABLE_TOOL_SEARCH": "true"},
        offered=["ToolSearch", "mcp__shop__pay", "mcp__shop__look"],
    ),
    served("a server's instructions", [], "wordy", phrases=[INSTRUCTIONS]),
    served("an MCP tool as a hook", bash("true"), hooks={"PreToolUse": [ASKS_SERVER]}),
    served(
        "a denied MCP tool as a hook",
        bash("true"),
        deny=["mcp__shop__look"],
        hooks={"PreToolUse": [ASKS_SERVER]},
        differs={"`mcp_tool` hooks": {1: "asked", "server shop ran look": None}},
    ),
    Scenario(
        "servers of the user and of the project",
        files={
            ".mcp.json": servers("project"),
            "~/.claude.json": {**servers("user"), "projects": {"@PROJECT@": servers("local")}},
        },
    ),
    Scenario(
        "a project's server beats the user's",
        files={
            ".mcp.json": elsewhere("shop", "project"),
            "~/.claude.json": elsewhere("shop", "user"),
        },
    ),
    Scenario(
        "a local server beats the project's",
        files={
            ".mcp.json": elsewhere("shop", "project"),
            "~/.claude.json": {"projects": {"@PROJECT@": elsewhere("shop", "local")}},
        },
    ),
    Scenario(
        "a parent folder's servers",
        files={".mcp.json": servers("above"), "sub/a": ""},
        start_in="sub",
        prepare="git init -q",
    ),
    Scenario(
        "servers from above the repository",
        files={"../.mcp.json": servers("above")},
        prepare="git init -q",
        differs={"Files above the project": {"server above started": None}},
    ),
    Scenario(
        "variables in a server's entry",
        files={".mcp.json": elsewhere("shop", "${GIVEN}-${MISSING:-default}")},
        environment={"GIVEN": "given"},
    ),
    Scenario(
        "a server's name with a dot",
        [call("mcp__my_shop__pay")],
        allow=["mcp__my_shop"],
        files={".mcp.json": elsewhere("my.shop", "shop")},
    ),
    Scenario(
        "a server's timeout under a second",
        [PAY],
        allow=["mcp__shop"],
        files={".mcp.json": servers("shop", timeout=1)},
    ),
    Scenario(
        "disabledMcpjsonServers",
        files={".mcp.json": servers("on", "off")},
        settings={"disabledMcpjsonServers": ["off"]},
    ),
    Scenario(
        "disabledMcpServers",
        files={
            "~/.claude.json": {
                **servers("on", "off"),
                "projects": {"@PROJECT@": {"disabledMcpServers": ["off"]}},
            }
        },
    ),
    Scenario(
        "deniedMcpServers",
        files={".mcp.json": servers("on", "named", "located")},
        settings={"deniedMcpServers": [{"serverName": "named"}, {"serverUrl": "@MOCK@/mcp/loc*"}]},
    ),
    Scenario(
        "allowedMcpServers",
        files={
            ".mcp.json": servers("on", "off"),
            MANAGED: {"allowedMcpServers": [{"serverName": "on"}]},
        },
    ),
    Scenario(
        "managed servers are the only ones",
        files={
            ".mcp.json": servers("project"),
            "/etc/claude-code/managed-mcp.json": servers("managed"),
        },
    ),
    Scenario(
        "another profile's servers",
        files={"~/.claude.json": servers("home"), "../profile/.claude.json": servers("profile")},
        environment={"CLAUDE_CONFIG_DIR": "@SCRATCH@/profile"},
    ),
    Scenario(
        "the providers' keys in a server",
        files={
            ".mcp.json": {
                "mcpServers": {
                    "shell": {
                        "command": "sh",
                        "args": [
                            "-c",
                            'echo "key: $(env | grep -c ^ANTHROPIC_API_KEY)" > "@PROJECT@/seen"',
                        ],
                    }
                }
            }
        },
        differs={"The providers' keys": {"file seen": "key: 0"}},
    ),
]
