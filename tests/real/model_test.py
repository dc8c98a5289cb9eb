"""A small real model on llama.cpp, through `modrail run`. scripts/test-real runs this."""

import os
import socket
import subprocess
import unittest
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from project import BIN, Project, assert_sound, until

MODEL = ["--model", "openai/smol", "--max-output-tokens", "200"]
# One thread on a busy machine reads the first prompt for minutes.
RUN_SECONDS_MAX = 1800


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_up(port):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        except OSError:
            return False


class RealModel(Project):
    def serve(self, context_tokens):
        port = free_port()
        words = ["nice", os.environ["LLAMA_SERVER"], "--model", os.environ["MODRAIL_TEST_GGUF"]]
        words += ["--host", "127.0.0.1", "--port", str(port), "--offline", "--no-warmup"]
        words += ["--ctx-size", str(context_tokens), "--parallel", "1", "--temp", "0"]
        words += ["--threads", os.environ.get("MODRAIL_TEST_THREADS", "1")]
        words += ["--jinja", "--chat-template-file", Path(__file__).with_name("tools.jinja")]
        self.server_log = self.scratch / "llama.log"
        with self.server_log.open("w") as log:
            server = subprocess.Popen(words, stdout=log, stderr=log)
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)
        until(lambda: server.poll() is not None or is_up(port))
        self.assertIsNone(server.poll(), self.server_log.read_text())
        self.environment["OPENAI_BASE_URL"] = f"http://127.0.0.1:{port}/v1"
        return server

    def work(self, *words, status=0):
        """As `modrail`, with the patience that a real model needs."""
        ran = subprocess.run(
            [BIN / "modrail", *words],
            cwd=self.folder,
            env=self.environment,
            input="",
            capture_output=True,
            text=True,
            timeout=RUN_SECONDS_MAX,
        )
        assert_sound(ran.stderr)
        print(f"\n$ modrail {' '.join(words)[:200]}\n{ran.stderr}{ran.stdout}", end="", flush=True)
        self.assertEqual(ran.returncode, status)
        return ran

    def test_a_run_is_suspended_approved_resumed_replayed_and_backtested(self):
        server = self.serve(8192)
        self.write("calc.py", "def add(a, b):\n    return a - b\n")
        run = ["run", "--session", "s", *MODEL, "--max-turns", "3"]

        self.work(*run, "Call the Read tool with file_path calc.py")
        self.assertIn("return a - b", self.results()[0])

        order = (
            'Call the Edit tool with file_path calc.py, old_string "a - b" and new_string "a + b"'
        )
        self.work(*run, order, status=3)
        [waiting] = self.json("approvals")
        self.assertEqual(waiting["tool"], "Edit")
        self.assertIn("a - b", (self.folder / "calc.py").read_text())

        self.work("approve", "s", waiting["tool_use_id"])
        self.work("resume", "s")
        self.assertEqual(
            (self.folder / "calc.py").read_text(), "def add(a, b):\n    return a + b\n"
        )
        self.assertGreater(self.json("usage", "s")["total"]["output_tokens"], 0)

        # What follows needs the log alone.
        server.kill()
        self.work("replay", "s")
        self.assertEqual(self.json("backtest", "--disallowedTools", "Bash(none)")["changes"], [])
        [change] = self.json("backtest", "--disallowedTools", "Edit(calc.py)", status=1)["changes"]
        self.assertEqual((change["tool_use_id"], change["after"]), (waiting["tool_use_id"], "deny"))

    def test_a_conversation_that_the_server_finds_too_long_is_compacted(self):
        self.serve(1024)
        # With no tools the prompt is short. The window is overstated, so that the server objects.
        run = ["run", "--session", "s", *MODEL, "--disallowedTools", "*"]
        run += ["--context-window", "100000"]
        self.work(*run, "The sky is blue. " * 90 + "What colour is the sky? Answer in one word.")
        self.assertEqual(self.records("context.compacted"), [])

        self.work(*run, "The grass is green. " * 100 + "What colour is grass? Answer in one word.")
        self.assertIn("exceeds the available context size", self.server_log.read_text())
        self.assertEqual(len(self.records("context.compacted")), 1)
        self.work("replay", "s")


if __name__ == "__main__":
    unittest.main()
