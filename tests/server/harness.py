"""Starts the built program as a server, and holds each of its answers to docs/openapi.json."""

import gzip
import http.client
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import unittest
import uuid
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MODRAIL = Path(os.environ.get("MODRAIL_BIN", ROOT / "build/release/bin")) / "modrail"
API = json.loads((ROOT / "docs/openapi.json").read_text())
TOKENS = {"ada": "ada-0123456789abcdef", "bob": "bob-0123456789abcdef"}
RUN_FLAGS = ["--model", "script/model.json", "--permission-mode", "bypassPermissions"]
ENDED = {"completed", "failed", "cancelled", "blocked"}
TYPES = {
    "object": dict,
    "array": list,
    "string": str,
    "integer": int,
    "boolean": bool,
    "number": (int, float),
    "null": type(None),
}


def resolved(node):
    for part in node.get("$ref", "#").split("/")[1:]:
        node = (API if part == "components" else node)[part]
    return node


def check_schema(value, schema):
    schema = resolved(schema)
    kinds = schema.get("type", [])
    kinds = [kinds] if isinstance(kinds, str) else kinds
    assert not kinds or any(isinstance(value, TYPES[kind]) for kind in kinds), (value, schema)
    assert value in schema.get("enum", [value]), (value, schema)
    for each in value if "items" in schema else []:
        check_schema(each, schema["items"])
    if "properties" in schema:
        assert set(schema.get("required", [])) <= set(value) <= set(schema["properties"]), value
        for key, each in value.items():
            check_schema(each, schema["properties"][key])


def check_answer(method, path, status, body):
    schema = {"$ref": "#/components/schemas/Refusal"}
    for pattern, operations in API["paths"].items():
        if re.fullmatch(re.sub(r"{\w+}", "[^/]+", pattern), path.split("?")[0]):
            responses = operations.get(method.lower(), {}).get("responses", {})
            assert str(status) in responses or status not in (200, 201, 202, 409, 429), (
                path,
                status,
            )
            if status < 300:
                schema = responses[str(status)]["content"]["application/json"]["schema"]
    check_schema(body, schema)


def until(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)
    return value


def sql(url, statement):
    command = ["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", url, "-c", statement]
    return subprocess.check_output(command, text=True).splitlines()


def private_postgres(clean_up, *options):
    """Gives its folder and its URL."""
    folder = tempfile.mkdtemp(prefix="modrail-postgres.", dir="/tmp")
    script = ROOT / "scripts/postgres"
    clean_up(subprocess.run, [script, "stop", folder])
    return folder, subprocess.check_output([script, "start", folder, *options], text=True).strip()


def run_words(session, prompt="go"):
    return ["run", prompt, "--session", session, *RUN_FLAGS]


def bash(command, **more):
    return {"tool_calls": [{"name": "Bash", "input": {"command": command}, **more}]}


def wait_for_file(name):
    return bash(f"touch started; until [ -e {name} ]; do sleep 0.02; done")


class Server:
    def __init__(self, site, flags):
        self.errors = site.folder / f"stderr-{uuid.uuid4()}"
        command = [
            MODRAIL,
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--tokens",
            "tokens.json",
            "--json",
            "--model",
            "script/model.json",
            *(site.where if "--environment" not in flags else []),
            *flags,
        ]
        with self.errors.open("w") as errors:
            self.process = subprocess.Popen(
                command,
                cwd=site.folder,
                env=site.environment(),
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        line = self.process.stdout.readline()
        assert line, self.errors.read_text()
        self.port = int(json.loads(line)["url"].rsplit(":", 1)[1])

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        assert "Sanitizer" not in (errors := self.errors.read_text()), errors
        assert "runtime error" not in errors, errors

    def send(self, method, path, body=None, who="ada", headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        token = {"Authorization": f"Bearer {TOKENS.get(who, who)}"} if who else {}
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        connection.request(method, path, text, {"Connection": "close", **token, **(headers or {})})
        return connection.getresponse()

    def ask(self, method, path, body=None, **more):
        with self.send(method, path, body, **more) as response:
            answer = json.load(response)
        check_answer(method, path, response.status, answer)
        return response.status, answer

    def ok(self, method, path, body=None, **more):
        status, answer = self.ask(method, path, body, **more)
        assert status < 300, (path, answer)
        return answer

    def refusal(self, method, path, body=None, **more):
        status, answer = self.ask(method, path, body, **more)
        return f"{status} {answer['error']['code']}"

    def submit(self, who="ada", **body):
        """Gives the task's path."""
        return (
            "/v1/tasks/"
            + self.ok("POST", "/v1/tasks", {"prompt": "go", **body}, who=who)["task_id"]
        )

    def reaches(self, task, statuses=ENDED, who="ada"):
        return until(lambda: (got := self.ok("GET", task, who=who))["status"] in statuses and got)

    def events(self, task, after=None):
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        with self.send("GET", task + "/events", headers=headers) as response:
            event = {}
            for line in response:
                if line.startswith(b":"):
                    continue
                if line != b"\n":
                    event.update([line.decode().rstrip("\n").partition(": ")[::2]])
                elif "id" in event:
                    yield event
                    event = {}

    def metric(self, name):
        with self.send("GET", "/metrics") as response:
            found = re.search(rf"^modrail_{re.escape(name)} (\d+)$", response.read().decode(), re.M)
        return found and int(found[1])


class Site(unittest.TestCase):
    """A folder with a model script, tokens and a log."""

    # Most tests watch what the tools do in the one folder.
    where = ["--environment", "local", "--trust-principals"]
    scratch_parent = None
    on_postgres = False

    def setUp(self):
        scratch = tempfile.TemporaryDirectory(
            prefix="modrail tést-", dir=self.scratch_parent, ignore_cleanup_errors=True
        )
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.variables = {}
        self.write("tokens.json", TOKENS)
        self.script()
        self.log = str(self.folder / "log.db")
        if self.on_postgres:
            url = os.environ.get("MODRAIL_TEST_POSTGRES") or self.skipTest(
                "MODRAIL_TEST_POSTGRES is not set"
            )
            schema = "test_" + uuid.uuid4().hex
            sql(url, f"CREATE SCHEMA {schema}")
            self.log = f"{url}?options=-csearch_path%3D{schema}"

    def environment(self):
        home = str(self.folder / "home")
        return {"PATH": "/usr/bin:/bin", "HOME": home, "MODRAIL_LOG": self.log, **self.variables}

    def write(self, name, value):
        (self.folder / name).write_text(json.dumps(value))

    def script(self, *replies):
        self.write("model.json", [*replies, {"text": "done"}, {"text": "again"}, {"text": "more"}])

    def serve(self, *flags, mode="bypassPermissions"):
        server = Server(self, ["--permission-mode", mode, *flags])
        self.addCleanup(server.stop)
        return server

    def modrail(self, *words, status=0):
        ran = subprocess.run(
            [MODRAIL, *words],
            cwd=self.folder,
            env=self.environment(),
            text=True,
            capture_output=True,
            stdin=subprocess.DEVNULL,
            timeout=100,
        )
        self.assertEqual(ran.returncode, status, (words, ran.stdout, ran.stderr))
        return ran.stdout if status == 0 else ran.stderr

    def json(self, *words):
        return json.loads(self.modrail(*words, "--json"))

    def start(self, *words):
        """Starts a command, and kills it when the test ends."""
        process = subprocess.Popen(
            [MODRAIL, *words],
            cwd=self.folder,
            env=self.environment(),
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def start_from_release(self):
        """Makes the log what release 0.1 wrote."""
        frozen = ROOT / "tests/release/0.1"
        if not self.on_postgres:
            return shutil.copyfile(frozen / "log.db", self.log)
        self.use_new_database()
        dump = gzip.decompress((frozen / "log.sql.gz").read_bytes())
        command = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", self.log]
        return subprocess.run(command, input=dump, stdout=subprocess.DEVNULL, check=True)

    def use_new_database(self, options=""):
        url, name = os.environ["MODRAIL_TEST_POSTGRES"], "test_" + uuid.uuid4().hex
        sql(url, f"CREATE DATABASE {name} {options}")
        self.log = f"{url.rsplit('/', 1)[0]}/{name}"

    def started(self):
        until((self.folder / "started").exists)

    def sql(self, statement):
        if self.on_postgres:
            return sql(self.log, statement)
        command = ["sqlite3", "-cmd", ".timeout 60000", self.log, statement]
        return subprocess.check_output(command, text=True).splitlines()
