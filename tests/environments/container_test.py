"""Containers, on real rootless podman, by its own client and by Docker's."""

import json

from conformance import Conformance
from copies import Copies
from harness import Remote, bash, call, until
from loopback import Loopback, Response
from podman import Podman
from reattaching import WAITING, CrashSweep, Reattaching, release


class InContainer(Remote):
    make_peer = Podman
    where = f"container:{Podman.bash_image}"

    def tearDown(self):
        self.peer.run("rm", "--all", "--force")

    def places(self):
        return list(self.peer.containers().values())


class Conforms(Conformance, InContainer):
    pass


class Copy(Copies, InContainer):
    def test_an_image_needs_only_sh(self):
        self.where = f"container:{Podman.bare_image}"
        texts = self.sh("echo made >file; cd /bin", "pwd; echo *")
        self.assertEqual(texts[1], "/bin\nsh\n")
        self.assertEqual((self.left() / "file").read_text(), "made\n")

    def test_webfetch_is_no_way_round_the_lack_of_a_network(self):
        server = Loopback(lambda _: Response("reached"))
        self.addCleanup(server.close)
        fetch = call("WebFetch", url=server.url)
        settings = {"permissions": {"allow": ["WebFetch(domain:127.0.0.1)"]}}
        self.assert_all(
            self.act(fetch, settings=settings), "denied: the environment has no network"
        )
        settings["environmentOptions"] = {"network": True}
        self.assertEqual(self.act(fetch, settings=settings), ["reached"])

    def test_a_missing_image_keeps_the_run_from_starting(self):
        self.where = "container:localhost/absent"
        self.assertIn("nothing was run", self.play(flags=self.flags(), status=2).stderr)

    def test_another_image_takes_the_files_over(self):
        self.act(bash("echo kept >file"), {"text": ""}, bash("cat file; ls /bin/bash"))
        self.modrail("resume", self.session, "again", "--environment", f"container:{Podman.image}")
        self.assertRegex(self.answers()[1], "kept\n.*No such file")


class Reattaches(Reattaching, InContainer):
    def test_the_engine_is_given_the_limits(self):
        self.begin(WAITING, settings={"environmentOptions": {"memory": "256m", "cpus": 1.5}})
        (name,) = self.peer.containers()
        words = json.loads(self.peer.run("inspect", name).stdout)[0]["Config"]["CreateCommand"]
        self.assertRegex(" ".join(words), "--memory 268435456 .* --cpus 1.50")

    def test_a_container_that_was_removed_from_outside_is_not_passed_off_as_the_same(self):
        self.sh("echo saved >file")
        self.crash(bash("echo lost >file"), WAITING, bash("cat file"))
        self.peer.run("rm", "--all", "--force")
        self.modrail("resume", "s")
        self.assertRegex(self.answers()[1], "Outcome unknown.*removed from outside")

    def test_a_container_that_was_stopped_keeps_its_files_and_runs_nothing_twice(self):
        self.crash(WAITING)
        self.peer.run("stop", "--all")
        until(lambda: self.places() == ["exited"])
        self.modrail("resume", "s")
        self.assertIn("Outcome unknown", self.answers()[0])
        self.assertEqual((self.left() / "runs").read_text(), "ran\n")


class Sweep(CrashSweep, InContainer):
    where = f"container:{Podman.image}"


class ByDocker(InContainer):
    def client_folder(self):
        return self.peer.serve_docker()

    begin = Reattaching.begin

    def test_a_run_outlives_its_runner(self):
        runner = self.begin(WAITING, settings={"environmentOptions": {"program": "docker"}})
        runner.kill()
        runner.wait()
        release()
        self.modrail("resume", "s")
        Reattaching.assert_ran_once(self)
        self.assertEqual(self.places(), [])
