"""Control planes with real API servers form one cluster, and keep it through what operators do."""

import json
import re

import pytest

from lab.clouds import faults
from lab.local.checks import assert_signalled_once
from lab.local.kubernetes_checks import (CONTROL_PLANE, MAPS, PODS, assert_one_kubernetes, cluster_uid, config_map,
                                         run_pod, uids)

ADD_ON = "/etc/add-ons/network.yaml"
DNS = "/apis/apps/v1/namespaces/kube-system/deployments/coredns"
PROXY = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy"


def assert_secrets_are_kept(group, worker):
    """Workers can read no key, and no token reaches a log."""
    for_workers = [path.read_text() for path in (group.store / "secrets/workers").rglob("*.json")]
    assert for_workers and not any("PRIVATE KEY" in text for text in for_workers)
    assert not list(worker.path("/etc/kubernetes").rglob("*.key"))
    for node in group.nodes:
        assert not re.search(r"PRIVATE KEY|\b[a-z0-9]{6}\.[a-z0-9]{16}\b", node.log())
        for path in [*node.path("/etc/kubernetes").rglob("*.key"), *node.path("/etc/kubernetes").glob("*.conf")]:
            assert path.stat().st_mode & 0o077 == 0, path


def test_three_form_together_and_outlast_a_power_cut_and_kubeadm_reset(group):
    group.files[ADD_ON] = json.dumps(config_map("add-on", owner="image"))
    group.configure(Kubernetes={"Manifests": ADD_ON})
    voters, worker = [group.add().start() for _ in range(3)], group.add_worker().start()
    first, _, last = voters

    # There is no network plug-in, and a node that is ready has the add-ons.
    assert first.wait_ready().get(f"{MAPS}/add-on")["data"] == {"owner": "image"}
    assert first.get(DNS) and first.get(PROXY)
    for node in group.nodes:
        node.wait_ready()
    assert_one_kubernetes(group, voters, [worker])
    assert_secrets_are_kept(group, worker)
    for name, node in first.nodes().items():
        assert (CONTROL_PLANE in [taint["key"] for taint in node["spec"].get("taints", [])]) == (name != worker.name)

    kubeconfig = group.directory / "kubeconfig"
    kubeconfig.write_text(last.muster("kubeconfig").stdout)
    first.wait(lambda: group.kubectl(kubeconfig, "delete", "--ignore-not-found", "--namespace=kube-system",
                                     "deployment/coredns").returncode == 0, "obeyed kubectl")
    first.api("PATCH", f"{MAPS}/add-on", {"data": {"owner": "operator"}})
    before = cluster_uid(first), uids(first)

    for node in group.nodes:
        node.kill()
    for node in group.nodes:
        node.start()
    for node in group.nodes:
        node.wait_ready()

    # It erases /var/lib/etcd whatever etcd is there, and the node's certificates and manifests.
    member, server = last.member_id(), last.pid_of("kube-apiserver")
    last.put("/var/lib/etcd/bait", "")
    last.run("kubeadm", "reset", "--force", "--ignore-preflight-errors=all")
    assert not last.path("/var/lib/etcd/bait").exists()
    last.wait(lambda: last.pid_of("kube-apiserver") not in (None, server), "started its API server again")
    assert last.wait_ready().member_id() == member and last.set_aside() == []

    assert_one_kubernetes(group, voters, [worker])
    assert (cluster_uid(last), uids(last)) == before
    assert first.get(f"{MAPS}/add-on")["data"] == {"owner": "operator"} and not first.get(DNS)
    assert_signalled_once(group, group.nodes)


@pytest.mark.long
def test_the_first_keeps_serving_while_the_others_join_in_turn(group):
    first, = group.form(1)
    first.create(MAPS, config_map("early"))
    first.api("DELETE", PROXY, tolerate=[404])
    server = first.pid_of("kube-apiserver")

    for _ in range(2):
        newcomer, = group.form(1)
        assert newcomer.get(f"{MAPS}/early")
    assert_one_kubernetes(group, group.nodes)
    assert first.pid_of("kube-apiserver") == server and not first.get(PROXY)
    assert_signalled_once(group, group.nodes)


@pytest.mark.long
def test_a_worker_follows_when_every_control_plane_is_replaced(group):
    """One is told to leave, and one is lost without notice. The worker is switched off for the last."""
    group.use_aws()
    group.add_network_plugin()
    group.configure(Cluster={"WatchEvery": "2s"})
    worker = group.add_worker().start()
    told, lost, third = voters = group.form(3)
    worker.wait_ready()
    uid = uids(told)[worker.name]

    def retire(leaver):
        voters.extend(group.form(1))
        voters.remove(leaver)
        run_pod(voters[-1], "guest", leaver.name)
        action = group.scaling.terminate(leaver.vm)
        leaver.wait(lambda: action.result, "answered the termination hook")
        assert not voters[-1].get(f"{PODS}/guest")
        group.destroy(leaver)

    retire(told)
    group.destroy(lost)
    voters.remove(lost)
    voters.extend(group.form(1))
    run_pod(voters[-1], "before", worker.name)
    worker.kill()
    retire(third)

    worker.start().wait_ready()
    run_pod(voters[-1], "after", worker.name)
    assert_one_kubernetes(group, voters, [worker])
    assert uids(voters[0])[worker.name] == uid


@pytest.mark.long
def test_a_newcomer_that_cannot_read_the_clusters_keys_makes_none(group):
    group.use_s3()
    first, = group.form(1)
    rule = group.cloud.inject(faults.reply(403), service="s3", method="GET", path="/secrets/voters/", times=None)
    newcomer = group.add(Node={"Timeout": "20s"}).start()
    newcomer.wait_failed()
    assert not list(newcomer.path("/etc").rglob("ca.*"))

    rule.remove()
    newcomer.kill()
    newcomer.settings = {}
    assert_one_kubernetes(group, [first, newcomer.start().wait_ready()])
