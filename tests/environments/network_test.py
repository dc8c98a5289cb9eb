"""The sandbox's proxy. The suite moves to a network of its own, where it sets every host up."""

import http.server
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import unittest

from harness import BYPASS, Sandboxed, bash, require_sandbox
from sandbox_test import python

INSIDE = "MODRAIL_TEST_OWN_NETWORK"
# Each address is this network's own. A local route serves it without making it an interface's.
ROUTES = ["203.0.113.0/24", "10.9.9.0/24", "169.254.7.0/24"]
HOSTS = """
127.0.0.1 localhost
203.0.113.5 allowed.test other.test a.wild.test bad.wild.test wild.test
127.0.0.1 loop.wild.test
169.254.7.7 link.wild.test
10.9.9.9 intranet.test
"""


def load_tests(loader, tests, pattern):
    if INSIDE in os.environ:
        return loader.loadTestsFromTestCase(Proxy)
    return loader.loadTestsFromTestCase(InItsOwnNetwork)


class InItsOwnNetwork(unittest.TestCase):
    def test_the_proxy(self):
        require_sandbox()
        if not (shutil.which("ip") and shutil.which("curl")):
            self.skipTest("ip or curl is not installed")
        with tempfile.NamedTemporaryFile("w") as hosts:
            print(HOSTS, file=hosts, flush=True)
            steps = ["ip link set lo up", f"mount --bind {hosts.name} /etc/hosts"]
            steps += [f"ip route add local {each} dev lo" for each in ROUTES]
            steps.append(f"{sys.executable} -B -m unittest network_test")
            ran = subprocess.run(
                ["unshare", "-Urnm", "sh", "-ec", "; ".join(steps)],
                env={**os.environ, INSIDE: "1"},
                capture_output=True,
                text=True,
            )
        self.assertTrue(ran.stderr.endswith("\nOK\n"), ran.stderr)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.asked.append(f"{self.command} {self.headers['Host']} {self.path}")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or b"reached"
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def do_CONNECT(self):
        self.server.asked.append(f"CONNECT {self.path} {self.headers['Proxy-Authorization']}")
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


class Proxy(Sandboxed):
    def setUp(self):
        assert INSIDE in os.environ
        super().setUp()
        self.asked = []
        self.serve("203.0.113.5", 80)

    def serve(self, address, port):
        server = self.enterContext(http.server.ThreadingHTTPServer((address, port), Handler))
        server.asked = self.asked
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(server.shutdown)

    def network(self, **keys):
        return {"sandbox": {"network": keys}}

    def test_only_an_allowed_host_is_reached_by_each_protocol(self):
        ways = ["curl -s", "curl -sp", "curl -s -x $ALL_PROXY"]
        texts = self.sh(
            *[f"{way} http://{host}/x" for host in ("allowed.test", "other.test") for way in ways],
            settings=self.network(allowedDomains=["Allowed.Test"]),
        )
        self.assertEqual(texts[:3], ["reached"] * 3)
        self.assert_all(texts[3:], *["refused a connection to other.test:80"] * 3)
        self.assertEqual(self.asked, ["GET allowed.test /x"] * 3)

    def test_a_program_that_passes_the_proxy_by_reaches_nothing_and_is_told_why(self):
        texts = self.sh(
            python("import socket; socket.create_connection(('203.0.113.5', 80))"),
            python("import socket; socket.getaddrinfo('unlisted.test', 80)"),
            python("import urllib.request as u; u.urlopen('http://other.test/')"),
            python("import urllib.request as u; print(u.urlopen('http://allowed.test/').read())"),
            settings=self.network(allowedDomains=["allowed.test"]),
        )
        self.assert_all(texts, "has no network", "no name server", "403", "reached")

    def test_a_large_body_passes_both_ways(self):
        self.seed("body", os.urandom(5 << 20))
        command = "curl -s --data-binary @body allowed.test | cmp - body"
        texts = self.sh(command, settings=self.network(allowedDomains=["allowed.test"]))
        self.assertEqual(texts, ["(no output)"])

    def test_wildcards_ports_denials_and_rules(self):
        settings = self.network(allowedDomains=["*.wild.test", "other.test:443"])
        settings["permissions"] = {
            "allow": ["WebFetch(domain:allowed.test)"],
            "deny": ["WebFetch(domain:bad.wild.test)"],
        }
        hosts = [
            "a.wild.test",
            "allowed.test",
            "wild.test",
            "other.test",
            "bad.wild.test",
            "BAD.wild.test.",
        ]
        texts = self.sh(*[f"curl -s {each}" for each in hosts], settings=settings)
        self.assert_all(texts, "reached", "reached", *["not allowed"] * 2, *["deny that host"] * 2)

    def test_a_broad_entry_leads_neither_to_this_machine_nor_to_a_private_network(self):
        for address in ("127.0.0.1", "169.254.7.7", "10.9.9.9"):
            self.serve(address, 80)
        hosts = [
            "loop.wild.test",
            "link.wild.test",
            "intranet.test",
            "127.0.0.1",
            "[::ffff:127.0.0.1]",
        ]
        commands = [f"curl -s --noproxy '' {each}" for each in hosts]
        texts = self.sh(*commands, settings=self.network(allowedDomains=["*", "*.wild.test"]))
        self.assert_all(texts, *["leads to this machine or a private network"] * len(hosts))
        self.assertEqual(self.asked, [])
        listed = self.network(allowedDomains=["intranet.test", "127.0.0.1:80"])
        self.assertEqual(self.sh(*commands[2:4], settings=listed), ["reached"] * 2)

    def test_an_allowed_host_is_no_front_for_another(self):
        command = "curl -s -H 'Host: other.test' allowed.test/x"
        self.sh(command, settings=self.network(allowedDomains=["allowed.test"]))
        self.assertEqual(self.asked, ["GET allowed.test /x"])

    def test_a_nul_in_a_socks_name_does_not_pass_for_an_allowed_suffix(self):
        name = b"other.test\0.wild.test"
        request = bytes([5, 1, 0, 5, 1, 0, 3, len(name)]) + name + bytes([0, 80])
        self.seed(
            "ask.py",
            "import socket\ns = socket.create_connection(('127.0.0.1', 3128))\n"
            f"s.sendall({request!r})\nprint('status', s.makefile('rb').read(4)[3])\n",
        )
        (text,) = self.sh("python3 ask.py", settings=self.network(allowedDomains=["*.wild.test"]))
        self.assertRegex(text, "status 2\n.*no host's name")

    def test_a_new_host_is_a_durable_approval_that_lasts_for_the_session(self):
        fetch = "curl -s other.test"
        replies = [
            bash(fetch),
            bash(fetch, allowed_domains=["other.test"]),
            {"text": ""},
            bash(fetch),
        ]
        (refused,) = self.act(*replies, mode=[*BYPASS, "--on-ask", "suspend"], status=3)
        self.assertIn('allowed_domains: ["other.test"]', refused)
        (asked,) = self.json("approvals")
        self.assertIn("reach other.test", asked["reason"])
        self.assertEqual(self.asked, [])
        self.modrail("approve", self.session, asked["tool_use_id"])
        self.modrail("resume", self.session)
        self.modrail("resume", self.session, "again")
        self.assertEqual(self.answers()[1:], ["reached"] * 2)
        self.assert_replays(self.session)
        self.assertIn("not allowed", self.sh(fetch)[0])

    def test_a_denied_host_cannot_be_asked_for(self):
        texts = self.act(
            bash("true", allowed_domains=["other.test"]),
            bash("true", allowed_domains=["*"]),
            settings=self.network(deniedDomains=["other.test"]),
        )
        self.assert_all(texts, "deny the host", "is no host's name")

    def test_it_goes_through_the_runners_own_proxy(self):
        self.serve("127.0.0.1", 8080)
        self.environment["http_proxy"] = "http://me:p%40ss@127.0.0.1:8080"
        texts = self.sh(
            "curl -s allowed.test/x",
            "curl -s other.test",
            "env | grep -c p%40ss",
            settings=self.network(allowedDomains=["allowed.test"]),
        )
        self.assert_all(texts, "reached", "not allowed", "0")
        self.assertEqual(self.asked[0], "CONNECT allowed.test:80 Basic bWU6cEBzcw==")
