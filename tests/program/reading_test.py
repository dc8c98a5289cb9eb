"""A command that nobody allowed reads only what Read could read unasked."""

import re
import shutil
import unittest

from project import bash, call
from ruled import Ruled

EVERYDAY = [
    "ls",
    "ls -la src && cat src/a.py | head -n 5",
    "wc -l src/*.py",
    "grep -rn TOKEN src",
    "grep -n /etc/passwd src/a.py",
    "find . -name '*.py' | xargs grep -n TOKEN",
    'for f in src/*.py; do wc -l "$f"; done',
    "diff -r src src",
    "du -sh",
    "git status",
    "git status -v",
    "git diff",
    "git diff --stat HEAD",
    "git log --oneline -5",
    "git log -p --grep /api",
    "git show HEAD",
    "git show HEAD:src/a.py",
    "git blame -L 1,1 src/a.py",
    "cd src && cat ../README && cd ..",
]


class Reading(Ruled):
    def setUp(self):
        super().setUp()
        self.key = self.write(self.home / ".ssh/id_x", "hush\n")
        self.write("src/a.py", "TOKEN = None\n")
        self.write("README", "read me\n")
        self.write(".gitignore", ".env\n")
        self.write(".env", "TOKEN=hush\n")
        self.git("init", "-q")
        self.commit()

    def commit(self, *forced):
        self.git("add", "-f", "src", "README", ".gitignore", *forced)
        self.git("commit", "-q", "-m", "More")

    def expect(self, **more):
        self.assertNotIn("hush", super().expect(**more))


class Outside(Reading):
    def test_everyday_commands_need_no_rule(self):
        self.assertEqual({fate for fate, _ in self.answers(["grep -r x .", *EVERYDAY])}, {"runs"})
        self.expect(deny=["Read(.env)"], runs=EVERYDAY)

    def test_nothing_outside_the_project_is_read_unasked(self):
        (self.folder / "link").symlink_to(self.key)
        self.write("list", f"{self.key}\0")
        self.expect(
            asks=[
                "cat ~/.ssh/id_x",
                f"head -c 30 {self.key}",
                'tail "$HOME"/.ssh/*',
                "cat ../home/.ssh/id_x",
                "cat link",
                "cat l*",
                "F=~/.ssh; cat $F/id_x",
                "f=~/.ssh/id_x; { f=README; } <missing; cat $f",
                "f=~/.ssh/id_x\necho $((1/0)); f=README\ncat $f",
                "cat .*/home/.ssh/id_x",
                "cat $(cat list)",
                "cat list | xargs cat",
                "timeout 5 cat ~/.ssh/id_x",
                "grep -r h ~",
                "grep -R h .",
                "grep -f ~/.ssh/id_x README",
                "grep -rf../home/.ssh/id_x src",
                "grep -e h -- ~/.ssh/id_x",
                "diff README ~/.ssh/id_x",
                "diff --from-file=../home/.ssh/id_x README",
                "diff -rN . src",
                "wc --files0-from=list",
                "ls ~/.ssh",
                "echo ~/.ssh/*",
                'for f in ~/.ssh/*; do echo "${f##*/}"; done',
                "find ~ -name 'id*'",
                "find . -name link | xargs cat",
                "cat /proc/self/environ",
                "git diff --no-index README ~/.ssh/id_x",
                "git blame --contents ~/.ssh/id_x README",
            ],
            runs=["ls -l link", "grep -r nothing .", "cat /dev/null", "echo ~/.ssh/id_x"],
        )

    def test_a_rule_or_a_folder_allows_it(self):
        for rules in (
            {"allow": ["Bash(cat *)"]},
            {"allow": ["Read(~/.ssh/**)"]},
            {"additionalDirectories": ["~/.ssh"]},
            {"mode": "bypassPermissions"},
        ):
            self.assertEqual(self.answers(["cat ~/.ssh/id_x"], **rules), [("runs", "hush\n")])
        self.expect(allow=["Bash(sort *)"], asks=["cat ~/.ssh/id_x | sort"])

    def test_git_prints_nothing_from_above_the_project(self):
        self.write("README", "hush\n")
        self.expect(
            cwd=self.folder / "src",
            asks=["git diff", "git show HEAD:README", "git log -p"],
            runs=["git diff .", "git status", "git log", "git show HEAD:./a.py"],
        )

    def test_the_log_is_not_read_even_within_the_project(self):
        self.environment["MODRAIL_LOG"] = str(self.folder / "log.db")
        self.expect(asks=["cat log.db", "grep -ra x ."], runs=["ls -l log.db", "grep -r zzz ."])

    def test_the_output_of_a_background_command_is_the_sessions_own(self):
        ((_, text),) = self.answers([bash("echo a", run_in_background=True)])
        own = re.sub(r"/s1/(scratch)/.*", r"/s2/\1/x", re.search(r"/.*", text)[0])
        self.expect(runs=[f"cat {own}", call("Read", file_path=own)], asks=[f"cat {own}/../../x"])


class Denied(Reading):
    def test_a_search_that_would_reach_a_denied_file_asks(self):
        self.write("src/deep/key.pem", "TOKEN=hush\n")
        for kind in ("deny", "ask"):
            self.expect(
                **{kind: ["Read(.env)", "Read(*.pem)"]},
                asks=[
                    "grep -rn TOKEN .",
                    "grep TOKEN -r",
                    "grep --recur -c TOKEN=h",
                    "grep -d recurse -m 1 TOKEN",
                    "grep -r TOKEN s*",
                    "grep -r TOKEN /dev/stdin < .",
                    "grep -r --exclude=.env TOKEN .",
                    "grep -r --exclude='*' --include='.e*' TOKEN .",
                    "diff -rN src .git",
                    "git diff --no-index src .git",
                    "find . -type f | xargs grep TOKEN",
                ],
                runs=[
                    "grep -rn --include='*.py' TOKEN .",
                    "grep -rn --include=*.{py,js} TOKEN",
                    "grep -r --exclude=.env --exclude-dir=deep TOKEN .",
                    "ls -R",
                ],
            )

    def test_a_rule_on_all_reading_holds_for_commands(self):
        self.expect(deny=["Read"], asks=["cat README", "git show"], runs=["ls", "git status"])

    def test_a_slash_commands_rules_hold_for_searches(self):
        self.write(".claude/commands/find.md", "---\ndisallowed-tools: Read(*.pem)\n---\nFind it")
        self.write("key.pem", "KEY=hush\n")
        model = self.script(bash("grep -r KEY ."), call("Grep", pattern="KEY"))
        self.modrail("run", "/find", "--session", "s", "--on-ask", "deny", "--trust", *model)
        (searched,) = self.results()
        self.assertIn("No matches found\n(files left out by the rules: 1)\n", searched)

    def test_moving_a_folder_does_not_free_what_is_in_it(self):
        self.write("config/key", "hush")
        self.expect(
            mode="acceptEdits", deny=["Read(config/key)"], asks=["mv config c"], runs=["mv src s"]
        )

    def test_git_asks_if_it_would_print_a_denied_file(self):
        self.commit(".env")
        blob = self.git("rev-parse", "HEAD:.env")
        self.git("tag", "-a", "v1", "-m", "The first")
        self.git("rm", "-q", ".env")
        self.git("commit", "-q", "-m", "Remove it")
        self.write("src/a.py", "TOKEN = 1\n")
        self.commit()
        self.expect(
            deny=["Read(.env)"],
            asks=[
                "git log -p",
                "git log --oneline --graph -U1 -n 2",
                "git log -p --line-prefix=x",
                "git log -STOKEN=h --oneline",
                "git show HEAD~1",
                "git show v1",
                "git log -p HEAD --not HEAD~2",
                "git diff HEAD~2",
                "git diff HEAD~3..HEAD~2 -- '*env'",
                f"git show {blob}",
                f"git show --stat {blob}",
                "cd src && git show HEAD~2",
            ],
            refused=["git show HEAD~2:.env", "git -C src show HEAD~2:../.env"],
            runs=[
                "git log",
                "git log --stat",
                "git log -p -1",
                "git log -p -- src",
                "git log -p --follow src/a.py",
                "git log -p -- . ':!.env'",
                "git show",
                "git show --stat HEAD~1",
                "git diff HEAD~1",
            ],
        )

    def test_what_is_staged_on_the_way_counts(self):
        self.write(".gitignore", "")
        rules = {"deny": ["Read(.env)"], "allow": ["Bash(git add *)"]}
        self.expect(**rules, asks=["git add -A && git diff --cached"], runs=["git add -A"])
        self.expect(**rules, asks=["git status -v", "git diff --staged"], runs=["git status"])

    def test_a_replay_does_not_depend_on_what_is_within_reach_today(self):
        self.expect(deny=["Read(.env)"], asks=["grep -r TOKEN ."], runs=["grep -r TOKEN src"])
        shutil.move(self.folder / ".env", self.folder / "src/.env")
        self.assert_replays(self.session)


if __name__ == "__main__":
    unittest.main()
