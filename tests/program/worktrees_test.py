"""Subagents in git worktrees, and registrations that must not end a mod's start."""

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


class Worktrees(WithAModel):
    def git(self, *words):
        words = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *words]
        return subprocess.check_output(words, cwd=self.folder, env=self.environment, text=True)

    def commit(self):
        self.git("init", "-q")
        self.git("commit", "-q", "--allow-empty", "-m", "first")

    def worktrees(self):
        return list(self.folder.glob(".claude/worktrees/*"))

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

    def test_a_deny_rule_covers_the_copy_unless_it_names_the_whole_path(self):
        self.commit()
        rules = ["Edit(/prod/**)", f"Edit(/{self.folder}/source/**)"]
        self.write(".claude/settings.json", {"permissions": {"deny": rules}})
        writes = [call("Write", file_path=f"{each}/a", content="") for each in ("prod", "source")]
        self.replies = [delegate(isolation="worktree"), *writes]
        self.run_once()
        self.assertEqual([each.parent.name for each in self.worktrees()[0].glob("*/a")], ["source"])
        self.assert_replays()

    def test_no_subagent_starts_without_a_commit_or_against_a_rule(self):
        self.write(".claude/settings.json", {"permissions": {"deny": ["Bash(git worktree *)"]}})
        for count in (1, 2):
            self.replies = [delegate(isolation="worktree")]
            self.run_once()
            self.assertEqual(self.told().count("none could be made"), count)
            self.commit()
        self.assertEqual((self.worktrees(), self.records("agent.spawned")), ([], []))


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
