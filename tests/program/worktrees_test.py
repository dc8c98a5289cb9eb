"""Subagents in git worktrees, and registrations that must not end a mod's start."""

import re
import subprocess

from mod_session_test import WithAModel
from project import bash, call

AT_START = """on('session.start', async ($, e, next) => {
  %s
  await $.tool.register({name: 'last', description: 'Comes last'});
  return next(e);
});"""


def delegate(**more):
    return call("Agent", prompt="work", description="Works", **more)


class InRepository(WithAModel):
    def git(self, *words):
        words = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *words]
        return subprocess.check_output(words, cwd=self.folder, env=self.environment, text=True)

    def commit(self):
        self.git("init", "-q")
        self.git("commit", "-q", "--allow-empty", "-m", "first")

    def worktrees(self):
        return list(self.folder.glob(".claude/worktrees/*"))


class Worktrees(InRepository):
    def test_work_stays_there_and_the_parent_is_told(self):
        self.commit()
        self.replies = [delegate(isolation="worktree"), bash("touch new")]
        self.run_once()
        [worktree] = self.worktrees()
        self.assertTrue((worktree / "new").exists())
        self.assertFalse(self.exists("new"))
        self.assertIn(f"on the branch worktree-{worktree.name}", self.told())
        self.assert_replays()

    def test_one_of_a_mods_type_is_removed_if_it_is_unused(self):
        self.commit()
        agent = "{name: 'loner', description: 'Works', prompt: 'Work.', isolation: 'worktree'}"
        self.mod(AT_START % f"await $.agent.register({agent});")
        self.replies = [delegate(subagent_type="m:loner"), bash("git rev-parse --git-dir")]
        self.run_once()
        self.assertIn(".git/worktrees/sub-", self.told(2))
        self.assertEqual(self.worktrees(), [])
        self.assertNotIn("worktree-", self.git("branch") + self.told())
        self.assert_replays()

    def test_one_with_only_ignored_work_stays(self):
        self.commit()
        self.write(".git/info/exclude", "report\n")
        self.replies = [delegate(isolation="worktree"), bash("touch report")]
        self.run_once()
        self.assertTrue((self.worktrees()[0] / "report").exists())

    def test_none_stays_after_a_refusal(self):
        self.commit()
        self.mod("on('agent.spawn', async ($, e, next) => (await next(e), {deny: 'no'}));")
        self.replies = [delegate(isolation="worktree")]
        self.run_once()
        self.assertEqual(self.worktrees(), [])
        self.assertNotIn("worktree-", self.git("branch"))
        self.assert_replays()

    def test_none_stays_after_the_refusal_of_a_mods_subagent(self):
        self.commit()
        refusal = "on('agent.spawn', async ($, e, next) => (await next(e), {deny: 'no'}));"
        self.flags += [
            "--mod",
            str(self.write("first.js", f"export const register = (on) => {{{refusal}}};")),
        ]
        self.mod(
            """on('prompt.submit', async ($, e, next) => {
              const type = {name: 'loner', description: 'd', prompt: 'p', isolation: 'worktree'};
              await $.agent.register(type);
              await $.agent.spawn({subagentType: 'm:loner', prompt: 'work'}).catch(() => {});
              return next(e);
            });"""
        )
        self.flags += ["--mod", "mod/m.js"]
        self.run_once()
        self.assertIn(b"git worktree add", self.stored_bytes())
        self.assertEqual((self.worktrees(), self.records("agent.spawned")), ([], []))
        self.assertNotIn("worktree-", self.git("branch"))
        self.assert_replays()

    def test_a_deny_rule_covers_the_copy_whatever_its_anchor(self):
        self.commit()
        rules = ["Edit(/prod/**)", f"Edit(/{self.folder}/source/**)"]
        self.write(".claude/settings.json", {"permissions": {"deny": rules}})
        writes = [
            call("Write", file_path=f"{each}/a", content="") for each in ("prod", "source", "free")
        ]
        self.replies = [delegate(isolation="worktree"), *writes]
        self.run_once()
        self.assertEqual([each.parent.name for each in self.worktrees()[0].glob("*/a")], ["free"])
        self.assert_replays()

    def test_it_edits_only_its_copy(self):
        self.commit()
        writes = [call("Write", file_path=str(e), content="") for e in (self.folder / "a", "b")]
        self.replies = [delegate(isolation="worktree"), *writes]
        self.run_once()
        self.assertFalse(self.exists("a"))
        self.assertTrue((self.worktrees()[0] / "b").exists())
        self.assert_replays()
        self.assert_replays(self.records("agent.spawned")[0]["agent_id"])

    def test_no_subagent_starts_without_a_commit_or_against_a_rule(self):
        self.write(".claude/settings.json", {"permissions": {"deny": ["Bash(git worktree *)"]}})
        for count in (1, 2):
            self.replies = [delegate(isolation="worktree")]
            self.run_once()
            self.assertEqual(self.told().count("none could be made"), count)
            self.commit()
        self.assertEqual((self.worktrees(), self.records("agent.spawned")), ([], []))


class MainAgent(InRepository):
    def offered(self):
        self.run_once()
        return [
            e["name"] for e in self.server.requests[-1].body["tools"] if "Worktree" in e["name"]
        ]

    def approve(self, waiting, **more):
        self.modrail("approve", "s", re.search(r"approve s (\w+)", waiting.stderr)[1])
        return self.modrail("resume", "s", **more)

    def test_the_tools_are_offered_only_in_a_repository(self):
        self.assertEqual(self.offered(), [])
        self.commit()
        self.assertEqual(self.offered(), ["EnterWorktree", "ExitWorktree"])
        self.assert_replays()

    def test_the_stay_outlasts_the_process_and_work_is_not_lost(self):
        self.commit()
        self.replies = [call("EnterWorktree", name="a/b")]
        self.run_once()
        self.replies = [
            call("Write", file_path="new", content=""),
            call("Write", file_path=str(self.folder / "astray"), content=""),
            call("ExitWorktree", action="remove"),
            call("ExitWorktree", action="keep"),
            bash("touch back"),
        ]
        self.run_once()
        names = [".claude/worktrees/a+b/new", "astray", "back"]
        self.assertEqual([self.exists(each) for each in names], [True, False, True])
        self.assertIn("it may hold work", self.told())
        self.assert_replays()

    def test_neither_a_cd_nor_a_subagent_edits_the_project_until_it_has_left(self):
        self.commit()
        a, b, c = (call("Write", file_path=str(self.folder / e), content="") for e in "abc")
        self.replies = [call("EnterWorktree"), delegate(), a, {"text": "refused"}]
        self.replies += [bash("cd ../../.."), b, call("ExitWorktree", action="keep"), c]
        self.run_once()
        self.assertEqual([self.exists(each) for each in "abc"], [False, False, True])
        self.assert_replays()

    def test_a_subagent_does_not_go_on_in_one_that_was_removed(self):
        self.commit()
        self.replies = [call("EnterWorktree"), delegate(name="ann"), {"text": "first"}]
        self.replies.append(call("ExitWorktree", action="remove"))
        self.run_once()
        # The two agents share these replies, and it must not matter who takes which.
        self.replies = [call("SendMessage", to="ann", message="more")]
        self.replies += [call("Write", file_path=each, content="") for each in "abcd"]
        self.run_once()
        self.assertEqual([self.exists(each) for each in "abcd"], [True] * 4)
        self.assert_replays()

    def test_it_removes_only_what_it_has_made_and_no_older_branch(self):
        self.commit()
        self.git("branch", "worktree-w")
        enter = call("EnterWorktree", name="w")
        discard = call("ExitWorktree", action="remove", discard_changes=True)
        self.replies = [enter, call("ExitWorktree", action="keep")]
        self.replies += [call("EnterWorktree", path=".claude/worktrees/w"), discard]
        self.run_once()
        self.assertIn("on the branch worktree-w-2", self.told())
        self.assertEqual(self.worktrees(), [])
        self.git("worktree", "add", "-q", ".claude/worktrees/w", "worktree-w")
        self.replies = [enter, discard]
        self.run_once()
        self.assertIn("this session did not make it", self.told())
        self.assertEqual(len(self.worktrees()), 1)
        self.assert_replays()

    def test_making_one_and_discarding_work_wait_for_approval(self):
        self.commit()
        self.flags[-1] = "acceptEdits"
        self.replies = [
            call("EnterWorktree"),
            call("Write", file_path="new", content=""),
            call("ExitWorktree", action="remove", discard_changes=True),
        ]
        waiting = self.run_once(status=3)
        self.assertEqual(self.worktrees(), [])
        waiting = self.approve(waiting, status=3)
        self.assertTrue((self.worktrees()[0] / "new").exists())
        self.approve(waiting)
        self.assertEqual(self.worktrees(), [])
        self.assert_replays()

    def test_a_bad_name_or_path_enters_none(self):
        self.commit()
        self.write("plain/a", "")
        wrong = [{"name": each} for each in ("../x", ".git", "a b", "a;b", "a" * 65)]
        wrong += [{"path": "plain"}, {"path": "."}, {"name": "a", "path": "plain"}]
        self.replies = [call("EnterWorktree", **each) for each in wrong]
        self.run_once()
        self.assertEqual((self.told().count("No worktree was entered"), self.worktrees()), (8, []))


class Copies(InRepository):
    """The worktree `trees/v` is known only to git."""

    def setUp(self):
        super().setUp()
        self.write("secret.md", "<secret>")
        self.write("plain.md", "<plain>")
        self.git("init", "-q")
        self.git("add", "-A")
        self.commit()
        self.git("worktree", "add", "-q", "trees/v")

    def test_instructions_import_no_copy_of_what_is_denied(self):
        self.write("CLAUDE.md", "@trees/v/secret.md @trees/v/plain.md")
        denied = {"permissions": {"deny": ["Read(/secret.md)"]}}
        self.write(".claude/settings.json", denied)
        self.run_once()
        self.assertIn(b"<plain>", self.stored_bytes())
        self.assertNotIn(b"<secret>", self.stored_bytes())

    def test_a_hooks_condition_covers_the_copy(self):
        hook = {"type": "command", "command": "exit 2", "if": "Edit(/secret.md)"}
        self.write(".claude/settings.json", {"hooks": {"PreToolUse": [{"hooks": [hook]}]}})
        for name in ("secret.md", "plain.md"):
            (self.folder / "trees/v" / name).unlink()
            self.replies.append(call("Write", file_path=f"trees/v/{name}", content=""))
        self.run_once()
        self.assertEqual([e.name for e in self.folder.glob("trees/v/*.md")], ["plain.md"])
        self.assert_replays()


class Registrations(WithAModel):
    def test_what_modrail_lacks_costs_a_mod_nothing_else(self):
        self.mod(
            AT_START
            % """const agent = (name, more) => $.agent.register({name, description: 'd', ...more});
            await agent('free', {permissionMode: 'acceptEdits', skills: ['x'], effort: 50});
            await agent('planner', {permissionMode: 'plan'});
            await agent('far', {isolation: 'remote'});
            const inputSchema = {properties: {a: {type: 'string', required: true}}};
            await $.tool.register({name: 'loose', description: 'd', inputSchema});"""
        )
        warnings = self.run_once().stderr
        self.assertRegex(warnings, '(?s)"skills".*m:planner is left out.*m:far is left out')
        tools = {each["name"]: each for each in self.server.requests[0].body["tools"]}
        self.assertLessEqual({"mcp__m__loose", "mcp__m__last"}, tools.keys())
        self.assertIn("m:free", tools["Agent"]["description"])
        self.assertNotRegex(tools["Agent"]["description"], "m:planner|m:far")
        self.assert_replays()
