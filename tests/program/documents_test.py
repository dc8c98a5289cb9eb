"""Read of PDFs and notebooks, and NotebookEdit."""

import base64
import json

from documents import PIXEL, notebook, pdf
from project import bash, call
from providers import WithProvider
from responses_test import said, stream
from ruled import Ruled

EDITS = ["--permission-mode", "acceptEdits"]


def read(path, **more):
    return call("Read", file_path=path, **more)


def edit(source="", path="n.ipynb", **more):
    return call("NotebookEdit", notebook_path=path, new_source=source, **more)


def as_jupyter_writes(value):
    return json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False) + "\n"


class Pdfs(WithProvider):
    def parts_sent(self):
        return self.last.body["messages"][-1]["content"][0]["content"]

    def test_a_model_without_document_input_reads_the_text_in_parts(self):
        self.write("a é.pdf", pdf(*[f"words {number}" for number in range(1, 13)]))
        ranges = ["11-", "2", "13", "1-21", "3-2", "x"]
        self.play(read("a é.pdf"), *[read("a é.pdf", pages=each) for each in ranges])
        first, rest, one, beyond = self.results()
        self.assertIn("[Page 10 of 12]\nwords 10", first)
        self.assertTrue(first.endswith('(go on with pages "11-12")'))
        self.assertEqual(rest, "[Page 11 of 12]\nwords 11[Page 12 of 12]\nwords 12")
        self.assertNotIn("words 3", one)
        self.assertIn("it ends at page 12", beyond)
        self.assertEqual(self.modrail("show", "s").stdout.count("Invalid input for Read"), 3)
        self.assert_replays()

    def test_a_page_without_text_is_shown_as_a_picture(self):
        self.write("a.pdf", pdf("words", ""))
        self.play(read("a.pdf"))
        parts = self.records("tool.finished")[0]["result"]["content"]
        self.assertEqual([each["type"] for each in parts], ["text", "text", "image"])
        self.assertTrue(base64.b64decode(parts[2]["data"]).startswith(b"\xff\xd8\xff"))

    def test_a_damaged_file_and_a_missing_program_are_named(self):
        self.write("a.pdf", "%PDF-1.4\nnothing")
        self.play(read("a.pdf"))
        self.assertIn("damaged or needs a password", self.results()[0])
        self.environment["PATH"] = str(self.home)
        self.play(read("a.pdf"), session="bare")
        self.assertIn("poppler-utils", self.results("bare")[0])

    def test_anthropic_gets_a_short_document_whole_and_pictures_of_pages(self):
        self.write("a.pdf", pdf("one", "two"))
        self.serve(read("a.pdf"), {"text": "ok"}, read("a.pdf", pages="2"))
        self.ask()
        document = self.parts_sent()[1]
        self.assertEqual(document["type"], "document")
        self.assertEqual(base64.b64decode(document["source"]["data"]).decode(), pdf("one", "two"))
        self.ask()
        self.assertEqual([each["type"] for each in self.parts_sent()], ["text", "image"])
        self.serve(provider="openai")
        self.ask()
        self.assertIn("takes no PDF", self.last.text)
        self.assertNotIn(document["source"]["data"], self.last.text)

    def test_the_responses_api_gets_it_as_a_file(self):
        self.write("a.pdf", pdf("one"))
        item = {"type": "function_call", "call_id": "c", "name": "Read"}
        asks = stream({**item, "arguments": '{"file_path": "a.pdf"}'})
        self.serve(asks, stream(said("ok")), provider="openai")
        self.write(".modrail/settings.json", {"mods": {"openai": {"api": "responses"}}})
        self.ask("--trust")
        part = self.last.body["input"][-1]["output"][1]
        self.assertEqual(part["type"], "input_file")
        self.assertTrue(part["file_data"].startswith("data:application/pdf;base64,JVBER"))


class Notebooks(Ruled):
    def setUp(self):
        super().setUp()
        self.file = self.write("n.ipynb", as_jupyter_writes(notebook()))

    def test_cells_are_read_with_their_outputs_and_images(self):
        self.write("broken.ipynb", '{"cells": [')
        self.play(read("n.ipynb"), read("n.ipynb", limit=1), read("broken.ipynb"))
        whole, first, broken = self.results()
        self.assertEqual(
            whole,
            "[markdown cell a]\n# Café\ntext\n[code cell b]\nprint(1)\n"
            "[output]\nprinted\n[output]\na figure\n[output]\nE: v\nat\n",
        )
        self.assertEqual(self.records("tool.finished")[0]["result"]["content"][1]["data"], PIXEL)
        self.assertIn("has 2 cells; go on with offset 2", first)
        self.assertIn('1\t{"cells": [', broken)

    def test_a_rich_output_is_shown_in_the_place_of_its_class(self):
        plain = {"text/plain": ["<IPython.core.display.Any object>"]}
        forms = [{"text/markdown": ["# Hi"]}, {"text/latex": "$x$"}, {"application/json": {"k": 1}}]
        outputs = [{"output_type": "display_data", "data": plain | each} for each in forms]
        self.write("n.ipynb", {"cells": [{"cell_type": "code", "outputs": outputs}]})
        self.play(read("n.ipynb"))
        self.assertIn('[output]\n# Hi\n[output]\n$x$\n[output]\n{"k":1}', self.results()[0])

    def test_edits_leave_the_file_as_jupyter_would_and_can_be_undone(self):
        self.play(
            edit("x = 1\ny = 2", cell_id="b"),
            edit("top", edit_mode="insert", cell_type="code"),
            edit(cell_id="a", edit_mode="delete"),
            edit("end", edit_mode="insert", cell_type="markdown", cell_id="cell-1"),
            flags=EDITS,
        )
        edited = json.loads(self.file.read_bytes())
        self.assertEqual(self.file.read_text(), as_jupyter_writes(edited))
        top, changed, end = edited["cells"]
        cleared = {"outputs": [], "execution_count": None, "source": ["x = 1\n", "y = 2"]}
        self.assertEqual(changed, notebook()["cells"][1] | cleared)
        self.assertEqual((top["source"], top["outputs"], end["source"]), (["top"], [], ["end"]))
        self.assertNotEqual(top["id"], end["id"])
        self.assertNotIn("outputs", end)
        self.assertEqual(self.json("changes", "s")["files"][0]["path"], "n.ipynb")
        self.assert_replays()
        self.modrail("rewind", "s")
        self.assertEqual(self.file.read_text(), as_jupyter_writes(notebook()))

    def test_another_style_and_an_older_format_are_kept(self):
        def saved(*sources):
            cells = [{"cell_type": "markdown", "metadata": {}, "source": [s]} for s in sources]
            text = json.dumps({"nbformat": 4, "nbformat_minor": 0, "cells": cells}, indent=2)
            return ("\ufeff" + text).replace("\n", "\r\n").encode()

        self.write("n.ipynb", saved("one"))
        more = edit("two", edit_mode="insert", cell_type="markdown", cell_id="cell-0")
        self.play(more, flags=EDITS)
        self.assertEqual(self.file.read_bytes(), saved("one", "two"))

    def test_what_cannot_be_done_changes_nothing(self):
        self.write("other.json", "{}")
        calls = [
            (edit(cell_id="z"), 'no cell "z"'),
            (edit(), "give its cell_id"),
            (edit(edit_mode="insert"), "give its cell_type"),
            (edit(path="missing.ipynb", cell_id="a"), "does not exist"),
            (edit(path="other.json", cell_id="a"), "no notebook"),
            (read("n.ipynb", limit=1), ""),
            (bash("echo >> n.ipynb"), ""),
            (edit(cell_id="a"), "Read it again"),
        ]
        answers = self.answers([each for each, _ in calls], mode="bypassPermissions")
        for (_, text), (_, wanted) in zip(answers, calls, strict=True):
            self.assertIn(wanted, text)
        self.assertEqual(json.loads(self.file.read_bytes()), notebook())

    def test_it_is_under_the_rules_for_edits(self):
        (self.folder / "link.ipynb").symlink_to("locked.ipynb")
        self.expect(
            runs=[edit(cell_id="a")],
            asks=[edit(path="other.ipynb", cell_id="a")],
            refused=[edit(path="locked.ipynb"), edit(path="link.ipynb")],
            allow=["Edit(n.ipynb)"],
            deny=["Edit(locked.ipynb)"],
        )
        self.expect(refused=[edit(cell_id="a")], mode="plan")
