"""A client of `modrail debug`, which asks as its page does."""

import http.client
import json
import re
import subprocess
from urllib.parse import urlencode, urlsplit

from project import PATIENCE_SECONDS, Project, until


class Debugger:
    def __init__(self, test, url):
        self.test = test
        self.address = urlsplit(url)

    def send(self, method, target, body=None, headers=None):
        """Gives the status and the text. `target` starts at the server's root."""
        connection = http.client.HTTPConnection(self.address.netloc, timeout=PATIENCE_SECONDS)
        try:
            connection.request(method, target, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def own_headers(self):
        return {"Origin": f"http://{self.address.netloc}", "Content-Type": "application/json"}

    def ask(self, method, route, status, *more):
        found, text = self.send(method, self.address.path + route, *more)
        self.test.assertEqual(found, status, text)
        return json.loads(text) if status == 200 else text

    def get(self, route, status=200, **query):
        return self.ask("GET", f"{route}?{urlencode(query)}", status)

    def post(self, route, status=200, **body):
        return self.ask("POST", route, status, json.dumps(body), self.own_headers())

    def backtest(self, kind, rules, **more):
        """Gives the report, with the backtest's route."""
        route = "backtests/" + self.post("backtests", kind=kind, rules=rules, **more)["id"]
        until(lambda: self.get(route)["has_ended"])
        return {**self.get(f"{route}/report"), "route": route}


class Debugged(Project):
    def debug(self, *flags):
        process = self.start("debug", "--json", *flags, stdout=subprocess.PIPE)
        self.addCleanup(process.stdout.close)
        return Debugger(self, json.loads(process.stdout.readline())["url"])

    def written_page(self, session="s", *flags):
        """The answers that `--html` writes, and what it says."""
        file = self.scratch / "page.html"
        said = self.modrail("debug", session, "--html", file, *flags).stderr
        boot = re.search(r'<script id="boot"[^>]*>(.*?)</script>', file.read_text(), re.S)
        return json.loads(boot[1])["answers"], said
