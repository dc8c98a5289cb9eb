"""A real Kubernetes API server on loopback. kubectl_stand_in.py plays its node."""

import contextlib
import http.client
import json
import os
import secrets
import shlex
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import kubectl_stand_in

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("MODRAIL_TEST_KUBERNETES", ROOT / "build/kubernetes/bin")).resolve()
PATIENCE_SECONDS = 120


def find(program, path=None):
    if not (found := shutil.which(program, path=path)):
        raise unittest.SkipTest(f"{program} is not in {path or 'PATH'}; see scripts/setup --tests")
    return found


def free_ports(count):
    with contextlib.ExitStack() as held:
        servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in servers]


class Cluster:
    """Put `bin` first on PATH. Pods must meet the `restricted` Pod Security Standard."""

    context = "test"
    namespace = "agents"

    def __init__(self):
        self.cleanups = contextlib.ExitStack()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        try:
            self.prepare()
            self.cleanups.callback(self.remove_pods)
            self.start_servers()
            self.write_kubeconfig()
            self.wait_until_ready()
            self.make_namespace()
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        self.cleanups.close()

    def run(self, *words, **more):
        """Runs kubectl to its end. Input and output are text."""
        more = {"input": "", "capture_output": True, "timeout": PATIENCE_SECONDS, **more}
        return subprocess.run([self.bin / "kubectl", *words], text=True, **more)

    def get(self, kind):
        """The namespace's objects of one kind, such as "pods"."""
        ran = self.run("get", kind, "--output=json")
        assert ran.returncode == 0, ran.stderr
        return json.loads(ran.stdout)["items"]

    def prepare(self):
        self.programs = {
            name: find(name, PROGRAMS) for name in ("etcd", "kube-apiserver", "kubectl")
        }
        scratch = tempfile.TemporaryDirectory(prefix="modrail-cluster-")
        self.folder = Path(self.cleanups.enter_context(scratch)).resolve()
        self.bin = self.folder / "bin"
        self.kubeconfig = self.folder / "kubeconfig"
        self.certificate = self.folder / "keys/apiserver.crt"
        self.token = secrets.token_hex(16)
        self.servers = {}
        for name in ("bin", "home", "image", "pods"):
            (self.folder / name).mkdir()
        self.make_image()
        self.write_wrapper()

    def make_image(self):
        image = self.folder / "image"
        busybox = shutil.copy(find("busybox"), image)
        for applet in set(subprocess.check_output([busybox, "--list"], text=True).split()):
            if applet != "busybox":
                (image / applet).symlink_to("busybox")
        words = ["--unshare-all", "--ro-bind", image, "/bin", "--proc", "/proc", "/bin/true"]
        tried = subprocess.run([find("bwrap"), *words], capture_output=True, text=True)
        if tried.returncode != 0:
            raise unittest.SkipTest(f"bubblewrap cannot run a static busybox: {tried.stderr}")

    def write_wrapper(self):
        path = ":".join(os.path.dirname(find(each)) for each in ("bwrap", "nsenter", "chmod"))
        variables = [f"PATH={path}", f"HOME={self.folder}/home", f"KUBECONFIG={self.kubeconfig}"]
        # Without the site packages, Python starts sooner.
        words = [sys.executable, "-IS", kubectl_stand_in.__file__, str(self.folder)]
        command = shlex.join([*words, self.programs["kubectl"]])
        wrapper = self.bin / "kubectl"
        wrapper.write_text(f'#!/bin/sh\nexport {shlex.join(variables)}\nexec {command} "$@"\n')
        wrapper.chmod(0o755)

    def launch(self, name, *flags):
        with (self.folder / f"{name}.log").open("w") as log:
            self.servers[name] = subprocess.Popen(
                [self.programs[name], *flags],
                **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log},
                cwd=self.folder,
                env={},
            )
        self.cleanups.callback(self.servers[name].wait)
        self.cleanups.callback(self.servers[name].kill)

    def start_servers(self):
        self.port, *others = free_ports(3)
        store, peer = (f"http://127.0.0.1:{each}" for each in others)
        self.start_etcd(store, peer)
        self.start_api_server(store)

    def start_etcd(self, store, peer):
        self.launch(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={store}",
            f"--advertise-client-urls={store}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            # A lone member need not wait long before it elects itself.
            "--heartbeat-interval=10",
            "--election-timeout=100",
        )

    def start_api_server(self, store):
        (self.folder / "tokens.csv").write_text(f"{self.token},tester,tester,system:masters\n")
        self.launch(
            "kube-apiserver",
            f"--etcd-servers={store}",
            "--bind-address=127.0.0.1",
            f"--secure-port={self.port}",
            # It advertises a loopback address only if it need not publish it as an endpoint.
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--anonymous-auth=false",
            "--authorization-mode=RBAC",
            "--token-auth-file=tokens.csv",
            # The key that it makes for its own certificate also serves to sign tokens.
            "--cert-dir=keys",
            "--service-account-key-file=keys/apiserver.key",
            "--service-account-signing-key-file=keys/apiserver.key",
            "--service-account-issuer=modrail-tests",
        )

    def write_kubeconfig(self):
        address = f"https://127.0.0.1:{self.port}"
        cluster = {"server": address, "certificate-authority": str(self.certificate)}
        context = {"cluster": "test", "user": "tester", "namespace": self.namespace}
        settings = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "tester", "user": {"token": self.token}}],
            "contexts": [{"name": self.context, "context": context}],
            "current-context": self.context,
        }
        self.kubeconfig.write_text(json.dumps(settings))

    def request(self, method, path, body=None):
        """Gives the status of the API server's answer."""
        trust = ssl.create_default_context(cafile=self.certificate)
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=trust, timeout=30)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        with contextlib.closing(connection):
            connection.request(method, path, body and json.dumps(body), headers)
            return connection.getresponse().status

    def wait_until_ready(self):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            with contextlib.suppress(OSError):
                if self.request("GET", "/readyz") == 200:
                    return
            for name, server in self.servers.items():
                assert server.poll() is None, (self.folder / f"{name}.log").read_text()
            assert time.monotonic() < deadline, (self.folder / "kube-apiserver.log").read_text()
            time.sleep(0.1)

    def make_namespace(self):
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        for path, metadata in {
            "/api/v1/namespaces": {"name": self.namespace, "labels": labels},
            # No controller runs that would make this account, and pods are refused without it.
            f"/api/v1/namespaces/{self.namespace}/serviceaccounts": {"name": "default"},
        }.items():
            status = self.request("POST", path, {"metadata": metadata})
            assert status == 201, (path, status)

    def remove_pods(self):
        for folder in list((self.folder / "pods").iterdir()):
            kubectl_stand_in.remove_pod(folder)
