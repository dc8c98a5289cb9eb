"""What every environment must do alike. A test class mixes this into a harness of its kind."""

import base64
import os
import re

from harness import BIN, bash, call, notebook, pdf, until
from window import Window

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
# It needs nothing but a shell, so that it runs in any image.
MCP_SERVER = r"""
while read -r line; do
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    *'"initialize"'*) r='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}' ;;
    *tools/list*) r='"result":{"tools":[{"name":"peek","inputSchema":{}}]}' ;;
    *tools/call*) r='"result":{"content":[{"type":"text","text":"'$(cat "$MARK")'"}]}' ;;
    *'"id":'*) r='"error":{"code":-32601,"message":"no"}' ;;
    *) continue ;;
  esac
  echo '{"jsonrpc":"2.0","id":'$id,$r'}'
done
"""
# It finds one problem in each file, whose words are those of the file "made".
LANGUAGE_SERVER = r"""
say() { printf 'Content-Length: %s\r\n\r\n%s' ${#1} "$1"; }
while read -r _ size && read -r _; do
  body=$(dd bs=1 count=${size%?} 2>/dev/null)
  id=${body#*\"id\":}; uri=${body#*\"uri\":\"}
  case $body in
    *'"initialize"'* | *'"shutdown"'*) say '{"id":'${id%%,*}',"result":{}}' ;;
    *didOpen*) say '{"method":"textDocument/publishDiagnostics","params":{"uri":"'${uri%%\"*}'",
      "diagnostics":[{"message":"'$(cat made)'"}]}}' ;;
    *'"exit"'*) exit ;;
  esac
done
"""
HOST_CALLS = """
def register(on, options):
    async def look(host, e, next):
        await host.fs.write("by-mod", "written", in_environment=True)
        ran = await host.process.run(["cat", "by-mod", "made"], in_environment=True)
        text = await host.fs.read("made", in_environment=True)
        await host.ui.log(ran["stdout"] + "|" + text)
        return await next(e)

    on("classic.PostToolUse", look)
"""


class Conformance:
    def test_a_terminal_shows_the_tail_of_a_running_command(self):
        model = self.script(bash("echo $((6 * 7)) so far; sleep 600"))
        words = [BIN / "modrail", "run", "go", *model, *self.flags()]
        window = Window(words, cwd=self.folder, env={**self.environment, "TERM": "xterm"})
        self.addCleanup(window.close)
        window.expect("│ 42 so far")
        window.type("\x03")
        self.assertEqual(window.finish(), 130)

    def test_commands(self):
        self.seed("sub dir/file", "")
        self.seed("remove.sh", 'rm -r "$PWD"')
        texts = self.act(
            bash("echo out; echo err >&2; echo 'é $x'; pwd"),
            bash("echo before; exit 7"),
            bash("cd 'sub dir'; export LOST=1"),
            bash('pwd; echo "[$LOST] [$GIVEN]"; cat'),
            bash("echo begun; sleep 30", timeout=300),
            bash("i=0; while [ $i -lt 9000 ]; do echo line$i; i=$((i+1)); done"),
            bash("kill -9 $$"),
            bash("sh ../remove.sh"),
            bash("echo unreached"),
            settings={"env": {"GIVEN": "yes"}},
        )
        self.assertEqual(texts[0], f"out\nerr\né $x\n{self.root}\n")
        self.assertEqual(texts[1], "Exit code 7\nbefore\n")
        self.assertEqual(texts[3], f"{self.root}/sub dir\n[] [yes]\n")
        self.assertRegex(texts[4], r"Timed out after 300 ms, and was killed.\nbegun")
        self.assertRegex(texts[5], r"(?s)^line0\n.*bytes left out.*line8999\n$")
        self.assertIn("Exit code 137", texts[6])
        self.assertIn(f"is gone. It is now {self.root}.", texts[8])

    def test_documents(self):
        self.seed("a.pdf", pdf("on paper"))
        self.seed("n.ipynb", notebook())
        texts = self.act(
            call("Read", file_path="a.pdf"),
            call("Read", file_path="n.ipynb"),
            call("NotebookEdit", notebook_path="n.ipynb", cell_id="b", new_source="changed"),
            call("Read", file_path="n.ipynb"),
        )
        self.assert_all(
            texts, "on paper", "print(1)", "Replaced the cell b", "[code cell b]\nchanged"
        )
        self.assertIn("changed", (self.left() / "n.ipynb").read_text())

    def test_files(self):
        self.seed("crlf.txt", b"\xef\xbb\xbfone\r\ntwo\r\n")
        self.seed("pixel.png", PIXEL)
        self.seed(".gitignore", "ignored/\n")
        self.seed("ignored/a.txt", "needle")
        (self.root / "link").symlink_to("crlf.txt")
        large = "0123456789" * 300_000
        texts = self.act(
            call("Write", file_path="new/é x.txt", content="needle\n"),
            call("Read", file_path="link"),
            call("Edit", file_path="link", old_string="two", new_string="2\n3"),
            call("Glob", pattern="**/*x.txt"),
            call("Grep", pattern="needle", output_mode="content"),
            call("Read", file_path="missing"),
            bash("echo other >crlf.txt.new; cp crlf.txt kept; mv crlf.txt.new crlf.txt"),
            call("Write", file_path="crlf.txt", content="stale"),
            call("Write", file_path="large", content=large),
            call("Read", file_path="pixel.png"),
        )
        self.assertEqual(texts[1], "     1\tone\n     2\ttwo\n")
        self.assertEqual(texts[3:5], ["new/é x.txt\n", "new/é x.txt:1:needle\n"])
        self.assertIn("No such file", texts[5])
        self.assertIn("has changed since it was last read", texts[7])
        image = self.records("tool.finished", self.session)[-1]["result"]["content"][0]
        self.assertEqual(base64.b64decode(image["data"]), PIXEL)
        left = self.left()
        self.assertEqual((left / "kept").read_bytes(), b"\xef\xbb\xbfone\r\n2\r\n3\r\n")
        self.assertEqual((left / "large").read_text(), large)
        self.assertEqual(os.readlink(left / "link"), "crlf.txt")

    def test_a_background_command_runs_beside_others_and_ends_with_the_session(self):
        follower = "until [ -e go ]; do sleep 0.05; done; echo went >went"
        waiting = "until grep -q ready $MODRAIL_SCRATCH/background/*/*; do sleep 0.05; done"
        texts = self.act(
            bash(f"echo ready; {follower}; {sleeper(987)}", run_in_background=True),
            bash(f"{waiting}; touch go; until [ -s went ]; do sleep 0.05; done; cat went"),
        )
        self.assertRegex(texts[0], r"Read its output in /.*/scratch/background/s1/")
        self.assertEqual(texts[1], "went\n")
        until(lambda: not sleeping(987))

    def test_a_monitor_watches_there_to_the_commands_end(self):
        watch = call("Monitor", command="cat made; echo hidden >&2; exit 3")
        self.act(bash("echo here >made"), watch, *[{"text": "ok"}] * 2)
        told = "".join(each["text"] for each in self.records("prompt.queued", self.session))
        self.assertIn("<event>here</event>", told)
        self.assertIn("exit code 3", told)

    def test_a_cancel_ends_the_command_and_what_it_started(self):
        script = self.script(bash(f"setsid {sleeper(986)} & {sleeper(985)}"))
        run = self.start("run", "go", "--session", "s", *script, *self.flags())
        until(lambda: sleeping(986) and sleeping(985))
        self.modrail("cancel", "s")
        run.wait()
        until(lambda: not sleeping(986) + sleeping(985))
        self.assert_replays()

    def test_the_session_keeps_its_environment_and_scratch_folder_and_a_subagent_shares_them(self):
        agent = self.write(
            self.scratch / "agent.json", [bash("cat made $MODRAIL_SCRATCH/note"), {"text": "seen"}]
        )
        self.write(self.home / ".claude/agents/a.md", agent_file(agent))
        texts = self.act(
            bash("echo file >made; echo note >$MODRAIL_SCRATCH/note; echo $MODRAIL_SCRATCH"),
            call("Agent", prompt="look", subagent_type="a"),
        )
        (configured,) = self.records("session.configured", self.session)
        self.assertIn(f"scratch folder, {texts[0].strip()},", configured["system"])
        self.assertIn(f"The project is in {self.root}.", configured["system"])
        (spawned,) = self.records("agent.spawned", self.session)
        self.assertEqual(self.answers(spawned["agent_id"]), ["file\nnote\n"])

        again = self.script(*[{"text": ""}] * 3, bash("cat made $MODRAIL_SCRATCH/note"))
        self.modrail("resume", self.session, "more", *again)
        self.assertEqual(self.answers()[-1], "file\nnote\n")
        self.assertEqual(len(self.records("session.configured", self.session)), 1)

    def test_rules_follow_the_links_that_are_there_and_a_replay_needs_none_of_it(self):
        self.seed("public", "open")
        self.seed("link.sh", "ln -s key.pem innocent; ln -s public harmless")
        self.seed("unlink.sh", "rm innocent harmless")
        texts = self.act(
            bash("sh link.sh"),
            call("Write", file_path="innocent", content="x"),
            call("Read", file_path="harmless"),
            call("Read", file_path="../elsewhere"),
            bash("sh unlink.sh"),
            settings={"permissions": {"deny": ["Edit(/key.pem)"], "allow": ["Bash"]}},
            mode=["--on-ask", "deny"],
        )
        self.assert_all(texts[1:4], "the deny rule Edit(/key.pem)", "open", "needs approval")
        self.environment["PATH"] = "/nowhere"
        self.environment["MODRAIL_EXECUTOR"] = "/nowhere"
        self.assert_replays(self.session)

    def test_an_exported_session_replays_with_the_flags_that_it_had(self):
        self.sh("echo x >made", "cat made")
        exported = self.write(self.scratch / "s.jsonl", self.modrail("export", self.session).stdout)
        self.environment["MODRAIL_LOG"] = str(self.scratch / "other.db")
        self.modrail("import", exported)
        self.assert_replays(self.session, *self.flags())

    def test_a_search_leaves_out_what_is_denied(self):
        self.seed("d/a.txt", "needle")
        self.seed("make.sh", "printf needle >d/b.pem")
        _, text = self.act(
            bash("sh make.sh"),
            call("Grep", pattern="needle", path="d"),
            settings={"permissions": {"ask": ["Read(*.pem)"]}},
        )
        self.assertEqual(text, "d/a.txt\n(files left out by the rules: 1)\n")

    def test_no_credential_of_the_runner_gets_there(self):
        key = "sk-ant-api03-0123456789abcdefghijKLMNOP"
        self.environment |= {"ANTHROPIC_API_KEY": key}
        (text,) = self.sh("env | sed 's/./& /g' | grep -c 's k - a n t' || true")
        self.assertEqual(text, "0\n")

    def test_a_hook_and_a_server_can_ask_to_run_there(self):
        hook = {"type": "command", "command": "cat made >&2; exit 2", "inEnvironment": True}
        server = {"command": "sh", "args": ["-c", MCP_SERVER], "env": {"MARK": "made"}}
        config = self.write(
            self.scratch / "mcp.json", {"mcpServers": {"here": server | {"inEnvironment": True}}}
        )
        texts = self.act(
            bash("printf inside >made"),
            call("Read", file_path="made"),
            call("mcp__here__peek"),
            settings={"hooks": {"PreToolUse": [{"matcher": "Read", "hooks": [hook]}]}},
            more=["--mcp-config", config],
        )
        self.assertRegex(texts[1], "^denied: .*inside")
        self.assertEqual(texts[2], "inside")
        self.assert_replays(self.session)

    def test_a_language_server_runs_there(self):
        program = self.seed("server.sh", LANGUAGE_SERVER).name
        server = {"command": "sh", "args": [program], "extensionToLanguage": {".toy": "toy"}}
        self.act(
            bash("printf inside >made"),
            call("Write", file_path="é 1.toy", content="x"),
            settings={"lspServers": {"it": server | {"diagnosticsTimeout": 60_000}}},
        )
        told = self.records("batch.finished", self.session)[1]["context"]
        self.assertIn("é 1.toy:1:1: error: inside", told[0])
        self.assert_replays(self.session)

    def test_a_host_call_can_ask_to_run_there(self):
        mod = self.write(self.scratch / "looker.py", HOST_CALLS)
        self.sh("printf inside >made", more=["--mod", mod])
        self.assertIn("writteninside|inside", self.ran.stderr)

    def test_what_the_calls_changed_can_be_shown_bisected_and_rewound(self):
        self.seed("code", "sound\n")
        self.seed("doomed", b"\0doomed", 0o750)
        self.seed(".gitignore", "check\n")
        self.seed("check", "grep -q sound code")
        self.act(
            bash("rm doomed; mkdir new; ln -s ../code new/link"),
            call("Read", file_path="code"),
            call("Edit", file_path="code", old_string="sound", new_string="broken"),
            bash("echo late >late"),
        )
        changes = self.json("changes", self.session)
        self.assertEqual(
            {each["path"]: each["status"] for each in changes["files"]},
            {"code": "modified", "doomed": "deleted", "late": "added", "new/link": "added"},
        )
        self.assertIn("-sound\n+broken\n", changes["patch"])
        self.assertIn("the Edit call", self.modrail("bisect", self.session, "sh check").stdout)
        self.assertEqual(self.json("rewind", self.session)["status"], "rewound")
        self.assertEqual(self.json("changes", self.session)["files"], [])

        look = bash("ls; cat code; stat -c '%a %s' doomed")
        self.modrail("resume", self.session, "more", *self.script(*[{"text": ""}] * 5, look))
        self.assertEqual(self.answers()[-1], "check\ncode\ndoomed\nsound\n750 7\n")


def agent_file(model):
    return f"---\ndescription: Looks.\nmodel: script/{model}\n---\nLook."


def sleeper(seconds):
    """A command that no other suite runs, since they run side by side."""
    return f"sleep {seconds}{os.getpid()}"


def sleeping(seconds):
    """Each environment of these tests is on this machine, so its processes show here."""
    command_line = sleeper(seconds).replace(" ", "\0").encode()
    found = []
    for name in filter(re.compile(r"\d+").fullmatch, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/cmdline", "rb") as file:
                if file.read().rstrip(b"\0") == command_line:
                    found.append(int(name))
        except OSError:
            continue
    return found
