"""Published plugins work whole, or `check` names what stops them. See docs/compatibility.md.

scripts/test-real runs this, off the network. MODRAIL_TEST_PLUGINS names a folder of checkouts, each
of which is a plugin or a marketplace. Their scripts are run, so put there only what you have read.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import unittest
from collections import Counter
from pathlib import Path

from project import ROOT, bash, call
from providers import WithProvider

CHECKOUTS = os.environ.get("MODRAIL_TEST_PLUGINS")
MANIFEST = ".claude-plugin/plugin.json"
LANGUAGE_SERVERS = {
    "clangd": shutil.which("clangd-19"),
    "pyright-langserver": ROOT / "build/npm-lsp/node_modules/.bin/pyright-langserver",
}
SOURCES = {".c": "int answer;\n", ".py": "answer = 1\n"}
# Without a bound, a command that starts a loop would not end.
ARGUMENTS = "something --max-iterations 2"
WHOLE, REMARKED, STOPPED = "works whole", "works, with a warning", "is told apart"


def plugins_in(checkout):
    """Gives each one's name, and the flags that load it."""
    if (checkout / MANIFEST).exists():
        yield checkout.name, ["--plugin-dir", checkout]
        return
    catalog = json.loads((checkout / ".claude-plugin/marketplace.json").read_text())
    source = {"source": {"source": "directory", "path": str(checkout)}}
    listed = set()
    for entry in catalog["plugins"]:
        if isinstance(entry["source"], str):
            listed.add(checkout / entry["source"])
            settings = {
                "extraKnownMarketplaces": {catalog["name"]: source},
                "enabledPlugins": {f"{entry['name']}@{catalog['name']}": True},
            }
            yield entry["name"], ["--settings", json.dumps(settings)]
    for manifest in sorted(checkout.glob(f"*/*/{MANIFEST}")):
        if (folder := manifest.parents[1]) not in listed:
            yield folder.name, ["--plugin-dir", folder]


def parts_of(file):
    """A Markdown file's front matter, and a line of its body that has nothing to fill in."""
    front, body = re.match(r"(?s)(?:---\n(.*?)\n---\n)?(.*)", Path(file).read_text()).groups("")
    return front, max(
        (line.strip() for line in body.splitlines() if not re.search("[$!]", line)), key=len
    )


def texts_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    return "\n".join(map(texts_in, value)) if isinstance(value, list) else str(value)


class Plugins(WithProvider):
    verdicts = {}
    tried = Counter()

    @classmethod
    def tearDownClass(cls):
        for name, verdict in sorted(cls.verdicts.items()):
            print(name, *verdict, sep="\n    ", file=sys.stderr)
        shares = Counter(verdict[0] for verdict in cls.verdicts.values())
        print(f"Of {len(cls.verdicts)}: {dict(shares)}. Tried: {dict(cls.tried)}", file=sys.stderr)

    def setUp(self):
        super().setUp()
        assert not Path("/proc/net/route").read_text().splitlines()[1:], "this needs no network"
        (self.scratch / "bin").mkdir()
        for name, program in LANGUAGE_SERVERS.items():
            if program and Path(program).exists():
                (self.scratch / "bin" / name).symlink_to(program)
        self.environment["PATH"] += f":{self.scratch}/bin"
        self.write(self.home / ".gitconfig", "[user]\nname = a\nemail = a@example.invalid\n")
        setup = "git init -q . && git commit -q --allow-empty -m first"
        subprocess.run(setup, shell=True, check=True, cwd=self.folder, env=self.environment)
        self.sessions = 0

    def converse(self, prompt, *replies, allow="Skill"):
        """Gives what went wrong, if anything. Only the plugin's own rules allow a shell call."""
        self.serve(*replies)
        self.sessions += 1
        self.session = f"s{self.sessions}"
        words = ["--session", self.session, "--model", self.model, "--on-ask", "deny"]
        ran = self.modrail("run", prompt, *words, "--allowedTools", allow, *self.flags, status=None)
        if ran.returncode:
            return ran.stderr.strip().splitlines()[-2:]
        self.log_now = self.json("show", self.session)
        failures = [each["payload"] for each in self.log_now if each["type"] == "handler.failed"]
        parts = (
            [each for message in self.last.body["messages"] for each in message["content"]]
            if self.server.requests
            else []
        )
        return failures + [
            each for each in parts if isinstance(each, dict) and each.get("is_error")
        ]

    def heard(self, line):
        return next((each for each in self.server.requests if line in texts_in(each.body)), None)

    def try_command(self, entry):
        name = entry["text"]
        if name.startswith("/"):
            wrong = self.converse(f"{name} {ARGUMENTS}")
        else:
            wrong = self.converse("go", call("Skill", skill=name))
        return wrong or (not self.heard(parts_of(entry["file"])[1]) and "its text did not arrive")

    try_skill = try_command

    def try_agent(self, entry):
        front, line = parts_of(entry["file"])
        task = call("Agent", subagent_type=entry["text"], prompt="Look.", description="A task")
        if wrong := self.converse("go", task, allow="Agent"):
            return wrong
        if not (request := self.heard(line)):
            return "its prompt did not arrive"
        tools = re.sub(r"\(.*?\)", "", "".join(re.findall(r"(?m)^tools:(.*)", front)))
        offered = {each["name"] for each in request.body.get("tools", [])} | {"Task"}
        idle = " ".join(each["text"] for each in self.unused if each["file"] == entry["file"])
        offered.update(re.findall(r"the tool (\w+)", idle))
        return sorted(set(re.findall(r"\w+", tools)) - offered)

    def try_hook(self, entry):
        work = [call("Write", file_path="a.py", content="a = 1\n"), bash("git status")]
        event, matcher, label = re.fullmatch(r"(\w+)(?: \[(.*?)\])?: (.*)", entry["text"]).groups()
        prompt = f"/{matcher.strip('^$')}" if event == "UserPromptExpansion" and matcher else "go"
        if wrong := self.converse(prompt, *work, allow="Write,Bash"):
            return wrong
        runs = [
            payload["value"]
            for payload in (each["payload"] for each in self.log_now)
            if payload.get("kind") == "hook" and payload["value"]["hook"] == label
        ]
        return [each for each in runs if each["exit_code"]] or (
            not runs and f"{event} did not fire"
        )

    def try_lsp(self, entry):
        endings = entry["text"].split(", for ")[1].split()
        ending = next((each for each in endings if each in SOURCES), endings[0])
        self.write(f"a{ending}", SOURCES.get(ending, ""))
        asked = call("LSP", operation="documentSymbol", filePath=f"a{ending}", line=1, character=1)
        wrong = self.converse("go", asked, allow="LSP")
        return wrong or (ending in SOURCES and "answer" not in self.results(self.session)[0])

    def try_mcp(self, entry):
        wrong = self.converse("go")
        return wrong or (not self.heard(f"mcp__{entry['text']}__") and "it offers no tool")

    def examine(self, name, flags):
        report = self.json("check", *flags)
        needs = [each for each in report["active"] if each["kind"] == "needs"]
        self.unused = [each for each in report["active"] if each["kind"] == "unused"]
        said = [
            (each["file"], f"{each.get('path', '')} {each['message']}")
            for each in report["problems"]
        ]
        said += [(each["file"], "needs " + each["text"]) for each in needs]
        named = {file for file, _ in said}
        parts = [each for each in report["active"] if hasattr(self, f"try_{each['kind']}")]
        self.assertTrue(parts or said, "nothing was loaded, and nothing was said")

        # What would fetch or connect is never started, and neither is a server that `check` doubts.
        held = [each for each in parts if each["kind"] == "mcp" and each["file"] in named]
        held += [each for each in parts for need in needs if each["file"] == need["file"]]
        switches = {"mcp": {"allowedMcpServers": []}, "hook": {"disableAllHooks": True}}
        self.flags = list(flags)
        for kind in {each["kind"] for each in held} & switches.keys():
            self.flags += ["--settings", json.dumps(switches[kind])]
        is_stopped = bool(held) or any(re.search("never raises|lacks", text) for _, text in said)
        for part in (each for each in parts if each not in held):
            self.tried[part["kind"]] += 1
            if wrong := getattr(self, f"try_{part['kind']}")(part):
                self.assertIn(part["file"], named, f"{part['text']} fails in silence: {wrong}")
                is_stopped = True
        verdict = STOPPED if is_stopped else REMARKED if said else WHOLE
        self.verdicts[name] = [verdict, *(f"{Path(file).name}: {text}" for file, text in said)]


def add_test(name, flags):
    setattr(Plugins, f"test_{name.replace('-', '_')}", lambda self: self.examine(name, flags))


if not CHECKOUTS:
    raise unittest.SkipTest("MODRAIL_TEST_PLUGINS names no folder of checkouts")
for catalog in sorted(Path(CHECKOUTS).resolve().glob("*/.claude-plugin")):
    for each in plugins_in(catalog.parent):
        add_test(*each)
