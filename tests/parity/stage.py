"""Runs one scenario under one program, in a scratch home and project, and gives its outcome.

An outcome is a flat object of facts, in this suite's own words: what became of each call, which
files changed, which markers reached a model, and what hooks were told.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from peer import Mock
from project import BIN, PATIENCE_SECONDS, assert_sound
from scenario import NO_START, Link, hook, hooks_of

MODEL = "claude-sonnet-4-5"
NOBODY = 65534
PATH = "/usr/bin:/bin"
UNSHARE = ["unshare", "--mount", *(["--map-current-user", "--keep-caps"] if os.geteuid() else [])]
# Adds /etc/claude-code for one process, and leaves the machine's own /etc alone.
OVERLAY = ["sh", "-c", 'mount -t overlay overlay -o "lowerdir=$0:/etc" /etc && exec "$@"']
POST = "curl --silent --noproxy '*' --header 'Content-Type: application/json' --data-binary @-"
GIT_IDENTITY = "[user]\nname = test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"


def can_overlay():
    with tempfile.TemporaryDirectory() as empty:
        return not subprocess.run(
            [*UNSHARE, *OVERLAY, empty, "true"], capture_output=True
        ).returncode


def can_contain():
    if not all(shutil.which(name, path=PATH) for name in ("bwrap", "curl")):
        return False
    words = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]
    return not subprocess.run(words, env={"PATH": PATH}, capture_output=True).returncode


class Modrail:
    user = None
    environment = {"SETTLE": "0.1"}

    def words(self, scenario, session, is_first):
        trust = ["--trust"] if scenario.trusted else []
        flags = ["--model", f"anthropic/{MODEL}", "--on-ask", "deny", "--durability", "process"]
        return [BIN / "modrail", "run", "--session", session, *flags, *trust]

    def objects(self, ran):
        return ran.returncode == 2


class ClaudeCode:
    # It does not offer bypassPermissions to root.
    user = None if os.geteuid() else NOBODY
    environment = {
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "SETTLE": "4",
        # Otherwise MCP tools are offered only once the model has searched for them.
        "ENABLE_TOOL_SEARCH": "false",
    }

    def __init__(self, program):
        routes = Path("/proc/net/route").read_text().splitlines()[1:]
        assert not routes, "run this through scripts/test-real, off the network"
        self.program = program

    def version(self):
        with tempfile.TemporaryDirectory() as home:
            environment = {"HOME": home, **self.environment}
            return subprocess.check_output(
                [self.program, "--version"], env=environment, text=True
            ).split()[0]

    def words(self, scenario, session, is_first):
        session_flag = "--session-id" if is_first else "--resume"
        return [self.program, "-p", session_flag, session, "--model", MODEL]

    def objects(self, ran):
        return ran.returncode != 0


class Stage:
    def __init__(self, scenario, program):
        self.scenario = scenario
        self.program = program
        # A sandbox has a /tmp of its own, which would hide the folders beside the project.
        parent = "/var/tmp" if scenario.is_sandboxed else None
        self.temporary = tempfile.TemporaryDirectory(
            prefix="parity-", dir=parent, ignore_cleanup_errors=True
        )
        self.scratch = Path(self.temporary.name).resolve()
        self.project = self.scratch / "project"
        self.home = self.scratch / "home"
        self.mock = Mock(scenario, self.fill)
        self.places = {
            "@PROJECT@": str(self.project),
            "@HOME@": str(self.home),
            "@SCRATCH@": str(self.scratch),
            "@MOCK@": self.mock.url,
        }
        self.session = str(uuid.uuid4())
        self.runs = []

    def close(self):
        self.mock.server.close()
        self.temporary.cleanup()

    def fill(self, value):
        text = json.dumps(value)
        for name, place in self.places.items():
            text = text.replace(name, place)
        return json.loads(text)

    def unfill(self, value):
        text = json.dumps(value).replace(self.session, "@SESSION@")
        for name, place in self.places.items():
            text = text.replace(place, name)
        return json.loads(text)

    def put(self, name, content):
        name = re.sub("^/etc/", "../etc/", re.sub("^~/", "../home/", name))
        path = Path(os.path.normpath(self.project / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Link):
            path.symlink_to(self.fill(content.target))
            return
        content = self.fill(content)
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        path.chmod(0o755 if path.suffix == ".sh" else 0o644)

    def standing_files(self):
        scenario = self.scenario
        rules = {"allow": scenario.allow, "ask": scenario.ask, "deny": scenario.deny}
        settings = {"hooks": hooks_of(**scenario.hooks), **scenario.settings}
        settings["permissions"] = rules | settings.get("permissions", {})
        state = dict(scenario.files.get("~/.claude.json", {}))
        own = {"hasTrustDialogAccepted": scenario.trusted}
        own |= state.get("projects", {}).get("@PROJECT@", {})
        state["projects"] = {
            os.path.normpath(f"@PROJECT@/{scenario.start_in}"): own,
            "@PROJECT@": own,
        }
        observe = [{"type": "http", "url": "@MOCK@/observe"}]
        if scenario.is_sandboxed:
            # With its sandbox on, Claude Code's HTTP hooks do not reach the mock.
            observe = [hook(f"{POST} @MOCK@/observe")]
        return {
            "~/.claude/settings.json": settings,
            "~/.gitconfig": GIT_IDENTITY,
            "../observer/hooks/hooks.json": {
                "hooks": hooks_of(PermissionRequest=observe, PostToolUseFailure=observe)
            },
            **scenario.files,
            "~/.claude.json": state,
        }

    def environment(self):
        return {
            "PATH": PATH,
            "HOME": str(self.home),
            "SHELL": "/bin/bash",
            "TMPDIR": str(self.scratch / "tmp"),
            "ANTHROPIC_BASE_URL": self.mock.url,
            "ANTHROPIC_API_KEY": "made-up-key",
            **self.program.environment,
            **self.fill(self.scenario.environment),
        }

    def set_up(self):
        self.project.mkdir()
        (self.scratch / "tmp").mkdir()
        for name, content in self.standing_files().items():
            self.put(name, content)
        if self.scenario.prepare:
            words = ["sh", "-ec", self.fill(self.scenario.prepare)]
            subprocess.run(words, cwd=self.project, env=self.environment(), check=True)
        if user := self.program.user:
            subprocess.run(["chown", "-hR", f"{user}:{user}", self.scratch], check=True)

    def run(self, prompt):
        scenario = self.scenario
        words = self.program.words(scenario, self.session, is_first=not self.runs)
        words += ["--output-format", "json", "--plugin-dir", self.scratch / "observer"]
        words += ["--permission-mode", scenario.mode] if scenario.mode else []
        words += self.fill(scenario.flags)
        if user := self.program.user:
            words = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", *words]
        if scenario.is_managed:
            words = [*UNSHARE, *OVERLAY, self.scratch / "etc", *words]
        ran = subprocess.run(
            words,
            cwd=self.project / scenario.start_in,
            env=self.environment(),
            input=self.fill(prompt),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=2 * PATIENCE_SECONDS,
        )
        assert_sound(ran.stderr)
        assert ran.returncode >= 0, ran
        self.runs.append(ran)

    def files(self):
        """The text of the project's files, and of those in the folder `outside` beside it."""
        found = {}
        for top in (self.project, self.scratch / "outside"):
            for folder, folders, names in os.walk(top):
                if ".git" in folders:
                    folders.remove(".git")
                for path in (Path(folder, name) for name in names):
                    if not path.is_symlink():
                        text = path.read_text(errors="replace")
                        found[os.path.relpath(path, self.project)] = text
        return found

    def changes(self, before):
        after = self.files()
        facts = {f"file {name}": "removed" for name in before.keys() - after.keys()}
        for name, text in sorted(after.items()):
            if name == "notes":
                # An event's hooks run together, so their lines have no order.
                facts["notes"] = sorted(text.splitlines())
            elif before.get(name) != text:
                # What a program writes into its settings is worded its own way.
                facts[f"file {name}"] = "written" if name.endswith(".json") else text.strip()
        return facts

    def events(self):
        file = self.scratch / "events"
        lines = file.read_text().splitlines() if file.exists() else []
        events = [json.loads(line) for line in lines]
        names = [event["hook_event_name"] for event in events]
        facts = {"events": " ".join(names)} if events else {}
        for index, (name, event) in enumerate(zip(names, events, strict=True)):
            ordinal = f" {names[: index + 1].count(name)}" if names.count(name) > 1 else ""
            for path in self.scenario.fields:
                for key, value in fields_at(event, path.split(".")):
                    facts[f"{name}{ordinal}: {key}"] = value
        return facts

    def outcome(self):
        self.set_up()
        before = self.files()
        for prompt in self.scenario.prompts:
            self.run(prompt)
        facts = self.mock.verdicts() | self.changes(before) | self.events()
        facts |= sorted(self.mock.facts.items())
        if self.scenario.exit_status:
            facts["exit status"] = self.runs[-1].returncode
        elif self.program.objects(self.runs[0]) and not self.mock.server.requests:
            facts |= NO_START
        return self.unfill(facts)

    def account(self):
        """What the program said, for a person who looks into a difference. It is never stored."""
        lines = [f"{ran.stdout[:300]}\n{ran.stderr}" for ran in self.runs]
        for identity, label in self.mock.labels.items():
            lines.append(
                f"{label}: {str(self.mock.results.get(identity, {}).get('content'))[:300]}"
            )
        return "\n".join(lines)


def type_of(value):
    names = {str: "text", bool: "boolean", list: "list", dict: "object", type(None): "null"}
    return names.get(type(value), "number")


def fields_at(value, path, passed=()):
    """Yields the dotted name and the value of what `path` leads to."""
    members = dict(enumerate(value)) if isinstance(value, list) else value
    if not path:
        yield ".".join(passed), value
    elif isinstance(members, dict):
        for key, member in sorted(members.items()):
            if path[0] == "*":
                yield ".".join((*passed, str(key))), type_of(member)
            elif path[0] == str(key):
                yield from fields_at(member, path[1:], (*passed, str(key)))


def perform(scenario, program):
    """Gives the outcome, and the program's own account of it."""
    with closing(Stage(scenario, program)) as stage:
        return stage.outcome(), stage.account()


def perform_all(scenarios, program):
    """Yields each scenario with what `perform` gives for it. Several run at once."""
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda scenario: perform(scenario, program), scenarios)
        yield from zip(scenarios, results, strict=True)
