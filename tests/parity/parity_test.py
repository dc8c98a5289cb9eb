"""modrail does in each scenario what Claude Code did, but for the documented differences."""

import re
import unittest

import outcomes
from project import ROOT
from scenarios import SCENARIOS, SUBJECTS
from stage import Modrail, can_contain, can_overlay, perform_all


def documented_topics():
    page = (ROOT / "docs/hooks-and-rules.md").read_text(encoding="utf-8")
    table = page.split("## Differences from Claude Code")[1].split("\n## ")[0]
    return re.findall(r"^\| (?!Topic \|)(.+?) \|", table, re.MULTILINE)


class Table(unittest.TestCase):
    def test_each_scenario_has_an_outcome_of_its_own(self):
        recorded = outcomes.load()["outcomes"]
        names = [each.name for each in SCENARIOS]
        self.assertCountEqual(names, recorded, "run scripts/test-real record")

    def test_each_difference_is_documented_and_each_documented_one_is_shown(self):
        shown = {topic for each in SCENARIOS for topic in each.differs}
        self.assertCountEqual(documented_topics(), shown)


class Outcomes(unittest.TestCase):
    def check(self, scenarios):
        if any(each.is_sandboxed for each in scenarios) and not can_contain():
            self.skipTest("these scenarios need curl, bubblewrap and user namespaces")
        recorded = outcomes.load()["outcomes"]
        for scenario, (got, account) in perform_all(scenarios, Modrail()):
            with self.subTest(scenario.name):
                expected = outcomes.expected_of_modrail(scenario, recorded[scenario.name])
                if wrong := outcomes.mismatches(expected, got):
                    self.fail("\n".join(["", *wrong, "", account]))

    def test_managed(self):
        if not can_overlay():
            self.skipTest("managed settings need a mount namespace, and unshare gives none")
        self.check([each for each in SCENARIOS if each.is_managed])


def add_test(subject):
    chosen = [each for each in subject.SCENARIOS if not each.is_managed]
    name = subject.__name__.removeprefix("scenarios.")
    setattr(Outcomes, f"test_{name}", lambda self: self.check(chosen))


for each in SUBJECTS:
    add_test(each)
