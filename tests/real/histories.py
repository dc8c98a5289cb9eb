"""Has Claude Code, Codex and Gemini CLI each work against a mock, so that they leave histories."""

import json
import os
import subprocess
from pathlib import Path

from loopback import Loopback, Response, anthropic_events, anthropic_reply, event_stream
from project import PATIENCE_SECONDS, until
from transcripts import Importing

SUBTASK = "Do the subtask."


class Peer(Importing):
    """A scratch home and project, and a mock that gives `replies` and then says "done"."""

    def setUp(self):
        super().setUp()
        routes = Path("/proc/net/route").read_text().splitlines()[1:]
        assert not routes, "run this through scripts/test-real, off the network"
        self.replies, self.subagent_replies = [], []
        self.requests = 0
        self.mock = Loopback(self.answer)
        self.addCleanup(self.mock.close)

    def next_reply(self, is_subagent=False):
        self.requests += 1
        replies = self.subagent_replies if is_subagent else self.replies
        return replies.pop(0) if replies else {"text": "done"}

    def launch(self, *words, **variables):
        process = subprocess.Popen(
            words,
            cwd=self.folder,
            env={**self.environment, "SHELL": "/bin/bash", **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.addCleanup(process.kill)
        return process

    def finish(self, process):
        output = process.communicate(timeout=2 * PATIENCE_SECONDS)[0]
        self.assertEqual(process.returncode, 0, output)


class WithClaudeCode(Peer):
    session = "11111111-2222-4333-8444-555555555555"

    def answer(self, request):
        if request.path.split("?")[0] != "/v1/messages":
            return Response(status=404)
        first = json.dumps(request.body["messages"][0])
        # Some versions put questions of their own, about a command or to warm a cache.
        if not request.body.get("tools") or "Warmup" in first:
            return anthropic_reply({"text": "none"}, name="aside")
        reply = self.next_reply(SUBTASK in first)
        return anthropic_reply(reply, name=str(self.requests))

    def claude(self, *flags, settings=None):
        """Starts it, to read its prompts from `say`."""
        self.write(self.home / ".claude/settings.json", settings or {})
        words = [os.environ["CLAUDE_PROGRAM"], "-p", "--model", "claude-sonnet-4-5", "--verbose"]
        words += ["--input-format", "stream-json", "--output-format", "stream-json"]
        return self.launch(
            *words,
            *["--session-id", self.session, *flags],
            ANTHROPIC_BASE_URL=self.mock.url,
            ANTHROPIC_API_KEY="made-up-key",
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            DISABLE_AUTOUPDATER="1",
        )

    def send(self, process, message):
        print(json.dumps(message), file=process.stdin, flush=True)

    def say(self, process, text):
        self.send(process, {"type": "user", "message": {"role": "user", "content": text}})

    def expect(self, process, kind="result"):
        return next(each for each in map(json.loads, process.stdout) if each["type"] == kind)

    def converse(self, *prompts, flags=(), settings=None):
        process = self.claude("--permission-mode", "default", *flags, settings=settings)
        for prompt in prompts:
            self.say(process, prompt)
            self.expect(process)
        self.finish(process)

    def await_file(self, name):
        until(lambda: self.exists(name))


class WithCodex(Peer):
    def answer(self, request):
        if request.method != "POST" or request.path != "/v1/responses":
            return Response(status=404)
        reply = self.next_reply()
        items = []
        if "text" in reply:
            content = [{"type": "output_text", "text": reply["text"]}]
            items.append({"type": "message", "role": "assistant", "content": content})
        for index, use in enumerate(reply.get("tool_calls", [])):
            item = {"call_id": f"call_{self.requests}_{index}", "name": use["name"]}
            if isinstance(use["input"], str):
                items.append({**item, "type": "custom_tool_call", "input": use["input"]})
            else:
                arguments = json.dumps(use["input"])
                items.append({**item, "type": "function_call", "arguments": arguments})
        usage = {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}}
        usage |= {"output_tokens": 7, "total_tokens": 107}
        response = {"id": f"resp_{self.requests}"}
        # The two providers frame their events alike.
        return anthropic_events(
            {"type": "response.created", "response": response},
            *({"type": "response.output_item.done", "item": item} for item in items),
            {"type": "response.completed", "response": {**response, "usage": usage}},
        )

    def codex(self, *words):
        self.write(
            self.home / ".codex/config.toml",
            'model_provider = "mock"\ncheck_for_update_on_startup = false\n'
            "[analytics]\nenabled = false\n[features]\nplugins = false\n"
            f'[model_providers.mock]\nname = "mock"\nbase_url = "{self.mock.url}/v1"\n',
        )
        self.finish(
            self.launch(os.environ["CODEX_PROGRAM"], "exec", "--skip-git-repo-check", *words)
        )


class WithGemini(Peer):
    def answer(self, request):
        if ":streamGenerateContent" not in request.path:
            return Response(status=404)
        reply = self.next_reply(SUBTASK in json.dumps(request.body["contents"][0]))
        parts = [{"text": reply["text"]}] if "text" in reply else []
        for use in reply.get("tool_calls", []):
            parts.append({"functionCall": {"name": use["name"], "args": use["input"]}})
        usage = {"promptTokenCount": 100, "cachedContentTokenCount": 60, "totalTokenCount": 110}
        usage |= {"candidatesTokenCount": 7, "thoughtsTokenCount": 3}
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        chunk = {"candidates": [candidate], "usageMetadata": usage}
        return event_stream(f"data: {json.dumps(chunk)}\n\n")

    def gemini(self, *words, settings=None):
        quiet = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        self.write(self.home / ".gemini/settings.json", quiet | (settings or {}))
        self.finish(
            self.launch(
                *[os.environ["GEMINI_PROGRAM"], "--model", "gemini-2.5-pro", *words],
                GOOGLE_GEMINI_BASE_URL=self.mock.url,
                GEMINI_API_KEY="made-up-key",
                GEMINI_CLI_TRUST_WORKSPACE="true",
            )
        )
