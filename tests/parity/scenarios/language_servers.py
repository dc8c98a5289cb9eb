"""Language servers, and the fallback model."""

from project import ROOT
from scenario import WATCH, Scenario, bash, call

from .plugins import installed, plugin

SERVER = {"server.py": (ROOT / "tests/program/language_server.py").read_text(encoding="utf-8")}
TABLE = {
    "toy": {
        "command": "python3",
        "args": ["${CLAUDE_PLUGIN_ROOT}/server.py"],
        "extensionToLanguage": {".toy": "toy"},
    }
}
FILES = {**SERVER, ".lsp.json": TABLE}
PREPARE = "echo total | tee a.toy secret.toy > ../outside.toy"


def hover(path):
    return call("LSP", filePath=path, operation="hover", line=1, character=1)


SCENARIOS = [
    Scenario("without a language server there is no tool for one", offered=["LSP"]),
    plugin(
        "a language server is held to the rules for reading",
        [hover("a.toy"), hover("secret.toy"), hover("../outside.toy")],
        files=FILES,
        prepare=PREPARE,
        deny=["Read(secret.toy)"],
        offered=["LSP"],
        hooks={"PostToolUse": [WATCH]},
        fields=["tool_name", "tool_input.*", "tool_response.*"],
    ),
    plugin(
        "a hover on what a denied file declares",
        [hover("z.toy")],
        files=FILES,
        prepare="echo total | tee a.toy > z.toy",
        deny=["Read(a.toy)"],
        differs={"A hover on what a denied file declares": {"model heard «one of 2»": None}},
    ),
    plugin(
        "a manifest's language server gives diagnostics after a write",
        [call("Write", file_path="a.toy", content="BAD_one"), *bash("sleep $SETTLE")],
        files=SERVER,
        manifest={"lspServers": TABLE},
        allow=["Edit", "Write", "Bash"],
    ),
    Scenario(
        "a marketplace's entry declares a language server",
        [hover("a.toy")],
        files=installed(SERVER, strict=False, lspServers=TABLE),
        settings={"enabledPlugins": {"kit@shop": True}},
        prepare=PREPARE,
    ),
    Scenario(
        "an overloaded model gives way to the fallback",
        flags=["--fallback-model", "claude-other"],
        is_overloaded=True,
        exit_status=True,
    ),
]
