"""`changes`: what is in the patch, and that git takes it."""

import os
import random

from history import LINES, History, bash, call, command_hook, edit, files_in, named, read, write

ODD_NAMES = [
    "with space",
    " leading and trailing ",
    'double "quote"',
    "single 'quote'",
    "back\\slash",
    "new\nline",
    "tab\there",
    "accént 日本",
    os.fsdecode(b"latin \xe9\xff"),
    "-dash",
    "a b/star*[x]",
]


class Authors(History):
    def test_bash_write_and_edit(self):
        self.write("edited", LINES)
        self.write("doomed", "doomed\n")
        before = self.copy()
        self.agent(
            "echo made >by-bash; rm doomed",
            write("new/by-write", "written\n"),
            read("edited"),
            edit("edited", "line 7\n", "seven\n"),
        )
        self.assertEqual(
            self.changed(),
            {
                "by-bash": "added",
                "doomed": "deleted",
                "new/by-write": "added",
                "edited": "modified",
            },
        )
        self.assertEqual(self.json("changes", "s")["patch"].encode(), self.patch())
        self.assert_patch_leads_here(before)
        self.assert_replays()

    def test_a_command_that_fails_counts_too(self):
        self.agent("echo half >done; exit 3", may_fail=True)
        self.assertEqual(self.changed(), {"done": "added"})

    def test_a_formatter_after_a_write_is_part_of_that_call(self):
        before = self.copy()
        formatter = command_hook("PostToolUse", "Write", "sed -i s/ugly/pretty/ code")
        self.agent(named("written", write("code", "ugly\n")), flags=formatter)
        self.assertEqual(self.text("code"), "pretty\n")
        self.assert_patch_leads_here(before, "--call", "written")
        self.rewind()
        self.assertEqual(self.files(), {})

    def test_a_hook_after_a_write_that_changes_another_file(self):
        self.write("other", "ugly\n")
        formatter = command_hook("PostToolUse", "Write", "sed -i s/ugly/pretty/ code other")
        self.agent(write("code", "ugly\n"), flags=formatter)
        self.assertEqual(self.changed(), {"code": "added", "other": "modified"})

    def test_a_subagents_work_belongs_to_the_call_of_agent(self):
        before = self.copy()
        helper = self.subagent(named("inner", bash("echo a >by-bash")), write("by-write", "b\n"))
        self.agent("echo c >early", named("outer", helper), "echo d >late")
        self.assertEqual(self.changed("--call", "outer"), {"by-bash": "added", "by-write": "added"})
        self.assert_patch_leads_here(before)
        self.rewind("--before", "outer")
        self.assertEqual(list(self.files()), ["early"])

    def test_a_persons_changes_are_left_out_even_in_the_same_file(self):
        self.write("shared", LINES)
        before = self.copy()
        self.agent("sed -i 's/^line 2$/two/' shared")
        self.replace("shared", "line 10\n", "mine\n")
        self.write("own", "mine\n")
        self.agent("sed -i 's/^line 19$/nineteen/' shared")
        self.write("later", "mine\n")
        self.assertEqual(self.changed(), {"shared": "modified"})
        self.apply(self.patch(), before)
        expected = LINES.replace("line 2\n", "two\n").replace("line 19\n", "nineteen\n")
        self.assertEqual((before / "shared").read_text(), expected)

    def test_what_a_person_saves_while_a_call_waits_for_approval_is_theirs(self):
        self.play(named("asked", bash("touch made")), flags=["--on-ask", "suspend"], status=3)
        self.write("own", "mine\n")
        self.modrail("approve", "s", "asked")
        self.modrail("resume", "s")
        self.assertEqual(self.changed(), {"made": "added"})

    def test_what_the_agent_changed_back_is_no_change(self):
        self.write("file", "one\n")
        self.agent("echo two >file; touch passing", "echo one >file; rm passing")
        self.assertEqual((self.changed(), self.patch()), ({}, b""))

    def test_a_change_that_keeps_the_size_and_the_time_is_seen(self):
        self.write("file", "one\n")
        os.utime(self.folder / "file", (1e9, 1e9))
        self.agent("touch other", named("sly", bash("echo two >file; touch -d @1000000000 file")))
        self.assertEqual(self.changed("--call", "sly"), {"file": "modified"})

    def test_a_read_only_call_records_no_snapshot(self):
        self.write("file", "needle\n")
        self.agent(read("file"), call("Glob", pattern="*"), call("Grep", pattern="needle"))
        self.assertEqual((self.snapshots(), self.stored(), self.changed()), ([], b"", {}))
        self.agent("touch made")
        tree = self.snapshots()[-1]["tree"]
        listing = self.person(f"git --git-dir '{self.store()}' ls-tree -r --name-only {tree}:files")
        self.assertEqual(listing.split(), ["file", "made"])


class Flags(History):
    def setUp(self):
        super().setUp()
        self.agent(*[named(name, bash(f"echo {name} >{name}")) for name in ("a", "b", "c")])

    def test_one_call_or_a_range_of_records(self):
        first, second = self.seq_of("a"), self.seq_of("b")
        self.assertEqual(list(self.changed("--call", "b")), ["b"])
        self.assertEqual(list(self.changed("--from", first)), ["b", "c"])
        self.assertEqual(list(self.changed("--to", second)), ["a", "b"])
        self.assertEqual(list(self.changed("--from", first, "--to", second)), ["b"])

    def test_a_range_may_name_the_record_in_which_a_tool_finished(self):
        finished = self.seq_of("b", "tool.finished")
        self.assertEqual(list(self.changed("--to", finished)), ["a", "b"])
        self.assertEqual(list(self.changed("--from", finished)), ["c"])

    def test_stat_has_a_line_for_each_file(self):
        text = self.patch("--stat").decode()
        self.assertRegex(text, r"\Aadded +\+1 -0 +a\nadded +\+1 -0 +b\nadded +\+1 -0 +c\n")
        self.assertNotIn("diff --git", text)

    def test_what_a_rewind_has_undone_is_only_shown_for_its_call(self):
        self.rewind("--before", "b")
        self.assertEqual(list(self.changed()), ["a"])
        self.assertEqual(list(self.changed("--call", "c")), ["c"])
        self.rewind("--undo")
        self.assertEqual(list(self.changed()), ["a", "b", "c"])

    def test_what_does_not_exist_is_named(self):
        for words in (["absent"], ["s", "--call", "absent"]):
            ran = self.modrail("changes", *words, status=None)
            self.assertIn(ran.returncode, (1, 2))
            self.assertIn("absent", ran.stderr)


class RoundTrip(History):
    def assert_round_trip(self, command, folder=None):
        """The patch leads from before the command to after it, and a rewind leads back."""
        folder = folder or self.folder
        copy, before = self.copy(folder), files_in(folder)
        script = self.write(self.scratch / "work.sh", os.fsencode(command))
        self.agent(f"bash -e {script}", cwd=folder)
        after = files_in(folder)
        self.assertNotEqual(after, before)
        self.assert_patch_leads_here(copy, folder=folder)
        files = self.json("changes", "s")["files"]
        self.rewind(cwd=folder)
        self.assertEqual(files_in(folder), before)
        self.rewind("--undo", cwd=folder)
        self.assertEqual(files_in(folder), after)
        return files


class Kinds(RoundTrip):
    def test_binary_files(self):
        noise = random.Random(1).randbytes(100_000)
        for name in ("grows", "goes", "becomes-text"):
            self.write(name, b"\0" + noise + name.encode())
        self.write("becomes-binary", "text\n")
        self.assert_round_trip(
            r"""printf '\0\377' >>grows; rm goes; echo text >becomes-text
            printf '\0\1' >becomes-binary; printf '\0new' >new; printf 'caf\351\n' >latin"""
        )

    def test_links(self):
        self.write("folder/file", "one\n")
        self.person("ln -s folder/file turns; ln -s folder goes")
        self.assert_round_trip(
            "ln -sfn nowhere turns; rm goes; ln -s folder new; ln -s ../home out; ln -s loop loop"
        )

    def test_each_kind_of_path_becomes_each_other(self):
        makers = {
            "file": "echo {0} >{0}",
            "link": "ln -s target-of-{0} {0}",
            "folder": "mkdir {0}; echo in {0} >{0}/inner",
        }
        commands = []
        for old in makers:
            for new in makers.keys() - {old}:
                name = f"{old}-to-{new}"
                self.person(makers[old].format(name))
                commands.append(f"rm -r {name}; " + makers[new].format(name))
        self.assert_round_trip("\n".join(commands))

    def test_modes(self):
        self.write("gains", "gains\n")
        self.write("loses", "loses\n", 0o755)
        self.write("both", "both\n")
        self.write("private", "private\n")
        self.assert_round_trip(
            """chmod +x gains both; chmod -x loses; echo more >>both; chmod 600 private
            echo new >new; chmod +x new"""
        )

    def test_renames(self):
        self.write("plain", "the same\n" * 9)
        self.write("touched", LINES)
        self.write("left", "left\n" * 9)
        self.write("right", "right\n" * 9)
        files = self.assert_round_trip(
            """mkdir to; mv plain to/plain; mv touched retouched; echo more >>retouched
            mv left spare; mv right left; mv spare right"""
        )
        self.assertIn({"path": "to/plain", "status": "renamed", "old_path": "plain"}, files)

    def test_empty_files(self):
        self.write("fills", "")
        self.write("empties", "text\n")
        self.assert_round_trip("echo other >fills; : >empties; touch new")

    def test_an_empty_file_that_goes(self):
        self.write("goes", "")
        self.assert_round_trip("rm goes")

    def test_ends_of_lines(self):
        self.write("gains", "one\ntwo")
        self.write("loses", "one\ntwo\n")
        self.write("lacks", "one\ntwo")
        self.write("windows", "one\r\ntwo\r\n")
        self.write("converted", "one\r\ntwo\r\n")
        self.assert_round_trip(
            r"""echo >>gains; printf 'one\ntwo' >loses; printf 'one\n2' >lacks
            printf 'one\r\n2\r\n' >windows; printf 'one\ntwo\n' >converted; printf 'a\rb' >new"""
        )

    def test_odd_names(self):
        for folder in ("changed", "deleted", "renamed", "binary", "mode"):
            for name in ODD_NAMES:
                self.write(f"{folder}/{name}", os.fsencode(f"{folder} {name}\n" * 3))
        self.assert_round_trip(
            r"""cp -r changed added; mv renamed moved; rm -r deleted
            find added -type f -exec sh -c 'echo "$1" | cksum >"$1"' - {} \;
            find changed -type f -exec sh -c 'echo more >>"$1"' - {} \;
            find binary -type f -exec sh -c 'head -c 3 /dev/zero >>"$1"' - {} \;
            find mode -type f -exec chmod +x {} +"""
        )

    def test_empty_files_with_odd_names(self):
        for name in ODD_NAMES:
            self.write(self.scratch / "empty" / name, "")
        self.assert_round_trip("cp -r ../empty .")


class Repositories(RoundTrip):
    def repositories(self):
        """Every .git, with the times of its files."""
        found = {}
        for top in self.scratch.rglob(".git"):
            for path in (top, *top.rglob("*")):
                found[path] = (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
        self.assertTrue(found)
        return found

    def assert_covers(self, command, paths, folder=None):
        before = self.repositories()
        files = self.assert_round_trip(command, folder)
        self.assertEqual({each["path"] for each in files}, paths)
        self.assertEqual(self.repositories(), before)

    def test_a_repository_with_staged_and_untracked_work(self):
        self.write("tracked", "one\n")
        self.commit_all()
        self.person("echo staged >>tracked; git add tracked; echo more >>tracked; echo own >own")
        self.assert_covers("echo agent >>tracked; rm own; echo x >new", {"tracked", "own", "new"})

    def test_a_repository_whose_attributes_would_convert_the_files(self):
        self.write(".gitattributes", "*.txt text eol=crlf ident\n")
        self.write("a.txt", "$Id: kept $\r\nmixed\n")
        self.commit_all()
        before = self.files()
        self.agent("echo other >a.txt")
        self.rewind()
        self.assertEqual(self.files(), before)

    def test_a_subfolder_of_a_repository(self):
        self.write(".gitignore", "*.log\n")
        self.write("part/file", "one\n")
        self.commit_all()
        self.assert_covers("echo two >file", {"file"}, self.folder / "part")
        self.agent("echo x >run.log", cwd=self.folder / "part")
        self.assertEqual(self.left_out(), {"run.log": "ignored"})

    def test_nested_repositories_with_and_without_commits(self):
        self.commit_all()
        self.write("full/file", "one\n")
        self.write("fresh/file", "one\n")
        self.commit_all(self.folder / "full")
        self.person("git init -q fresh")
        self.assert_covers("echo two | tee full/file fresh/file", {"full/file", "fresh/file"})

    def test_a_submodule(self):
        self.commit_all(self.write(self.scratch / "library/file", "one\n").parent)
        self.commit_all()
        self.person("git submodule -q add ../library library; git commit -qm library")
        self.assert_covers(
            "echo two >library/file; echo x >library/new", {"library/file", "library/new"}
        )

    def test_a_linked_worktree(self):
        self.write("file", "one\n")
        self.commit_all()
        self.person("git worktree add -q ../linked; echo '*.log' >.git/info/exclude")
        linked = self.scratch / "linked"
        self.assert_covers("echo two >file", {"file"}, linked)
        self.agent("echo x >run.log", cwd=linked)
        self.assertEqual(self.left_out(), {"run.log": "ignored"})
        self.assertEqual(self.text("file"), "one\n")

    def test_an_ignored_file_counts_if_it_is_tracked(self):
        self.write(".gitignore", "*.lock\nbuild/\n")
        for name in ("a.lock", "b.lock", "build/kept", "build/made"):
            self.write(name, f"{name}\n")
        self.commit_all()
        self.person("git add -f a.lock build/kept; git commit -qm forced")
        self.assert_covers("echo two | tee a.lock build/kept", {"a.lock", "build/kept"})
        self.assertEqual(self.left_out(), {"b.lock": "ignored", "build/made": "ignored"})
