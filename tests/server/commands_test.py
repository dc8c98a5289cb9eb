"""The other commands, on PostgreSQL."""

import json

from harness import Site, bash


class Commands(Site):
    on_postgres = True

    def test_each_works_and_export_moves_a_session_there_and_back(self):
        self.script(bash("echo key-7f3k9x2m4q > f; cat f", id="c"))
        self.modrail("run", "go", "--model", "script/model.json", "--session", "s", status=3)
        self.assertEqual(len(json.loads(self.modrail("approvals", "--json"))), 1)
        for command in (
            "approve s c",
            "steer s left",
            "resume s",
            "fork s --session f",
            "run more --session f",
            "compact f",
            "sessions",
            "show s",
            "show s --at 5",
            "why s c",
            "replay f",
            "backtest --disallowedTools Bash(none)",
            "verify",
            "usage",
            "plan",
            "debug s --html page.html",
            "hold s",
            "hold s --release",
            "backup copy.db",
            "verify --log copy.db",
            "prune --older-than 1d",
        ):
            self.modrail(*command.split())
        self.modrail("diff", "s", "f", status=1)
        exported = self.modrail("export", "f")
        (self.folder / "f.jsonl").write_text(exported)
        self.modrail("import", "f.jsonl", "--log", "other.db")
        (self.folder / "f.jsonl").write_text(self.modrail("export", "f", "--log", "other.db"))
        self.modrail("erase", "--text", "key-7f3k9x2m4q")
        self.assertEqual(
            self.sql("SELECT count(*) FROM events WHERE payload::text LIKE '%7f3k9x%'"), ["0"]
        )
        for session in ("s", "f"):
            self.modrail("erase", session)
        self.assertEqual(
            self.sql("SELECT count(*) FROM records UNION SELECT count(*) FROM payloads"), ["0"]
        )
        self.modrail("import", "f.jsonl")
        self.assertEqual(self.modrail("export", "f"), exported)
