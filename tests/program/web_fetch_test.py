"""WebFetch, against servers of the test's own on loopback."""

import gzip
import json
import shutil
import subprocess
from urllib.parse import parse_qs, quote, urlsplit

from documents import pdf
from loopback import Loopback, Response
from project import call
from providers import KEY
from ruled import Ruled

OWN = "WebFetch(domain:127.0.0.1)"
# libcurl takes a name under "localhost" for this machine, and asks no one.
ALIAS = "page.localhost"

PAGE = """<!DOCTYPE html><html><head><title>Tea</title><style>p { color: red }</style>
<script>if (a </b) alert("no")</script></head><body>
<nav><a href="#top">Top</a><a href="/x"></a></nav>
<h2>Caf&eacute;   &amp;
more</h2><p>Use <code>brew</code> as <a href="/how">shown</a>.<p hidden>unseen</p>
<ol><li>one<ul><li><p>inner</p></ul><li>two</ol><pre><code>a  <b>b</b>
 c</code></pre><table><tr><th>k<th>v<tr><td><p>1</p><td></table><img alt="a cup" src="c.png">"""
MARKDOWN = """Tea

Top

## Café & more

Use `brew` as [shown](/how).

1. one

  - inner

2. two

```
a  b
 c
```

| k | v |
| 1 |  |

(image: a cup)"""


def fetch(url, **more):
    return call("WebFetch", url=url, prompt="What does it say?", **more)


class Fetching(Ruled):
    def setUp(self):
        super().setUp()
        self.pages = {}
        self.server = Loopback(self.answer)
        self.addCleanup(self.server.close)
        self.url = self.server.url
        self.alias = self.url.replace("127.0.0.1", ALIAS)

    def answer(self, request):
        target = urlsplit(request.path)
        if target.path == "/to":
            return Response("", 302, {"location": parse_qs(target.query).get("", ["/to"])[0]})
        return self.pages.get(target.path, Response("reached"))

    def page(self, body, kind="text/html", status=200, **headers):
        path = f"/{len(self.pages)}"
        self.pages[path] = Response(body, status, {"content-type": kind, **headers})
        return self.url + path

    def via(self, target):
        return fetch(f"{self.url}/to?={quote(target)}")

    def texts(self, *calls, allow=(OWN,), **more):
        return [text for _, text in self.answers(calls, allow=allow, **more)]

    def hosts_asked(self):
        return [each.headers["host"].split(":")[0] for each in self.server.requests]


class Pages(Fetching):
    def test_html_becomes_markdown_that_is_external_and_replays(self):
        self.assertEqual(self.texts(fetch(self.page(PAGE))), [MARKDOWN])
        result = self.records("tool.finished", self.session)[0]["result"]
        self.assertEqual(result["contentOrigin"], "external")
        facts = result["structured"]
        self.assertEqual((facts["code"], facts["codeText"], facts["bytes"]), (200, "OK", len(PAGE)))
        self.assert_replays(self.session)
        self.assertEqual(len(self.server.requests), 1)

    def test_what_bears_on_the_meaning_is_kept(self):
        pages = {
            "10<sup>3</sup> x<sub>2</sub> <del>5</del> 6": "10<sup>3</sup> x<sub>2</sub> ~~5~~ 6",
            "<button>a</button><button>b</button><ol start=5><li>c</ol>": "a b\n5. c",
            '<div role=tabpanel hidden>a</div><div hidden id="S:1">b</div><p hidden>c': "a\nb",
        }
        calls = [fetch(self.page(each)) for each in pages]
        calls.append(fetch(self.page("<b>a</b>", "text/plain; name=a.html")))
        self.assertEqual(self.texts(*calls), [*pages.values(), "<b>a</b>"])

    def test_each_encoding_gives_the_same_text(self):
        word = "“café”"
        pages = [
            (word.encode(), "text/plain"),
            (word.encode("cp1252"), "text/plain"),
            (word.encode("cp1252"), "text/html; charset=ISO-8859-1"),
            (word.encode("utf-16"), "text/plain; charset=utf-8"),
            (word.encode("utf-8-sig"), "text/html; charset=koi8-r"),
            (word.encode(), "text/html; charset=unheard-of"),
            (f'<meta charset="gb2312"><p>{word}'.encode("gbk"), "text/html"),
        ]
        calls = [fetch(self.page(*each)) for each in pages]
        packed = {"content-encoding": "gzip"}
        calls.append(fetch(self.page(gzip.compress(word.encode()), **packed)))
        calls.append(fetch(f"{self.url}/a b/é?q=1#part"))
        self.assertEqual(self.texts(*calls), [word] * 8 + ["reached"])
        self.assertEqual(self.server.requests[-1].path, "/a%20b/%C3%A9?q=1")

    def test_a_long_page_is_read_in_parts_and_one_past_the_limit_is_refused(self):
        long = self.page("é" * 30_000, "text/plain")
        bomb = self.page(gzip.compress(b"a" * 11_000_000, 1), **{"content-encoding": "gzip"})
        deep = self.page("<div><font>" * 900 + "far down")
        first, rest, packed, nested = self.texts(
            fetch(long), fetch(long, offset=50_000), fetch(bomb), fetch(deep)
        )
        self.assertTrue(first.endswith("é\n\n(the text has 60000 bytes; go on with offset 50000)"))
        self.assertEqual((rest, nested), ("é" * 5000, "far down"))
        self.assertIn("larger than the limit", packed)

    def test_what_is_no_page(self):
        document, binary, missing = self.texts(
            fetch(self.page(pdf("on paper"), "application/pdf")),
            fetch(self.page(b"\0\1", "application/zip")),
            fetch(self.page("<p>Gone away", status=404)),
        )
        self.assertEqual(document, "on paper")
        self.assertIn("2 bytes of application/zip", binary)
        self.assertEqual(missing, "The server answered 404 Not Found.\n\nGone away")

    def test_the_role_fetch_answers_the_prompt_from_the_page(self):
        reader = self.write("reader.json", [{"text": "It says hello."}] * 3)
        roles = {"roles": {"fetch": {"model": f"script/{reader}"}}}
        self.write(self.home / ".config/modrail/settings.json", roles)
        self.assertEqual(self.texts(fetch(self.page("<p>hello"))), ["It says hello."])
        [asked] = [each for each in self.records("model.requested", "s1") if "prompt" in each]
        self.assertEqual(asked["prompt"], "<page>\nhello\n</page>\n\nWhat does it say?")


class Guard(Fetching):
    def test_it_needs_a_rule_also_in_plan_mode(self):
        for mode in ("default", "plan"):
            rules = {"allow": [OWN], "mode": mode}
            self.expect(runs=[fetch(self.url)], asks=[fetch(self.alias)], **rules)
        self.expect(refused=[fetch(self.url)], allow=[OWN], deny=[OWN])

    def test_this_machine_is_reached_only_if_its_address_is_allowed(self):
        local = self.url.replace("127.0.0.1", "localhost")
        wide = ["WebFetch", "WebFetch(domain:*)", f"WebFetch(domain:{ALIAS})"]
        calls = [fetch(self.url), fetch(local), fetch(self.alias)]
        texts = self.texts(*calls, allow=wide, mode="bypassPermissions")
        for text in texts:
            self.assertIn("on this machine or a private network", text)
        self.assertIn(f"{ALIAS} leads to", texts[2])
        self.assertEqual(self.server.requests, [])
        self.assertEqual(self.texts(*calls, allow=[*wide, OWN]), ["reached"] * 3)
        self.assertEqual(self.texts(calls[1], allow=["WebFetch(domain:localhost)"]), ["reached"])

    def test_a_url_that_could_be_read_in_two_ways_is_invalid(self):
        hosts = ["2130706433", "0x7f.1", "127.1", "0177.0.0.1", "%31%32%37.0.0.1", "ｌocalhost"]
        hosts += ["[::ffff:127.0.0.1]", "user:word@127.0.0.1", "localhost\\@127.0.0.1"]
        urls = [self.url.replace("127.0.0.1", each) for each in hosts]
        urls += [self.write("a.txt", "text").as_uri(), self.url.removeprefix("http://")]
        self.play(*map(fetch, urls), flags=["--allowedTools", f"WebFetch,{OWN}"])
        shown = self.modrail("show", "s").stdout
        self.assertEqual(shown.count("Invalid input for WebFetch: the URL"), len(urls))
        self.assertEqual(self.server.requests, [])

    def test_each_redirect_is_judged(self):
        named = f"WebFetch(domain:{ALIAS})"
        away = self.via(self.alias + "/far")
        near, handed, endless, other = self.texts(
            self.via("/near"), away, fetch(self.url + "/to"), self.via(self.folder.as_uri())
        )
        self.assertEqual(near, f"(from {self.url}/near)\nreached")
        self.assertIn(f"call WebFetch with {self.alias}/far", handed)
        self.assertIn("more than 10 times", endless)
        self.assertIn("must begin with http", other)
        self.assertIn("call WebFetch with", self.texts(away, mode="bypassPermissions")[0])
        self.assertIn("deny rule", self.texts(away, deny=[named])[0])
        local = self.via(self.url.replace("127.0.0.1", "localhost"))
        self.assertIn("deny rule", self.texts(local, deny=["WebFetch(domain:localhost)"])[0])
        self.assertEqual(set(self.hosts_asked()), {"127.0.0.1"})
        self.assertTrue(self.texts(away, allow=[OWN, named])[0].endswith("reached"))
        self.assert_replays(self.session)

    def test_no_secret_leaves_in_a_url(self):
        self.environment["ANTHROPIC_API_KEY"] = KEY
        escaped = "".join(f"%{ord(each):02x}" for each in KEY)
        calls = [fetch(f"{self.url}/?k={each}") for each in (KEY, escaped, KEY.upper())]
        self.play(*calls, flags=["--allowedTools", OWN])
        self.assertEqual(self.modrail("show", "s").stdout.count("a secret, which"), 3)
        self.assertEqual(self.server.requests, [])

    def test_always_holds_for_one_host(self):
        self.environment["NO_COLOR"] = "1"
        other = self.url.replace("127.0.0.1", "other.localhost")
        model = self.script(fetch(self.alias + "/a"), fetch(self.alias + "/b"), fetch(other))
        terminal = self.on_terminal("run", "go", *model, "--allowedTools", OWN)
        for answer in ("a\n", "n\n"):
            terminal.expect("for this host.")
            terminal.expect("Allow?")
            terminal.type(answer)
        self.assertEqual((terminal.finish(), self.hosts_asked()), (0, [ALIAS] * 2))


class InTheSandbox(Fetching):
    scratch_parent = "/var/tmp"

    def setUp(self):
        probe = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]
        if not shutil.which("bwrap") or subprocess.run(probe, capture_output=True).returncode:
            self.skipTest("the sandbox needs bubblewrap and user namespaces")
        super().setUp()

    def limit(self, **network):
        sandbox = {"enabled": True, "network": {"allowedDomains": ["127.0.0.1"], **network}}
        self.write(self.home / ".claude/settings.json", json.dumps({"sandbox": sandbox}))

    def test_its_lists_of_hosts_hold_in_every_mode(self):
        free = {"mode": "bypassPermissions"}
        self.limit()
        self.expect(runs=[fetch(self.url)], asks=[fetch(self.alias)], **free)
        self.expect(asks=[fetch(self.url)], ask=[OWN], **free)
        for closed in ({"strictAllowlist": True}, {"deniedDomains": [ALIAS]}):
            self.limit(**closed)
            texts = self.texts(fetch(self.alias), self.via(self.alias), **free)
            self.assertEqual(["sandbox's settings" in each for each in texts], [True, True])
        self.assertEqual(set(self.hosts_asked()), {"127.0.0.1"})

    def test_its_proxy_is_used_and_is_no_way_to_this_machine(self):
        proxy = Loopback(lambda _: Response("by proxy"))
        self.addCleanup(proxy.close)
        self.limit(httpProxyPort=proxy.server_port, allowedDomains=[])
        self.expect(refused=[fetch(self.url)], allow=["WebFetch"])
        self.assertEqual(self.texts(fetch(self.url + "/a")), ["by proxy"])
        self.assertEqual([each.path for each in proxy.requests], [self.url + "/a"])
