"""A language server for tests. Each BAD_NAME is an error, and a name is defined where it first is.

Its first argument may make it `crash`, `hang`, be `mute`, answer `late`, or be asked to `pull`.
It adds its process id to the file that $STARTS names.
"""

import json
import os
import re
import sys
from pathlib import Path

manner = sys.argv[1] if sys.argv[1:] else ""
texts = {}
held = []


def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False).encode()
    kind = b"Content-Type: application/vscode-jsonrpc; charset=utf-8"
    sys.stdout.buffer.write(b"content-length: %d\r\n%s\r\n\r\n%s" % (len(body), kind, body))
    sys.stdout.buffer.flush()


def matches(pattern, text):
    for number, line in enumerate(text.splitlines()):
        for found in re.finditer(pattern, line):
            start, end = (len(line[:at].encode("utf-16-le")) // 2 for at in found.span())
            edges = {"start": start, "end": end}
            yield found[0], {key: {"line": number, "character": at} for key, at in edges.items()}


def problems(uri):
    found = matches(r"BAD_\w+", texts[uri])
    return [{"range": span, "severity": 1, "message": f"«{name}»"} for name, span in found]


def places(params):
    at = params["position"]
    for name, span in matches(r"\w+", texts[params["textDocument"]["uri"]]):
        if span["start"] == at:
            for file in sorted(Path.cwd().rglob("*.toy")):
                for _, each in matches(rf"\b{name}\b", file.read_text(encoding="utf-8-sig")):
                    yield {"uri": file.as_uri(), "range": each}


def result(method, params):
    if method == "initialize":
        return {"capabilities": {"diagnosticProvider": {}} if manner == "pull" else {}}
    if method == "shutdown":
        return None
    if manner == "crash":
        sys.exit("out of cheese")
    if method == "textDocument/diagnostic":
        return {"kind": "full", "items": problems(params["textDocument"]["uri"])}
    while held:
        send(**held.pop())
    found = list(places(params)) if "position" in params else []
    if method == "textDocument/hover":
        return {"contents": f"«one of {len(found)}»"}
    return found if method == "textDocument/references" else found[:1]


def take(message):
    method, params = message.get("method"), message.get("params")
    if method == "exit":
        sys.exit(0)
    if method in ("textDocument/didOpen", "textDocument/didChange"):
        uri = params["textDocument"]["uri"]
        texts[uri] = params.get("contentChanges", [params["textDocument"]])[0]["text"]
        told = {"uri": uri, "diagnostics": problems(uri)}
        notice = {"method": "textDocument/publishDiagnostics", "params": told}
        if manner == "late":
            held.append(notice)
        elif manner == "":
            send(**notice)
    elif "id" in message and manner != "mute" and (manner != "hang" or method == "initialize"):
        send(id=message["id"], result=result(method, params))


if "STARTS" in os.environ:
    with open(os.environ["STARTS"], "a") as starts:
        print(os.getpid(), os.environ.get("ANTHROPIC_API_KEY", ""), file=starts)
while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    take(json.loads(sys.stdin.buffer.read(int(header.split(b":")[1]))))
