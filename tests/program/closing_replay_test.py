"""A replay of the work that a script leaves running as the session closes."""

from project import Project

MOD = """const work = async ($) => { WORK };
export const register = (on) => {
  on('session.end', async ($, e, next) => {
    const answer = await next(e);
    START
    return answer;
  });
};"""
FAREWELL = "await $.fs.write('first', 'so long'); await $.fs.write('second', 'bye');"


class Closing(Project):
    """Such work races with the closing. Here it wins in the run, and is late in the replay."""

    def mod(self, start, work):
        return self.write("mod/m.js", MOD.replace("START", start).replace("WORK", work))

    def setUp(self):
        super().setUp()
        self.play(flags=["--trust", "--mod", str(self.mod("await work($);", FAREWELL))])
        self.assertTrue(self.exists("second"))

    def replay(self, work, status):
        self.mod("setTimeout(() => work($).catch(() => {}), 20);", work)
        return self.modrail("replay", "s", status=status).stdout

    def test_it_is_waited_for(self):
        self.assertIn("No divergence", self.replay(FAREWELL, 0))

    def test_other_work_is_a_divergence(self):
        report = self.replay(FAREWELL.replace("bye", "ciao"), 1)
        self.assertRegex(report, r"now +effect\.started .*fs\.write")

    def test_work_that_never_comes_is_a_divergence(self):
        report = self.replay("", 1)
        self.assertRegex(report, r"recorded +effect\.started .*fs\.write")
        self.assertIn("nothing of the kind", report)
