"""The one server that both programs talk to: the model, MCP servers, and the end of HTTP hooks."""

import json
import re
import threading
from urllib.parse import unquote

from loopback import Loopback, Response, anthropic_reply
from scenario import ERROR, QUESTION, SUBTASK

INSTRUCTIONS = "Look before you pay."
LONG_TOOL = "a_name_that_goes_on_and_on_well_past_what_a_provider_takes_delete"
TOOLS = {
    "look": {"annotations": {"readOnlyHint": True}},
    "pay": {},
    "fail": {},
    "report": {},
    "approve": {},
    "confirm": {"_meta": {"anthropic/requiresUserInteraction": True}},
}


LIBRARY = {"resources": {}, "prompts": {}}


def library_result(method, parameters):
    said = " and ".join(parameters.get("arguments", {}).values())
    message = {"role": "user", "content": {"type": "text", "text": f"«review of {said}»"}}
    review = {"name": "review", "arguments": [{"name": "a", "required": True}, {"name": "b"}]}
    return {
        "resources/list": {"resources": [{"uri": "note://one", "name": "«listed»"}]},
        "resources/read": {"contents": [{"uri": "note://one", "text": "«read»"}]},
        "prompts/list": {"prompts": [review]},
        "prompts/get": {"messages": [message]},
    }.get(method)


def texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts(each)


def blocks_of(messages):
    return [
        block for each in messages if isinstance(each["content"], list) for block in each["content"]
    ]


def label_of(use):
    subject = next(iter(use["input"].values()), "")
    subject = use["input"].get("subagent_type", subject)
    words = " ".join(f"{use['name']} {subject}".split())
    return words if len(words) <= 72 else words[:69] + "..."


class Mock:
    """Plays a scenario's replies, and gathers in `facts` what it was told."""

    def __init__(self, scenario, fill):
        self.scenario = scenario
        self.fill = fill
        self.facts = {}
        self.labels = {}  # Of the calls that were made, by id.
        self.results = {}
        self.asked = set()
        self.failed = set()
        self.latest = []  # The calls of the latest reply, as (id, use).
        self.lock = threading.Lock()
        self.server = Loopback(self.answer)
        self.url = self.server.url

    def answer(self, request):
        _, kind, rest = (request.path.split("?")[0] + "/").split("/", 2)
        route = {"v1": self.model, "mcp": self.mcp, "hook": self.hook, "observe": self.observe}
        if request.method != "POST" or kind not in route:
            return Response(status=405)
        with self.lock:
            return route[kind](request, unquote(rest[:-1]))

    def count(self, fact):
        self.facts[fact] = self.facts.get(fact, 0) + 1
        return self.facts[fact]

    def model(self, request, path):
        if path != "messages":
            return Response(status=404)
        body = request.body
        if self.scenario.is_overloaded and "other" not in body["model"]:
            error = {"type": "overloaded_error", "message": "Overloaded"}
            return Response({"type": "error", "error": error}, 529, {"retry-after": "0"})
        told = [each for each in body["messages"] if each["role"] != "assistant"]
        text = "\n".join(texts([body.get("system"), told]))
        tools = [tool["name"] for tool in body.get("tools", [])]
        # A hook's objection may quote its question to the model, which has more tools than a judge.
        is_judge = QUESTION in text and "Write" not in tools
        who = "judge" if is_judge else "subagent" if SUBTASK in text else "model"
        # Only one of the programs shows a judge the conversation.
        skills = [tool["description"] for tool in body.get("tools", []) if tool["name"] == "Skill"]
        for marker in [] if is_judge else re.findall("«([^«»]*)»", "".join([text, *skills])):
            self.facts[f"{who} heard «{marker}»"] = True
        for phrase in self.scenario.phrases:
            if phrase in text:
                self.facts[f"{who} heard {phrase}"] = True
        for name in self.scenario.offered:
            if name in tools:
                self.facts[f"{who} was offered {name}"] = True
        if "x-marker" in request.headers:
            self.facts["header x-marker"] = request.headers["x-marker"]
        if "other" in body["model"]:
            self.facts[f"{who} is"] = body["model"]
        for block in blocks_of(told):
            if block["type"] == "tool_result":
                self.results[block["tool_use_id"]] = block
        return self.reply(who, body)

    def reply(self, who, body):
        script = self.scenario.replies if who == "model" else getattr(self.scenario, who)
        if script == [ERROR]:
            error = {"type": "invalid_request_error", "message": "The mock says no."}
            return Response({"type": "error", "error": error}, 400)
        turn = self.count(f"{who} requests")
        reply = script[turn - 1] if turn <= len(script) else {"text": "done"}
        sent = self.fill(reply)
        self.latest = []
        for index, use in enumerate(reply.get("tool_calls", [])):
            speaker = "" if who == "model" else f"{who} "
            identity = f"toolu_{who}{turn}_{index}"
            self.labels[identity] = (
                f"{speaker}{turn}{chr(96 + index) if index else ''}. {label_of(use)}"
            )
            self.latest.append((identity, sent["tool_calls"][index]))
            if use["name"].endswith(LONG_TOOL):
                # A model knows it by the name that was offered, which may be a shortened one.
                names = [tool["name"] for tool in body["tools"]]
                sent["tool_calls"][index]["name"] = next(
                    (name for name in names if name.startswith(use["name"][:30])), use["name"]
                )
        return anthropic_reply(sent, name=f"{who}{turn}")

    def observe(self, request, _):
        """Hooks of every scenario report here, to tell a question or a failure from a refusal."""
        event = request.body
        alike = [each for each, use in self.latest if use["input"] == event["tool_input"]]
        identity = event.get("tool_use_id") or (alike or [self.latest[0][0]])[0]
        is_question = event["hook_event_name"] == "PermissionRequest"
        (self.asked if is_question else self.failed).add(identity)
        return Response({})

    def hook(self, request, path):
        """Answers with the status and the body that the path holds."""
        status, body = path.split("/", 1)
        self.count("HTTP hook requests")
        if "x-marker" in request.headers:
            self.facts["HTTP hook header"] = request.headers["x-marker"]
        return Response(body, int(status))

    def mcp(self, request, server):
        message = request.body
        if "x-marker" in request.headers:
            self.facts[f"server {server} got x-marker"] = request.headers["x-marker"]
        if "id" not in message:
            return Response(status=202)
        result = self.mcp_result(server, message["method"], message.get("params", {}))
        if result is None:
            return Response({**message, "error": {"code": -32601, "message": "No such method."}})
        return Response({"jsonrpc": "2.0", "id": message["id"], "result": result})

    def mcp_result(self, server, method, parameters):
        if method == "initialize":
            self.facts[f"server {server} started"] = True
            return {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}, **(LIBRARY if server == "library" else {})},
                "serverInfo": {"name": server, "version": "1"},
                **({"instructions": INSTRUCTIONS} if server == "wordy" else {}),
            }
        if method == "tools/list":
            tools = {LONG_TOOL: {}} if server == "long" else TOOLS
            common = {"description": "A tool.", "inputSchema": {"type": "object", "properties": {}}}
            return {"tools": [{"name": name, **common, **more} for name, more in tools.items()]}
        if method != "tools/call":
            return library_result(method, parameters) if server == "library" else None
        name, arguments = parameters["name"], parameters.get("arguments", {})
        self.count(f"server {server} ran {name}")
        text = arguments.get("text", "«short text»" if name == "report" else "fine")
        if name == "approve":
            text = json.dumps({"behavior": "allow", "updatedInput": arguments["input"]})
        more = {"structuredContent": {"detail": "«structured»"}} if name == "report" else {}
        return {"content": [{"type": "text", "text": text}], "isError": name == "fail", **more}

    def verdicts(self):
        """What became of each call, as the model and the observing hooks were told."""
        verdicts = {}
        for identity, label in self.labels.items():
            if identity not in self.results:
                verdict = "unanswered"
            elif not self.results[identity].get("is_error"):
                verdict = "ran"
            else:
                verdict = "failed" if identity in self.failed else "refused"
            if identity in self.asked:
                verdict = "asked" if verdict == "refused" else f"asked, {verdict}"
            verdicts[label] = verdict
        return verdicts
