"""What MCP servers have beside tools, a great number of tools, and servers under subagents."""

import json
import shutil
import unittest

from mcp_servers import BYPASS, WithServers
from project import ROOT, call

EVERYTHING = ROOT / "build/npm/node_modules/.bin/mcp-server-everything"

# Its first argument is "modern" or "legacy", and its second how many tools it has beside "ask",
# which puts its input to the client as a request. It notes each method in the file "got".
SERVER = """
import json, sys
modern, count = sys.argv[1] == "modern", int(sys.argv[2])
def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
def text(words):
    return {"type": "text", "text": words}
def call(given):
    if given["name"] != "ask":
        return {"content": [text("ran " + given["name"])]}
    if not modern:
        send(id="q", **given["arguments"])
        return {"content": [text(json.dumps(json.loads(input())["result"]))]}
    if "inputResponses" in given:
        return {"content": [text(json.dumps(given["inputResponses"]["q"]))]}
    return {"resultType": "input_required", "inputRequests": {"q": given["arguments"]}}
hello = {"capabilities": {"tools": {}, "prompts": {}, "resources": {}}}
tools = [{"name": f"job_{n}", "description": f"Handles the topic t{n}x."} for n in range(count)]
review = {"name": "review", "arguments": [{"name": "file", "required": True}, {"name": "focus"}]}
methods = {
    "server/discover": lambda _: {"supportedVersions": ["2026-07-28"] * modern, **hello},
    "initialize": lambda _: {"protocolVersion": "2025-11-25", **hello},
    "tools/list": lambda _: {"tools": [{"name": "ask"}, *tools]},
    "tools/call": call,
    "prompts/list": lambda _: {"prompts": [review]},
    "prompts/get": lambda given: {"messages": [
        {"role": "user", "content": text("See @private.txt " + json.dumps(given["arguments"]))}]},
    "resources/list": lambda given: {"resources": [{"name": "b", "uri": "n://b"}]}
        if "cursor" in given else {"resources": [{"name": "a", "uri": "n://a"}], "nextCursor": ""},
    "resources/templates/list": lambda _: {
        "resourceTemplates": [{"name": "t", "uriTemplate": "n://{x}"}]},
    "resources/read": lambda given: {
        "contents": [{"uri": given["uri"], "text": "of " + given["uri"]} if given["uri"] != "n://c"
                     else {"uri": "n://c", "mimeType": "text/csv", "blob": "w6ksMQ=="}]},
}
for line in sys.stdin:
    request = json.loads(line)
    print(request["method"], file=open("got", "a"), flush=True)
    if "id" in request:
        send(id=request["id"], result=methods[request["method"]](request.get("params", {})))
"""

FIELDS = {
    "age": {"type": "integer", "minimum": 18},
    "colour": {"oneOf": [{"const": "r", "title": "Red"}, {"const": "g", "title": "Green"}]},
    "name": {"type": "string", "default": "Ann"},
    "note": {"type": "string"},
    "tags": {"type": "array", "items": {"enum": ["a", "b", "c"]}},
}
FORM = {"message": "Who are you?", "requestedSchema": {"properties": FIELDS, "required": ["age"]}}
ELICIT = call("mcp__s__ask", method="elicitation/create", params=FORM)
READ = call("ReadMcpResourceTool", server="s", uri="n://a")


class WithFeatures(WithServers):
    def served(self, generation="modern", tools=0, settings=None, **more):
        words = ["-S", str(self.write("server.py", SERVER)), generation, str(tools)]
        return self.flags({"command": "python3", "args": words, **more}, settings)

    def offered(self, session="s"):
        """The names of the MCP tools and of the search, each time that the model's list changed."""
        lists = [each["tools"] for each in self.records("session.configured", session)]
        names = [[tool["name"] for tool in tools] for tools in lists]
        return [[name for name in each if name.startswith(("mcp__", "ToolS"))] for each in names]


class Resources(WithFeatures):
    def test_they_are_listed_and_read_unasked_and_count_as_external(self):
        self.play(call("ListMcpResourcesTool"), READ, flags=self.served())
        listed, read = self.results()
        self.assertEqual([json.loads(each)["name"] for each in listed.splitlines()], list("abt"))
        self.assertEqual(read, "of n://a")
        origins = [each["result"]["contentOrigin"] for each in self.records("tool.finished")]
        self.assertEqual(origins, ["external"] * 2)
        self.assert_replays()

    def test_a_text_that_comes_as_a_blob_is_read(self):
        self.play(call("ReadMcpResourceTool", server="s", uri="n://c"), flags=self.served())
        self.assertIn("é,1", self.results()[0])

    def test_an_ask_rule_and_a_skill_for_the_server_cover_them(self):
        self.play(READ, flags=self.served(settings={"permissions": {"ask": ["mcp__s"]}}), status=3)
        skill = "---\ndescription: d\ndisallowed-tools: mcp__s__*\n---\nWork."
        self.write(self.home / ".claude/skills/do/SKILL.md", skill)
        self.modrail("run", "/do", "--session", "t", *self.script(READ), *self.served())
        self.assertEqual(self.records("call.denied", "t")[0]["tool"], "ReadMcpResourceTool")

    def test_a_rule_that_denies_the_server_covers_them(self):
        self.play(READ, flags=self.served(settings={"permissions": {"deny": ["mcp__s"]}}))
        self.assertNotIn("resources/read", (self.folder / "got").read_text())


class Prompts(WithFeatures):
    def prompt(self, words, **more):
        return self.modrail("run", words, "--session", "s", *self.script(), *self.served(), **more)

    def test_one_is_a_slash_command_whose_text_attaches_no_file(self):
        self.write("private.txt", "not for the server to attach")
        self.prompt('/mcp__s__review "a b.py" speed and size')
        [told] = self.records("prompt.accepted")[0]["context"]
        self.assertIn('{"file": "a b.py", "focus": "speed and size"}', told)
        self.assertNotIn(b"not for the server", self.stored_bytes())
        self.assert_replays()

    def test_a_wrong_call_gives_the_right_form(self):
        for words in ("/mcp__s__review", "/mcp__s__reviews a"):
            self.assertIn("/mcp__s__review file [focus]", self.prompt(words, status=1).stderr)

    def test_the_prompt_loop_takes_it(self):
        terminal = self.on_terminal("run", "--session", "s", *self.script(), *self.served())
        terminal.expect("> ")
        terminal.type("/mcp__s__review a.py\n")
        terminal.expect("done")
        self.assertIn("prompts/get", (self.folder / "got").read_text())


class Questions(WithFeatures):
    def test_the_roots_are_the_working_directories(self):
        settings = {"permissions": {"additionalDirectories": [str(self.home)]}}
        for generation in ("modern", "legacy"):
            flags = [*BYPASS, *self.served(generation, settings=settings)]
            self.play(call("mcp__s__ask", method="roots/list"), flags=flags, session=generation)
            roots = json.loads(self.results(generation)[0])["roots"]
            self.assertEqual(roots, [{"uri": each.as_uri()} for each in (self.folder, self.home)])

    def test_a_server_that_is_given_a_folder_gets_roots_only_on_request(self):
        self.write("my docs/a.txt", "")
        # The shell takes the folder, so that the server's own arguments stay as they are.
        words = ["-c", 'exec python3 -S "$0" modern 0', str(self.write("server.py", SERVER))]
        entry = {"command": "sh", "args": [*words, "my docs"]}
        for session, more in {"default": {}, "asked": {"roots": True}}.items():
            flags = [*BYPASS, *self.flags(entry | more)]
            self.play(call("mcp__s__ask", method="roots/list"), flags=flags, session=session)
            self.assertEqual(self.folder.as_uri() in self.results(session)[0], bool(more))

    def test_a_folder_is_noticed_within_an_argument(self):
        self.write("my docs/a.txt", "")
        words = ["-c", 'exec python3 -S "$0" modern 0', str(self.write("server.py", SERVER))]
        told = {"--dir=my docs": False, "--dirs=none,my docs": False, "--dir=": True}
        for number, (argument, is_told) in enumerate(told.items()):
            flags = [*BYPASS, *self.flags({"command": "sh", "args": [*words, argument]})]
            self.play(call("mcp__s__ask", method="roots/list"), flags=flags, session=f"s{number}")
            self.assertEqual(self.folder.as_uri() in self.results(f"s{number}")[0], is_told)

    def test_check_names_a_key_that_is_never_read(self):
        flags = self.served(cwd="src", description="Mine")
        [problem] = self.json("check", *flags)["problems"]
        self.assertRegex(str(problem), "mcpServers.s.cwd")

    def test_a_question_may_send_a_person_to_a_page(self):
        page = {"mode": "url", "message": "Pay first.", "url": "https://example.com/pay?n=1"}
        asks = call("mcp__s__ask", method="elicitation/create", params=page)
        flags = [*BYPASS, *self.served("legacy")]
        self.play(asks, flags=flags, session="alone")
        self.assertRegex(self.results("alone")[0], "decline.*example.com/pay.*nobody to ask")
        terminal = self.on_terminal("run", "go", "--session", "s", *flags, *self.script(asks))
        terminal.expect(page["url"])
        terminal.expect("[y/n]")
        terminal.type("y\n")
        self.assertEqual(terminal.finish(), 0)
        self.assertEqual(json.loads(self.results()[0]), {"action": "accept"})
        self.assert_replays()

    def test_a_page_that_a_refusal_names_is_passed_on(self):
        page = {"mode": "url", "message": "Pay first.", "url": "https://example.com/pay"}
        error = {"code": -32042, "message": "Not yet", "data": {"elicitations": [page]}}
        entry = self.stdio('{"id": ID, "error": ' + json.dumps(error) + "}")
        self.play(call("mcp__s__pay"), flags=[*BYPASS, *self.flags(entry)])
        self.assertIn("https://example.com/pay first: Pay first.", self.results()[0])

    def test_with_nobody_there_a_question_is_declined_in_words(self):
        for generation in ("modern", "legacy"):
            self.play(ELICIT, flags=[*BYPASS, *self.served(generation)], session=generation)
            self.assertRegex(self.results(generation)[0], "decline.*Who are you.*nobody to ask")
            self.assert_replays(generation)

    def test_a_person_fills_in_the_form(self):
        for generation in ("modern", "legacy"):
            flags = [*BYPASS, *self.served(generation), *self.script(ELICIT)]
            terminal = self.on_terminal("run", "go", "--session", generation, *flags)
            for shown, prompt, typed in [
                ("Who are you?", "[y/n]", "y"),
                ("age", "answer:", "17"),
                ("minimum is 18", "answer:", "40"),
                ("Green", "number:", "2"),
                ("(Ann)", "answer:", ""),
                ("note", "answer:", ""),
                ("tags", "numbers:", "1 3"),
            ]:
                terminal.expect(shown)
                terminal.expect(prompt)
                terminal.type(typed + "\n")
            self.assertEqual(terminal.finish(), 0)
            content = {"age": 40, "colour": "g", "name": "Ann", "tags": ["a", "c"]}
            answer = json.loads(self.results(generation)[0])
            self.assertEqual(answer, {"action": "accept", "content": content})
            self.assert_replays(generation)


class ManyTools(WithFeatures):
    def test_a_few_are_all_offered(self):
        self.play(flags=self.served(tools=63))
        self.assertEqual(len(self.offered()[-1]), 64)

    def test_what_a_search_loads_stays_through_an_approval_and_a_new_opening(self):
        found = ["ToolSearch", "mcp__s__job_207"]
        search = call("ToolSearch", query="topics t207x", max_results=1)
        self.play(search, call(found[1]), flags=self.served(tools=300), status=3)
        [waiting] = self.records("approval.requested")
        self.modrail("approve", "s", waiting["tool_use_id"])
        self.modrail("resume", "s")
        self.modrail("resume", "s", "more")
        self.assertEqual(self.results()[1], "ran job_207")
        self.assertEqual((self.offered()[0], self.offered()[-1]), (found[:1], found))
        self.assert_replays()

    def test_a_denied_tool_is_neither_found_nor_run(self):
        flags = self.served(tools=99, settings={"permissions": {"deny": ["mcp__s__job_7"]}})
        search = call("ToolSearch", query="select:mcp__s__job_7, mcp__s__job_8")
        self.play(search, call("mcp__s__job_7"), call("mcp__s__job_9"), flags=[*BYPASS, *flags])
        found, ran = self.results()
        self.assertEqual((found.splitlines()[1:], ran), (["- mcp__s__job_8"], "ran job_9"))
        self.assertEqual(self.offered()[-1], ["ToolSearch", "mcp__s__job_8", "mcp__s__job_9"])

    def test_the_settings_can_have_them_all_offered(self):
        for session, more in {
            "entry": {"alwaysLoad": True},
            "variable": {"settings": {"env": {"ENABLE_TOOL_SEARCH": "false"}}},
            "rule": {"settings": {"permissions": {"deny": ["ToolSearch"]}}},
        }.items():
            self.play(flags=self.served(tools=99, **more), session=session)
            self.assertEqual(len(self.offered(session)[-1]), 100)


class Subagents(WithFeatures):
    def test_they_use_their_parents_server_and_leave_it_running(self):
        own = self.write("own.json", [call("mcp__s__job_0"), {"text": "did it"}])
        front = f"---\nname: helper\ndescription: Helps.\nmodel: script/{own}\n---\nHelp.\n"
        self.write(self.home / ".claude/agents/helper.md", front)
        delegate = call("Agent", description="Help", prompt="Help.", subagent_type="helper")
        self.play(delegate, delegate, call("mcp__s__job_0"), flags=[*BYPASS, *self.served(tools=1)])
        got = (self.folder / "got").read_text().split()
        self.assertEqual(
            got, ["server/discover", "tools/list", "prompts/list", *["tools/call"] * 3]
        )
        self.assert_replays()


@unittest.skipUnless(EVERYTHING.exists() and shutil.which("node"), "run scripts/setup --tests")
class TheReferenceServer(WithServers):
    def test_its_prompts_resources_and_roots(self):
        replies = self.script(
            call("ReadMcpResourceTool", server="s", uri="demo://resource/dynamic/text/1"),
            call("mcp__s__get-roots-list"),
            call("mcp__s__trigger-elicitation-request"),
        )
        flags = [*BYPASS, *replies, *self.flags({"command": str(EVERYTHING)})]
        self.modrail("run", "/mcp__s__args-prompt Oslo", "--session", "s", *flags)
        self.assertIn("Oslo", self.records("prompt.accepted")[0]["context"][0])
        resource, roots, question = self.results()
        self.assertIn("Resource 1", resource)
        self.assertIn(self.folder.as_uri(), roots)
        self.assertIn("nobody to ask", question)


if __name__ == "__main__":
    unittest.main()
