"""A real MinIO on loopback."""

import contextlib
import os
import re
import secrets
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from history import ROOT, until

PROGRAM = Path(os.environ.get("MODRAIL_TEST_MINIO", ROOT / "build/minio/bin")) / "minio"
# By default it looks for updates, and serves a console on every address.
QUIET = {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}


class Minio:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"
        self.user = "tester"
        self.password = secrets.token_hex(20)
        self.variables = {
            "AWS_ACCESS_KEY_ID": self.user,
            "AWS_SECRET_ACCESS_KEY": self.password,
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": self.url,
        }

    def send(self, method, path, check=True):
        words = ["curl", "-q", "--silent", "--fail", "--noproxy", "*", "--max-time", "60"]
        words += ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{self.user}:{self.password}"]
        words += ["--request", method, f"{self.url}/{path}"]
        return subprocess.run(words, capture_output=True, check=check).stdout

    def new_bucket(self):
        name = "test-" + secrets.token_hex(8)
        self.send("PUT", name)
        return name

    def keys(self, bucket):
        return re.findall("<Key>(.*?)</Key>", self.send("GET", bucket).decode())


@contextlib.contextmanager
def running_minio():
    if not PROGRAM.exists():
        raise unittest.SkipTest(f"{PROGRAM} is missing; see scripts/setup --tests")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    minio = Minio(port)
    with tempfile.TemporaryDirectory(prefix="modrail-minio-") as folder:
        account = {"MINIO_ROOT_USER": minio.user, "MINIO_ROOT_PASSWORD": minio.password}
        process = subprocess.Popen(
            [PROGRAM, "server", "--quiet", "--address", f"127.0.0.1:{port}", f"{folder}/data"],
            env={"HOME": folder, "PATH": "/usr/bin:/bin", **QUIET, **account},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
        try:
            until(lambda: process.poll() is not None or minio.send("GET", "", check=False))
            assert process.poll() is None, "MinIO did not start"
            yield minio
        finally:
            process.kill()
            process.wait()
