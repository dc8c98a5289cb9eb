"""An agent, a person, rewinds and kills take turns by chance. MODRAIL_TEST_SEED repeats one mix."""

import os
import random
import shlex
import time

from history import History, bash, by_path, edit, read, write

ROUNDS = 8
ROUNDS_MAX = 40
SHARED = ("a shared", "middle/shared", "z shared")
SLOTS = 12
# So many that a rewind takes long enough to be killed in the middle.
BULK = [f"bulk/{number:03}" for number in range(100)]


def rendered(cells):
    """A cell is (path, slot): a line of a shared file, or with no slot a whole file."""
    files = {path: f"{text}\n" for (path, slot), text in cells.items() if slot is None and text}
    for path in SHARED:
        files[path] = "".join(
            f"above {slot}\n{cells[path, slot]}\nbelow {slot}\n\n" for slot in range(SLOTS)
        )
    return files


class Mixes(History):
    def setUp(self):
        super().setUp()
        self.seed = int(os.environ.get("MODRAIL_TEST_SEED") or random.randrange(1 << 32))
        self.chance = random.Random(self.seed)
        self.story = []
        self.count = 0
        self.kills_in_the_middle = {"finished": 0, "undone": 0}
        slots = [(path, slot) for path in SHARED for slot in range(SLOTS)]
        wholes = [(f"{folder}{n}", None) for folder in ("", "deep/er/", "new/") for n in range(6)]
        self.places = slots + wholes
        self.cells = {cell: self.fresh("start") for cell in slots + wholes[:9]}
        self.cells |= {(path, None): "start" for path in BULK}
        # The agent keeps off these, so each must always be as the person left it.
        self.of_person = {}
        self.touched = set()
        for path, text in rendered(self.cells).items():
            self.write(path, text)

    def fresh(self, author):
        self.count += 1
        return f"{author} {self.count}."

    def on_disk(self):
        files = self.files().items()
        return {path: text.decode() for path, (kind, _, text) in files if kind == "file"}

    def assert_as_modelled(self):
        found, expected = self.on_disk(), rendered(self.cells)
        wrong = sorted(
            path for path in {*found, *expected} if found.get(path) != expected.get(path)
        )
        self.assertEqual([(path, found.get(path), expected.get(path)) for path in wrong[:3]], [])
        self.assert_nothing_is_lost()

    def assert_nothing_is_lost(self):
        found = self.on_disk()
        for (path, _), text in self.of_person.items():
            if text is None:
                self.assertNotIn(path, found)
            else:
                self.assertIn(text, found.get(path, ""), path)

    def person_works(self, sparing=()):
        for cell in self.chance.sample(self.places, self.chance.randrange(3)):
            if cell in sparing or (cell not in self.of_person and len(self.of_person) > 30):
                continue
            path, slot = cell
            text = self.fresh("person")
            if slot is not None:
                self.replace(path, self.cells[cell], text)
            elif (
                self.of_person.get(cell) and cell not in self.touched and self.chance.random() < 0.5
            ):
                (self.folder / path).unlink()
                text = None
            else:
                self.write(path, f"{text}\n")
            self.cells[cell] = self.of_person[cell] = text
            self.story.append(f"the person sets {cell} to {text}")

    def agent_sets(self, cell):
        """Gives a command that changes the cell, and calls of the file tools that do the same."""
        path, slot = cell
        old, quoted = self.cells.get(cell), shlex.quote(path)
        new = self.cells[cell] = self.fresh("agent")
        if slot is not None:
            return f"sed -i 's/^{old}$/{new}/' {quoted}", [read(path), edit(path, old, new)]
        if old and self.chance.random() < 0.4:
            self.cells[cell] = None
            return f"rm {quoted}", [bash(f"rm {quoted}")]
        command = f"mkdir -p ./{os.path.dirname(path)}; echo {new} >{quoted}"
        return command, [*([read(path)] if old else []), write(path, f"{new}\n")]

    def agent_works(self):
        """Gives the cells that a rewind must undo, each with its text before and after."""
        before = dict(self.cells)
        text = self.fresh("agent")
        self.cells |= {(path, None): text for path in BULK}
        bulk = bash(f"echo {text} | tee bulk/*")
        cells = self.chance.sample([each for each in self.places if each not in self.of_person], 5)
        ways = [self.agent_sets(cell) for cell in cells]
        self.touched = set(cells)
        if self.chance.random() < 0.25:
            self.story.append(f"a run is killed after it has set {cells}")
            run, pause = self.agent_paused(bulk, command="; ".join(each for each, _ in ways))
            run.kill()
            run.wait()
            pause.release()
            self.person_works()
            self.modrail("resume", "s")
            cells = []
        else:
            self.story.append(f"a run sets {cells}")
            chosen = [self.chance.choice([[command], calls]) for command, calls in ways]
            self.agent(bulk, *[reply for replies in chosen for reply in replies])
        cells += [(path, None) for path in BULK]
        return {cell: (before.get(cell), self.cells[cell]) for cell in cells}

    def kill_rewind(self, flags, targets):
        """Says whether it had changed any file, and whether it had left any to do."""
        watched = self.chance.choice([None, BULK[0], BULK[0], *self.chance.sample(BULK, 3)])
        delay = self.chance.random() / 20
        self.story.append(f"it is killed once {watched} has changed")
        before, after = rendered(self.cells), rendered(self.cells | targets)
        rewind = self.start("rewind", "s", *flags)
        if watched is None:
            time.sleep(delay)
        while watched and rewind.poll() is None and self.text(watched) == before[watched]:
            continue
        rewind.kill()
        rewind.wait()
        found = self.on_disk()
        for path in {*before, *after}:
            self.assertIn(found.get(path), (before.get(path), after.get(path)), path)
        self.assert_nothing_is_lost()
        return found != before, found != after

    def rewinds(self, work, is_undo):
        """Says whether the work is undone afterwards, or gives None if the round is over."""
        flags = ["--undo"] if is_undo else []
        self.story.append(f"rewind {flags}")
        targets = {cell: texts[is_undo] for cell, texts in work.items()}
        if contested := {path for path, _ in work.keys() & self.of_person.keys()}:
            self.assertEqual(set(self.assert_refused(*flags)), contested)
            return None
        if self.chance.random() < 0.7:
            has_begun, is_unfinished = self.kill_rewind(flags, targets)
            self.person_works(sparing=work)
            if is_undo and not (has_begun and is_unfinished):
                # It may have got to its end, and then another would take it back.
                self.cells |= targets if has_begun else {}
                return None
            takes_back = self.chance.random() < 0.5 and has_begun and not is_undo
            if has_begun and is_unfinished:
                self.kills_in_the_middle["undone" if takes_back else "finished"] += 1
            if takes_back:
                self.story.append("it is taken back")
                self.rewind("--undo")
                return False
        report = self.rewind(*flags)
        self.assertFalse(by_path(report["left"], "reason").keys() & {path for path, _ in work})
        self.cells |= targets
        return not is_undo

    def play_round(self):
        self.person_works()
        work = self.agent_works()
        is_undone = False
        for _ in range(self.chance.randint(1, 3)):
            self.assert_as_modelled()
            self.person_works()
            is_undone = self.rewinds(work, is_undo=is_undone)
            if is_undone is None:
                break
        self.assert_as_modelled()

    def play_all(self):
        for number in range(ROUNDS_MAX):
            if number >= ROUNDS and all(self.kills_in_the_middle.values()):
                break
            self.play_round()
        self.assertTrue(all(self.kills_in_the_middle.values()), self.kills_in_the_middle)
        self.story.append("all is rewound by force, and that is taken back")
        self.rewind("--to", 0, "--force")
        self.assertEqual({self.text(path) for path in BULK}, {"start\n"})
        self.rewind("--undo")
        self.assert_as_modelled()
        self.modrail("verify")
        self.assert_replays()

    def test_nothing_of_a_persons_is_lost_and_a_killed_rewind_can_be_finished_or_undone(self):
        try:
            self.play_all()
        except Exception as error:
            story = "\n".join(self.story[-25:])
            raise AssertionError(f"MODRAIL_TEST_SEED={self.seed}, after:\n{story}") from error
