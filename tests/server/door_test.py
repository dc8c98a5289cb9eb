"""Tokens, bounds and bad requests, and the OpenAPI file."""

import json
import re
import socket

from harness import API, ROOT, TOKENS, Site, bash, until, wait_for_file

HEAD = f"Host: x\r\nAuthorization: Bearer {TOKENS['ada']}\r\n"


class Door(Site):
    def connect(self, server, text=""):
        client = socket.create_connection(("127.0.0.1", server.port), timeout=30)
        self.addCleanup(client.close)
        client.sendall(text.encode())
        return client

    def raw_refusal(self, server, text):
        with self.connect(server, text).makefile("rb") as stream:
            head, _, body = stream.read().partition(b"\r\n\r\n")
        return f"{head.split()[1].decode()} {json.loads(body)['error']['code']}"

    def test_a_prompt_chooses_no_model_and_no_effort(self):
        self.write("other.json", [{"text": "other"}])
        api = self.serve()
        for prompt in ("/model script/other.json", "/effort max"):
            ended = api.reaches(api.submit(prompt=prompt))
            self.assertEqual(ended["status"], "failed")
            self.assertIn("the operator's to choose", ended["result"])
        for prompt in ("/goal anything", "/init"):
            self.assertIn("not for a principal", api.reaches(api.submit(prompt=prompt))["result"])

    def test_the_openapi_file_has_the_routes_and_only_health_is_open(self):
        source = (ROOT / "server/api.cpp").read_text()
        routes = set(re.findall(r'{"([A-Z]+)", "(/[^"]*)"', source))
        described = {
            (method.upper(), path)
            for path, item in API["paths"].items()
            for method in item
            if method != "parameters"
        }
        self.assertEqual(routes, described)
        api = self.serve()
        for method, path in routes - {("GET", "/health")}:
            for who in (None, "wrong", ""):
                self.assertEqual(api.refusal(method, path, who=who), "401 unauthorized")
        self.assertEqual(api.ok("GET", "/health", who=None), {"status": "ok"})
        with api.send("HEAD", "/health", who=None) as probed:
            self.assertEqual(probed.status, 200)
        self.assertEqual(api.refusal("GET", "/v1/nothing"), "404 no_such_route")
        self.assertEqual(api.refusal("PUT", "/v1/tasks"), "405 method_not_allowed")

    def test_no_part_of_a_token_is_read_unasked(self):
        calls = [bash("head -c 30 tokens.json"), bash("grep -ro 'ada.*' ."), bash("ls")]
        search = {"name": "Grep", "input": {"pattern": "ada", "glob": "tokens.*"}}
        self.script(*calls, {"tool_calls": [search]})
        api = self.serve("--on-ask", "deny", mode="default")
        records = self.json("show", api.reaches(api.submit(session_id="s"))["session_id"])
        ends = [each for each in records if each["type"] in ("call.denied", "tool.finished")]
        self.assertEqual(
            [each["type"] == "call.denied" for each in ends], [True, True, False, False]
        )
        self.assertIn("left out by the rules", str(ends[3]))

    def test_a_request_names_no_hook_mod_or_path(self):
        api = self.serve()
        bodies = [{"prompt": "x", key: "y"} for key in ("mods", "settings", "model", "cwd")]
        bodies += [{"prompt": "x", "session_id": name} for name in ("../x", "sub-1", "", 5)]
        for body in [*bodies, {}, {"prompt": " "}, "[", "[" * 5000]:
            self.assertEqual(api.refusal("POST", "/v1/tasks", body), "400 invalid_argument", body)
        self.assertEqual(api.refusal("GET", "/v1/sessions?limit=-1"), "400 invalid_argument")
        self.assertEqual(api.refusal("GET", "/v1/sessions/%00%ff"), "404 not_found")

    def test_what_is_too_large_or_too_slow_is_refused(self):
        api = self.serve("--client-timeout", "0.3")
        post = f"POST /v1/tasks HTTP/1.1\r\n{HEAD}"
        for text, refusal in [
            (post + "Content-Length: 2000000\r\n\r\n", "413 body_too_large"),
            (post + "Transfer-Encoding: chunked\r\n\r\n200000\r\n", "413 body_too_large"),
            (post + "X: " + "x" * 20000, "431 headers_too_large"),
            (post + "Content-Length: 10\r\n\r\n{", "408 request_timeout"),
            ("GET /health HTT", "408 request_timeout"),
            ("hello there\r\n\r\n", "400 bad_request"),
        ]:
            self.assertEqual(self.raw_refusal(api, text), refusal, text[:80])
        self.assertEqual(self.connect(api).recv(1), b"")

    def test_connections_and_streams_are_bounded(self):
        self.script(wait_for_file("never"))
        api = self.serve("--max-connections", "4")
        task = api.submit()
        streams = [api.events(task) for _ in range(2)]
        for stream in streams:
            next(stream)
        self.assertEqual(api.refusal("GET", task + "/events"), "429 too_many_streams")
        for _ in range(4):
            self.connect(api)
        self.assertEqual(self.raw_refusal(api, ""), "503 too_many_connections")

    def test_a_client_that_does_not_read_is_dropped_and_the_run_goes_on(self):
        write = {"name": "Write", "input": {"file_path": "f", "content": "x" * 2_000_000}}
        self.script({"tool_calls": [write, write]}, wait_for_file("go"), bash("true"))
        api = self.serve("--client-timeout", "0.5")
        task = api.submit()
        self.connect(api, f"GET {task}/events HTTP/1.1\r\n{HEAD}\r\n").recv(1)
        until(lambda: api.metric("streams_open") == 0)
        self.write("go", 1)
        self.assertEqual(api.reaches(task)["status"], "completed")

    def test_it_does_not_start_without_good_tokens_or_a_model(self):
        serve = ["serve", "--listen", "127.0.0.1:0", "--model", "script/model.json"]
        self.assertIn("--tokens is required", self.modrail(*serve, status=2))
        for text, cause in [
            ("{}", "names nobody"),
            ('{"a": ""}', "token of a"),
            ('{"a": "t", "b": "t"}', "same token"),
            ('{"a": "hunter2', "line 1"),
        ]:
            (self.folder / "bad.json").write_text(text)
            said = self.modrail(*serve, "--tokens", "bad.json", status=2)
            self.assertIn(cause, said)
            self.assertNotIn("hunter2", said)
        serve[-1] = "anthropic/any"
        self.assertIn(
            "ANTHROPIC_API_KEY", self.modrail(*serve, "--tokens", "tokens.json", status=2)
        )
