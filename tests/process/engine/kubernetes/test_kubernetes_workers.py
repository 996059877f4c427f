"""Workers join a real API server, are drained when they leave, and lose their Node only on proof."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from lab.engines.kubelet import readiness
from lab.local.checks import assert_signalled_once
from lab.local.kubernetes_checks import BUDGETS, PODS, documents, protect, run_pod, uids, wait_nodes

QUICK_TO_MISS_A_NODE = {"kind": "ClusterConfiguration", "controllerManager": {
    "extraArgs": [{"name": "node-monitor-grace-period", "value": "25s"}]}}
SMALL_KUBELETS = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "maxPods": 17}


def is_cordoned(voter, node):
    return voter.nodes()[node.name]["spec"].get("unschedulable", False)


def test_workers_join_are_drained_and_lose_their_node_only_on_proof(group):
    group.use_aws()
    group.add_network_plugin()
    group.files["/etc/kubeadm.yaml"] = documents(QUICK_TO_MISS_A_NODE, SMALL_KUBELETS)
    group.files["/etc/patches/kube-apiserver.json"] = json.dumps({"metadata": {"labels": {"patched": "yes"}}})
    group.configure(Cluster={"Size": 1, "WatchEvery": "2s"})
    labelled = {"Label": "example.com/pool=batch", "Taint": "dedicated=batch:NoSchedule", "DrainDeadline": "1h"}
    workers = polite, hurried, lost, stopped = [group.add_worker(Kubernetes=own).start()
                                                for own in (labelled, {"DrainDeadline": "3s"}, {}, {})]
    voter = group.add(Kubernetes={"KubeadmConfig": "/etc/kubeadm.yaml", "PatchDirectory": "/etc/patches"}).start()
    for node in (voter, *workers):
        node.wait_ready()

    nodes, before = voter.nodes(), uids(voter)
    assert nodes.keys() == {node.name for node in group.nodes}
    assert len({node["status"]["nodeInfo"]["machineID"] for node in nodes.values()}) == 1
    assert nodes[polite.name]["metadata"]["labels"]["example.com/pool"] == "batch"
    assert {"key": "dedicated", "value": "batch", "effect": "NoSchedule"} in nodes[polite.name]["spec"]["taints"]
    assert "maxPods: 17" in polite.path("/var/lib/kubelet/config.yaml").read_text()
    server = voter.get(f"/api/v1/namespaces/kube-system/pods/kube-apiserver-{voter.name}")
    assert server["metadata"]["labels"]["patched"] == "yes"

    # These three are silent, but the cloud proves only one of them gone.
    voter.create("/api/v1/nodes", {"metadata": {"name": "stranger"}})
    voter.api("PATCH", "/api/v1/nodes/stranger/status",
              {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})
    stopped.kill()
    stopped.vm.state = "stopped"
    lost.kill()

    for name, node in ("free", polite), ("protected", polite), ("stubborn", hurried):
        run_pod(voter, name, node.name)
    protect(voter, "protected")
    protect(voter, "stubborn")
    actions = {node: group.scaling.terminate(node.vm) for node in (polite, hurried)}
    hurried.wait(lambda: actions[hurried].result, "gave up at its deadline")
    assert "leaving all the same" in hurried.log()

    voter.wait(lambda: not voter.get(f"{PODS}/free"), "saw the free pod evicted")
    polite.wait_log("disruption budget")
    assert is_cordoned(voter, polite) and not actions[polite].result
    assert "deletionTimestamp" not in voter.get(f"{PODS}/protected")["metadata"]
    voter.api("DELETE", f"{BUDGETS}/protected", tolerate=[404])
    polite.wait(lambda: actions[polite].result, "answered the termination hook")
    assert not voter.get(f"{PODS}/protected")
    group.destroy(polite)

    # Its pod runs on, and would get a twin.
    voter.wait(lambda: polite.name not in voter.nodes(), "deleted the drained Node")
    assert is_cordoned(voter, hurried)
    group.destroy(hurried)

    voter.wait(lambda: {readiness(voter.nodes()[node.name]) for node in (lost, stopped)} == {"Unknown"}, "missed both")
    group.destroy(lost)
    voter.wait(lambda: not voter.nodes().keys() & {lost.name, hurried.name}, "deleted two more Nodes")
    assert voter.nodes().keys() == {voter.name, stopped.name, "stranger"}

    stopped.vm.state = "running"
    certificate = stopped.path("/var/lib/kubelet/pki/kubelet-client-current.pem").readlink()
    stopped.start().wait_ready()
    assert uids(voter)[stopped.name] == before[stopped.name]
    assert stopped.path("/var/lib/kubelet/pki/kubelet-client-current.pem").readlink() == certificate
    assert_signalled_once(group, group.nodes)


@pytest.mark.long
def test_a_worker_returns_from_what_operators_do_to_it(group):
    group.add_network_plugin()
    group.configure(Cluster={"Size": 1, "WatchEvery": "2s"})
    voter, worker = group.add().start(), group.add("Pool_1", Cluster={"Role": "worker"}).start()
    voter.wait_ready()
    worker.wait_ready()
    name, = voter.nodes().keys() - {voter.name}

    def wait_new_node(uid):
        voter.wait(lambda: uids(voter).get(name, uid) != uid, "saw the Node made anew")
        worker.wait_ready()

    uid = uids(voter)[name]
    voter.api("DELETE", f"/api/v1/nodes/{name}", {"preconditions": {"uid": uid}}, tolerate=[404, 409])
    wait_new_node(uid)

    # While an operator's kubeadm runs, the kubelet that it has stopped stays stopped.
    shutil.copy(shutil.which("sleep"), worker.path("/kubeadm"))
    with subprocess.Popen([*worker.entrance, worker.path("/kubeadm"), "600"]) as slow:
        worker.wait(lambda: worker.pid_of("kubeadm"), "ran kubeadm")
        os.kill(worker.pid_of("kubelet.py"), signal.SIGKILL)
        worker.wait_log("waiting for the kubeadm that is running to end")
        assert not worker.pid_of("kubelet.py")
        slow.kill()
    worker.wait_ready()

    worker.run("kubeadm", "reset", "--force", "--ignore-preflight-errors=all")
    worker.wait(worker.path("/var/lib/kubelet/pki/kubelet-client-current.pem").is_symlink, "got a new certificate")
    run_pod(voter, "guest", name)

    uid = uids(voter)[name]
    worker.wait_ready()
    assert worker.muster("leave", "--yes").returncode == 0
    assert not voter.get(f"{PODS}/guest")
    wait_nodes(voter, [voter])

    worker.kill()
    (worker.state / "left.json").unlink()
    worker.start()
    wait_new_node(uid)
    assert not voter.nodes()[name]["spec"].get("unschedulable")
    assert_signalled_once(group, [voter])
