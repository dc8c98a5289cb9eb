"""Logins to MCP servers, and other ways to their credentials."""

import json
import re
import socket
import subprocess
import unittest
from http.client import HTTPConnection
from urllib.parse import urlsplit

from loopback import Response
from mcp_servers import BYPASS, WithServers, response, text
from oauth_server import Guarded
from project import bash, call, until

PAY = call("mcp__s__pay")
COMMAND = "modrail mcp login s"


def visit(url):
    place = urlsplit(url)
    connection = HTTPConnection(place.netloc)
    connection.request("GET", f"{place.path}?{place.query}")
    answer = connection.getresponse()
    connection.close()
    return answer


class WithLogin(WithServers):
    def setUp(self):
        super().setUp()
        self.guarded = Guarded()
        self.addCleanup(self.guarded.server.close)
        self.file = self.home / ".local/state/modrail/mcp-logins.json"
        self.configure()

    def configure(self, **more):
        self.write(
            self.home / ".claude.json", {"mcpServers": {"s": {**self.guarded.entry, **more}}}
        )

    def begin(self):
        """Starts a login, and gives it with the address that its issuer sends the browser to."""
        pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
        login = self.start("mcp", "login", "s", text=True, **pipes)
        url = next(line.strip() for line in login.stderr if line.startswith("  http"))
        return login, visit(url).getheader("location")

    def log_in(self):
        login, redirect = self.begin()
        self.assertEqual(visit(redirect).status, 200)
        self.assertEqual(login.communicate()[0], "Logged in to s.\n")

    def paid(self, session="s"):
        self.play(PAY, flags=BYPASS, session=session)
        return self.results(session)[0]


class LoggingIn(WithLogin):
    def test_a_run_and_check_name_the_command_until_it_is_run(self):
        self.assertIn("if it needs one, run: " + COMMAND, self.modrail("check").stdout)
        self.assertIn("it needs a login; run: " + COMMAND, self.play(session="before").stderr)
        [problem] = self.json("check")["problems"]
        self.assertEqual(problem["message"], "needs a login; run: " + COMMAND)
        self.assertEqual(self.json("mcp", "list")[0]["status"], "needs_login")
        self.log_in()
        self.assertEqual(self.json("check")["problems"], [])
        self.assertEqual(self.json("mcp", "list")[0]["tools"], ["mcp__s__pay"])
        self.assertIn("paid with", self.paid())
        self.assertEqual(self.file.stat().st_mode & 0o777, 0o600)
        self.assert_replays()

    def test_a_token_that_is_left_to_an_unset_variable_gives_way_to_a_login(self):
        self.configure(headers={"Authorization": "${NOT_SET:-}"})
        self.log_in()
        self.configure(headers={"authorization": "Bearer ${NOT_SET:-}"})
        self.assertIn("paid with", self.paid())

    def test_the_redirect_can_be_pasted_and_one_of_another_login_is_passed_over(self):
        login, redirect = self.begin()
        stale = re.sub("state=.*", "state=other", redirect)
        self.assertEqual(visit(stale).status, 400)
        login.stdin.write(stale + "\n")
        login.stdin.flush()
        next(line for line in login.stderr if "not the address" in line)
        self.assertEqual(login.communicate(f" {redirect}\r\n")[0], "Logged in to s.\n")

    def test_an_entry_names_its_client_port_and_scopes(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.configure(oauth={"clientId": "mine", "callbackPort": port, "scopes": "a b", "xaa": 1})
        self.assertEqual(
            [each["path"] for each in self.json("check")["problems"]],
            ["mcpServers.s.oauth.xaa", "mcpServers.s"],
        )
        self.log_in()
        [asked] = [each.path for each in self.guarded.server.requests if "code_chall" in each.path]
        for part in ("client_id=mine", f"localhost%3A{port}%2Fcallback", "scope=a%20b&"):
            self.assertIn(part, asked)

    def test_an_unsafe_issuer_is_refused(self):
        sound = self.guarded.metadata
        for change, words in [
            ({"code_challenge_methods_supported": ["plain"]}, "PKCE"),
            ({"authorization_endpoint": "file:///nowhere"}, "https address"),
            ({"issuer": self.guarded.url + "/other"}, "another issuer"),
        ]:
            self.guarded.metadata = {**sound, **change}
            self.assertIn(words, self.modrail("mcp", "login", "s", status=1).stderr)

    def test_a_call_that_needs_more_rights_gets_them_at_the_next_login(self):
        self.log_in()
        self.guarded.scope_of_calls = "write"
        self.assertIn("more rights (write); run: " + COMMAND, self.paid())
        self.assertIn("more rights", self.modrail("check").stdout)
        self.log_in()
        self.assertEqual(self.guarded.asked_scopes, ["read", "read write"])
        self.assertIn("paid with", self.paid("after"))

    def test_an_open_session_takes_the_server_up_at_its_next_prompt(self):
        replies = self.script({"text": "no tools yet"}, PAY)
        terminal = self.on_terminal("run", "--session", "s", *replies, *BYPASS)
        terminal.expect("> ")
        terminal.type("go\n")
        terminal.expect("no tools yet")
        terminal.expect("> ")
        self.log_in()
        terminal.type("again\n")
        terminal.expect("done")
        self.assertIn("paid with", until(self.results)[0])

    def test_a_logout_revokes_and_removes_the_tokens(self):
        self.log_in()
        self.assertEqual(self.modrail("mcp", "logout", "s").stdout, "Logged out of s.\n")
        self.assertEqual(self.guarded.refresh, {})
        self.assertNotIn(self.guarded.issued[0], self.file.read_text())
        self.assertIn(COMMAND, self.play().stderr)

    def test_a_projects_server_needs_trust(self):
        self.write(".mcp.json", {"mcpServers": {"s": self.guarded.entry}})
        for action in ("list", "login"):
            self.assertIn("--trust", self.modrail("mcp", action, "s", status=2).stderr)
        self.assertEqual(self.guarded.server.requests, [])


class Tokens(WithLogin):
    def setUp(self):
        super().setUp()
        self.log_in()

    def test_processes_that_find_a_token_expired_renew_it_once(self):
        self.guarded.access.clear()
        runs = [self.start("mcp", "list", "--json", stdout=subprocess.PIPE) for _ in range(5)]
        statuses = [json.loads(each.communicate()[0])[0]["status"] for each in runs]
        self.assertEqual((statuses, self.guarded.renewals), (["connected"] * 5, 1))

    def test_a_token_that_is_due_is_renewed_before_it_is_refused(self):
        self.file.write_text(re.sub(r'(renew_at_ms":)\d+', r"\g<1>1", self.file.read_text()))
        self.paid()
        self.assertEqual(self.guarded.renewals, 1)

    def test_a_login_outlasts_an_issuer_that_is_down_but_not_one_that_says_no(self):
        self.guarded.access.clear()
        self.guarded.is_down = True
        self.environment["MCP_TIMEOUT"] = "200"
        self.assertEqual(self.json("mcp", "list")[0]["status"], "failed")
        del self.environment["MCP_TIMEOUT"]
        self.guarded.is_down = False
        self.assertEqual(self.json("mcp", "list")[0]["status"], "connected")
        self.guarded.access.clear()
        self.guarded.refresh.clear()
        self.assertEqual(self.json("mcp", "list")[0]["status"], "needs_login")

    def test_no_token_reaches_the_log_even_a_new_one(self):
        self.guarded.access.clear()
        self.play(
            PAY, bash(f"cat {self.file}"), call("Read", file_path=str(self.file)), flags=BYPASS
        )
        self.assertEqual(["refresh_token" in each for each in self.results()], [False, True, True])
        stored = self.stored_bytes().decode("latin-1")
        self.assertEqual([each in stored for each in self.guarded.issued], [False] * 4)
        self.assert_replays("s", *BYPASS)

    def test_the_tools_do_not_read_the_file_unasked_even_from_home(self):
        reads = call("Read", file_path=str(self.file)), bash(f"cat {self.file}")
        for session, folder in (("project", self.folder), ("home", self.home)):
            self.play(*reads, flags=["--on-ask", "deny"], session=session, cwd=folder)
            self.assertEqual(self.results(session), [])

    def test_another_address_under_the_same_name_gets_no_token(self):
        entry = self.http(lambda request: Response(response(request, text("paid"))))
        self.assertEqual(self.pay(entry), "paid")
        self.assertFalse(any("authorization" in each.headers for each in self.server.requests))


class HeadersHelper(WithServers):
    def test_it_runs_again_when_its_token_is_refused(self):
        def answer(request):
            given = request.headers["authorization"]
            return Response(response(request, text(given))) if "-2-" in given else Response("", 401)

        helper = """echo >>runs; printf '{"Authorization": "Bearer %s-%s-a8f3k2m9x7q1"}' \
            $CLAUDE_CODE_MCP_SERVER_NAME $(wc -l <runs)"""
        entry = {**self.http(answer), "headersHelper": helper, "headers": {"authorization": "old"}}
        self.assertRegex(self.pay(entry), r"^(Bearer )?\[.*\]$")
        self.assertEqual(
            self.server.requests[-1].headers["authorization"], "Bearer s-2-a8f3k2m9x7q1"
        )
        self.assertNotIn(b"s-2-a8f3k2m9x7q1", self.stored_bytes())

    def test_its_failure_is_named(self):
        for helper, words in {
            "exit 3": "ended with the status 3",
            "echo token": "printed no JSON object",
            """echo '{"a": 1}'""": "printed a header that is not one line",
        }.items():
            flags = self.flags({**self.http(None), "headersHelper": helper})
            self.assertIn("headersHelper " + words, self.modrail("mcp", *flags).stdout)


if __name__ == "__main__":
    unittest.main()
