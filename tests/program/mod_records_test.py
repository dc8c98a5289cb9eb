"""What the model reads when a script makes or edits the record of a built-in tool."""

from mod_calls_test import WithMod
from project import bash, call

COPY = """const ran = await next(e);
  const result = JSON.parse(JSON.stringify(ran.result).replaceAll('token', 'hidden'));"""


class Records(WithMod):
    def told(self, body, *calls):
        self.play(*calls, flags=[*self.mod(body, "tool.call"), "--allowedTools", "Write"])
        self.assert_replays()
        return [each["result"]["content"][0]["text"] for each in self.records("call.answered")]

    def test_an_edited_record_is_worded_as_the_tool_would(self):
        file = self.write("token.txt", "one\ntoken\nthree\n")
        told = self.told(
            COPY + "return e.tool === 'Grep' ? {...ran, result} : {result};",
            call("Read", file_path=str(file), offset=2, limit=1),
            call("Grep", pattern="token", output_mode="content"),
            call("Glob", pattern="*.txt"),
            call("Write", file_path=str(self.folder / "new"), content="token"),
        )
        self.assertEqual(told[0], "     2\thidden\n(the file has 3 lines; go on with offset 3)")
        self.assertRegex(told[1], r"hidden\.txt:(2:)?hidden\n")
        self.assertRegex(told[2], r"^\S*hidden\.txt$")
        self.assertEqual(told[3], f"Created {self.folder / 'new'}")

    def test_an_image_goes_with_the_record_that_held_it(self):
        file = self.write("dot.gif", b"GIF89a\x01\x00\x01\x00\x00\x00\x00;")
        for session, result, has_image in (
            ("a", "{...ran.result, seen: 1}", True),
            ("b", "'no'", False),
        ):
            body = f"const ran = await next(e); return {{...ran, result: {result}}};"
            flags = self.mod(body, "tool.call")
            self.play(call("Read", file_path=str(file)), flags=flags, session=session)
            self.assertEqual("R0lGOD" in str(self.records("call.answered", session)), has_image)

    def test_a_commit_is_named(self):
        git = "git -c user.name=a -c user.email=a@example.invalid"
        made = f"git init -qb top; {git} commit --allow-empty -m m; git rev-parse --short HEAD"
        body = "const ran = await next(e); await see(ran.result); return ran;"
        flags = [*self.mod(body, "tool.call"), "--allowedTools", "Bash"]
        self.play(bash(made), bash("echo '[top 1234567] m'"), flags=flags)
        first, second = self.seen()
        commit = {"sha": first["stdout"].split()[-1], "kind": "committed", "branch": "top"}
        self.assertEqual(first["gitOperation"], {"commit": commit})
        self.assertNotIn("gitOperation", second)

    def test_a_record_that_a_mod_makes_is_worded_too(self):
        body = """return {result: {
          Read: {type: 'file_unchanged', file: {filePath: e.file_path}},
          WebFetch: {code: 200, result: 'cached', url: e.url},
          Bash: {content: 'of no known shape'}}[e.tool]};"""
        told = self.told(
            body,
            call("Read", file_path="file"),
            call("WebFetch", url="http://127.0.0.1:1/", prompt="what"),
            bash("true"),
        )
        expected = [
            "(the file is as you last read it)",
            "cached",
            '{"content":"of no known shape"}',
        ]
        self.assertEqual(told, expected)


class SpareFields(WithMod):
    def test_one_that_is_handed_to_next_is_ignored_with_one_warning(self):
        body = "return next({...e, ownField: 1});"
        ran = self.play(bash("true"), flags=self.mod(body, "tool.check"))
        self.assertEqual(ran.stderr.count('tool.check takes no "ownField" from next'), 1)
        self.assertEqual(self.records("handler.failed"), [])
        self.assert_replays()
