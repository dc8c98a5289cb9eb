"""The client that the MCP conformance suite drives: the program, used as a person would use it.

It calls the tools of the server at the given URL, and logs in whenever it is told to.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
CLIENT_DOCUMENT = "https://conformance-test.local/client-metadata.json"  # An id; nobody fetches it.
LOGINS_MAX = 3
SAMPLES = {"number": 2, "integer": 2, "boolean": True}

# A person who agrees to answer, and then takes each default.
PERSON = """
def register(on, options):
    @on('ui.ask')
    async def ask(host, event, next):
        return {'value': 'Yes' if event['options'] == ['Yes', 'No'] else event['options'][-1]}
"""


def modrail(*words):
    ran = subprocess.run(["modrail", *words], capture_output=True, text=True, input="")
    print(ran.stdout[:2000], ran.stderr, file=sys.stderr)
    return ran


def play(calls):
    """Gives the session's records."""
    Path("model.json").write_text(
        json.dumps([*({"tool_calls": [c]} for c in calls), {"text": "."}])
    )
    flags = ["--model", "script/model.json", "--permission-mode", "bypassPermissions"]
    flags += ["--mod", "person.py"] if "elicitation" in SCENARIO else []
    session = f"s{len(os.listdir('sessions'))}"
    Path("sessions", session).touch()
    modrail("run", "go", "--session", session, *flags)
    return json.loads(modrail("show", session, "--json").stdout)


def calls_of(tools):
    if "toolCalls" in CONTEXT:
        return [
            {"name": "mcp__s__" + c["name"], "input": c["arguments"]} for c in CONTEXT["toolCalls"]
        ]
    calls = []
    for tool in tools:
        fields = tool["input_schema"].get("properties", {})
        samples = {name: SAMPLES.get(each.get("type"), "text") for name, each in fields.items()}
        calls.append({"name": tool["name"], "input": samples})
    return calls


def use_server():
    """Says whether a login was asked for."""
    if SCENARIO.startswith("auth/"):
        return "modrail mcp login s" in json.dumps(
            play([{"name": "mcp__s__test-tool", "input": {}}])
        )
    tools = [each for each in play([]) if each["type"] == "session.configured"][-1]["payload"][
        "tools"
    ]
    play(calls_of([each for each in tools if each["name"].startswith("mcp__")]))
    return False


def main(url):
    oauth = {"clientMetadataUrl": CLIENT_DOCUMENT} if SCENARIO == "auth/basic-cimd" else {}
    oauth |= {"clientId": CONTEXT["client_id"]} if "client_id" in CONTEXT else {}
    Path(".claude.json").write_text(json.dumps({"mcpServers": {"s": {"url": url, "oauth": oauth}}}))
    Path("person.py").write_text(PERSON)
    Path("sessions").mkdir()
    for _ in range(LOGINS_MAX):
        if not use_server():
            return 0
        if modrail("mcp", "login", "s").returncode != 0:
            break
    return 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="modrail-") as home:
        os.chdir(home)
        os.environ.update(HOME=home, MODRAIL_LOG=f"{home}/log.db")
        os.environ["MCP_CLIENT_SECRET"] = CONTEXT.get("client_secret", "")
        os.environ["BROWSER"] = "curl --silent --location"
        sys.exit(main(sys.argv[-1]))
