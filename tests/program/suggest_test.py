"""`modrail suggest`."""

from call_history import BYPASS, REFUSAL, History, used
from project import bash, call

RUNNERS = r"""
bash test.sh
sh -c 'make test'
/usr/bin/python3.12 tool.py
.venv/bin/python -m pytest
timeout 5 node x.js
perl -pi -e s/a/b/ x
ruby x.rb
deno task x
bun x.ts
awk -f x.awk data
sed -n '1e id' x
env make
sudo make install
ls | xargs mkdir
find . -name x -exec touch {} +
fd x -x touch
ssh host uptime
docker run image
docker compose exec web ls
kubectl exec pod -- ls
npx prettier .
npm exec prettier
npm create vite
pnpm dlx tool
yarn node x.js
uv run pytest
uvx ruff
poetry run pytest
bundle exec rake
cargo run
go run .
go test -exec wrapper
git -c core.pager=x push
git rebase -x make
git bisect run make
git submodule foreach make
git config core.hooksPath x
git fetch --upload-pack=x
gh api user
make -f other.mk
make CC=x
tar xf a.tar --to-command=x
rg --pre x y
sort --compress-program=x a
echo select | unheard-of-shell
unheard-of-language -e code
sqlite3 a.db
source env.sh
eval make
watch make
/tmp/downloaded
../other/script
""".strip().splitlines()


class Suggest(History):
    def history(self, *calls, session="s", **more):
        """Each is a command, or the arguments of `used` after its id."""
        named = [{"command": each} if isinstance(each, str) else each for each in calls]
        numbered = [used(f"{session}{index}", **each) for index, each in enumerate(named)]
        self.transcript(session, numbered, **more)

    def counts(self, *flags):
        report = self.json("suggest", *flags)
        counts = {each["rule"]: each["count"] for each in report["suggestions"]}
        self.assertEqual(report["permissions"], {"allow": list(counts)})
        return counts

    def test_the_rules_allow_the_counted_calls_in_a_real_run_and_no_refused_one(self):
        saved = [
            bash("mkdir a"),
            bash("mkdir -p b && touch b/one"),
            bash("timeout 9 touch b/one"),
            call("Write", file_path=str(self.folder / "src/x/a.txt"), content="a"),
            call("Write", file_path=str(self.folder / "src/b.txt"), content="b"),
        ]
        refused = [
            bash("touch secret"),
            call("Write", file_path=str(self.folder / "docs/c.txt"), content="c"),
        ]
        unsaved = [
            bash("touch once"),
            bash("mkdir c && sh x"),
            call("Write", file_path=str(self.folder / "docs/d.txt"), content="d"),
            call("Write", file_path=str(self.folder / "docs/e.txt"), content="e"),
        ]
        replies = saved + refused + unsaved
        uses = [reply["tool_calls"][0] for reply in replies]
        self.history(
            *[
                {"tool": use["name"], "error": REFUSAL if reply in refused else None} | use["input"]
                for reply, use in zip(replies, uses, strict=True)
            ]
        )
        expected = {"Bash(mkdir *)": 2, "Bash(touch b/one)": 2, "Edit(./src/**)": 2}
        self.assertEqual(self.counts(), expected)
        self.assertIn("saved 5 of 9 questions", self.modrail("suggest").stdout)

        settings = self.write("allow.json", self.modrail("suggest", "--json").stdout)
        self.assertEqual(self.json("check", "--settings", settings)["problems"], [])
        self.assertEqual(self.counts("--settings", settings), {})
        self.play(*replies, flags=["--settings", settings, "--on-ask", "deny"], session="real")
        outcomes = [each["outcome"] for each in self.json("calls", "real")]
        self.assertEqual(outcomes, ["ok"] * len(saved) + ["refused"] * len(refused + unsaved))

    def test_nothing_that_runs_given_code_is_suggested(self):
        tools = [
            {"tool": "mcp__ide__executeCode", "cell": "1"},
            {"tool": "mcp__browser__look", "script": "1"},
        ]
        self.history(*RUNNERS, *tools)
        self.assertEqual(self.counts("--min-count", "1"), {})
        self.assertEqual(self.json("suggest")["questions"], len(RUNNERS) + len(tools))

    def test_a_wildcard_follows_only_commands_whose_arguments_run_nothing(self):
        self.history(
            *["npm run build", "npm run build 2>&1 | tail -5", "npm run build", "npm run lint"],
            *["make a", "make b", "go test ./a", "go test ./b", "git push a", "git push b"],
            "git add a && git commit -m \"$(cat <<'EOF'\nOne\nEOF\n)\"",
            "git add b && git commit -m two",
            *["ls", "ls", "cat /etc/passwd", "cat /etc/passwd"],
        )
        expected = {"Bash(npm run build)": 3, "Bash(git add *)": 2, "Bash(git commit -m *)": 2}
        self.assertEqual(self.counts(), expected)
        self.assertEqual(self.counts("--top", "1"), {"Bash(npm run build)": 3})

    def test_a_refusal_in_any_session_spelling_or_part_bars_a_rule(self):
        self.history(
            {"command": "cd x && /usr/bin/git -C . commit -n -m x", "error": REFUSAL},
            {"command": "make clean", "error": "Not today"},
            {"tool": "WebFetch", "url": "https://bad.example/x", "error": REFUSAL},
            session="old",
            day="2024-01-01",
        )
        self.hook("hooked", "PreToolUse", "t", "npm test && git push x")
        fetches = [
            {"tool": "WebFetch", "url": f"https://{host}.example/"} for host in ("bad", "ok")
        ]
        self.history(
            "git commit -m a", "git commit -m b", *["make clean", "npm test", *fetches] * 2
        )
        self.assertEqual(
            self.counts("s", "--since", "2025-01-01"), {"WebFetch(domain:ok.example)": 2}
        )

    def test_paths_stay_clear_of_what_is_hidden_protected_or_wide(self):
        def twice(tool, path):
            return [{"tool": tool, "file_path": str(path)}] * 2

        self.history(
            *twice("Edit", self.folder / ".github/ci.yml"),
            *twice("Edit", self.folder / "lefthook.yml"),
            *twice("Edit", "/opt/other/a.txt"),
            *twice("Read", self.home / ".ssh/id"),
            *twice("Read", "/etc/shadow"),
            *twice("Edit", self.folder / "README.md"),
            *[{"tool": "Read", "file_path": f"/usr/include/{name}"} for name in ("a.h", "b.h")],
            *[{"tool": "mcp__tracker__get_issue", "number": 1}, {"tool": "TodoWrite", "todos": []}]
            * 2,
        )
        self.history(*twice("Edit", "/opt/other/b.txt"), session="nowhere", cwd="/")
        expected = {"Edit(./README.md)", "Read(//usr/include/**)", "mcp__tracker__get_issue"}
        self.assertEqual(set(self.counts()), expected)

    def test_what_today_s_rules_decide_is_left_out(self):
        other = self.scratch / "other"
        self.write(other / ".claude/settings.json", {"permissions": {"allow": ["Bash(make d)"]}})
        rules = {"allow": ["Bash(make a)"], "ask": ["Bash(make b)"], "deny": ["Bash(make c)"]}
        self.write(".claude/settings.json", {"permissions": rules | {"defaultMode": "plan"}})
        self.history(*[f"make {target}" for target in "abcde"] * 2, cwd=other)
        self.assertEqual(self.counts(), {"Bash(make e)": 2})
        self.write(".claude/settings.json", "{")
        self.assertIn("cannot be read", self.modrail("suggest", status=2).stderr)

    def test_of_its_own_runs_only_the_recorded_questions_count(self):
        self.play(bash("touch free"), bash("touch free"), flags=BYPASS, session="unasked")
        self.play(bash("touch asked"), bash("touch asked"), status=3)
        self.modrail("approve", "s", "call_1_1")
        self.modrail("resume", "s", status=3)
        self.assertEqual(self.counts(), {"Bash(touch asked)": 2})
        self.modrail("deny", "s", "call_2_1")
        self.modrail("resume", "s")
        self.assertEqual(self.counts("--min-count", "1"), {})

    def test_without_a_log_it_is_still_a_settings_file(self):
        self.assertEqual(self.counts(), {})
