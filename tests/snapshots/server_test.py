"""Snapshots on a server: a store for each principal, and runs that move by way of a bucket."""

import base64
import shutil
import socket
import subprocess
import sys
import unittest
from pathlib import Path

from history import History, by_path, content_of, stores_in
from minio import running_minio

sys.path.append(str(Path(__file__).resolve().parents[1] / "server"))

from harness import TOKENS, Server, Site, bash, until  # noqa: E402


def require_sandbox():
    probe = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]
    if not shutil.which("bwrap") or subprocess.run(probe, capture_output=True).returncode != 0:
        raise unittest.SkipTest("bubblewrap does not work here")


def assert_no_credential(encoded, minio):
    """The variables are in base64, since a secret in plain text would only be masked."""
    variables = base64.b64decode(encoded).decode()
    assert "PATH=" in variables and minio.password not in variables, variables


class Principals(Site):
    where = []
    # The sandbox has a /tmp of its own, which would hide what it must refuse.
    scratch_parent = "/var/tmp"

    def test_each_has_a_store_that_no_command_sees(self):
        require_sandbox()
        server = self.serve("--workspaces", "spaces")
        trees = self.folder / "log.db.trees"
        self.script(bash(f"echo \"words of ${{PWD##*/}}\" >mine; find '{trees}' -name HEAD >seen"))
        for who in TOKENS:
            task = server.reaches(server.submit(who=who, session_id=who), who=who)
            self.assertEqual(task["status"], "completed", task)
            self.assertEqual((self.folder / "spaces" / who / "seen").read_text(), "")

        def holders():
            stores = map(content_of, stores_in(trees))
            return sorted(
                [who for who in TOKENS if f"of {who}".encode() in each] for each in stores
            )

        self.assertEqual(holders(), [["ada"], ["bob"]])
        until(lambda: not server.ok("GET", "/v1/sessions/ada")["live"])
        server.ok("DELETE", "/v1/sessions/ada")
        self.assertEqual([each for each in holders() if each], [["bob"]])


class Machine:
    """A folder and a home of its own. Only the log and the bucket are common to all."""

    where = []

    def __init__(self, site, name):
        self.site = site
        self.folder = site.folder / name
        (self.folder / "home").mkdir(parents=True)
        for file in ("tokens.json", "model.json"):
            shutil.copy(site.folder / file, self.folder)
        self.workspace = self.folder / "spaces/ada"

    def environment(self):
        return self.site.environment() | {"HOME": str(self.folder / "home")}

    def serve(self, *flags):
        flags = ["--workspaces", "spaces", "--permission-mode", "bypassPermissions", *flags]
        server = Server(self, flags)
        self.site.addCleanup(server.stop)
        return server


class Workers(Site):
    on_postgres = True
    scratch_parent = "/var/tmp"

    def test_a_run_goes_on_with_its_files_at_a_worker_that_shares_no_folder(self):
        require_sandbox()
        minio = self.enterContext(running_minio())
        bucket = minio.new_bucket()
        self.variables = minio.variables
        self.script(
            bash("mkdir -p deep/empty; echo one >deep/file; chmod 750 deep/file; ln -s deep link"),
            bash("env | base64 >variables; rm doomed"),
            bash("touch started; while [ -e started ]; do sleep 0.02; done"),
            bash("cat link/file seeded >copied; env | base64 >later-variables"),
        )
        first, second = Machine(self, "first"), Machine(self, "second")
        first.workspace.mkdir(parents=True)
        for name in ("seeded", "doomed"):
            (first.workspace / name).write_text(f"{name}\n")
        flags = ["--snapshots", f"s3://{bucket}/team/trees", "--lease", "2"]
        dying = first.serve(*flags)
        task = dying.submit(session_id="s")
        until((first.workspace / "started").exists)
        dying.stop()
        shutil.rmtree(first.folder / "home")
        shutil.rmtree(first.workspace)

        heir = second.serve(*flags)
        self.assertEqual(heir.reaches(task)["status"], "completed")
        self.assertEqual((second.workspace / "copied").read_text(), "one\nseeded\n")
        self.assertEqual((second.workspace / "deep/file").stat().st_mode & 0o777, 0o750)
        self.assertTrue((second.workspace / "deep/empty").is_dir())
        self.assertFalse((second.workspace / "doomed").exists())
        for name in ("variables", "later-variables"):
            assert_no_credential((second.workspace / name).read_text(), minio)
        until(lambda: not heir.ok("GET", "/v1/sessions/s")["live"])

        self.assertEqual(
            by_path(self.json("changes", "s")["files"]),
            dict.fromkeys(("copied", "deep/file", "link", "variables", "later-variables"), "added")
            | {"doomed": "deleted"},
        )
        self.assertNotIn(minio.password, self.modrail("export", "s"))
        self.modrail("verify")
        self.modrail("replay", "s")
        self.assertEqual({key[:11] for key in minio.keys(bucket)}, {"team/trees/"})
        heir.ok("DELETE", "/v1/sessions/s")
        self.assertEqual(minio.keys(bucket), [])


class Bucket(History):
    @classmethod
    def setUpClass(cls):
        cls.minio = cls.enterClassContext(running_minio())

    def setUp(self):
        super().setUp()
        self.environment |= self.minio.variables
        self.bucket = self.minio.new_bucket()
        self.flags = ["--snapshots", f"s3://{self.bucket}/trees"]

    def uploaded(self):
        """All objects of the bucket's packs, as git reads them."""
        self.person("rm -rf fetched; git init -q --bare fetched", self.scratch)
        for key in self.minio.keys(self.bucket):
            self.write(self.scratch / "pack", self.minio.send("GET", f"{self.bucket}/{key}"))
            self.person("git --git-dir fetched unpack-objects <pack", self.scratch)
        return content_of(self.scratch / "fetched")

    def test_a_local_command_gets_no_credential(self):
        self.agent("env | base64", flags=self.flags)
        assert_no_credential(self.results()[0], self.minio)

    def test_a_rewind_needs_no_local_store(self):
        self.write("notes", "mine\n")
        self.agent("rm notes", flags=self.flags)
        shutil.rmtree(self.trees)
        self.rewind()
        self.assertEqual(self.text("notes"), "mine\n")
        self.agent("cp notes copied")
        self.assertEqual(self.text("copied"), "mine\n")

    def test_erasures_reach_into_it_and_a_fork_keeps_its_trees(self):
        self.write("leak", "a leaked password\n")
        self.write("notes", "harmless notes\n")
        self.agent("rm leak", "rm notes", flags=self.flags)
        self.assertIn(b"a leaked password", self.uploaded())
        self.modrail("erase", "--text", "a leaked password")
        self.assertNotIn(b"a leaked password", self.uploaded())
        self.modrail("fork", "s", "--session", "fork")
        self.modrail("erase", "s")
        shutil.rmtree(self.trees)
        self.assertIn(b"-harmless notes", self.patch(session="fork"))
        self.modrail("erase", "fork")
        self.assertEqual(self.minio.keys(self.bucket), [])

    def test_no_session_opens_while_it_cannot_be_used(self):
        # A port that is bound and not listened on refuses every connection.
        closed = self.enterContext(socket.socket())
        closed.bind(("127.0.0.1", 0))
        unreachable = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        for name, variables in (
            ("s", unreachable),
            ("t", {"AWS_SECRET_ACCESS_KEY": "not the key"}),
        ):
            words = self.words_of_run([bash("touch made")], name, self.flags)
            ran = self.modrail(*words, env=self.environment | variables, status=None)
            self.assertIn(ran.returncode, (1, 2))
            self.assertIn(self.bucket, ran.stderr)
        self.assertEqual(self.files(), {})
        self.assertEqual([each for each in self.json("sessions") if each["records"]], [])

    def test_another_machine_merges_its_own_changes_and_names_what_it_keeps(self):
        lines = "".join(f"{number}\n" for number in range(9))
        self.write("both", lines)
        self.agent("sed -i s/1/agent/ both; echo agent | tee clash >folder", flags=self.flags)
        shutil.rmtree(self.trees)
        self.person("rm folder; mkdir folder; echo own | tee clash >folder/own")
        self.write("both", lines.replace("7", "own"))
        self.agent("true")
        self.assertEqual(self.text("both"), lines.replace("7", "own").replace("1", "agent"))
        self.assertEqual((self.text("clash"), self.text("folder/own")), ("own\n", "own\n"))
        brought, kept = (each["text"] for each in self.records("notice.logged"))
        self.assertIn(": both.", brought)
        self.assertIn(": clash, folder", kept)
