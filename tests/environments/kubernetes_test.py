"""Pods, on a real API server. No node runs, so a stand-in for kubectl starts the executor."""

import json

from conformance import Conformance
from copies import Copies
from harness import Placed, Remote
from kubernetes import Cluster
from reattaching import WAITING, Reattaching


class InPod(Remote):
    make_peer = Cluster
    where = "k8s:busybox"

    def tearDown(self):
        self.peer.run("delete", "pods,networkpolicies", "--all")

    def places(self):
        return [each["status"]["phase"].lower() for each in self.peer.get("pods")]


class Conforms(Conformance, InPod):
    pass


class Lifecycle(InPod):
    begin = Reattaching.begin
    crash = Reattaching.crash
    assert_ran_once = Reattaching.assert_ran_once
    test_reattaching = Reattaching.test_resume_records_a_command_that_has_ended_meanwhile
    test_pruning = Reattaching.test_prune_waits_for_a_command_and_then_removes_all_but_the_work
    test_suspending = Copies.test_a_suspended_run_holds_nothing_running_and_goes_on_with_its_files
    test_first_use = Copies.test_it_is_made_on_first_use_and_leaves_nothing_if_nothing_changed

    def test_the_restricted_standard_admits_it_with_its_limits_and_its_patch(self):
        patch = {
            "metadata": {"labels": {"team": "a"}},
            "spec": {
                "nodeSelector": {"pool": "agents"},
                "volumes": [{"name": "more", "emptyDir": {}}],
                "containers": [{"volumeMounts": [{"name": "more", "mountPath": "/more"}]}],
            },
        }
        options = {"memory": "512m", "cpus": 0.5, "podPatch": patch}
        self.crash(WAITING, settings={"environmentOptions": options})
        (pod,), (policy,) = self.peer.get("pods"), self.peer.get("networkpolicies")
        container = pod["spec"]["containers"][0]
        self.assertEqual(container["resources"]["limits"], {"memory": "536870912", "cpu": "500m"})
        self.assertEqual(container["volumeMounts"][-1]["mountPath"], "/more")
        self.assertEqual(pod["spec"]["nodeSelector"], {"pool": "agents"})
        self.assertFalse(pod["spec"]["automountServiceAccountToken"])
        self.assertLessEqual(
            policy["spec"]["podSelector"]["matchLabels"].items(), pod["metadata"]["labels"].items()
        )
        self.assertEqual(policy["spec"]["policyTypes"], ["Ingress", "Egress"])
        self.modrail("environments", "prune", "s", "--force")
        self.assertEqual(self.peer.get("pods") + self.peer.get("networkpolicies"), [])


class Patches(Placed):
    def test_none_can_loosen_the_pod(self):
        def container(**fields):
            return {"spec": {"containers": [fields]}}

        def volume(**fields):
            return {"spec": {"volumes": [{"name": "v", **fields}]}}

        for patch in [
            {"spec": {"hostNetwork": True}},
            {"spec": {"automountServiceAccountToken": True}},
            {"spec": {"serviceAccountName": "admin"}},
            {"spec": {"securityContext": {"runAsUser": 0}}},
            {"spec": {"securityContext": None}},
            {"spec": {"initContainers": [{"name": "x", "image": "x"}]}},
            {"spec": {"volumes": [{"name": "workspace", "emptyDir": {}}]}},
            {"metadata": {"labels": {"modrail-environment": "other"}}},
            {"metadata": {"namespace": "kube-system"}},
            {
                "metadata": {
                    "annotations": {
                        "container.apparmor.security.beta.kubernetes.io/workspace": "unconfined"
                    }
                }
            },
            volume(hostPath={"path": "/"}),
            volume(secret={"secretName": "s"}),
            volume(projected={}),
            volume(persistentVolumeClaim={"claimName": "c"}),
            container(name="second"),
            container(image="other"),
            container(securityContext={"privileged": True}),
            container(resources={"limits": {"memory": "1Ti"}}),
            container(
                env=[{"name": "X", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]
            ),
            {"spec": {"containers": ["text"]}},
        ]:
            with self.subTest(patch):
                settings = {"environment": "k8s:x", "environmentOptions": {"podPatch": patch}}
                report = self.json("check", "--settings", json.dumps(settings), status=2)
                self.assertIn("podPatch may only add", report["problems"][0]["message"])
